"""The vectors on disk: by which model and of which text they are, and how they follow the archive.

Logs, thinking and edits are most of a history and say least about its meaning, so they are left to
the keywords. Stored vectors name their piece by its place: raise `FORMAT` with any change to that.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import msgspec

from memspace.node.archive import changes
from memspace.node.archive.reader import Reader, hide_home
from memspace.node.index.contents import Passage, passages
from memspace.node.semantic import embedders
from memspace.node.semantic.embedders import DEFAULT_MODEL, Embedder, Endpoint
from memspace.node.system.config import Semantic
from memspace.node.system.database import Database
from memspace.node.system.home import write_private
from memspace.node.system.traces import clear_traces
from memspace.origin.record import Record

if TYPE_CHECKING:
    import sqlite_utils

FORMAT = 1
LONGEST = 500
_MOST_OF_A_DOCUMENT = 12
_BREAKS = (("\n\n",), ("\n", ". ", "? ", "! ", "。"), (" ",))


def pieces(record: Record) -> list[Passage]:
    found = passages(record)
    if record.source in ("doc", "note"):
        return _first(_MOST_OF_A_DOCUMENT, found)

    def of(*kinds: str | None) -> list[Passage]:
        return [passage for passage in found if passage.kind in kinds]

    failures = [
        passage._replace(text=hide_home(passage.text).rstrip()[-LONGEST:])
        for passage in of("output", "tool_result")
        if "failure" in (part.status for part in record.parts[: passage.part][-2:])
    ]
    return [
        *_first(4, of("prompt")),
        *_first(6, of("reply", "summary")[::-1]),  # the last reply is the conclusion
        *_first(2, of("command")),
        *_first(1, failures[::-1]),
        *_first(1, of(None)),
    ]


def _first(most: int, found: Sequence[Passage]) -> list[Passage]:
    cut = (p._replace(text=text) for p in found for text in _cut(hide_home(p.text).strip()))
    return list(islice(cut, most))


def _cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= LONGEST else _break_after(text, start)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _break_after(text: str, start: int) -> int:
    for marks in _BREAKS:
        if end := 1 + max(text.rfind(m, start + LONGEST // 3, start + LONGEST) for m in marks):
            return end
    return start + LONGEST


_FILE = "generation.json"


class Generation(msgspec.Struct, frozen=True, kw_only=True):
    """How the vectors were made. That one is on file is the opt-in."""

    id: str = ""
    """Names its database."""
    model: str
    label: str
    """Equal on devices whose similarities can be compared. Peers see it."""
    endpoint: str | None = None
    """A digest, since an address may hold a key."""
    folder: str | None = None
    stamp: str | None = None
    dimensions: int = 0
    format: int = FORMAT

    @classmethod
    def describe(cls, settings: Semantic, beside: Path) -> Self:
        """The generation that the settings ask for. This is what may download a model."""
        model = settings.model or DEFAULT_MODEL
        if settings.endpoint:
            return cls(model=model, label=model, endpoint=_digest(settings))
        folder = embedders.fetch(model, beside)
        with embedders.weights_in(folder).open("rb") as weights:
            label = hashlib.file_digest(weights, "sha256").hexdigest()[:12]
        stamp = embedders.stamp_of(folder)
        return cls(model=model, label=label, folder=str(folder.absolute()), stamp=stamp)

    @classmethod
    def current(cls, folder: Path) -> Self | None:
        try:
            return msgspec.json.decode((folder / _FILE).read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return None

    def publish(self, folder: Path) -> None:
        """Without an id it starts empty. What any other generation left is deleted."""
        generation = msgspec.structs.replace(self, id=self.id or os.urandom(6).hex())
        folder.mkdir(mode=0o700, exist_ok=True)
        write_private(folder / _FILE, msgspec.json.encode(generation))
        for path in folder.iterdir():
            if path.name != _FILE and not path.name.startswith((generation.id, ".")):
                path.unlink(missing_ok=True)

    def fits(self, settings: Semantic) -> bool:
        """Whether the settings, and the files they lead to, still mean this model."""
        return (
            (self.model, self.endpoint) == (settings.model or DEFAULT_MODEL, _digest(settings))
            and self.format == FORMAT
            and (self.folder is None or embedders.stamp_of(Path(self.folder)) == self.stamp)
        )

    def continues(self, other: "Generation") -> bool:
        names = "label", "endpoint", "dimensions", "format"
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def key(self, text: str) -> bytes:
        """What a text's vector is cached by."""
        named = f"{self.endpoint or ''}\0{self.label}\0{text}"
        return hashlib.sha256(named.encode("utf-8", "replace")).digest()

    def embedder(self, settings: Semantic, threads: int) -> Embedder:
        """Never downloads."""
        if self.folder is not None:
            return embedders.LocalModel(Path(self.folder), threads)
        return Endpoint(settings.endpoint or "", self.model, settings.api_key_variable)


def _digest(settings: Semantic) -> str | None:
    return hashlib.sha256(settings.endpoint.encode()).hexdigest() if settings.endpoint else None


_TABLES = """
CREATE TABLE position (        -- up to here in the archive, no vector is of text that is gone
    epoch TEXT NOT NULL, sequence INTEGER NOT NULL, scrubs INTEGER NOT NULL,
    unwashed INTEGER NOT NULL, -- a deleted vector may linger in unused space or the WAL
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
                self._review(reader, self._affected(before, goal))
                self.db.run(
                    "UPDATE position SET epoch = ?, sequence = ?, scrubs = ?, "
                    "unwashed = max(unwashed, ?)",
                    (*goal[:3], before[::2] != (goal.epoch, goal.scrubs)),
                )
        if self.db.value("SELECT unwashed FROM position"):
            self.db.run("UPDATE position SET unwashed = ?", (not clear_traces(self.db),))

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

    def _review(self, reader: Reader, records: Sequence[int]) -> None:
        old: list[int] = []
        for start in range(0, len(records), _BATCH):
            batch = records[start : start + _BATCH]
            cuts = {cut.record: cut for cut in self.cut(reader, batch)}
            for record in batch:
                old += self._link(cuts[record]) if record in cuts else self._unlink(record)
        self._drop_unused(old)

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

    def _drop_unused(self, vectors: Sequence[int]) -> None:
        self.db.run(
            """DELETE FROM vectors WHERE id IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM pieces WHERE pieces.vector = vectors.id)""",
            (json.dumps(vectors),),
        )

    def _vector_of(self, text: str) -> int | None:
        key = self.generation.key(text)
        vector: int | None = self.db.value("SELECT id FROM vectors WHERE key = ?", (key,))
        return vector

    def _sequences(self, records: Sequence[int]) -> dict[int, int]:
        sql = "SELECT id, sequence FROM records WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._archive.rows(sql, (json.dumps(records),)))
