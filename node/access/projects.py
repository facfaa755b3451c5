"""What tells a project from others, wherever it is moved or cloned: its marks."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import NamedTuple

from memspace.node.system import paths
from memspace.node.system.git import first_commit, normalise_remote, repository_at
from memspace.origin.ref import name_from

HOME, UNPLACED, GLOBAL = RESERVED = ("home", "unplaced", "global")

Mark = tuple[str, str]
"""A kind (workspace, folder, worktree, inode, remote, commit or name), and a value."""
IDENTIFYING = ("inode", "remote", "commit")
"""The kinds that go with a project, and not with a place."""
TRAVELLING = ("remote", "commit", "name")
"""The kinds that tell a project on another device. None spells its name."""
WITHIN = "in-"
"""Before the kind of a mark that belongs to what a project lies in, or was cloned from."""

_CURRENT_FOLDER, _BIRTH_TIME, _STATX_BYTES = -100, 0x800, 256
_BIRTH_IN_STATX = slice(80, 92)


class LocalWorkspace(NamedTuple):
    id: str
    """Empty for a folder that is no workspace yet."""
    name: str
    project: str
    root: str | None = None
    seen: bool = True
    """False if its folder was gone before memspace could tell what project it held."""
    stored_marks: str = "[]"
    """As JSON, since most reads need none."""

    @property
    def mixed(self) -> bool:
        """Whether it may hold history from any project."""
        return self.id in (HOME, UNPLACED) or not self.seen

    @property
    def marks(self) -> set[Mark]:
        """All that it has ever had."""
        return {("workspace", self.id), *map(tuple, json.loads(self.stored_marks))}

    @property
    def is_nested(self) -> bool:
        """Whether it lies in a repository, as a submodule does."""
        return f'"{WITHIN}commit"' in self.stored_marks or f'"{WITHIN}remote"' in self.stored_marks

    def marked(self, marks: Iterable[Mark]) -> "LocalWorkspace":
        every = self.marks.union(marks) - {("workspace", self.id)}
        return self._replace(stored_marks=json.dumps(sorted(every)))


def own(marks: Iterable[Mark]) -> set[Mark]:
    """Those that a refusal of this project binds to."""
    return {_comparable(mark) for mark in marks if not mark[0].startswith(WITHIN)}


def with_surroundings(workspace: LocalWorkspace) -> set[Mark]:
    """The marks by which a refusal reaches it: its own, and those of all that it lies in.

    Projects use the same paths for their worktrees, so those tell only of a folder that is gone.
    """
    found = {_comparable((kind.removeprefix(WITHIN), value)) for kind, value in workspace.marks}
    above = [f for kind, value in found if kind == "folder" for f in paths.ancestors(value)]
    kinds = ("folder",) if workspace.seen else ("folder", "worktree")
    places = {(kind, folder) for kind in kinds for folder in above}
    return {mark for mark in found if mark[0] != "worktree"} | places | name_marks(workspace)


def name_marks(workspace: LocalWorkspace) -> set[Mark]:
    """Across devices, a project with no remote is known by its name, or its folder's."""
    if workspace.id in RESERVED or workspace.project != workspace.name:
        return set()
    folders = (value for kind, value in workspace.marks if kind == "folder")
    names = {workspace.name, *(name_from(PureWindowsPath(folder).name, "") for folder in folders)}
    return {("name", sha256(name.encode()).hexdigest()[:20]) for name in names if name}


def marks_on_disk(folder: str, ask_git: bool = True) -> set[Mark]:
    """Without `ask_git` it is quick, and lacks the first commit."""
    marks = {inode} if (inode := inode_mark(folder)) else set()
    repository = repository_at(folder) if inode else None
    if repository is None:
        return marks
    marks.update(("worktree", paths.normalise(each)) for each in repository.worktrees())
    for url in repository.urls:
        if remote := normalise_remote(url):
            marks.add(remote_mark(remote))
        else:
            source = paths.resolve(url.removeprefix("file://"), repository.root)
            marks.add((f"{WITHIN}folder", source.removesuffix("/.git")))
    if ask_git and (commit := first_commit(repository)):
        marks.add(("commit", commit))
    return marks


def remote_mark(remote: str) -> Mark:
    """A digest, since a remote's path may hold a token."""
    return "remote", sha256(remote.encode(errors="replace")).hexdigest()[:20]


def inode_mark(folder: str) -> Mark | None:
    """A new folder often gets a deleted one's inode, so its time of birth is part of the mark."""
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return None
    try:
        status = os.stat(folder)
    except OSError:
        return None
    born = getattr(status, "st_birthtime", None) or _birth_on_linux(folder)
    return "inode", f"{status.st_ino}:{born or status.st_dev}"


def _birth_on_linux(folder: str) -> str | None:
    if (statx := _statx()) is None:
        return None
    import ctypes

    found = ctypes.create_string_buffer(_STATX_BYTES)
    failed = statx(_CURRENT_FOLDER, os.fsencode(folder), 0, _BIRTH_TIME, found)
    has_birth = not failed and int.from_bytes(found.raw[:4], sys.byteorder) & _BIRTH_TIME
    return found.raw[_BIRTH_IN_STATX].hex() if has_birth else None


@cache
def _statx() -> Callable[..., int] | None:
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # an old C library has none
            import ctypes

            return ctypes.CDLL(None).statx
    return None


def _comparable(mark: Mark) -> Mark:
    return (mark[0], paths.comparable(mark[1])) if mark[0] in ("folder", "worktree") else mark
