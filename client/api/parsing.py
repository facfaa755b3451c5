"""Reads one file into records without touching the archive."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from memspace.node.access.viewer import Owner
from memspace.node.archive.writer import Writer
from memspace.node.local.history import LocalHistory
from memspace.node.local.status import skipped_by_source
from memspace.node.sync.importing import job_for
from memspace.node.sync.reading import FileReader
from memspace.node.sync.run import refresh_masks
from memspace.node.sync.storing import Storer
from memspace.node.system.home import Home
from memspace.origin.record import Record

if TYPE_CHECKING:
    from memspace.client.api.lessons import LabelledDecision


class Parsed(NamedTuple):
    source: str
    records: list[Record]
    skipped: dict[str, int]
    """What was not understood, by reason."""
    decisions: list["LabelledDecision"]
    """Empty unless they were asked for."""


def parse(
    path: str | os.PathLike[str],
    source: str | None = None,
    *,
    raw: bool = False,
    decisions: bool = False,
    home: str | os.PathLike[str] | None = None,
) -> Parsed:
    """The records that `import` would archive. `home` only supplies the config."""
    job = job_for(path, source)
    with _scratch_history(Home(home)) as history:
        outcomes = FileReader(history.exclusions(), history.redactor).read(job)
        for _ in Storer(history.db, Writer(history)).batches([(job, outcomes)]):
            pass
        reader = history.reader("", history.viewer(Owner(raw)))
        skipped = skipped_by_source(history)[job.entry.name]
        made = _decisions(history) if decisions else []
        return Parsed(job.entry.name, list(reader.everything()), dict(skipped), made)


def _decisions(history: LocalHistory) -> list["LabelledDecision"]:
    from memspace.client.api.lessons import all_decisions

    return all_decisions(history)


@contextmanager
def _scratch_history(home: Home) -> Iterator[LocalHistory]:
    """Forks, rewinds and repeated secrets are settled by an archive, so here is a spare one."""
    with (
        TemporaryDirectory(prefix="memspace-parse-") as folder,
        closing(LocalHistory(Path(folder), home.config)) as history,
    ):
        refresh_masks(history)
        yield history
