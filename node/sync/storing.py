"""Stores the outcomes of reading files, in batches that a kill cannot tear."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, starmap

from memspace.node.archive.digests import digester
from memspace.node.archive.preparing import ExcludedCommand, ExcludedSecrets, PreparedTurn
from memspace.node.archive.writer import Telling, Writer
from memspace.node.sources.events import (
    Bookmark,
    Consumed,
    HistoryFile,
    Rewound,
    Rewritten,
    Session,
    Skipped,
)
from memspace.node.sources.shells.entries import ATUIN, SHELL, WITNESSES
from memspace.node.sync.plan import BEGUN, UNREAD, Job
from memspace.node.sync.reading import Outcome, Unreadable
from memspace.node.system.database import Database
from memspace.node.terminal.spool import Spool

Files = Iterable[tuple[Job, Iterable[Outcome]]]

_BATCH_BYTES = 2**20
_ROW_BYTES = 500
_CACHE_BYTES = 8 * 2**20
"""A batch changes pages all over the indexes. Those that do not fit are written again and again."""


class Storer:
    def __init__(
        self, db: Database, writer: Writer, read_spool: Callable[[], Files] = list
    ) -> None:
        self._db = db
        self._writer = writer
        self._read_spool = read_spool
        self._consumed: list[str] = []
        self.bytes_read = 0
        self.skipped = 0

    def batches(self, files: Files) -> Iterator[None]:
        """Pauses after each commit. A file is ticked off with its last turns, never before."""
        steps = (size for job, outcomes in files for size in self._store(job, outcomes))
        finished = False
        while not finished:
            with self._db.caching(_CACHE_BYTES), self._writer.batch():
                size = 0
                while size < _BATCH_BYTES and not finished:
                    step = next(steps, None)
                    finished = step is None
                    size += step or 0
            self._delete_consumed()
            yield

    def _delete_consumed(self) -> None:
        if not self._consumed:
            return
        # Ordinary commits may be lost to a power cut, and are then read again. These cannot be.
        with self._db.transaction(durable=True):
            self._db.run(f"PRAGMA user_version = {self._db.value('PRAGMA user_version')}")
        while self._consumed:
            with suppress(FileNotFoundError):
                os.unlink(self._consumed.pop())

    def _store(self, job: Job, outcomes: Iterable[Outcome]) -> Iterator[int]:
        source, stamp, bookmark = job.entry.name, job.stamp, None
        telling: Telling = "partial" if job.rewritten else "new" if job.is_new else "whole"
        skipped: Counter[str] = Counter()
        if WITNESSES.get(source) in (SHELL, ATUIN):
            # The hook may have told of this file's newest commands since the spool was read.
            rest = iter(outcomes)
            outcomes = chain(list(islice(rest, 1)), rest)  # a history is read at one go
            spool = Spool(self._db.path.parent / "spool")
            if spool.folder.is_dir() and not set(spool.waiting()) <= set(self._consumed):
                yield from chain.from_iterable(starmap(self._store, self._read_spool()))
        start = self.bytes_read
        for outcome in outcomes:
            match outcome:
                case PreparedTurn():
                    telling = self._writer.store(source, outcome, telling)
                    yield _ROW_BYTES + len(outcome.body)
                case Session():
                    self._writer.describe(source, outcome)
                case HistoryFile() | ExcludedCommand() | ExcludedSecrets():
                    self._writer.note(source, outcome)
                case Rewound():
                    self._writer.rewind(source, outcome)
                case Skipped():
                    skipped[outcome.reason] += outcome.count
                case Rewritten():
                    telling = "partial"
                case Bookmark():
                    bookmark = outcome.value
                    if outcome.unread:
                        self._tick(job, BEGUN if telling == "new" else UNREAD, bookmark, telling)
                        self.bytes_read = start + max(job.size - outcome.unread, 0)
                case Consumed():
                    self._consumed += outcome.paths
                    stamp = UNREAD  # a kill may yet keep them from being deleted
                case Unreadable():
                    skipped[outcome.reason] += 1
                    stamp, bookmark = UNREAD, job.bookmark
        self._tick(job, stamp, bookmark, telling, json.dumps(skipped) if skipped else None)
        self.bytes_read = start + job.size
        self.skipped += skipped.total()
        yield _ROW_BYTES

    def _tick(
        self,
        job: Job,
        stamp: str,
        bookmark: bytes | None,
        telling: Telling,
        skipped: str | None = None,
    ) -> None:
        file = job.entry.name, os.fsencode(job.file.path)
        if not job.is_new and not job.bookmark:  # it may have been forgotten, and have grown since
            erased = digester(self._db)(job.file.path).encode()
            self._db.run("DELETE FROM files WHERE source = ? AND path = ?", (file[0], erased))
        self._db.run(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*file, stamp, job.reading, bookmark, telling == "partial", skipped),
        )
