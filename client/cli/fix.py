"""`fix`."""

import os
import re
import sys
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options
from memspace.client.cli.lessons import print_all, print_fact, print_heading
from memspace.client.cli.options import open_memory, reading_flags, where_options
from memspace.client.cli.output import paint, print_folded, say
from memspace.origin.errors import BadInput
from memspace.origin.frame import LOOKING_FOR
from memspace.origin.plain_text import one_line, plain
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.client.api.fixes import Fixes
    from memspace.origin.recall import Fix

_WIDTH = 160
_DIFF_LINES = 8
_NOT_AS_TYPED = r"[\x00-\x1f\x7f-\x9f#]|\[REDACTED"


@click.command(epilog="Example: make || memspace fix")
@click.argument("error", nargs=-1, metavar="[REF | TEXT | -]")
@where_options
@click.option("--limit", "-n", default=3, metavar="N", help="How many fixes (3).")
@reading_flags
def fix(error: tuple[str, ...], as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show what ended the same failure before, on any device.

    Give a failed command's ref, the error's text, or `-` to read it from standard input. With
    none, it is the last command that failed in this shell, even earlier on the same line.
    """
    from memspace.client.api.fixes import NOTHING_PIPED

    text = " ".join(error)
    if text == "-" and not (text := options.read_piped()).strip():
        raise BadInput(NOTHING_PIPED)
    line = "" if no_sync else os.environ.get("MEMSPACE_LINE", "")
    found = open_memory(sync=not no_sync).lessons.fix(text, line=line, **filters)
    if not as_json:
        asked = [one_line(found.failure.command, _WIDTH), *found.failure.error]
        age = paint(f"  ({describe_age(found.time)})", dim=True) if found.time else ""
        looked_for = paint(" / ".join(filter(None, asked)))
        print_folded(f"{paint(LOOKING_FOR, dim=True)} {looked_for}{age}", 4)
        print()
    nothing = "No such failure has a recorded fix."
    print_all(found, found.fixes, _print_fix, nothing, as_json)
    if not (as_json or found.failure.error):
        print(paint(_how_to_get_output(found, line if not text else "")))
    if not (text or no_sync or line or options.run_by_agent()) and sys.stderr.isatty():
        say("This shell is not recorded, so that failure may be another's. See `memspace setup`.")


def _how_to_get_output(found: "Fixes", line: str) -> str:
    """The command is offered again only to the shell that ran it, and only as it was typed."""
    command, lack = found.failure.command, "No error text is recorded."
    if not line or len(command) > _WIDTH or re.search(_NOT_AS_TYPED, command):
        return f"{lack} Commands keep theirs in `memspace shell`."
    if re.search("[;&|]", command):
        command = f"begin; {command}; end" if line.startswith("fish") else f"( {command} )"
    return f"{lack} To look for it, run: {command} 2>&1 | memspace fix -"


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
