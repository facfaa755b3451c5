"""What the archive that a restore replaces knows and its backup lacks: places, refs and masks."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import sqlite_utils

from memspace.node.access.choices import Forgotten, record_forgotten
from memspace.node.access.projects import LocalWorkspace
from memspace.node.archive import forgetting, masking
from memspace.node.archive.archive import Archive
from memspace.node.archive.schema import MIGRATIONS
from memspace.node.archive.workspaces import list_workspaces, unused_name
from memspace.node.system.database import Damaged, Database

Row = dict[str, Any]

_RECORDS = (
    "SELECT identity, session, number, masks FROM records UNION ALL SELECT * FROM reservations"
)
_ALIASES = """SELECT a.session, a.number, identity FROM aliases a JOIN records r ON r.id = a.record
              UNION ALL SELECT * FROM reserved_aliases"""
_SESSION_COLUMNS = (
    *("key", "source", "id", "shown_id", "last_number"),
    *("title", "shown_title", "workspace", "checkout", "parent"),
)
_KEEP_SESSION = f"""
INSERT INTO sessions ({", ".join(_SESSION_COLUMNS)}) VALUES (:{", :".join(_SESSION_COLUMNS)})
ON CONFLICT (key) DO UPDATE SET
    last_number = max(last_number, excluded.last_number),
    shown_title = iif(title IS excluded.title, excluded.shown_title, shown_title)"""


class Present(NamedTuple):
    records: set[str]
    """Their identities."""
    salt: str
    """The same in every backup of it."""
    workspaces: list[LocalWorkspace]
    tables: dict[str, list[Row]]
    refs: list[Any]
    """Each record's identity, session, number and masks."""
    aliases: list[Any]


def read_present(path: Path) -> Present | None:
    """None if it is missing or damaged."""
    if not path.exists():
        return None
    try:
        with (
            closing(Database(path, MIGRATIONS)) as db,
            closing(sqlite_utils.Database(path)) as file,
        ):
            return Present(
                {identity for (identity,) in db.rows("SELECT identity FROM records")},
                db.value("SELECT salt FROM counters"),
                list_workspaces(db),
                {
                    name: [*file.table(name).rows]
                    for name in ("workspaces", "checkouts", "sessions", "secrets")
                },
                db.rows(_RECORDS),
                db.rows(_ALIASES),
            )
    except (Damaged, sqlite3.DatabaseError):
        return None


def carry_over(present: Present, restored: Archive) -> None:
    """Within a transaction."""
    db = restored.db
    later = _add_later_workspaces(present, db)
    placer = restored.placer()
    for checkout in later:
        placer.claim_touches(checkout["path"], checkout["workspace"])
    now = {workspace.id: workspace for workspace in present.workspaces}
    for workspace in list_workspaces(db):
        placer.mark(workspace, now.get(workspace.id, workspace).marks)
    _keep_refs_and_masks(present, db)
    if db.value("SELECT salt FROM counters") == present.salt:  # else its folders are not ours
        _forget_what_turns_up(present, restored)


def regrouped(present: Present, restored: Database) -> dict[str, set[str]]:
    """The backup's workspaces that hold a folder of another one here, with all such holders."""
    today = {row["path"]: row["workspace"] for row in present.tables["checkouts"]}
    holders: dict[str, set[str]] = defaultdict(set)
    for path, id_ in restored.rows("SELECT path, workspace FROM checkouts"):
        holders[id_].update([today[path]] if path in today else ())
    return {id_: ids for id_, ids in holders.items() if ids - {id_}}


def _forget_what_turns_up(present: Present, restored: Archive) -> None:
    """Records that only the backup has, in a session or folder that was forgotten since."""
    db, forgotten = restored.db, Forgotten(restored.choices)
    folders: dict[str, list[str]] = defaultdict(list)
    for path, workspace in db.rows("SELECT path, workspace FROM checkouts"):
        folders[workspace].append(path)
    late = []
    for identity, time, session, workspace, checkout in db.rows(
        """SELECT identity, time, session, r.workspace, checkout
           FROM records r JOIN sessions s ON s.key = r.session"""
    ):
        if identity not in present.records:
            its_folders = [checkout] if checkout else folders[workspace]  # a note has no checkout
            places = [("session", session), *forgetting.places_in(db, workspace, its_folders)]
            if forgotten.reaches_back_to(time, places):
                late.append(("record", identity))
    if late:
        record_forgotten(restored.choices, late)


def _keep_refs_and_masks(present: Present, db: Database) -> None:
    """So that no ref names another record. What gave a secret away may have been forgotten."""
    given = dict(db.rows("SELECT key, last_number FROM sessions"))
    records = dict(db.rows("SELECT identity, id FROM records"))
    masking.adopt(db, present.tables["secrets"])
    for identity, session, number, masks in present.refs:
        if identity in records:
            masking.mask_as_before(db, records[identity], masks)
        if number > given.get(session, 0):
            db.run(
                "REPLACE INTO reservations VALUES (?, ?, ?, ?)", (identity, session, number, masks)
            )
    homes = [(session, number, identity) for identity, session, number, _ in present.refs]
    later = [ref for ref in present.aliases + homes if ref[1] > given.get(ref[0], 0)]
    for session, number, identity in later:
        table = "aliases" if identity in records else "reserved_aliases"
        row = session, number, records.get(identity, identity)
        db.run(f"REPLACE INTO {table} VALUES (?, ?, ?)", row)
    known = {id_ for (id_,) in db.rows("SELECT id FROM workspaces")}
    unplaced = dict.fromkeys(("title", "shown_title", "workspace", "checkout"))
    for each in present.tables["sessions"]:
        # With no workspace here, `forget` would miss its title.
        is_stray = each["key"] not in given and each["workspace"] not in known
        db.run(_KEEP_SESSION, each | unplaced if is_stray else each)


def _add_later_workspaces(present: Present, db: Database) -> list[Row]:
    """Or the next sync would give them new ids, which no share names. Returns their checkouts."""
    workspaces = {row["id"]: row for row in present.tables["workspaces"]}
    known = {path for (path,) in db.rows("SELECT path FROM checkouts")}
    later = [checkout for checkout in present.tables["checkouts"] if checkout["path"] not in known]
    for checkout in later:
        db.run("INSERT INTO checkouts VALUES (:path, :workspace, :repository)", checkout)
        row = workspaces[checkout["workspace"]]
        if not db.row("SELECT 1 FROM workspaces WHERE id = :id", row):
            db.run(
                f"INSERT INTO workspaces ({', '.join(row)}) VALUES (:{', :'.join(row)})",
                row | {"name": unused_name(db, row["name"])},
            )
    return later
