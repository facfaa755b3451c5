"""The only way anything leaves the archive. A choice keeps a later sync from bringing it back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from memspace.node.access.choices import Forgotten, forgetting_stamp, record_forgotten
from memspace.node.access.projects import RESERVED, Mark
from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.archive.blobs import unpack_body
from memspace.node.archive.digests import ERASED
from memspace.node.archive.likeness import (
    ChunkText,
    ForgottenChunks,
    Targets,
    chunk_marks,
    path_mark,
)
from memspace.node.archive.unnaming import erase_names
from memspace.node.system.database import Database, StorageError

_AMONG = "IN (SELECT value FROM json_each(?))"


class ErasePlan(NamedTuple):
    kind: Literal["record", "session", "workspace"]
    key: str
    sessions: list[str]
    """Those that go whole."""
    records: list[int]


def plan_record(record: int) -> ErasePlan:
    return ErasePlan("record", "", [], [record])


def plan_session(db: Database, session: str) -> ErasePlan:
    """With its subagents, whose work it asked for."""
    rows = db.rows(
        """WITH RECURSIVE tree(key) AS (
               VALUES (?) UNION SELECT s.key FROM sessions s JOIN tree t ON s.parent = t.key
           ) SELECT key FROM tree""",
        (session,),
    )
    return _whole(db, "session", session, [key for (key,) in rows])


def plan_workspace(db: Database, workspace: str) -> ErasePlan:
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


def records_by_workspace(db: Database, plan: ErasePlan) -> dict[str, int]:
    """How many of a plan's records are still there, by the name of their workspace."""
    sql = f"""SELECT w.name, count(*) FROM records r JOIN workspaces w ON w.id = r.workspace
              WHERE r.id {_AMONG} GROUP BY 1"""
    return dict(db.rows(sql, (json.dumps(plan.records),)))


def forget(archive: Archive, plan: ErasePlan) -> None:
    """Needs the archive's lock. The index and `compact` must follow."""
    from memspace.node.archive.commands import record_unrecorded

    erase_forgotten(archive)  # so that only what is new is left to erase
    db = archive.db
    gone: list[Mark] = [("title", session) for session in plan.sessions]
    path = db.value("SELECT path FROM documents WHERE session = ?", (plan.key,))
    if plan.kind == "session" and path:  # or the file's next edit would be new history
        gone += ("document", plan.key), path_mark(path)
    erased = []
    if plan.kind != "workspace":  # another checkout of a forgotten one may still be indexed
        erased = [chunk for _, chunk in _chunks(db, f"id {_AMONG}", json.dumps(plan.records))]
        others = _chunks(db, f"id NOT {_AMONG}", json.dumps(plan.records))
        gone += chunk_marks(erased, (chunk for _, chunk in others))
    times: dict[Mark, list[int]] = defaultdict(list)
    for identity, session, time, is_first in db.rows(
        f"""SELECT identity, session, time,
                   number = (SELECT min(number) FROM records WHERE session = r.session)
            FROM records r WHERE id {_AMONG}""",
        (json.dumps(plan.records),),
    ):
        gone.append(("record", identity))
        if is_first:  # tools make the title from the first prompt
            gone.append(("title", session))
        if plan.sessions and time is not None:
            times["session", session].append(time)
    if plan.kind == "workspace":
        every = [time for each in times.values() for time in each]
        rows = db.rows("SELECT path FROM checkouts WHERE workspace = ?", (plan.key,))
        folders = [path for (path,) in rows if not path.startswith(ERASED)]
        times |= dict.fromkeys(places_in(db, plan.key, folders), every)
    gone += record_unrecorded(archive, [key for kind, key in gone if kind == "record"])
    record_forgotten(archive.choices, gone, times)
    # The marks fit no chunk of another file, but may fit a second one in the same.
    files = json.dumps([*{session for session, _ in erased}])
    nearby = _chunks(db, f"session {_AMONG}", files)
    _erase(archive, lambda kind: {key for its, key in gone if its == kind}, nearby)


def places_in(db: Database, workspace: str, folders: Iterable[str]) -> list[Mark]:
    """Folders, which no merge changes. Another machine's `home` has this one's id, but no more."""
    if workspace in RESERVED:
        return [("workspace", f"{db.value('SELECT salt FROM counters')}:{workspace}")]
    return [("folder", folder) for folder in folders]


def has_unerased(archive: Archive) -> bool:
    erased: str = archive.db.value("SELECT forgotten FROM counters")
    return forgetting_stamp(archive.choices) != erased


def erase_forgotten(archive: Archive) -> None:
    """Whatever the archive still holds of it, as after a restore or a `forget` that was killed."""
    if has_unerased(archive):
        # A backup may hold an earlier wording, or come from an archive with other keys.
        _erase(archive, Forgotten(archive.choices).targets, _chunks(archive.db))


def _erase(archive: Archive, targets: Targets, suspects: Iterator[tuple[int, ChunkText]]) -> None:
    db, stamp = archive.db, forgetting_stamp(archive.choices)
    identities, titles = (json.dumps([*targets(kind)]) for kind in ("record", "title"))
    files, chunks = targets("file"), ForgottenChunks(targets)
    with db.transaction():
        alike = [id_ for id_, chunk in (suspects if chunks.digests else ()) if chunks.hold(*chunk)]
        paths = db.rows("SELECT session, path FROM documents") if files else []
        documents = [key for key, path in paths if path_mark(path)[1] in files]
        rows = db.rows(
            f"""SELECT id, session, workspace FROM records
                WHERE identity {_AMONG} OR session {_AMONG} OR id {_AMONG}""",
            (
                identities,
                json.dumps([*targets("document"), *documents]),
                json.dumps(alike),
            ),
        )
        drop_records(db, [record for record, _, _ in rows])
        db.run_many(
            """DELETE FROM documents WHERE session = ?1
               AND NOT EXISTS (SELECT 1 FROM records WHERE session = ?1)""",
            [*{(session,) for _, session, _ in rows}],
        )
        db.run_many(
            """DELETE FROM document_roots WHERE workspace = ?1
               AND NOT EXISTS (SELECT 1 FROM records WHERE workspace = ?1)""",
            [*{(workspace,) for _, _, workspace in rows}],
        )
        titled = db.rows(
            f"SELECT key FROM sessions WHERE title NOT NULL AND key {_AMONG}", (titles,)
        )
        db.run_many("UPDATE sessions SET title = NULL, shown_title = NULL WHERE key = ?", titled)
        for key in titled:  # its first record carries it to the index, and to copies
            first = db.rows("SELECT id FROM records WHERE session = ? ORDER BY number LIMIT 1", key)
            changes.mark_changed(db, (record for (record,) in first))
        if rows or titled:
            ask_for_cleaning(db)
        erase_names(archive)
        db.run("UPDATE counters SET forgotten = ?", (stamp,))


def drop_records(db: Database, records: Sequence[int]) -> None:
    """No reader sees them again, but traces may stay in the files until the next cleaning."""
    for record in records:
        changes.mark_withdrawn(db, record)
        db.run("DELETE FROM records WHERE id = ?", (record,))
        for table in ("bodies", "aliases", "touches", "findings", "usage"):
            db.run(f"DELETE FROM {table} WHERE record = ?", (record,))


def ask_for_cleaning(db: Database) -> None:
    """The index rewrites the segments that hold dropped records, and `compact` does the rest."""
    changes.ask_for_scrub(db)
    db.run("UPDATE counters SET unwashed = 1")


def compact(db: Database) -> None:
    """Rid the files of what was erased: unused space and the log. Safe to cut short and repeat."""
    if not db.value("SELECT unwashed FROM counters"):
        return
    from memspace.node.system.traces import clear_traces

    try:
        is_clear = clear_traces(db)
    except StorageError as error:
        raise type(error)(
            f"The records are erased, but traces stay until `memspace sync` succeeds. {error}"
        ) from None
    if not is_clear:
        raise StorageError(
            f"The records are erased, but a program that is reading {db.path} keeps traces of them "
            "in its log. Close it, then run `memspace sync`."
        )
    db.run("UPDATE counters SET unwashed = 0")


def _chunks(db: Database, where: str = "true", *values: str) -> Iterator[tuple[int, ChunkText]]:
    sql = f"SELECT id, session FROM chunks JOIN records ON id = record WHERE {where}"
    for record, session in db.rows(sql, values):
        body = unpack_body(db.value("SELECT body FROM bodies WHERE record = ?", (record,)))
        yield record, (session, body.parts[0].text)


def _whole(
    db: Database, kind: Literal["session", "workspace"], key: str, sessions: list[str]
) -> ErasePlan:
    rows = db.rows(
        "SELECT id FROM records WHERE session IN (SELECT value FROM json_each(?))",
        (json.dumps(sessions),),
    )
    return ErasePlan(kind, key, sessions, [record for (record,) in rows])
