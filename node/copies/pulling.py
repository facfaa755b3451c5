"""Brings offline copies up to date. A pull may be killed at any moment, and resumes."""

import shutil
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from memspace.node.copies.copy import CopyWriter
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.mesh.calls.stub import LONGEST_LINE, join_pieces, require
from memspace.node.mesh.wire import requests
from memspace.node.mesh.wire.requests import ChangePage, CopiedWorkspace, Offer, Place, RecordExtras
from memspace.node.system.database import Damaged, StorageError
from memspace.origin.errors import Refused, Unreachable
from memspace.origin.plain_text import one_line
from memspace.origin.record import Record

FIRST_PAGE_SECONDS = 3.0
SPARE_DISK = 256 << 20
"""No peer may fill the disk that this machine's own archive needs."""
MOST_HELD = 256 << 20
"""Bytes that may arrive before a cursor lets them be stored."""
_OVERHEAD = 200
_MOST_SECRETS = 10**9
_INDEXING_SECONDS = 2.0
"""A search never has to index more than this much of a transfer that was killed."""


class Owner(Protocol):
    """The device itself, or a recording of it."""

    def changes(
        self, request: requests.ChangesRequest, deadline: float
    ) -> Generator[ChangePage]: ...

    def relist(self, deadline: float) -> None: ...


class Replayed(NamedTuple):
    """What a store's head says of one recording."""

    counter: int
    as_of: datetime
    is_doubted: bool = False
    """Whether a later recording takes something back."""


class Pull:
    """One contact with the owner. Run it under the folder's lock."""

    def __init__(
        self,
        owner: Owner,
        folder: CopyFolder,
        is_cancelled: Callable[[], bool] = lambda: False,
        replayed: Replayed | None = None,
    ) -> None:
        self._owner = owner
        self._replayed = replayed
        self._folder = folder
        self._is_cancelled = is_cancelled
        self._resources = ExitStack()
        self._summary: str | None = None
        self.received = self.dropped = 0
        self.answered = self._in_a_hurry = self._is_finished = False

    def run(self, seconds: float = FIRST_PAGE_SECONDS, offer_only: bool = False) -> None:
        """`offer_only` only drops what was taken back, because a search is waiting."""
        self._in_a_hurry = offer_only
        try:
            with self._resources:
                self._follow(time.monotonic() + seconds, offer_only)
        except Refused:
            self._folder.revoke()
            raise
        except Damaged:
            self._folder.give_up_damaged()
            raise
        finally:
            if not self._folder.has_lease():  # deleted under us, and perhaps written to since
                self._folder.delete()

    def _follow(self, deadline: float, offer_only: bool) -> None:
        folder = self._folder
        lease, doubted, unordered = folder.lease(), folder.is_doubted(), folder.is_unordered()
        pages, offer, places = self._open(lease, deadline, offer_only)
        with closing(pages):
            now, news, self._summary = datetime.now(UTC), offer.loans, offer.summary
            self.answered, counter = True, offer.counter_before
            if replayed := self._replayed:
                counter, now = replayed.counter, replayed.as_of
            else:
                folder.note_live(offer.counter_after, orders_all=unordered)
            if lease and offer.partial:
                changed = {each.workspace: each for each in news}
                offer.loans = [changed.pop(each.workspace, each) for each in lease.workspaces]
                require(not changed and len({x.name for x in offer.loans}) == len(offer.loans))
            if {place.workspace for place in places} - {each.workspace for each in offer.loans}:
                self._owner.relist(deadline)  # if it may not even be read, no query must go there
            if not offer.loans:
                self.dropped = self._writer.size() if lease else 0
                self._resources.close()
                folder.delete()
                return
            is_same = lease and (offer.terms, offer.loans) == (lease.terms, lease.workspaces)
            if lease and is_same and lease.finished and lease.settled and not offer.more:
                lease = replace(lease, contact=_contact(offer, lease, now), summary=offer.summary)
                lease = replace(lease, as_of=now, was_whole=True, counter=counter)
                folder.write_lease(lease)
            else:
                lease = self._accept(offer, news, lease, now)
            if replayed and replayed.is_doubted:
                folder.doubt(heard_live=False)
            elif doubted:
                folder.trust()
            if not lease.finished and not (offer_only and offer.more) and self._store(pages, offer):
                self._finish(replace(lease, counter=counter), now)

    def _open(
        self, lease: Lease | None, deadline: float, offer_only: bool
    ) -> tuple[Generator[ChangePage], Offer, list[Place]]:
        """By the summary if the owner still takes it, which spares listing every workspace."""

        def ask(places: list[Place], summary: str | None) -> tuple[Generator[ChangePage], Offer]:
            request = requests.ChangesRequest(places=places, offer_only=offer_only, summary=summary)
            pages = self._resources.enter_context(closing(self._owner.changes(request, deadline)))
            return pages, checked_offer(next(pages))

        is_behind = False
        if lease and lease.finished and lease.summary and not self._replayed:
            allowed = deadline - time.monotonic()
            pages, offer = ask([], lease.summary)
            if offer.partial:
                return pages, offer, []
            pages.close()
            deadline, is_behind = time.monotonic() + allowed, offer.terms != lease.terms
        places = [Place(each.workspace, each.cursor) for each in lease.workspaces] if lease else []
        if lease and not lease.finished:
            places = self._writer.places()
        try:
            pages, offer = ask(places, None)
        except Unreachable:
            if is_behind:
                self._folder.doubt()
            raise
        require(not offer.partial)
        return pages, offer, places

    def _accept(
        self, offer: Offer, news: list[CopiedWorkspace], old: Lease | None, now: datetime
    ) -> Lease:
        """The lease narrows before the archive does, and takes the new terms only after it."""
        held = {each.workspace for each in old.workspaces} if old else set()
        lease = Lease(
            workspaces=[replace(each, afresh=False, erased=[]) for each in offer.loans],
            terms=old.terms if old else None,
            contact=_contact(offer, old, now),
            as_of=old.as_of if old else now,
            finished=False,
            was_whole=bool(old and old.was_whole)
            and not any(x.afresh and x.workspace in held for x in offer.loans),
        )
        starts_over = any(x.afresh and (x.workspace in held or not self._replayed) for x in news)
        if old and not starts_over and (self._replayed or old.terms == offer.terms):
            lease.counter = old.counter  # so that a store can go on if this is cut short
        if old is None:
            self._folder.delete()
            self._folder.path.mkdir(mode=0o700)
        else:
            self._require_lease()
        self._folder.write_lease(lease)
        self.dropped = self._writer.accept(news, offer.partial)
        if lease.terms != offer.terms:
            lease.terms = offer.terms
            self._folder.write_lease(lease)
        return lease

    def _store(self, pages: Iterator[ChangePage], offer: Offer) -> bool:
        """Whether everything has arrived."""
        indexed = time.monotonic()
        for batch, place in checked_batches(map(self._note_summary, pages), offer):
            if self._is_cancelled():
                return False
            self._require_lease()
            require_spare_disk(self._folder.path)
            self._writer.store(batch, place)
            self.received += len(batch)
            if time.monotonic() - indexed > _INDEXING_SECONDS:
                self._writer.copy.index.catch_up()
                indexed = time.monotonic()
        return True

    def _note_summary(self, page: ChangePage) -> ChangePage:
        self._summary = page.summary or self._summary
        return page

    def _finish(self, lease: Lease, now: datetime) -> None:
        settled = self._writer.settle(self._in_a_hurry)
        self._is_finished = True
        self._require_lease()
        cursors = {place.workspace: place.cursor for place in self._writer.places()}
        held = [replace(each, cursor=cursors[each.workspace]) for each in lease.workspaces]
        lease = replace(lease, workspaces=held, as_of=now, finished=True, settled=settled)
        self._folder.write_lease(replace(lease, was_whole=True, summary=self._summary))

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


def require_spare_disk(folder: Path) -> None:
    if shutil.disk_usage(folder).free < SPARE_DISK:
        raise StorageError("This disk is nearly full. Free some space, then pull again.")


def _contact(offer: Offer, old: Lease | None, now: datetime) -> datetime:
    """A clock that is behind must not shorten the lease."""
    return max(now, offer.day or (old.contact if old else now))


def checked_offer(page: ChangePage) -> Offer:
    if page.offer is None or page.records:
        raise Unreachable("its reply made no sense")
    offered = page.offer.loans
    require(len({x.workspace for x in offered}) == len({x.name for x in offered}) == len(offered))
    for workspace in offered:
        workspace.project = one_line(workspace.project, LONGEST_LINE)
    return page.offer


def checked_batches(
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
