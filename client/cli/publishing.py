"""`memspace publish`: the draft, the question, then the file."""

import sys
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import click

from memspace.client.cli.completions import set_names
from memspace.client.cli.options import given_refs, json_flag, no_sync_flag, open_memory
from memspace.client.cli.output import paint, print_json, say, warn_of_silence
from memspace.client.text import count
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.plain_text import one_line

if TYPE_CHECKING:
    from memspace.client.publishing import Draft, Format

_HEADINGS = {
    "private_workspace": "Private workspaces",
    "email": "E-mail addresses",
    "ip_address": "IP addresses",
    "internal_host": "Internal hosts",
    "path": "Paths",
    "high_entropy": "Random-looking strings",
}
_MOST_OF_A_KIND = 20
_VALUE_WIDTH = 48


@click.command(epilog="Example: memspace publish desk/orders:claude/k3f9a2xq7m -o outage.html")
@click.argument("refs", nargs=-1, required=True, metavar="REF...", shell_complete=set_names)
@click.option(
    "--format",
    type=click.Choice(["md", "html"]),
    help="By default html if FILE ends in .html, else md.",
)
@click.option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@json_flag
@no_sync_flag
def publish(
    refs: tuple[str, ...],
    format: "Format | None",
    output: str | None,
    overwrite: bool,
    yes: bool,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Write a redacted Markdown or HTML snapshot, after a draft.

    The draft counts the masks and lists what needs a human look. Nothing is uploaded. --json
    prints the draft with the snapshot's text, and writes only with --yes.
    """
    from memspace.client import publishing
    from memspace.origin.answer import as_plain_data

    if as_json and output == "-":
        raise BadInput("--json already holds the snapshot, as `text`. Leave out `--output -`.")
    memory = open_memory(sync=not no_sync)
    draft = publishing.draft(
        memory, given_refs(memory, refs), format or publishing.format_of(output)
    )
    warn_of_silence(draft.devices)
    if as_json:
        written = str(draft.write(output, overwrite=overwrite).absolute()) if yes else None
        print_json(as_plain_data(draft) | {"written": written})
    elif output == "-":
        say("\n".join(_describe(draft)))
        _confirm("Print it?", yes)
        print(draft.text, end="")
    else:
        target = draft.destination(output, overwrite=overwrite)
        print("\n".join(_describe(draft)), flush=True)
        _confirm(f"{'Overwrite' if target.exists() else 'Write'} {paint(target)}?", yes)
        print(f"Wrote {paint(draft.write(target, overwrite=overwrite))}.")


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise MemspaceError("Nothing was written. Read the draft, then run it again with --yes.")
    # Not click.confirm, which puts part of its prompt on standard output, into the snapshot.
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MemspaceError("Nothing was written.")


def _describe(draft: "Draft") -> Iterator[str]:
    yield f"{paint('Draft:', bold=True)} {draft.title}"
    yield f"{count(draft.records, 'record')}, {count(len(draft.text), 'character')}"
    yield f"Masked: {_tally(draft.masks)}"
    yield f"Parts left out: {_tally(draft.left_out)}"
    yield ""
    if not draft.review:
        yield "Nothing was flagged. Names and private code never are, so read it before sharing."
        return
    yield paint("Not masked, and worth a look:", bold=True)
    width = min(_VALUE_WIDTH, max(len(finding.value) for finding in draft.review))
    for kind, group in groupby(draft.review, lambda finding: finding.kind):
        findings = list(group)
        yield paint(_HEADINGS[kind], fg="yellow")
        for finding in findings[:_MOST_OF_A_KIND]:
            value = one_line(finding.value, width)
            yield f"  {finding.count:>4}×  {value:{width}}  {paint(finding.ref, fg='cyan')}"
        if rest := findings[_MOST_OF_A_KIND:]:
            yield f"  and {len(rest):,} more, which --json lists"
    yield ""


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {kind}" for kind, number in counts.items()) or "none"
