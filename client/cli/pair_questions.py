"""What `pair` asks a person: whether the device is their own, and if not, what it may read."""

import re
from functools import partial
from typing import TYPE_CHECKING

import click

from memspace.client.api import machine
from memspace.client.cli.options import finish_import
from memspace.client.cli.output import progress_bar, say
from memspace.client.cli.share import describe_share
from memspace.client.text import count, listed

if TYPE_CHECKING:
    from memspace.client.memory import Memory

_ALL = """\
`all` is every project here, later ones too: agents' sessions, notes, and commands with their
output. It includes your whole shell history, and whatever was done outside a project."""
_ALL_BUT_PRIVATE = """\
`all` is every project here that you have not kept back, later ones too: agents' sessions, notes,
and commands with their output. While anything is kept back, it leaves out the shell history that
has no folder, and whatever was done in your home folder itself."""
_EXTENTS = ("all", "some", "none")
_NAMED_WORKSPACES = 6


def ask_if_mine(memory: "Memory", device: str) -> bool:
    """Enter alone says no."""
    while True:
        say(f"\nYour own devices all search and copy each other. From here, {device} would get:")
        say("\n".join(f"  {line}" for line in _what_members_get(memory, device)))
        answer = click.prompt(
            f"Is {device} your own? (yes, no, or private to keep some workspaces back first)",
            default="no",
            value_proc=partial(_one_of, ("yes", "no", "private")),
            err=True,
        )
        if answer != "private":
            return bool(answer == "yes")
        for name in _choose_workspaces(memory):
            memory.privacy.set_private(name)


def _what_members_get(memory: "Memory", device: str) -> list[str]:
    with progress_bar() as progress:
        memory.context.sync_newest(progress)
    holds_back, shareable = memory.devices.holds_back(device), memory.workspaces.shareable()
    # A project whose folder is gone counts as mixed, and is shared unless something is kept back.
    shared = (each.name for each in shareable if not (each.mixed and holds_back))
    names = [name for name in shared if name not in ("home", "unplaced")]
    some, more = names[:_NAMED_WORKSPACES], len(names) - _NAMED_WORKSPACES
    others = "all others" if memory.context.is_importing else "any later one"
    projects = listed([*some, *[f"{more} more"] * (more > 0), others]) if some else "any project"
    lines = [f"agents' sessions, commands with their output, notes and documents of {projects}"]
    if holds_back:
        lines.append("nothing private, and so no shell history that lacks a folder")
    else:
        lines.append("your whole shell history, and whatever was done outside a project")
    return [*lines, "secrets masked, as far as they are recognised"]


def offer_to_share(memory: "Memory", device: str) -> None:
    """Enter alone shares nothing. A device that pairs again keeps what it has."""
    share = next(share for share in memory.devices.shares() if share.device == device)
    holds_back = memory.devices.holds_back(device)
    if not share.all and not share.workspaces:
        say(f"\n{_ALL_BUT_PRIVATE if holds_back else _ALL}")
        extent = click.prompt(
            f"What may {device} search here, secrets masked? (all, some, none)",
            default="none",
            value_proc=partial(_one_of, _EXTENTS),
            err=True,
        )
        chosen = _choose_workspaces(memory) if extent == "some" else []
        if extent == "all":
            share = memory.devices.share_all(device, copy=_may_copy(device))
        elif chosen:
            share = memory.devices.share(device, chosen, copy=_may_copy(device))
    if share.all and not (holds_back or share.withheld):  # a list would lack what is unarchived
        print(f"{device} can read every workspace, later ones too{' (may copy)' * share.copy}.")
    else:
        print(describe_share(share))
    say("To change that, use `memspace share add` and `memspace share remove`.")


def _one_of(answers: tuple[str, ...], answer: str) -> str:
    typed = answer.strip().lower()
    for each in answers:
        if typed and each.startswith(typed):
            return each
    raise click.UsageError(f"Answer {', '.join(answers[:-1])} or {answers[-1]}.")


def _may_copy(device: str) -> bool:
    question = f"May {device} keep an offline copy, to search while this device is off?"
    return click.confirm(question, default=False, err=True)


def _choose_workspaces(memory: "Memory") -> list[str]:
    if not machine.synced_node(memory.home):
        say("Archiving this device's history first…")
    with progress_bar() as progress:
        memory.freshen(progress)
    finish_import(memory)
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
