"""`note` and `recall`."""

import sys
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options, output
from memspace.client.cli.options import json_flag, open_memory, reading_flags
from memspace.client.cli.output import paint, print_json
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.origin.notes import Note, StandingNote

_global = click.option("--global", "everywhere", is_flag=True, help="The note for every project.")
_key = options.together(click.argument("key"), _global, json_flag)


@click.group(epilog="Example: memspace note save db 'Postgres 16, never MySQL' --kind instruction")
def note() -> None:
    """Keep instructions, facts and tasks for you and your agents."""


@note.command(epilog="Example: memspace note save deploys 'only from main' --kind instruction")
@_key
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--kind", metavar="KIND", help="instruction, fact (at first), task, summary or decision."
)
def save(key: str, text: tuple[str, ...], as_json: bool, **choices: Any) -> None:
    """Save a note in this project.

    It supersedes the key's last value. A TEXT of `-` is read from standard input. A note that holds
    a secret is refused. In a private folder, --global asks first, and needs a terminal.
    """
    words = options.read_piped() if text == ("-",) else " ".join(text)
    confirm = (lambda question: click.confirm(question, err=True)) if sys.stdin.isatty() else None
    _report(open_memory().notes.save(key, words, confirm=confirm, **choices), as_json)


@note.command(epilog="Example: memspace note forget deploys")
@_key
def forget(key: str, everywhere: bool, as_json: bool) -> None:
    """Forget a note. Its history stays on this device; `memspace forget` erases that."""
    _report(open_memory().notes.forget(key, everywhere=everywhere), as_json)


@note.command("list", epilog="Example: memspace note list --all")
@options.all_flag
@json_flag
def list_notes(all_projects: bool, as_json: bool) -> None:
    """List this project's notes and the global ones, from every device."""
    found = open_memory().notes.list(all_projects=all_projects)
    _print_notes(found, found.notes, as_json)


@note.command(epilog="Example: memspace note show deploys")
@_key
def show(key: str, everywhere: bool, as_json: bool) -> None:
    """Print a note, and any disagreement about it."""
    found = open_memory().notes.show(key, everywhere=everywhere)
    _print_notes(found, found.notes, as_json)


@note.command(epilog="Example: memspace note history deploys")
@_key
def history(key: str, everywhere: bool, as_json: bool) -> None:
    """Print every value that a key has had, on every device."""
    found = open_memory().notes.history(key, everywhere=everywhere)
    _print_notes(found, found.revisions, as_json)


@click.command(epilog="Example: memspace recall migrations --budget 800")
@click.argument("query", nargs=-1)
@options.all_flag
@click.option("--budget", default=1500, metavar="TOKENS", help="The most to print (1500).")
@click.option("--accept", metavar="DEVICE", help="Include its global instructions, for good.")
@click.option("--decline", metavar="DEVICE", help="Leave them out again.")
@options.semantic_flag
@reading_flags
def recall(query: tuple[str, ...], as_json: bool, no_sync: bool, **choices: Any) -> None:
    """Print what an agent should know about this project, from every device."""
    memory = open_memory(sync=not no_sync)
    for flag in ("accept", "decline"):
        if (device := choices.pop(flag)) is not None:
            memory.notes.accept(device, flag == "accept")
    packet = memory.recall(" ".join(query), **choices)
    output.print_result(packet, as_json, paint(packet.text()))


def _report(standing: "StandingNote", as_json: bool) -> None:
    if as_json:
        print_json(standing)
    elif standing.disputes:
        output.say("A person saved this note, so it stands, and the change is shown beside it.")
        _print_note(standing)
    else:
        done = "Forgot" if standing.forgotten else "Saved"
        print(paint(f"{done} {standing.key} in {standing.ref.workspace}."))


def _print_notes(found: Any, notes: Sequence["Note"], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    for each in notes:
        _print_note(each)
    if not notes:
        print("No notes yet. Save one with `memspace note save KEY TEXT`.")
    output.warn_of_silence(found.devices)


def _print_note(note: "Note") -> None:
    facts = f"{note.kind}, {note.project}, by {note.writer}, {describe_age(note.updated)}"
    print(f"{paint(note.key, bold=True)}  {paint(facts, dim=True)}")
    print(indent(paint("(forgotten)" if note.forgotten else note.text), "    "))
    for other in getattr(note, "disputes", ()):
        said = "forgot it" if other.forgotten else f"wrote: {other.text}"
        print(paint(f"    disputed: {other.writer} later {said}", fg="yellow"))
