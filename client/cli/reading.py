"""`show` and `export`."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli.completions import set_names
from memspace.client.cli.options import (
    given_refs,
    json_flag,
    no_sync_flag,
    open_memory,
    raw_option,
    viewer_option,
    wants_raw,
)
from memspace.client.cli.output import paint, print_json, say, warn_of_silence
from memspace.client.text import count
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.origin.record import Record

_STYLES: dict[str, dict[str, Any]] = {
    "heading": {"fg": "cyan", "bold": True},
    "label": {"fg": "blue"},
    "failure": {"fg": "red"},
    "added": {"fg": "green"},
    "removed": {"fg": "red"},
    "aside": {"dim": True},
    "text": {},
}


@click.command(epilog="Example: memspace show 2 --context 1")
@click.argument("refs", nargs=-1, required=True, metavar="REF...", shell_complete=set_names)
@click.option("--context", "-C", default=0, metavar="N", help="Add N records on each side.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "md"]),
    help="By default, text. md takes no --context.",
)
@raw_option
@viewer_option
@json_flag
@no_sync_flag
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
    if form == "md" and context and not as_json:
        raise BadInput("--format md takes no --context. Name each record, or the whole session.")
    memory = open_memory(not no_sync, viewer)
    wanted = given_refs(memory, refs)
    if form == "md" and not as_json:
        from memspace.client.publishing import draft

        snapshot = draft(memory, wanted)
        print(snapshot.text, end="")
        warn_of_silence(snapshot.devices)
        return
    excerpts = [
        memory.show(ref, context=context, raw=wants_raw(raw) and not viewer) for ref in wanted
    ]
    devices = {device.name: device for excerpt in excerpts for device in excerpt.devices}
    sessions = {excerpt.session.ref: excerpt.session for excerpt in excerpts}
    if as_json:
        records = [record for excerpt in excerpts for record in excerpt.records]
        shown = {
            "records": records,
            "sessions": [*sessions.values()],
            "devices": [*devices.values()],
        }
        print_json(shown)
    for place, (ref, excerpt) in enumerate(() if as_json else zip(wanted, excerpts, strict=True)):
        print("\n" * bool(place) + paint(excerpt.session.title, bold=True))
        _print_records(excerpt.records, 1 if context else ref.part or 1)
    warn_of_silence(devices.values())
    if secrets := sum(session.secrets for session in sessions.values()):
        holds = "This session holds" if len(sessions) == 1 else "These sessions hold"
        say(f"{holds} {count(secrets, 'secret')}; see `memspace secrets`.")


def _print_records(records: "list[Record]", first_part: int) -> None:
    from memspace.client.text.transcript import record_lines

    for record in records:
        lines = record_lines(record, first_part)
        print("", *(paint(line, **_STYLES[role]) for role, line in lines), sep="\n")


@click.command(epilog="Example: memspace export > history.jsonl")
@raw_option
@no_sync_flag
def export(raw: bool | None, no_sync: bool) -> None:
    """Print every local record, one JSON object a line."""
    from memspace.origin.answer import as_json

    for record in open_memory(sync=not no_sync).export(raw=wants_raw(raw)):
        print(as_json(record))
