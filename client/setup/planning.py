"""What set-up would do on this machine, and what undoing it would. Planning changes nothing.

A step's action plans its edits afresh, since a running agent may have saved its settings while we
asked. The journal lists what was added, so that undoing takes back that and nothing else.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from memspace.client.hosts.catalog import HOSTS, found_hosts, host_named
from memspace.client.hosts.files import Edits, Unusable, explain, making_folders
from memspace.client.hosts.planning import PART_NAMES, Place, checks_of, plan_parts
from memspace.client.memory import Memory
from memspace.client.node import NodeControl
from memspace.client.setup import shells
from memspace.client.setup.semantic import consequences, is_on
from memspace.client.setup.shells import Block
from memspace.client.text import listed
from memspace.node.local.settings import load_settings
from memspace.node.service.launch import Manager, ManagerFailed, ask, listen_address, manager_for
from memspace.node.service.request_sync import request_sync
from memspace.node.sources.catalog import all_sources
from memspace.node.system.address import ALL_INTERFACES, Address
from memspace.node.system.home import Home, write_private
from memspace.node.system.running import listening_node
from memspace.node.terminal.shells import SHELLS
from memspace.origin.answer import Answer
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.query import Names, names

if TYPE_CHECKING:
    from memspace.node.sync.run import Progress

    Watcher = Callable[[], AbstractContextManager[Progress | None]]

_JOURNAL = "setup.json"
_SKIPPABLE = ("shells", "keys", "output", "agents", "service", "semantic", *SHELLS, *HOSTS)
_EXTRAS: dict[Literal["keys", "output"], tuple[str, str]] = {
    "keys": ("Ctrl-R", "Give Ctrl-R back to the shell"),
    "output": ("Output", "Stop recording output"),
}
"""The title of each, and what taking it back does."""
_OUTPUT_KEEPS = (
    "It keeps the start and end of what each command prints, secrets too: they are masked for "
    "agents and other devices. Keys, full-screen programs and commands that start with a space "
    "are left out"
)
_NEW_TERMINAL = "Open a new terminal for the change to take effect."
_MASK = re.compile(r"\[REDACTED[^\]]*]?")
_WORD = re.compile(r"(?<![\w/.-])[^\W\d_]{2,20}(?![\w/…-])")


@dataclass
class Step:
    """One thing that set-up can do or undo."""

    group: Literal["shells", "keys", "output", "agents", "service", "semantic"]
    name: str
    title: str
    state: Literal["planned", "offered", "in_place", "unavailable", "done", "failed"] = "planned"
    """One that is offered runs only after it is set to planned."""
    changes: list[str] = field(default_factory=list)
    """What it will do, or did."""
    advice: list[str] = field(default_factory=list)
    """What is left to the user once it is done."""
    problem: str | None = None
    """What is amiss, and what to do about it."""
    action: Callable[[], object] | None = field(default=None, repr=False)

    def run(self) -> None:
        if self.state == "planned" and self.action:
            with _keeping_failure(self):
                self.action()
                self.state = "done"


class _Service(msgspec.Struct):
    listened: str | None = None
    """Where the node ran that the service replaced, if one did."""
    discovery: bool = False


class _Journal(msgspec.Struct):
    shells: dict[str, list[Block]] = {}
    agents: dict[str, list[Place]] = {}
    service: _Service | None = None
    semantic: bool = False
    folders: list[str] = []
    """Those that the first release made. Later ones are among the receipts."""


def plan_setup(
    home: Home | None = None,
    *,
    skip: Names = (),
    listen: str | None = None,
    discovery: bool | None = None,
    semantic: bool = False,
    keys: bool | None = None,
    output: bool | None = None,
    watch_embedding: "Watcher" = nullcontext,
) -> list[Step]:
    """A step for each shell and agent that was found, the node's service and semantic search.

    The last may download a model or send text to an endpoint, so without `semantic` it is only
    offered, as recording output is without `output`. True for `keys` takes Ctrl-R even from
    another tool. False for either takes it back.
    """
    home, skipped = home or Home(), _checked(skip)
    listen_address(listen)
    _read_journal(home)
    steps = [Step("shells", name, name) for name in shells.found_shells()]
    steps += [Step(name, name, title) for name, (title, _) in _EXTRAS.items() if steps]
    steps += [Step("agents", name, HOSTS[name].title) for name in found_hosts()]
    steps.append(Step("service", "service", "Node"))
    steps.append(Step("semantic", "semantic", "Semantic", "planned" if semantic else "offered"))
    steps = [step for step in steps if skipped.isdisjoint((step.group, step.name))]
    for step in steps:
        with _keeping_failure(step):
            if step.group == "service":
                _plan_service(step, home, listen, discovery)
            elif step.group == "semantic":
                _plan_semantic(step, home, watch_embedding)
            elif step.group in _EXTRAS:
                hooked = [each.name for each in steps if _will_load_script(each, home)]
                _plan_extra(step, home, hooked, keys if step.group == "keys" else output)
            else:
                (_plan_shell if step.group == "shells" else _plan_agent)(step, home)
    return steps


def plan_undo(home: Home | None = None, *, skip: Names = ()) -> list[Step]:
    """A step for each change that set-up made. The archive is never one of them."""
    home, skipped = home or Home(), _checked(skip)
    journal, steps = _read_journal(home), []
    for extra, (title, change) in _EXTRAS.items():
        if extra in shells.extras(home):
            steps.append(Step(extra, extra, title, changes=[change], advice=[_NEW_TERMINAL]))
    for name, blocks in journal.shells.items():
        changes = [f"Remove the block from {block.path}" for block in blocks]
        changes = changes or [f"Remove {shells.script_path(home, name)}"]
        advice = ["Close open terminals: they go on recording until then."]
        steps.append(Step("shells", name, name, changes=changes, advice=advice))
    for name, places in journal.agents.items():
        changes = [f"Remove the {PART_NAMES[kind]} from {path}" for kind, path in places]
        steps.append(Step("agents", name, host_named(name).title, changes=changes))
        with suppress(Unusable):  # running the step reports it
            steps[-1].advice = plan_parts(home, host_named(name), remove=places).advice
    if service := journal.service:
        changes = ["Stop it and remove its service"]
        if service.listened:
            changes.append(f"Start it by itself on {service.listened}, as it ran before")
        steps.append(Step("service", "service", "Node", changes=changes))
    if journal.semantic:
        changes = ["Turn semantic search off, and delete its vectors"]
        advice = ["A model that was downloaded stays in Hugging Face's cache, which others share."]
        steps.append(Step("semantic", "semantic", "Semantic", changes=changes, advice=advice))
    for step in steps:
        step.action = partial(_undo, step, home)
    return [step for step in steps if skipped.isdisjoint((step.group, step.name))]


def found_sources() -> list[str]:
    """Those that a sync would look into. Unlike `Memory.status`, this makes no archive."""
    home, found = Home(), []
    config, _ = load_settings(home.config)
    for entry in all_sources():
        if entry.name in config.sources:
            entry = entry._replace(places=config.sources[entry.name].paths)
        wanted = entry.name not in config.exclude.sources
        if wanted and any(map(os.path.exists, entry.roots(home.path))):
            found.append(entry.name)
    return found


def archive_the_rest() -> None:
    """A node syncs as soon as it starts. Without one, a process of its own does."""
    if not listening_node(Home()):
        request_sync()


def first_search(memory: Memory) -> tuple[str, Answer] | None:
    """Words from the latest sessions, which are sure to find something, and their answer."""
    if not memory.history.workspaces():
        return None
    sessions = memory.sessions(origins=f"{memory.devices.name}/*").sessions
    for session in sorted(sessions, key=lambda session: bool(session.parent)):
        words = list(dict.fromkeys(_WORD.findall(_MASK.sub(" ", session.title).lower())))
        longest = sorted(words, key=len, reverse=True)[:2]
        query = " ".join(word for word in words if word in longest)
        if query and (answer := memory.search(query, limit=2)).hits:
            return query, answer
    return None


def _plan_shell(step: Step, home: Home) -> None:
    def install() -> None:
        journal, edits = _read_journal(home), Edits(home)
        blocks = journal.shells.setdefault(step.name, [])
        if added := shells.add_block(edits, home, step.name, path):
            blocks[:] = [*(block for block in blocks if block.path != added.path), added]
        with _recording(home, journal, script):
            edits.apply()
            shells.write_script(home, step.name)

    (state, path), script = shells.hook_of(home, step.name), shells.script_path(home, step.name)
    if state in ("installed", "by_hand"):
        step.state = "in_place"
    elif state == "elsewhere":
        step.state = "unavailable"
        step.problem = (
            f"The block in {path} was edited, or is for another MEMSPACE_HOME. "
            "To record into this one, delete the block and run this again."
        )
    else:
        change = f"Record commands and complete with Tab, by a block in {path}"
        advice = "Open a new terminal to start recording. A leading space keeps a command out."
        step.changes = [change if state == "missing" else f"Write {script} anew"]
        step.advice, step.action = [advice], install


def _will_load_script(step: Step, home: Home) -> bool:
    has_script = step.state == "in_place" and step.name in shells.with_scripts(home)
    return step.group == "shells" and (has_script or step.state == "planned")


def _plan_extra(step: Step, home: Home, hooked: list[str], wanted: bool | None) -> None:
    def turn_on() -> None:
        if not shells.with_scripts(home):
            raise MemspaceError("It needs the step of a shell, and none was done.")
        shells.set_extras(home, shells.extras(home) | needed)

    needed: set[shells.Extra] = {"output"}
    if step.group == "keys":
        needed = {"keys", "take-keys"} if wanted else {"keys"}
    others = {shell: tool for shell in hooked if (tool := shells.other_search(shell))}
    theirs = listed([f"{tool} in {shell}" for shell, tool in others.items()]) if others else ""
    step.action, step.advice = turn_on, [_NEW_TERMINAL]
    if wanted is False:
        step.state = "planned" if step.name in shells.extras(home) else "in_place"
        step.changes = [change for name, (_, change) in _EXTRAS.items() if name == step.name]
        step.action, step.problem = partial(_turn_off, step, home), "Off"
    elif needed <= shells.extras(home):
        step.state = "in_place"
    elif not hooked:
        step.state = "unavailable"
        step.problem = f"No shell loads setup's block. `memspace init` takes --{step.name} too."
    elif step.group == "output":
        step.state = "planned" if wanted else "offered"
        step.changes = ["Record output, so that `memspace fix` knows your errors", _OUTPUT_KEEPS]
    elif not wanted and len(others) == len(hooked):
        step.state, step.problem = "unavailable", f"It stays with {theirs}. --keys takes it."
    else:
        step.changes = ["Search every device's commands with Ctrl-R"]
        if wanted:
            step.changes += [f"Take it from {theirs}"] * bool(others)
        else:
            step.changes.append(f"It stays with {theirs or 'any tool that has it'}, unless --keys")
        step.advice = ["Press Ctrl-R in a new terminal."]


def _turn_off(step: Step, home: Home) -> None:
    shells.set_extras(home, {each for each in shells.extras(home) if not each.endswith(step.name)})


def _plan_agent(step: Step, home: Home) -> None:
    """It gets what it lacks. A part that runs another memspace or home is left as it is."""

    def lacking() -> tuple[list[Place], list[Place]]:
        """What to add, and what to update. Undoing leaves an update, since the part was there."""
        checks = checks_of(home, step.name)
        if unreadable := [each for each in checks if each.state == "unreadable"]:
            raise Unusable(unreadable[0].path, unreadable[0].problem)
        new: list[Place] = []
        old: list[Place] = []
        for each in checks:
            if each.state == "missing" or each.outdated:
                was_there = each.outdated and each.part != "permission"
                (old if was_there else new).append((each.part, each.path or ""))
        return new, old

    def install() -> None:
        journal, (new, old) = _read_journal(home), lacking()
        if places := list(dict.fromkeys(journal.agents.get(step.name, []) + new)):
            journal.agents[step.name] = places
        with _recording(home, journal):
            plan_parts(home, HOSTS[step.name], new + old).apply()

    new, old = lacking()
    if new or old:
        advice = plan_parts(home, HOSTS[step.name], new + old).advice
        step.changes = [f"Add the {PART_NAMES[kind]} to {path}" for kind, path in new]
        step.changes += [f"Update the {PART_NAMES[kind]} in {path}" for kind, path in old]
        step.advice, step.action = [*advice, "Restart any agent that is running."], install
    else:
        step.state = "in_place"
        if any(each.state == "stale" for each in checks_of(home, step.name)):
            step.problem = "Already set up, but differently: see `memspace doctor`."


def _plan_service(step: Step, home: Home, listen: str | None, discovery: bool | None) -> None:
    def install() -> None:
        journal, path = _read_journal(home), Path(plan.path)
        journal.service = _Service()
        if node := listening_node(home):
            journal.service = _Service(str(Address(node.host, node.port)), node.discovery)
        with _recording(home, journal, path, path.parent / "default.target.wants" / path.name):
            NodeControl(home).install(plan)

    manager = manager_for(home)
    if manager and manager.installed():
        step.state = "in_place"
    elif manager is None or not _is_within_reach(manager):
        lack = f"{manager.name} user session" if manager else "service manager"
        remedy = "`memspace node start` runs the node until the next reboot."
        step.state, step.problem = "unavailable", f"There is no {lack} here. {remedy}"
    else:
        plan = NodeControl(home).plan_install(listen, discovery)
        launch = manager.read(plan.text or "")
        where = str(launch.listen)
        if launch.listen.host == ALL_INTERFACES:
            where = f"port {launch.listen.port} of every network"
        step.changes = [
            f"Run it now and at each login, by {plan.path}",
            f"It listens on {where}{', announces itself' * launch.discovery} and answers only "
            "devices that you pair",
        ]
        step.advice, step.action = plan.advice, install


def _plan_semantic(step: Step, home: Home, watch: "Watcher") -> None:
    def turn_on() -> None:
        journal = msgspec.structs.replace(_read_journal(home), semantic=True)
        with Memory(home.path) as memory:
            with _recording(home, journal):
                memory.history.vectors.opt_in()
            if listening_node(home):
                step.advice = ["The node embeds in the background: `memspace status` counts along."]
            else:
                memory.context.watch_embedding = watch
                memory.embed()

    if is_on(home):
        step.state = "in_place"
        return
    try:
        step.changes = ["Search by meaning as well as by words", consequences(home)]
        step.action = turn_on
    except MemspaceError as error:
        if step.state == "planned":
            raise
        step.state, step.problem = "unavailable", str(error)


def _is_within_reach(manager: Manager) -> bool:
    """A container, or a shell from `su`, may have systemctl and nothing for it to talk to."""
    if not shutil.which(manager.start[0]):
        return False
    try:
        if manager.name == "systemd":
            ask(["systemctl", "--user", "show", "--property=Version"])
    except ManagerFailed as error:
        return "Failed to connect" not in str(error)
    return True


def _undo(step: Step, home: Home) -> None:
    journal, replaced = _read_journal(home), None
    with making_folders(home, (), known=journal.folders):
        if step.group == "shells":
            edits = Edits(home)
            for block in journal.shells.pop(step.name, []):
                shells.remove_block(edits, block)
            edits.apply()
            shells.script_path(home, step.name).unlink(missing_ok=True)
        elif step.group in _EXTRAS:
            _turn_off(step, home)
        elif step.group == "agents":
            plan_parts(home, HOSTS[step.name], remove=journal.agents.pop(step.name, [])).apply()
        elif step.group == "semantic":
            if is_on(home):
                with Memory(home.path) as memory:
                    memory.delete_vectors()
            journal.semantic = False
        else:
            replaced = journal.service if NodeControl(home).uninstall() else None
            journal.service = None
    _write_journal(home, msgspec.structs.replace(journal, folders=[]))
    if replaced and replaced.listened:
        NodeControl(home).start(replaced.listened, replaced.discovery)


@contextmanager
def _recording(home: Home, journal: _Journal, *new_files: Path) -> Iterator[None]:
    """Around a change. It is written down first, so that one cut short can be undone too."""
    before = _read_journal(home)
    _write_journal(home, journal)
    try:
        with making_folders(home, new_files):
            yield
    except (MemspaceError, OSError):
        _write_journal(home, before)
        raise


@contextmanager
def _keeping_failure(step: Step) -> Iterator[None]:
    """In its `state` and `problem`, so that it stops no other step."""
    try:
        yield
    except (MemspaceError, OSError) as error:
        step.state, step.problem = "failed", explain(error)


def _read_journal(home: Home) -> _Journal:
    path = home.path / _JOURNAL
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Journal)
    except (FileNotFoundError, NotADirectoryError):
        return _Journal()
    except (OSError, msgspec.DecodeError):
        raise MemspaceError(
            f"{path} cannot be read. Check its permissions, or delete it: set-up then works "
            "again, but cannot undo what it did before."
        ) from None


def _write_journal(home: Home, journal: _Journal) -> None:
    """The file goes with its last entry."""
    if journal.shells or journal.agents or journal.service or journal.semantic:
        write_private(home.create() / _JOURNAL, msgspec.json.encode(journal))
    else:
        (home.path / _JOURNAL).unlink(missing_ok=True)


def _checked(skip: Names) -> set[str]:
    skipped = {name.lower() for name in names(skip)}
    if unknown := skipped.difference(_SKIPPABLE):
        raise BadInput(f"There is no step {min(unknown)[:40]!r}. Use {', '.join(_SKIPPABLE)}.")
    return skipped.union(_EXTRAS) if "shells" in skipped else skipped
