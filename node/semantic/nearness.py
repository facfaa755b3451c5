"""A generation's vectors in memory. Every one is compared with a query, so nothing is missed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memspace.node.semantic.embedders import STORED_AS
from memspace.node.semantic.table import Table

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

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


class Comparison(NamedTuple):
    """By record id."""

    similarity: Floats
    """That of its closest piece; minus infinity if it has none."""
    place: Integers
    whole: NDArray[np.bool_]


class Matrix(NamedTuple):
    epoch: str
    sequence: int
    revision: int
    blocks: tuple[_Block, ...]

    def compare(self, query: Floats, kinds: Sequence[str], last_record: int) -> Comparison:
        size = 1 + max([last_record, *(int(block.records.max()) for block in self.blocks)])
        found = Comparison(
            np.full(size, -np.inf, np.float32), np.zeros(size, np.int64), np.zeros(size, np.bool_)
        )
        for block in self.blocks:
            # Not `@`: on a busy machine, its threads wait for each other far longer than they save.
            similarities = np.einsum("ij,j->i", block.vectors, query)
            if kinds:
                similarities[~np.isin(block.kinds, kinds)] = -np.inf
            found.similarity[block.records], found.whole[block.records] = -np.inf, block.whole
            np.maximum.at(found.similarity, block.owners, similarities)
            closest = similarities == found.similarity[block.owners]
            found.place[block.owners[closest]] = block.places[closest]
        return found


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
