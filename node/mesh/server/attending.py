"""A node's chore: keep a stream open to each hub, and to each device that cannot dial this one."""

import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.transports import frames
from memspace.node.mesh.transports.dialling import dial, grpc
from memspace.node.mesh.transports.pipes import Route, shut
from memspace.node.mesh.transports.race import Race
from memspace.node.mesh.transports.routes import own_routes
from memspace.node.mesh.wire.protocol import Malformed
from memspace.node.mesh.wire.relaying import ACCEPT, ATTEND, BEAT_SECONDS, frame, read_frame
from memspace.node.system.address import Address, own_addresses, own_end
from memspace.origin.errors import MemspaceError

GRACE_SECONDS = 2.0
"""For a device to dial this one by itself, before it is attended."""
_LOOK_SECONDS = 1.0
_SILENT_SECONDS = 2 * BEAT_SECONDS
_CONNECT_SECONDS = 3.0
_RETRY_SECONDS, _DECLINED_SECONDS = 1.0, 60.0
_DIALLED_SECONDS, _DIALLED_SECONDS_PER_PEER = 15.0, 4.0
"""A node that can dial this one does so more often, to ask for news."""
_AWAKE_SECONDS = 120.0
_MOST_ACCEPTED = 512
_MOST_PER_LOGIN = 64
"""Relayed connections in one ssh login. Otherwise each has a connection to itself, or a search
would queue behind another device's copying."""


class Attendance:
    def __init__(self, state: MeshState) -> None:
        self._state = state
        self._dialled: dict[str, float] = {}
        self._piped: WeakValueDictionary[Address, socket.socket] = WeakValueDictionary()

    def is_piped(self, remote_end: Address) -> bool:
        """Whether a connection to this node's port is one that it made itself, for another."""
        near = self._piped.get(remote_end)
        return near is not None and near.fileno() >= 0

    def note_dialled_by(self, fingerprint: str) -> None:
        self._dialled[fingerprint] = time.monotonic()

    def keep(self, listening: Address) -> Generator[float]:
        def connect() -> socket.socket:
            near = socket.create_connection(own_end(listening))
            near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._piped[Address(*near.getsockname()[:2])] = near
            return near

        streams: dict[str, _Stream] = {}
        known: dict[str, float] = {}
        addresses: list[Address] = []
        try:
            while True:
                candidates = self._candidates()
                if candidates and addresses != (addresses := own_addresses(listening)):
                    self._dialled.clear()  # on another network, nothing that worked need still
                    while streams:
                        streams.popitem()[1].close()
                known = {key: known.get(key, time.monotonic()) for key in candidates}
                for key in streams.keys() - candidates.keys():
                    streams.pop(key).close()
                for key, (peer, routes) in candidates.items():
                    stream = streams.get(key)
                    if not self._is_wanted(peer, known[key], len(candidates)):
                        if stream and stream.is_idle:
                            streams.pop(key).close()
                    elif stream is None or stream.is_due():
                        streams[key] = _Stream(self._state, peer, routes, connect)
                yield _LOOK_SECONDS
        finally:
            for stream in streams.values():
                stream.close()

    def _candidates(self) -> dict[str, tuple[Peer, list[Route]]]:
        found = ((peer, own_routes(self._state, peer)) for peer in self._state.peers.all())
        return {peer.fingerprint: (peer, routes) for peer, routes in found if peer.member or routes}

    def _is_wanted(self, peer: Peer, known_since: float, peers: int) -> bool:
        if peer.hub:
            return True
        now, dialled = time.monotonic(), self._dialled.get(peer.fingerprint)
        if dialled and now - dialled < _DIALLED_SECONDS + _DIALLED_SECONDS_PER_PEER * peers:
            return False
        seen = peer.last_seen
        is_awake = seen is not None and (datetime.now(UTC) - seen).total_seconds() < _AWAKE_SECONDS
        return is_awake and now - known_since >= GRACE_SECONDS


class _Stream:
    """One Attend call, and the connections that it has brought."""

    def __init__(
        self,
        state: MeshState,
        peer: Peer,
        routes: list[Route],
        connect: Callable[[], socket.socket],
    ) -> None:
        self._race = partial(Race, state.identity, peer.certificate, peer.addresses, routes)
        self._dial_port = partial(dial, state.identity, peer.certificate, peer.addresses)
        self._is_direct = False
        self._connect = connect
        self._channel: grpc.Channel | None = None
        self._accepted: set[socket.socket] = set()
        self._closed = False
        self._heard: float | None = None
        self._retry_at: float | None = None
        threading.Thread(target=self._attend, name="memspace-attend", daemon=True).start()

    @property
    def is_idle(self) -> bool:
        return not self._accepted

    def is_due(self) -> bool:
        """Whether to make a new one. On a slow link a beat may queue behind relayed bytes."""
        now = time.monotonic()
        if self._retry_at is None and self._heard and now - self._heard > _SILENT_SECONDS:
            self.close()
            return True
        return self._retry_at is not None and now >= self._retry_at

    def close(self) -> None:
        self._closed = True
        for near in list(self._accepted):
            shut(near)
        if self._channel:
            self._channel.close()

    def _dial(self) -> grpc.Channel:
        if self._is_direct:  # it is proven already, and a caller is waiting
            return self._dial_port(time.monotonic() + _CONNECT_SECONDS)
        with closing(self._race()) as race:
            taken, channel = race.winner(race.began + max(_CONNECT_SECONDS, race.patience))
        self._is_direct = taken.route is None
        return channel

    def _attend(self) -> None:
        pause, began = _RETRY_SECONDS, time.monotonic()
        try:
            channel = self._channel = self._dial()
            self._heard, room = time.monotonic(), 1 if self._is_direct else _MOST_PER_LOGIN
            start: Any = channel.unary_stream(ATTEND.path)
            for message in () if self._closed else start(b""):
                self._heard, slot = time.monotonic(), read_frame(message).slot
                if slot and len(self._accepted) < _MOST_ACCEPTED:
                    self._accepted.add(near := self._connect())
                    arguments = channel if len(self._accepted) <= room else None, slot, near
                    threading.Thread(target=self._accept, args=arguments, daemon=True).start()
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.PERMISSION_DENIED):
                pause = _DECLINED_SECONDS
        except (MemspaceError, Malformed, OSError, ValueError):  # ValueError: closed meanwhile
            pause = _CONNECT_SECONDS
        finally:
            self.close()
            self._retry_at = began + pause

    def _accept(self, shared: grpc.Channel | None, slot: str, near: socket.socket) -> None:
        with near, suppress(MemspaceError, ValueError), ExitStack() as stack:
            try:
                channel = shared or stack.enter_context(self._dial())
                frames.carry(channel, ACCEPT, frame(slot=slot), near, self._hear)
            finally:
                shut(near)
                self._accepted.discard(near)

    def _hear(self) -> None:
        self._heard = time.monotonic()
