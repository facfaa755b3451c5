"""Joins a caller to a device that attends this node. The bytes are TLS between those two.

Any node does so for its own calls. Only a hub does it for others, and only between members.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.limits import OverLimit
from memspace.node.mesh.transports.dialling import grpc
from memspace.node.mesh.wire.protocol import Malformed, Method
from memspace.node.mesh.wire.relaying import ATTEND, BEAT_SECONDS, RELAY, frame, read_frame
from memspace.node.system.database import StorageError
from memspace.origin.errors import BadInput, Refused

MOST_TO_ONE = 16
"""Connections from one device to another. A further one ends the oldest, which may be dead."""
MOST_STREAMS = 96
"""That one device has asked for. Each takes two threads here."""
OPENINGS_PER_SECOND, OPENING_BURST = 20, 200
_ACCEPT_SECONDS = 3.0


class NotAttending(Exception):
    pass


class _End:
    """One device's call."""

    def __init__(self, key: str, requests: Iterator[bytes], context: Any) -> None:
        self.key, self.requests, self.context = key, requests, context
        self.slots: SimpleQueue[str | None] = SimpleQueue()


class _Connection:
    def __init__(self, caller: _End, callee: str) -> None:
        self.caller, self.callee = caller, callee
        self.accepted: _End | None = None
        self.settled = threading.Event()

    def cut(self) -> None:
        for end in filter(None, (self.caller, self.accepted)):
            end.context.cancel()
        self.settled.set()


class Relaying:
    """Its streams wait rather than work, so they have limits of their own and no time limit."""

    def __init__(self, state: MeshState, note: Callable[[list[str]], None]) -> None:
        """`note` tells this device's commands, which are other processes, who attends."""
        self._state, self._note = state, note
        self._me = state.identity.fingerprint
        self._lock = threading.Lock()
        self._attending: dict[str, _End] = {}
        self._connections: dict[str, _Connection] = {}
        """By slot, the oldest first."""
        self._waiting: dict[str, int] = {}
        self._allowances: dict[str, tuple[float, float]] = {}
        self._note_attending()

    def serve(
        self, method: Method, key: str, requests: Iterator[bytes], context: Any
    ) -> Iterator[bytes]:
        if key != self._me and self._state.peers.by_fingerprint(key) is None:
            raise Refused
        end = _End(key, requests, context)
        if method == ATTEND:
            return self._attend(end)
        device, slot = self._opening(end)
        return self._relay(end, device) if method == RELAY else self._accept(end, slot)

    def _opening(self, end: _End) -> tuple[str, str]:
        """A call that never sends one holds a thread, so those are counted too."""
        with self._lock:
            if self._waiting.get(end.key, 0) >= MOST_STREAMS:
                raise OverLimit("too many streams")
            self._waiting[end.key] = self._waiting.get(end.key, 0) + 1
        try:
            opening = read_frame(next(end.requests, b""))
        except Malformed as fault:
            raise BadInput(str(fault)) from None
        finally:
            with self._lock:
                self._waiting[end.key] -= 1
        return opening.device or "", opening.slot or ""

    def _attend(self, end: _End) -> Iterator[bytes]:
        with self._lock:
            self._spend(end.key)
            earlier, self._attending[end.key] = self._attending.get(end.key), end
            stale = [each for each in self._connections.values() if each.callee == end.key]
        try:
            if earlier:  # it has moved, so all that led to it is dead
                earlier.context.cancel()
                for connection in stale:
                    connection.cut()
            self._note_attending()
            slot: str | None = "" if end.context.add_callback(lambda: end.slots.put(None)) else None
            while slot is not None:
                if self._state.peers.by_fingerprint(end.key) is None:
                    raise Refused
                yield frame(slot=slot)
                try:
                    slot = end.slots.get(timeout=BEAT_SECONDS)
                except Empty:
                    slot = ""
                    self._cut_forbidden(end.key)
        finally:
            with self._lock:
                if self._attending.get(end.key) is end:
                    del self._attending[end.key]
            self._cut_forbidden(end.key)
            self._note_attending()

    def _relay(self, end: _End, callee: str) -> Iterator[bytes]:
        connection, slot = _Connection(end, callee), os.urandom(16).hex()
        if not self._is_allowed(connection):
            raise Refused
        with self._lock:
            self._spend(end.key)
            if (attending := self._attending.get(callee)) is None:
                raise NotAttending
            own = [each for each in self._connections.values() if each.caller.key == end.key]
            if len(own) >= MOST_STREAMS:
                raise OverLimit("too many streams")
            self._connections[slot] = connection
        try:
            for oldest in [each for each in own if each.callee == callee][: 1 - MOST_TO_ONE]:
                oldest.cut()
            attending.slots.put(slot)
            if end.context.add_callback(connection.cut):
                connection.settled.wait(_ACCEPT_SECONDS)
            if connection.accepted is None:
                raise NotAttending
            yield from self._frames(connection, connection.accepted)
        finally:
            with self._lock:
                del self._connections[slot]
            if connection.accepted:
                connection.accepted.context.cancel()

    def _accept(self, end: _End, slot: str) -> Iterator[bytes]:
        with self._lock:
            connection = self._connections.get(slot)
            if connection is None or connection.callee != end.key or connection.settled.is_set():
                raise NotAttending
            connection.accepted = end
            connection.settled.set()
        yield from self._frames(connection, connection.caller)

    def _frames(self, connection: _Connection, source: _End) -> Iterator[bytes]:
        """Read only as fast as they are taken, so that nothing piles up here."""
        with suppress(grpc.RpcError):
            for message in source.requests:
                if not self._is_allowed(connection):
                    raise Refused
                yield message

    def _is_allowed(self, connection: _Connection) -> bool:
        if connection.caller.key == self._me:
            return self._state.peers.by_fingerprint(connection.callee) is not None
        state, ends = self._state, (connection.caller.key, connection.callee)
        return state.hub_mode != "off" and state.peers.are_members(*ends)

    def _cut_forbidden(self, callee: str) -> None:
        with self._lock:
            connections = [each for each in self._connections.values() if each.callee == callee]
        for connection in connections:
            if not self._is_allowed(connection):
                connection.cut()

    def _spend(self, key: str) -> None:
        now = time.monotonic()
        left, since = self._allowances.get(key, (OPENING_BURST, now))
        left = min(OPENING_BURST, left + (now - since) * OPENINGS_PER_SECOND)
        if left < 1:
            raise OverLimit("too many new streams")
        self._allowances[key] = left - 1, now

    def _note_attending(self) -> None:
        with suppress(StorageError, OSError), self._state.database.transaction():
            self._note(list(self._attending))
