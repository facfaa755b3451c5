"""A node's chore: ask each peer for news of its history and of the group, and fetch that."""

import logging
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

from memspace.node.archive.archive import Archive
from memspace.node.copies.folder import CopyFolder, Lease, delete_unpaired
from memspace.node.copies.own_card import update_card
from memspace.node.copies.pulling import FIRST_PAGE_SECONDS, Pull
from memspace.node.mesh.calls.mount import Mount, Mounts
from memspace.node.mesh.calls.swapping import swap_rosters
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.locks import Busy
from memspace.origin.errors import Refused, Unreachable, loggable
from memspace.origin.reach import ListRequest
from memspace.privacy.redactor import Redactor

log = logging.getLogger(__name__)

POLL_SECONDS = 5.0
_SECONDS_PER_PEER = 2.0
"""With many peers each is asked less often, so that an idle node's cost does not grow."""
_POLLS_WITHOUT_COPY = 2.5
"""How many polls' time a guest is left alone for when it lets nothing be copied."""
_LOOK_SECONDS = 1.0
"""Between two looks at who is paired, so that a newcomer is asked at once."""
_CARD_SECONDS = 60.0
_AT_ONCE = 16
_RENEWAL = timedelta(minutes=1)
"""With no news, a pull this often keeps the copy's age true."""
_FAILED_SECONDS, _REFUSED_SECONDS = 60.0, 3600.0
"""Until the next poll. Each refusal is a line in the owner's audit log."""


def follow_peers(state: MeshState, archive: Archive) -> Generator[float]:
    """A poll also tells the peer where this node listens."""
    stop, mounts = threading.Event(), Mounts(state, Redactor)  # no request here holds text
    followers: dict[str, _Follower] = {}
    described: object = None
    # The channels close before the pool, which ends the calls that its threads are waiting on.
    with ThreadPoolExecutor(_AT_ONCE, "memspace-pull") as pool, closing(mounts):
        try:
            while True:
                delete_unpaired(state)
                paired = {mount.peer.fingerprint: mount for mount in mounts.live()}
                copies = [follower.has_copy for follower in followers.values()]
                revisions = archive.choices.revision(), archive.db.revision()
                now = revisions, copies, Group(state).digest(), time.monotonic() // _CARD_SECONDS
                if paired and now != described:
                    update_card(state, archive)
                    described = now
                for key, mount in paired.items():
                    if key not in followers:
                        followers[key] = _Follower(state, key, stop)
                    if (poll := followers[key].latest) is None or poll.done():
                        followers[key].latest = pool.submit(followers[key].poll, mount)
                due = time.monotonic() + max(POLL_SECONDS, _SECONDS_PER_PEER * len(paired))
                known = state.peers.standings()
                while (left := due - time.monotonic()) > 0 and state.peers.standings() == known:
                    yield min(left, _LOOK_SECONDS)
        finally:
            stop.set()


class _Follower:
    """A poll with no news is one small call, and holds none of the owner's threads in between."""

    def __init__(self, state: MeshState, fingerprint: str, stop: threading.Event) -> None:
        self.latest: Future[None] | None = None
        self._state = state
        self._folder = CopyFolder(state.home, fingerprint)
        self._stop = stop
        self._followed: tuple[str | None, Lease | None] | None = None
        self._swapped: tuple[str, str] | None = None
        self._paused: tuple[Peer | None, float] = None, 0.0

    @property
    def has_copy(self) -> bool:
        return bool(self._followed and self._followed[1])

    def poll(self, mount: Mount) -> None:
        """Any sign of the peer, such as pairing again, ends a pause."""
        peer, pause = mount.peer, 0.0
        try:
            lease, (was, until) = self._folder.drop_expired(), self._paused
            if self._stop.is_set() or (was == peer and time.monotonic() < until):
                return
            if not self._fetch_news(mount, lease) and not peer.is_said_mine:
                pause = _POLLS_WITHOUT_COPY * POLL_SECONDS
        except Unreachable:
            pass
        except Refused:
            self._folder.revoke()
            pause = _REFUSED_SECONDS
        except Exception as error:
            log.error("Cannot copy from %s: %s", peer.name, loggable(error))
            pause = _FAILED_SECONDS
        self._paused = peer, time.monotonic() + pause

    def _fetch_news(self, mount: Mount, lease: Lease | None) -> bool:
        """Whether the peer lets anything be copied."""
        folder, news = self._folder, mount.peek(time.monotonic() + FIRST_PAGE_SECONDS)
        if news.roster and mount.peer.is_said_mine:  # first, or it would not know what is private
            digests = news.roster, Group(self._state).digest()
            if mount.peer.wished or (digests[0] != digests[1] and digests != self._swapped):
                swap_rosters(self._state, mount)
                self._swapped = digests
        if mount.peer.relay_only or self._state.hub_mode == "relay-only":
            return False
        if self._followed is None:  # what it shares may have changed while this node was down
            mount.ask(ListRequest(), time.monotonic() + FIRST_PAGE_SECONDS)
        is_due = lease and (folder.is_doubted() or datetime.now(UTC) - lease.as_of > _RENEWAL)
        if is_due or self._followed != (news.digest, lease):
            with suppress(Busy), folder.locked(wait=0):
                Pull(mount, folder, self._stop.is_set).run()
                self._followed = news.digest, folder.lease()
        return news.digest is not None
