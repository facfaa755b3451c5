"""Sends a session of any size as pages of about a megabyte, holding little of it at a time."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memspace.origin.reach import Fetch, Page, Reach
from memspace.origin.record import Record
from memspace.origin.ref import Ref

PAGE_CHARACTERS = 1 << 20
_FIRST_BATCH, _LAST_BATCH = 16, 1024
_OVERHEAD = 200
"""Charged for each record and part, which also bounds how many a page holds."""


def pages(reach: Reach, request: Fetch, deadline: float) -> Iterator[Page]:
    """The session comes first and alone, so that the caller hears at once that it is here."""
    head = reach.ask(replace(request, limit=1), deadline)
    yield replace(head, records=[])
    if head.session is not None:
        yield from _packed(_records(reach, request, deadline))


def _records(reach: Reach, request: Fetch, deadline: float) -> Iterator[Record]:
    """In batches that grow while records are small, since each read has a fixed cost."""
    read, size = 0, _FIRST_BATCH
    seen: set[Ref] = set()
    while request.limit is None or read < request.limit:
        if request.limit is not None:
            size = min(size, request.limit - read)
        batch = reach.ask(replace(request, skip=request.skip + read, limit=size), deadline).records
        # A sync in between can shift the session, and so repeat a record.
        yield from (record for record in batch if record.ref not in seen)
        seen.update(record.ref for record in batch)
        if len(batch) < size:
            return
        read += size
        characters = sum(len(part.text) for record in batch for part in record.parts)
        size = max(1, size // 2) if characters > 4 * PAGE_CHARACTERS else min(2 * size, _LAST_BATCH)


def _packed(records: Iterable[Record]) -> Iterator[Page]:
    """Records are cut between parts only: the redactor must see each text whole."""
    page, room = Page(records=[]), PAGE_CHARACTERS
    for record in records:
        for size, piece in pieces(record):
            if page.records and size > room:
                yield page
                page, room = Page(records=[]), PAGE_CHARACTERS
            page.records.append(piece)
            room -= size
    if page.records:
        yield page


def pieces(record: Record) -> Iterator[tuple[int, Record]]:
    """The record, cut between parts where it would overfill a page, with each piece's size."""
    piece, size = replace(record, parts=[]), _OVERHEAD
    for part in record.parts:
        cost = len(part.text) + _OVERHEAD
        if piece.parts and size + cost > PAGE_CHARACTERS:
            yield size, piece
            piece, size = replace(record, parts=[]), _OVERHEAD
        piece.parts.append(part)
        size += cost
    yield size, piece
