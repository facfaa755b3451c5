"""Lets the owner see what a peer sees: calls that meet our own boundary, with no network."""

from collections.abc import Generator, Iterator, Sequence

from memspace.node.local.history import LocalHistory
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.boundary import Boundary, Call
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.wire.protocol import Method
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import R, Request

_SPARE_SECONDS = 3.0
"""Loading the wire code takes time that a running node has already spent."""


class Preview:
    kind: OriginKind = "remote"
    known: Sequence[Workspace] = ()

    def __init__(self, state: MeshState, history: LocalHistory, peer: Peer) -> None:
        self.device = state.name
        self._stub = Stub(_OwnBoundary(state, history, peer), history.redactor)

    def ask(self, request: Request[R], deadline: float) -> R:
        return self._stub.ask(self.device, request, deadline)


class _OwnBoundary:
    def __init__(self, state: MeshState, history: LocalHistory, peer: Peer) -> None:
        self._boundary = Boundary(state, history)
        self._service = Service(state, history, caught_up=lambda: True)
        self._peer = peer

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        (reply,) = self.stream(method, request, deadline)
        return reply

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        call = Call(method.path, self._peer.fingerprint, deadline + _SPARE_SECONDS, preview=True)
        data = [requests] if isinstance(requests, bytes) else requests
        messages = map(method.request.FromString, data)
        yield from self._boundary.serve(
            call, lambda to: self._service.respond(method, to, messages)
        )
