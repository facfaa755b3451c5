"""Checks a change stream, which is untrusted, and joins the records that came in pieces."""

from collections.abc import Iterator

import msgspec

from memspace.node.mesh.calls.mount import require
from memspace.node.mesh.wire.requests import ChangePage, Offer, Place, RecordExtras
from memspace.origin.errors import Unreachable
from memspace.origin.plain_text import one_line
from memspace.origin.record import Record

MOST_HELD = 256 << 20
"""Bytes that may arrive before a cursor lets them be stored."""
_OVERHEAD = 200
_MOST_SECRETS = 10**9
_LONGEST_LINE = 300


def read_offer(pages: Iterator[ChangePage]) -> Offer:
    page = next(pages)
    offer = page.offer
    if offer is None or page.records:
        raise Unreachable("its reply made no sense")
    loans = offer.loans
    require(len({x.workspace for x in loans}) == len({x.name for x in loans}) == len(loans))
    for loan in loans:
        loan.project = one_line(loan.project, _LONGEST_LINE)
    return offer


def batches(
    pages: Iterator[ChangePage], offer: Offer
) -> Iterator[tuple[list[tuple[Record, RecordExtras]], Place]]:
    """Whole records, and the place that storing them leads to."""
    offered = {loan.workspace for loan in offer.loans}
    records: list[Record] = []
    annexes: list[RecordExtras] = []
    held = 0
    for page in pages:
        require(offer.more and page.offer is None and bool(page.records))
        held += _size(page)
        if held > MOST_HELD:
            raise Unreachable("its reply is too large")
        annexes += page.annexes
        for record in page.records:
            if records and records[-1].identity == record.identity:
                records[-1].parts += record.parts
            else:
                records.append(record)
        if page.place is not None:
            require(page.place.workspace in offered and len(records) == len(annexes))
            batch = list(zip(records, annexes, strict=True))
            for record, annex in batch:
                _check(record, annex, offered)
            yield batch, page.place
            records, annexes, held = [], [], 0
    require(not records)


def _check(record: Record, annex: RecordExtras, offered: set[str]) -> None:
    require(annex.record == record.identity and offered.issuperset(annex.touched))
    require(record.ref.source == record.source and 0 <= record.secrets <= _MOST_SECRETS)
    require(all(ref.number is not None for ref in (record.ref, *annex.aliases)))
    record.title = one_line(record.title, _LONGEST_LINE)


def _size(page: ChangePage) -> int:
    return len(msgspec.msgpack.encode(page, enc_hook=str)) + _OVERHEAD * sum(
        1 + len(record.parts) for record in page.records
    )
