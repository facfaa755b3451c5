"""Works out what installing or uninstalling would change, and only then touches a file."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from memspace.client.api.questions import Names, names
from memspace.client.hosts import files
from memspace.client.hosts.catalog import HOSTS, Host, found_hosts, host_named
from memspace.client.hosts.parts import (
    HOME_VARIABLE,
    NAME,
    HookEntry,
    Kind,
    Part,
    ServerEntry,
    Skill,
)
from memspace.client.hosts.receipts import Receipts
from memspace.client.hosts.settings import Unusable
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError, NotFound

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


class _Edit(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None


class Plan:
    """Changes that can be described, applied and undone."""

    def __init__(self, home: Home) -> None:
        self.changes: list[Change] = []
        self.advice: list[str] = []
        self._home = home
        self._edits: dict[Path, _Edit] = {}
        self._receipts_before, self._receipts = Receipts.load(home), Receipts.load(home)

    def describe(self) -> list[str]:
        return [change.describe() for change in self.changes]

    def apply(self) -> None:
        """All of it or none. A file that changed since the plan was made is not overwritten."""
        self._write(list(self._edits.values()), self._receipts)

    def undo(self) -> None:
        """Put back the bytes that `apply` replaced. Another process uses `plan_removal`."""
        edits = [_Edit(edit.path, edit.after, edit.before) for edit in self._edits.values()]
        self._write(edits, self._receipts_before)

    def add(self, host: Host, part: Part) -> None:
        """Plan to install one part, or to bring it up to date."""
        before = self._current(part.path)
        after = part.added_to(before)
        action: Action = "keep" if after == before else "update" if part.is_in(before) else "add"
        if action != "keep":
            siblings = [each for each in _parts(host, {}) if each.path == part.path]
            cleaned = _without(siblings, before)
            original = before if cleaned == before else self._receipts.original(part.path, cleaned)
            self._receipts.note(part.path, _without(siblings, after), original)
            if isinstance(part, HookEntry) and part.shape.advice:
                self.advice.append(part.shape.advice)
        self._advise_if_edited(part, before)
        self._stage(part.path, after)
        self.changes.append(
            Change(host.name, part.kind, action, str(part.path), part.describe() or None)
        )

    def remove(self, host: Host, part: Part) -> None:
        """Plan to take one part out, if it is there."""
        before = self._current(part.path)
        if before is None or NAME.encode() not in before:
            return
        after = part.taken_from(before)
        self._advise_if_edited(part, before)
        if after == before:
            return
        original = self._receipts.original(part.path, after)
        if original is None and files.is_linked(part.path):
            if after is None:
                self._advise(f"{part.path} is a link, so it stays. Remove it by hand.")
                return
            original = after
        self._stage(part.path, original)
        self.changes.append(Change(host.name, part.kind, "remove", str(part.path)))

    def _advise_if_edited(self, part: Part, data: bytes | None) -> None:
        if isinstance(part, HookEntry) and part.is_edited(data):
            self._advise(
                f"A command of your own in {part.path} calls `memspace hook --recall`. "
                "It is left as it is: change it by hand."
            )

    def _advise(self, advice: str) -> None:
        if advice not in self.advice:  # two hosts may share a file
            self.advice.append(advice)

    def _current(self, path: Path) -> bytes | None:
        edit = self._edits.get(path.resolve())
        return edit.after if edit else files.read(path)

    def _stage(self, path: Path, data: bytes | None) -> None:
        """Two hosts may share a file, by a link or by default."""
        edit = self._edits.get(path.resolve()) or _Edit(path, files.read(path), data)
        self._edits[path.resolve()] = edit._replace(after=data)

    def _write(self, edits: list[_Edit], receipts: Receipts) -> None:
        edits = [edit for edit in edits if edit.before != edit.after]
        if not edits:
            return
        made = {Path(folder) for folder in Receipts.load(self._home).folders}
        made.update(folder for edit in edits for folder in files.missing_folders(edit.path))
        self._home.create()
        try:
            _write_all(edits)
        finally:
            files.remove_empty(list(made))
        receipts.folders = sorted(str(folder) for folder in made if folder.exists())
        receipts.save(self._home)


def plan(
    hosts: Names = (), *, hook: bool = False, skill: bool = False, home: Home | None = None
) -> Plan:
    """Installing in these hosts, or in those found. A hook or skill already there is updated."""
    chosen = _chosen(hosts) or _chosen(found_hosts())
    if not chosen:
        raise NotFound(f"No coding agent was found here. Name one: {', '.join(HOSTS)}.")
    home = home or Home()
    planned, variables = Plan(home), _variables(home)
    wanted = {"server": True, "hook": hook, "skill": skill}
    for host in chosen:
        for part in _in_use(host, variables):
            if wanted[part.kind] or _state(part)[0] == "stale":
                planned.add(host, part)
        if hook and host.hook is None:
            planned.advice.append(
                f"{host.title} has no session-start hook. Its agent can call memory_recall."
            )
    return planned


def plan_removal(hosts: Names = (), *, home: Home | None = None) -> Plan:
    """Taking every part out of these hosts, or of all, but for what another host still uses."""
    chosen = _chosen(hosts) or list(HOSTS.values())
    staying = (h for h in HOSTS.values() if h not in chosen and _has_server(h))
    shared = {part.path for host in staying for part in _parts(host, {})}
    planned = Plan(home or Home())
    for host in chosen:
        for part in _parts(host, {}):
            if part.path not in shared:
                planned.remove(host, part)
    return planned


def check(host: str, part: Kind = "server", *, home: Home | None = None) -> Check:
    variables = {n: v for n, v in _variables(home or Home()).items() if n == HOME_VARIABLE}
    known = host_named(host)
    for each in _in_use(known, variables):
        if each.kind == part:
            state, problem = _state(each)
            return Check(known.name, part, state, str(each.path), problem)
    return Check(known.name, part, "missing", None)


def _chosen(hosts: Names) -> list[Host]:
    return list({host.name: host for host in map(host_named, names(hosts))}.values())


def _variables(home: Home) -> dict[str, str]:
    """Some hosts start a server with a bare environment."""
    from memspace.node.service.launch import node_variables

    return node_variables(home)


def _parts(host: Host, variables: Mapping[str, str]) -> Iterator[Part]:
    """Every place where one of our parts could be."""
    for file in host.server.files:
        yield ServerEntry(host.path(file), host.server, variables)
    if hook := host.hook:
        name = hook.speaks_as or host.name
        yield HookEntry(host.path(hook.file), hook, name, variables.get(HOME_VARIABLE))
    yield Skill(host.path(host.skills) / NAME / "SKILL.md")


def _in_use(host: Host, variables: Mapping[str, str]) -> list[Part]:
    """Of the files that may list servers, the one that has ours, else one that exists."""
    parts = list(_parts(host, variables))
    servers, others = parts[: len(host.server.files)], parts[len(host.server.files) :]
    if len(servers) > 1:
        servers.sort(key=lambda part: (_state(part)[0] == "missing", not part.path.exists()))
    return [servers[0], *others]


def _has_server(host: Host) -> bool:
    return _state(_in_use(host, {})[0])[0] in ("installed", "stale")


def _state(part: Part) -> tuple[State, str | None]:
    try:
        data = files.read(part.path)
        if not part.is_in(data):
            return "missing", None
        if part.added_to(data) != data:
            return "stale", None
        edited = isinstance(part, HookEntry) and part.is_edited(data)
        return "edited" if edited else "installed", None
    except Unusable as error:
        return "unreadable", error.reason


def _without(parts: Iterable[Part], data: bytes | None) -> bytes | None:
    for part in parts:
        data = part.taken_from(data)
    return data


def _write_all(edits: list[_Edit]) -> None:
    done: list[_Edit] = []
    try:
        for edit in edits:
            _write_one(edit)
            done.append(edit)
    except BaseException:
        for edit in reversed(done):
            files.write(edit.path, edit.before)
        raise


def _write_one(edit: _Edit) -> None:
    if files.read(edit.path) != edit.before:
        raise MemspaceError(f"{edit.path} changed meanwhile. Nothing was changed. Try again.")
    try:
        files.write(edit.path, edit.after)
    except OSError as error:
        raise Unusable(edit.path, (error.strerror or "it cannot be written").lower()) from None
