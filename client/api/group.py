"""The Python API for my own devices: joining, removing, and who holds a copy of whom."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from memspace.client.api.store import MyStore
from memspace.node.access.audit import AGENT
from memspace.node.copies.folder import CopyFolder, delete_unpaired, folder_of
from memspace.node.copies.own_card import copies_held, update_card
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.calls.mount import Mount, Mounts
from memspace.node.mesh.calls.swapping import swap_rosters
from memspace.node.mesh.devices.group import Group, GroupIsFull
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.roster import MOST_MEMBERS
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system import running
from memspace.origin.errors import MemspaceError, Refused, Unreachable

_TELLING_SECONDS = 1.6


class HeldCopy(Struct, frozen=True):
    device: str
    """That holds it."""
    as_of: datetime
    """Another device's is at least this fresh."""


class Member(Struct, frozen=True, kw_only=True):
    name: str
    here: bool = False
    kept: bool = False
    """Removed, so that its copies are all that is left."""
    has_history: bool = True
    copies: list[HeldCopy]

    @property
    def is_on_one_machine(self) -> bool:
        return self.has_history and len(self.copies) == self.kept


class Removal(Struct, frozen=True, kw_only=True):
    name: str
    mine: bool
    copies: list[str]
    """The devices that hold a copy of its history, this one included."""
    introduced: list[str] = []
    """The members that it brought in. They stay."""
    tokens: list[str] = []
    """Those that it made. They stay."""
    lease_ends: datetime | None = None
    """When a kept copy of someone else's history begins to go."""


class MyDevices:
    def __init__(self, state: MeshState, history: LocalHistory, mounts: Mounts) -> None:
        self._state = state
        self._history = history
        self._mounts = mounts
        self._group = Group(state)

    def add(self, device: str) -> bool:
        """Say that a paired device is mine. Returns whether it has said so too, and has joined."""
        peer = self._state.peers.named(device)
        if not peer.member:
            self.prepare()
        self._state.peers.set_wished(peer)
        for mount in self._mounts.live():
            if mount.device == peer.name:
                self._require_paired(mount)
        self.tell()
        if joined := (now := self._state.peers.by_fingerprint(peer.fingerprint)) and now.member:
            self.tell()  # each side's other devices
        return bool(joined)

    def claim_kept(self, device: str) -> None:
        """Say that a device that was removed, and whose copy is kept, had been mine."""
        peer = self._state.peers.named(device, or_kept=True)
        if self._history.audit.actor == AGENT:
            raise MemspaceError(f"Ask the user whether {peer.name} was theirs: only they may say.")
        folder_of(self._state.home, peer).set_mine(True)
        self._history.audit.change("keep", f"the copy of {peer.name} for good")

    def invited(self) -> list[str]:
        """Those that this device has called its own, and that have yet to say the same."""
        return [peer.name for peer in self._state.peers.all() if peer.wished and not peer.member]

    def prepare(self) -> None:
        """Before a device joins, so that it learns what is private before anything is read."""
        if len(self._group.roster().members) + 1 >= MOST_MEMBERS:
            raise GroupIsFull
        update_card(self._state, self._history, joining=True)

    def tell(self) -> list[str]:
        """Swap news with all of them at once. Returns the members that did not answer."""
        update_card(self._state, self._history)
        mounts = [mount for mount in self._mounts.live() if mount.peer.is_said_mine]
        with ThreadPoolExecutor(len(mounts) or 1) as pool:
            told = [
                m.device for m, ok in zip(mounts, pool.map(self._swap, mounts), strict=True) if ok
            ]
        delete_unpaired(self._state)
        return [p.name for p in self._state.peers.all() if p.member and p.name not in told]

    def members(self) -> list[Member]:
        """This device first. Empty if it has no group, or only relays for it."""
        state, cards = self._state, self._group.roster().cards
        peers = [peer for peer in state.peers.all() if peer.member]
        kept = [peer for peer in state.peers.kept() if peer.fingerprint in cards]
        if not (peers or kept) or self._group.is_relay_only():
            return []
        peers = [peer for peer in peers if not peer.relay_only]
        holders = {state.name: copies_held(state)}
        holders |= {peer.name: cards[peer.fingerprint].copies for peer in peers}
        names = {state.identity.fingerprint: state.name}
        names |= {peer.fingerprint: peer.name for peer in peers + kept}
        return [
            Member(
                name=name,
                here=name == state.name,
                kept=any(peer.name == name for peer in kept),
                has_history=key in cards and cards[key].has_history,
                copies=[HeldCopy(by, held[key]) for by, held in holders.items() if key in held],
            )
            for key, name in names.items()
        ]

    def copies_here(self) -> dict[str, datetime | None]:
        """Of guests and removed devices too: how old each is, or None while it is unfinished."""
        state = self._state
        return {
            peer.name: lease.as_of if lease.was_whole else None
            for peer in [*state.peers.all(), *state.peers.kept()]
            if (lease := CopyFolder(state.home, peer.fingerprint).lease()) and lease.in_force()
        }

    def would_remove(self, device: str) -> Removal:
        state, roster = self._state, self._group.roster()
        peer = state.peers.named(device, or_kept=True)
        key, members = peer.fingerprint, [each for each in state.peers.all() if each.member]
        folder = folder_of(state.home, peer)
        copies = [state.name] * folder.has_lease()
        if not self._is_of_group(peer):
            ends = lease.first_end() if (lease := folder.lease()) else None
            return Removal(name=peer.name, mine=False, copies=copies, lease_ends=ends)
        if not copies and MyStore(state, self._history).may_hold(key):
            copies = ["the store"]
        return Removal(
            name=peer.name,
            mine=True,
            copies=copies + [m.name for m in members if key in roster.cards[m.fingerprint].copies],
            introduced=[m.name for m in members if roster.introducers[m.fingerprint] == key],
            tokens=[
                each.name
                for each in state.peers.kept()
                if (token := roster.tokens.get(each.fingerprint)) and token.signer == key
            ],
        )

    def remove(self, device: str, keep: bool) -> list[str]:
        """Returns the members that have yet to hear of it."""
        state = self._state
        peer = state.peers.named(device, or_kept=True)
        folder = folder_of(state.home, peer)  # it notes whose it is, which a removal forgets
        if peer.kept and keep and not peer.store_only:
            self._vouch_for(folder)
            return self.tell() if self._is_of_group(peer) else []
        if self._is_of_group(peer):
            self._group.remove(peer.fingerprint, keep)
            untold = self.tell()
            MyStore(state, self._history).pass_on()
            return untold
        state.unpair(peer, keep)
        state.audit.change("unpair", f"{peer.name}, key {peer.fingerprint[:16]}")
        self.tell()
        return []

    def take_new_key(self, name: str) -> list[str]:
        """For the clone of a machine, whose node is stopped. Returns the guests that it loses."""
        from memspace.node.mesh.devices.certificates import new_identity

        state, new = self._state, new_identity()
        guests = [peer.name for peer in state.peers.all() if not peer.member]
        members = [peer.name for peer in state.peers.all() if peer.member]
        with running.claim(state.home):
            name = state.free_name(name)
            if members and self.tell() == members:
                raise MemspaceError(
                    "None of your devices answers, so none could learn the new key. "
                    "Try again when one is awake."
                )
            if members:
                self._group.introduce_own(new, name)
                self.tell()
            state.take_key(new, name)
            self._mounts.close()
            self._group.settle()
            state.audit.change("new key", new.fingerprint[:16])
            self.tell()
        return guests

    def _vouch_for(self, folder: CopyFolder) -> None:
        """What my own device last took back is for me to decide, once it is gone."""
        if (lease := folder.lease()) and lease.mine and self._history.audit.actor != AGENT:
            folder.trust()

    def _is_of_group(self, peer: Peer) -> bool:
        roster, key = self._group.roster(), peer.fingerprint
        return peer.member or key in roster.tokens or (peer.kept and roster.is_kept(key))

    def _require_paired(self, mount: Mount) -> None:
        try:
            with suppress(Unreachable):
                mount.peek(time.monotonic() + _TELLING_SECONDS)
        except Refused:
            self._state.peers.set_wished(mount.peer, False)
            raise MemspaceError(
                f"{mount.device} has removed this device, so it takes a new code. "
                "Run `memspace pair --mine` there."
            ) from None

    def _swap(self, mount: Mount) -> bool:
        with suppress(Unreachable, Refused):
            return swap_rosters(self._state, mount, _TELLING_SECONDS)
        return False
