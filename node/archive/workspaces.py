"""The workspaces of this machine, and what their owner can do with them."""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

from memspace.node.archive import changes
from memspace.node.system.database import Database
from memspace.origin.errors import BadInput, NotFound

HOME, UNPLACED, GLOBAL = RESERVED = ("home", "unplaced", "global")


class LocalWorkspace(NamedTuple):
    id: str
    name: str
    project: str
    root: str | None
    private: bool
    other_folders: tuple[str, ...] = ()
    """Its worktrees, and what was merged into it."""

    @property
    def mixed(self) -> bool:
        """Whether it holds history from any and every project."""
        return self.id in (HOME, UNPLACED)


def list_workspaces(db: Database) -> list[LocalWorkspace]:
    rows = db.rows(
        "SELECT id, name, coalesce(remote, name), root, private FROM workspaces ORDER BY name"
    )
    others: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for id_, path in db.rows(
        "SELECT id, path FROM checkouts JOIN workspaces ON id = workspace WHERE path != root"
    ):
        others[id_] += (path,)
    return [
        LocalWorkspace(id_, name, project, root, bool(private), others[id_])
        for id_, name, project, root, private in rows
    ]


def find_workspace(db: Database, name: str) -> LocalWorkspace:
    for workspace in list_workspaces(db):
        if workspace.name == name.lower():
            return workspace
    raise NotFound(f"This device has no workspace {name[:80]!r}. `memspace origins` lists them.")


def unused_name(db: Database, wish: str) -> str:
    taken = {name for (name,) in db.rows("SELECT name FROM workspaces")}
    names = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def set_private(db: Database, workspace: LocalWorkspace, private: bool) -> list[str]:
    """The workspaces in its folders become private with it, and stay so. Returns their names."""
    with db.transaction():
        inside = db.rows(
            """SELECT DISTINCT w.id, w.name, w.private FROM checkouts own
               JOIN checkouts c ON substr(c.path, 1, length(own.path) + 1) = own.path || '/'
               JOIN workspaces w ON w.id = c.workspace
               WHERE own.workspace = :id AND w.id != :id ORDER BY w.name""",
            {"id": workspace.id},
        )
        changed = [workspace.id, *(id_ for id_, _, _ in inside if private)]
        db.run_many(
            "UPDATE workspaces SET private = ? WHERE id = ?", [(private, id_) for id_ in changed]
        )
    return [name for _, name, was_private in inside if private or was_private]


def rename(db: Database, workspace: LocalWorkspace, name: str) -> None:
    """Grants bind to the id and a ref's origin is only a hint, so both go on working."""
    _refuse_reserved(workspace)
    with db.transaction():
        if db.row("SELECT 1 FROM workspaces WHERE name = ? AND id != ?", (name, workspace.id)):
            raise BadInput(f"There is a workspace {name!r}. Choose another name, or merge the two.")
        db.run("UPDATE workspaces SET name = ? WHERE id = ?", (name, workspace.id))


def merge(db: Database, moved: LocalWorkspace, into: LocalWorkspace) -> None:
    """Needs the archive's lock. If either was private, the result is."""
    _refuse_reserved(moved)
    _refuse_reserved(into)
    if moved.id == into.id:
        raise BadInput(f"{moved.name} cannot be merged into itself. Name two workspaces.")
    ids = {"moved": moved.id, "into": into.id}
    with db.transaction():
        if moved.private != into.private:
            set_private(db, into if moved.private else moved, True)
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
            """UPDATE workspaces SET remote = coalesce(
                   remote, (SELECT remote FROM workspaces WHERE id = :moved)
               ) WHERE id = :into""",
            ids,
        )
        db.run("DELETE FROM workspaces WHERE id = :moved", ids)
        changes.mark_changed(db, (record for (record,) in affected))


def _refuse_reserved(workspace: LocalWorkspace) -> None:
    if workspace.id in RESERVED:
        raise BadInput(f"{workspace.name} is a reserved workspace, and stays as it is.")
