"""`fix`."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options
from memspace.client.cli.lessons import print_all, print_fact, print_heading
from memspace.client.cli.options import open_memory, reading_flags, where_options
from memspace.client.cli.output import paint
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line, plain

if TYPE_CHECKING:
    from memspace.origin.recall import Fix

_WIDTH = 160
_DIFF_LINES = 8


@click.command(epilog="Example: make || memspace fix")
@click.argument("error", nargs=-1, metavar="[REF | TEXT | -]")
@where_options
@click.option("--limit", "-n", default=3, metavar="N", help="How many fixes (3).")
@reading_flags
def fix(error: tuple[str, ...], as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show what ended the same failure before, on any device.

    Give a failed command's ref, the error's text, or `-` to read it from standard input. With
    none, it is the last command that failed here.
    """
    text = " ".join(error)
    if text == "-" and not (text := options.read_piped()).strip():
        raise BadInput("Standard input was empty. Errors often need `2>&1` before the pipe.")
    found = open_memory(sync=not no_sync).lessons.fix(text, **filters)
    if not as_json:
        asked = [one_line(found.failure.command, _WIDTH), *found.failure.error]
        print(f"{paint('Looking for', dim=True)} {paint(' / '.join(filter(None, asked)))}\n")
    nothing = "No such failure has a recorded fix."
    print_all(found, found.fixes, _print_fix, nothing, as_json)


def _print_fix(found: "Fix") -> None:
    from memspace.client.text.fixes import fix_steps

    print_heading(found.failed.ref, found.failed.time, f"the same {found.match}")
    print_fact("failed", one_line(found.failed.text, _WIDTH))
    print_fact("with", one_line(found.error, _WIDTH))
    print_fact("said", found.explanation)
    for verb, step in fix_steps(found):
        print_fact(verb, one_line(step.path or step.text, _WIDTH), str(step.ref))
        if step.kind == "edit":
            _print_diff(step.text)
    print_fact("", "(other changes are left out)" * found.abridged)


def _print_diff(diff: str) -> None:
    lines = plain(diff).expandtabs(4).split("\n")
    for line in lines[:_DIFF_LINES]:
        colour = {"+": "green", "-": "red"}.get(line[:1])
        print(" " * 13 + paint(line[:_WIDTH].rstrip(), fg=colour))
    if len(lines) > _DIFF_LINES:
        print(" " * 13 + paint("…", dim=True))
