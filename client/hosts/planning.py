"""Works out what installing or uninstalling would change, and only then touches a file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from memspace.client.hosts.catalog import HOSTS, Host, found_hosts, host_named
from memspace.client.hosts.files import Edits, Unusable, is_linked, is_read_only, read
from memspace.client.hosts.parts import NAME, HookEntry, Kind, Part, part_at
from memspace.node.service.launch import HOME_VARIABLE, node_variables
from memspace.node.system.home import Home
from memspace.origin.errors import NotFound
from memspace.origin.query import Names, names

PART_NAMES: dict[Kind, str] = {
    "server": "MCP server",
    "permission": "permission to read",
    "hook": "session hook",
    "skill": "skill",
}
Place = tuple[Kind, str]
"""A part, and the file that it is in."""
Action = Literal["add", "update", "remove", "keep"]
State = Literal["installed", "stale", "edited", "missing", "unreadable"]


class Change(Struct):
    """It tells only of our own entry, since the lines around that may hold keys."""

    host: str
    part: Kind
    action: Action
    path: str
    command: str | None = None

    def describe(self) -> str:
        place = "from" if self.action == "remove" else "to" if self.action == "add" else "in"
        return f"{self.host}: {self.action} the {self.part} {place} {self.path}"


class Check(Struct):
    """`stale` is installed, but with another command, home or text than this memspace's.

    `edited` is a hook that a command of the user's own calls.
    """

    host: str
    part: Kind
    state: State
    path: str | None
    problem: str | None = None
    outdated: bool = False
    """Stale only in lacking what this version adds, so updating it overrides no choice."""


class Plan(Edits):
    """Changes that can be described, applied and undone. Another process uses `plan_removal`."""

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.changes: list[Change] = []
        self.advice: list[str] = []

    def describe(self) -> list[str]:
        return [change.describe() for change in self.changes]

    def add(self, part: Part) -> None:
        """Plan to install one part, or to bring it up to date."""
        path, before = part.path, self.current(part.path)
        after = part.added_to(before)
        action: Action = "keep" if after == before else "update" if part.is_in(before) else "add"
        if action != "keep" and part.kind == "permission" and is_read_only(path):
            # Such as a file that Nix manages. The server works without it.
            rules = "".join(f" {rule}" for rule in part.unmarked(before))
            self._advise(f"{path} is read-only. Allow the reading tools there by hand:{rules}")
            return
        if action != "keep":
            cleaned = self._without_ours(part, before)
            if unmarked := part.unmarked(before):
                self.added[_place(part)] = sorted({*self.added.get(_place(part), ()), *unmarked})
            original = before if cleaned == before else self.original(path, cleaned)
            self.note_original(path, self._without_ours(part, after), original)
            if isinstance(part, HookEntry) and part.shape.advice:
                self.advice.append(part.shape.advice)
        self._advise_if_edited(part, before)
        self.stage(path, after)
        command = part.describe() or None
        self.changes.append(Change(part.host.name, part.kind, action, str(path), command))

    def remove(self, part: Part) -> None:
        """Plan to take one part out, if it is there."""
        path, before = part.path, self.current(part.path)
        if before is None or NAME.encode() not in before:
            return
        after = self._without(part, before)
        self.added.pop(_place(part), None)
        self._advise_if_edited(part, before)
        if after is None and is_linked(path):
            self._advise(f"{path} is a link, so it stays. Remove it by hand.")
        elif after != before:
            original = self.original(path, after)
            self.stage(path, after if original is None and is_linked(path) else original)
            self.changes.append(Change(part.host.name, part.kind, "remove", str(path)))

    def _without(self, part: Part, data: bytes | None) -> bytes | None:
        return part.taken_from(data, self.added.get(_place(part), ()))

    def _without_ours(self, part: Part, data: bytes | None) -> bytes | None:
        """The part's file, without any that its host keeps there."""
        for each in _parts(part.host, {}):
            if each.path == part.path:
                data = self._without(each, data)
        return data

    def _advise_if_edited(self, part: Part, data: bytes | None) -> None:
        if isinstance(part, HookEntry) and part.is_edited(data):
            self._advise(
                f"A command of your own in {part.path} calls `memspace hook --recall`. "
                "It is left as it is: change it by hand."
            )

    def _advise(self, advice: str) -> None:
        if advice not in self.advice:  # two hosts may share a file
            self.advice.append(advice)


def plan(
    hosts: Names = (), *, hook: bool = False, skill: bool = False, home: Home | None = None
) -> Plan:
    """Installing in these hosts, or in those found. A hook or skill already there is updated."""
    chosen = _chosen(hosts) or _chosen(found_hosts())
    if not chosen:
        raise NotFound(f"No coding agent was found here. Name one: {', '.join(HOSTS)}.")
    home = home or Home()
    planned, variables = Plan(home), node_variables(home)
    wanted = {"server": True, "permission": True, "hook": hook, "skill": skill}
    for host in chosen:
        for part in _in_use(host, variables):
            if wanted[part.kind] or _check(part).state == "stale":
                planned.add(part)
    return planned


def plan_removal(hosts: Names = (), *, home: Home | None = None) -> Plan:
    """Taking every part out of these hosts, or of all, but for what another host still uses."""
    chosen = _chosen(hosts) or list(HOSTS.values())
    others = (host for host in HOSTS.values() if host not in chosen)
    staying = (h for h in others if _check(_in_use(h, {})[0]).state in ("installed", "stale"))
    shared = {part.path for host in staying for part in _parts(host, {})}
    planned = Plan(home or Home())
    for host in chosen:
        for part in _parts(host, {}):
            if part.path not in shared:
                planned.remove(part)
    return planned


def plan_parts(
    home: Home, host: Host, add: Iterable[Place] = (), remove: Iterable[Place] = ()
) -> Plan:
    """For some parts of one host, where the other plans take all of them."""
    planned, variables = Plan(home), node_variables(home)
    for kind, path in add:
        planned.add(part_at(kind, host, Path(path), variables))
    for kind, path in remove:
        planned.remove(part_at(kind, host, Path(path), variables))
    return planned


def check(host: str, part: Kind = "server", *, home: Home | None = None) -> Check:
    found = (each for each in checks_of(home or Home(), host) if each.part == part)
    return next(found, Check(host_named(host).name, part, "missing", None))


def checks_of(home: Home, host: str) -> list[Check]:
    """Of each part that this host can have."""
    variables = {n: v for n, v in node_variables(home).items() if n == HOME_VARIABLE}
    return [_check(part) for part in _in_use(host_named(host), variables)]


def _place(part: Part) -> str:
    return f"{part.kind} in {part.path}"


def _chosen(hosts: Names) -> list[Host]:
    return list({host.name: host for host in map(host_named, names(hosts))}.values())


def _parts(host: Host, variables: Mapping[str, str]) -> list[Part]:
    """Every place where one of ours could be. Some hosts start a server with no variables."""
    places: list[Place] = [("server", file) for file in host.server.files]
    if host.server.permissions:
        places.append(("permission", host.server.permissions))
    places += [("hook", host.hook.file), ("skill", f"{host.skills}/{NAME}/SKILL.md")]
    return [part_at(kind, host, host.path(file), variables) for kind, file in places]


def _in_use(host: Host, variables: Mapping[str, str]) -> list[Part]:
    """Of the files that may list servers, the one that has ours, else one that exists."""
    parts = _parts(host, variables)
    servers, others = parts[: len(host.server.files)], parts[len(host.server.files) :]
    if len(servers) > 1:
        servers.sort(key=lambda part: (_check(part).state == "missing", not part.path.exists()))
    return [servers[0], *others]


def _check(part: Part) -> Check:
    found = Check(part.host.name, part.kind, "missing", str(part.path))
    try:
        if part.is_in(data := read(part.path)):
            edited = isinstance(part, HookEntry) and part.is_edited(data)
            stale = part.added_to(data) != data
            found.state = "stale" if stale else "edited" if edited else "installed"
            found.outdated = stale and part.runs_ours(data)
    except Unusable as error:
        found.state, found.problem = "unreadable", error.reason
    return found
