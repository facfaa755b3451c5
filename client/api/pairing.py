"""Other devices: listed, checked by a real call, heard on the LAN, or let in by a code."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.devices.window import PairingFailed
from memspace.node.mesh.pairing.codes import new_code
from memspace.node.system.home import Home
from memspace.node.system.running import RunningNode, listening_node
from memspace.origin.errors import Cause, Refused, Unreachable
from memspace.origin.reach import ListRequest, Reach
from memspace.origin.registry import DEADLINE_SECONDS

_State = Literal["live", "cached", "unreachable", "refused"]


class Device(Struct, frozen=True, kw_only=True):
    name: str
    fingerprint: str
    addresses: list[str]
    paired: datetime
    last_seen: datetime | None


class CheckedDevice(Device, frozen=True, kw_only=True):
    state: _State
    """What a search would say of it now."""
    latency_ms: float | None = None
    """Of one call on an open connection."""
    origins: int = 0
    as_of: datetime | None = None
    """The age of the copy that answers for a `cached` device."""
    note: str | None = None
    cause: Cause | None = None
    """Why it is not `live`."""


class DeviceAddress(Struct, frozen=True, kw_only=True):
    device: str
    address: str
    learned: bool
    """Found by memspace, which may replace it, as against given by a person."""


class NearbyDevice(Struct, frozen=True, kw_only=True):
    """What a node on the LAN claims. Nothing here is proven."""

    name: str | None
    """Ours for it if it is paired, else its own while it waits to pair."""
    key: str
    addresses: list[str]
    paired: bool
    pairing: bool


def describe(peer: Peer) -> Device:
    return Device(
        name=peer.name,
        fingerprint=peer.fingerprint,
        addresses=[str(address) for address in peer.addresses],
        paired=peer.paired,
        last_seen=peer.last_seen,
    )


def check(state: MeshState, peer: Peer, mount: Reach) -> CheckedDevice:
    """By the same path as a search, so that it fails for the same reasons."""

    def facts() -> dict[str, Any]:
        return asdict(describe(state.peers.by_fingerprint(peer.fingerprint) or peer))

    try:
        listing = mount.ask(ListRequest(), time.monotonic() + DEADLINE_SECONDS)
        began = time.monotonic()
        if not listing.as_of:  # the first call also paid for the handshake
            listing = mount.ask(ListRequest(), began + DEADLINE_SECONDS)
    except (Refused, Unreachable) as error:
        silence: _State = "refused" if isinstance(error, Refused) else "unreachable"
        return CheckedDevice(**facts(), state=silence, note=str(error), cause=error.cause)
    latency_ms = round(1000 * (time.monotonic() - began), 1)
    return CheckedDevice(
        **facts(),
        state="cached" if listing.as_of else "live",
        latency_ms=None if listing.as_of else latency_ms,
        origins=listing.origins,
        as_of=listing.as_of,
        note=listing.note,
        cause=listing.cause,
    )


def look_around(state: MeshState, seconds: float) -> list[NearbyDevice]:
    from memspace.node.mesh.discovery.lookup import nearby

    # A node that opens or closes its window announces itself anew, and the latest word counts.
    heard = {(one.key, one.addresses): one for one in nearby(state, seconds)}
    peers = state.peers.all()
    found = []
    for announcement in heard.values():
        peer = next((peer for peer in peers if announcement.is_from(peer.fingerprint)), None)
        found.append(
            NearbyDevice(
                name=peer.name if peer else announcement.name,
                key=announcement.key,
                addresses=[str(address) for address in announcement.addresses],
                paired=peer is not None,
                pairing=announcement.name is not None,
            )
        )
    return sorted(found, key=lambda one: (one.name is None, one.name or "", one.key))


_POLL_SECONDS = 0.05


class Pairing:
    """An open window: give `code` to the other device, then `wait()`."""

    def __init__(
        self, state: MeshState, node: RunningNode, invite: bool, at: Sequence[Address]
    ) -> None:
        from memspace.node.mesh.discovery.interfaces import own_addresses
        from memspace.node.mesh.pairing.invite import Invite

        self.addresses = list(at) or own_addresses(Address(node.host, node.port))
        """Where the other device may find this one."""
        self.announced = node.discovery and not invite
        """Whether a device on the same network needs no address."""
        made = Invite.new(state.identity.fingerprint, self.addresses) if invite else None
        self._secret = made.secret if made else new_code()
        self.code = str(made) if made else self._secret
        self._state = state

    @contextmanager
    def open(self, seconds: float) -> Iterator["Pairing"]:
        self._state.window.open(self._secret, seconds)
        try:
            yield self
        finally:
            self._state.window.close(self._secret)

    def wait(self) -> Device:
        """The device that joined. Raises PairingFailed once none can."""
        while (fingerprint := self._state.window.outcome(self._secret)) is None:
            if listening_node(self._state.home) is None:
                raise PairingFailed("The node stopped. Run `memspace pair` again.")
            time.sleep(_POLL_SECONDS)
        peer = self._state.peers.by_fingerprint(fingerprint)
        if peer is None:
            raise PairingFailed("The device was removed as it joined. Run `memspace pair` again.")
        return describe(peer)


def await_node(home: Home, patience: float) -> RunningNode | None:
    """A node that is just starting is given `patience` seconds."""
    give_up = time.monotonic() + patience
    while (node := listening_node(home)) is None and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)
    return node
