"""What one follower has yet to hear of one workspace."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256

from memspace.node.access.choices import Forgotten
from memspace.node.access.projects import LocalWorkspace
from memspace.node.archive import changes
from memspace.node.archive.blobs import from_milliseconds
from memspace.node.archive.reader import VISIBLE, Reader, disclosed
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.server import paging
from memspace.node.mesh.server.cursors import Cursors, Progress
from memspace.node.mesh.wire.requests import (
    MOST_TOKENS,
    ChangePage,
    CopiedWorkspace,
    ModelCall,
    Place,
    RecordExtras,
)
from memspace.origin.record import Record
from memspace.origin.ref import Ref

MOST_ERASURES = 20_000
"""Beyond this the follower starts over, which keeps the offer small."""
_BATCH = 32

_IN_SCOPE = "IN (SELECT value FROM json_each(:scope))"
_TOUCHED = f"""
SELECT DISTINCT t.workspace FROM touches t CROSS JOIN records r ON r.id = t.record
WHERE t.workspace {_IN_SCOPE} AND r.workspace = :id AND {VISIBLE} ORDER BY 1"""
_ERASED = f"""
SELECT DISTINCT identity FROM erasures e
WHERE sequence > :after AND workspace = :id AND {disclosed("e.record", "e.workspace")}
AND NOT EXISTS (
    SELECT 1 FROM records r WHERE r.identity = e.identity AND r.workspace = :id AND {VISIBLE})"""
_ERASED_CHUNKS = f"""
SELECT identity FROM erasures e JOIN chunks USING (record)
WHERE sequence > :after AND workspace = :id AND {disclosed("e.record", "e.workspace")}"""
_PENDING = f"""
SELECT id, sequence FROM records r
WHERE workspace = :id AND +sequence > :after AND {VISIBLE} ORDER BY +sequence"""
_ALIASES = f"""
SELECT a.record, s.source, a.session, a.number FROM aliases a JOIN sessions s ON s.key = a.session
WHERE s.workspace {_IN_SCOPE}"""


class Backlog:
    """Make it within a transaction. Records are read later, as they are by then."""

    def __init__(
        self,
        history: LocalHistory,
        reader: Reader,
        cursors: Cursors,
        workspace: LocalWorkspace,
        expires: datetime | None,
        cursor: str | None,
    ) -> None:
        self._db, self._reader, self._cursors, self._id = history.db, reader, cursors, workspace.id
        now = changes.counters(history.db)
        # A grant to a touched workspace or to documents shows or hides old, unchanged records.
        touched = reader.rows(_TOUCHED, id=self._id)
        undisclosed = self._id in reader.undisclosed
        self._epoch = repr((now.epoch, history.redactor.version, self._id, touched, undisclosed))
        progress = cursors.open(cursor, self._epoch) if cursor else None
        erased = reader.rows(_ERASED, id=self._id, after=progress.erasures) if progress else []
        afresh = False
        if (
            progress is None
            or max(progress) > now.sequence
            or len(erased) > MOST_ERASURES
            or self._forgot_chunks(Forgotten(history.choices), progress)
        ):
            progress, erased, afresh = Progress(now.sequence, 0), [], True
        elif erased:
            progress = progress._replace(erasures=now.sequence)
        self._progress = progress
        self.pending: list[tuple[int, int]] = reader.rows(
            _PENDING, id=self._id, after=progress.records
        )
        self.loan = CopiedWorkspace(
            workspace=self._id,
            name=workspace.name,
            project=workspace.project,
            expires=expires,
            afresh=afresh,
            erased=[identity for (identity,) in erased],
            cursor=cursors.close(progress, self._epoch),
        )

    def pages(self) -> Iterator[ChangePage]:
        page, room, last = ChangePage(), paging.PAGE_CHARACTERS, 0
        for sequence, record, annex in self._changed():
            for number, (size, piece) in enumerate(paging.pieces(record)):
                if page.records and size > room:
                    page.place = None if number else self._place(last)
                    yield page
                    page, room = ChangePage(), paging.PAGE_CHARACTERS
                page.records.append(piece)
                room -= size
            page.annexes.append(annex)
            last = sequence
        if page.records:
            page.place = self._place(last)
            yield page

    def _forgot_chunks(self, forgotten: Forgotten, progress: Progress) -> bool:
        """A follower is in no hurry to clear the traces of a chunk, unless it starts over."""
        erased = self._reader.rows(_ERASED_CHUNKS, id=self._id, after=progress.erasures)
        return any(identity in forgotten.targets("record") for (identity,) in erased)

    def _place(self, sequence: int) -> Place:
        progress = self._progress._replace(records=sequence)
        return Place(self._id, self._cursors.close(progress, self._epoch))

    def _changed(self) -> Iterator[tuple[int, Record, RecordExtras]]:
        if not self.pending:
            return
        aliases: dict[int, list[Ref]] = {}
        for id_, *address in self._reader.rows(_ALIASES):
            aliases.setdefault(id_, []).append(Ref("", "", *address))
        for start in range(0, len(self.pending), _BATCH):
            sequences = dict(self.pending[start : start + _BATCH])
            with self._db.transaction(write=False):
                batch = [
                    (sequences[id_], record, self._annex(id_, record, aliases.get(id_, [])))
                    for id_, record in self._reader.records(list(sequences))
                    if self._db.value("SELECT workspace FROM records WHERE id = ?", (id_,))
                    == self._id
                ]
            yield from batch

    def _annex(self, id_: int, record: Record, aliases: list[Ref]) -> RecordExtras:
        touched = self._db.rows(
            "SELECT DISTINCT workspace FROM touches WHERE record = ? AND workspace IS NOT NULL",
            (id_,),
        )
        usage = self._db.rows(
            """SELECT call, model, time, input, output, cache_read, cache_write
               FROM usage WHERE record = ?""",
            (id_,),
        )
        return RecordExtras(
            record=record.identity,
            touched=[workspace for (workspace,) in touched],
            aliases=aliases,
            usage=[_model_call(*row) for row in usage],
        )


def _model_call(call: str, model: str | None, time: int | None, *tokens: int | None) -> ModelCall:
    """Counts are held to what a follower accepts, or one odd line would stop it for good."""
    input_, output, cache_read, cache_write = (min(max(0, n or 0), MOST_TOKENS) for n in tokens)
    return ModelCall(
        call=sha256(call.encode()).hexdigest()[:20],
        model=model,
        time=from_milliseconds(time),
        input=input_,
        output=output,
        cache_read=cache_read,
        cache_write=cache_write,
    )
