"""One archive, with the settings that it is kept by and the choices that it is read under."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from memspace.node.access.audit import Audit
from memspace.node.access.choices import EVERYONE, Choices
from memspace.node.access.projects import LocalWorkspace
from memspace.node.archive.backfill import complete_since
from memspace.node.archive.schema import FILE_NAME, MIGRATIONS
from memspace.node.archive.workspaces import find_workspace, list_workspaces
from memspace.node.system import sandbox
from memspace.node.system.config import Config, checked_settings
from memspace.node.system.database import Database, StorageError
from memspace.node.system.locks import locked
from memspace.privacy.redactor import Redactor

if TYPE_CHECKING:  # a sync with nothing new needs none of them
    from memspace.node.access.exclusions import Exclusions
    from memspace.node.access.sharing import Sharing
    from memspace.node.access.viewer import Viewer, Who
    from memspace.node.archive.placing import Placer
    from memspace.node.archive.reader import Reader

LONGEST_WAIT_SECONDS = 3600
"""For the lock, by a command that was asked to write: a first sync may take minutes."""


class Archive:
    """Safe to share between threads, and between processes that each open their own."""

    def __init__(self, folder: Path, config_path: Path) -> None:
        self.folder = folder
        self.config_path = config_path
        self._settings: tuple[object, Config, Redactor] | None = None
        self.db = Database(folder / FILE_NAME, MIGRATIONS)
        self.choices = Choices(folder)

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.folder)

    @property
    def config(self) -> Config:
        return self._current_settings()[1]

    @property
    def redactor(self) -> Redactor:
        return self._current_settings()[2]

    @property
    def strict_redactor(self) -> Redactor:
        """It also masks the secrets that are known here. For this device's own words only."""
        from memspace.node.archive.masking import known_secrets

        return known_secrets(self.db, self.redactor)

    def workspaces(self) -> list[LocalWorkspace]:
        return list_workspaces(self.db)

    def workspace(self, name: str) -> LocalWorkspace:
        return find_workspace(self.db, name)

    def placer(self) -> "Placer":
        from memspace.node.archive.placing import Placer

        return Placer(self.db, self.redactor, self.choices)

    def sharing(self) -> "Sharing":
        from memspace.node.access.sharing import Sharing

        return Sharing(self.choices, self.workspaces())

    def exclusions(self) -> "Exclusions":
        from memspace.node.access.exclusions import Exclusions

        return Exclusions(self.config.exclude, self.choices, self.workspaces())

    def refresh_refusals(self) -> None:
        """Learn the newest marks of what is kept back. Needs the archive's lock."""
        if self.choices.refusals():
            ids = self.sharing().refused_to_anyone()
            with self.db.transaction():
                self.placer().refresh_marks(w for w in self.workspaces() if w.id in ids)
            self.sharing().bind_new_marks()

    def as_on_disk(self, workspace: LocalWorkspace) -> LocalWorkspace:
        """With the marks that its folder has now. Nothing is written, so no sync holds it up."""
        return workspace.marked(self.placer().marks_now(workspace))

    def viewer(self, who: "Who") -> "Viewer":
        from memspace.node.access.viewer import viewer_for

        importing = complete_since(self.db) is not None
        return viewer_for(who, self.choices, self.workspaces(), datetime.now(UTC), importing)

    def may_leave(self, directory: str = "", names: Iterable[str] = (), to: str = EVERYONE) -> bool:
        """Whether what is said in a directory, or quotes the named workspaces, may be passed on."""
        from memspace.node.access.viewer import may_leave

        if directory and self.config.exclude.folders and self.exclusions().covers(directory):
            return False
        workspaces, named = self.workspaces(), set(names)

        def involved() -> Iterator[LocalWorkspace]:
            yield from (workspace for workspace in workspaces if workspace.name in named)
            if directory:
                yield self.placer().look_up(directory, with_marks=True)

        return may_leave(involved(), self.choices, workspaces, to)

    def reader(self, device: str, viewer: "Viewer") -> "Reader":
        from memspace.node.archive.reader import Reader

        return Reader(self.db, self.redactor, device, viewer)

    def masked_reader(self) -> "Reader":
        """Of every record, for what is derived from them all and read under a viewer later."""
        from memspace.node.access.viewer import Owner

        return self.reader("", self.viewer(Owner()))

    def writing(self, wait: float) -> AbstractContextManager[object]:
        """The one writer's lock, over both the archive and the index. It is taken at once."""
        stack = ExitStack()
        try:
            stack.enter_context(locked(self.folder / "archive.lock", wait))
        except OSError as error:
            if sandbox.refused(error):
                raise StorageError(sandbox.advice()) from None
            raise StorageError(
                f"Cannot write in {self.folder}: {error.strerror}. Make it writable, and try again."
            ) from None
        return stack

    def close(self) -> None:
        self.choices.close()
        self.db.close()

    def _load_settings(self) -> tuple[Config, Redactor]:
        return checked_settings(self.config_path)

    def _current_settings(self) -> tuple[object, Config, Redactor]:
        """Follows the file, so that a running node takes a new rule at its next call."""
        try:
            status = os.stat(self.config_path)
            stamp = status.st_mtime_ns, status.st_size, status.st_ino
        except OSError:
            stamp = None
        if self._settings is None or self._settings[0] != stamp:
            self._settings = stamp, *self._load_settings()
        return self._settings
