"""A running node says where it is, and listens for paired devices that have moved."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.lookup import follow

if TYPE_CHECKING:
    from memspace.node.mesh.discovery.interfaces import Link

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0


@contextmanager
def announcing(state: MeshState, address: Address, enabled: bool = True) -> Iterator[None]:
    """In the background, on the interfaces behind `address`, where the node listens.

    The choices are remembered, `enabled` too, for the commands that run while no node does.
    """
    state.remember_node(address, enabled)
    if not enabled:
        yield
        return
    stop = threading.Event()
    thread = threading.Thread(target=_keep_announcing, args=(state, address, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _keep_announcing(state: MeshState, address: Address, stop: threading.Event) -> None:
    complaint = None
    while not stop.is_set():
        try:
            _announce_until_changed(state, address, stop)
            complaint = None
        except Exception as error:  # the node is of use without discovery
            if repr(error) != complaint:
                log.warning("Cannot announce this node: %r", error)
            complaint = repr(error)
            stop.wait(_RETRY_SECONDS)


def _announce_until_changed(state: MeshState, address: Address, stop: threading.Event) -> None:
    from memspace.node.mesh.discovery.mdns import KEY_LENGTH, Announcement, Mdns

    links, name = situation = _situation(state, address)
    if not links:
        stop.wait(_POLL_SECONDS)
        return
    addresses = tuple(Address(link.host, address.port) for link in links)
    with closing(Mdns(links)) as mdns:
        mdns.announce(Announcement(state.identity.fingerprint[:KEY_LENGTH], addresses, name))
        while not stop.is_set() and _situation(state, address) == situation:
            for announcement in mdns.heard(time.monotonic() + _POLL_SECONDS):
                for peer in state.peers.all():
                    follow(state, peer, announcement)


def _situation(state: MeshState, address: Address) -> tuple[list["Link"], str | None]:
    """The links to announce on, and the name to give."""
    from memspace.node.mesh.discovery.interfaces import links

    every = links(address.host)
    outward = [link for link in every if not link.address.is_loopback]
    return outward or every, state.name if state.window.awaits_words() else None
