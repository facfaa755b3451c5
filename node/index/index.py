"""Keeps the index in step with the archive, and rebuilds it when it is missing or damaged."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import tantivy

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index.fields import FORMAT, MARKER, SCHEMA, as_document
from memspace.node.index.snapshot import (
    IndexFailure,
    Position,
    Snapshot,
    index_failures,
    snapshot_of,
)
from memspace.node.index.words import STEMMER
from memspace.node.system.database import StorageError
from memspace.node.system.home import write_private
from memspace.node.system.locks import Busy
from memspace.origin.record import Record

Labeller = Callable[[Record], set[str]]
"""What to note about a record, so that it can be looked up by that."""

_WRITER_BYTES = 64_000_000
_LARGE_RECORD, _MOST_QUEUED = 2**17, 48 * 2**20
"""Characters. tantivy bounds its queue by count, so large records could fill the memory."""
_BATCH = 1000
_RUN_CHARACTERS = 2**20
_CHANGED = """
SELECT id, sequence, workspace,
       (SELECT coalesce(group_concat(workspace, ' '), '') FROM touches WHERE record = id)
FROM records WHERE sequence > ? ORDER BY sequence LIMIT ?"""


class _Change(NamedTuple):
    sequence: int
    workspace: str
    touches: str


class Follower:
    def __init__(
        self, archive: Archive, label: Labeller, index: tantivy.Index, start: Position
    ) -> None:
        self._archive = archive
        self._db = db = archive.db
        self._label = label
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
                changed = {row[0]: _Change(*row[1:]) for row in rows}
                for run in _runs(reader.records(list(changed))):
                    self._index(run, changed)
                after, self._newest = rows[-1][1], max(self._newest, *changed)
            self._position = self._position._replace(sequence=end)

    def _index(self, run: list[tuple[int, Record]], changed: Mapping[int, _Change]) -> None:
        """Step by step, not record by record, for the sake of the processor's cache."""
        labels = [self._label(record) for _, record in run]
        documents = [
            as_document(id_, record, changed[id_].workspace, changed[id_].touches.split(), own)
            for (id_, record), own in zip(run, labels, strict=True)
        ]
        for (id_, record), document in zip(run, documents, strict=True):
            if id_ <= self._newest:
                self._delete(id_)
            if document:
                self._writer.add_document(document)
                self._keep_pace(_size(record), changed[id_].sequence)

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
        self._delete(MARKER)
        marker = tantivy.Document()
        marker.add_unsigned("id", MARKER)
        marker.add_text("position", json.dumps(position))
        self._writer.add_document(marker)
        self._writer.commit()

    def _delete(self, id_: int) -> None:
        # By term, tantivy would take the id for a signed number, and silently delete nothing.
        self._writer.delete_documents_by_query(tantivy.Query.term_query(SCHEMA, "id", id_))


def _runs(records: Iterable[tuple[int, Record]]) -> Iterator[list[tuple[int, Record]]]:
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


class Index:
    """Each build has a folder of its own, so readers keep the old one until the new is whole."""

    def __init__(
        self, archive: Archive, labeller: Callable[[str], Labeller], caught_up: Callable[[], None]
    ) -> None:
        """`labeller` takes the configured markers. `caught_up` lets other followers keep step."""
        self._archive = archive
        self._labeller = labeller
        self._caught_up = caught_up
        self._folder = archive.folder / "index"
        self._db = archive.db
        self._lock = threading.Lock()
        self._open: tuple[object, Snapshot] | None = None

    def goal(self) -> Position:
        markers = self._archive.config.decisions.markers
        return Position(*changes.counters(self._db)[:3], markers=json.dumps(markers))

    def last_commit(self) -> Snapshot | None:
        """None if there is none that can be read."""
        with self._lock:
            try:
                build = self._current()
                meta = (build / "meta.json").read_bytes()
                if self._open is None or self._open[0] != (build, meta):
                    with index_failures():
                        self._open = (build, meta), snapshot_of(_open_index(build))
            except (OSError, LookupError, TypeError, UnicodeError, IndexFailure):
                self._open = None
            return self._open[1] if self._open and self._open[1].position.format == FORMAT else None

    def snapshot(self, damaged: bool = False) -> Snapshot:
        """The last commit, mended first if that needs no waiting."""
        snapshot = None if damaged else self.last_commit()
        if snapshot and snapshot.position == self.goal():
            return snapshot
        with suppress(Busy, OSError, StorageError), self._archive.writing(wait=0):
            if damaged:
                self.discard()
            self.catch_up()
            snapshot = self.last_commit()
        return snapshot or self.snapshot_in_memory()

    def snapshot_in_memory(self) -> Snapshot:
        """For a reader that finds no index and may not write one."""
        index = _read_on_demand(tantivy.Index(SCHEMA))
        follower = self._follower(index, self.goal()._replace(sequence=0))
        follower.follow()
        follower.commit()
        index.reload()
        return snapshot_of(index)

    def catch_up(self) -> None:
        """Needs the archive's lock, as do `following` and `discard`."""
        for _ in range(4):  # damage may show only while writing; a scrub may follow a catch-up
            snapshot = self.last_commit()
            if snapshot and snapshot.position == self.goal():
                self._sweep()
                self._caught_up()
                return
            with self.following(afresh=self._only_scrub_left(snapshot)):
                pass
        raise StorageError(
            f"Cannot write the index in {self._folder}. The disk may be full: free some space "
            "and try again. The archive is safe."
        )

    @contextmanager
    def following(self, afresh: bool = False) -> Iterator[Callable[[], None]]:
        """Yields a function that indexes what has changed. A failing index never stops a sync."""
        follower: Follower | None = None
        with self._discarding_on_failure():
            build, start = self._resume(afresh)
            follower = self._follower(_open_index(build), start)

        def follow(finish: bool = False) -> None:
            nonlocal follower
            working, follower = follower, None
            with self._discarding_on_failure():
                if working:
                    working.follow()
                    if finish:
                        working.commit()
                        self._publish(build)
                    follower = working

        try:
            yield follow
            follow(finish=True)
        finally:
            follower = None  # lets go of tantivy's own lock, even while a traceback is kept

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        self._open = None

    def _follower(self, index: tantivy.Index, start: Position) -> Follower:
        return Follower(self._archive, self._labeller(start.markers), index, start)

    @contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        try:
            with index_failures():
                yield
        except (OSError, IndexFailure):
            self.discard()

    def _only_scrub_left(self, snapshot: Snapshot | None) -> bool:
        return snapshot is not None and snapshot.position.sequence == self.goal().sequence

    def _resume(self, afresh: bool) -> tuple[Path, Position]:
        snapshot, goal = self.last_commit(), self.goal()
        usable = snapshot and snapshot.position.epoch == goal.epoch and not afresh
        usable = usable and snapshot and snapshot.position.markers == goal.markers
        if snapshot and usable and snapshot.position.sequence <= goal.sequence:
            return self._current(), snapshot.position
        self._sweep()
        build = self._folder / os.urandom(6).hex()
        build.mkdir(mode=0o700, parents=True)
        tantivy.Index(SCHEMA, str(build))
        return build, goal._replace(sequence=0)

    def _current(self) -> Path:
        return self._folder / (self._folder / "current").read_text("ascii").strip("\0 \n")

    def _publish(self, build: Path) -> None:
        with suppress(OSError, UnicodeError):
            if self._current() == build and len(os.listdir(self._folder)) == 2:
                return
        write_private(self._folder / "current", build.name.encode())
        self._sweep()

    def _sweep(self) -> None:
        """Removes what a killed writer left. An older build may hold what was forgotten."""
        kept = [self._folder / "current"]
        with suppress(OSError, UnicodeError):
            kept.append(self._current())
        for path in {*self._folder.glob("*"), *self._folder.glob("*/.tmp*")}.difference(kept):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


def _open_index(build: Path) -> tantivy.Index:
    return _read_on_demand(tantivy.Index.open(str(build)))


def _read_on_demand(index: tantivy.Index) -> tantivy.Index:
    index.config_reader("manual")
    return index
