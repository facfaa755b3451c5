"""Carries bytes to one peer over pinned mutual TLS, and says in plain words why it could not."""

import socket
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from typing import Any

from memspace.node.mesh.calls.outages import Silent
from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.identity import Certificate, Identity
from memspace.node.mesh.wire.protocol import PORT_KEY, VERSION, VERSION_KEY, Method
from memspace.node.mesh.wire.transport import CHANNEL_OPTIONS, grpc
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node
from memspace.origin.errors import Absent, MemspaceError, NeedsPairing, Refused, Unreachable

_GRACE_SECONDS = 0.3
"""How long a slow host name may hold up addresses that are ready."""


def target_for(addresses: Sequence[Address], deadline: float) -> str:
    numeric = _resolve(addresses, deadline)
    if not numeric:
        raise Absent(f"cannot look up {', '.join(address.host for address in addresses)}")
    if not any(":" in address.host for address in numeric):
        return f"ipv4:{','.join(map(str, numeric))}"
    mapped = (Address(host if ":" in host else f"::ffff:{host}", port) for host, port in numeric)
    return f"ipv6:{','.join(map(str, mapped))}".replace("%", "%25")


def _resolve(addresses: Sequence[Address], deadline: float) -> list[Address]:
    """By the system's resolver, which knows `.local` and VPN names but takes no timeout."""
    found = {address: [address] for address in addresses if _is_numeric(address.host)}

    def look_up(address: Address) -> None:
        with suppress(OSError, UnicodeError):
            entries = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
            found[address] = [Address(str(entry[4][0]), address.port) for entry in entries]

    names = [address for address in addresses if address not in found]
    threads = [threading.Thread(target=look_up, args=(name,), daemon=True) for name in names]
    grace = min(deadline, time.monotonic() + _GRACE_SECONDS)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, (grace if found else deadline) - time.monotonic()))
    return list(dict.fromkeys(one for address in addresses for one in found.get(address, [])))


def _is_numeric(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


LONGEST_STREAM_SECONDS = 600.0
LONGEST_PAUSE_SECONDS = 15.0

_TIMED_OUT = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_REASONS = {
    grpc.StatusCode.RESOURCE_EXHAUSTED: "it is too busy, or its reply is too large",
    grpc.StatusCode.INVALID_ARGUMENT: "it could not use the request",
    grpc.StatusCode.UNIMPLEMENTED: "it does not know this request: upgrade memspace there",
    grpc.StatusCode.ABORTED: "what it shares changed while it answered: ask again",
}


class HungUp(NeedsPairing):
    """It proved who it is and then dropped the connection: how TLS turns a stranger away."""


class Channel:
    def __init__(
        self,
        home: Home,
        identity: Identity,
        peer: Certificate,
        addresses: Sequence[Address],
        dialled: Callable[[float], None] = lambda _: None,
    ) -> None:
        """`dialled` is told the seconds that a call took, when it had to connect first."""
        self._dialled = dialled
        self.addresses = tuple(addresses)
        self._home = home
        self._identity = identity
        self._peer = peer
        self._warm: grpc.Channel | None = None

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        def ask(channel: grpc.Channel) -> bytes:
            metadata = self._metadata()
            with _unless_closed():
                rpc: Any = channel.unary_unary(method.path)
                reply: bytes = rpc(request, deadline - time.monotonic(), metadata)
            return reply

        if (warm := self._warm) is not None:
            try:
                return ask(warm)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:  # else it may have just restarted
                    raise self._explain(error) from None
        started = time.monotonic()
        try:
            reply = ask(self._dial(deadline))
        except grpc.RpcError as error:
            raise self._explain(error) from None
        self._dialled(time.monotonic() - started)
        return reply

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        """The first reply is due by the deadline; later ones may take longer while they flow."""
        answered = False
        if (warm := self._warm) is not None:
            try:
                with closing(self._stream(warm, method, requests, deadline)) as replies:
                    for reply in replies:
                        answered = True
                        yield reply
                return
            except grpc.RpcError as error:
                restarted = error.code() == grpc.StatusCode.UNAVAILABLE
                if answered or method.request_streams or not restarted:
                    raise self._explain(error) from None
        try:
            yield from self._stream(self._dial(deadline), method, requests, deadline)
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _stream(
        self,
        channel: grpc.Channel,
        method: Method,
        requests: bytes | Iterator[bytes],
        deadline: float,
    ) -> Generator[bytes]:
        start: Any = channel.stream_stream if method.request_streams else channel.unary_stream
        timeout = deadline - time.monotonic() if method.request_streams else LONGEST_STREAM_SECONDS
        metadata = self._metadata()
        with _unless_closed():
            replies = start(method.path)(requests, timeout, metadata)
        try:
            patience = deadline - time.monotonic()
            while (reply := _next_within(replies, patience)) is not None:
                yield reply
                patience = LONGEST_PAUSE_SECONDS
        finally:
            replies.cancel()

    def close(self) -> None:
        warm, self._warm = self._warm, None
        if warm is not None:
            warm.close()

    def _dial(self, deadline: float) -> grpc.Channel:
        if not self.addresses:
            raise Absent("no address is known yet: start its node with `memspace node run`")
        credentials = grpc.ssl_channel_credentials(
            self._peer.pem.encode(),
            self._identity.key.encode(),
            self._identity.certificate.encode(),
        )
        options = [*CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", self._peer.tls_name)]
        channel = grpc.secure_channel(target_for(self.addresses, deadline), credentials, options)
        self._warm = channel
        return channel

    def _metadata(self) -> list[tuple[str, str]]:
        node = listening_node(self._home)
        return [(VERSION_KEY, str(VERSION)), *([(PORT_KEY, str(node.port))] if node else [])]

    def _explain(self, error: grpc.RpcError) -> MemspaceError:
        """In our own words: the details may be the peer's."""
        code = error.code()
        if code == grpc.StatusCode.PERMISSION_DENIED:
            return Refused("it has removed this device: pair again")
        if code == grpc.StatusCode.FAILED_PRECONDITION:
            return Unreachable(_version_advice(error))
        # The next call dials afresh, with no back-off. This one closes when its last call ends.
        self._warm = None
        if code in _TIMED_OUT:
            return Silent("no answer in time")
        if code != grpc.StatusCode.UNAVAILABLE:
            return Unreachable(_REASONS.get(code, "it failed to answer: see its node's log"))
        details, where = (error.details() or "").lower(), ", ".join(map(str, self.addresses))
        if "certificate_verify_failed" in details:
            return NeedsPairing(
                f"another key answers at {where}: if it was reinstalled, remove it and pair again"
            )
        if any(sign in details for sign in ("socket closed", "reset by peer", "broken pipe")):
            return HungUp("it hung up: if that goes on, it has forgotten us, so pair again")
        return Absent(f"no node answers at {where}")


@contextmanager
def _unless_closed() -> Iterator[None]:
    """gRPC raises ValueError for a call on a channel that another thread has just closed."""
    try:
        yield
    except ValueError:
        raise Unreachable("the connection to it was closed: ask again") from None


def _next_within(replies: Any, seconds: float) -> bytes | None:
    alarm = threading.Timer(seconds, replies.cancel)
    alarm.daemon = True
    alarm.start()
    try:
        return next(replies, None)
    finally:
        alarm.cancel()


def _version_advice(error: grpc.RpcError) -> str:
    trailers: Any = error.trailing_metadata() or ()
    theirs = str(dict(trailers).get(VERSION_KEY, ""))[:9]
    side = "here" if theirs.isdecimal() and int(theirs) > VERSION else "there"
    return f"it speaks another version of the protocol: upgrade memspace {side}"
