"""One commit of the index: how far along the change sequence it is, and what a scope holds."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import tantivy
from tantivy import DocAddress, Occur, Order, Searcher
from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.index.fields import FORMAT, MARKER, all_of, any_of, has, some_of, term_clause
from memspace.node.index.terms import SearchTerm
from memspace.origin.ranking import FIELDS
from memspace.origin.record import DOCUMENT
from memspace.origin.times import horizon

Hits = list[tuple[float, DocAddress]]

COMMON = 2000
"""A term in more records tells sessions apart too little to be worth counting by session."""

_MOST_SESSIONS = 60_000
_MOST_TERMS_KEPT, _MOST_SCOPES_KEPT = 2000, 64


class Bounds(NamedTuple):
    chosen: frozenset[str]
    """The workspaces to search."""
    denied: frozenset[str]
    """Those that a record must not have touched."""
    undisclosed: frozenset[str] = frozenset()
    """Those whose documents are left out."""

    def clause(self) -> Clause:
        hidden = [any_of("touches", self.denied)] if self.denied else []
        if self.undisclosed:
            hidden.append(all_of([has("source", DOCUMENT), any_of("workspace", self.undisclosed)]))
        chosen = Occur.Must, any_of("workspace", self.chosen)
        return Clause.boolean_query([chosen, *((Occur.MustNot, clause) for clause in hidden)])


class Holders(NamedTuple):
    records: int
    by_session: dict[int, int] | None
    """None for a common term."""


class ScopeCounts:
    """tantivy's own statistics cover hidden and deleted records too. Every search needs these."""

    def __init__(self, searcher: Searcher, bounds: Bounds) -> None:
        self._searcher = searcher
        scope = bounds.clause()
        columns = {field: f"{field}_length" for field in FIELDS} | {"all": "id"}
        found = searcher.aggregate(
            scope, {name: {"stats": {"field": column}} for name, column in columns.items()}
        )
        self.records: int = found["all"]["count"]
        self.field_records: list[int] = [found[field]["count"] for field in FIELDS]
        self.field_lengths = [int(found[field]["sum"]) for field in FIELDS]
        self.session_records = self._by_session(scope)
        self.scope = scope
        self.is_everything = self.records == searcher.num_docs - 1  # one marks the position
        self._common: dict[tuple[SearchTerm, ...], Holders] = {}

    def holders(self, *forms: SearchTerm) -> Holders:
        """Of any of the forms. A common term's are kept: slow to count, small, and often wanted."""
        holders = self._common.get(forms) or self._count(forms)
        if holders.by_session is None and len(self._common) < _MOST_TERMS_KEPT:
            self._common[forms] = holders
        return holders

    def _count(self, forms: Iterable[SearchTerm]) -> Holders:
        clause = some_of(term_clause(field, form) for form in forms for field in FIELDS)
        if not self.is_everything:
            clause = all_of([clause, self.scope])
        found = self._searcher.aggregate(clause, {"all": {"value_count": {"field": "id"}}})
        records = int(found["all"]["value"])
        return Holders(records, self._by_session(clause) if records <= COMMON else None)

    def _by_session(self, clause: Clause) -> dict[int, int]:
        terms = {"field": "session", "size": _MOST_SESSIONS, "segment_size": _MOST_SESSIONS}
        buckets = self._searcher.aggregate(clause, {"all": {"terms": terms}})["all"]["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}


class Position(NamedTuple):
    epoch: str
    sequence: int
    scrubs: int
    format: int = FORMAT
    markers: str = ""
    """The configured commitment markers that its labels were made with, as JSON."""


class Snapshot:
    def __init__(self, index: tantivy.Index) -> None:
        self.searcher = searcher = index.searcher()
        marker = searcher.doc(searcher.search(has("id", MARKER), 1).hits[0][1])
        self.position = Position(*json.loads(marker["position"][0]))
        self._counts: dict[Bounds, ScopeCounts] = {}

    def counts(self, bounds: Bounds) -> ScopeCounts:
        if len(self._counts) >= _MOST_SCOPES_KEPT:
            self._counts.clear()
        kept = self._counts
        return kept.get(bounds) or kept.setdefault(bounds, ScopeCounts(self.searcher, bounds))

    def column(self, name: str, hits: Hits) -> list[int]:
        addresses = [address for _, address in hits]
        return cast(list[int], self.searcher.fast_field_values(name, addresses))

    def by_time(self, clause: Clause, size: int, oldest_first: bool) -> Iterator[list[int]]:
        """Record ids in ever longer pages. In either order, those from the future come last."""
        order, latest = Order.Asc if oldest_first else Order.Desc, to_milliseconds(horizon()) or 0
        offset, future = 0, []
        while True:
            hits = self.searcher.search(clause, size, False, "time", offset, order).hits
            dated = [*zip(self.column("id", hits), self.column("time", hits), strict=True)]
            future += [id_ for id_, time in dated if time > latest]
            yield [id_ for id_, time in dated if time <= latest]
            if len(hits) < size:
                yield future
                return
            offset, size = offset + size, size * 4


class IndexFailure(Exception):
    """tantivy could not read or write its files."""


@contextmanager
def index_failures() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A Rust panic arrives as a BaseException, of a class that cannot be imported.
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise IndexFailure(str(error)) from error
        raise
