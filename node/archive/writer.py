"""Stores what sources tell. Nothing here removes anything; only `forgetting` does."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from msgspec.structs import replace

from memspace.node.archive import changes, masking, reservations
from memspace.node.archive.commands import Commands, Verdict
from memspace.node.archive.deciding import revised, says_less
from memspace.node.archive.histories import Histories, Slot
from memspace.node.archive.placing import Placement, Placer, Touches
from memspace.node.archive.preparing import (
    ExcludedCommand,
    ExcludedSecrets,
    PreparedTurn,
    identity_of,
)
from memspace.node.sources.events import HistoryFile, Rewound, Session
from memspace.node.system.database import Database
from memspace.node.system.git import normalise_remote
from memspace.origin.ref import session_key
from memspace.privacy.redactor import Redactor

Telling = Literal["whole", "partial", "new"]
"""Whether a file tells its turns in full. A `new` one may be a stale copy of another."""


class _Stored(NamedTuple):
    id: int
    session: str
    number: int
    workspace: str
    copied: bool
    ended: int | None
    body: bytes

    def outweighs(self, turn: PreparedTurn) -> bool:
        return not turn.in_pieces and self.body != turn.body and says_less(turn.body, self.body)

    def equals(self, turn: PreparedTurn) -> bool:
        return (self.body, self.copied, self.ended) == (turn.body, turn.copied, turn.ended)


class Writer:
    """Use it under the archive's lock, and write only within `batch()`."""

    def __init__(self, db: Database, redactor: Redactor) -> None:
        self._db = db
        self._redactor = redactor
        self._placer = Placer(db, redactor)
        self._touches = Touches(db, self._placer)
        self._tombstones = {
            (kind, key): at for kind, key, at in db.rows("SELECT * FROM tombstones")
        }
        self._placements: dict[str, Placement] = {}
        self._written: dict[str, set[int]] = defaultdict(set)
        self._glimpsed: dict[str, set[str]] = defaultdict(set)
        self._numbers: dict[str, int] = {}
        """The last number given in each session, which is stored as the batch ends."""
        self._commands = Commands(db)
        self._has_reservations = db.row("SELECT 1 FROM reservations") is not None
        self._slots: dict[int, Slot] = {}
        self.added = 0
        self.updated = 0

    @contextmanager
    def batch(self) -> Iterator[None]:
        """One transaction, so that no reader sees a record before its repeats are masked."""
        with self._db.transaction():
            last_record = self._db.value("SELECT coalesce(max(id), 0) FROM records")
            self._numbers.clear()
            yield
            self._db.run_many(
                "UPDATE sessions SET last_number = ? WHERE key = ?",
                [(number, key) for key, number in self._numbers.items()],
            )
            masking.sweep(self._db, self._redactor, self._written, last_record, self._glimpsed)
        self._written.clear()
        self._placements.clear()

    def describe(self, source: str, session: Session) -> None:
        key = session_key(source, session.id)
        parent, fork_of = (
            session_key(source, other) if other and other != session.id else None
            for other in (session.parent_id, session.fork_of)
        )
        title = None if ("title", key) in self._tombstones else session.title or None
        self._db.run(
            """INSERT INTO sessions (key, source, id, shown_id, title, cwd, remote, parent, fork_of)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (key) DO UPDATE SET
                   title = coalesce(excluded.title, title),
                   cwd = coalesce(cwd, excluded.cwd),
                   remote = coalesce(remote, excluded.remote),
                   parent = coalesce(excluded.parent, parent),
                   fork_of = coalesce(excluded.fork_of, fork_of)""",
            (
                *(key, source, session.id, self._redactor.redact(session.id), title),
                *(session.cwd or None, normalise_remote(session.remote), parent, fork_of),
            ),
        )
        self._written.setdefault(key, set())

    def note(self, source: str, told: HistoryFile | ExcludedCommand | ExcludedSecrets) -> None:
        if isinstance(told, HistoryFile):
            self._slots = Histories(self._db, self._commands).settle(source, told)
        elif isinstance(told, ExcludedCommand):
            self._commands.admit(source, told.run)
        else:
            key = session_key(source, told.session_id)
            self._glimpsed[key].update(told.values)
            self._written.setdefault(key, set())

    def store(self, source: str, turn: PreparedTurn, file: Telling = "whole") -> Telling:
        """Returns what is known of the turn's file afterwards."""
        verdict = Verdict(covered=False)
        if turn.position is not None:
            slot = self._slots[turn.position]
            turn = replace(
                turn, identity=slot.identity, session_id=slot.session_id(turn.session_id)
            )
            # It is never revised: an entry that looks the same may hold another secret.
            verdict = Verdict(slot.covered or self._stored(slot.identity) is not None)
        elif turn.run:
            verdict = self._commands.admit(source, turn.run)
        elif turn.secondhand:
            query = "SELECT 1 FROM sessions WHERE id = ? AND source != ?"
            verdict = Verdict(self._db.row(query, (turn.session_id, source)) is not None)
        return file if verdict.covered else self._store(source, turn, file, verdict.replaces)

    def _store(
        self, source: str, turn: PreparedTurn, file: Telling, replaces: str | None
    ) -> Telling:
        key = session_key(source, turn.session_id)
        if ("record", turn.identity) in self._tombstones or self._forgotten("session", key, turn):
            return file
        placement = self._place(source, key, turn)
        if self._forgotten("workspace", placement.workspace, turn):
            return file
        stored = self._stored(turn.identity)
        if file == "new" and stored and stored.session == key and stored.outweighs(turn):
            file = "partial"
        rewritten = file == "partial"
        if stored is None and replaces and (poorer := self._stored(replaces)):
            self._move(poorer, turn.identity, key, placement)
            self._db.run("UPDATE records SET identity = ? WHERE id = ?", (turn.identity, poorer.id))
            stored, rewritten = poorer._replace(session=key, ended=None, body=b""), False
        record = (
            self._revise(stored, key, placement, turn, rewritten)
            if stored
            else self._add(key, placement, turn)
        )
        if record is not None:
            self._touches.store(record, key, placement, turn.places, known=stored is not None)
            if turn.usage:
                self._store_usage(record, turn, stored is not None and file != "whole")
        return file

    def rewind(self, source: str, rewound: Rewound) -> None:
        session = rewound.session_id and session_key(source, rewound.session_id)
        for key in rewound.keys:
            record = self._db.value(
                """SELECT id FROM records
                   WHERE identity = ? AND abandoned != ? AND session = coalesce(?, session)""",
                (identity_of(source, key), rewound.abandoned, session),
            )
            if record is not None:
                self._db.run(
                    "UPDATE records SET abandoned = ? WHERE id = ?", (rewound.abandoned, record)
                )
                changes.mark_changed(self._db, [record])

    def _stored(self, identity: str) -> _Stored | None:
        row = self._db.row(
            """SELECT id, session, number, workspace, copied, ended, body
               FROM records JOIN bodies ON record = id WHERE identity = ?""",
            (identity,),
        )
        return _Stored(*row) if row else None

    def _forgotten(self, kind: str, key: str, turn: PreparedTurn) -> bool:
        """What happens there after it was forgotten is new history."""
        until = self._tombstones.get((kind, key))
        return until is not None and turn.time is not None and turn.time <= until

    def _place(self, source: str, key: str, turn: PreparedTurn) -> Placement:
        if key in self._placements:
            return self._placements[key]
        query = "SELECT workspace, checkout, cwd, remote FROM sessions WHERE key = ?"
        if self._db.row(query, (key,)) is None:
            self.describe(source, Session(id=turn.session_id))
        workspace, checkout, cwd, remote = self._db.row(query, (key,))
        placement = Placement(workspace, checkout)
        if workspace is None:
            placement = self._placer.place(cwd or turn.cwd, remote)
            self._db.run(
                "UPDATE sessions SET workspace = ?, checkout = ? WHERE key = ?", (*placement, key)
            )
        self._placements[key] = placement
        return placement

    def _number_for(self, identity: str, key: str) -> tuple[int, bytes | None]:
        """The session's next, or the one that the record had before a restore, with its masks."""
        if self._has_reservations and (reserved := reservations.claim(self._db, identity, key)):
            return reserved.number, reserved.masks
        query = "SELECT last_number FROM sessions WHERE key = ?"
        self._numbers[key] = (self._numbers.get(key) or self._db.value(query, (key,))) + 1
        return self._numbers[key], None

    def _add(self, key: str, placement: Placement, turn: PreparedTurn) -> int:
        redacted = turn.redacted
        number, earlier_masks = self._number_for(turn.identity, key)
        record = self._db.insert(
            """INSERT INTO records (identity, session, number, workspace, sequence,
                                    time, ended, status, copied, secrets, masks, light)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                *(turn.identity, key, number, placement.workspace),
                *(changes.next_sequence(self._db), turn.time, turn.ended, turn.status, turn.copied),
                *(sum(redacted.findings.values()), redacted.masks, redacted.light),
            ),
        )
        self._db.run("INSERT INTO bodies VALUES (?, ?)", (record, turn.body))
        masking.store_findings(self._db, record, redacted)
        if earlier_masks:
            masking.mask_as_before(self._db, self._redactor, record, earlier_masks)
        self._written[key].add(record)
        self.added += 1
        return record

    def _revise(
        self, stored: _Stored, key: str, placement: Placement, turn: PreparedTurn, rewritten: bool
    ) -> int | None:
        """None if this is a fork's copy of what is stored, which changes nothing."""
        moves = stored.session != key and (
            stored.copied > turn.copied or self._descends(stored.session, key)
        )
        if moves:
            self._move(stored, turn.identity, key, placement)
        elif stored.session != key or turn.copied > stored.copied:
            if not self._goes_on_with(stored, turn, placement):
                return None
            key, turn, rewritten = stored.session, replace(turn, copied=stored.copied), True
        elif stored.equals(turn):
            return stored.id
        older = (turn.ended or 0) < (stored.ended or 0)  # such as a backup of its file
        if stored.copied == turn.copied:
            doubtful = turn.in_pieces or rewritten or turn.copied or older
        else:  # a copy may bear its fork's time
            doubtful = turn.in_pieces or says_less(turn.body, stored.body, in_a_fork=True)
            older = False
        turn = revised(stored.body, turn, doubtful, self._redactor)
        turn = replace(turn, ended=stored.ended) if older else turn
        if stored.session == key and stored.equals(turn):
            return stored.id
        masked = masking.values_in(self._db, [stored.id])
        self._db.run("UPDATE bodies SET body = ? WHERE record = ?", (turn.body, stored.id))
        self._db.run(
            "UPDATE records SET time = ?, ended = ?, status = ?, copied = ? WHERE id = ?",
            (turn.time, turn.ended, turn.status, turn.copied, stored.id),
        )
        masking.store_redaction(self._db, stored.id, turn.redacted)
        masking.keep_masked(self._db, self._redactor, stored.id, masked)
        self._written[key].add(stored.id)
        self.updated += 1
        return stored.id

    def _goes_on_with(self, stored: _Stored, copy: PreparedTurn, placement: Placement) -> bool:
        """Whether a fork has answered what its parent had left unfinished."""
        billed = {
            c for (c,) in self._db.rows("SELECT call FROM usage WHERE record = ?", (stored.id,))
        }
        calls = {call[0] for call in copy.usage if any(call[3:])}
        if not calls or not billed <= calls or stored.workspace != placement.workspace:
            return False
        return billed < calls or says_less(stored.body, copy.body, in_a_fork=True)

    def _descends(self, session: str, ancestor: str) -> bool:
        """Whether `session` is a fork of `ancestor`, or the only fork of the two."""
        lineage = """WITH RECURSIVE lineage(key) AS (
                         SELECT fork_of FROM sessions WHERE key = ?
                         UNION SELECT fork_of FROM sessions JOIN lineage USING (key)
                     ) SELECT key FROM lineage WHERE key IS NOT NULL"""
        above = {key for (key,) in self._db.rows(lineage, (session,))}
        return ancestor in above or (bool(above) and not self._db.rows(lineage, (ancestor,)))

    def _move(self, stored: _Stored, identity: str, key: str, placement: Placement) -> None:
        """Give a turn to the session that it came from. Its old ref goes on naming it."""
        changes.mark_withdrawn(self._db, stored.id)
        self._db.run(
            "REPLACE INTO aliases VALUES (?, ?, ?)", (stored.session, stored.number, stored.id)
        )
        self._db.run(
            "UPDATE records SET session = ?, number = ?, workspace = ?, abandoned = 0 WHERE id = ?",
            (key, self._number_for(identity, key)[0], placement.workspace, stored.id),
        )
        self._db.run("DELETE FROM touches WHERE record = ?", (stored.id,))
        first = self._db.row(
            "SELECT id, number FROM records WHERE session = ? ORDER BY number LIMIT 1",
            (stored.session,),
        )
        if first and first[1] > stored.number:  # it carries the fork's title from now on
            changes.mark_changed(self._db, [first[0]])

    def _store_usage(self, record: int, turn: PreparedTurn, may_be_stale: bool) -> None:
        """A call's output is counted up as it streams, so a stale copy tells of less."""
        self._db.run_many(
            """REPLACE INTO usage SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 WHERE NOT EXISTS (
                   SELECT 1 FROM usage WHERE record = ?1 AND call = ?2 AND output > ?6)"""
            if may_be_stale
            else "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(record, *call) for call in turn.usage if any(call[3:])],
        )
