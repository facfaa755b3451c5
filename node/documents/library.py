"""Documents and their roots in the archive. A file is stored once, under its real path."""

import os
import time
from collections import Counter
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from memspace.node.access.choices import Forgotten
from memspace.node.archive import forgetting
from memspace.node.archive.archive import Archive
from memspace.node.archive.blobs import from_milliseconds
from memspace.node.archive.likeness import ForgottenChunks, path_mark
from memspace.node.archive.preparing import identity_of, prepare
from memspace.node.archive.writer import Writer
from memspace.node.documents.chunking import Chunk
from memspace.node.sources.events import Session, Turn
from memspace.node.system import paths
from memspace.origin.record import DOCUMENT, Part
from memspace.origin.ref import session_key


class Document(NamedTuple):
    session: str
    stamp: str
    digest: bytes
    reading: str
    masked: bool
    workspace: str
    chunks: int


class Library:
    """Writing needs the archive's lock, and for `store` a batch of the writer's."""

    def __init__(self, archive: Archive) -> None:
        self._db = db = archive.db
        self._redactor = archive.redactor
        self._forgotten = Forgotten(archive.choices)
        self._forgotten_chunks = ForgottenChunks(self._forgotten.targets)
        self._salt: str = db.value("SELECT salt FROM counters")

    def roots(self) -> dict[str, tuple[str, int]]:
        """Each with its workspace, and when it was last indexed."""
        rows = self._db.rows("SELECT path, workspace, time FROM document_roots ORDER BY path")
        return {os.fsdecode(path): (workspace, time) for path, workspace, time in rows}

    def add_root(self, root: str, workspace: str) -> None:
        row = os.fsencode(root), workspace, round(time.time() * 1000)
        self._db.run("REPLACE INTO document_roots VALUES (?, ?, ?)", row)

    def drop_root(self, root: str) -> None:
        self._db.run("DELETE FROM document_roots WHERE path = ?", (os.fsencode(root),))

    def under(self, root: str) -> dict[str, Document]:
        folder = os.fsencode(root.rstrip("/"))
        rows = self._db.rows(
            """SELECT path, session, stamp, digest, reading, masked, workspace,
                      (SELECT count(*) FROM records r WHERE r.session = s.key)
               FROM documents d JOIN sessions s ON s.key = d.session
               WHERE path = ? OR (path > ? AND path < ?)""",
            (folder, folder + b"/", folder + b"0"),  # "0" is the character after "/"
        )
        return {os.fsdecode(path): Document(*facts) for path, *facts in rows}

    def store(
        self, writer: Writer, workspace: str, top: str, path: str, chunks: list[Chunk], saved: float
    ) -> int:
        """Replace a file's chunks. Returns how many it has now: forgotten ones stay out.

        A chunk is known by its text, and a session never gives a number twice. So a ref names the
        same text for as long as the file holds it, and then nothing.
        """
        session_id, top = self._session_id(path), paths.normalise(top)
        session = session_key(DOCUMENT, session_id)
        writer.describe(DOCUMENT, Session(id=session_id))
        if self._db.value("SELECT workspace FROM sessions WHERE key = ?", (session,)) != workspace:
            forgetting.drop_records(self._db, self._records(session))
        placing = "UPDATE sessions SET workspace = ?, checkout = ? WHERE key = ?"
        self._db.run(placing, (workspace, top, session))
        name = self._redactor.redact(paths.relative_to(paths.normalise(path), top))
        rows = self._db.rows("SELECT identity, id, time FROM records WHERE session = ?", (session,))
        old = {identity: (record, from_milliseconds(time)) for identity, record, time in rows}
        seen: Counter[str] = Counter()
        modified = datetime.fromtimestamp(min(max(0, saved), time.time()), UTC)
        for text, first, last in chunks:
            if self._forgotten_chunks.hold(session, text):
                continue
            seen[text] += 1
            key = f"{session_id}\0{seen[text]}\0{text}"
            _, written = old.pop(identity_of(DOCUMENT, key), (None, modified))
            part = Part("summary", text, path=name, first_line=first, last_line=last)
            turn = Turn(session_id=session_id, key=key, parts=[part], time=written, cwd=top)
            writer.store(DOCUMENT, prepare(DOCUMENT, turn, self._redactor))
        forgetting.drop_records(self._db, [record for record, _ in old.values()])
        records = self._records(session)
        self._db.run_many("REPLACE INTO chunks VALUES (?)", [(record,) for record in records])
        return len(records)

    def is_forgotten(self, path: str) -> bool:
        session = session_key(DOCUMENT, self._session_id(path))
        marks = ("document", session), path_mark(os.fsencode(path))
        return any(target in self._forgotten.targets(kind) for kind, target in marks)

    def mark_read(self, path: str, stamp: str, digest: bytes, reading: str, masked: bool) -> None:
        session = session_key(DOCUMENT, self._session_id(path))
        row = os.fsencode(path), session, stamp, digest, reading, masked
        self._db.run("REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?)", row)

    def evict(self, document: Document) -> None:
        """Its session stays, empty, to remember which numbers it has given."""
        forgetting.drop_records(self._db, self._records(document.session))
        self._db.run("DELETE FROM documents WHERE session = ?", (document.session,))

    def _session_id(self, path: str) -> str:
        return sha256(self._salt.encode() + os.fsencode(path)).hexdigest()[:20]

    def _records(self, session: str) -> list[int]:
        rows = self._db.rows("SELECT id FROM records WHERE session = ?", (session,))
        return [record for (record,) in rows]
