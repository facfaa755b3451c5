"""The Python API behind `memspace pair`, `device` and `share`."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from memspace.client.api.pairing import (
    CheckedDevice,
    Device,
    DeviceAddress,
    NearbyDevice,
    Pairing,
    Tell,
    join_with,
    look_around,
)
from memspace.client.api.shares import Share, SharedWorkspace
from memspace.node.access.audit import AGENT
from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import Terms, parse_end, withdraw_all
from memspace.node.local.history import LocalHistory
from memspace.node.local.settings import default_name
from memspace.node.mesh.calls.mount import Mount, Mounts, Unmounts, WithoutUnmounted
from memspace.node.mesh.devices import clones
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import LIFETIME_SECONDS, MeshState, NobodyNearby
from memspace.node.system.address import Address, parse_place
from memspace.node.system.home import Home
from memspace.node.system.locks import wait_until
from memspace.node.system.running import listening_node, node_is_running
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.query import Names, names
from memspace.origin.reach import Reach
from memspace.origin.registry import DEADLINE_SECONDS

if TYPE_CHECKING:
    from memspace.client.api.group import MyDevices
    from memspace.client.api.hub import Hub
    from memspace.client.api.store import MyStore
    from memspace.node.access.viewer import Viewer
    from memspace.node.copies.folder import CopyFolder
    from memspace.node.copies.hurried import Standby

Expiry = str | datetime | None
"""A moment, or words for one: `7d`, `2026-05-01`, `never`."""
_LOOK_SECONDS = 2.0
"""Nodes answer within 0.2 s as a rule, but mDNS lets them hold an answer back for over 1 s."""


def _terms(copy: bool, docs: bool, keep: bool) -> Terms:
    if keep and not copy:
        raise BadInput("--keep lets an offline copy stay, so it goes with --copy.")
    return Terms(copy, docs, keep=keep)


class Devices:
    def __init__(self, home: Home, history: LocalHistory) -> None:
        self._home = home
        self._history = history
        self._opened: tuple[MeshState, Mounts] | None = None
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        return self.state.name if self._has_state() else default_name()

    @property
    def fingerprint(self) -> str:
        return self.state.identity.fingerprint

    @property
    def is_serving(self) -> bool:
        """Whether a node listens here."""
        return listening_node(self._home) is not None

    def set_name(self, name: str) -> str:
        """Returns it as stored: in lower case, with hyphens for spaces."""
        return self.state.rename(name)

    def mounts(
        self, viewer: "Callable[[], Viewer] | None" = None, longest_wait: float | None = None
    ) -> list[Reach]:
        """A Reach for each paired device, which falls back on its copy, and for each kept copy.

        Kept copies leave out the projects that the viewer may not see here.
        """
        if not self._has_state():
            return []
        from memspace.node.copies.folder import folder_of
        from memspace.node.copies.kept import KeptCopy
        from memspace.node.copies.with_copy import WithCopy

        def reach(mount: Mount) -> Reach:
            folder = folder_of(self._home, mount.peer)
            if longest_wait is None:
                return WithCopy(mount, folder)
            from memspace.node.copies.hurried import Hurried

            return Hurried(mount, folder, longest_wait, node_is_running(self._home), self.standby)

        self.drop_replaced_copies()
        live = map(reach, self._open()[1].with_history())
        kept, private = self.kept_copies(), set()
        if kept and viewer:
            seen = viewer().workspaces
            private = {w.project for w in self._history.workspaces() if w.id not in seen}
        is_agent = self._history.audit.actor == AGENT
        owners = [peer for peer in self.state.peers.kept() if peer.name in kept] if kept else []
        return [*live, *(KeptCopy(peer, kept[peer.name], is_agent, private) for peer in owners)]

    @cached_property
    def standby(self) -> "Standby":
        from memspace.node.copies.hurried import Standby

        return Standby()

    def drop_replaced_copies(self) -> None:
        if "standby" in vars(self):
            self.standby.drop_replaced()

    def kept_copies(self) -> "dict[str, CopyFolder]":
        """Of removed devices and of tokens, by name."""
        peers = self.state.peers.kept() if self._has_state() else []
        if not peers:
            return {}
        from memspace.node.copies.folder import folder_of

        folders = {peer.name: folder_of(self._home, peer) for peer in peers}
        return {name: folder for name, folder in folders.items() if folder.has_lease()}

    def readable_names(self) -> list[str]:
        """Of the other devices that a search may reach."""
        return [*(peer.name for peer in self._peers() if not peer.relay_only), *self.kept_copies()]

    def mounted(
        self, viewer: "Callable[[], Viewer] | None" = None, longest_wait: float | None = None
    ) -> list[Reach]:
        """The mounts, less the origins that were unmounted here."""
        mounts, hidden = self.mounts(viewer, longest_wait), self.unmounted()
        return [WithoutUnmounted(m, hidden[m.device]) if m.device in hidden else m for m in mounts]

    def unmounted(self) -> dict[str, dict[str, str]]:
        return Unmounts(self.state.database).by_device() if self._has_state() else {}

    def fingerprint_of(self, device: str) -> str:
        return self.state.peers.named(device, or_kept=True).fingerprint

    def preview(self, fingerprint: str) -> Reach:
        """This device as that one reaches it, through the same boundary as its real calls."""
        from memspace.node.mesh.server.methods import Preview

        peer = self.state.peers.reader(fingerprint)
        if peer is None:
            raise MemspaceError("That device has been removed. Pair it again to see what it would.")
        return Preview(self.state, self._history, peer)

    def paired(self) -> list[Device]:
        return [Device.of(peer) for peer in self._peers()]

    def check(self) -> list[CheckedDevice]:
        """Call every paired device, all at once."""
        from concurrent.futures import ThreadPoolExecutor

        if any(peer.logins for peer in self._peers()):
            self.state.peers.logins.allow_retry()
        self.tell_mine()
        direct = {mount.device: mount for mount in self._open()[1].live()} if self._peers() else {}
        mounts: dict[str, Reach] = {**direct, **{mount.device: mount for mount in self.mounts()}}
        known = self._peers() + (self.state.peers.kept() if mounts else [])
        peers = [peer for peer in known if peer.name in mounts]

        def call(peer: Peer) -> CheckedDevice:
            device = CheckedDevice.call(self.state, peer, mounts[peer.name])
            route, failed = self._open()[1].route(peer)
            device = replace(device, route=route, failed_routes=failed)
            deadline = time.monotonic() + DEADLINE_SECONDS
            is_cloned = device.state == "live" and direct[peer.name].has_clone(deadline)
            return replace(device, clone_note=clones.NOTE) if is_cloned else device

        with ThreadPoolExecutor(len(peers) or 1) as pool:
            return list(pool.map(call, peers))

    @property
    def mine(self) -> "MyDevices":
        from memspace.client.api.group import MyDevices

        return MyDevices(self.state, self._history, self._open()[1])

    @property
    def hub(self) -> "Hub":
        from memspace.client.api.hub import Hub

        return Hub(self.state, self.mine)

    @property
    def store(self) -> "MyStore":
        from memspace.client.api.store import MyStore

        return MyStore(self.state, self._history)

    def tell_mine(self) -> list[str]:
        """After a change to who may read what. Returns my devices that have yet to hear of it."""
        return self.mine.tell() if self._peers() else []

    def nearby(self, seconds: float = _LOOK_SECONDS) -> list[NearbyDevice]:
        """The other nodes that announce themselves on the LAN."""
        return look_around(self.state, seconds)

    def rename(self, device: str, name: str) -> Device:
        """Change what this device calls a paired one. Its grants and old refs go on working."""
        peer = self.state.peers.named(device, or_kept=True)
        renamed = self.state.rename_peer(peer, name)
        self._history.audit.change("rename", f"device {peer.name} to {renamed.name}")
        return Device.of(renamed)

    def remove(self, device: str, *, keep: bool = False) -> Device:
        """Unpair, from all my devices if it is one. Its grants go, and its next call is refused.

        So do the copies of its history, unless `keep`.
        """
        peer = self.state.peers.named(device, or_kept=True)
        self.mine.remove(device, keep)
        return Device.of(peer)

    def addresses(self, device: str | None = None) -> list[DeviceAddress]:
        peers = self._peers() if device is None else [self.state.peers.named(device)]
        return [
            DeviceAddress(device=peer.name, address=str(address), learned=address in learned)
            for peer in peers
            for learned in [self.state.peers.learned_addresses(peer)]
            for address in peer.places
        ]

    def add_address(self, device: str, address: str) -> list[DeviceAddress]:
        """All of a device's addresses are dialled together, and only its key is trusted."""
        self.state.peers.add_address(self.state.peers.named(device), parse_place(address))
        return self.addresses(device)

    def remove_address(self, device: str, address: str) -> list[DeviceAddress]:
        self.state.peers.remove_address(self.state.peers.named(device), parse_place(address))
        return self.addresses(device)

    def start_node(self, patience: float = 0) -> Address | None:
        """Start one as it last ran, unless one is up within `patience` seconds. Returns where."""
        from memspace.node.service.control import start_node

        if wait_until(lambda: listening_node(self._home), patience):
            return None
        node = start_node(self._home, self.state.listen_address, self.state.discovers)
        return Address(node.host, node.port)

    def pairing(
        self,
        seconds: float = LIFETIME_SECONDS,
        patience: float = 5,
        *,
        invite: bool = False,
        at: Names = (),
        mine: bool = False,
    ) -> AbstractContextManager[Pairing]:
        """Let one device join. A node that is just starting is given `patience` seconds.

        With `invite`, the code is a long one that holds this device's addresses, or those in `at`.
        With `mine` on both sides, the device joins my group.
        """
        addresses = [Address.parse(address) for address in names(at)]
        if mine:
            self.mine.prepare()
        return closing(Pairing(self.state, seconds, patience, invite, addresses, mine))

    def join(
        self, code: str, at: str | None = None, *, mine: bool = False, tell: Tell | None = None
    ) -> Device:
        """Pair with the device that shows this code or invite: at HOST:PORT, or wherever it is.

        `code` may be an ssh address. With `tell`, ssh may prompt, and what it prints is told.
        """
        if mine:
            self.mine.prepare()
        peer = join_with(self.state, code, at, mine, tell)
        if mine:
            self.mine.add(peer.name)
        return Device.of(self.state.peers.named(peer.name))

    def join_nearby(self, code: str, at: str | None, mine: bool) -> Device | None:
        """None if no device on this network waits for the code, so that its address is needed."""
        with suppress(NobodyNearby):
            return self.join(code, at, mine=mine)
        return None

    def share(
        self,
        device: str,
        workspaces: Names,
        *,
        copy: bool = False,
        docs: bool = False,
        expires: Expiry = None,
        keep: bool = False,
    ) -> Share:
        """Naming a workspace lifts its exception. An end stays until `expires` gives another."""
        peer, named = self._reader(device), self._named(workspaces)
        sharing = self._history.sharing()
        for workspace in named:
            if workspace.id in sharing.refused():
                raise MemspaceError(f"{workspace.name} is private, so it cannot be shared.")
        sharing.share(peer.fingerprint, named, _terms(copy, docs, keep), parse_end(expires))
        return self._changed("share", peer)

    def share_all(
        self,
        device: str,
        *,
        excepting: Names = (),
        copy: bool = False,
        docs: bool = False,
        expires: Expiry = None,
        keep: bool = False,
    ) -> Share:
        """Later workspaces too, but never a private one. Exceptions and ends stay as they are."""
        peer, named = self._reader(device), self._named(excepting)
        terms, end = _terms(copy, docs, keep), parse_end(expires)
        self._history.sharing().share_all(peer.fingerprint, named, terms, end)
        return self._changed("share", peer)

    def unshare(self, device: str, workspaces: Names) -> Share:
        """Where everything was shared, these become exceptions."""
        peer = self.state.peers.named(device)
        self._history.sharing().unshare(peer.fingerprint, self._named(workspaces))
        return self._changed("unshare", peer)

    def unshare_all(self, device: str) -> Share:
        peer = self.state.peers.named(device)
        withdraw_all(self._history.choices, peer.fingerprint)
        return self._changed("unshare", peer)

    def workspace(self, name: str) -> LocalWorkspace:
        """One of this device's, written as `orders` or as `memspace origins` prints it."""
        own = name.strip().lower().removeprefix(f"{self.name}/")
        if "/" in own:
            raise BadInput(
                f"{name[:80]!r} is not a workspace of {self.name}. Run the command on its own "
                "device; `memspace origins` lists them."
            )
        return self._history.workspace(own)

    def shares(self) -> list[Share]:
        return [self._share(peer) for peer in self._peers()]

    def holds_back(self, device: str) -> bool:
        """Whether a share of all leaves something out, and with it all that mixes projects."""
        return self._history.sharing().holds_back(self.fingerprint_of(device))

    def exceptions(self) -> dict[str, set[str]]:
        """For each paired device, the ids of the workspaces that are excepted for it."""
        sharing = self._history.sharing()
        return {peer.name: sharing.refused(peer.fingerprint) for peer in self._peers()}

    def close(self) -> None:
        if standby := vars(self).pop("standby", None):
            standby.close()
        with self._lock:
            opened, self._opened = self._opened, None
        for resource in reversed(opened or ()):
            resource.close()

    def _changed(self, action: str, peer: Peer) -> Share:
        share = self._share(peer)
        shared = [workspace.name for workspace in share.workspaces]
        extent = "all of these and later ones" if share.all else "these" if shared else "nothing"
        if share.docs or any(workspace.docs for workspace in share.workspaces):
            extent += ", with documents"
        self._history.audit.change(action, f"({peer.name} may now read {extent})", shared)
        self.tell_mine()
        if peer.member:
            self.store.take_back(peer.fingerprint)
        return share

    def _share(self, peer: Peer) -> Share:
        sharing, workspaces = self._history.sharing(), self._history.workspaces()
        now, device = datetime.now(UTC), peer.fingerprint
        readable, blanket = sharing.readable(device, now), sharing.blanket(device, now)
        withheld = [w for w in workspaces if blanket and w.id not in readable]
        private, is_agent = sharing.refused(), self._history.audit.actor == AGENT
        refused, unnamed = private | sharing.refused(device), private if is_agent else ()
        return Share(
            device=peer.name,
            all=blanket is not None,
            **asdict(blanket or Terms()),
            workspaces=[
                SharedWorkspace(name=w.name, **asdict(readable[w.id]))
                for w in workspaces
                if w.id in readable
            ],
            withheld=[w.name for w in withheld if w.id not in unnamed],
            unidentified=[w.name for w in withheld if not w.seen and w.id not in refused],
        )

    def _reader(self, device: str) -> Peer:
        if (peer := self.state.peers.named(device)).relay_only:
            raise MemspaceError(f"{peer.name} is a relay-only hub, so nothing is shared with it.")
        return peer

    def _named(self, workspaces: Names) -> list[LocalWorkspace]:
        return [self._history.as_on_disk(self.workspace(name)) for name in names(workspaces)]

    def _peers(self) -> list[Peer]:
        return self.state.peers.all() if self._has_state() else []

    def _has_state(self) -> bool:
        """A device that stands alone is spared the cost of making a database."""
        return self._opened is not None or not self._home.stands_alone

    @property
    def state(self) -> MeshState:
        return self._open()[0]

    def _open(self) -> tuple[MeshState, Mounts]:
        with self._lock:
            if self._opened is None:
                state = MeshState(self._home)
                state.audit = self._history.audit  # which knows whether an agent is acting
                self._opened = state, Mounts(state, lambda: self._history.strict_redactor)
            return self._opened
