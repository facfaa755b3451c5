"""The node's one port: mutual TLS, then the boundary in front of every method, then the methods."""

import errno
import logging
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, unquote

from google.protobuf.message import DecodeError, Message
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.certificates import guest_identity
from memspace.node.mesh.devices.peers import fingerprint_of
from memspace.node.mesh.devices.receipts import Receipts
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.attending import Attendance
from memspace.node.mesh.server.boundary import AuthorisedCall, Boundary, Call, GrantWithdrawn
from memspace.node.mesh.server.limits import MOST_CALLS, Budget, CallThreads, OverLimit
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.server.relaying import NotAttending, Relaying
from memspace.node.mesh.transports.dialling import SERVER_OPTIONS, grpc
from memspace.node.mesh.wire import chunks, protocol
from memspace.node.mesh.wire.protocol import (
    PORT_KEY,
    RECEIPT_KEY,
    VERSION,
    VERSION_KEY,
    Malformed,
    Method,
)
from memspace.node.mesh.wire.relaying import ACCEPT, ATTEND, RELAY
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput, MemspaceError, Refused, StillImporting, place_of

log = logging.getLogger(__name__)

_GRACE_SECONDS = 0.5
_HEALTH = (protocol.HEALTH_CHECK, protocol.HEALTH_WATCH)
_RELAYING = (ATTEND, RELAY, ACCEPT)
_SERVED = {method.path: method for method in (*protocol.METHODS.values(), *_HEALTH, *_RELAYING)}


class _OtherVersion(Exception):
    pass


_STATUSES: dict[type[Exception], tuple[grpc.StatusCode, str]] = {
    Refused: (grpc.StatusCode.PERMISSION_DENIED, "refused"),
    GrantWithdrawn: (grpc.StatusCode.ABORTED, "a grant was withdrawn"),
    StillImporting: (grpc.StatusCode.OUT_OF_RANGE, "still importing"),
    OverLimit: (grpc.StatusCode.RESOURCE_EXHAUSTED, "over a limit"),
    NotAttending: (grpc.StatusCode.NOT_FOUND, "not attending"),
    BadInput: (grpc.StatusCode.INVALID_ARGUMENT, "bad request"),
    DecodeError: (grpc.StatusCode.INVALID_ARGUMENT, "bad request"),
    _OtherVersion: (grpc.StatusCode.FAILED_PRECONDITION, "another version of the protocol"),
    grpc.RpcError: (grpc.StatusCode.CANCELLED, "cancelled"),
}
"""All that a caller ever learns of a failure. An exception's own text may quote anything."""


class StandIn(Protocol):
    """What serves one ssh connection while no node runs."""

    def before(self, method: Method, deadline: float) -> None:
        """A call has been admitted, and is about to be answered."""

    def note_attending(self, fingerprints: list[str]) -> None: ...


class Server(grpc.GenericRpcHandler):
    def __init__(
        self,
        state: MeshState,
        history: LocalHistory,
        caught_up: Callable[[], bool],
        stand_in: StandIn | None = None,
    ) -> None:
        from grpc_health.v1.health import HealthServicer  # it imports gRPC, without our settings

        self._state = state
        self._port = 0
        self._trusted = ""
        self._boundary = Boundary(state, history)
        self._stand_in = stand_in
        note = stand_in.note_attending if stand_in else state.peers.set_attending
        self._relaying = Relaying(state, note)
        self.attendance = Attendance(state)
        self._receipts = Receipts(state)
        self._budgets: dict[str, Budget] = {}  # TLS lets no unknown key get this far
        self._service = Service(state, history, caught_up, is_alone=stand_in is None)
        self._health = HealthServicer()
        self._health.set(protocol.SERVICE.full_name, HealthCheckResponse.SERVING)
        self._workers = CallThreads()
        self._grpc = grpc.server(self._workers, [self], None, SERVER_OPTIONS, MOST_CALLS)

    def start(self, listen: Address) -> Address:
        """Returns where it listens, which port 0 leaves to the system."""
        _try_binding(listen)
        try:
            self._port = self._grpc.add_secure_port(str(listen), self._credentials())
        except RuntimeError:
            raise _cannot_listen(listen, "it is in use") from None
        self._grpc.start()
        return Address(listen.host, self._port)

    def start_private(self, path: Path) -> None:
        """On a Unix socket, and on no port."""
        self._grpc.add_secure_port(f"unix:{quote(str(path))}", self._credentials())
        self._grpc.start()

    def _credentials(self) -> grpc.ServerCredentials:
        return grpc.dynamic_ssl_server_credentials(
            self._changed_tls(), self._changed_tls, require_client_authentication=True
        )

    def stop(self) -> None:
        self._grpc.stop(_GRACE_SECONDS).wait()
        self._workers.shutdown()

    def _changed_tls(self) -> Any:
        """gRPC asks before each new connection, one at a time. None means no change."""
        key, certificate = self._state.identity
        guests = [guest_identity().certificate] if self._state.window.is_open() else []
        # Our own certificate keeps the bundle from being empty, which could mean "the defaults".
        trusted = "".join([certificate, *self._state.peers.certificates(), *guests])
        if trusted == self._trusted:
            return None
        self._trusted, pair = trusted, (key.encode(), certificate.encode())
        return grpc.ssl_server_certificate_configuration([pair], trusted.encode())

    def service(self, handler_call_details: Any) -> Any:
        """Every method is served as a stream of bytes both ways, which is the same on the wire.

        So a stranger is turned away before a byte of its request is awaited or parsed.
        """
        method = _SERVED.get(handler_call_details.method)
        return method and grpc.stream_stream_rpc_method_handler(partial(self._serve, method))

    def _serve(self, method: Method, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
        def respond(caller: AuthorisedCall) -> Iterable[Message]:
            if method not in _HEALTH:
                if self._stand_in:
                    self._stand_in.before(method, caller.call.deadline)
                return self._service.respond(method, requests, caller)
            request = HealthCheckRequest.FromString(next(requests, b""))
            result: Any = getattr(self._health, method.name)(request, context)
            return result if method.reply_streams else [result]

        try:
            call = self._call(method.path, context)
            if method in _RELAYING:
                yield from self._relaying.serve(method, call.fingerprint, requests, context)
                return
            metadata: dict[str, Any] = dict(context.invocation_metadata())
            receipt = self._receipts.exchange(call.fingerprint, metadata.get(RECEIPT_KEY))
            is_short = method in _HEALTH or method.request_streams
            held = None if is_short else metadata.get(chunks.CHUNKS_KEY)
            headers = {RECEIPT_KEY: receipt, chunks.CHUNKS_KEY: held and "1"}
            if sent := [(key, value) for key, value in headers.items() if value]:
                context.send_initial_metadata(sent)
            replies = self._boundary.serve(call, respond)
            budget = self._budgets.setdefault(call.fingerprint, Budget(call.fingerprint))
            with closing(budget.serve(call.path, call.deadline, replies)) as whole:
                yield from chunks.cut(method, whole, held) if held else whole
            return
        except Exception as error:
            code, text = _status_for(error, method.path)
        context.set_trailing_metadata(((VERSION_KEY, str(VERSION)),))
        context.abort(code, text)

    def _call(self, path: str, context: grpc.ServicerContext) -> Call:
        leaf: Any = next(iter(context.auth_context().get("x509_pem_cert", ())), None)
        if leaf is None:
            raise Refused
        metadata: dict[str, Any] = dict(context.invocation_metadata())
        if metadata.get(VERSION_KEY, str(VERSION)) != str(VERSION):
            raise _OtherVersion
        key = fingerprint_of(leaf.decode())
        address = self._node_address(key, context.peer(), metadata.get(PORT_KEY, ""))
        return Call(path, key, time.monotonic() + context.time_remaining(), address)

    def _node_address(self, key: str, remote_end: str, port: str) -> Address | None:
        """The host is the connection's own, so that a peer cannot point us at a third machine."""
        try:
            source = Address.parse(unquote(remote_end.partition(":")[2]))
            host, number = ip_address(source.host), int(port)
        except ValueError:
            return None
        if isinstance(host, IPv6Address):
            host = host.ipv4_mapped or host
        if self.attendance.is_piped(Address(str(host), source.port)):
            return None
        self.attendance.note_dialled_by(key)
        through_tunnel = host.is_loopback and number == self._port
        return Address(str(host), number) if 0 < number < 65536 and not through_tunnel else None


def _try_binding(listen: Address) -> None:
    """gRPC does not say why it cannot bind, and settles for IPv6 alone when IPv4 is taken."""
    try:
        family, _, _, _, place = socket.getaddrinfo(*listen, type=socket.SOCK_STREAM)[0]
        socket.create_server(place[:2], family=family).close()
    except (OSError, UnicodeError) as error:
        reasons = {errno.EADDRINUSE: "it is in use", errno.EACCES: "that port needs privileges"}
        reason = reasons.get(getattr(error, "errno", 0), "this machine has no such address")
        raise _cannot_listen(listen, reason) from None


def _cannot_listen(listen: Address, reason: str) -> MemspaceError:
    return MemspaceError(f"Cannot listen on {listen}: {reason}. Choose another with --listen.")


def _status_for(error: Exception, path: str) -> tuple[grpc.StatusCode, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status
    log.error("%s failed: %s", path, error if isinstance(error, Malformed) else place_of(error))
    return grpc.StatusCode.INTERNAL, "failed"
