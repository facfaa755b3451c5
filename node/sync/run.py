"""One sync, from the lock to the index."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from memspace.node.archive import changes, forgetting
from memspace.node.archive.archive import Archive
from memspace.node.index.index import Index
from memspace.node.sync.plan import Job, plan

Progress = Callable[[int, int], None]
"""Called with the bytes read so far, and the bytes to read in all."""

_PARALLEL_BYTES = 16 * 2**20
_READ_BEFORE_INDEXING = 0.1


class SyncReport(Struct):
    files: int = 0
    """Files that had changed, and were read."""
    added: int = 0
    updated: int = 0
    skipped: int = 0
    """Lines and files among them that were not understood."""


def sync(
    archive: Archive,
    index: Index,
    progress: Progress | None = None,
    *,
    reparse: bool = False,
    only: list[Job] | None = None,
) -> SyncReport:
    """Needs the archive's lock. `reparse` reads unchanged files again; `only` reads no others."""
    if reparse:
        archive.db.run("UPDATE files SET reading = ''")
    forgetting.erase_forgotten(archive)
    refresh_masks(archive)
    if archive.config.exclude.folders:
        from memspace.node.access.exclusions import follow_excluded

        follow_excluded(archive.config.exclude, archive.choices)
    jobs = plan(archive) if only is None else only
    report = _read_and_store(archive, index, jobs, progress) if jobs else SyncReport()
    index.catch_up()
    forgetting.compact(archive.db)
    return report


def refresh_masks(archive: Archive) -> None:
    """Whoever writes does this first, under the lock, in case the rules or the secrets changed."""
    redactor, now = archive.redactor, changes.counters(archive.db)
    if now.rules != redactor.version or now.unswept is not None:
        from memspace.node.archive.masking import rescan, sweep

        (sweep if now.rules == redactor.version else rescan)(archive.db, redactor)


def _read_and_store(
    archive: Archive, index: Index, jobs: list[Job], progress: Progress | None
) -> SyncReport:
    # Most syncs find nothing new, and should not pay for these imports.
    from memspace.node.archive.folding import fold_worktrees
    from memspace.node.archive.writer import Writer
    from memspace.node.sync.reading import FileReader
    from memspace.node.sync.storing import Storer

    archive.refresh_refusals()
    exclusions, total = archive.exclusions(), sum(job.size for job in jobs)
    reader = FileReader(exclusions, archive.redactor)
    if total > _PARALLEL_BYTES and len(jobs) > 1:
        from memspace.node.sync.workers import read_in_parallel

        files = read_in_parallel(jobs, exclusions, archive.redactor)
    else:
        files = ((job, reader.read(job)) for job in jobs)
    writer = Writer(archive, sweeps=False)  # one sweep serves all batches
    storer = Storer(
        archive.db,
        writer,
        lambda: ((job, reader.read(job)) for job in plan(archive) if job.entry.name == "terminal"),
    )

    def stored() -> Iterator[int]:
        for _ in storer.batches(files):
            forgetting.erase_forgotten(archive)
            if progress:
                progress(storer.bytes_read, total)
            yield storer.bytes_read

    # A secret that indexed records repeat costs a new build. The commonest are found early.
    batches = stored()
    next((done for done in batches if done >= total * _READ_BEFORE_INDEXING), None)
    refresh_masks(archive)
    with index.following() as follow:
        for _ in batches:
            follow()
        refresh_masks(archive)
    fold_worktrees(archive)
    return SyncReport(len(jobs), writer.added, writer.updated, storer.skipped)
