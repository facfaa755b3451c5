"""One commit of the index: how far along the change sequence it is, and what it counts in a scope."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import tantivy
from tantivy import Occur, Searcher
from tantivy import Query as Clause

from memspace.node.index.fields import FORMAT, MARKER, SCHEMA, any_of, term_clause
from memspace.node.index.terms import SearchTerm
from memspace.origin.ranking import FIELDS
from memspace.origin.record import DOCUMENT

COMMON = 2000
"""A term in more records tells sessions apart too little to be worth counting by session."""

_MOST_SESSIONS = 60_000
_MOST_KEPT = 2000


class Bounds(NamedTuple):
    chosen: frozenset[str]
    """The workspaces to search."""
    denied: frozenset[str]
    """Those that a record must not have touched."""
    undisclosed: frozenset[str] = frozenset()
    """Those whose documents are left out."""

    def clause(self) -> Clause:
        clauses = [(Occur.Must, any_of("workspace", self.chosen))]
        if self.denied:
            clauses.append((Occur.MustNot, any_of("touches", self.denied)))
        if self.undisclosed:
            documents = [any_of("source", [DOCUMENT]), any_of("workspace", self.undisclosed)]
            withheld = Clause.boolean_query([(Occur.Must, clause) for clause in documents])
            clauses.append((Occur.MustNot, withheld))
        return Clause.boolean_query(clauses)


class Holders(NamedTuple):
    records: int
    by_session: dict[int, int] | None
    """None for a common term."""


class ScopeCounts:
    """What is in scope on one searcher. It is kept, since every search needs it."""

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
        if holders.by_session is None and len(self._common) < _MOST_KEPT:
            self._common[forms] = holders
        return holders

    def _count(self, forms: Iterable[SearchTerm]) -> Holders:
        matches = [term_clause(field, form) for form in forms for field in FIELDS]
        clause = Clause.boolean_query([(Occur.Should, match) for match in matches])
        if not self.is_everything:
            clause = Clause.boolean_query([(Occur.Must, clause), (Occur.Must, self.scope)])
        found = self._searcher.aggregate(clause, {"all": {"value_count": {"field": "id"}}})
        records = int(found["all"]["value"])
        return Holders(records, self._by_session(clause) if records <= COMMON else None)

    def _by_session(self, clause: Clause) -> dict[int, int]:
        terms = {"field": "session", "size": _MOST_SESSIONS, "segment_size": _MOST_SESSIONS}
        buckets = self._searcher.aggregate(clause, {"all": {"terms": terms}})["all"]["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}


_MOST_CENSUSES = 64


class Position(NamedTuple):
    epoch: str
    sequence: int
    scrubs: int
    format: int = FORMAT
    markers: str = ""
    """The configured commitment markers that its labels were made with, as JSON."""


class Snapshot(NamedTuple):
    searcher: tantivy.Searcher
    position: Position
    censuses: "dict[Bounds, ScopeCounts]"

    def census(self, bounds: "Bounds") -> "ScopeCounts":

        census = self.censuses.get(bounds)
        if census is None:
            if len(self.censuses) >= _MOST_CENSUSES:
                self.censuses.clear()
            census = self.censuses[bounds] = ScopeCounts(self.searcher, bounds)
        return census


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


def snapshot_of(index: tantivy.Index) -> Snapshot:
    searcher = index.searcher()
    marker = searcher.search(tantivy.Query.term_query(SCHEMA, "id", MARKER), 1).hits[0][1]
    return Snapshot(searcher, Position(*json.loads(searcher.doc(marker)["position"][0])), {})
