"""Notes are records: a session for each key, and a record for each revision."""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from memspace.node.access.viewer import Owner
from memspace.node.archive.archive import Archive
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.origin.notes import SOURCE, Note
from memspace.origin.record import Author, NoteFacts, NoteKind, Part
from memspace.origin.ref import Ref, session_key

_TICK = timedelta(milliseconds=1)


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


def _raw_reader(archive: Archive, workspace: str) -> Reader:
    return archive.reader("", archive.viewer(Owner(raw=True)).only([workspace]))


def write_tombstone(archive: Archive, note: Note, author: Author, after: Sequence[Note]) -> Ref:
    """Forget a note of this archive where it lies, under its real key. Needs the archive's lock."""
    workspace = archive.workspace(note.ref.workspace).id
    reader = _raw_reader(archive, workspace)
    session = note.ref.session
    key = next((n.key for n in read_notes(reader, [workspace]) if n.ref.session == session), None)
    return write_note(archive, workspace, key or note.key, None, note.kind, author, after, session)


def write_note(
    archive: Archive,
    workspace: str,
    key: str,
    text: str | None,
    kind: NoteKind,
    author: Author,
    after: Sequence[Note] = (),
    session: str | None = None,
) -> Ref:
    """Add a revision, or with no text a tombstone. Needs the archive's lock.

    It is dated `after` the key's revisions in other workspaces, and joins `session` if given.
    The ref that comes back names no device.
    """
    from memspace.node.archive import changes
    from memspace.node.archive.preparing import prepare
    from memspace.node.archive.writer import Writer
    from memspace.node.sources.events import Session, Turn

    db, reader = archive.db, _raw_reader(archive, workspace)
    earlier = read_notes(reader, [workspace], history=key)
    current = [note for note in earlier if not note.superseded]
    living = [note for note in current if not note.forgotten]
    # A clock that was set back must not put a revision before the one that it replaces.
    now = max([datetime.now(UTC), *(note.updated + _TICK for note in (*earlier, *after))])
    now = now.replace(microsecond=now.microsecond // 1000 * 1000)
    facts = NoteFacts(
        key=key,
        kind=kind,
        author=author,
        created=living[0].created if living else now,
    )
    session = session or (earlier[-1].ref.session if earlier else None)
    known = db.value("SELECT id FROM sessions WHERE key = ?", (session,))
    session_id = known or os.urandom(8).hex()
    parts = [] if text is None else [Part("summary", text)]
    turn = Turn(session_id=session_id, key=os.urandom(16).hex(), parts=parts, time=now, note=facts)
    writer = Writer(archive)
    with writer.batch():
        for note in current:
            if author == "person" or note.author == "agent" or note.forgotten:
                record = reader.locate(note.ref)[1] or 0
                db.run("UPDATE records SET abandoned = 1 WHERE id = ?", (record,))
                changes.mark_changed(db, [record])
        writer.describe(SOURCE, Session(id=session_id))
        db.run(
            "UPDATE sessions SET workspace = ? WHERE key = ?",
            (workspace, session_key(SOURCE, session_id)),
        )
        writer.store(SOURCE, prepare(SOURCE, turn, archive.redactor))
    return read_notes(reader, [workspace], history=key)[-1].ref
