"""Tells which project a worktree was of, once it is gone and git cannot."""

import os
import posixpath
import re
from collections.abc import Iterable

from memspace.node.access.projects import LocalWorkspace, remote_mark
from memspace.node.system import paths

_INSIDE = r"(.+?)(?:/\.worktrees|/\.(?:claude|gemini|qwen)/worktrees|/\.conductor|\.worktrees)/."
_APART = r"(?i)/(?:[^/]*[._-])?worktrees?/.|/conductor/workspaces/."


def is_gone_worktree(folder: str) -> bool:
    """By the places where tools and people keep them."""
    is_named = "orktree" in folder or "conductor" in folder
    looks_so = is_named and (re.match(_INSIDE, folder) or re.search(_APART, folder))
    return bool(looks_so) and not os.path.isdir(folder)


def folder_around(worktree: str, known: Iterable[str]) -> str | None:
    """`app` for `app/.worktrees/2`, unless `app` is a folder of projects, which may all use it."""
    found = re.match(_INSIDE, worktree)
    if not found or found[1].endswith("/"):
        return None
    root = found[1]
    if os.path.exists(f"{root}/.git"):
        return root
    inside = (folder for folder in known if posixpath.dirname(folder) == root)
    if any(os.path.exists(f"{folder}/.git") for folder in (*inside, *_folders_in(root))):
        return None
    return root


def checkouts_of(
    remote: str, worktree: str, workspaces: Iterable[LocalWorkspace]
) -> tuple[list[LocalWorkspace], bool]:
    """Those of the remote that it may have been made from, and whether its path names them."""
    clones = [w for w in workspaces if w.root and w.project == remote and not w.is_nested]
    clones = [w for w in clones if remote_mark(remote) in w.marks]
    clones = [w for w in clones if not is_gone_worktree(w.root or "")] or clones[:1]
    names = paths.comparable(worktree).split("/")
    named = [w for w in clones if _folder_name(w) in names]
    return named or clones, bool(named)


def is_named_after(worktree: str, project: LocalWorkspace) -> bool:
    """As `app-hotfix` and `trees/app/hotfix` are after `app`."""
    name = _folder_name(project)
    return bool(name and re.search(rf"/{re.escape(name)}[/._-]", f"{paths.comparable(worktree)}/"))


def _folder_name(workspace: LocalWorkspace) -> str:
    return posixpath.basename(paths.comparable(workspace.root or ""))


def _folders_in(root: str) -> list[str]:
    try:
        return [f"{root}/{name}" for name in os.listdir(root)]
    except OSError:
        return []
