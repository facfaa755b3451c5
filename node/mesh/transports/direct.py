"""Carries bytes to one peer over pinned mutual TLS, and says in plain words why it could not."""

import sqlite3
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar, cast

from memspace.node.mesh.devices.peers import Certificate, Identity, Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.lookup import find_again, may_look_for
from memspace.node.mesh.transports.dialling import LONGEST_STREAM_SECONDS, Connecting, dial, grpc
from memspace.node.mesh.transports.pipes import Route
from memspace.node.mesh.transports.race import (
    DIRECT,
    SILENCE,
    Attempt,
    HungUp,
    Race,
    why_unavailable,
)
from memspace.node.mesh.transports.routes import all_routes
from memspace.node.mesh.transports.watchdog import Watched
from memspace.node.mesh.wire.chunks import CHUNKS_KEY, Joiner
from memspace.node.mesh.wire.protocol import (
    PORT_KEY,
    RECEIPT_KEY,
    VERSION,
    VERSION_KEY,
    Malformed,
    Method,
)
from memspace.node.system.address import Address
from memspace.node.system.database import StorageError
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node
from memspace.origin.errors import (
    Absent,
    MemspaceError,
    Refused,
    Silent,
    StillImporting,
    Unreachable,
)

T = TypeVar("T")

_SLOWEST_UPLOAD = 8000
"""Bytes a second. A request with thousands of cursors has to arrive before its reply can start."""
_FAR_AWAY_SECONDS = 1.2
"""For each of the first calls, when connecting has used up their time."""
_LONGEST_RECEIPT = 64
_CLOSED = "the connection to it was closed: ask again"
_TIMED_OUT = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_LINK_FAILURES = (*_TIMED_OUT, grpc.StatusCode.UNAVAILABLE)
_TOO_SLOW = "its reply did not arrive in time: the link is slow"
_BROKEN = "the link broke during its reply: ask again"
_REASONS = {
    grpc.StatusCode.RESOURCE_EXHAUSTED: "it is too busy, or its reply is too large",
    grpc.StatusCode.INVALID_ARGUMENT: "it could not use the request",
    grpc.StatusCode.UNIMPLEMENTED: "it does not know this request: upgrade memspace there",
    grpc.StatusCode.ABORTED: "what it shares changed while it answered: ask again",
}

_STALL_SECONDS = 0.4
"""An address that was given up is silent, so waiting for the call to fail would leave no time."""
_LONGEST_DELAY_SECONDS = 0.8
_OVERTIME_SECONDS = 0.15
_SECOND_TRY_SECONDS = 0.2
_JOINABLE_SECONDS = 10.0
"""For which a race that no call waited out may still give the next one its connection."""
_BETTER_ROUTE_SECONDS = 30.0
"""Between two tries of the better routes, while a worse one is in use."""
_SOONEST_LOOK_SECONDS, _LATEST_LOOK_SECONDS = 2.0, 60.0
"""Between two looks, so that a process that keeps calling a sleeping peer stays quiet."""


class Channel:
    _repeats = False
    """Whether a call may be made twice, which a pairing's may not."""

    def __init__(
        self,
        home: Home,
        identity: Identity,
        peer: Certificate,
        addresses: Sequence[Address],
        routes: Sequence[Route] = (),
    ) -> None:
        self._home = home
        self._identity = identity
        self._certificate = peer
        self._addresses = tuple(addresses)
        self._given_routes = routes
        self._race: Race | None = None
        self._taken: Attempt | None = None
        """Of the race, if there is more than a port to dial."""
        self._choosing, self._joinable_until = threading.Lock(), 0.0
        self._warm: grpc.Channel | None = None
        self._closed = False
        self._far_until = 0.0
        self._broken: dict[str, Joiner] = {}
        """For each method, what had come of a stream that broke off."""

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        def ask(channel: grpc.Channel, end: float) -> bytes:
            metadata = self._metadata()
            rpc: Any = channel.unary_unary(method.path)
            reply, call = rpc.with_call(request, end - time.monotonic(), metadata)
            self._heard(call)
            return cast(bytes, reply)

        return self._begin(ask, deadline)

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        """A stream of replies must start by the deadline, and may go on while its bytes flow.

        A lone reply, or a conversation, must end by then. Raises BrokenOff once it has begun.
        """
        is_transfer = method.reply_streams and not method.request_streams
        joiner = Joiner(self._broken.get(method.name) if is_transfer else None)
        if is_transfer and isinstance(requests, bytes):
            deadline += len(requests) / _SLOWEST_UPLOAD

        def ask(channel: grpc.Channel, end: float) -> tuple[Watched, bytes | None]:
            metadata = [*self._metadata(), (CHUNKS_KEY, joiner.held)]
            start: Any = channel.stream_stream if method.request_streams else channel.unary_stream
            timeout = LONGEST_STREAM_SECONDS if is_transfer else end - time.monotonic()
            messages = Watched(start(method.path)(requests, timeout, metadata), end)
            return messages, messages.next()

        messages, message = self._begin(ask, deadline)
        try:
            if is_transfer:
                self._broken.pop(method.name, None)
            self._heard(messages.call)
            in_chunks = CHUNKS_KEY in dict(messages.call.initial_metadata() or ())
            while message is not None:
                if (reply := joiner.add(message) if in_chunks else message) is not None:
                    yield reply
                message = messages.next()
            joiner.end()
        except Malformed as fault:
            raise Unreachable(f"its reply made no sense: {fault}") from None
        except grpc.RpcError as error:
            if self._closed or method.request_streams or error.code() not in _LINK_FAILURES:
                raise self._explain(error) from None
            if is_transfer:  # a lone reply that is late leaves its connection as good as it was
                self._broken[method.name], self._warm = joiner, None
            late = not is_transfer and error.code() in _TIMED_OUT
            raise joiner.broken_off(_TOO_SLOW if late else _BROKEN) from None
        finally:
            messages.close()

    def close(self) -> None:
        self._closed = True
        self._hang_up()

    def route(self) -> tuple[str | None, dict[str, str]]:
        """The one in use, if any, and why each that would be preferred failed."""
        if race := self._race:
            race.await_better(race.began + _FAR_AWAY_SECONDS - time.monotonic())
            self._take_better_route()
        name = self._taken.name if self._taken else DIRECT
        failures = self._race.failures() if self._race else {}
        if self._warm is None:
            return None, failures
        return name, {other: why for other, why in failures.items() if other != name}

    def _hang_up(self) -> None:
        race, self._race = self._race, None
        if race is not None:
            race.close()
        warm, self._warm = self._warm, None
        if warm is not None:
            warm.close()

    def _begin(self, ask: Callable[[grpc.Channel, float], T], deadline: float) -> T:
        """A connection that has gone is made anew, since the peer may have just restarted."""
        try:
            self._take_better_route()
            if (warm := self._warm) is not None:
                if (now := time.monotonic()) < self._far_until:  # a question's further steps
                    deadline = max(deadline, now + _FAR_AWAY_SECONDS)
                try:
                    return ask(warm, deadline)
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.UNAVAILABLE:
                        raise
            if routes := self._routes():
                return ask(*self._choose(routes, deadline))
            self._race = self._taken = None
            fresh = self._warm = dial(self._identity, self._certificate, self._addresses, deadline)
            with closing(Connecting(fresh)) as connecting:
                try:
                    return ask(fresh, deadline)
                except grpc.RpcError as error:
                    if not (self._repeats and connecting.was_slow and error.code() in _TIMED_OUT):
                        raise
                finally:
                    if connecting.was_slow:
                        self._far_until = time.monotonic() + 2 * _FAR_AWAY_SECONDS
            return ask(fresh, time.monotonic() + _FAR_AWAY_SECONDS)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        except ValueError:  # how gRPC says that another thread has just closed the channel
            raise Unreachable(_CLOSED) from None

    def _routes(self) -> Sequence[Route]:
        return self._given_routes

    def _choose(self, routes: Sequence[Route], deadline: float) -> tuple[grpc.Channel, float]:
        """A new connection, and the deadline for its first call."""
        with self._choosing:
            race = self._race
            if race is None or race.is_lost or time.monotonic() > self._joinable_until:
                race = self._race = Race(self._identity, self._certificate, self._addresses, routes)
                self._joinable_until = race.began + race.patience + _JOINABLE_SECONDS
        began = time.monotonic()
        try:
            self._taken, channel = race.winner(max(deadline, race.began + race.patience))
        except MemspaceError as error:
            self._warm = None
            raise self._reworded(error) from None
        self._warm, self._joinable_until, now = channel, 0.0, time.monotonic()
        if now - began > _STALL_SECONDS:
            self._far_until = now + 2 * _FAR_AWAY_SECONDS
            deadline = max(deadline, now + _FAR_AWAY_SECONDS)
        return channel, max(deadline, now + _SECOND_TRY_SECONDS)

    def _take_better_route(self) -> None:
        """No call waits for one: it is dialled in the background, and taken once it is there."""
        race, taken = self._race, self._taken
        if self._warm is None or race is None or taken is None or not taken.rank:
            return
        if (best := race.best) and best.rank < taken.rank:
            self._taken, self._warm = race.winner(0)
        elif time.monotonic() - race.began > _BETTER_ROUTE_SECONDS:
            better = [route for route in self._routes() if Attempt(route).rank < taken.rank]
            self._race = Race(self._identity, self._certificate, self._addresses, better)

    def _reworded(self, error: MemspaceError) -> MemspaceError:
        return error

    def _metadata(self) -> list[tuple[str, str]]:
        """The port is told only to a peer that sees where this device really is."""
        node = None if self._taken and self._taken.route else listening_node(self._home)
        return [(VERSION_KEY, str(VERSION)), *([(PORT_KEY, str(node.port))] if node else [])]

    def _heard(self, call: Any) -> None:
        """A call has been answered or refused."""

    def _explain(self, error: grpc.RpcError) -> MemspaceError:
        """In our own words: the details may be the peer's."""
        code = error.code()
        if code == grpc.StatusCode.PERMISSION_DENIED:
            self._heard(error)
            return Refused("it has removed this device: pair again")
        if code == grpc.StatusCode.OUT_OF_RANGE:
            return StillImporting()
        if code == grpc.StatusCode.FAILED_PRECONDITION:
            trailers: Any = error.trailing_metadata() or ()
            theirs = str(dict(trailers).get(VERSION_KEY, ""))[:9]
            side = "here" if theirs.isdecimal() and int(theirs) > VERSION else "there"
            advice = f"upgrade memspace {side}"
            return Unreachable(f"it speaks another version of the protocol: {advice}")
        # The next call dials afresh, with no back-off. This one closes when its last call ends.
        self._warm = None
        if code in _TIMED_OUT:
            return Unreachable(_CLOSED) if self._closed else Silent(SILENCE)
        if code != grpc.StatusCode.UNAVAILABLE:
            return Unreachable(_REASONS.get(code, "it failed to answer: see its node's log"))
        if self._taken and self._taken.route:
            return Absent(f"{self._taken.name}: the connection broke")
        return self._reworded(why_unavailable(error, ", ".join(map(str, self._addresses))))


class PeerChannel(Channel):
    """When a call fails or stalls, it looks for its peer on the LAN and then asks again."""

    _repeats = True

    def __init__(self, state: MeshState, peer: Peer) -> None:
        super().__init__(state.home, state.identity, peer.certificate, peer.addresses)
        self.peer = peer
        """As it was given, even after it was found elsewhere."""
        self._state = state
        self._lock = threading.Lock()
        self._looking: threading.Thread | None = None
        self._next_look, self._pause = 0.0, _SOONEST_LOOK_SECONDS

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        must_dial, began = self._warm is None, time.monotonic()
        reply = super().call(method, request, deadline)
        if must_dial:
            self._state.peers.outages.note_latency(self.peer, time.monotonic() - began)
        return reply

    def _begin(self, ask: Callable[[grpc.Channel, float], T], deadline: float) -> T:
        addresses, began = self._addresses, time.monotonic()
        if not may_look_for(self._state, self.peer):
            return super()._begin(ask, deadline)
        stall = threading.Timer(min(_STALL_SECONDS, (deadline - began) / 3), self._look)
        stall.daemon = True
        stall.start()
        try:
            reply = super()._begin(ask, deadline)
        except Unreachable:
            latest = max(deadline + _OVERTIME_SECONDS, began + _LONGEST_DELAY_SECONDS)
            if not self._closed and (looking := self._look()):
                looking.join(max(0, latest - time.monotonic()))
            if self._addresses is addresses:
                raise
            reply = super()._begin(ask, max(deadline, time.monotonic() + _SECOND_TRY_SECONDS))
        finally:
            stall.cancel()
        self._pause = _SOONEST_LOOK_SECONDS
        return reply

    def _metadata(self) -> list[tuple[str, str]]:
        receipt = self._state.peers.receipt(self.peer)
        return super()._metadata() + ([(RECEIPT_KEY, receipt)] if receipt else [])

    def _heard(self, call: Any) -> None:
        receipt = dict(call.initial_metadata() or ()).get(RECEIPT_KEY, "")
        if receipt.isascii() and receipt.isalnum() and len(receipt) <= _LONGEST_RECEIPT:
            self._state.peers.keep_receipt(self.peer, receipt)

    def _routes(self) -> Sequence[Route]:
        return all_routes(self._state, self.peer)

    def _reworded(self, error: MemspaceError) -> MemspaceError:
        if isinstance(error, HungUp) and self.peer.member:
            if any(hub.relay_only for hub in self._state.peers.hubs()):
                key = self._state.identity.fingerprint[:16]
                return Absent(f"it hung up: it may need `memspace device confirm {key}` there")
            return Absent("it hung up: it may have yet to hear of this device from another")
        return error

    def _look(self) -> threading.Thread | None:
        """The latest look, which is a new one if one is due."""
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + self._pause
                self._pause = min(2 * self._pause, _LATEST_LOOK_SECONDS)
                self._looking = threading.Thread(target=self._find, daemon=True)
                self._looking.start()
            return self._looking

    def _find(self) -> None:
        # The call may have been answered meanwhile, and the database closed.
        with suppress(StorageError, sqlite3.ProgrammingError):
            if moved := find_again(self._state, self.peer._replace(addresses=self._addresses)):
                self._addresses = moved.addresses
                self._hang_up()  # which ends the calls that wait on the old address
