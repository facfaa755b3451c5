"""One commit of the index, and how far along the change sequence it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import tantivy

from memspace.node.index.fields import FORMAT, MARKER, SCHEMA

if TYPE_CHECKING:
    from memspace.node.index.counting import Bounds, ScopeCounts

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
        from memspace.node.index.counting import ScopeCounts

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
