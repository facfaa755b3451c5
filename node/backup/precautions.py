"""What the owner has forgotten or kept back since a backup, which a restore must not undo."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from memspace.node.archive import forgetting, masking
from memspace.node.archive.reservations import Reservation, reserve
from memspace.node.archive.schema import MIGRATIONS
from memspace.node.archive.workspaces import RESERVED, unused_name
from memspace.node.system import paths
from memspace.node.system.database import Damaged, Database
from memspace.privacy.redactor import Redactor

Counterparts = list[tuple[str, str]]
"""A folder's workspace ids now and in the backup, where they differ, as after a merge."""

_RECORDS = (
    "SELECT identity, session, number, masks FROM records UNION ALL SELECT * FROM reservations"
)


class _Workspace(NamedTuple):
    id: str
    name: str
    remote: str | None
    root: str | None
    private: bool


class _Session(NamedTuple):
    key: str
    source: str
    id: str
    shown_id: str
    last_number: int
    title: str | None
    shown_title: str | None
    workspace: str | None
    checkout: str | None
    parent: str | None


_SESSIONS = f"SELECT {', '.join(_Session._fields)} FROM sessions"
_KEEP_SESSION = f"""
INSERT INTO sessions ({", ".join(_Session._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (key) DO UPDATE SET
    last_number = max(last_number, excluded.last_number),
    shown_title = iif(title IS excluded.title, excluded.shown_title, shown_title)"""


class Present(NamedTuple):
    """Of the archive that a restore replaces."""

    records: int
    salt: str
    """The same in every backup of it."""
    workspaces: dict[str, _Workspace]
    checkouts: dict[str, tuple[str, bool]]
    tombstones: list[forgetting.Tombstone]
    sessions: list[_Session]
    reservations: list[Reservation]
    """One for each of its records."""


def read_present(path: Path) -> Present | None:
    """None if it is missing or damaged."""
    if not path.exists():
        return None
    try:
        with closing(Database(path, MIGRATIONS)) as db:
            workspaces = db.rows("SELECT id, name, remote, root, private FROM workspaces")
            return Present(
                db.value("SELECT count(*) FROM records"),
                db.value("SELECT salt FROM counters"),
                {row[0]: _Workspace(*row) for row in workspaces},
                {row[0]: row[1:] for row in db.rows("SELECT * FROM checkouts")},
                db.rows("SELECT * FROM tombstones"),
                [_Session(*row) for row in db.rows(_SESSIONS)],
                [Reservation(*row) for row in db.rows(_RECORDS)],
            )
    except Damaged:
        return None


def carry_over(present: Present, db: Database) -> Counterparts:
    """Into the backup's archive. The caller makes the grants' exceptions follow."""
    pairs = _counterparts(present, db)
    _add_later_workspaces(present, db)
    private = [id_ for id_, workspace in present.workspaces.items() if workspace.private]
    private += [old for now, old in pairs if present.workspaces[now].private]
    db.run_many("UPDATE workspaces SET private = 1 WHERE id = ?", [(id_,) for id_ in private])
    _keep_refs_and_masks(present, db)
    # Another machine's `home` has this one's id, but is not what was forgotten here.
    foreign = RESERVED if db.value("SELECT salt FROM counters") != present.salt else ()
    forgetting.erase_again(db, [stone for stone in present.tombstones if stone[1] not in foreign])
    return pairs


def _counterparts(present: Present, db: Database) -> Counterparts:
    pairs = []
    for path, old in db.rows("SELECT path, workspace FROM checkouts"):
        nearest = next((f for f in paths.ancestors(path) if f in present.checkouts), None)
        if nearest and old not in present.workspaces:
            pairs.append((present.checkouts[nearest][0], old))
    return pairs


def _keep_refs_and_masks(present: Present, db: Database) -> None:
    given = dict(db.rows("SELECT key, last_number FROM sessions"))
    records, rules = dict(db.rows("SELECT identity, id FROM records")), Redactor()
    later = []
    for each in present.reservations:
        if each.identity in records:
            masking.mask_as_before(db, rules, records[each.identity], each.masks)
        if each.number > given.get(each.session, 0):
            later.append(each)
    reserve(db, later)
    known = {id_ for (id_,) in db.rows("SELECT id FROM workspaces")}
    for session in present.sessions:
        if session.key not in given and session.workspace not in known:  # `forget` would miss it
            session = session._replace(title=None, shown_title=None, workspace=None, checkout=None)
        db.run(_KEEP_SESSION, session)


def _add_later_workspaces(present: Present, db: Database) -> None:
    """Or the next sync would give them new ids, which no exception names."""
    for path, (id_, repository) in present.checkouts.items():
        if db.row("SELECT 1 FROM checkouts WHERE path = ?", (path,)):
            continue
        db.run("INSERT INTO checkouts VALUES (?, ?, ?)", (path, id_, repository))
        if not db.row("SELECT 1 FROM workspaces WHERE id = ?", (id_,)):
            workspace = present.workspaces[id_]
            db.run(
                "INSERT INTO workspaces (id, name, remote, root, private) VALUES (?, ?, ?, ?, ?)",
                workspace._replace(name=unused_name(db, workspace.name)),
            )
