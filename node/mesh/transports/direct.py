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
    NeedsPairing,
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
_SOONEST_LOOK_SECONDS, _LATEST_LOOK_SECONDS = 2.0, 60.0
"""Between two looks, so that a process that keeps calling a sleeping peer stays quiet."""


class HungUp(NeedsPairing):
    """It proved who it is and then dropped the connection: how TLS turns a stranger away."""


class Channel:
    _repeats = False
    """Whether a call may be made twice, which a pairing's may not."""

    def __init__(
        self, home: Home, identity: Identity, peer: Certificate, addresses: Sequence[Address]
    ) -> None:
        self._home = home
        self._identity = identity
        self._certificate = peer
        self._addresses = tuple(addresses)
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

    def _hang_up(self) -> None:
        warm, self._warm = self._warm, None
        if warm is not None:
            warm.close()

    def _begin(self, ask: Callable[[grpc.Channel, float], T], deadline: float) -> T:
        """A connection that has gone is made anew, since the peer may have just restarted."""
        try:
            if (warm := self._warm) is not None:
                if (now := time.monotonic()) < self._far_until:  # a question's further steps
                    deadline = max(deadline, now + _FAR_AWAY_SECONDS)
                try:
                    return ask(warm, deadline)
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.UNAVAILABLE:
                        raise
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

    def _metadata(self) -> list[tuple[str, str]]:
        node = listening_node(self._home)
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
            return Unreachable(_CLOSED) if self._closed else Silent("no answer in time")
        if code != grpc.StatusCode.UNAVAILABLE:
            return Unreachable(_REASONS.get(code, "it failed to answer: see its node's log"))
        details, where = (error.details() or "").lower(), ", ".join(map(str, self._addresses))
        if "certificate_verify_failed" in details:
            return NeedsPairing(
                f"another key answers at {where}: if it was reinstalled, remove it and pair again"
            )
        if any(sign in details for sign in ("socket closed", "reset by peer", "broken pipe")):
            return HungUp("it hung up: if that goes on, it has forgotten us, so pair again")
        return Absent(f"no node answers at {where}")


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

    def _explain(self, error: grpc.RpcError) -> MemspaceError:
        explained = super()._explain(error)
        if isinstance(explained, HungUp) and self.peer.member:
            return Absent("it hung up: it may have yet to hear of this device from another")
        return explained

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
