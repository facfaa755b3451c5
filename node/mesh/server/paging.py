"""Sends a session of any size as pages of up to a megabyte, holding little of it at a time."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memspace.origin.reach import Fetch, Reach
from memspace.origin.record import Record
from memspace.origin.ref import Ref

PAGE_CHARACTERS = 1 << 20
_FIRST_PAGE_CHARACTERS = 1 << 14
"""Pages double from this, so that a connection that soon breaks has still delivered some whole."""
_FIRST_BATCH, _LAST_BATCH = 16, 1024
_OVERHEAD = 200
"""Charged for each record and part, which also bounds how many a page holds."""


def records_of(reach: Reach, request: Fetch, deadline: float) -> Iterator[Record]:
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


def pages(records: Iterable[Record]) -> Iterator[tuple[list[Record], bool]]:
    """Each page's pieces of records, and whether the last piece ends its record."""
    page: list[Record] = []
    room = capacity = min(_FIRST_PAGE_CHARACTERS, PAGE_CHARACTERS)
    for record in records:
        for number, (size, piece) in enumerate(_pieces(record)):
            if page and size > room:
                yield page, number == 0
                capacity = min(2 * capacity, PAGE_CHARACTERS)
                page, room = [], capacity
            page.append(piece)
            room -= size
    if page:
        yield page, True


def _pieces(record: Record) -> Iterator[tuple[int, Record]]:
    """With their sizes. It is cut between parts only: the redactor must see each text whole."""
    piece, size = replace(record, parts=[]), _OVERHEAD
    for part in record.parts:
        cost = len(part.text) + _OVERHEAD
        if piece.parts and size + cost > PAGE_CHARACTERS:
            yield size, piece
            piece, size = replace(record, parts=[]), _OVERHEAD
        piece.parts.append(part)
        size += cost
    yield size, piece
