"""The Reach of each paired device, over a channel that stays warm. The first call loads gRPC."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from memspace.node.mesh.devices.peers import Peer, Peers
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.requests import ChangePage, ChangesRequest, PeekReply, RosterStep
from memspace.node.system.database import Database
from memspace.origin.errors import NotAsked, Refused, Silent, Unreachable
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import Listing, ListRequest, R, Reach, Request, Selective

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from memspace.node.mesh.calls.stub import Stub
    from memspace.node.mesh.transports.direct import PeerChannel
    from memspace.privacy.redactor import Redactor

_LOGIN_SECONDS = 2.0
"""The least that a call by ssh is given, since it may have to log in."""


class Mount:
    """Asks a device, and remembers what each call tells of it."""

    kind: OriginKind = "remote"

    def __init__(self, peer: Peer, peers: Peers, connect: Callable[[Peer], "Stub"]) -> None:
        self.device = peer.name
        self.peer = peer
        self._peers = peers
        self._connect = connect

    @property
    def known(self) -> list[Workspace]:
        return self._peers.listing(self.peer)

    def ask(self, request: Request[R], deadline: float) -> R:
        if request.stays_here:
            raise NotAsked(
                "not asked from a private, excepted or excluded folder, or about a file that git"
                " ignores, unless --from names it"
            )
        with self._calling(deadline, self._peers.outages.short_wait(self.peer)) as stub:
            reply = stub.ask(self.device, request, deadline)
        if isinstance(reply, Listing):
            reply.workspaces = self._peers.keep_listing(self.peer, reply.workspaces)
        elif isinstance(request, Selective) and not reply.origins:
            still = [each for each in self.known if not request.selection.covers(each.id)]
            self._peers.keep_listing(self.peer, still)  # it read none, so it shares none
        return reply

    def within(self, seconds: float, threads: "Executor") -> "Mount":
        return _Brief(self, seconds, threads)

    def peek(self, deadline: float) -> PeekReply:
        with self._calling(deadline) as stub:
            reply = stub.call("Peek", ListRequest(), PeekReply, deadline)
        if reply.disk and reply.run:
            self._peers.clones.note_answer(self.peer.fingerprint, reply.disk, reply.run)
        return reply

    def relist(self, deadline: float) -> None:
        with suppress(Unreachable):
            self.ask(ListRequest(), deadline)

    def has_clone(self, deadline: float) -> bool:
        """Whether two machines have taken turns under its key, counting who answers now."""
        with suppress(Unreachable, Refused):
            self.peek(deadline)
        return self._peers.clones.has_clone(self.peer.fingerprint)

    def swap(self, step: RosterStep, deadline: float) -> RosterStep:
        with self._calling(deadline, self._peers.outages.short_wait(self.peer)) as stub:
            return stub.call("Roster", step, RosterStep, deadline)

    def changes(self, request: ChangesRequest, deadline: float) -> Generator[ChangePage]:
        """Well-formed pages. Whether they make sense together is for the copy to say."""
        with self._calling(deadline) as stub:
            yield from stub.stream("Changes", request, ChangePage, deadline)

    @contextmanager
    def _calling(self, deadline: float, short_wait: float | None = None) -> Iterator["Stub"]:
        """The short wait starts once gRPC is loaded, which alone can take most of it."""
        stub, outages = self._connect(self.peer), self._peers.outages
        try:
            if short_wait is not None:
                stub.ping(min(deadline, time.monotonic() + short_wait))
            try:
                yield stub
            except Silent as error:
                outages.begin(self.peer, error)
                raise
        except Refused:
            self._peers.keep_listing(self.peer, [])
            raise
        outages.end(self.peer)
        self._peers.saw(self.peer)


class _Brief(Mount):
    """Waits only so long, though a route may stretch a deadline, and not at all during an outage.

    A call that is late goes on. If it is answered after all, that ends the outage.
    """

    def __init__(self, mount: Mount, seconds: float, threads: "Executor") -> None:
        super().__init__(mount.peer, mount._peers, mount._connect)
        self._seconds = max(seconds, _LOGIN_SECONDS) if self.peer.logins else seconds
        self._threads = threads

    def ask(self, request: Request[R], deadline: float) -> R:
        ask, outages = super().ask, self._peers.outages
        if request.stays_here:
            return ask(request, deadline)
        if outages.short_wait(self.peer) is not None:
            raise Silent("it was silent a moment ago")
        self._connect(self.peer)  # loading gRPC is not the device's time
        call = self._threads.submit(ask, request, max(deadline, time.monotonic() + self._seconds))
        try:
            return call.result(self._seconds)
        except TimeoutError:
            outages.begin(self.peer, silence := Silent("no answer in time"))
            raise silence from None


class Mounts:
    def __init__(self, state: MeshState, redactor: Callable[[], "Redactor"]) -> None:
        """`redactor` finds the secrets that no request may hold."""
        self._state = state
        self._redactor = redactor
        self._channels: dict[str, PeerChannel] = {}
        self._lock = threading.Lock()

    def live(self) -> list[Mount]:
        """One for each peer, with no copy to fall back on."""
        peers = self._state.peers.all()
        with self._lock:
            for fingerprint in self._channels.keys() - {peer.fingerprint for peer in peers}:
                del self._channels[fingerprint]  # it closes when its last call ends
        return [Mount(peer, self._state.peers, self._stub) for peer in peers]

    def with_history(self) -> list[Mount]:
        """Not a relay-only hub: it would learn the question, and its answer deserves no trust."""
        return [mount for mount in self.live() if not mount.peer.relay_only]

    def route(self, peer: Peer) -> tuple[str | None, dict[str, str]]:
        """After a call: the route in use, and why each that would be preferred failed."""
        channel = self._channels.get(peer.fingerprint)
        return channel.route() if channel else (None, {})

    def close(self) -> None:
        with self._lock:
            while self._channels:
                self._channels.popitem()[1].close()

    def _stub(self, peer: Peer) -> "Stub":
        from memspace.node.mesh.calls.stub import Stub
        from memspace.node.mesh.transports.direct import PeerChannel

        with self._lock:
            channel = self._channels.get(peer.fingerprint)
            if channel is None or _route(channel.peer) != _route(peer):
                channel = self._channels[peer.fingerprint] = PeerChannel(self._state, peer)
        return Stub(channel, self._redactor())


def _route(peer: Peer) -> object:
    return peer.places, peer.member


class Unmounts:
    """What you are granted is mounted by itself. Unmounting leaves an origin out, on this side."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def by_device(self) -> dict[str, dict[str, str]]:
        """Each device's unmounted workspaces: their names, by id."""
        found: dict[str, dict[str, str]] = {}
        for device, workspace, name in self._database.rows(
            """SELECT p.name, u.workspace, u.name FROM unmounted u
               JOIN peers p ON p.fingerprint = u.peer WHERE p.name IS NOT NULL"""
        ):
            found.setdefault(device, {})[workspace] = name
        return found

    def add(self, fingerprint: str, workspace: Workspace) -> None:
        self._database.run(
            "REPLACE INTO unmounted VALUES (?, ?, ?)", (fingerprint, workspace.id, workspace.name)
        )

    def remove(self, fingerprint: str, workspace_id: str) -> None:
        self._database.run(
            "DELETE FROM unmounted WHERE peer = ? AND workspace = ?", (fingerprint, workspace_id)
        )


class WithoutUnmounted:
    """A Reach less some of its workspaces. A ref that is asked for by name is still fetched."""

    def __init__(self, reach: Reach, hidden: Mapping[str, str]) -> None:
        self.device = reach.device
        self.kind: OriginKind = reach.kind
        self._reach = reach
        self._hidden = hidden

    @property
    def known(self) -> list[Workspace]:
        return [workspace for workspace in self._reach.known if workspace.id not in self._hidden]

    def ask(self, request: Request[R], deadline: float) -> R:
        if isinstance(request, Selective):
            without = (*request.selection.without, *self._hidden)
            request = replace(request, selection=replace(request.selection, without=without))
        reply = self._reach.ask(request, deadline)
        if isinstance(reply, Listing):
            reply.workspaces = [w for w in reply.workspaces if w.id not in self._hidden]
            reply.origins = len(reply.workspaces)
        return reply
