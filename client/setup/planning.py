"""What set-up would do on this machine, and what undoing it would. Planning changes nothing."""

import os
from collections.abc import Callable
from functools import partial

from memspace.client.api.questions import Names, names
from memspace.client.hosts.catalog import HOSTS, found_hosts
from memspace.client.setup import agents, service, shells
from memspace.client.setup.journal import read_journal
from memspace.client.setup.startup_files import found_shells
from memspace.client.setup.step import Group, Step, explain
from memspace.node.service.launch import listen_address
from memspace.node.sources.plugins import all_sources
from memspace.node.system.config import load_settings
from memspace.node.system.home import Home
from memspace.node.terminal.shells import SHELLS
from memspace.origin.errors import BadInput, MemspaceError

_SKIPPABLE = ("shells", "agents", "service", *SHELLS, *HOSTS)


def plan_setup(
    home: Home | None = None,
    *,
    skip: Names = (),
    listen: str | None = None,
    discovery: bool | None = None,
) -> list[Step]:
    """A step for each shell and agent that was found, and one for the node's service."""
    home, skipped = home or Home(), _checked(skip)
    listen_address(listen)
    read_journal(home)
    makers: list[tuple[Group, str, str, Callable[[], Step]]] = []
    for name in found_shells():
        makers.append(("shells", name, name, partial(shells.shell_step, home, name)))
    for name in found_hosts():
        makers.append(("agents", name, HOSTS[name].title, partial(agents.agent_step, home, name)))
    makers.append(
        ("service", "service", "Node", partial(service.service_step, home, listen, discovery))
    )
    return [_planned(*maker) for maker in makers if skipped.isdisjoint(maker[:2])]


def plan_undo(home: Home | None = None, *, skip: Names = ()) -> list[Step]:
    """A step for each change that set-up made. The archive is never one of them."""
    home, skipped = home or Home(), _checked(skip)
    journal = read_journal(home)
    steps = [
        *(shells.undo_step(home, name, blocks) for name, blocks in journal.shells.items()),
        *(agents.undo_step(home, name, places) for name, places in journal.agents.items()),
        *([service.undo_step(home, journal.service)] if journal.service else []),
    ]
    return [step for step in steps if skipped.isdisjoint((step.group, step.name))]


def found_sources(home: Home | None = None) -> list[str]:
    """Those that a sync would look into. Unlike `Memory.status`, this makes no archive."""
    home = home or Home()
    config, _ = load_settings(home.config)
    entries = (
        entry._replace(places=config.sources[entry.name].paths)
        if entry.name in config.sources
        else entry
        for entry in all_sources()
        if entry.name not in config.exclude.sources
    )
    return [entry.name for entry in entries if any(map(os.path.exists, entry.roots(home.path)))]


def _planned(group: Group, name: str, title: str, make: Callable[[], Step]) -> Step:
    try:
        return make()
    except (MemspaceError, OSError) as error:
        return Step(group, name, title, "failed", problem=explain(error))


def _checked(skip: Names) -> set[str]:
    skipped = {name.lower() for name in names(skip)}
    if unknown := skipped.difference(_SKIPPABLE):
        raise BadInput(f"There is no step {min(unknown)[:40]!r}. Use {', '.join(_SKIPPABLE)}.")
    return skipped
