"""One device's history: its archive, the index that follows it, and the rules they are kept by."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from memspace.node.access.audit import Audit
from memspace.node.access.viewer import Audience, Scope
from memspace.node.archive.schema import MIGRATIONS
from memspace.node.archive.workspaces import LocalWorkspace, find_workspace, list_workspaces
from memspace.node.index.index import Index
from memspace.node.index.snapshot import Snapshot
from memspace.node.system.config import Config, load_settings
from memspace.node.system.database import Database, StorageError
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy, locked
from memspace.privacy.redactor import Redactor

if TYPE_CHECKING:  # a sync with nothing new needs none of them
    from memspace.node.archive.reader import Reader
    from memspace.node.local.reach import LocalReach
    from memspace.node.semantic.vectors import Vectors

LONGEST_WAIT_SECONDS = 3600
"""For the lock, by a command that was asked to write: a first sync may take minutes."""


class LocalHistory:
    """Safe to share between threads, and between processes that each open their own."""

    def __init__(self, folder: Path, config_path: Path) -> None:
        self.folder = folder
        self.config_path = config_path
        self._settings: tuple[object, Config, Redactor] | None = None
        self.db = Database(folder / "archive.db", MIGRATIONS)
        self.audit = Audit(folder)
        self.index = Index(
            folder / "index",
            self.db,
            lambda: self.reader("", self.whole_scope()),
            lambda: self.config.decisions.markers,
            lambda: self.vectors.follow() if self.has_vectors else None,
        )
        self.vectors_folder = folder / "vectors"

    @classmethod
    def open(cls, home: Home) -> Self:
        folder = home.create()
        if not (folder / "archive.db").exists() and (folder / "mesh.db").exists():
            from memspace.node.mesh.devices.state import MeshState

            with closing(MeshState(home)) as state:
                state.withdraw_every_grant()
        return cls(folder, home.config)

    @property
    def config(self) -> Config:
        return self._current_settings()[1]

    @property
    def redactor(self) -> Redactor:
        return self._current_settings()[2]

    @property
    def has_vectors(self) -> bool:
        """Whether the owner has opted in to semantic search."""
        return self.vectors_folder.is_dir()

    @cached_property
    def vectors(self) -> "Vectors":
        from memspace.node.semantic.vectors import Vectors

        return Vectors(self)

    def workspaces(self) -> list[LocalWorkspace]:
        return list_workspaces(self.db)

    def workspace(self, name: str) -> LocalWorkspace:
        return find_workspace(self.db, name)

    def look_up(self, directory: str) -> tuple[str | None, str]:
        """A directory's workspace if it has one, and its project."""
        from memspace.node.archive.placing import Placer

        return Placer(self.db, self.redactor).look_up(directory)

    def whole_scope(self, audience: Audience = "local") -> Scope:
        return Scope(frozenset(workspace.id for workspace in self.workspaces()), audience)

    def reader(self, device: str, scope: Scope) -> "Reader":
        from memspace.node.archive.reader import Reader

        return Reader(self.db, self.redactor, device, scope)

    def reach(self, device: str, scope: Scope, read: set[str] | None = None) -> "LocalReach":
        """`read` collects the names of the workspaces that it reads, for the audit log."""
        from memspace.node.local.reach import LocalReach

        return LocalReach(self, device, scope, set() if read is None else read)

    def writing(self, wait: float) -> AbstractContextManager[None]:
        """The one writer's lock, over both the archive and the index."""
        return _writing(self.folder, wait)

    def snapshot(self, damaged: bool = False) -> Snapshot:
        """The index, mended first if that needs no waiting."""
        snapshot = None if damaged else self.index.snapshot()
        if snapshot and snapshot.position == self.index.goal():
            return snapshot
        try:
            with self.writing(wait=0):
                if damaged:
                    self.index.discard()
                self.index.catch_up()
                snapshot = self.index.snapshot()
        except (Busy, OSError, StorageError):
            pass
        return snapshot or self.index.snapshot_in_memory()

    def close(self) -> None:
        if "vectors" in vars(self):
            self.vectors.close()
        self.index.close()
        self.db.close()

    def _current_settings(self) -> tuple[object, Config, Redactor]:
        """Follows the file, so that a running node takes a new rule at its next call."""
        try:
            status = os.stat(self.config_path)
            stamp = status.st_mtime_ns, status.st_size, status.st_ino
        except OSError:
            stamp = None
        if self._settings is None or self._settings[0] != stamp:
            self._settings = stamp, *load_settings(self.config_path)
        return self._settings


@contextmanager
def _writing(folder: Path, wait: float) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / "archive.lock", wait))
        except OSError as error:
            raise StorageError(
                f"Cannot write in {folder}: {error.strerror}. Make it writable, and try again."
            ) from None
        yield
