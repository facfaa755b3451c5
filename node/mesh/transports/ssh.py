"""The route through the user's own ssh. Each connection is one login, so none is made lightly."""

import math
import os
import socket
import sqlite3
import time
from collections import deque
from contextlib import closing, suppress

from memspace.node.mesh.devices.logins import Failure
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.transports.pipes import Route
from memspace.node.mesh.transports.ssh_failures import as_error
from memspace.node.mesh.transports.ssh_process import Failed, SshProcess, shared_login
from memspace.node.system.address import SshAddress
from memspace.node.system.database import StorageError
from memspace.node.system.running import listening_node
from memspace.origin.errors import Absent, MemspaceError, Silent

LOGIN_SECONDS = 5.0
_NODE_LOGIN_SECONDS = 20.0
"""Nobody waits for a node."""
_HEAD_START_SECONDS = 0.4
"""For a device's port, which costs no login."""
_TLS_SECONDS = 0.3
_SETTINGS_SECONDS = 60.0
_MOST_NODE_LOGINS, _PER_SECONDS = 10, 300.0
"""A node connects anew after a call has failed, and a far side may fail them all."""

_masters: dict[SshAddress, tuple[float, str | None]] = {}
_node_logins: dict[SshAddress, deque[float]] = {}


def ssh_route(state: MeshState, address: SshAddress) -> Route:
    login = _Login(state, address)
    whole = _HEAD_START_SECONDS + login.seconds + _TLS_SECONDS
    return Route(
        str(address),
        login.carry,
        patience=0 if login.is_held() else whole,
        delay=_HEAD_START_SECONDS,
        tell=login.note,
    )


class _Login:
    def __init__(self, state: MeshState, address: SshAddress) -> None:
        self._logins, self._address = state.peers.logins, address
        node = listening_node(state.home)
        self._by_node = node is not None and node.pid == os.getpid()
        self.seconds = _NODE_LOGIN_SECONDS if self._by_node else LOGIN_SECONDS
        self._is_own_login = False

    def is_held(self) -> bool:
        return self._logins.is_held(self._address) and not self._has_master()

    def carry(self, near: socket.socket) -> None:
        deadline = time.monotonic() + self.seconds
        recent = _node_logins.setdefault(self._address, deque(maxlen=_MOST_NODE_LOGINS))
        if len(recent) == _MOST_NODE_LOGINS and time.monotonic() - recent[0] < _PER_SECONDS:
            raise Absent("its connections keep breaking")
        held = self._logins.hold(self._address)
        if held and not (held.kind == "refused" and self._has_master()):
            raise _not_tried(held)
        master = _master(self._address, at_most=0)
        program = self._logins.program(self._address)
        try:
            with closing(SshProcess(self._address, master, program, only_shared=bool(held))) as ssh:
                if ssh.greeting(deadline, near) is not None:
                    self._is_own_login = not held
                    if self._by_node:
                        recent.append(time.monotonic())
                    self._logins.keep_program(self._address, ssh.program)
                    ssh.carry(near)
        except Failed as failed:
            if held:
                raise _not_tried(held) from None
            self._note_failure(failed.failure)
            raise as_error(failed.failure) from None

    def note(self, error: MemspaceError | None) -> None:
        """A login that works but leads to no answer must not be repeated at once either."""
        if not self._is_own_login:
            return
        if error is None:
            with suppress(StorageError, sqlite3.ProgrammingError):
                self._logins.note_success(self._address)
        else:
            self._note_failure(
                Failure("silent" if isinstance(error, Silent) else "broken", str(error))
            )

    def _note_failure(self, failure: Failure) -> None:
        with suppress(StorageError, sqlite3.ProgrammingError):  # the command may have ended
            self._logins.note_failure(self._address, failure, self._by_node)

    def _has_master(self) -> bool:
        """After a refusal, the user may have logged in by hand."""
        return os.path.exists(_master(self._address, at_most=_SETTINGS_SECONDS) or "")


def _master(address: SshAddress, at_most: float) -> str | None:
    """By ssh's settings as they were `at_most` seconds ago."""
    since, master = _masters.get(address, (-math.inf, None))
    if time.monotonic() - since >= at_most:
        _masters[address] = time.monotonic(), (master := shared_login(address))
    return master


def _not_tried(held: Failure) -> MemspaceError:
    minutes = math.ceil(held.pause_left() / 60)
    later = f"; the next try is in {minutes} min, or at `memspace device list`"
    return as_error(held, later if minutes > 1 else "")
