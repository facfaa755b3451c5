"""Takes the names, ids and paths of forgotten sessions and workspaces out of the archive.

Digests stay, so that an unchanged file is not read again, and a folder is the same workspace.
"""

import os
import re

from memspace.node.access.choices import Forgotten
from memspace.node.access.projects import RESERVED, LocalWorkspace
from memspace.node.archive.archive import Archive
from memspace.node.archive.digests import ERASED, digester, session_digest, unnamed
from memspace.node.archive.workspaces import unused_name
from memspace.node.system import paths
from memspace.node.system.database import Database

_EMPTY_SESSIONS = f"""SELECT key, id, cwd, workspace FROM sessions WHERE id NOT LIKE '{ERASED}%'
                      AND NOT EXISTS (SELECT 1 FROM records WHERE session = key)"""
_IN_USE = """SELECT 1 FROM records WHERE workspace = ?1
             UNION ALL SELECT 1 FROM touches WHERE workspace = ?1
             UNION ALL SELECT 1 FROM document_roots WHERE workspace = ?1 LIMIT 1"""
_TELLING = 8
"""So much of a session's id is in the name of its transcript."""


def erase_names(archive: Archive) -> None:
    """Needs the archive's lock. To read a transcript again brings them back, so syncs call it."""
    db, forgotten = archive.db, Forgotten(archive.choices)
    if not forgotten.targets("session"):
        return
    with db.transaction():
        workspaces = _forgotten_workspaces(archive, forgotten)
        folders = {folder for each in workspaces.values() for folder in each}
        ids, sessions = {workspace.id for workspace in workspaces}, []
        for key, id_, cwd, workspace in db.rows(_EMPTY_SESSIONS):
            above = paths.ancestors(paths.normalise(cwd)) if cwd else []
            if key in forgotten.targets("title"):  # it turned up later, and was kept out
                folders.update(each for each in above if forgotten.times(("folder", each)))
            if key in forgotten.targets("session") or workspace in ids or folders & {*above}:
                sessions.append((key, id_))
        db.run_many(
            "UPDATE sessions SET id = ?, shown_id = '', cwd = NULL, remote = NULL WHERE key = ?",
            [(session_digest(id_), key) for key, id_ in sessions],
        )
        for workspace, its_folders in workspaces.items():
            _unname(db, workspace, its_folders)
        if sessions or workspaces:
            _unname_files(
                db, [id_[:_TELLING] for _, id_ in sessions if len(id_) >= _TELLING], folders
            )
            db.run("UPDATE counters SET unwashed = 1")


def _forgotten_workspaces(
    archive: Archive, forgotten: Forgotten
) -> dict[LocalWorkspace, list[str]]:
    """With their folders. One that is kept back needs its name and folders to stay so."""
    db, found = archive.db, {}
    for workspace in archive.workspaces() if forgotten.targets("folder") else ():
        if workspace.root and not db.row(_IN_USE, (workspace.id,)):
            rows = db.rows("SELECT path FROM checkouts WHERE workspace = ?", (workspace.id,))
            folders = [path for (path,) in rows if not path.startswith(ERASED)]
            if any(forgotten.times(("folder", folder)) for folder in folders):
                found[workspace] = folders
    spared = {*RESERVED, *archive.sharing().refused_to_anyone()} if found else set()
    return {workspace: each for workspace, each in found.items() if workspace.id not in spared}


def _unname(db: Database, workspace: LocalWorkspace, folders: list[str]) -> None:
    """Its id stays, since shares bind to that."""
    marks = [mark for mark in workspace.marks if not mark[0].endswith(("folder", "worktree"))]
    bare = workspace._replace(stored_marks="[]").marked(marks)
    db.run(
        """UPDATE workspaces SET name = ?, remote = NULL, root = NULL, former_names = '', marks = ?
           WHERE id = ?""",
        (unused_name(db, unnamed(db, workspace.name)), bare.stored_marks, workspace.id),
    )
    db.run(
        "UPDATE sessions SET workspace = NULL, checkout = NULL WHERE workspace = ?", (workspace.id,)
    )
    digest = digester(db)
    db.run_many(
        "UPDATE OR REPLACE checkouts SET path = ? WHERE path = ?", [(digest(f), f) for f in folders]
    )


def _unname_files(db: Database, ids: list[str], folders: set[str]) -> None:
    """A file that is taken for one of theirs by mistake is merely read whole when it changes."""
    digest, starts = digester(db), set(ids)
    slugs = {re.sub(r"[^A-Za-z0-9]", "-", folder) for folder in folders}
    for source, stored in db.rows("SELECT source, path FROM files"):
        path = paths.normalise(os.fsdecode(stored))
        pieces = (path[at : at + _TELLING] for at in range(len(path)))
        is_theirs = not (
            starts.isdisjoint(pieces)
            and slugs.isdisjoint(path.split("/"))
            and folders.isdisjoint(paths.ancestors(path))
        )
        if is_theirs and not stored.startswith(ERASED.encode()):
            db.run(
                """UPDATE OR REPLACE files SET path = ?, bookmark = NULL, skipped = NULL
                   WHERE source = ? AND path = ?""",
                (digest(os.fsdecode(stored)).encode(), source, stored),
            )
