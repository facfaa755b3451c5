"""Brings offline copies up to date. A pull may be killed at any moment, and resumes."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property

import msgspec
from msgspec.structs import replace

from memspace.node.copies.copy import CopyWriter
from memspace.node.copies.folder import CopyFolder, Lease, owners
from memspace.node.mesh.calls.mount import Mount, Mounts
from memspace.node.mesh.calls.stub import LONGEST_LINE, join_pieces, require
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire import requests
from memspace.node.mesh.wire.requests import ChangePage, Offer, PeekReply, Place, RecordExtras
from memspace.node.system.database import Damaged, StorageError
from memspace.node.system.locks import Busy
from memspace.origin.errors import Refused, Unreachable, loggable
from memspace.origin.plain_text import one_line
from memspace.origin.reach import ListRequest
from memspace.origin.record import Record
from memspace.privacy.redactor import Redactor

log = logging.getLogger(__name__)

FIRST_PAGE_SECONDS = 3.0
SPARE_DISK = 256 << 20
"""No peer may fill the disk that this machine's own archive needs."""
MOST_HELD = 256 << 20
"""Bytes that may arrive before a cursor lets them be stored."""
_OVERHEAD = 200
_MOST_SECRETS = 10**9
_INDEXING_SECONDS = 2.0
"""A search never has to index more than this much of a transfer that was killed."""

POLL_SECONDS = 5.0
_SECONDS_PER_PEER = 2.0
"""With many peers each is asked less often, so that an idle node's cost does not grow."""
_POLLS_WITHOUT_COPY = 2.5
"""How many polls' time a peer is left alone for when it lets nothing be copied."""
_AT_ONCE = 16
_RENEWAL = timedelta(minutes=1)
"""With no news, a pull this often keeps the copy's age true."""
_FAILED_SECONDS, _REFUSED_SECONDS = 60.0, 3600.0
"""Until the next poll. Each refusal is a line in the owner's audit log."""


class Pull:
    """One contact with the owner. Run it under the folder's lock."""

    def __init__(
        self, mount: Mount, folder: CopyFolder, is_cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        self._mount = mount
        self._folder = folder
        self._is_cancelled = is_cancelled
        self._resources = ExitStack()
        self.received = self.dropped = 0
        self.answered = self._in_a_hurry = self._is_finished = False

    def run(self, seconds: float = FIRST_PAGE_SECONDS, offer_only: bool = False) -> None:
        """`offer_only` only drops what was taken back, because a search is waiting."""
        self._in_a_hurry = offer_only
        try:
            with self._resources:
                self._follow(time.monotonic() + seconds, offer_only)
        except (Refused, Damaged):
            self._folder.delete()
            raise
        finally:
            if self._folder.lease() is None:  # deleted under us, and perhaps written to since
                self._folder.delete()

    def _follow(self, deadline: float, offer_only: bool) -> None:
        folder = self._folder
        lease, doubted = folder.lease(), folder.is_doubted()
        places = [Place(each.workspace, each.cursor) for each in lease.workspaces] if lease else []
        if lease and not lease.finished:
            places = self._writer.places()
        request = requests.ChangesRequest(places=places, offer_only=offer_only)
        with closing(self._mount.changes(request, deadline)) as pages:
            offer, now = _checked_offer(next(pages)), datetime.now(UTC)
            self.answered = True
            if {place.workspace for place in places} - {each.workspace for each in offer.loans}:
                with suppress(Unreachable):  # if it may not even be read, no query must go there
                    self._mount.ask(ListRequest(), deadline)
            if not offer.loans:
                self.dropped = self._writer.size() if lease else 0
                self._resources.close()
                folder.delete()
                return
            is_same = lease and (offer.terms, offer.loans) == (lease.terms, lease.workspaces)
            if lease and is_same and lease.finished and lease.settled and not offer.more:
                folder.write_lease(lease := replace(lease, contact=now, as_of=now))
            else:
                lease = self._accept(offer, lease, now)
            if doubted:
                folder.trust()
            if not lease.finished and not (offer_only and offer.more) and self._store(pages, offer):
                self._finish(lease, now)

    def _accept(self, offer: Offer, old: Lease | None, now: datetime) -> Lease:
        """The lease narrows before the archive does, and takes the new terms only after it."""
        lease = Lease(
            workspaces=[replace(each, afresh=False, erased=[]) for each in offer.loans],
            terms=old.terms if old else None,
            contact=now,
            as_of=old.as_of if old else now,
            finished=False,
        )
        if old is None:
            self._folder.delete()
            self._folder.path.mkdir(mode=0o700)
        else:
            self._require_lease()
        self._folder.write_lease(lease)
        self.dropped = self._writer.accept(offer.loans)
        if lease.terms != offer.terms:
            lease.terms = offer.terms
            self._folder.write_lease(lease)
        return lease

    def _store(self, pages: Iterator[ChangePage], offer: Offer) -> bool:
        """Whether everything has arrived."""
        indexed = time.monotonic()
        for batch, place in _checked_batches(pages, offer):
            if self._is_cancelled():
                return False
            self._require_lease()
            if shutil.disk_usage(self._folder.path).free < SPARE_DISK:
                raise StorageError("This disk is nearly full. Free some space, then pull again.")
            self._writer.store(batch, place)
            self.received += len(batch)
            if time.monotonic() - indexed > _INDEXING_SECONDS:
                self._writer.copy.index.catch_up()
                indexed = time.monotonic()
        return True

    def _finish(self, lease: Lease, now: datetime) -> None:
        settled = self._writer.settle(self._in_a_hurry)
        self._is_finished = True
        self._require_lease()
        cursors = {place.workspace: place.cursor for place in self._writer.places()}
        held = [replace(each, cursor=cursors[each.workspace]) for each in lease.workspaces]
        lease = replace(lease, workspaces=held, as_of=now, finished=True, settled=settled)
        self._folder.write_lease(lease)

    def _require_lease(self) -> None:
        if not self._folder.has_lease():
            raise Unreachable("its copy was deleted meanwhile")

    @cached_property
    def _writer(self) -> CopyWriter:
        """Opened only when there is news, and left clean however the transfer ends."""
        writer = CopyWriter(self._resources.enter_context(closing(self._folder.open())))
        self._resources.callback(self._settle_unfinished, writer)
        return writer

    def _settle_unfinished(self, writer: CopyWriter) -> None:
        is_due = not self._is_finished and self._folder.lease()
        if is_due and not writer.settle(self._in_a_hurry) and (lease := self._folder.lease()):
            self._folder.write_lease(replace(lease, settled=False))


def _checked_offer(page: ChangePage) -> Offer:
    if page.offer is None or page.records:
        raise Unreachable("its reply made no sense")
    offered = page.offer.loans
    require(len({x.workspace for x in offered}) == len({x.name for x in offered}) == len(offered))
    for workspace in offered:
        workspace.project = one_line(workspace.project, LONGEST_LINE)
    return page.offer


def _checked_batches(
    pages: Iterator[ChangePage], offer: Offer
) -> Iterator[tuple[list[tuple[Record, RecordExtras]], Place]]:
    """Whole records, and the place that storing them leads to."""
    offered, whole, held = {each.workspace for each in offer.loans}, ChangePage(), 0
    for page in pages:
        require(offer.more and page.offer is None and bool(page.records))
        held += len(msgspec.msgpack.encode(page, enc_hook=str))
        held += _OVERHEAD * sum(1 + len(record.parts) for record in page.records)
        if held > MOST_HELD:
            raise Unreachable("its reply is too large")
        whole.annexes += page.annexes
        join_pieces(whole.records, page.records)
        if page.place is not None:
            require(page.place.workspace in offered and len(whole.records) == len(whole.annexes))
            batch = list(zip(whole.records, whole.annexes, strict=True))
            for record, extras in batch:
                require(extras.record == record.identity and offered.issuperset(extras.touched))
                require(record.ref.source == record.source and 0 <= record.secrets <= _MOST_SECRETS)
                require(all(ref.number is not None for ref in (record.ref, *extras.aliases)))
                record.title = one_line(record.title, LONGEST_LINE)
            yield batch, page.place
            whole, held = ChangePage(), 0
    require(not whole.records)


def refresh(state: MeshState) -> Generator[float]:
    """A node's chore: poll each peer for news, which also tells it where this node listens."""
    stop, mounts = threading.Event(), Mounts(state, Redactor)  # no request here holds text
    followers: dict[str, _Follower] = {}
    # The channels close before the pool, which ends the calls that its threads are waiting on.
    with ThreadPoolExecutor(_AT_ONCE, "memspace-pull") as pool, closing(mounts):
        try:
            while True:
                copied = owners(state.home)
                paired = {mount.peer.fingerprint: mount for mount in mounts.live()}
                for key in copied - paired.keys():
                    CopyFolder(state.home, key).delete()
                for key, mount in paired.items():
                    if key not in followers:
                        followers[key] = _Follower(CopyFolder(state.home, key), stop)
                    if (poll := followers[key].latest) is None or poll.done():
                        followers[key].latest = pool.submit(followers[key].poll, mount)
                yield max(POLL_SECONDS, _SECONDS_PER_PEER * len(paired))
        finally:
            stop.set()


class _Follower:
    """A poll with no news is one small call, and holds none of the owner's threads in between."""

    def __init__(self, folder: CopyFolder, stop: threading.Event) -> None:
        self.latest: Future[None] | None = None
        self._folder = folder
        self._stop = stop
        self._followed: tuple[PeekReply, Lease | None] | None = None
        self._paused: tuple[Peer | None, float] = None, 0.0

    def poll(self, mount: Mount) -> None:
        """Any sign of the peer, such as pairing again, ends a pause."""
        peer, pause = mount.peer, 0.0
        try:
            lease, (was, until) = self._folder.drop_expired(), self._paused
            if self._stop.is_set() or (was == peer and time.monotonic() < until):
                return
            if not self._pull_news(mount, lease):
                pause = _POLLS_WITHOUT_COPY * POLL_SECONDS
        except Unreachable:
            pass
        except Refused:
            self._folder.delete()
            pause = _REFUSED_SECONDS
        except Exception as error:
            log.error("Cannot copy from %s: %s", peer.name, loggable(error))
            pause = _FAILED_SECONDS
        self._paused = peer, time.monotonic() + pause

    def _pull_news(self, mount: Mount, lease: Lease | None) -> bool:
        """Whether the peer lets anything be copied."""
        folder, news = self._folder, mount.peek(time.monotonic() + FIRST_PAGE_SECONDS)
        if self._followed is None:  # what it shares may have changed while this node was down
            mount.ask(ListRequest(), time.monotonic() + FIRST_PAGE_SECONDS)
        is_due = lease and (folder.is_doubted() or datetime.now(UTC) - lease.as_of > _RENEWAL)
        if is_due or self._followed != (news, lease):
            with suppress(Busy), folder.locked(wait=0):
                Pull(mount, folder, self._stop.is_set).run()
                self._followed = news, folder.lease()
        return news.digest is not None
