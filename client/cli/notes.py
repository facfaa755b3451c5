"""`note` and `recall`."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli.options import (
    json_flag,
    no_sync_flag,
    open_memory,
    read_piped,
    semantic_flag,
)
from memspace.client.cli.output import paint, print_json, say, warn_of_silence

if TYPE_CHECKING:
    from memspace.origin.notes import Note, StandingNote

_global_flag = click.option(
    "--global", "everywhere", is_flag=True, help="The note for every project, not for this one."
)


@click.group(epilog="Example: memspace note save db 'Postgres 16, never MySQL' --kind instruction")
def note() -> None:
    """Keep instructions, facts and tasks for you and your agents."""


@note.command(epilog="Example: memspace note save deploys 'only from main' --kind instruction")
@click.argument("key")
@click.argument("text", nargs=-1, required=True)
@click.option("--kind", metavar="KIND", help="instruction, fact (at first), task or summary.")
@_global_flag
@json_flag
def save(
    key: str, text: tuple[str, ...], kind: str | None, everywhere: bool, as_json: bool
) -> None:
    """Save a note in this project.

    It supersedes the key's last value. A TEXT of `-` is read from standard input. A note that holds
    a secret is refused.
    """
    words = read_piped() if text == ("-",) else None
    notes = open_memory().notes
    _report(notes.save(key, words or " ".join(text), kind=kind, everywhere=everywhere), as_json)


@note.command(epilog="Example: memspace note forget deploys")
@click.argument("key")
@_global_flag
@json_flag
def forget(key: str, everywhere: bool, as_json: bool) -> None:
    """Forget a note. Its history stays; `memspace forget` erases that."""
    _report(open_memory().notes.forget(key, everywhere=everywhere), as_json)


@note.command("list", epilog="Example: memspace note list --all")
@click.option("--all", "all_projects", is_flag=True, help="Of every project.")
@json_flag
def list_notes(all_projects: bool, as_json: bool) -> None:
    """List this project's notes and the global ones, from every device."""
    found = open_memory().notes.list(all_projects=all_projects)
    if as_json:
        print_json(found)
        return
    for standing in found.notes:
        _print_standing(standing)
    if not found.notes:
        print("No notes yet. Save one with `memspace note save KEY TEXT`.")
    warn_of_silence(found.devices)


@note.command(epilog="Example: memspace note show deploys")
@click.argument("key")
@_global_flag
@json_flag
def show(key: str, everywhere: bool, as_json: bool) -> None:
    """Print a note, and any disagreement about it."""
    found = open_memory().notes.show(key, everywhere=everywhere)
    if as_json:
        print_json(found)
        return
    _print_standing(found.notes[0])
    warn_of_silence(found.devices)


@note.command(epilog="Example: memspace note history deploys")
@click.argument("key")
@_global_flag
@json_flag
def history(key: str, everywhere: bool, as_json: bool) -> None:
    """Print every value that a key has had, on every device."""
    found = open_memory().notes.history(key, everywhere=everywhere)
    if as_json:
        print_json(found)
        return
    for revision in found.revisions:
        _print_note(revision)
    warn_of_silence(found.devices)


@click.command(epilog="Example: memspace recall migrations --budget 800")
@click.argument("query", nargs=-1)
@click.option("--all", "all_projects", is_flag=True, help="From every project, not just this one.")
@click.option("--budget", default=1500, metavar="TOKENS", help="The most to print (1500).")
@semantic_flag
@json_flag
@no_sync_flag
def recall(query: tuple[str, ...], as_json: bool, no_sync: bool, **choices: Any) -> None:
    """Print what an agent should know about this project, from every device."""
    memory = open_memory(sync=not no_sync)
    packet = memory.recall(" ".join(query), **choices)
    if as_json:
        print_json(packet)
    else:
        print(paint(packet.text()))


def _report(standing: "StandingNote", as_json: bool) -> None:
    if as_json:
        print_json(standing)
    elif standing.disputes:
        say("A person saved this note, so it stands, and the change is shown beside it.")
        _print_standing(standing)
    else:
        done = "Forgot" if standing.forgotten else "Saved"
        print(paint(f"{done} {standing.key} in {standing.ref.workspace}."))


def _print_standing(standing: "StandingNote") -> None:
    _print_note(standing)
    for other in standing.disputes:
        said = "forgot it" if other.forgotten else f"wrote: {other.text}"
        print(paint(f"    disputed: {other.writer} later {said}", fg="yellow"))


def _print_note(note: "Note") -> None:
    from textwrap import indent

    from memspace.origin.times import describe_age

    facts = f"{note.kind}, {note.project}, by {note.writer}, {describe_age(note.updated)}"
    print(f"{paint(note.key, bold=True)}  {paint(facts, dim=True)}")
    print(indent(paint("(forgotten)" if note.forgotten else note.text), "    "))
