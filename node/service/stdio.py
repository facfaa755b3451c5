"""The far end of an ssh connection: the usual TLS, on standard input and output.

It leads to this home's node, or with none running to a server of its own, which opens no port.
"""

import logging
import os
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from memspace.node.mesh.transports.pipes import READ_SIZE, shut, socket_folder
from memspace.node.mesh.wire.greeting import Greeting
from memspace.node.system.address import Address, own_end
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy
from memspace.node.system.running import listening_node, note_attended
from memspace.origin.errors import loggable

if TYPE_CHECKING:  # a call that is only passed on to the node needs none of these
    from memspace.node.local.history import LocalHistory
    from memspace.node.mesh.devices.state import MeshState
    from memspace.node.mesh.wire.protocol import Method

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 1.0
_WINDOW_SECONDS = 60.0
_LOOK_SECONDS = 2.0
_SYNC_SECONDS = 3.0
"""The longest that a sync holds up calls. One that takes longer is an import."""
_PEEK_SYNC_SECONDS = 15.0
"""A node peeks every few seconds, for as long as it runs."""
_WITHOUT_HISTORY = ("Pair", "Roster")


def serve_stdio(home: Home, pairing: bool = False, mine: bool = False) -> None:
    """Until either side hangs up. With `pairing`, the caller may pair: the login is its proof."""
    with ExitStack() as stack:
        greeting = stack.enter_context(_window(home, mine)) if pairing else Greeting()
        is_replaced = None
        if (connection := _to_node(home)) is None:
            connection, is_replaced = stack.enter_context(_own_server(home))
        stack.callback(_hang_up, connection)  # first, so that nobody waits for a sync to end
        _write(greeting.line())
        ended = threading.Event()
        for ends in (
            (partial(os.read, 0), connection.sendall),
            (connection.recv, _write),
        ):
            threading.Thread(target=_copy, args=(*ends, ended), daemon=True).start()
        while not ended.wait(is_replaced and _LOOK_SECONDS):
            if is_replaced and is_replaced():
                return


def _copy(
    read: Callable[[int], bytes], write: Callable[[bytes], None], ended: threading.Event
) -> None:
    with suppress(OSError):
        while piece := read(READ_SIZE):
            write(piece)
    ended.set()


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def _hang_up(connection: socket.socket) -> None:
    shut(connection)
    with open(os.devnull, "r+b") as nothing:
        for stream in (0, 1, 2):
            os.dup2(nothing.fileno(), stream)


def _to_node(home: Home) -> socket.socket | None:
    if node := listening_node(home):
        with suppress(OSError):  # it is stopping, or runs in another container
            place = own_end(Address(node.host, node.port))
            connection = socket.create_connection(place, _CONNECT_SECONDS)
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
    return None


@contextmanager
def _window(home: Home, mine: bool) -> Iterator[Greeting]:
    from memspace.node.copies.own_card import update_card
    from memspace.node.local.history import LocalHistory
    from memspace.node.mesh.devices.state import MeshState
    from memspace.node.mesh.pairing.codes import Invite

    with closing(MeshState(home)) as state:
        if mine:  # so that the other device learns what is private before it reads anything
            with closing(LocalHistory.open(home)) as history:
                update_card(state, history, joining=True)
        secret = Invite.new(state.identity.fingerprint, ()).secret
        state.window.open(secret, _WINDOW_SECONDS, mine)
        try:
            yield Greeting(state.identity.certificate, secret)
        finally:
            state.window.close(secret)


@contextmanager
def _own_server(home: Home) -> Iterator[tuple[socket.socket, Callable[[], bool]]]:
    """A connection to it, and a test of whether the caller had better connect anew."""
    from memspace.node.local.history import LocalHistory
    from memspace.node.mesh.devices.state import MeshState
    from memspace.node.mesh.server.server import Server
    from memspace.node.service.upgrade import Installation

    installation, node = Installation(), listening_node(home)
    with ExitStack() as stack:
        history = stack.enter_context(closing(LocalHistory.open(home)))
        state = stack.enter_context(closing(MeshState(home)))
        stand_in = stack.enter_context(closing(_StandIn(state, history)))
        server = Server(state, history, stand_in.is_caught_up, stand_in)
        server.start_private(stand_in.socket)
        stack.callback(server.stop)
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(stand_in.socket))
        yield connection, lambda: listening_node(home) != node or installation.has_changed()


class _StandIn:
    """With no node to watch the sources, a call that reads history syncs first."""

    def __init__(self, state: "MeshState", history: "LocalHistory") -> None:
        self._state, self._history = state, history
        self.socket = Path(socket_folder(), "node")
        self._attending: list[str] = []
        self._pool, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._began: float | None = None
        self._ended, self._has_failed = 0.0, False
        self._latest: Future[None] = self._pool.submit(self._sync)

    def before(self, method: "Method", deadline: float) -> None:
        now = time.monotonic()
        is_recent = method.name == "Peek" and now - self._ended < _PEEK_SYNC_SECONDS
        if method.name in _WITHOUT_HISTORY or is_recent:
            return
        with self._lock:
            if self._latest.running() or self._latest.done():  # it may have missed a change
                self._latest = self._pool.submit(self._sync)
        patience = (self._began or now) + _SYNC_SECONDS - now
        wait([self._latest], max(0, min(patience, (deadline - now) / 2)))

    def note_attending(self, fingerprints: list[str]) -> None:
        for each in {*self._attending, *fingerprints}:
            note_attended(self._state.home, each, self.socket, each in fingerprints)
        self._attending = fingerprints

    def is_caught_up(self) -> bool:
        return self._latest.done() and not self._has_failed

    def close(self) -> None:
        """An import goes on to its end: cut short by every call, it might never get there."""
        from memspace.node.copies.folder import delete_unpaired

        shutil.rmtree(self.socket.parent, ignore_errors=True)
        self._pool.shutdown(cancel_futures=True)
        delete_unpaired(self._state)

    def _sync(self) -> None:
        from memspace.node.copies.own_card import update_card

        self._began, self._has_failed = time.monotonic(), True
        try:
            with suppress(Busy):
                self._history.sync(_SYNC_SECONDS)
                self._has_failed = False
            update_card(self._state, self._history)
        except Exception as error:
            log.error("Cannot sync: %s", loggable(error))
        self._began, self._ended = None, time.monotonic()
