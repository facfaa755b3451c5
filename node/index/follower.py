"""Writes what has changed in the archive into one build of the index."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping

import tantivy

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index import contents
from memspace.node.index.contents import Position, as_document
from memspace.node.index.words import STEMMER
from memspace.origin.record import Record

Run = list[tuple[int, Record]]
Labeller = Callable[[str], Callable[[Record], set[str]]]
"""Given the configured markers: what to note about a record, so that it can be looked up."""
_WRITER_BYTES = 64_000_000
_LARGE_RECORD, _MOST_QUEUED = 2**17, 48 * 2**20
"""Characters. tantivy bounds its queue by count, so large records could fill the memory."""
_BATCH = 1000
_RUN_CHARACTERS = 2**20
_CHANGED = """
SELECT id, sequence, workspace,
       (SELECT coalesce(group_concat(workspace, ' '), '') FROM touches WHERE record = id)
FROM records WHERE sequence > ? ORDER BY sequence LIMIT ?"""


class Follower:
    def __init__(
        self, archive: Archive, labeller: Labeller, index: tantivy.Index, start: Position
    ) -> None:
        self._archive = archive
        self._db = db = archive.db
        self._label = labeller(start.markers)
        self._position = start
        index.register_tokenizer("words", STEMMER)
        self._writer = index.writer(_WRITER_BYTES, 1)
        self._queued = 0
        last_id = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'")
        self._newest = last_id or 0 if start.sequence else 0
        """No record with a higher id is in the index, so those need no deleting first."""

    def follow(self) -> None:
        with self._db.transaction(write=False):
            after, end = self._position.sequence, changes.counters(self._db).sequence
            for (record,) in self._db.rows(
                "SELECT record FROM erasures WHERE sequence > ? AND record <= ?",
                (after, self._newest),
            ):
                self._delete(record)
            reader = self._archive.masked_reader()
            while rows := self._db.rows(_CHANGED, (after, _BATCH)):
                changed = {row[0]: row[1:] for row in rows}
                for run in _runs(reader.records(list(changed))):
                    self._index(run, changed)
                after, self._newest = rows[-1][1], max(self._newest, *changed)
            self._position = self._position._replace(sequence=end)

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
                self._delete(id_)
            if document:
                self._writer.add_document(document)
                self._keep_pace(_size(record), changed[id_][0])

    def _keep_pace(self, size: int, sequence: int) -> None:
        """Only a commit waits for the queue to empty."""
        self._queued += size if size > _LARGE_RECORD else 0
        if self._queued > _MOST_QUEUED:
            self._commit_at(self._position._replace(sequence=sequence))
            self._queued = 0

    def commit(self) -> None:
        self._commit_at(self._position)
        self._writer.wait_merging_threads()

    def _commit_at(self, position: Position) -> None:
        self._delete(contents.MARKER)
        marker = tantivy.Document()
        marker.add_unsigned("id", contents.MARKER)
        marker.add_text("position", json.dumps(position))
        self._writer.add_document(marker)
        self._writer.commit()

    def _delete(self, id_: int) -> None:
        # By term, tantivy would take the id for a signed number, and silently delete nothing.
        self._writer.delete_documents_by_query(contents.has("id", id_))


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
