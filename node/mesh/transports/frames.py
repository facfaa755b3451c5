"""Carries a connection's bytes in the frames of a Relay or an Accept call."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from memspace.node.mesh.transports.dialling import grpc
from memspace.node.mesh.transports.pipes import READ_SIZE
from memspace.node.mesh.wire.protocol import Malformed, Method
from memspace.node.mesh.wire.relaying import frame, read_frame
from memspace.origin.errors import Absent

_REASONS = {
    grpc.StatusCode.NOT_FOUND: "its node is not connected there",
    grpc.StatusCode.PERMISSION_DENIED: "that does not relay between these two devices",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "this device has too many connections there",
    grpc.StatusCode.UNIMPLEMENTED: "that cannot relay: upgrade memspace there",
}


def carry(
    channel: grpc.Channel,
    method: Method,
    opening: bytes,
    near: socket.socket,
    heard: Callable[[], None] = lambda: None,
) -> None:
    """Until either end closes. The caller must then shut the socket."""

    def outgoing() -> Iterator[bytes]:
        yield opening
        with suppress(OSError):
            while data := near.recv(READ_SIZE):
                yield frame(data=data)

    start: Any = channel.stream_stream(method.path)
    call = start(outgoing())
    try:
        with suppress(OSError):
            for message in call:
                heard()
                near.sendall(read_frame(message).data)
    except grpc.RpcError as error:
        raise Absent(_REASONS.get(error.code(), "the relayed connection broke")) from None
    except Malformed:
        raise Absent("what it relayed made no sense") from None
    finally:
        call.cancel()
