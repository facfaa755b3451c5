"""Calls a peer's methods with domain values: redacted on the way out, checked on the way in."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Protocol, TypeVar

from memspace.node.mesh.wire.convert import from_message, parse, to_message
from memspace.node.mesh.wire.outgoing import redacted_bytes
from memspace.node.mesh.wire.protocol import HEALTH_CHECK, METHODS, Malformed, Method
from memspace.origin.errors import Unreachable
from memspace.privacy.redactor import Redactor

T = TypeVar("T")

LARGEST_ANSWER = 16 << 20
LARGEST_STREAM = 2 << 30


class RpcChannel(Protocol):
    """Takes a request to a node's door. Raises Unreachable or Refused."""

    def call(self, method: Method, request: bytes, deadline: float) -> bytes: ...

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]: ...


class Stub:
    def __init__(self, carrier: RpcChannel, redactor: Redactor) -> None:
        self._carrier = carrier
        self.redactor = redactor

    def ping(self, deadline: float) -> None:
        """The cheapest call there is, so that its time is the link's and not the work's."""
        self._carrier.call(HEALTH_CHECK, b"", deadline)

    def call(self, name: str, request: object, reply_type: type[T], deadline: float) -> T:
        method = METHODS[name]
        data = self._carrier.call(method, self._write(method, request), deadline)
        if len(data or b"") > LARGEST_ANSWER:
            raise Unreachable("its reply is too large")
        return _read(method, data, reply_type)

    def stream(
        self, name: str, request: object, reply_type: type[T], deadline: float
    ) -> Generator[T]:
        """At least one reply. Where the method takes many requests, `request` is an iterator."""
        method = METHODS[name]
        requests = (
            (self._write(method, one) for one in request)
            if isinstance(request, Iterator)
            else self._write(method, request)
        )
        received, answered = 0, False
        with closing(self._carrier.stream(method, requests, deadline)) as replies:
            for data in replies:
                received, answered = received + len(data), True
                if received > LARGEST_STREAM:
                    raise Unreachable("its reply is too large: ask for a part of it")
                yield _read(method, data, reply_type)
        if not answered:
            raise Unreachable("its reply was empty")

    def _write(self, method: Method, request: object) -> bytes:
        return redacted_bytes(to_message(request, method.request), self.redactor)


def _read(method: Method, data: bytes | None, reply_type: type[T]) -> T:
    """gRPC gives None for a call that succeeded without a message."""
    if data is None:
        raise Unreachable("its reply was empty")
    try:
        return from_message(parse(data, method.reply), reply_type)
    except Malformed as fault:
        raise Unreachable(f"its reply made no sense: {fault}") from None
