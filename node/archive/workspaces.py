"""The workspaces of this machine, and what their owner can do with them."""

import json
from collections.abc import Iterable
from itertools import count

from memspace.node.access.projects import RESERVED, LocalWorkspace, Mark
from memspace.node.archive import changes
from memspace.node.archive.digests import UNNAMED, unnamed
from memspace.node.system.database import Database
from memspace.origin.errors import BadInput, NotFound

_WORKSPACES = "SELECT id, name, coalesce(remote, name), root, seen, marks FROM workspaces"


def list_workspaces(db: Database) -> list[LocalWorkspace]:
    return [LocalWorkspace(*row) for row in db.rows(f"{_WORKSPACES} ORDER BY name")]


def workspace_by_id(db: Database, id_: str) -> LocalWorkspace:
    return LocalWorkspace(*db.row(f"{_WORKSPACES} WHERE id = ?", (id_,)))


def find_workspace(db: Database, name: str) -> LocalWorkspace:
    if row := db.row(f"{_WORKSPACES} WHERE name = ?", (name.lower(),)):
        return LocalWorkspace(*row)
    if row := db.row(f"{_WORKSPACES} WHERE name = ?", (unnamed(db, name.lower()),)):
        return LocalWorkspace(*row)._replace(name=name.lower())
    raise NotFound(f"This device has no workspace {name[:80]!r}. `memspace origins` lists them.")


def unused_name(db: Database, wish: str, reserved: Iterable[str] = ()) -> str:
    taken, sql = set(reserved), "SELECT 1 FROM workspaces WHERE name = ?"
    names = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
    return next(name for name in names if name not in taken and not db.row(sql, (name,)))


def restore_name(db: Database, id_: str, name: str) -> None:
    """Of a forgotten workspace that is in use again."""
    if workspace_by_id(db, id_).name.startswith(UNNAMED):
        db.run("UPDATE workspaces SET name = ? WHERE id = ?", (unused_name(db, name), id_))


def add_marks(db: Database, workspace: LocalWorkspace, marks: Iterable[Mark]) -> None:
    marked = workspace.marked(marks)
    if marked.marks != workspace.marks:
        db.run("UPDATE workspaces SET marks = ? WHERE id = ?", (marked.stored_marks, marked.id))


def projects_of(db: Database, workspace: LocalWorkspace) -> tuple[str, ...]:
    """Its project. Without a remote, also its earlier names and those of its folder's past."""
    if workspace.project != workspace.name:
        return (workspace.project,)
    inodes = [json.dumps(mark) for mark in workspace.marks if mark[0] == "inode"]
    rows = db.rows("SELECT id, name, former_names, marks FROM workspaces WHERE remote IS NULL")
    same = [row for row in rows if row[0] == workspace.id or any(i in row[3] for i in inodes)]
    former = {name for row in same for name in row[2].split()} - {row[1] for row in rows}
    return tuple(dict.fromkeys([workspace.project, *(row[1] for row in same), *sorted(former)]))


def rename(db: Database, workspace: LocalWorkspace, name: str) -> None:
    """Shares bind to the id and a ref's origin is only a hint, so both go on working."""
    _refuse_reserved(workspace)
    with db.transaction():
        if db.row("SELECT 1 FROM workspaces WHERE name = ? AND id != ?", (name, workspace.id)):
            raise BadInput(f"There is a workspace {name!r}. Choose another name, or merge the two.")
        db.run(
            """UPDATE workspaces SET name = ?, former_names = former_names || ' ' || name
               WHERE id = ?""",
            (name, workspace.id),
        )


def check_merge(moved: LocalWorkspace, into: LocalWorkspace) -> None:
    _refuse_reserved(moved)
    _refuse_reserved(into)
    if moved.id == into.id:
        raise BadInput(f"{moved.name} cannot be merged into itself. Name two workspaces.")


def merge(db: Database, moved: LocalWorkspace, into: LocalWorkspace) -> None:
    """Needs the archive's lock. The result has the marks of both."""
    ids = {"moved": moved.id, "into": into.id}
    with db.transaction():
        affected = db.rows(
            """SELECT id FROM records WHERE workspace = :moved
               UNION SELECT record FROM touches WHERE workspace = :moved""",
            ids,
        )
        for (record,) in affected:
            changes.mark_withdrawn(db, record)
        for table in ("records", "sessions", "checkouts", "touches", "document_roots"):
            db.run(f"UPDATE {table} SET workspace = :into WHERE workspace = :moved", ids)
        db.run(
            """UPDATE touches SET workspace = NULL WHERE workspace = :into
               AND record IN (SELECT id FROM records WHERE workspace = :into)""",
            ids,
        )
        db.run(
            """UPDATE workspaces AS w SET remote = coalesce(w.remote, m.remote),
                   root = coalesce(w.root, m.root),
                   former_names = w.former_names || ' ' || m.former_names || ' ' || m.name
               FROM workspaces m WHERE m.id = :moved AND w.id = :into""",
            ids,
        )
        add_marks(db, into, moved.marks)
        if into.root is None:
            restore_name(db, into.id, into.name)
        db.run("DELETE FROM workspaces WHERE id = :moved", ids)
        changes.mark_changed(db, (record for (record,) in affected))


def _refuse_reserved(workspace: LocalWorkspace) -> None:
    if workspace.id in RESERVED:
        raise BadInput(f"{workspace.name} is a reserved workspace, and stays as it is.")
