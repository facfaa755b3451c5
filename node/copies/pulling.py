"""Brings one offline copy up to date. It may be killed at any moment, and resumes."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from memspace.node.copies import validating
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.wire.requests import (
    ChangePage,
    ChangesRequest,
    CopiedWorkspace,
    Offer,
    Place,
)
from memspace.node.system.database import Damaged, StorageError
from memspace.origin.errors import Refused, Unreachable

if TYPE_CHECKING:
    from memspace.node.copies.writer import CopyWriter

FIRST_PAGE_SECONDS = 3.0
SPARE_DISK = 256 << 20
"""No peer may fill the disk that this machine's own archive needs."""
_INDEXING_SECONDS = 2.0
"""A search never has to index more than this much of a transfer that was killed."""


class Pull:
    """One contact with the owner. Run it under the shelf's lock."""

    def __init__(
        self, mount: Mount, shelf: CopyFolder, wanted: Callable[[], bool] = lambda: True
    ) -> None:
        """`wanted` is asked between pages."""
        self._mount = mount
        self._shelf = shelf
        self._wanted = wanted
        self._resources = ExitStack()
        self.received = 0
        self.dropped = 0
        self.answered = False

    def run(self, deadline: float, offer_only: bool = False) -> None:
        try:
            with self._resources:
                self._follow(deadline, offer_only)
        except (Refused, Damaged):
            self._shelf.delete()
            raise
        finally:
            if self._shelf.lease() is None:  # deleted under us, and perhaps written to since
                self._shelf.delete()

    def _follow(self, deadline: float, offer_only: bool) -> None:
        lease, doubted = self._shelf.lease(), self._shelf.is_doubted()
        request = ChangesRequest(places=self._places(lease), offer_only=offer_only)
        with closing(self._mount.changes(request, deadline)) as pages:
            offer = validating.read_offer(pages)
            self.answered, now = True, datetime.now(UTC)
            if not offer.loans:
                self.dropped = self._scribe.size() if lease else 0
                self._resources.close()
                self._shelf.delete()
            elif lease and _is_no_news(offer, lease):
                self._shelf.sign(replace(lease, contact=now, as_of=now))
            else:
                lease = self._accept(offer, lease, now)
                if doubted:
                    self._shelf.trust()
                if offer_only and offer.more:
                    return
                if self._receive(pages, offer):
                    if not offer_only:  # else a search is waiting
                        self._scribe.clean_if_due()
                    self._finish(lease, now)
            if doubted:
                self._shelf.trust()

    def _places(self, lease: Lease | None) -> list[Place]:
        if lease is None:
            return []
        if lease.finished:
            return [Place(loan.workspace, loan.cursor) for loan in lease.loans]
        return self._scribe.places()

    def _accept(self, offer: Offer, old: Lease | None, now: datetime) -> Lease:
        """The lease narrows before the archive does, and takes the new terms only after it."""
        lease = Lease(
            loans=[_plain(loan) for loan in offer.loans],
            terms=old.terms if old else None,
            contact=now,
            as_of=old.as_of if old else now,
            finished=False,
        )
        if old is None:
            self._shelf.create()
        else:
            self._require_lease()
        self._shelf.sign(lease)
        self.dropped = self._scribe.accept(offer.loans)
        if lease.terms != offer.terms:
            lease.terms = offer.terms
            self._shelf.sign(lease)
        return lease

    def _receive(self, pages: Iterator[ChangePage], offer: Offer) -> bool:
        """Whether everything has arrived."""
        indexed = time.monotonic()
        for batch, place in validating.batches(pages, offer):
            if not self._wanted():
                return False
            self._require_lease()
            if shutil.disk_usage(self._shelf.folder).free < SPARE_DISK:
                raise StorageError("This disk is nearly full. Free some space, then pull again.")
            self._scribe.store(batch, place)
            self.received += len(batch)
            if time.monotonic() - indexed > _INDEXING_SECONDS:
                self._scribe.index()
                indexed = time.monotonic()
        return True

    def _finish(self, lease: Lease, now: datetime) -> None:
        self._scribe.settle()
        self._require_lease()
        cursors = {place.workspace: place.cursor for place in self._scribe.places()}
        loans = [replace(loan, cursor=cursors[loan.workspace]) for loan in lease.loans]
        self._shelf.sign(replace(lease, loans=loans, as_of=now, finished=True))

    def _require_lease(self) -> None:
        if self._shelf.lease() is None:
            raise Unreachable("its copy was deleted meanwhile")

    @cached_property
    def _scribe(self) -> "CopyWriter":
        """Opened only when there is news, and left clean however the transfer ends."""
        from memspace.node.copies.writer import CopyWriter

        scribe = CopyWriter(self._resources.enter_context(closing(self._shelf.open())))
        self._resources.callback(self._settle, scribe)
        return scribe

    def _settle(self, scribe: "CopyWriter") -> None:
        if self._shelf.lease() is not None:
            scribe.settle()


def _plain(loan: CopiedWorkspace) -> CopiedWorkspace:
    return replace(loan, afresh=False, erased=[])


def _is_no_news(offer: Offer, lease: Lease) -> bool:
    same = (offer.terms, offer.loans) == (lease.terms, lease.loans)
    return same and lease.finished and not offer.more
