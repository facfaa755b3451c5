"""The ways to a device besides its port."""

import socket
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import quote

from memspace.node.mesh.devices.peers import Certificate, Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.transports import frames
from memspace.node.mesh.transports.dialling import dial, pinned_channel
from memspace.node.mesh.transports.pipes import Route
from memspace.node.mesh.transports.race import Race
from memspace.node.mesh.transports.ssh import ssh_route
from memspace.node.mesh.wire.relaying import RELAY, frame
from memspace.node.system.address import Address, own_end
from memspace.node.system.running import attended_socket, listening_node
from memspace.origin.errors import Absent, MemspaceError

CALLED_BACK = "called back"
_HUB_SECONDS = 3.5


def own_routes(state: MeshState, peer: Peer) -> list[Route]:
    """Those that need no other node's help. A device that has one is attended, even a guest."""
    return [ssh_route(state, address) for address in peer.logins]


def all_routes(state: MeshState, peer: Peer) -> list[Route]:
    routes = own_routes(state, peer)
    if state.peers.attends(peer) and (node := listening_node(state.home)):
        holder: Address | Path | None = own_end(Address(node.host, node.port))
    else:
        holder = attended_socket(state.home, peer.fingerprint)
    if holder:
        routes.append(Route(CALLED_BACK, partial(_call_back, state, holder, peer), relayed=True))
    for hub in state.peers.hubs() if peer.member else ():
        if hub.fingerprint != peer.fingerprint:
            to_hub = own_routes(state, hub)
            patience = max((route.patience for route in to_hub), default=0.0)
            through = partial(_through, state, hub, to_hub, peer)
            routes.append(Route(f"through {hub.name}", through, patience, relayed=True))
    return routes


def _through(
    state: MeshState, hub: Peer, routes: list[Route], peer: Peer, near: socket.socket
) -> None:
    with closing(Race(state.identity, hub.certificate, hub.addresses, routes)) as race:
        try:
            _, channel = race.winner(race.began + max(_HUB_SECONDS, race.patience))
        except MemspaceError as error:
            raise Absent(f"the hub cannot be reached ({error})") from None
    with channel:
        frames.carry(channel, RELAY, frame(device=peer.fingerprint), near)


def _call_back(state: MeshState, holder: Address | Path, peer: Peer, near: socket.socket) -> None:
    """The stream that the peer has left open is held by our own node, or by `node stdio`."""
    identity = state.identity
    own = Certificate(identity.fingerprint, identity.certificate, _tls_name(identity.certificate))
    if isinstance(holder, Path):
        channel = pinned_channel(identity, own, f"unix:{quote(str(holder))}")
    else:
        channel = dial(identity, own, [holder], time.monotonic() + _HUB_SECONDS)
    with channel:
        frames.carry(channel, RELAY, frame(device=peer.fingerprint), near)


def _tls_name(pem: str) -> str:
    from memspace.node.mesh.devices.certificates import accept

    return accept(pem.encode()).tls_name
