"""Starts and stops a home's node from another process, or hands it to the service manager."""

import os
import signal
import ssl
import subprocess
import tempfile
import threading
from contextlib import closing, suppress

from msgspec import Struct

from memspace.node.mesh.devices.state import MeshState
from memspace.node.service import launch
from memspace.node.service.launch import Manager, ManagerFailed, ask, listen_address, manager_for
from memspace.node.service.process import FATAL, log_mark, log_path
from memspace.node.system import running
from memspace.node.system.address import ALL_INTERFACES, Address
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import wait_until
from memspace.node.system.running import RunningNode, listening_node
from memspace.origin.errors import MemspaceError

PATIENCE_SECONDS, START_SECONDS, STOP_SECONDS = 3.0, 60.0, 15.0
_WITHOUT = "`memspace node start` runs the node without a service manager."
_LOOPBACK = {ALL_INTERFACES: "127.0.0.1", "::": "::1"}


class Plan(Struct, frozen=True):
    """All that installing or uninstalling would do. Making one changes nothing."""

    manager: str
    path: str
    text: str | None
    """The file's new content, or None if it is to be removed."""
    commands: list[launch.Command]
    advice: list[str] = []


class ServiceState(Struct, frozen=True):
    manager: str
    path: str
    problems: list[str]
    """Each names its remedy."""
    fatal: list[str] = []
    """Those of the problems that can keep the node from starting."""


def answers(node: RunningNode) -> bool:
    """By a TLS handshake, for which it must read its peers. A frozen one still accepts TCP."""
    try:
        place = _LOOPBACK.get(node.host, node.host), node.port
        return bool(ssl.get_server_certificate(place, timeout=PATIENCE_SECONDS))
    except OSError:
        return False


def start_node(
    home: Home, listen: Address | str | None = None, discovery: bool = True
) -> RunningNode:
    """Returns once a node listens: the one that already did, or a new one that outlives us.

    Where a service is installed, its settings are the defaults. Elsewhere, with no setting given,
    it starts as it last ran: one that was kept off the network must not come back on it.
    """
    address = listen_address(listen)
    node = listening_node(home) or _start(home, address if listen else None, discovery)
    elsewhere = node.host != address.host or address.port not in (0, node.port)
    if (listen and elsewhere) or (node.discovery and not discovery):
        raise MemspaceError(
            f"A node already runs on {Address(node.host, node.port)}, with other settings. "
            "Run `memspace node stop` first."
        )
    return node


def stop_node(home: Home) -> int | None:
    """Returns the process that it ended, or None if no node ran.

    One that does not end when asked is killed, which loses nothing: every write is a transaction.
    """
    pid = running.claimant(home)
    if pid is None:
        return None
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        with suppress(ProcessLookupError):
            os.kill(pid, number)
        if wait_until(lambda: running.claimant(home) != pid, STOP_SECONDS):
            return pid
    raise MemspaceError(f"The node (process {pid}) does not end. It may be waiting for a disk.")


def _start(home: Home, listen: Address | None, discovery: bool) -> RunningNode:
    manager = manager_for(home)
    installed = manager.installed() if manager else None
    if manager is None or installed is None:
        if listen is None and discovery:
            with closing(MeshState(home)) as state:
                listen, discovery = state.listen_address, state.discovers
        return _start_detached(home, listen_address(listen), discovery)
    wanted = listen or installed.listen, discovery and installed.discovery
    if wanted == (installed.listen, installed.discovery):
        with suppress(ManagerFailed):  # it is out of reach from `su` or a cron job
            since = log_mark(home)
            ask(manager.start)
            return _await_managed(home, since)
    return _start_detached(home, *wanted)


def _await_managed(home: Home, since: str) -> RunningNode:
    """A service manager's node can tell of a failure only in the log, after the mark `since`."""

    def failure() -> str:
        mark = log_mark(home)
        return mark.partition(FATAL)[2] if mark != since else ""

    wait_until(lambda: listening_node(home) or failure(), START_SECONDS)
    if node := listening_node(home):
        return node
    raise _not_started(home, failure())


def _not_started(home: Home, cause: str) -> MemspaceError:
    return MemspaceError(f"The node did not start. {cause or f'See {log_path(home)}.'}")


def _start_detached(home: Home, listen: Address, discovery: bool) -> RunningNode:
    inherited = {name: value for name, value in os.environ.items() if name != launch.HOME_VARIABLE}
    with tempfile.TemporaryFile(dir=home.create()) as complaints:
        process = subprocess.Popen(
            launch.node_command(listen, discovery),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            cwd=home.path.anchor,
            env=inherited | launch.node_variables(home),
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
        reaper = threading.Thread(target=process.wait, daemon=True)
        reaper.start()
        if not wait_until(lambda: listening_node(home) or not reaper.is_alive(), START_SECONDS):
            process.kill()
        # If another was started at the same moment, ours gave way to it.
        wait_until(lambda: listening_node(home) or not running.is_claimed(home), STOP_SECONDS)
        if node := listening_node(home):
            return node
        complaints.seek(0)
        said = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise _not_started(home, said)


def plan_install(
    home: Home, listen: Address | str | None = None, discovery: bool | None = None
) -> Plan:
    """What is not given stays as it is, so that installing never opens a node wider by itself."""
    manager = _manager(home)
    installed, node = manager.installed(), listening_node(home)
    if installed is None and manager.path.exists():
        raise MemspaceError(f"{manager.path} was not written by memspace. Move it away first.")
    if not listen and installed:
        listen = installed.listen
    elif not listen and node:
        listen = Address(node.host, node.port)
    if discovery is None:
        discovery = all(current.discovery for current in (installed, node) if current)
    command = launch.node_command(listen_address(listen), discovery)
    text = manager.write(launch.Launch(command, launch.node_variables(home)))
    commands = [*(manager.unregister if installed else ()), *manager.register, manager.start]
    return Plan(manager.name, str(manager.path), text, commands, manager.advice())


def install(home: Home, plan: Plan) -> RunningNode:
    """Returns once the service's node listens. On a failure, all is put back as it was."""
    manager, node = _manager(home), listening_node(home)
    before = manager.path.read_text(encoding="utf-8") if manager.installed() else None
    try:
        stop_node(home)
        since = log_mark(home)
        _replace(home, manager, plan.text)
        ask(manager.start)
        return _await_managed(home, since)
    except (MemspaceError, OSError) as error:
        with suppress(MemspaceError, OSError):
            _replace(home, manager, before)
        if node:
            with suppress(MemspaceError):
                start_node(home, Address(node.host, node.port), node.discovery)
        hint = f" {_WITHOUT}" if isinstance(error, ManagerFailed) else ""
        raise MemspaceError(f"Nothing was installed. {error}{hint}") from None


def plan_uninstall(home: Home) -> Plan | None:
    """None when nothing is installed."""
    manager = manager_for(home)
    if manager is None or manager.installed() is None:
        return None
    return Plan(manager.name, str(manager.path), None, manager.unregister)


def uninstall(home: Home) -> Plan | None:
    """Ends the node and removes the service. History, pairings and grants stay."""
    if plan := plan_uninstall(home):
        _replace(home, _manager(home), None)
    return plan


def check(home: Home) -> ServiceState | None:
    """None when nothing is installed."""
    manager = manager_for(home)
    if manager is None or (installed := manager.installed()) is None:
        return None
    faults = []
    if not os.access(installed.command[0], os.X_OK):
        faults.append(f"The service runs {installed.command[0]}, which is gone.")
    try:
        ask(manager.is_registered)
    except ManagerFailed as error:
        faults.append(f"The service may not start at login: {error}")
    fatal, ours = len(faults), launch.node_variables(home)
    stale = [n for n in ours if n != launch.HOME_VARIABLE and installed.variables.get(n) != ours[n]]
    if stale:
        faults.append(f"The service does not have this shell's {' and '.join(stale)}.")
    problems = [f"{fault} Run `memspace node install` again." for fault in faults]
    return ServiceState(
        manager.name, str(manager.path), problems + manager.advice(), problems[:fatal]
    )


def _manager(home: Home) -> Manager:
    manager = manager_for(home)
    if manager is None:
        raise MemspaceError(f"A service needs systemd or launchd. {_WITHOUT}")
    return manager


def _replace(home: Home, manager: Manager, text: str | None) -> None:
    """Leaves no node running, and the file with this text, registered."""
    stop_node(home)
    for command in manager.unregister if manager.installed() else ():
        with suppress(ManagerFailed):
            ask(command)
    if text is None:
        manager.path.unlink(missing_ok=True)
    else:
        manager.path.parent.mkdir(parents=True, exist_ok=True)
        write_private(manager.path, text.encode())
        for command in manager.register:
            ask(command)
