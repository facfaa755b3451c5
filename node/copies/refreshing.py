"""The running node's care of its offline copies: it asks each peer for news, again and again.

A poll with no news is one small call, and holds none of the owner's threads in between.
"""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

from memspace.node.copies.expiry import enforce
from memspace.node.copies.folder import CopyFolder, Lease, delete_copy, owners
from memspace.node.copies.pulling import FIRST_PAGE_SECONDS, Pull
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.mounts import Mounts
from memspace.node.mesh.calls.outages import Outages, Silent
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.requests import PeekReply
from memspace.node.system.locks import Busy
from memspace.origin.errors import MemspaceError, Refused, Unreachable

log = logging.getLogger(__name__)

POLL_SECONDS = 5.0
_SECONDS_PER_PEER = 2.0
"""With many peers each is asked less often, so that an idle node's cost does not grow."""
_EMPTY_HANDED_POLLS = 2.5
"""How many polls' time a peer is left alone for when it lets nothing be copied."""
_VISITORS = 16
_RENEWAL = timedelta(minutes=1)
_REST_SECONDS = 60.0
_REFUSED_REST_SECONDS = 3600.0
"""Each refusal is a line in the owner's audit log."""


@contextmanager
def keeping_copies(state: MeshState, history: LocalHistory) -> Iterator[None]:
    keeper = _Keeper(state, Mounts(state, lambda: history.redactor))
    thread = threading.Thread(target=keeper.run, name="memspace-copies", daemon=True)
    thread.start()
    try:
        yield
    finally:
        keeper.stop.set()
        thread.join()


class _Keeper:
    def __init__(self, state: MeshState, mounts: Mounts) -> None:
        self.stop = threading.Event()
        self._home = state.home
        self._mounts = mounts
        self._silences = Outages(state.database)
        self._visits: dict[str, Future[None]] = {}
        self._followed: dict[str, tuple[PeekReply, Lease | None]] = {}
        self._resting: dict[str, tuple[Peer, float]] = {}

    def run(self) -> None:
        # The channels close first, which ends the calls that the visits are waiting on.
        with ThreadPoolExecutor(_VISITORS, "memspace-pull") as pool, closing(self._mounts):
            pause = 0.0
            while not self.stop.wait(pause):
                pause = POLL_SECONDS
                with _logged("Cannot look after the offline copies"):
                    pause = max(pause, _SECONDS_PER_PEER * self._round(pool))

    def _round(self, pool: ThreadPoolExecutor) -> int:
        """Returns how many peers there are."""
        shelved = owners(self._home)
        mounts = {mount.peer.fingerprint: mount for mount in self._mounts.live()}
        for fingerprint in shelved - mounts.keys():
            delete_copy(self._home, fingerprint)
        for fingerprint, mount in mounts.items():
            visit = self._visits.get(fingerprint)
            if visit is None or visit.done():
                self._visits[fingerprint] = pool.submit(self._visit, mount)
        return len(mounts)

    def _visit(self, mount: Mount) -> None:
        peer = mount.peer
        shelf = CopyFolder(self._home, peer.fingerprint)
        with _logged(f"Cannot copy from {peer.name}"):
            lease = enforce(shelf)
            if self.stop.is_set() or self._is_resting(peer):
                return
            self._rest(peer, _REST_SECONDS)  # stands only if something unforeseen goes wrong
            try:
                lends = self._refresh(mount, shelf, lease)
            except Refused:
                shelf.delete()
                self._rest(peer, _REFUSED_REST_SECONDS)
            except Unreachable as error:
                if isinstance(error, Silent) and not self.stop.is_set():
                    self._silences.begin(peer, error)
                self._rest(peer, 0)
            else:
                self._rest(peer, 0 if lends else _EMPTY_HANDED_POLLS * POLL_SECONDS)

    def _refresh(self, mount: Mount, shelf: CopyFolder, lease: Lease | None) -> bool:
        """Whether the peer lets anything be copied."""
        fingerprint = mount.peer.fingerprint
        outlook = mount.peek(time.monotonic() + FIRST_PAGE_SECONDS)
        self._silences.end(mount.peer)
        if self._followed.get(fingerprint) != (outlook, lease) or _is_due(shelf, lease):
            with suppress(Busy), shelf.locked(wait=0):
                pull = Pull(mount, shelf, wanted=lambda: not self.stop.is_set())
                pull.run(time.monotonic() + FIRST_PAGE_SECONDS)
                self._followed[fingerprint] = outlook, shelf.lease()
        return outlook.digest is not None

    def _rest(self, peer: Peer, seconds: float) -> None:
        self._resting[peer.fingerprint] = peer, time.monotonic() + seconds

    def _is_resting(self, peer: Peer) -> bool:
        """Any sign of the peer, such as pairing again, ends the rest."""
        was, until = self._resting.get(peer.fingerprint, (None, 0.0))
        return was == peer and time.monotonic() < until


def _is_due(shelf: CopyFolder, lease: Lease | None) -> bool:
    """With no news, a pull now and then keeps the copy's age true."""
    return lease is not None and (shelf.is_doubted() or datetime.now(UTC) - lease.as_of > _RENEWAL)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Any other exception's text could quote a transcript.
        told = isinstance(error, MemspaceError | OSError)
        log.error("%s: %s", what, error if told else type(error).__name__)
