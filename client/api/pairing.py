"""Other devices: listed, checked by a real call, heard on the LAN, or let in by a code."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState, PairingFailed
from memspace.node.system.address import Address, SshAddress, is_ssh, own_addresses
from memspace.node.system.locks import wait_until
from memspace.node.system.running import listening_node
from memspace.origin.errors import Cause, Refused, Unreachable
from memspace.origin.reach import ListRequest, Reach
from memspace.origin.registry import DEADLINE_SECONDS, state_of

Tell = Callable[[str], None]

_POLL_SECONDS = 0.05
_JOIN_SECONDS = 4.0


class Device(Struct, frozen=True):
    name: str
    fingerprint: str
    addresses: list[str]
    paired: datetime
    last_seen: datetime | None
    mine: bool = False
    """One of my own devices, as against a guest."""
    hub: bool = False
    relay_only: bool = False
    """A hub that is granted nothing, and is not searched."""

    @staticmethod
    def of(peer: Peer) -> "Device":
        addresses = [str(address) for address in peer.places]
        times = peer.paired, peer.last_seen
        roles = peer.member, peer.hub, peer.relay_only
        return Device(peer.name, peer.fingerprint, addresses, *times, *roles)


class CheckedDevice(Device, frozen=True, kw_only=True):
    state: Literal["live", "cached", "unreachable", "refused"]
    """What a search would say of it now."""
    latency_ms: float | None = None
    """Of one call on an open connection."""
    origins: int = 0
    as_of: datetime | None = None
    """The age of the copy that answers for a `cached` device."""
    note: str | None = None
    cause: Cause | None = None
    """Why it is not `live`."""
    kept: bool = False
    """Removed, so that only its copy answers."""
    token: bool = False
    """Reached only through the store, with a token."""
    route: str | None = None
    """`direct`, `called back`, `through HUB` or an ssh address. None if it did not answer."""
    failed_routes: dict[str, str] = {}
    """Why each route that would be preferred failed."""
    clone_note: str | None = None
    """Says so if two live machines use its key."""

    @property
    def whose(self) -> str:
        if self.token:
            return "token"
        return "removed" if self.kept else "mine" if self.mine else "guest"

    def remarks(self) -> list[str]:
        failed = [f"not {route}: {why}" for route, why in self.failed_routes.items() if self.route]
        return [each for each in (self.note, *failed, self.clone_note) if each]

    @staticmethod
    def call(state: MeshState, peer: Peer, mount: Reach) -> "CheckedDevice":
        """By the same path as a search, so that it fails for the same reasons."""
        found: dict[str, Any]
        try:
            listing = mount.ask(ListRequest(), time.monotonic() + DEADLINE_SECONDS)
            began = time.monotonic()
            if not listing.as_of:  # the first call also paid for the handshake
                listing = mount.ask(ListRequest(), began + DEADLINE_SECONDS)
            latency_ms = None if listing.as_of else round(1000 * (time.monotonic() - began), 1)
            found = asdict(state_of(mount, listing))
            found |= {"latency_ms": latency_ms, "cause": listing.cause}
        except (Refused, Unreachable) as error:
            found = asdict(state_of(mount, error)) | {"cause": error.cause}
        peer = state.peers.by_fingerprint(peer.fingerprint) or peer  # it may have moved
        if peer.relay_only:  # whatever it offers is never searched
            found["origins"] = 0
        found |= {"kept": peer.kept and not peer.store_only, "token": peer.store_only}
        return CheckedDevice(**found | asdict(Device.of(peer)))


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


def look_around(state: MeshState, seconds: float) -> list[NearbyDevice]:
    from memspace.node.mesh.discovery.lookup import nearby

    # A node that opens or closes its window announces itself anew, and the latest word counts.
    heard = {(one.key, one.addresses): one for one in nearby(state, seconds)}
    found = [
        NearbyDevice(
            name=peer.name if peer else one.name,
            key=one.key,
            addresses=[str(address) for address in one.addresses],
            paired=peer is not None,
            pairing=one.name is not None,
        )
        for one in heard.values()
        for peer in [next((p for p in state.peers.all() if one.is_from(p.fingerprint)), None)]
    ]
    return sorted(found, key=lambda one: (one.name is None, one.name or "", one.key))


def join_with(state: MeshState, code: str, at: str | None, mine: bool, tell: Tell | None) -> Peer:
    from memspace.node.mesh.pairing.by_ssh import join_by_ssh
    from memspace.node.mesh.pairing.handshake import join

    if at is None and is_ssh(code):
        return join_by_ssh(state, SshAddress.parse(code), mine, tell)
    return join(state, code, None if at is None else Address.parse(at))


def obstacle_to(state: MeshState, mounts: list[Reach], device: str) -> str | None:
    """Why a search would not reach it now."""
    for mount in mounts:
        if mount.device == device:
            checked = CheckedDevice.call(state, state.peers.named(device), mount)
            return None if checked.state == "live" else checked.note
    return None


class Pairing:
    """An open window: give `code` to the other device, then `wait()`."""

    def __init__(
        self,
        state: MeshState,
        seconds: float,
        patience: float,
        invite: bool,
        at: list[Address],
        mine: bool,
    ) -> None:
        from memspace.node.mesh.pairing.codes import Invite, new_code

        node = wait_until(lambda: listening_node(state.home), patience)
        if node is None:
            raise PairingFailed("No node runs on this device. Start it: `memspace node start`.")
        self.addresses = at or own_addresses(Address(node.host, node.port))
        """Where the other device may find this one."""
        self.announced = node.discovery and not invite
        """Whether a device on the same network needs no address."""
        made = Invite.new(state.identity.fingerprint, self.addresses) if invite else None
        self._secret = made.secret if made else new_code()
        self.code = str(made) if made else self._secret
        self._state = state
        state.window.open(self._secret, seconds, mine)

    def close(self) -> None:
        self._state.window.close(self._secret)

    def wait(self) -> Device:
        """The device that joined. Raises PairingFailed once none can."""
        while (fingerprint := self._state.window.outcome(self._secret)) is None:
            if listening_node(self._state.home) is None:
                raise PairingFailed("The node stopped. Run `memspace pair` again.")
            time.sleep(_POLL_SECONDS)
        peers = self._state.peers
        # If the other side has said "mine" too, its next two calls say so.
        wait_until(
            lambda: not ((p := peers.by_fingerprint(fingerprint)) and p.wished), _JOIN_SECONDS
        )
        if (peer := peers.by_fingerprint(fingerprint)) is None:
            raise PairingFailed("The device was removed as it joined. Run `memspace pair` again.")
        return Device.of(peer)
