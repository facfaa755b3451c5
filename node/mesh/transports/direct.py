"""Carries bytes to one peer over pinned mutual TLS, and says in plain words why it could not.

Import gRPC from here, with the settings that keep it quiet, direct and bounded.
"""

import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, TypeVar, cast

from memspace.node.mesh.devices.peers import Certificate, Identity, Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.lookup import ask_each, find_again, may_look_for
from memspace.node.mesh.wire.protocol import PORT_KEY, RECEIPT_KEY, VERSION, VERSION_KEY, Method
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

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or each failed handshake prints a line

import grpc as grpc

T = TypeVar("T")

LONGEST_STREAM_SECONDS = 600.0
LONGEST_PAUSE_SECONDS = 15.0
LARGEST_REQUEST = 1 << 20
LARGEST_REPLY = 80 << 20
"""For one message. A part is never split, and may be 16 million characters of four bytes."""

_KEEPALIVE: list[tuple[str, int | str]] = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
]
CHANNEL_OPTIONS = [
    *_KEEPALIVE,
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit an old one's back-off
    ("grpc.min_reconnect_backoff_ms", 3000),  # in effect, how long a connection may take
    ("grpc.max_receive_message_length", LARGEST_REPLY),
]
SERVER_OPTIONS = [
    *_KEEPALIVE,
    ("grpc.so_reuseport", 0),  # or two nodes would share a port in silence
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ("grpc.http2.bdp_probe", 0),  # requests are small, and each would be followed by a ping
    ("grpc.max_concurrent_streams", 128),  # a connection's further calls queue at the caller's end
    ("grpc.max_connection_idle_ms", 600_000),
    ("grpc.max_receive_message_length", LARGEST_REQUEST),
]

_LONGEST_RECEIPT = 64
_CLOSED = "the connection to it was closed: ask again"
_TIMED_OUT = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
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
    def __init__(
        self, home: Home, identity: Identity, peer: Certificate, addresses: Sequence[Address]
    ) -> None:
        self._home = home
        self._identity = identity
        self._certificate = peer
        self._addresses = tuple(addresses)
        self._warm: grpc.Channel | None = None
        self._closed = False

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
        """The first reply is due by the deadline; later ones may take longer while they flow."""

        def ask(channel: grpc.Channel, end: float) -> tuple[Any, bytes | None]:
            metadata, left = self._metadata(), end - time.monotonic()
            start: Any = channel.stream_stream if method.request_streams else channel.unary_stream
            timeout = left if method.request_streams else LONGEST_STREAM_SECONDS
            replies = start(method.path)(requests, timeout, metadata)
            first = _next_within(replies, left)
            self._heard(replies)
            return replies, first

        replies, reply = self._begin(ask, deadline)
        try:
            while reply is not None:
                yield reply
                reply = _next_within(replies, LONGEST_PAUSE_SECONDS)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        finally:
            replies.cancel()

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
                try:
                    return ask(warm, deadline)
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.UNAVAILABLE:
                        raise
            return ask(self._dial(deadline), deadline)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        except ValueError:  # how gRPC says that another thread has just closed the channel
            raise Unreachable(_CLOSED) from None

    def _dial(self, deadline: float) -> grpc.Channel:
        if not self._addresses:
            raise Absent("no address is known yet: start its node with `memspace node start`")
        pems = (pem.encode() for pem in (self._certificate.pem, *self._identity))
        options = [*CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", self._certificate.tls_name)]
        target = _target(self._addresses, deadline)
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*pems), options)
        self._warm = channel
        return channel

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
        stall = _alarm(min(_STALL_SECONDS, (deadline - began) / 3), self._look)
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


def _target(addresses: Sequence[Address], deadline: float) -> str:
    """Names go to the system's resolver, which knows `.local` and VPN names but has no timeout."""
    if all(map(_is_numeric, addresses)):
        numeric = list(addresses)
    else:
        found = ask_each(addresses, _resolve, deadline)
        numeric = list(dict.fromkeys(one for given in addresses for one in found.get(given, [])))
    if not numeric:
        raise Absent(f"cannot look up {', '.join(address.host for address in addresses)}")
    if not any(":" in address.host for address in numeric):
        return f"ipv4:{','.join(map(str, numeric))}"
    mapped = (Address(host if ":" in host else f"::ffff:{host}", port) for host, port in numeric)
    return f"ipv6:{','.join(map(str, mapped))}".replace("%", "%25")


def _resolve(address: Address) -> list[Address]:
    if _is_numeric(address):
        return [address]
    with suppress(OSError, UnicodeError):
        entries = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        return [Address(str(entry[4][0]), address.port) for entry in entries]
    return []


def _is_numeric(address: Address) -> bool:
    with suppress(ValueError):
        return bool(ip_address(address.host))
    return False


def _next_within(replies: Any, seconds: float) -> bytes | None:
    alarm = _alarm(seconds, replies.cancel)
    try:
        return next(replies, None)
    finally:
        alarm.cancel()


def _alarm(seconds: float, ring: Callable[[], object]) -> threading.Timer:
    timer = threading.Timer(seconds, ring)
    timer.daemon = True
    timer.start()
    return timer
