"""The reading and storing of one sync. A long import has several stages, and any other one."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice

from memspace.node.archive import backfill, forgetting
from memspace.node.archive.archive import Archive
from memspace.node.archive.writer import Writer
from memspace.node.sources.shells.entries import WITNESSES
from memspace.node.sync.plan import Job, Stage, plan
from memspace.node.sync.reading import FileReader, Outcome
from memspace.node.sync.storing import Storer
from memspace.node.system.allocator import release_freed_memory

_PARALLEL_BYTES = _STAGED_BYTES = 16 * 2**20
_SHELL_BYTE = 20
"""A byte of shell history takes about as long as so many of a transcript."""


class Stages:
    def __init__(
        self,
        archive: Archive,
        jobs: list[Job],
        progress: Callable[[int, int], None] | None,
        may_reorder: bool,
    ) -> None:
        archive.refresh_refusals()
        self._archive, self._progress = archive, progress
        self._total = sum(job.size for job in jobs)
        self._exclusions = exclusions = archive.exclusions()
        self._reader = FileReader(exclusions, archive.redactor)
        self._writer = Writer(archive, sweeps=False)  # one sweep serves all batches of a stage
        self._storer = Storer(archive.db, self._writer, self._read_spool)
        self.all = [Stage(jobs, 0)]
        if may_reorder and (_is_long(jobs) or backfill.complete_since(archive.db)):
            from memspace.node.sync.ordering import newest_first

            self.all, folders = newest_first(jobs)
            self._writer.placer.reserve_names(f for f in folders if not exclusions.covers(f))
        self._read = self._read_each([job for stage in self.all for job in stage.jobs])
        self.files = 0

    def store(self, stage: Stage) -> Iterator[float]:
        """The next one. After each batch, it yields the share of all bytes that is stored."""
        for number, _ in enumerate(self._storer.batches(islice(self._read, len(stage.jobs)))):
            forgetting.erase_forgotten(self._archive)
            if self._progress:
                self._progress(self._storer.bytes_read, self._total)
            yield self._storer.bytes_read / (self._total or 1)
            if number:  # most syncs have one batch
                release_freed_memory()
        self.files += len(stage.jobs)

    def counts(self) -> tuple[int, int, int]:
        """The records added and updated, and the lines and files that were not understood."""
        return self._writer.added, self._writer.updated, self._storer.skipped

    def close(self) -> None:
        self._read.close()

    def _read_each(self, jobs: list[Job]) -> Generator[tuple[Job, Iterable[Outcome]]]:
        transcripts = [job.size for job in jobs if job.entry.name not in WITNESSES]
        if sum(transcripts) > _PARALLEL_BYTES and len(transcripts) > 1:
            from memspace.node.sync.workers import read_in_parallel

            return read_in_parallel(jobs, self._exclusions, self._archive.redactor)
        return ((job, self._reader.read(job)) for job in jobs)

    def _read_spool(self) -> Iterator[tuple[Job, Iterable[Outcome]]]:
        spooled = (job for job in plan(self._archive) if job.entry.name == "terminal")
        return ((job, self._reader.read(job)) for job in spooled)


def _is_long(jobs: list[Job]) -> bool:
    new = (job for job in jobs if job.is_new)
    work = (job.size * (_SHELL_BYTE if job.entry.name in WITNESSES else 1) for job in new)
    return sum(work) > _STAGED_BYTES
