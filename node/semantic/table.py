"""One generation's vectors on disk, and how they follow the archive. It needs no model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from memspace.node.archive import changes
from memspace.node.archive.reader import Reader
from memspace.node.index.fields import Passage
from memspace.node.semantic.generation import Generation, pieces
from memspace.node.system.database import Database

if TYPE_CHECKING:
    import sqlite_utils

_TABLES = """
CREATE TABLE position (        -- up to here in the archive, no vector is of text that is gone
    epoch TEXT NOT NULL, sequence INTEGER NOT NULL, scrubs INTEGER NOT NULL,
    unwashed INTEGER NOT NULL, -- a deleted vector may linger in freed pages or the WAL
    finished TEXT              -- the state of the archive when nothing was last left to embed
);
INSERT INTO position VALUES ('', 0, 0, 0, NULL);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE records (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    record INTEGER NOT NULL UNIQUE,
    sequence INTEGER           -- the record's own, or NULL while a piece of it has no vector
);
CREATE TABLE pieces (
    record INTEGER, place INTEGER, kind TEXT, vector INTEGER NOT NULL, PRIMARY KEY (record, place)
) WITHOUT ROWID;
CREATE INDEX pieces_by_vector ON pieces (vector)
"""
_BATCH = 500


def _first_tables(database: "sqlite_utils.Database") -> None:
    for statement in _TABLES.split(";\n"):
        database.execute(statement)


class Cut(NamedTuple):
    """A record's pieces, as it was at a place in the change sequence."""

    record: int
    sequence: int
    pieces: list[Passage]


class Table:
    def __init__(self, folder: Path, generation: Generation, archive: Database) -> None:
        self.generation = generation
        self.db = Database(folder / f"{generation.id}.db", [_first_tables])
        self._archive = archive

    def cut(self, reader: Reader, records: Sequence[int]) -> list[Cut]:
        with self._archive.transaction(write=False):
            sequences = self._sequences(records)
            return [Cut(id_, sequences[id_], pieces(r)) for id_, r in reader.records(records)]

    def uncached(self, cuts: Iterable[Cut]) -> list[str]:
        texts = dict.fromkeys(piece.text for cut in cuts for piece in cut.pieces)
        return [text for text in texts if self._vector_of(text) is None]

    def add(self, cuts: Sequence[Cut], vectors: Mapping[str, bytes]) -> None:
        """Leaves out what changed while it was embedded; `follow` sees to any later change."""
        with self.db.transaction():
            sequences = self._sequences([cut.record for cut in cuts])
            unchanged = [cut for cut in cuts if sequences.get(cut.record) == cut.sequence]
            texts = {piece.text for cut in unchanged for piece in cut.pieces} & vectors.keys()
            self.db.run_many(
                "INSERT OR IGNORE INTO vectors (key, vector) VALUES (?, ?)",
                [(self.generation.key(text), vectors[text]) for text in texts],
            )
            self._drop_unused([old for cut in unchanged for old in self._link(cut)])

    def follow(self, reader: Reader) -> None:
        """Delete the vectors of all text that has been forgotten, masked or replaced."""
        if self.position() != changes.counters(self._archive)[:3]:
            with self.db.transaction(), self._archive.transaction(write=False):
                before, goal = self.position(), changes.counters(self._archive)
                dropped = self._review(reader, self._affected(before, goal))
                self.db.run(
                    "UPDATE position SET epoch = ?, sequence = ?, scrubs = ?, "
                    "unwashed = max(unwashed, ?)",
                    (*goal[:3], dropped and before[::2] != (goal.epoch, goal.scrubs)),
                )
        if self.db.value("SELECT unwashed FROM position"):
            self.db.run("VACUUM")
            blocked = self.db.value("PRAGMA wal_checkpoint(TRUNCATE)")
            self.db.run("UPDATE position SET unwashed = ?", (blocked,))

    def position(self) -> tuple[str, int, int]:
        position: tuple[str, int, int] = self.db.row("SELECT epoch, sequence, scrubs FROM position")
        return position

    def _affected(self, before: tuple[str, int, int], goal: changes.Counters) -> list[int]:
        if before[0] != goal.epoch or before[1] > goal.sequence:
            return [record for (record,) in self.db.rows("SELECT record FROM records")]
        changed = self._archive.value(
            """SELECT json_group_array(id) FROM (
                   SELECT id FROM records WHERE sequence > :after
                   UNION SELECT record FROM erasures WHERE sequence > :after)""",
            {"after": before[1]},
        )
        held = self.db.rows(
            "SELECT record FROM records WHERE record IN (SELECT value FROM json_each(?))",
            (changed,),
        )
        return [record for (record,) in held]

    def _review(self, reader: Reader, records: Sequence[int]) -> bool:
        old: list[int] = []
        for start in range(0, len(records), _BATCH):
            batch = records[start : start + _BATCH]
            cuts = {cut.record: cut for cut in self.cut(reader, batch)}
            for record in batch:
                old += self._link(cuts[record]) if record in cuts else self._unlink(record)
        return self._drop_unused(old)

    def _link(self, cut: Cut) -> list[int]:
        """Give a record the vectors that there are for it. Returns those it had before."""
        old = self._unlink(cut.record)
        rows = [
            (cut.record, place, piece.kind, vector)
            for place, piece in enumerate(cut.pieces)
            if (vector := self._vector_of(piece.text)) is not None
        ]
        self.db.run_many("INSERT INTO pieces VALUES (?, ?, ?, ?)", rows)
        sequence = cut.sequence if len(rows) == len(cut.pieces) else None
        self.db.run("INSERT INTO records (record, sequence) VALUES (?, ?)", (cut.record, sequence))
        return old

    def _unlink(self, record: int) -> list[int]:
        old = self.db.rows("SELECT vector FROM pieces WHERE record = ?", (record,))
        for table in ("pieces", "records"):
            self.db.run(f"DELETE FROM {table} WHERE record = ?", (record,))
        return [vector for (vector,) in old]

    def _drop_unused(self, vectors: Sequence[int]) -> bool:
        self.db.run(
            """DELETE FROM vectors WHERE id IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM pieces WHERE pieces.vector = vectors.id)""",
            (json.dumps(vectors),),
        )
        return bool(self.db.value("SELECT changes()"))

    def _vector_of(self, text: str) -> int | None:
        key = self.generation.key(text)
        vector: int | None = self.db.value("SELECT id FROM vectors WHERE key = ?", (key,))
        return vector

    def _sequences(self, records: Sequence[int]) -> dict[int, int]:
        sql = "SELECT id, sequence FROM records WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._archive.rows(sql, (json.dumps(records),)))
