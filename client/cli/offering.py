"""The questions that follow a pairing at a terminal: what to share, and whether it may be kept."""

import re
from typing import TYPE_CHECKING

import click

from memspace.client.cli.output import say
from memspace.client.cli.progress import progress_bar
from memspace.client.cli.sharing import describe_share
from memspace.client.text import count
from memspace.node.system.running import node_is_running

if TYPE_CHECKING:
    from memspace.client.memory import Memory

_EXTENTS = ("all", "some", "none")


def offer_to_share(memory: "Memory", device: str) -> None:
    """Enter alone shares nothing. A device that pairs again keeps what it has."""
    share = next(share for share in memory.devices.shares() if share.device == device)
    if not share.all and not share.workspaces:
        extent = click.prompt(
            f"\nWhat may {device} search here, secrets masked? (all, some, none)",
            default="none",
            value_proc=_extent,
            err=True,
        )
        chosen = _choose_workspaces(memory) if extent == "some" else []
        if extent == "all":
            share = memory.devices.share_all(device, copy=_may_copy(device))
        elif chosen:
            share = memory.devices.share(device, chosen, copy=_may_copy(device))
    if share.all and not share.withheld:  # a list would lack what the node is still archiving
        print(f"{device} can read every workspace, later ones too{' (may copy)' * share.copy}.")
    else:
        print(describe_share(share))
    say("To change that, use `memspace share add` and `memspace share remove`.")


def _extent(answer: str) -> str:
    typed = answer.strip().lower()
    for extent in _EXTENTS:
        if typed and extent.startswith(typed):
            return extent
    raise click.UsageError("Answer all, some or none.")


def _may_copy(device: str) -> bool:
    question = f"May {device} keep an offline copy, to search while this device is off?"
    return click.confirm(question, default=False, err=True)


def _choose_workspaces(memory: "Memory") -> list[str]:
    if not node_is_running(memory.home):
        say("Archiving this device's history first…")
    with progress_bar() as progress:
        memory.freshen(progress)
    offered = memory.workspaces.shareable()
    if not offered:
        say("This device has no workspace to share yet.")
        return []
    say(f"This device has {count(len(offered), 'workspace')}:")
    for number, workspace in enumerate(offered, 1):
        say(f"{number:>4}  {workspace.name}{'  (mixes all projects)' * workspace.mixed}")
    names = [workspace.name for workspace in offered]
    chosen: list[str] = click.prompt(
        "Names or numbers (Enter for none)",
        default="",
        show_default=False,
        value_proc=lambda answer: _picked(answer, names),
        err=True,
    )
    return chosen


def _picked(answer: str, names: list[str]) -> list[str]:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    choices = numbered | {name: name for name in names}
    words = re.findall(r"[^\s,]+", answer.lower())
    for word in words:
        if word not in choices:
            raise click.UsageError(f"{word[:80]!r} is not in the list.")
        if numbered.get(word, choices[word]) != choices[word]:
            own = names.index(word) + 1
            raise click.UsageError(
                f"{word} is a name and a number. Write {numbered[word]} or {own}."
            )
    return [choices[word] for word in words]
