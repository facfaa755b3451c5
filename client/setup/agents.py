"""Gives a coding agent the parts that it lacks. What it has already is left as it is."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from memspace.client.hosts.catalog import Host, host_named
from memspace.client.hosts.parts import HOME_VARIABLE, HookEntry, Kind, Part, ServerEntry, Skill
from memspace.client.hosts.planning import Check, Plan, check
from memspace.client.hosts.settings import Unusable
from memspace.client.setup.journal import read_journal, recorded, strike
from memspace.client.setup.step import Step
from memspace.node.service.launch import node_variables
from memspace.node.system.home import Home

PART_NAMES: dict[Kind, str] = {"server": "MCP server", "hook": "session hook", "skill": "skill"}
Place = tuple[Kind, str]
"""A part, and the file that it is in."""


def plan_parts(
    home: Home, host: Host, add: Iterable[Place] = (), remove: Iterable[Place] = ()
) -> Plan:
    """For some parts of one host, where the usual plans take all of them."""
    plan = Plan(home)
    for place in add:
        plan.add(host, _part(home, host, *place))
    for place in remove:
        plan.remove(host, _part(home, host, *place))
    return plan


def checks_of(home: Home, name: str) -> list[Check]:
    """Of each part that this host can have."""
    checks = (check(name, kind, home=home) for kind in PART_NAMES)
    return [each for each in checks if each.path]


def agent_step(home: Home, name: str) -> Step:
    host = host_named(name)
    places = _missing(home, name)
    if not places:
        stale = any(each.state == "stale" for each in checks_of(home, name))
        problem = "Already set up, but differently: see `memspace doctor`." if stale else None
        return Step("agents", name, host.title, "in_place", problem=problem)
    changes = [f"Add the {PART_NAMES[kind]} to {path}" for kind, path in places]
    advice = [*plan_parts(home, host, places).advice, "Restart any agent that is running."]
    action = partial(_install, home, host)
    return Step("agents", name, host.title, "planned", changes, advice, action=action)


def undo_step(home: Home, name: str, places: list[Place]) -> Step:
    host = host_named(name)
    changes = [f"Remove the {PART_NAMES[kind]} from {path}" for kind, path in places]
    advice: list[str] = []
    with suppress(Unusable):  # running the step reports it
        advice = plan_parts(home, host, remove=places).advice
    action = partial(_undo, home, host)
    return Step("agents", name, host.title, "planned", changes, advice, action=action)


def _missing(home: Home, name: str) -> list[Place]:
    checks = checks_of(home, name)
    for each in checks:
        if each.state == "unreadable":
            raise Unusable(Path(each.path or ""), each.problem)
    return [(each.part, each.path or "") for each in checks if each.state == "missing"]


def _install(home: Home, host: Host) -> None:
    """Planned afresh, since a running agent may have saved its settings while we asked."""
    home.create()
    journal, places = read_journal(home), _missing(home, host.name)
    journal.agents[host.name] = list(dict.fromkeys([*journal.agents.get(host.name, ()), *places]))
    journal.expect_folders(Path(path) for _, path in places)
    with recorded(home, journal):
        plan_parts(home, host, add=places).apply()


def _undo(home: Home, host: Host) -> None:
    journal = read_journal(home)
    plan_parts(home, host, remove=journal.agents.pop(host.name, [])).apply()
    strike(home, journal)


def _part(home: Home, host: Host, kind: Kind, path: str) -> Part:
    variables = node_variables(home)
    if kind == "server":
        return ServerEntry(Path(path), host.server, variables)
    if kind == "hook" and host.hook:
        name = host.hook.speaks_as or host.name
        return HookEntry(Path(path), host.hook, name, variables.get(HOME_VARIABLE))
    return Skill(Path(path))
