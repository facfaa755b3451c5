"""`digest`."""

import sys
from shutil import get_terminal_size
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli.options import open_memory, reading_flags, run_by_agent, where_options
from memspace.client.cli.output import paint, print_devices, print_folded, print_json
from memspace.origin.plain_text import one_line

if TYPE_CHECKING:
    from memspace.client.api.digest import Digest
    from memspace.origin.ref import Ref

_FEWEST_ROWS = 8
_PIPED_ROWS, _PIPED_WIDTH = 40, 160
_WIDE = 120
"""Columns, from which a terminal has room for refs beside their numbers."""
_COLOURS = {"failing": "red", "commit": "green", "decided": "magenta"}


@click.command(epilog="Example: memspace digest --since monday --here --format markdown")
@where_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["screen", "markdown"]),
    default="screen",
    help="As much as fits one screen, or all of it as Markdown.",
)
@reading_flags
def digest(form: str, as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show what you did yesterday, by project.

    Requests, commits, files, decisions, what still fails, and the cost, across devices.
    --since alone runs until now, and --until alone is that one day.
    """
    from memspace.client.cli.digest_text import as_markdown

    memory = open_memory(sync=not no_sync)
    found = memory.digest(**filters)
    if as_json:
        print_json(found)
    elif form == "markdown":
        print(as_markdown(found))
    elif refs := _print_screen(found):
        memory.sets.remember(refs)


def _print_screen(found: "Digest") -> list["Ref"]:
    """Returns the refs in the order of their numbers."""
    from memspace.client.cli import digest_text as words

    for_person = sys.stdout.isatty() and not run_by_agent()
    width, rows = get_terminal_size() if for_person else (_PIPED_WIDTH, _PIPED_ROWS)
    # The heading, a gap, what is left out, how to see it, the devices, and the next prompt.
    rows -= 5 + sum(1 + len(device.describe()) // width for device in found.devices)
    projects, more = words.fitted(found, max(rows, _FEWEST_ROWS))
    refs: list[Ref] = []
    print(paint(words.heading(found), bold=True))
    for project, lines in projects:
        facts = words.facts(project)
        name = _cut(project.project, max(width - len(facts) - 2, width // 3))
        facts = _cut(facts, max(width - len(name) - 2, 2))
        print(f"\n{paint(name, bold=True)}  {paint(facts, dim=True)}")
        for line in lines:
            refs += [line.ref] if line.ref and line.ref not in refs else []
            number = f"{refs.index(line.ref) + 1 if line.ref else '':>2}"
            ref = f"  {line.ref}" if line.ref and width >= _WIDE else ""
            label = paint(f"{line.label:<7}", fg=_COLOURS.get(line.label, "cyan"))
            done = f" → {line.done}" if line.done else ""
            text = _cut(line.text, width - len(number) - len(ref) - len(done) - 9)
            print(f"{paint(number, dim=True)} {label} {text}{paint(done + ref, dim=True)}")
    print()
    if not projects:
        print_folded(words.nothing(found))
    if more:
        print(_cut(f"Not shown: {more}.", width))
    hints = ["`memspace show 1` opens a line"] * bool(refs and for_person)
    hints += ["--format markdown has everything"] * bool(more)
    if hints:
        print(paint(f"{'; '.join(hints)}.", dim=True))
    print_devices(found.devices)
    return refs


def _cut(text: str, columns: int) -> str:
    """By cells, since a character of Chinese takes two."""
    from rich.cells import cell_len, set_cell_size

    line = one_line(text, max(columns, 2))
    return line if cell_len(line) <= columns else f"{set_cell_size(line, columns - 1).rstrip()}…"
