"""Where devices are: looking around the LAN, announcing this node, and proving an address."""

import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar

from memspace.node.mesh.devices.peers import Peer, fingerprint_of
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.address import Address

if TYPE_CHECKING:  # zeroconf is slow to import, and most calls need no look
    from memspace.node.mesh.discovery.mdns import Announcement, Link

T = TypeVar("T")

_GLANCE_SECONDS = 0.4
_PROBE_SECONDS = 1.0
_POLL_SECONDS = 1.0
_GRACE_SECONDS = 0.3
"""How long the other addresses are waited for once one has answered."""


def nearby(state: MeshState, seconds: float) -> Generator["Announcement"]:
    """Other nodes as they are heard, on the interfaces that this home's node listens on."""
    from memspace.node.mesh.discovery.mdns import FAULTS, Mdns, links

    seen = set()
    if usable := links(state.listen_address.host):
        with suppress(*FAULTS), closing(Mdns(usable, hurried=True)) as mdns:
            for heard in mdns.heard(time.monotonic() + seconds):
                if heard not in seen and not heard.is_from(state.identity.fingerprint):
                    seen.add(heard)
                    yield heard


def announce(state: MeshState, address: Address) -> Generator[float]:
    """A node's chore: say where it listens, and follow peers that move, until its links change."""
    from memspace.node.mesh.discovery.mdns import KEY_LENGTH, Announcement, Mdns

    links, name = situation = _situation(state, address)
    if not links:
        yield _POLL_SECONDS
        return
    addresses = tuple(Address(link.host, address.port) for link in links)
    with closing(Mdns(links)) as mdns:
        mdns.announce(Announcement(state.identity.fingerprint[:KEY_LENGTH], addresses, name))
        while _situation(state, address) == situation:
            for announcement in mdns.heard(time.monotonic() + _POLL_SECONDS):
                for peer in state.peers.all():
                    follow(state, peer, announcement)
            yield 0


def _situation(state: MeshState, address: Address) -> tuple[list["Link"], str | None]:
    """The links to announce on, and the name to give."""
    from memspace.node.mesh.discovery.mdns import links

    every = links(address.host)
    outward = [link for link in every if not link.address.is_loopback]
    return outward or every, state.name if state.window.awaits_words() else None


def may_look_for(state: MeshState, peer: Peer) -> bool:
    """A peer on loopback alone is on this machine or behind ssh, so the LAN cannot help."""
    return not all(address.is_loopback for address in peer.addresses) and state.discovers


def find_again(state: MeshState, peer: Peer) -> Peer | None:
    """Look for a peer that does not answer. Returns it with its new address, if it has moved."""
    if not may_look_for(state, peer):
        return None
    with closing(nearby(state, _GLANCE_SECONDS)) as announcements:
        return next(filter(None, (follow(state, peer, each) for each in announcements)), None)


def follow(state: MeshState, peer: Peer, announcement: "Announcement") -> Peer | None:
    """Learn an announced address, if the peer proves its key there and nowhere that we know.

    The proof alone would not do: a forger can pass a handshake on to the real device, and so push
    out a working address with ones that it then lets die.
    """
    if not announcement.is_from(peer.fingerprint) or {*announcement.addresses} <= {*peer.addresses}:
        return None
    addresses = [*peer.addresses, *announcement.addresses]
    proven = certificates_at(addresses, peer.fingerprint.__eq__, _PROBE_SECONDS)
    if not proven or proven.keys() & peer.addresses:
        return None
    state.peers.moved(peer, next(iter(proven)))
    return state.peers.by_fingerprint(peer.fingerprint)


def certificates_at(
    addresses: Iterable[Address], wanted: Callable[[str], bool], seconds: float
) -> dict[Address, str]:
    """The PEM at each address whose fingerprint is `wanted`. A handshake proves who holds a key."""

    def probe(address: Address) -> str | None:
        with suppress(OSError, ValueError, TypeError):  # TypeError: it showed no certificate
            pem = ssl.get_server_certificate(address, timeout=seconds)
            return pem if wanted(fingerprint_of(pem)) else None
        return None

    return ask_each(addresses, probe, time.monotonic() + seconds)


def ask_each(
    addresses: Iterable[Address], ask: Callable[[Address], T | None], deadline: float
) -> dict[Address, T]:
    """All at once, for calls that cannot be interrupted. The answers, the quickest first."""
    answers: SimpleQueue[tuple[Address, T | None]] = SimpleQueue()
    distinct, found = dict.fromkeys(addresses), {}
    for address in distinct:
        threading.Thread(target=lambda a=address: answers.put((a, ask(a))), daemon=True).start()
    with suppress(Empty):
        for _ in distinct:
            address, answer = answers.get(timeout=max(0, deadline - time.monotonic()))
            if answer:
                found[address] = answer
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    return found
