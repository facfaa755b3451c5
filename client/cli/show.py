"""`show`, `export` and `publish`."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options
from memspace.client.cli.options import expand_paths, open_memory, wants_raw
from memspace.client.cli.output import paint, print_json, say, warn_of_missing, warn_of_silence
from memspace.client.text import count
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.plain_text import one_line

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.client.publishing import Draft, Format

_STYLES: dict[str, dict[str, Any]] = {
    "heading": {"fg": "cyan", "bold": True},
    "label": {"fg": "blue"},
    "failure": {"fg": "red"},
    "added": {"fg": "green"},
    "removed": {"fg": "red"},
    "aside": {"dim": True},
    "text": {},
}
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


@click.command(epilog="Example: memspace show 2 --context 1")
@options.refs_argument
@click.option("--context", "-C", default=0, metavar="N", help="Add N records on each side.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "md"]),
    help="By default, text. md takes no --context.",
)
@options.raw_option
@options.viewer_option
@options.reading_flags
def show(
    refs: tuple[str, ...],
    context: int,
    form: str | None,
    raw: bool | None,
    viewer: str | None,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Print a session, a record or a part, from any device.

    Wherever a REF is taken, so is a number from the last search, a set such as @last, one of its
    members such as @slow.2, or - for the refs on standard input.
    """
    from memspace.client.text.transcript import record_lines

    if form == "md" and context and not as_json:
        raise BadInput("--format md takes no --context. Name each record, or the whole session.")
    memory = open_memory(not no_sync, viewer)
    if form == "md" and not as_json:
        print(_draft(memory, refs, "md").text, end="")
        return
    excerpts, missing = memory.sets.read_each(
        refs, partial(memory.show, context=context, raw=wants_raw(raw) and not viewer)
    )
    devices = {device.name: device for each in excerpts.values() for device in each.devices}
    sessions = {each.session.ref: each.session for each in excerpts.values()}
    if as_json:
        records = [record for each in excerpts.values() for record in each.records]
        shown = {"records": records, "sessions": [*sessions.values()]}
        print_json(shown | {"devices": [*devices.values()], "missing": missing})
    for place, (ref, excerpt) in enumerate(() if as_json else excerpts.items()):
        print("\n" * bool(place) + paint(excerpt.session.title, bold=True))
        for record in excerpt.records:
            lines = record_lines(record, 1 if context else ref.part or 1, fold=not ref.part)
            print("", *(paint(line, **_STYLES[role]) for role, line in lines), sep="\n")
    warn_of_missing(missing)
    warn_of_silence(devices.values())
    if secrets := sum(session.secrets for session in sessions.values()):
        holds = "This session holds" if len(sessions) == 1 else "These sessions hold"
        say(f"{holds} {count(secrets, 'secret')}; see `memspace secrets`.")


@click.command(epilog="Example: memspace export > history.jsonl")
@options.raw_option
@options.no_sync_flag
def export(raw: bool | None, no_sync: bool) -> None:
    """Print every local record, one JSON object a line."""
    from memspace.origin.answer import as_json

    for record in open_memory(sync=not no_sync, whole=True).context.export(wants_raw(raw)):
        print(as_json(record))


@click.command(epilog="Example: memspace publish desk/orders:claude/k3f9a2xq7m -o outage.html")
@options.refs_argument
@click.option(
    "--format",
    type=click.Choice(["md", "html"]),
    help="By default html if FILE ends in .html, else md.",
)
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    callback=expand_paths,
    help="Where to write; - is standard output.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@options.reading_flags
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
    from memspace.client.publishing import format_of
    from memspace.origin.answer import as_plain_data

    if as_json and output == "-":
        raise BadInput("--json already holds the snapshot, as `text`. Leave out `--output -`.")
    draft = _draft(open_memory(sync=not no_sync, whole=True), refs, format or format_of(output))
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


def _draft(memory: "Memory", refs: tuple[str, ...], form: "Format") -> "Draft":
    from memspace.client.publishing import draft

    made = draft(memory, refs, form)
    warn_of_missing(made.missing)
    warn_of_silence(made.devices)
    return made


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
    yield from draft.summary()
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
