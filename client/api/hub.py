"""The Python API behind `memspace hub` and `device confirm`."""

import shutil

from msgspec import Struct

from memspace.client.api.group import MyDevices
from memspace.client.api.pairing import Device, Tell, join_with
from memspace.node.access.audit import AGENT
from memspace.node.copies.folder import CopyFolder
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.running import listening_node
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.ref import name_from

_SHORTEST_KEY = 8
_TRANSFER_SECONDS = 60.0


class HubStatus(Struct, frozen=True, kw_only=True):
    on: bool
    relay_only: bool
    """My devices grant this one nothing. Turning the hub off does not end that."""
    connected: list[str]
    """The devices that can be reached through it now."""


class WaitingDevice(Struct, frozen=True, kw_only=True):
    """A relay-only hub says that it is mine, which is not enough."""

    name: str
    """Its own word."""
    fingerprint: str
    introduced_by: str

    def advice(self, own_key: str) -> str:
        return (
            f"If it is yours, run `memspace device confirm {own_key[:16]}` there. That prints the "
            "command to run here."
        )


class Hub:
    def __init__(self, state: MeshState, mine: MyDevices) -> None:
        self._state = state
        self._mine = mine
        self._group = Group(state)

    def status(self) -> HubStatus:
        state, peers = self._state, self._state.peers
        is_on = state.hub_mode != "off"
        members = peers.all() if is_on and listening_node(state.home) else []
        connected = [peer.name for peer in members if peer.member and peers.attends(peer)]
        return HubStatus(on=is_on, relay_only=self._group.is_relay_only(), connected=connected)

    def copies(self) -> list[str]:
        """The devices whose history this one would drop by turning relay-only."""
        return [name for name, folder in self._folders().items() if folder.has_lease()]

    def turn_on(self, relay_only: bool = False) -> list[str]:
        """Returns my devices that have yet to hear of it."""
        self._set("relay-only" if relay_only else "on")
        if relay_only:
            self._group.give_up_reading()
            self._mine.tell()  # which ends the transfers that are under way
            for folder in self._folders().values():
                with folder.locked(_TRANSFER_SECONDS):
                    folder.follow(None)
                    shutil.rmtree(folder.spool, ignore_errors=True)
        return self._mine.tell()

    def join_relay_only(self, code: str, at: str | None = None, tell: Tell | None = None) -> Device:
        """Pair with a hub that must prove to be relay-only, since its thief would not say so."""
        state = self._state
        self._mine.prepare()
        peer = join_with(state, code, at, True, tell)
        if peer.member and not peer.relay_only:
            raise MemspaceError(
                f"{peer.name} is one of your devices already, and reads this one. Run "
                "`memspace hub on --relay-only` there."
            )
        state.peers.set_role(peer, peer.hub, relay_only=True)
        self._mine.add(peer.name)
        if not (peer := state.peers.named(peer.name)).is_said_mine:
            self._mine.remove(peer.name, keep=False)
            raise MemspaceError(
                f"{peer.name} is not relay-only, or was a full member first, so nothing was "
                "paired. Run `memspace hub on --relay-only` there, in a new MEMSPACE_HOME."
            )
        return Device.of(peer)

    def turn_off(self) -> list[str]:
        self._set("off")
        return self._mine.tell()

    def waiting(self) -> list[WaitingDevice]:
        roster, peers = self._group.roster(), self._state.peers
        return [
            WaitingDevice(
                name=name_from(roster.cards[key].name, "device"),
                fingerprint=key,
                introduced_by=hub.name,
            )
            for key, introducer in roster.waiting.items()
            if (hub := peers.by_fingerprint(introducer))
        ]

    def find_waiting(self, word: str) -> WaitingDevice:
        """By its name, or by the start of its key. The hubs are asked for news first."""
        self._mine.tell()
        word, waiting = word.strip().lower(), self.waiting()
        is_key = len(word) >= _SHORTEST_KEY and not word.strip("0123456789abcdef")
        # A name is the device's own choice, so one that looks like a key must not pass for it.
        found = [
            e for e in waiting if (e.fingerprint.startswith(word) if is_key else e.name == word)
        ]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(f"{each.name} (key {each.fingerprint[:16]})" for each in waiting)
        if found:
            raise BadInput(f"Several devices call themselves that: {listed}. Give the key.")
        for peer in self._state.peers.all():
            if peer.member and (
                peer.name == word or (is_key and peer.fingerprint.startswith(word))
            ):
                by = self._state.name
                return WaitingDevice(name=peer.name, fingerprint=peer.fingerprint, introduced_by=by)
        advice = f"These do: {listed}." if waiting else "Pair it with the hub first, with --mine."
        raise NotFound(f"No device {word[:80]!r} waits to be confirmed. {advice}")

    def confirm(self, device: WaitingDevice) -> bool:
        """It joins my devices. Returns whether it answered, and so has confirmed this one too."""
        if self._state.audit.actor == AGENT:
            raise MemspaceError(f"Ask the user whether {device.name} is theirs: only they may say.")
        self._mine.prepare()
        self._group.confirm(device.fingerprint)
        untold, peer = self._mine.tell(), self._state.peers.by_fingerprint(device.fingerprint)
        return peer is not None and peer.name not in untold

    def refuse(self, device: WaitingDevice) -> None:
        """It is removed from the hub too."""
        if device.fingerprint not in self._group.roster().waiting:
            raise BadInput(f"It is confirmed already. Use `memspace device remove {device.name}`.")
        self._group.remove(device.fingerprint, keep=False)
        self._state.audit.change("unpair", f"{device.name}, key {device.fingerprint[:16]}")
        self._mine.tell()

    def _set(self, mode: str) -> None:
        self._state.set_hub_mode(mode)
        self._state.audit.change("hub", mode)

    def _folders(self) -> dict[str, CopyFolder]:
        peers = [*self._state.peers.all(), *self._state.peers.kept()]
        return {peer.name: CopyFolder(self._state.home, peer.fingerprint) for peer in peers}
