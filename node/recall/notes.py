"""Notes are records: a session for each key, and a record for each revision."""

import json
import os
from collections.abc import Sequence

from msgspec.structs import replace

from memspace.node.access.viewer import Owner
from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.origin.notes import SOURCE, Note, date_after
from memspace.origin.record import NoteFacts, Part
from memspace.origin.ref import Ref, session_key


def read_notes(reader: Reader, workspaces: Sequence[str], history: str | None = None) -> list[Note]:
    """The revisions that are not superseded; or, for the key `history`, all of them."""
    rows = reader.rows(
        f"""SELECT r.id, coalesce(w.remote, w.name)
            FROM sessions s CROSS JOIN records r ON r.session = s.key
            JOIN workspaces w ON w.id = r.workspace
            WHERE s.source = '{SOURCE}' AND (:all OR NOT r.abandoned) AND {VISIBLE}
              AND +r.workspace IN (SELECT value FROM json_each(:chosen))
            ORDER BY r.time, r.id""",
        all=history is not None,
        chosen=json.dumps(workspaces),
    )
    projects = dict(rows)
    return [
        Note(
            ref=record.ref,
            project=projects[id_],
            key=record.note.key,
            text="".join(part.text for part in record.parts),
            kind=record.note.kind,
            author=record.note.author,
            created=record.note.created,
            updated=record.time,
            forgotten=not record.parts,
            superseded=record.abandoned,
        )
        for id_, record in reader.records(list(projects))
        if record.note and record.time and history in (None, record.note.key)
    ]


def write_note(
    archive: Archive, workspace: str, facts: NoteFacts, text: str | None, session: str | None = None
) -> Ref:
    """Add a revision, or with no text a tombstone, no earlier than `facts.created`.

    It joins `session`, if given, under that one's real key. Needs the archive's lock.
    """
    from memspace.node.archive.preparing import prepare
    from memspace.node.archive.writer import Writer
    from memspace.node.sources.events import Session, Turn

    db, reader = archive.db, archive.reader("", archive.viewer(Owner(raw=True)).only([workspace]))
    joined = read_notes(reader, [workspace]) if session else []
    key = next((note.key for note in joined if note.ref.session == session), facts.key)
    earlier = read_notes(reader, [workspace], history=key)
    current = [note for note in earlier if not note.superseded]
    now = date_after(earlier, facts.created)
    created = next((note.created for note in current if not note.forgotten), now)
    session = session or (earlier[-1].ref.session if earlier else None)
    id_ = db.value("SELECT id FROM sessions WHERE key = ?", (session,)) or os.urandom(8).hex()
    parts = [] if text is None else [Part("summary", text)]
    facts = replace(facts, key=key, created=created)
    turn = Turn(session_id=id_, key=os.urandom(16).hex(), parts=parts, time=now, note=facts)
    writer = Writer(archive)
    with writer.batch():
        for note in current:
            if facts.author == "person" or note.author == "agent" or note.forgotten:
                record = reader.locate(note.ref)[1] or 0
                db.run("UPDATE records SET abandoned = 1 WHERE id = ?", (record,))
                changes.mark_changed(db, [record])
        writer.describe(SOURCE, Session(id=id_))
        session = session_key(SOURCE, id_)
        db.run("UPDATE sessions SET workspace = ? WHERE key = ?", (workspace, session))
        writer.store(SOURCE, prepare(SOURCE, turn, archive.redactor))
        if text is None:
            changes.retract_before(db, db.value("SELECT max(id) FROM records"))
    return read_notes(reader, [workspace], history=key)[-1].ref
