"""One Mount for each peer, over channels that stay warm. gRPC is loaded on the first call."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.outages import Outages
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState

if TYPE_CHECKING:
    from memspace.node.mesh.calls.stub import Stub
    from memspace.node.mesh.transports.seeking import SeekingChannel
    from memspace.privacy.redactor import Redactor


class Mounts:
    def __init__(self, state: MeshState, redactor: Callable[[], "Redactor"]) -> None:
        self._state = state
        self._redactor = redactor
        self._channels: dict[str, SeekingChannel] = {}
        self._lock = threading.Lock()
        self.outages = Outages(state.database)

    def live(self) -> list[Mount]:
        """Each asks its device, with all the time that it is given."""
        peers = self._state.peers.all()
        with self._lock:
            for fingerprint in self._channels.keys() - {peer.fingerprint for peer in peers}:
                del self._channels[fingerprint]  # it closes when its last call ends
        return [Mount(peer, self._state.peers, self._stub) for peer in peers]

    def close(self) -> None:
        with self._lock:
            while self._channels:
                self._channels.popitem()[1].close()

    def _stub(self, peer: Peer) -> "Stub":
        from memspace.node.mesh.calls.stub import Stub
        from memspace.node.mesh.transports.direct import Channel
        from memspace.node.mesh.transports.seeking import SeekingChannel

        state, dialled = self._state, partial(self.outages.note_pace, peer)
        connect = partial(Channel, state.home, state.identity, peer.certificate, dialled=dialled)
        with self._lock:
            channel = self._channels.get(peer.fingerprint)
            if channel is None or channel.addresses != peer.addresses:
                channel = self._channels[peer.fingerprint] = SeekingChannel(state, peer, connect)
        return Stub(channel, self._redactor())
