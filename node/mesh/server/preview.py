"""Lets the owner see what a peer sees: a mount whose calls meet our own door, with no network."""

from collections.abc import Generator, Iterator

from memspace.node.local.history import LocalHistory
from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.peers import Peer, Peers
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.boundary import Boundary, Call
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.wire.protocol import Method
from memspace.origin.origin import Workspace

_SPARE_SECONDS = 3.0
"""Loading the wire code takes time that a running node has already spent."""


def preview(state: MeshState, history: LocalHistory, peer: Peer) -> Mount:
    stub = Stub(_OwnBoundary(state, history, peer), history.redactor)
    return Mount(peer._replace(name=state.name), _Unrecorded(state.database), lambda _: stub)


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


class _Unrecorded(Peers):
    """A preview is no sighting of the peer, and what it lists is ours, not the peer's."""

    def saw(self, peer: Peer) -> None:
        pass

    def listing(self, peer: Peer) -> list[Workspace]:
        return []

    def keep_listing(self, peer: Peer, workspaces: list[Workspace]) -> list[Workspace]:
        return workspaces
