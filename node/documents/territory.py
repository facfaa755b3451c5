"""Which workspace a path on disk belongs to, found without storing anything."""

import os
from pathlib import Path

from memspace.node.archive.archive import Archive
from memspace.node.system import paths


def real_path(path: str | os.PathLike[str]) -> str:
    return Path(os.path.realpath(path)).as_posix()


class Territory:
    """A workspace is known here by its top folder. All paths are real ones."""

    def __init__(self, archive: Archive, cwd: str) -> None:
        self._archive = archive
        self._home = real_path(os.path.expanduser("~"))
        self._known: dict[str, str] = dict(archive.db.rows("SELECT path, workspace FROM checkouts"))
        folders = self._upwards(real_path(cwd)) if cwd else []
        self.current = next(filter(_is_repository, folders), folders[0] if folders else None)
        """None in the home folder and above it, which are no project's."""

    def top_of(self, path: str) -> str:
        """Where no workspace holds the path, its folder becomes one."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        tops = (f for f in self._upwards(folder) if f == self.current or self._is_top(f))
        return next(tops, folder)

    def is_foreign(self, folder: str, top: str) -> bool:
        """Whether a folder below `top` starts another workspace or checkout."""
        if _is_repository(folder):
            return True
        return self._workspace(folder) not in (None, self._workspace(top))

    def is_current(self, path: str) -> bool:
        current = self.current
        if current is None or not paths.is_within(path, current):
            return False
        between = (f for f in paths.ancestors(path) if len(f) > len(current))
        return not any(self.is_foreign(folder, current) for folder in between)

    def adopt(self, top: str) -> str:
        """The workspace's id, made if need be. Needs the archive's lock."""
        if not _is_repository(top) and (known := self._workspace(top)):
            return known
        with self._archive.db.transaction():
            workspace = self._archive.placer().place(top).workspace
        self._known[paths.normalise(top)] = workspace
        return workspace

    def _workspace(self, folder: str) -> str | None:
        return self._known.get(paths.normalise(folder))

    def _is_top(self, folder: str) -> bool:
        return _is_repository(folder) or self._workspace(folder) is not None

    def _upwards(self, folder: str) -> list[str]:
        return [f for f in paths.ancestors(folder) if not paths.is_within(self._home, f)]


def _is_repository(folder: str) -> bool:
    return os.path.exists(f"{folder}/.git")
