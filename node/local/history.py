"""One device's history: its archive, and the index and the vectors that follow it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from memspace.node.archive.archive import LONGEST_WAIT_SECONDS, Archive
from memspace.node.archive.forgetting import compact, erase_forgotten, has_unerased
from memspace.node.index.index import Index
from memspace.node.local.mender import run_mender, start_mender
from memspace.node.local.settings import load_settings
from memspace.node.sync.run import Progress, SyncReport, refresh_masks, sync
from memspace.node.system.config import Config
from memspace.node.system.database import StorageError
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy
from memspace.origin.record import Record
from memspace.privacy.redactor import Redactor

if TYPE_CHECKING:  # a sync with nothing new needs none of them
    from memspace.node.semantic.vectors import Vectors
    from memspace.node.sync.plan import Job


class LocalHistory(Archive):
    def __init__(self, folder: Path, config_path: Path) -> None:
        super().__init__(folder, config_path)
        self.index = Index(self, _labeller, self._follow_with_vectors, self.mend_later)
        self._vectors_folder = folder / "vectors"

    @classmethod
    def open(cls, home: Home) -> Self:
        history = cls(home.create(), home.config)
        if history.db.value("SELECT needs_upgrade FROM counters"):
            from memspace.node.archive.upgrading import finish_upgrade

            with history.writing(LONGEST_WAIT_SECONDS):
                finish_upgrade(history)
        return history

    @property
    def has_vectors(self) -> bool:
        """Whether the owner has opted in to semantic search."""
        return self._vectors_folder.is_dir()

    @cached_property
    def vectors(self) -> "Vectors":
        from memspace.node.semantic.vectors import Vectors

        return Vectors(self, self._vectors_folder)

    def sync(
        self,
        wait: float = LONGEST_WAIT_SECONDS,
        progress: Progress | None = None,
        *,
        reparse: bool = False,
        only: "list[Job] | None" = None,
        newest: bool = False,
    ) -> SyncReport:
        with self.writing(wait):
            return sync(self, self.index, progress, reparse=reparse, only=only, newest=newest)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """For a change that the owner asked for. The index follows, and what was erased goes."""
        with self.writing(LONGEST_WAIT_SECONDS):
            refresh_masks(self)
            scrubs = self.index.goal().scrubs
            yield
            self.index.catch_up()
            compact(self.db)
            if self.index.goal().scrubs != scrubs:
                self.index.remove_old_files()

    def mend_later(self) -> None:
        """Another process brings the index up to date, and clears the traces of what was erased."""
        start_mender(__name__, self.folder, self.config_path)

    def finish_killed_forget(self) -> None:
        """Before reading. Whoever holds the lock does it anyway, and no reader waits for them."""
        if has_unerased(self) or self.db.value("SELECT unwashed FROM counters"):
            with suppress(Busy, OSError, StorageError), self.writing(wait=0), self.db.waiting(0):
                erase_forgotten(self)
                self.mend_later()

    def close(self) -> None:
        if "vectors" in vars(self):
            self.vectors.close()
        self.index.close()
        super().close()

    def _load_settings(self) -> tuple[Config, Redactor]:
        return load_settings(self.config_path)

    def _follow_with_vectors(self) -> None:
        if self.has_vectors:
            self.vectors.follow()


def _labeller(markers: str) -> Callable[[Record], set[str]]:
    from memspace.node.recall.deciding import decider_for
    from memspace.node.recall.finding import labels_of

    decider = decider_for(markers)
    return lambda record: labels_of(record, decider)


def _mend(folder: Path, config_path: Path) -> None:
    with closing(LocalHistory(folder, config_path)) as history, history.changing():
        erase_forgotten(history)


if __name__ == "__main__":
    run_mender(_mend)
