"""`decisions` and `why`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options, output
from memspace.client.cli.options import open_memory, reading_flags, where_options
from memspace.client.cli.output import paint, print_json
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.origin.recall import Change, Decision, Step
    from memspace.origin.ref import Ref

_DIFF_LINES = 8


@click.command(epilog="Example: memspace decisions postgres --since 30d")
@click.argument("query", nargs=-1)
@options.all_flag
@where_options
@click.option("--limit", "-n", default=20, metavar="N", help="How many decisions (20).")
@click.option("--strike", metavar="REF", help="Strike out what is wrongly listed at REF.")
@click.option("--restore", metavar="REF", help="Undo that.")
@reading_flags
def decisions(query: tuple[str, ...], as_json: bool, no_sync: bool, **filters: Any) -> None:
    """List what you decided in this project, on every device.

    With QUERY, only the decisions that hold one of its words are listed, or struck out. A struck
    one leaves this list, `why` and `recall`, and its transcript stays. To add a decision, run
    `memspace note save KEY TEXT --kind decision`.
    """
    strike, restore, words = filters.pop("strike"), filters.pop("restore"), " ".join(query)
    if restore is not None and (strike is not None or words):
        raise click.UsageError("--restore takes only a ref. Leave out --strike and QUERY.")
    lessons = open_memory(sync=not no_sync).lessons
    if strike is not None:
        struck = lessons.strike(strike, words)
        lines = [f"Struck out: {' '.join(each.text.split())}" for each in struck]
        undo = f"`memspace decisions --restore {strike}` undoes it."
        output.print_result({"struck": struck}, as_json, paint("\n".join([*lines, undo])))
        return
    if restore is not None:
        refs = lessons.restore(restore)
        output.print_result({"restored": refs}, as_json, f"Restored {', '.join(map(str, refs))}.")
        return
    found = lessons.decisions(words, **_bounded(filters))
    nothing = f"No decisions{_within(found.project)}"
    if not as_json:
        output.print_expansions(found.expanded)
    print_all(found, found.decisions, _print_decision, nothing, as_json)


@click.command(epilog="Example: memspace why app/db.py:42")
@click.argument("path", metavar="PATH[:LINE]|COMMIT")
@options.all_flag
@where_options
@click.option("--limit", "-n", default=10, metavar="N", help="How many changes (10).")
@reading_flags
def why(path: str, as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show the conversation behind a file, a line or a commit.

    For a file or folder, the latest turns come first. For PATH:LINE, PATH:FIRST-LAST or any
    revision that git knows, the likeliest do, each with the evidence that links it.
    """
    found = open_memory(sync=not no_sync).lessons.why(path, **_bounded(filters))
    nothing = f"{found.nothing} {found.path}{_within(found.project)}"
    print_all(found, found.changes, partial(_print_change, diff=found.diff), nothing, as_json)


def print_all(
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


def _print_change(change: "Change", diff: str) -> None:
    print_heading(change.ref, change.time)
    print_fact("asked", change.asked, "observed")
    print_fact("reason", change.reason, "the agent's words")
    print_fact("edited", _paths(change.edits), "observed")
    for made in change.commits[:1]:
        print_fact("ran", one_line(made.step.text, 100), "observed")
    for decision in change.decisions:
        said = " ".join(filter(None, [decision.question, decision.text]))
        print_fact("after", said, f"{decision.ref}; the link is derived")
    print_fact("linked", change.evidence, "derived")
    for text in [edit.text for edit in change.edits[: 2 if change.evidence else 1]] or [diff]:
        lines = [line for line in text.splitlines() if not line.startswith("@@")]
        for line in lines[:_DIFF_LINES] + ["…"] * (len(lines) > _DIFF_LINES):
            colour = {"+": "green", "-": "red"}.get(line[:1])
            print(" " * 13 + paint(line.expandtabs(4), fg=colour, dim=not colour))


def _bounded(filters: dict[str, Any]) -> dict[str, Any]:
    """`--here` is the default, which `--all` and `--from` lift."""
    if filters.pop("here") and (filters["all_projects"] or filters["origins"]):
        raise BadInput("--here is this project on every device. Drop it, or --all and --from.")
    return filters


def _print_decision(decision: "Decision") -> None:
    print_heading(decision.ref, decision.time, "recorded by an agent" * decision.by_agent)
    print_fact("asked", decision.question, "by the agent")
    print_fact("said", decision.text, "observed")
    print_fact("chose", decision.chosen, "derived")
    print_fact("banned" if decision.ban else "rejected", decision.rejected, "derived")
    print_fact("edited", _paths(decision.edits), "observed; the link is derived")


def print_heading(ref: "Ref", time: datetime | None, remark: str = "") -> None:
    facts = ", ".join(filter(None, [describe_age(time) if time else "", remark]))
    print(f"{paint(ref, fg='cyan')}  {paint(facts, dim=True)}")


def print_fact(name: str, text: str | None, remark: str = "") -> None:
    if text:
        aside = f"  {paint(f'({remark})', dim=True)}" if remark else ""
        label = paint(name.ljust(8), dim=True)
        output.print_folded(f"    {label} {paint(' '.join(text.split()))}{aside}", 13)


def _paths(edits: Sequence["Step"]) -> str:
    return ", ".join(dict.fromkeys(edit.path or "" for edit in edits))


def _within(project: str | None) -> str:
    return f" in {project}. --all looks in every project." if project else "."
