"""A channel that looks for its peer on the LAN when a call fails or stalls, and then asks again."""

import sqlite3
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.lookup import find_again, may_look_for
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.wire.protocol import Method
from memspace.node.system.database import StorageError
from memspace.origin.errors import Unreachable

T = TypeVar("T")

_STALL_SECONDS = 0.4
"""An address that was given up is silent, so waiting for the call to fail would leave no time."""
_LONGEST_DELAY_SECONDS = 0.8
_OVERTIME_SECONDS = 0.15
_SECOND_TRY_SECONDS = 0.2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2.0, 60.0
"""Between two looks, so that a process that keeps calling a sleeping peer stays quiet."""


class SeekingChannel:
    def __init__(
        self, state: MeshState, peer: Peer, connect: Callable[[Sequence[Address]], Channel]
    ) -> None:
        self.addresses = peer.addresses
        """As they were given, even after the peer was found elsewhere."""
        self._state = state
        self._peer = peer
        self._connect = connect
        self._channel = connect(peer.addresses)
        self._lock = threading.Lock()
        self._looking: threading.Thread | None = None
        self._next_look, self._pause = 0.0, _FIRST_PAUSE_SECONDS

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        return self._persist(lambda channel, end: channel.call(method, request, end), deadline)

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        def begin(channel: Channel, end: float) -> tuple[bytes | None, Generator[bytes]]:
            replies = channel.stream(method, requests, end)
            return next(replies, None), replies

        first, rest = self._persist(begin, deadline)
        with closing(rest):
            if first is not None:
                yield first
                yield from rest

    def close(self) -> None:
        self._channel.close()

    def _persist(self, ask: Callable[[Channel, float], T], deadline: float) -> T:
        channel, began = self._channel, time.monotonic()
        if not may_look_for(self._state, self._peer):
            return ask(channel, deadline)
        stall = threading.Timer(min(_STALL_SECONDS, (deadline - began) / 3), self._look)
        stall.daemon = True
        stall.start()
        try:
            reply = ask(channel, deadline)
        except Unreachable:
            latest = max(deadline + _OVERTIME_SECONDS, began + _LONGEST_DELAY_SECONDS)
            if looking := self._look():
                looking.join(max(0, latest - time.monotonic()))
            if self._channel is channel:
                raise
            reply = ask(self._channel, max(deadline, time.monotonic() + _SECOND_TRY_SECONDS))
        finally:
            stall.cancel()
        self._pause = _FIRST_PAUSE_SECONDS
        return reply

    def _look(self) -> threading.Thread | None:
        """The latest look, which is a new one if one is due."""
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
                self._looking = threading.Thread(target=self._find, daemon=True)
                self._looking.start()
            return self._looking

    def _find(self) -> None:
        # The call may have been answered meanwhile, and the database closed.
        with suppress(StorageError, sqlite3.ProgrammingError):
            if moved := find_again(self._state, self._peer):
                self._peer = moved
                stale, self._channel = self._channel, self._connect(moved.addresses)
                stale.close()  # which ends the calls that wait on it
