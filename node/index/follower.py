"""Writes what has changed in the archive into one build of the index."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index.contents import Position, as_document
from memspace.node.index.segments import MOST_CHARACTERS, MOST_RECORDS, Batch, BuildWriter
from memspace.origin.record import Record

Run = list[tuple[int, Record]]
Labeller = Callable[[str], Callable[[Record], set[str]]]
"""Given the configured markers: what to note about a record, so that it can be looked up."""
_BATCH = 1000
_RUN_CHARACTERS = 2**19
_CHANGED = """
SELECT id, sequence, workspace,
       (SELECT coalesce(group_concat(workspace, ' '), '') FROM touches WHERE record = id)
FROM records WHERE sequence > ? ORDER BY sequence LIMIT ?"""


class Follower:
    def __init__(
        self, archive: Archive, labeller: Labeller, writer: BuildWriter | Batch, start: Position
    ) -> None:
        self._archive = archive
        self._db = db = archive.db
        self._label = labeller(start.markers)
        self._position = start
        self._writer = writer
        self._records = self._characters = 0
        last_id = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'")
        self._newest = last_id or 0 if start.sequence else 0
        """No record with a higher id is in the index, so those need no deleting first."""

    def follow(self) -> None:
        with self._db.transaction(write=False):
            after, end = self._position.sequence, changes.counters(self._db)
            for (record,) in self._db.rows(
                "SELECT record FROM erasures WHERE sequence > ? AND record <= ?",
                (after, self._newest),
            ):
                self._writer.delete(record)
            reader = self._archive.masked_reader()
            while rows := self._db.rows(_CHANGED, (after, _BATCH)):
                changed = {row[0]: row[1:] for row in rows}
                for run in _runs(reader.records(list(changed), titled=False)):
                    self._index(run, changed)
                after, self._newest = rows[-1][1], max(self._newest, *changed)
            self._position = self._position._replace(sequence=end.sequence, scrubs=end.scrubs)

    def _index(self, run: Run, changed: Mapping[int, tuple[int, str, str]]) -> None:
        """Step by step, not record by record, for the sake of the processor's cache."""
        labels = [self._label(record) for _, record in run]
        documents = [
            as_document(id_, record, workspace, touches.split(), own)
            for (id_, record), own in zip(run, labels, strict=True)
            for _, workspace, touches in [changed[id_]]
        ]
        for (id_, record), document in zip(run, documents, strict=True):
            if id_ <= self._newest:
                self._writer.delete(id_)
            if document:
                self._writer.add(id_, document)
                self._keep_pace(_size(record), changed[id_][0])

    def _keep_pace(self, size: int, sequence: int) -> None:
        """A commit ends a segment. It also empties tantivy's queue, which could fill the memory."""
        self._records, self._characters = self._records + 1, self._characters + size
        if self._records >= MOST_RECORDS or self._characters > MOST_CHARACTERS:
            self._commit_at(self._position._replace(sequence=sequence))

    def commit(self) -> None:
        self._commit_at(self._position)
        self._writer.finish()

    def _commit_at(self, position: Position) -> None:
        self._writer.commit(position)
        self._records = self._characters = 0


def _runs(records: Iterable[tuple[int, Record]]) -> Iterator[Run]:
    run, size = [], 0
    for id_, record in records:
        run.append((id_, record))
        size += _size(record)
        if size > _RUN_CHARACTERS:
            yield run
            run, size = [], 0
    yield run


def _size(record: Record) -> int:
    return sum([len(part.text) for part in record.parts])
