"""Merges the workspace of a worktree that is gone into its project's, if no reader can tell.

Its sessions may have come before the project's own, or an earlier version may have placed them.
"""

import os
import posixpath
import re
from collections import defaultdict

from memspace.node.access.projects import LocalWorkspace, own
from memspace.node.access.sharing import Sharing, withdraw_permissions
from memspace.node.archive.archive import Archive
from memspace.node.archive.placing import Placer
from memspace.node.archive.workspaces import merge, rename, workspace_by_id
from memspace.node.archive.worktrees import checkouts_of, is_gone_worktree, is_named_after
from memspace.node.system import paths
from memspace.origin.ref import name_from


def fold_worktrees(archive: Archive) -> None:
    """Needs the archive's lock. A workspace that its owner has renamed stays."""
    every = archive.workspaces()
    holders = defaultdict(list)
    for workspace in every:
        for kind, path in own(workspace.marks):
            if kind == "worktree":
                holders[path].append(workspace.id)
    placer = None
    for gone in every:
        root = gone.root or ""
        listed = holders.get(paths.comparable(root), []) if root else []
        if not (is_gone_worktree(root) or (listed and not os.path.isdir(root))):
            continue
        if "inode" in dict(gone.marks) or _is_renamed(gone):  # one that was seen was no worktree
            continue
        placer = placer or archive.placer()
        into = _project_of(gone, [w for w in every if w.id != gone.id], listed, placer)
        if into and into.id != gone.id and _merge(archive, gone.id, into):
            every, placer = archive.workspaces(), None


def _project_of(
    gone: LocalWorkspace, others: list[LocalWorkspace], listed_by: list[str], placer: Placer
) -> LocalWorkspace | None:
    """It may be no workspace yet."""
    root, remote = gone.root or "", gone.project if gone.project != gone.name else None
    site = placer.around(root, remote)
    found = [workspace for workspace in others if workspace.id in listed_by]
    if found and not is_named_after(root, found[0]):  # projects reuse such paths
        return None
    if site and not found:
        return placer.look_up(site.root)
    if remote and not found:
        found, _ = checkouts_of(remote, root, others)
    if len(found) != 1 or (remote and found[0].project not in (remote, found[0].name)):
        return None
    return found[0]


def _merge(archive: Archive, moved_id: str, into: LocalWorkspace) -> bool:
    db = archive.db
    if not into.id:
        if not Sharing(archive.choices, [*archive.workspaces(), into]).treats_alike(moved_id, ""):
            return False
        with db.transaction():
            into = workspace_by_id(db, archive.placer().place(into.root).workspace)
    moved = workspace_by_id(db, moved_id)
    with archive.choices.changing():
        sharing = archive.sharing()
        if not sharing.treats_alike(moved.id, into.id):
            return False
        sharing.prepare_merge(moved, into)
    merge(db, moved, into)
    withdraw_permissions(archive.choices, moved.id)
    archive.audit.change("merge", f"{moved.name} into", [into.name])
    if re.fullmatch(rf"{re.escape(moved.name)}-\d+", into.name) and not _is_renamed(into):
        rename(db, into, moved.name)  # the worktree had taken its project's name
    return True


def _is_renamed(workspace: LocalWorkspace) -> bool:
    given = name_from(posixpath.basename(workspace.root or ""), "root")
    return not re.fullmatch(rf"{re.escape(given)}(?:-\d+)?", workspace.name)
