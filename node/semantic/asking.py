"""The semantic side of one search on this device. It uses what is there, and embeds no record.

A name that is all over a history tells nothing apart, yet a model weighs it heavily: "What did
Marta buy?" lies closest to "Thanks, Marta!". Such names are left to the keywords.
"""

import re
import time
from collections.abc import Sequence
from functools import cache
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from tantivy import Query as Clause
from tantivy import Searcher

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index.fields import Passage
from memspace.node.index.queries import NO_VECTORS, Meaning
from memspace.node.index.snapshot import Bounds, ScopeCounts, Snapshot
from memspace.node.index.terms import MOST_TERMS, parse_terms
from memspace.node.semantic.embedders import CannotEmbed, is_loopback
from memspace.node.semantic.generation import pieces
from memspace.node.semantic.nearness import Floats, Integers, Matrix
from memspace.node.semantic.table import Table
from memspace.node.semantic.vectors import Vectors
from memspace.node.system.database import StorageError
from memspace.origin.reach import Search, Statistics
from memspace.origin.record import Record

_WORD = re.compile(r"(?<![\w'’./-])([^\W\d_]{2,})(?:['’]s)?(?![\w'’/-]|\.\w)")
_COMMON_SHARE = 0.1
_FEWEST_RECORDS = 10


def subject_of(query: str, census: ScopeCounts) -> str:
    """The query must be redacted already, since a cut could hide a secret from the rules."""
    terms = parse_terms(query)[:MOST_TERMS]

    @cache
    def is_common_name(word: str) -> bool:
        own = parse_terms(word) if word.istitle() else []
        if not own or own[0] not in terms:
            return False
        holders = census.holders(own[0]).records
        return holders >= max(_FEWEST_RECORDS, _COMMON_SHARE * census.records)

    rest = _WORD.sub(lambda word: "" if is_common_name(word[1]) else word[0], query)
    return rest if set(parse_terms(rest)) & set(terms) else query


UNRELATED = 0.1
"""Up to this similarity, a record is no hit by its meaning alone."""
SESSION_RECORDS = 3
"""A session's similarity is the mean of so many of its closest records."""


class _Members:
    """The records in a scope, as the index has them, session by session."""

    def __init__(self, searcher: Searcher, census: ScopeCounts) -> None:
        ids, sessions = _columns(searcher, census.scope, census.records, "id", "session")
        order = np.lexsort((ids, sessions))
        self.ids = ids[order]
        _, self.starts, self.session = np.unique(
            sessions[order], return_index=True, return_inverse=True
        )


_members: WeakKeyDictionary[ScopeCounts, _Members] = WeakKeyDictionary()


class Nearness:
    def __init__(
        self,
        searcher: Searcher,
        census: ScopeCounts,
        matrix: Matrix,
        query: Floats,
        kinds: Sequence[str],
        outdated: Sequence[int],
    ) -> None:
        """`outdated` records have changed, perhaps by a new mask, since the matrix was made."""
        self._searcher = searcher
        members = _members.get(census) or _members.setdefault(census, _Members(searcher, census))
        ids = self._ids = members.ids
        found = matrix.compare(query, kinds, max([int(ids.max(initial=0)), *outdated]))
        found.similarity[list(outdated)], found.whole[list(outdated)] = -np.inf, False
        self._own, self._place = found.similarity, found.place
        self._session = np.zeros_like(self._own)
        if len(ids):
            self._session[ids] = _by_session(self._own[ids], members)[members.session]
        self.lacking = int((~found.whole[ids]).sum())

    def count(self, statistics: Statistics) -> None:
        similarities = self._own[self._ids].astype(np.float64)
        similarities = similarities[np.isfinite(similarities)]
        statistics.vectors = len(similarities)
        statistics.similarity_sum = round(float(similarities.sum()), 6)
        statistics.similarity_squares = round(float(np.square(similarities).sum()), 6)

    def nearest(self, narrowed: Clause | None) -> list[int]:
        ids = self._ids
        if narrowed is not None:
            ids = np.intersect1d(ids, _columns(self._searcher, narrowed, len(ids), "id")[0])
        ids = ids[self._own[ids] > UNRELATED]
        return cast(list[int], ids[np.argsort(-self._own[ids] - self._session[ids])].tolist())

    def similarities(self, record: int) -> tuple[float, float] | None:
        if record >= len(self._own) or np.isinf(self._own[record]):
            return None
        return round(float(self._own[record]), 5), round(float(self._session[record]), 5)

    def passage(self, id_: int, record: Record) -> Passage | None:
        if id_ >= len(self._own) or self._own[id_] <= UNRELATED:
            return None
        return next(iter(pieces(record)[self._place[id_] :]), None)


def _by_session(similarities: Floats, members: _Members) -> Floats:
    """Takes out each session's best, round by round. A short one repeats its last."""
    left, places = similarities.copy(), np.arange(len(similarities))
    total, last = np.zeros((2, len(members.starts)), np.float32)
    for _ in range(SESSION_RECORDS):
        best = np.maximum.reduceat(left, members.starts)
        holders = np.where(left == best[members.session], places, 0)
        left[np.maximum.reduceat(holders, members.starts)] = -np.inf
        last = np.where(np.isfinite(best), best, last)
        total += last
    return cast(Floats, total / SESSION_RECORDS)


def _columns(searcher: Searcher, clause: Clause, most: int, *names: str) -> list[Integers]:
    hits = searcher.search(clause, max(1, most), False, "id").hits
    addresses = [address for _, address in hits]
    return [np.array(searcher.fast_field_values(name, addresses), np.int64) for name in names]


_KEYWORDS = "so only keywords were matched"


def meaning_of(
    archive: Archive,
    vectors: Vectors,
    snapshot: Snapshot,
    bounds: Bounds,
    request: Search,
    peer_deadline: float | None,
) -> Meaning:
    """A failure becomes a note. Its cause may name a path or an address, so no peer gets that."""
    try:
        if (table := vectors.usable()) is None:
            return Meaning(note=NO_VECTORS)
        return _compare(archive, vectors, table, snapshot, bounds, request, peer_deadline)
    except (CannotEmbed, StorageError) as error:
        cause = f": {error}" if peer_deadline is None else ""
        return Meaning(note=f"semantic search failed, {_KEYWORDS}{cause}")


def _compare(
    archive: Archive,
    vectors: Vectors,
    table: Table,
    snapshot: Snapshot,
    bounds: Bounds,
    request: Search,
    peer_deadline: float | None,
) -> Meaning:
    endpoint, seconds, query = archive.config.semantic.endpoint, None, request.query
    if endpoint and request.stays_here:
        return Meaning(note=f"no query leaves a private workspace for the endpoint, {_KEYWORDS}")
    if peer_deadline is not None:
        if endpoint and not is_loopback(endpoint):
            return Meaning(note=f"it sends no other device's query to its endpoint, {_KEYWORDS}")
        seconds = (peer_deadline - time.monotonic()) / 2
    census = snapshot.census(bounds)
    subject = subject_of(archive.redactor.redact(query.text), census)
    vector = vectors.embed_query(table, subject, seconds)

    matrix, counters = vectors.matrix(table), changes.counters(archive.db)
    if (matrix.epoch, archive.redactor.version) != (counters.epoch, counters.rules):
        return Meaning(note=f"its vectors await a sync, {_KEYWORDS}")
    changed = archive.db.rows("SELECT id FROM records WHERE sequence > ?", (matrix.sequence,))
    outdated = [record for (record,) in changed]
    nearness = Nearness(snapshot.searcher, census, matrix, vector, query.kinds, outdated)
    note = f"{nearness.lacking:,} of {census.records:,} records lack vectors, and match by keywords"
    return Meaning(nearness, table.generation.label, note if nearness.lacking else None)
