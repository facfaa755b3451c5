"""The node's one port: mutual TLS, then the door, then the methods."""

import errno
import socket
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.message import Message

from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.certificates import guest_identity
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.boundary import Boundary
from memspace.node.mesh.server.interceptor import AdmittedContext, Interceptor
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.server.threads import CallThreads
from memspace.node.mesh.wire.protocol import METHODS, SERVICE, Method
from memspace.node.mesh.wire.transport import SERVER_OPTIONS, grpc
from memspace.origin.errors import MemspaceError

MOST_CALLS = 8192
"""A last resort. It is each peer's own limit that keeps room for the others."""
_GRACE_SECONDS = 0.5


class Server:
    def __init__(
        self, state: MeshState, history: LocalHistory, caught_up: Callable[[], bool]
    ) -> None:
        from grpc_health.v1 import health, health_pb2, health_pb2_grpc

        self._state = state
        self._port = 0
        self._trusted: list[str] = []
        self._workers = CallThreads()
        service = Service(state, history, caught_up)
        handlers = {name: _handler(service, method) for name, method in METHODS.items()}
        self.grpc = grpc.server(
            self._workers,
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
            [Interceptor(Boundary(state, history), lambda: self._port)],
            SERVER_OPTIONS,
            MOST_CALLS,
        )
        checks = health.HealthServicer()
        checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checks, self.grpc)

    def start(self, listen: Address) -> Address:
        """Returns where it listens, which port 0 leaves to the system."""
        _try_binding(listen)
        self._trusted = self._to_trust()
        credentials = grpc.dynamic_ssl_server_credentials(
            self._tls(), self._changed_tls, require_client_authentication=True
        )
        try:
            self._port = self.grpc.add_secure_port(str(listen), credentials)
        except RuntimeError:
            raise _cannot_listen(listen, "it is in use") from None
        self.grpc.start()
        return Address(listen.host, self._port)

    def stop(self) -> None:
        self.grpc.stop(_GRACE_SECONDS).wait()
        self._workers.shutdown()

    def _to_trust(self) -> list[str]:
        guests = [guest_identity().certificate] if self._state.window.is_open() else []
        return self._state.peers.certificates() + guests

    def _changed_tls(self) -> Any:
        """gRPC asks before each new connection, one at a time. None means no change."""
        trusted, before = self._to_trust(), self._trusted
        self._trusted = trusted
        return None if trusted == before else self._tls()

    def _tls(self) -> grpc.ServerCertificateConfiguration:
        key, certificate = self._state.identity
        pair = key.encode(), certificate.encode()
        # Our own certificate keeps the bundle from being empty, which could mean "the defaults".
        bundle = "".join([certificate, *self._trusted])
        return grpc.ssl_server_certificate_configuration([pair], bundle.encode())


def _handler(service: Service, method: Method) -> Any:
    def respond(requests: Iterator[Message], context: AdmittedContext) -> Iterator[Message]:
        return service.respond(method, context.admitted, requests)

    return grpc.stream_stream_rpc_method_handler(respond, method.request.FromString)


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
