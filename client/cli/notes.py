"""`note`, `recall`, `decisions`, `why` and `fix`."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options, output
from memspace.client.cli.options import json_flag, open_memory, reading_flags, where_options
from memspace.client.cli.output import paint, print_json
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.origin.notes import Note, StandingNote
    from memspace.origin.recall import Change, Decision, Fix, Step
    from memspace.origin.ref import Ref

_WIDTH = 160
_global = click.option("--global", "everywhere", is_flag=True, help="The note for every project.")
_key = options.together(click.argument("key"), _global, json_flag)
_all_flag = click.option(
    "--all", "all_projects", is_flag=True, help="From every project, not just this one."
)


@click.group(epilog="Example: memspace note save db 'Postgres 16, never MySQL' --kind instruction")
def note() -> None:
    """Keep instructions, facts and tasks for you and your agents."""


@note.command(epilog="Example: memspace note save deploys 'only from main' --kind instruction")
@_key
@click.argument("text", nargs=-1, required=True)
@click.option("--kind", metavar="KIND", help="instruction, fact (at first), task or summary.")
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
@_all_flag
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
@_all_flag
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


@click.command(epilog="Example: memspace decisions postgres --since 30d")
@click.argument("query", nargs=-1)
@_all_flag
@where_options
@click.option("--limit", "-n", default=20, metavar="N", help="How many decisions (20).")
@reading_flags
def decisions(query: tuple[str, ...], as_json: bool, no_sync: bool, **filters: Any) -> None:
    """List what you decided in this project, on every device.

    With QUERY, only the decisions that hold one of its words.
    """
    found = open_memory(sync=not no_sync).lessons.decisions(" ".join(query), **_bounded(filters))
    nothing = f"No decisions{_within(found.project)}"
    _print_all(found, found.decisions, _print_decision, nothing, as_json)


@click.command(epilog="Example: memspace why app/db.py")
@click.argument("path")
@_all_flag
@where_options
@click.option("--limit", "-n", default=10, metavar="N", help="How many changes (10).")
@reading_flags
def why(path: str, as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show which sessions changed a file, and after which decision."""
    found = open_memory(sync=not no_sync).lessons.why(path, **_bounded(filters))
    nothing = f"No recorded edit of {found.path}{_within(found.project)}"
    _print_all(found, found.changes, _print_change, nothing, as_json)


@click.command(
    epilog="Example: make 2>&1 | memspace fix -",
    context_settings={"ignore_unknown_options": True},  # errors name flags
)
@click.argument("error", nargs=-1, metavar="[REF | TEXT | -]")
@where_options
@click.option("--limit", default=3, metavar="N", help="How many fixes (3).")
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
    nothing = "No such failure was followed by a success."
    _print_all(found, found.fixes, _print_fix, nothing, as_json)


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


def _print_all(
    found: Any, items: Sequence[Any], show: Callable[[Any], None], nothing: str, as_json: bool
) -> None:
    if as_json:
        print_json(found)
        return
    for item in items:
        show(item)
        print()
    if not items:
        print(paint(nothing))
    output.print_devices(found.devices)


def _print_change(change: "Change") -> None:
    _print_heading(change.ref, change.time)
    _print_fact("asked", change.asked, "observed")
    _print_fact("edited", _paths(change.edits), "observed")
    for decision in change.decisions:
        _print_fact("after", decision.text, f"{decision.ref}; the link is derived")


def _bounded(filters: dict[str, Any]) -> dict[str, Any]:
    """`--here` is the default, which `--all` and `--from` lift."""
    if filters.pop("here") and (filters["all_projects"] or filters["origins"]):
        raise BadInput("--here is this project on every device. Drop it, or --all and --from.")
    return filters


def _print_decision(decision: "Decision") -> None:
    _print_heading(decision.ref, decision.time)
    _print_fact("said", decision.text, "observed")
    _print_fact("chose", decision.chosen, "derived")
    _print_fact("banned" if decision.ban else "rejected", decision.rejected, "derived")
    _print_fact("edited", _paths(decision.edits), "observed; the link is derived")


def _print_fix(found: "Fix") -> None:
    _print_heading(found.failed.ref, found.failed.time, f"the same {found.match}")
    _print_fact("failed", one_line(found.failed.text, _WIDTH))
    _print_fact("with", one_line(found.error, _WIDTH))
    for step in found.steps:
        failed = "failed; " * (step.status == "failure")
        verb = "edited" if step.kind == "edit" else "ran"
        _print_fact(verb, one_line(step.path or step.text, _WIDTH), f"{failed}{step.ref}")
    if found.abridged or not found.steps:
        _print_fact("", "(more steps are left out)" if found.abridged else "(nothing recorded)")
    _print_fact("passed", one_line(found.passed.text, _WIDTH), str(found.passed.ref))


def _print_heading(ref: "Ref", time: datetime | None, remark: str = "") -> None:
    facts = ", ".join(filter(None, [describe_age(time) if time else "", remark]))
    print(f"{paint(ref, fg='cyan')}  {paint(facts, dim=True)}")


def _print_fact(name: str, text: str | None, remark: str = "") -> None:
    if text:
        aside = f"  {paint(f'({remark})', dim=True)}" if remark else ""
        label = paint(name.ljust(8), dim=True)
        output.print_folded(f"    {label} {paint(' '.join(text.split()))}{aside}", 13)


def _paths(edits: Sequence["Step"]) -> str:
    return ", ".join(dict.fromkeys(edit.path or "" for edit in edits))


def _within(project: str | None) -> str:
    return f" in {project}. --all looks in every project." if project else "."
