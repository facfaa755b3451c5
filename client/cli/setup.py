"""`setup`."""

import os
import sys
from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import open_memory
from memspace.client.cli.output import paint
from memspace.client.text import count
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.client.setup.planning import Step

_QUESTIONS = {
    "shells": "Record commands in {}?",
    "agents": "Let {} read your history, with secrets masked?",
    "service": "Run the node, so that your other machines can search this one?",
}
_NEXT = {
    "memspace": "Browse everything, and search as you type",
    "memspace pair": "Add a machine: get a code for `memspace pair CODE` there",
    "memspace share": "Then choose what that machine may read",
    "memspace doctor": "Check that all is well",
}


@click.command(epilog="Example: memspace setup --yes --skip service")
@click.option("--yes", "-y", is_flag=True, help="Do all of it without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--undo", is_flag=True, help="Take back what setup changed. The archive stays.")
@click.option(
    "--skip",
    multiple=True,
    metavar="STEP",
    help="Leave out shells, agents, service, or one shell or agent by name. Repeats.",
)
@click.option("--listen", metavar="HOST:PORT", help="Where the service's node takes calls.")
@click.option("--no-discovery", is_flag=True, help="Do not announce the node on the network.")
@click.option("--refresh", type=click.Choice(["bash", "zsh", "fish"]), hidden=True)
def setup(
    yes: bool,
    dry_run: bool,
    undo: bool,
    skip: tuple[str, ...],
    listen: str | None,
    no_discovery: bool,
    refresh: str | None,
) -> int:
    """Set up this machine: history, shells, agents and the node.

    It shows what it would change, and asks about each. Without a terminal or --yes, it only shows.
    """
    if refresh:
        return _refresh(refresh)
    from memspace.client.setup.planning import plan_setup, plan_undo

    if undo:
        return _undo(plan_undo(skip=skip), yes, dry_run)
    steps = plan_setup(skip=skip, listen=listen, discovery=False if no_discovery else None)
    return _set_up(steps, yes, dry_run)


def _set_up(steps: "list[Step]", yes: bool, dry_run: bool) -> int:
    from memspace.client.cli.checklist import print_row
    from memspace.client.setup.planning import found_sources
    from memspace.node.system.home import Home

    found = ", ".join(found_sources())
    _heading("Plan")
    history = f"Archive {found}" if found else "None found yet. New history will be archived"
    print_row("coming", "History", [f"{history} in {Home().path}"])
    _print_steps(steps)
    if not _may_act(yes, dry_run):
        return 0
    chosen = [
        step
        for step in _planned(steps, spaced=not yes)
        if yes or _confirm(_QUESTIONS[step.group].format(step.title))
    ]
    _heading("\nSetting up")
    memory = _archive()
    _run(chosen)
    if memory:
        _show_search(memory)
    _show_next(chosen)
    return int(memory is None or any(step.state == "failed" for step in steps))


def _undo(steps: "list[Step]", yes: bool, dry_run: bool) -> int:
    from memspace.client.cli.checklist import print_text
    from memspace.node.system.home import Home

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
    print()
    print_text(f"Your archive and pairings stay in {Home().path}.")
    return int(any(step.state == "failed" for step in steps))


def _may_act(yes: bool, dry_run: bool) -> bool:
    if dry_run:
        print("\nThis was a dry run: nothing was changed.")
    elif not (yes or sys.stdin.isatty()):
        print("\nNothing was changed. Run this at a terminal to be asked, or add --yes.")
    else:
        return True
    return False


def _planned(steps: "list[Step]", spaced: bool) -> "list[Step]":
    planned = [step for step in steps if step.state == "planned"]
    if planned and spaced:
        print()
    return planned


def _confirm(question: str) -> bool:
    sys.stdout.flush()
    return click.confirm(question, default=True, err=True)


def _archive() -> "Memory | None":
    from memspace.client.cli.checklist import print_row
    from memspace.client.cli.progress import progress_bar

    try:
        memory = open_memory()
        with progress_bar() as progress:
            memory.sync(progress)
        status = memory.status()
    except (MemspaceError, OSError) as error:
        print_row("bad", "History", [str(error)])
        return None
    held = f"{count(status.records, 'record')} in {count(status.sessions, 'session')}"
    masked = f", with {count(status.secrets, 'secret')} masked" if status.secrets else ""
    print_row("good", "History", [held + masked if status.records else "Nothing to archive yet"])
    return memory


def _run(steps: "list[Step]") -> None:
    for step in steps:
        step.run()
        _print_steps([step])


def _print_steps(steps: "list[Step]") -> None:
    from memspace.client.cli.checklist import print_row

    for step in steps:
        mark, lines = {
            "planned": ("coming", step.changes),
            "in_place": ("good", [step.problem or "Already set up"]),
            "done": ("good", ["Done"]),
            "unavailable": ("absent", [step.problem or ""]),
            "failed": ("bad", [step.problem or ""]),
        }[step.state]
        print_row(mark, step.title, lines)


def _show_search(memory: "Memory") -> None:
    from memspace.client.cli.listings import print_hits
    from memspace.client.setup.planning import first_search

    if found := first_search(memory):
        _heading(f"\n$ memspace search {found[0]}")
        print_hits(found[1])


def _show_next(steps: "list[Step]") -> None:
    _print_advice(steps)
    _heading("\nNext")
    for command, purpose in _NEXT.items():
        print(f"  {paint(command.ljust(15), fg='cyan')}  {purpose}")


def _print_advice(steps: "list[Step]") -> None:
    from memspace.client.cli.checklist import print_bullet

    advice = dict.fromkeys(line for step in steps if step.state == "done" for line in step.advice)
    if advice:
        _heading("\nLeft to you")
    for line in advice:
        print_bullet(line)


def _heading(text: str) -> None:
    print(paint(text, bold=True), flush=True)


def _refresh(shell: str) -> int:
    """A hooked shell asks for this when its script is older than memspace or the settings."""
    from memspace.client.setup.shells import refresh
    from memspace.node.system.home import Home

    sys.stdout.buffer.write(os.fsencode(refresh(Home(), shell)))
    return 0
