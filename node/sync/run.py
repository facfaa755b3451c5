"""One sync, from the lock to the index."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from msgspec import Struct

from memspace.node.archive import backfill, changes, forgetting
from memspace.node.archive.archive import Archive
from memspace.node.archive.unnaming import erase_names
from memspace.node.index.index import Index
from memspace.node.sync.plan import Job, plan, resumed
from memspace.node.system.database import StorageError

if TYPE_CHECKING:
    from memspace.node.sync.stages import Stages

Progress = Callable[[int, int], None]
"""Called with the bytes read so far, and the bytes to read in all."""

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
    newest: bool = False,
) -> SyncReport:
    """Needs the archive's lock. `reparse` reads unchanged files again; `only` reads no others.

    With `newest`, a long import stops once its newest history can be searched.
    """
    if reparse:
        archive.db.run("UPDATE files SET reading = ''")
    forgetting.erase_forgotten(archive)
    refresh_masks(archive)
    if archive.config.exclude.folders:
        from memspace.node.access.exclusions import follow_excluded

        follow_excluded(archive.config.exclude, archive.choices)
    jobs = plan(archive) if only is None else [resumed(archive, job) for job in only]
    report, is_whole = SyncReport(), only is None
    if jobs:
        from memspace.node.sync.stages import Stages  # most syncs find nothing new

        with closing(Stages(archive, jobs, progress, may_reorder=only is None)) as stages:
            _store(archive, index, stages, newest)
        erase_names(archive)
        report = SyncReport(stages.files, *stages.counts())
        is_whole &= stages.files == len(jobs)
    index.catch_up()
    if is_whole and backfill.complete_since(archive.db) is not None:
        backfill.set_complete_since(archive.db, None)
    forgetting.compact(archive.db)
    return report


def refresh_masks(archive: Archive) -> None:
    """Whoever writes does this first, under the lock, in case the rules or the secrets changed."""
    redactor, now = archive.redactor, changes.counters(archive.db)
    if _built_in(now.rules) > _built_in(redactor.version):
        raise StorageError(
            "A newer memspace has masked this archive, so this one may not write to it. "
            "Upgrade it, or restart it if it has been upgraded."
        )
    if now.rules != redactor.version or now.unswept is not None:
        from memspace.node.archive.masking import rescan, sweep

        (sweep if now.rules == redactor.version else rescan)(archive.db, redactor)


def _built_in(rules: str) -> int:
    return int(rules.partition("-")[0] or 0)


def _store(archive: Archive, index: Index, stages: "Stages", newest: bool) -> None:
    from memspace.node.archive.folding import fold_worktrees

    for number, stage in enumerate(stages.all):
        if stage.latest:
            index.catch_up()  # at first an empty one, so that no search builds its own
            backfill.set_complete_since(archive.db, stage.latest)
        if newest and number:
            return
        batches = stages.store(stage)
        # A secret that indexed records repeat costs a scrub. The commonest are found early.
        if not number:
            next((share for share in batches if share >= _READ_BEFORE_INDEXING), None)
            refresh_masks(archive)
        with index.following() as follow:
            for _ in batches:
                follow()
            refresh_masks(archive)
    fold_worktrees(archive)
