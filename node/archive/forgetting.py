"""The only way anything leaves the archive. Tombstones keep a later sync from bringing it back."""

import json
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from memspace.node.archive import changes
from memspace.node.system.database import Database, StorageError

Tombstone = tuple[str, str, int]
"""What kind of thing was forgotten, its key, and when."""


class ErasePlan(NamedTuple):
    kind: Literal["record", "session", "workspace"]
    key: str
    sessions: list[str]
    """Those that go whole."""
    records: list[int]


def doom_record(record: int) -> ErasePlan:
    return ErasePlan("record", "", [], [record])


def doom_session(db: Database, session: str) -> ErasePlan:
    """With its subagents, whose work it asked for."""
    rows = db.rows(
        """WITH RECURSIVE tree(key) AS (
               VALUES (?) UNION SELECT s.key FROM sessions s JOIN tree t ON s.parent = t.key
           ) SELECT key FROM tree""",
        (session,),
    )
    return _whole(db, "session", session, [key for (key,) in rows])


def doom_workspace(db: Database, workspace: str) -> ErasePlan:
    """With its subagents, and the documents in its folder that one above it has indexed."""
    rows = db.rows(
        """WITH RECURSIVE tree(key) AS (
               SELECT key FROM sessions WHERE workspace = :id
               UNION SELECT s.key FROM sessions s JOIN tree t ON s.parent = t.key
           ) SELECT key FROM tree
           UNION SELECT session FROM documents JOIN records r USING (session)
                 JOIN touches t ON t.record = r.id WHERE t.workspace = :id""",
        {"id": workspace},
    )
    return _whole(db, "workspace", workspace, [key for (key,) in rows])


def erase(db: Database, doomed: ErasePlan) -> None:
    """Needs the archive's lock. `compact` and the index must follow."""
    with db.transaction():
        if doomed.kind == "workspace":
            _bury(db, "workspace", doomed.key)
            db.run("DELETE FROM document_roots WHERE workspace = ?", (doomed.key,))
        elif db.row("SELECT 1 FROM documents WHERE session = ?", (doomed.key,)):
            _bury(db, "document", doomed.key)  # or the file's next edit would be new history
        for session in doomed.sessions:
            _bury(db, "session", session)
            _forget_title(db, session)
            db.run("DELETE FROM documents WHERE session = ?", (session,))
        erase_records(db, doomed.records)


def erase_again(db: Database, tombstones: Sequence[Tombstone]) -> None:
    """Apply another archive's tombstones to this one, within a transaction."""
    for kind, key, at in set(tombstones).difference(db.rows("SELECT * FROM tombstones")):
        if kind == "title":
            _forget_title(db, key)
        elif kind != "document":
            _erase_until(db, kind, key, at)
        db.run("REPLACE INTO tombstones VALUES (?, ?, ?)", (kind, key, at))


def erase_records(db: Database, records: Sequence[int], tombstones: bool = True) -> None:
    """Within a transaction."""
    drop_records(db, records, tombstones)
    ask_for_cleaning(db)


def drop_records(db: Database, records: Sequence[int], tombstones: bool = False) -> None:
    """No reader sees them again, but traces may stay in the files until the next cleaning."""
    for record in records:
        row = db.row(
            """SELECT identity, session,
                      number = (SELECT min(number) FROM records WHERE session = r.session)
               FROM records r WHERE id = ?""",
            (record,),
        )
        if row is None:
            continue
        identity, session, is_first = row
        if tombstones:
            _bury(db, "record", identity)
            if is_first:  # tools make the title from the first prompt
                _forget_title(db, session)
        changes.mark_withdrawn(db, record)
        db.run("UPDATE sessions SET swept = 0 WHERE key = ?", (session,))
        db.run("DELETE FROM records WHERE id = ?", (record,))
        for table in ("bodies", "aliases", "touches", "findings", "usage"):
            db.run(f"DELETE FROM {table} WHERE record = ?", (record,))


def ask_for_cleaning(db: Database) -> None:
    """It is costly: the index is built anew, and `compact` rewrites the archive."""
    changes.ask_for_scrub(db)
    db.run("UPDATE counters SET unwashed = 1")


def compact(db: Database) -> None:
    """Rid the files of what was erased: freed pages and the WAL. Safe to cut short and repeat."""
    if not db.value("SELECT unwashed FROM counters"):
        return
    try:
        db.run("VACUUM")
        blocked = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
    except StorageError as error:
        raise type(error)(
            f"The records are erased, but traces stay until `memspace sync` succeeds. {error}"
        ) from None
    if blocked:
        raise StorageError(
            f"The records are erased, but a program that is reading {db.path} keeps traces of them "
            "in its log. Close it, then run `memspace sync`."
        )
    db.run("UPDATE counters SET unwashed = 0")


def _whole(
    db: Database, kind: Literal["session", "workspace"], key: str, sessions: list[str]
) -> ErasePlan:
    rows = db.rows(
        "SELECT id FROM records WHERE session IN (SELECT value FROM json_each(?))",
        (json.dumps(sessions),),
    )
    return ErasePlan(kind, key, sessions, [record for (record,) in rows])


def _erase_until(db: Database, kind: str, key: str, at: int) -> None:
    condition = {
        "record": "identity = :key",
        "session": "session = :key AND coalesce(time, 0) <= :at",
        "workspace": "workspace = :key AND coalesce(time, 0) <= :at",
    }[kind]
    rows = db.rows(f"SELECT id, session FROM records WHERE {condition}", {"key": key, "at": at})
    if kind == "workspace":
        db.run("DELETE FROM document_roots WHERE workspace = ? AND time <= ?", (key, at))
    if kind != "record":
        db.run_many("DELETE FROM documents WHERE session = ?", [*{row[1:] for row in rows}])
    if records := [record for record, _ in rows]:
        erase_records(db, records)


def _forget_title(db: Database, session: str) -> None:
    _bury(db, "title", session)
    db.run("UPDATE sessions SET title = NULL, shown_title = NULL WHERE key = ?", (session,))


def _bury(db: Database, kind: str, key: str) -> None:
    db.run("REPLACE INTO tombstones VALUES (?, ?, ?)", (kind, key, round(time.time() * 1000)))
