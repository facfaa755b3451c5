"""Starts and stops a home's node from another process."""

import os
import signal
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from memspace.node.mesh.devices.address import ALL_INTERFACES, Address
from memspace.node.mesh.devices.state import MeshState
from memspace.node.service.launch import (
    HOME_VARIABLE,
    listen_address,
    node_command,
    node_variables,
)
from memspace.node.service.log_file import FATAL, log_mark, log_path
from memspace.node.service.managers import ManagerFailed, ask, manager_for
from memspace.node.system import running
from memspace.node.system.home import Home
from memspace.node.system.running import RunningNode, listening_node
from memspace.origin.errors import MemspaceError

PATIENCE_SECONDS = 3.0
_LOOPBACK = {ALL_INTERFACES: "127.0.0.1", "::": "::1"}


def answers(node: RunningNode) -> bool:
    """By a TLS handshake, for which it must read its peers. A frozen one still accepts TCP."""
    try:
        place = _LOOPBACK.get(node.host, node.host), node.port
        return bool(ssl.get_server_certificate(place, timeout=PATIENCE_SECONDS))
    except OSError:
        return False


START_SECONDS = 60.0
STOP_SECONDS = 15.0
_POLL_SECONDS = 0.02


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


def wait_until(check: Callable[[], object], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not check():
        if time.monotonic() >= give_up:
            return False
        time.sleep(_POLL_SECONDS)
    return True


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
            return await_managed(home, since)
    return _start_detached(home, *wanted)


def await_managed(home: Home, since: str) -> RunningNode:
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
    inherited = {name: value for name, value in os.environ.items() if name != HOME_VARIABLE}
    with tempfile.TemporaryFile(dir=home.create()) as complaints:
        process = subprocess.Popen(
            node_command(listen, discovery),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            cwd=home.path.anchor,
            env=inherited | node_variables(home),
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
