"""Short looks around the LAN, for commands. They need no node, and announce nothing."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState

if TYPE_CHECKING:
    from memspace.node.mesh.discovery.mdns import Announcement

LOOK_SECONDS = 2.0
"""Nodes answer within 0.2 s as a rule, but mDNS lets them hold an answer back for over 1 s."""

_GLANCE_SECONDS = 0.4
_PROBE_SECONDS = 1.0


def nearby(state: MeshState, seconds: float) -> Generator["Announcement"]:
    """Other nodes as they are heard, on the interfaces that this home's node listens on."""
    from memspace.node.mesh.discovery.interfaces import links
    from memspace.node.mesh.discovery.mdns import FAULTS, Mdns

    usable = links(state.listen_address.host)
    if not usable:
        return
    try:
        mdns = Mdns(usable, hurried=True)
    except FAULTS:
        return
    seen = set()
    with closing(mdns):
        for announcement in mdns.heard(time.monotonic() + seconds):
            if announcement not in seen and not announcement.is_from(state.identity.fingerprint):
                seen.add(announcement)
                yield announcement


def may_look_for(state: MeshState, peer: Peer) -> bool:
    """A peer on loopback alone is on this machine or behind a tunnel, so the LAN cannot help."""
    return not all(address.is_loopback for address in peer.addresses) and state.discovers


def find_again(state: MeshState, peer: Peer) -> Peer | None:
    """Look for a peer that does not answer. Returns it with its new address, if it has moved."""
    if not may_look_for(state, peer):
        return None
    with closing(nearby(state, _GLANCE_SECONDS)) as announcements:
        for announcement in announcements:
            if moved := follow(state, peer, announcement):
                return moved
    return None


def follow(state: MeshState, peer: Peer, announcement: "Announcement") -> Peer | None:
    """Learn an announced address, if the peer proves its key there and nowhere that we know.

    The proof alone would not do: a forger can pass a handshake on to the real device, and so push
    out a working address with ones that it then lets die.
    """
    from memspace.node.mesh.discovery.probes import certificates_at

    if not announcement.is_from(peer.fingerprint) or {*announcement.addresses} <= {*peer.addresses}:
        return None
    proven = certificates_at(
        [*peer.addresses, *announcement.addresses],
        lambda fingerprint: fingerprint == peer.fingerprint,
        time.monotonic() + _PROBE_SECONDS,
    )
    if not proven or proven.keys() & peer.addresses:
        return None
    state.peers.moved(peer, next(iter(proven)))
    return state.peers.by_fingerprint(peer.fingerprint)
