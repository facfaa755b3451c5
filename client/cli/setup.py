"""`setup` and `doctor`."""

import os
import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memspace.client.api.machine import Home
from memspace.client.cli.options import dry_run_flag, json_flag, open_memory
from memspace.client.cli.output import paint, print_result, progress_bar
from memspace.client.text import count
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.client.setup.planning import Step

_QUESTIONS = {
    "shells": "Record commands in {}?",
    "agents": "Let {} read your history, with secrets masked?",
    "service": "Run the node, so that your other machines can search this one?",
    "semantic": "Turn semantic search on?",
}
_NEXT = {
    "memspace": "Browse everything, and search as you type",
    "memspace pair": "Add a machine: get a code for `memspace pair CODE` there",
    "memspace share": "Then choose what that machine may read",
    "memspace doctor": "Check that all is well",
}
_MARKS = {
    **dict.fromkeys(("ok", "fixed", "done", "in_place"), ("✓", "green")),
    **dict.fromkeys(("fault", "failed"), ("✗", "red")),
    "warning": ("!", "yellow"),
    "planned": ("•", "cyan"),
    "offered": ("?", "cyan"),
}
"""By the state of a step or a finding."""
_NAME_WIDTH = 12
_INDENT = _NAME_WIDTH + 3
_UNBREAKABLE = "\ue000"


@click.command(epilog="Example: memspace setup --yes --skip service")
@click.option("--yes", "-y", is_flag=True, help="Do all but output and semantic search, unasked.")
@click.option("--keys/--no-keys", default=None, help="Take Ctrl-R even from fzf, or give it back.")
@click.option("--output/--no-output", default=None, help="Record what commands print, or stop.")
@click.option("--semantic", is_flag=True, help="Turn semantic search on too. May fetch a model.")
@dry_run_flag
@click.option("--undo", is_flag=True, help="Take back what setup changed. The archive stays.")
@click.option(
    "--skip",
    multiple=True,
    metavar="STEP",
    help="Leave out shells, keys, output, agents, service, semantic, a shell or an agent. Repeats.",
)
@click.option("--listen", metavar="HOST:PORT", help="Where the service's node takes calls.")
@click.option("--no-discovery", is_flag=True, help="Do not announce the node on the network.")
@click.option("--refresh", type=click.Choice(["bash", "zsh", "fish"]), hidden=True)
def setup(yes: bool, dry_run: bool, undo: bool, refresh: str | None, **choices: Any) -> int:
    """Set up this machine: history, shells, agents and the node.

    It shows what it would change, and asks about each. Without a terminal or --yes, it only shows.
    """
    if refresh:  # a hooked shell asks when its script is older than memspace or the settings
        from memspace.client.setup import shells

        sys.stdout.buffer.write(os.fsencode(shells.refresh(Home(), refresh)))
        return 0
    from memspace.client.setup.planning import plan_setup, plan_undo

    if undo:
        return _undo(plan_undo(skip=choices["skip"]), yes, dry_run)
    discovery = False if choices.pop("no_discovery") else None
    watch = partial(progress_bar, "Embedding", in_bytes=False)
    return _set_up(plan_setup(discovery=discovery, watch_embedding=watch, **choices), yes, dry_run)


def _set_up(steps: "list[Step]", yes: bool, dry_run: bool) -> int:
    from memspace.client.cli.search import print_hits
    from memspace.client.setup.planning import archive_the_rest, first_search, found_sources

    found = ", ".join(found_sources())
    _heading("Plan")
    history = f"Archive {found}" if found else "None found yet. New history will be archived"
    _print_row("planned", "History", [f"{history} in {Home().path}"])
    _print_steps(steps)
    if not _may_act(yes, dry_run):
        return 0
    chosen = [step for step in steps if step.state == "planned"] if yes else _ask_about(steps)
    _heading("\nSetting up")
    memory, is_whole = _archive()
    _run(chosen)
    if not is_whole:
        archive_the_rest()
    if memory and (example := first_search(memory)):
        _heading(f"\n$ memspace search {example[0]}")
        print_hits(example[1])
    _print_advice(chosen)
    _heading("\nNext")
    for command, purpose in _NEXT.items():
        print(f"  {paint(command.ljust(15), fg='cyan')}  {purpose}")
    return int(memory is None or any(step.state == "failed" for step in steps))


def _ask_about(steps: "list[Step]") -> "list[Step]":
    chosen: list[Step] = []
    settled = [step for step in steps if step.state == "in_place"]
    if open_steps := [step for step in steps if step.state in ("planned", "offered")]:
        print()
    for step in open_steps:
        has_shell = any(each.group == "shells" for each in (*chosen, *settled))
        if step.group in ("keys", "output") and not has_shell:
            continue
        question = _QUESTIONS.get(step.group, "").format(step.title) or f"{step.changes[0]}?"
        if step.group in ("semantic", "output") and step.changes[1:]:
            question += f" {step.changes[-1]}."
        if _confirm(question, default=(step.group, step.state) != ("output", "offered")):
            step.state = "planned"
            chosen.append(step)
    return chosen


def _undo(steps: "list[Step]", yes: bool, dry_run: bool) -> int:
    if not steps:
        print("There is nothing to undo.")
        return 0
    _heading("Plan")
    _print_steps(steps)
    if not _may_act(yes, dry_run) or not (yes or _confirm("\nUndo all of this?")):
        return 0
    _heading("\nUndoing")
    _run(steps)
    _print_advice(steps)
    print("", *map(paint, _wrap(f"Your archive and pairings stay in {Home().path}.")), sep="\n")
    return int(any(step.state == "failed" for step in steps))


def _may_act(yes: bool, dry_run: bool) -> bool:
    if dry_run:
        print("\nThis was a dry run: nothing was changed.")
    elif not (yes or sys.stdin.isatty()):
        print("\nNothing was changed. Run this at a terminal to be asked, or add --yes.")
    else:
        return True
    return False


def _confirm(question: str, default: bool = True) -> bool:
    sys.stdout.flush()
    return click.confirm(question, default=default, err=True)


def _archive() -> "tuple[Memory | None, bool]":
    """And whether nothing is left to archive in the background."""
    try:
        memory = open_memory()
        with progress_bar() as progress:
            is_whole = memory.context.sync_newest(progress)
        status = memory.status()
    except (MemspaceError, OSError) as error:
        _print_row("failed", "History", [str(error)])
        return None, True
    held = f"{count(status.records, 'record')} in {count(status.sessions, 'session')}"
    masked = f", with {count(status.secrets, 'secret')} masked" if status.secrets else ""
    lines = [held + masked if status.records else "Nothing to archive yet"]
    if not is_whole:
        lines.append("That is the newest. The rest follows in the background: search meanwhile")
    _print_row("done", "History", lines)
    return memory, is_whole


def _run(steps: "list[Step]") -> None:
    for step in steps:
        step.run()
        _print_steps([step])


def _print_steps(steps: "list[Step]") -> None:
    for step in steps:
        usual = {"in_place": "Already set up", "done": "Done"}.get(step.state, "")
        lines = step.changes if step.state == "planned" else [step.problem or usual]
        if step.state == "offered":
            lines = [*step.changes, f"Only if you agree when asked, or add --{step.name}"]
        _print_row(step.state, step.title, lines)


def _print_advice(steps: "list[Step]") -> None:
    advice = dict.fromkeys(line for step in steps if step.state == "done" for line in step.advice)
    if advice:
        _heading("\nLeft to you")
    for line in advice:
        print(paint("• " + "\n  ".join(_wrap(line, 2))))


def _heading(text: str) -> None:
    print(paint(text, bold=True), flush=True)


@click.command(epilog="Example: memspace doctor --fix")
@click.option("--fix", is_flag=True, help="Mend what can be mended without losing anything.")
@json_flag
def doctor(fix: bool, as_json: bool) -> int:
    """Check that everything works, and say how to mend what does not.

    The exit status is 1 if there is a fault. What is not set up is none, nor is a sleeping device.
    """
    from memspace.client.doctor import examine

    findings = []
    for finding in examine(fix=fix):
        findings.append(finding)
        if not as_json:
            message = f"{finding.message}{' Mended.' * (finding.state == 'fixed')}"
            _print_row(finding.state, finding.subject, [message], finding.remedy)
    states = Counter(finding.state for finding in findings)
    summary = count(states["fault"], "fault") if states["fault"] else "No faults"
    summary += f", {count(states['warning'], 'warning')}" if states["warning"] else ""
    summary += f", {states['fixed']} mended" if states["fixed"] else ""
    print_result({"healthy": not states["fault"], "findings": findings}, as_json, f"\n{summary}.")
    return int(bool(states["fault"]))


def _print_row(state: str, name: str, lines: Iterable[str], remedy: str | None = None) -> None:
    sign, colour = _MARKS.get(state, ("-", None))
    body = [paint(part) for line in lines for part in _wrap(line, _INDENT)]
    body += [paint(part, fg="cyan") for part in _wrap(remedy, _INDENT)] if remedy else []
    head = f"{paint(sign, fg=colour)} {paint(name.ljust(_NAME_WIDTH), bold=True)} "
    print(head + f"\n{' ' * _INDENT}".join(body), flush=True)


def _wrap(text: str, indent: int = 0) -> list[str]:
    """With `~` for the home folder. Only a terminal's lines are broken, and no path or command."""
    text = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?=[/\\])", "~", text)
    if not sys.stdout.isatty():
        return [text]
    whole = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _UNBREAKABLE), text)
    width = max(min(shutil.get_terminal_size().columns, 110) - indent, 20)
    lines = textwrap.wrap(whole, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace(_UNBREAKABLE, " ") for line in lines]
