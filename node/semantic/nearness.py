"""How near a query is to each record. Every vector is compared with it, so nothing is missed."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from tantivy import Query as Clause

from memspace.node.index.contents import Passage, ScopeCounts, Snapshot
from memspace.node.index.words import MOST_TERMS, parse_terms
from memspace.node.semantic.embedders import STORED_AS
from memspace.node.semantic.table import Table, pieces
from memspace.origin.reach import Statistics
from memspace.origin.record import Record

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

UNRELATED = 0.1
"""Up to this similarity, a record is no hit by its meaning alone."""
SESSION_RECORDS = 3
"""A session's similarity is the mean of so many of its closest records."""
_WORD = re.compile(r"(?<![\w'’./-])([^\W\d_]{2,})(?:['’]s)?(?![\w'’/-]|\.\w)")
_COMMON_SHARE = 0.1
_FEWEST_RECORDS = 10
_RECORDS_PER_BLOCK = 5000
_MOST_SMALL_BLOCKS = 200


class _Block(NamedTuple):
    """Records as they were at one time. A later block overrules an earlier one."""

    records: Integers
    whole: NDArray[np.bool_]
    owners: Integers
    """The record of each piece; like the rest, it has an entry for each piece."""
    places: Integers
    kinds: NDArray[np.str_]
    vectors: Floats


class Matrix(NamedTuple):
    epoch: str
    sequence: int
    revision: int
    blocks: tuple[_Block, ...]


def load(table: Table, known: Matrix | None) -> Matrix:
    """Reads only what is new since `known`."""
    with table.db.transaction(write=False):
        epoch, sequence, _ = table.position()
        revision, blocks = 0, []
        if known and known.epoch == epoch:
            small = sum(len(block.records) < _RECORDS_PER_BLOCK for block in known.blocks)
            if small < _MOST_SMALL_BLOCKS:
                revision, blocks = known.revision, list(known.blocks)
        while rows := table.db.rows(
            """SELECT revision, record, sequence IS NOT NULL FROM records
               WHERE revision > ? ORDER BY revision LIMIT ?""",
            (revision, _RECORDS_PER_BLOCK),
        ):
            blocks.append(_block(table, np.array(rows, np.int64)))
            revision = rows[-1][0]
    return Matrix(epoch, sequence, revision, tuple(blocks))


def _block(table: Table, records: Integers) -> _Block:
    rows = table.db.rows(
        """SELECT p.record, p.place, coalesce(p.kind, ''), v.vector FROM records r
           CROSS JOIN pieces p ON p.record = r.record CROSS JOIN vectors v ON v.id = p.vector
           WHERE r.revision BETWEEN ? AND ?""",
        (int(records[0, 0]), int(records[-1, 0])),
    )
    owners, places, kinds, blobs = zip(*rows, strict=True) if rows else ((), (), (), ())
    vectors = np.frombuffer(b"".join(blobs), STORED_AS).astype(np.float32)
    return _Block(
        records[:, 1],
        records[:, 2] == 1,
        np.array(owners, np.int64),
        np.array(places, np.int64),
        np.array(kinds, np.str_),
        vectors.reshape(len(rows), table.generation.dimensions),
    )


class _Members:
    """The records in a scope, as the index has them, session by session."""

    def __init__(self, snapshot: Snapshot, counts: ScopeCounts) -> None:
        ids, sessions = _columns(snapshot, counts.scope, counts.records, "id", "session")
        order = np.lexsort((ids, sessions))
        self.ids = ids[order]
        _, self.starts, self.session = np.unique(
            sessions[order], return_index=True, return_inverse=True
        )


_members: WeakKeyDictionary[ScopeCounts, _Members] = WeakKeyDictionary()


class Nearness:
    def __init__(
        self,
        snapshot: Snapshot,
        counts: ScopeCounts,
        matrix: Matrix,
        query: Floats,
        kinds: Sequence[str],
        outdated: Sequence[int],
    ) -> None:
        """`outdated` records have changed, perhaps by a new mask, since the matrix was made."""
        self._snapshot = snapshot
        members = _members.get(counts) or _members.setdefault(counts, _Members(snapshot, counts))
        ids = self._ids = members.ids
        held = (int(block.records.max()) for block in matrix.blocks)
        size = 1 + max([int(ids.max(initial=0)), *outdated, *held])
        self._own = np.full(size, -np.inf, np.float32)
        """By record id: the similarity of its closest piece, which is at `_place`."""
        self._place, whole = np.zeros(size, np.int64), np.zeros(size, np.bool_)
        for block in matrix.blocks:
            # Not `@`: on a busy machine, its threads wait for each other far longer than they save.
            similarities = np.einsum("ij,j->i", block.vectors, query)
            if kinds:
                similarities[~np.isin(block.kinds, kinds)] = -np.inf
            self._own[block.records], whole[block.records] = -np.inf, block.whole
            np.maximum.at(self._own, block.owners, similarities)
            closest = similarities == self._own[block.owners]
            self._place[block.owners[closest]] = block.places[closest]
        self._own[list(outdated)], whole[list(outdated)] = -np.inf, False
        self._session = np.zeros_like(self._own)
        if len(ids):
            self._session[ids] = _by_session(self._own[ids], members)[members.session]
        self.lacking = int((~whole[ids]).sum())

    def count(self, statistics: Statistics) -> None:
        similarities = self._own[self._ids].astype(np.float64)
        similarities = similarities[np.isfinite(similarities)]
        statistics.vectors = len(similarities)
        statistics.similarity_sum = round(float(similarities.sum()), 6)
        statistics.similarity_squares = round(float(np.square(similarities).sum()), 6)

    def nearest(self, narrowed: Clause | None) -> list[int]:
        ids = self._ids
        if narrowed is not None:
            ids = np.intersect1d(ids, _columns(self._snapshot, narrowed, len(ids), "id")[0])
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


def _columns(snapshot: Snapshot, clause: Clause, most: int, *names: str) -> list[Integers]:
    hits = snapshot.searcher.search(clause, max(1, most), False, "id").hits
    return [np.array(snapshot.column(name, hits), np.int64) for name in names]


def subject_of(query: str, counts: ScopeCounts) -> str:
    """Without common names: "What did Marta buy?" lies closest to "Thanks, Marta!".

    The query must be redacted already, since a cut could hide a secret from the rules.
    """
    terms = parse_terms(query)[:MOST_TERMS]

    @cache
    def is_common_name(word: str) -> bool:
        own = parse_terms(word) if word.istitle() else []
        if not own or own[0] not in terms:
            return False
        holders = counts.holders(own[0]).records
        return holders >= max(_FEWEST_RECORDS, _COMMON_SHARE * counts.records)

    rest = _WORD.sub(lambda word: "" if is_common_name(word[1]) else word[0], query)
    return rest if set(parse_terms(rest)) & set(terms) else query
