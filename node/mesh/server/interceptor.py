"""Puts the door in front of every method of a gRPC server, whoever registered it."""

import logging
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from ipaddress import IPv6Address, ip_address
from typing import Any
from urllib.parse import unquote

from google.protobuf.message import DecodeError, Message

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.identity import fingerprint_of
from memspace.node.mesh.server.boundary import AuthorisedCall, Boundary, Call, GrantWithdrawn
from memspace.node.mesh.server.limits import Limits, OverLimit
from memspace.node.mesh.wire.protocol import PORT_KEY, VERSION, VERSION_KEY, Malformed
from memspace.node.mesh.wire.transport import grpc
from memspace.origin.errors import BadInput, Refused

log = logging.getLogger(__name__)


class _OtherVersion(Exception):
    pass


_STATUSES: dict[type[Exception], tuple[grpc.StatusCode, str]] = {
    Refused: (grpc.StatusCode.PERMISSION_DENIED, "refused"),
    GrantWithdrawn: (grpc.StatusCode.ABORTED, "a grant was withdrawn"),
    OverLimit: (grpc.StatusCode.RESOURCE_EXHAUSTED, "over a limit"),
    BadInput: (grpc.StatusCode.INVALID_ARGUMENT, "bad request"),
    DecodeError: (grpc.StatusCode.INVALID_ARGUMENT, "bad request"),
    _OtherVersion: (grpc.StatusCode.FAILED_PRECONDITION, "another version of the protocol"),
    grpc.RpcError: (grpc.StatusCode.CANCELLED, "cancelled"),
}
"""All that a caller ever learns of a failure. An exception's own text may quote anything."""


class AdmittedContext:
    """The gRPC context, and what the door decided."""

    def __init__(self, context: grpc.ServicerContext, admitted: AuthorisedCall) -> None:
        self._context = context
        self.admitted = admitted

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


class Interceptor(grpc.ServerInterceptor):
    def __init__(self, boundary: Boundary, own_port: Callable[[], int]) -> None:
        self._boundary = boundary
        self._own_port = own_port
        self._limits = Limits()

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        """Every method is served as a stream of bytes both ways, which is the same on the wire.

        So a stranger is turned away before a byte of its request is awaited or parsed.
        """
        handler, path = continuation(handler_call_details), handler_call_details.method
        if handler is None:
            return None

        def guarded(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            try:
                call = self._call(path, context)
                replies = self._boundary.serve(
                    call,
                    lambda admitted: _run(handler, requests, AdmittedContext(context, admitted)),
                )
                yield from self._limits.serve(call.fingerprint, path, call.deadline, replies)
                return
            except Exception as error:
                code, text = _status_for(error, path)
            context.set_trailing_metadata(((VERSION_KEY, str(VERSION)),))
            context.abort(code, text)

        return grpc.stream_stream_rpc_method_handler(guarded)

    def _call(self, path: str, context: grpc.ServicerContext) -> Call:
        leaf: Any = next(iter(context.auth_context().get("x509_pem_cert", ())), None)
        if leaf is None:
            raise Refused
        metadata: dict[str, Any] = dict(context.invocation_metadata())
        if metadata.get(VERSION_KEY, str(VERSION)) != str(VERSION):
            raise _OtherVersion
        return Call(
            path,
            fingerprint_of(leaf.decode()),
            time.monotonic() + context.time_remaining(),
            self._node_address(context.peer(), metadata.get(PORT_KEY, "")),
        )

    def _node_address(self, remote_end: str, port: str) -> Address | None:
        """The host is the connection's own, so that a peer cannot point us at a third machine."""
        try:
            host = ip_address(Address.parse(unquote(remote_end.partition(":")[2])).host)
            number = int(port)
        except ValueError:
            return None
        if isinstance(host, IPv6Address):
            host = host.ipv4_mapped or host
        through_tunnel = host.is_loopback and number == self._own_port()
        return Address(str(host), number) if 0 < number < 65536 and not through_tunnel else None


def _run(handler: Any, data: Iterator[bytes], context: AdmittedContext) -> Iterable[Message]:
    behaviour = (
        handler.unary_unary or handler.unary_stream or handler.stream_unary or handler.stream_stream
    )
    requests = map(handler.request_deserializer, data)
    request = requests if handler.request_streaming else next(requests, None)
    if request is None:
        raise BadInput
    result: Any = behaviour(request, context)
    replies: Iterable[Message] = result if handler.response_streaming else [result]
    return replies


def _status_for(error: Exception, path: str) -> tuple[grpc.StatusCode, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = error if isinstance(error, Malformed) else type(error).__name__
    log.error("%s failed: %s at %s:%s", path, cause, place.filename, place.lineno)
    return grpc.StatusCode.INTERNAL, "failed"
