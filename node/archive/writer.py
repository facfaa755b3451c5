"""Stores what sources tell, as `decide` says. Nothing here removes anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec.structs import replace

from memspace.node.access.choices import Forgotten, record_forgotten
from memspace.node.access.places import Places
from memspace.node.access.projects import Mark
from memspace.node.archive import changes, masking
from memspace.node.archive.archive import Archive
from memspace.node.archive.commands import Commands, Verdict
from memspace.node.archive.deciding import (
    Add,
    Facts,
    Move,
    Revise,
    Skip,
    StoredTurn,
    decide,
    is_stale_copy,
    revised,
)
from memspace.node.archive.digests import session_digest
from memspace.node.archive.forgetting import places_in
from memspace.node.archive.placing import Placement
from memspace.node.archive.preparing import (
    ExcludedCommand,
    ExcludedSecrets,
    PreparedTurn,
    identity_of,
)
from memspace.node.archive.touches import Touches
from memspace.node.sources.events import HistoryFile, Rewound, Session
from memspace.node.system.git import normalise_remote
from memspace.origin.record import DOCUMENT, NOTE
from memspace.origin.ref import session_key

Telling = Literal["whole", "partial", "new"]
"""Whether a file tells its turns in full. A `new` one may be a stale copy of another."""

_LINEAGE = """WITH RECURSIVE lineage(key) AS (
                  SELECT fork_of FROM sessions WHERE key = ?
                  UNION SELECT fork_of FROM sessions JOIN lineage USING (key)
              ) SELECT key FROM lineage WHERE key IS NOT NULL"""


class Writer:
    """Use it under the archive's lock, and write only within `batch()`."""

    def __init__(self, archive: Archive, sweeps: bool = True) -> None:
        """Unless it `sweeps`, masking new secrets in older records is left to `masking.sweep`."""
        self._sweeps = sweeps
        self._db, self._redactor, self._choices = archive.db, archive.redactor, archive.choices
        self.placer = archive.placer()
        self._touches = Touches(self._db, self.placer)
        self._forgotten = Forgotten(archive.choices)
        self._commands = Commands(archive, self._forgotten)
        self._has_reservations = self._db.row("SELECT 1 FROM reservations") is not None
        self._repositories: dict[str, str] = {}
        self._placements: dict[str, Placement] = {}
        self._places: dict[str, list[Mark]] = {}
        self._parents: dict[str, str | None] = {}
        self._written: set[int] = set()
        self._titled: set[str] = set()
        self._secrets: masking.Secrets = {}
        self._kept_out: set[Mark] = set()
        self._numbers: dict[str, int] = {}
        """The last number given in each session, which is stored as the batch ends."""
        self._slots: Sequence[int] = ()
        self.added = 0
        self.updated = 0

    @contextmanager
    def batch(self) -> Iterator[None]:
        """One transaction, so that no reader sees a record before its repeats are masked."""
        db = self._db
        with db.transaction():
            last_record = db.value("SELECT coalesce(max(id), 0) FROM records")
            self._numbers.clear()
            self._known = masking.known_secrets(db, self._redactor)
            yield
            db.run_many(
                "UPDATE sessions SET last_number = ? WHERE key = ?",
                [(number, key) for key, number in self._numbers.items()],
            )
            masking.learn(db, self._secrets, last_record)
            known = masking.known_secrets(db, self._redactor)
            masking.mask_repeats(db, known, sorted(self._written), last_record)
            masking.show_titles(db, known, sorted(self._titled))
            if self._sweeps:
                masking.sweep(db, self._redactor)
            self._commands.save_choices()
            if self._kept_out:
                record_forgotten(self._choices, self._kept_out)
        self._written, self._titled, self._secrets = set(), set(), {}
        for cache in (self._placements, self._places, self._parents, self._kept_out):
            cache.clear()

    def describe(self, source: str, session: Session) -> None:
        key = session_key(source, session.id)
        parent, fork_of = (
            session_key(source, other) if other and other != session.id else None
            for other in (session.parent_id, session.fork_of)
        )
        title = None if key in self._forgotten.targets("title") else session.title or None
        self._db.run(
            """INSERT INTO sessions (key, source, id, shown_id, title, cwd, remote, parent, fork_of)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (key) DO UPDATE SET
                   id = excluded.id, shown_id = iif(id = excluded.id, shown_id, excluded.shown_id),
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
        if session.repository:
            self._repositories[key] = session.repository
        if parent:
            self._parents.pop(key, None)
        if title:
            self._titled.add(key)
            self.learn(title)

    def learn(self, text: str) -> None:
        """The secrets in a text that no record holds as it is."""
        self._secrets |= masking.secrets_in([text], [self._redactor.find(text)])

    def note(self, source: str, told: HistoryFile | ExcludedCommand | ExcludedSecrets) -> None:
        if isinstance(told, HistoryFile):
            self._slots = self._commands.settle(source, told)
        elif isinstance(told, ExcludedCommand):
            self._commands.keep_out(source, told.runs)
        else:
            self._secrets |= told.secrets
            if told.session_id:
                self._keep_out(session_key(source, told.session_id))

    def store(self, source: str, turn: PreparedTurn, file: Telling = "whole") -> Telling:
        """Returns what is known of the turn's file afterwards."""
        self._secrets |= turn.secrets
        turn, verdict = self._against_other_tellings(source, turn)
        stored = self._stored(turn.identity) or self._stored(verdict.replaces)
        key = told_in = session_key(source, turn.session_id)
        if stored is None and self._has_reservations:  # its old ref must name it again
            sql = "SELECT session FROM reservations WHERE identity = ?"
            key = self._db.value(sql, (turn.identity,)) or key
        if file == "new" and stored and stored.session == key and is_stale_copy(turn, stored):
            file = "partial"
        facts = self._facts(source, key, turn, stored, verdict)._replace(partial=file == "partial")
        match decide(turn, stored, facts):
            case Skip(reason):
                if reason == "forgotten":
                    self._keep_out(key, ("record", turn.identity))
                return file
            case Add():
                record = self._add(key, turn)
            case Move(revision) if stored:
                record = self._revise(self._move(stored, turn, key), turn, revision, moved=True)
            case Revise() as revision if stored:
                record = self._revise(stored, turn, revision)
        places = turn.places
        if parent := self._parents_checkout(key):
            places = places._replace(paths=[*places.paths, parent])
        self._touches.store(record, self._placements[key], places, known=stored is not None)
        if turn.usage:
            self._store_usage(record, turn, stored is not None and file != "whole")
        return file if key == told_in else self.store(source, turn, file)  # it may yet move there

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

    def _against_other_tellings(
        self, source: str, turn: PreparedTurn
    ) -> tuple[PreparedTurn, Verdict]:
        if turn.position is not None:
            slot = self._commands.slot(self._slots[turn.position])
            session_id = slot.session_id(turn.session_id)
            # It is never revised: an entry that looks the same may hold another secret.
            covered = slot.covered or self._stored(slot.identity) is not None
            return replace(turn, identity=slot.identity, session_id=session_id), Verdict(covered)
        if turn.runs:
            return turn, self._commands.admit(source, turn)
        if turn.known_by_time and not self._stored(turn.identity):
            return turn, self._against_forks(source, turn)
        sql, id_ = "SELECT 1 FROM sessions WHERE id IN (?, ?) AND source != ?", turn.session_id
        is_told = turn.secondhand and self._db.row(sql, (id_, session_digest(id_), source))
        return turn, Verdict(bool(is_told))

    def _against_forks(self, source: str, turn: PreparedTurn) -> Verdict:
        if turn.identity in self._forgotten.targets("record"):
            return Verdict(covered=False)
        key = session_key(source, turn.session_id)
        twin = self._db.value(
            """SELECT identity FROM records r JOIN sessions s ON s.key = r.session
               WHERE r.workspace = ? AND time = ? AND source = ? AND session != ?
                 AND (copied OR ?)""",
            (self._place(source, key, turn).workspace, turn.time, source, key, turn.copied),
        )
        return Verdict(covered=bool(twin) and turn.copied, replaces=twin)

    def _facts(
        self, source: str, key: str, turn: PreparedTurn, stored: StoredTurn | None, told: Verdict
    ) -> Facts:
        forgotten = turn.identity in self._forgotten.targets("record")
        if told.covered or forgotten:  # placing it would make a workspace for nothing
            return Facts(key, covered=told.covered, forgotten=forgotten)
        workspace = self._place(source, key, turn).workspace
        if stored is None:
            is_told_again = source not in (NOTE, DOCUMENT, "terminal")
            too_old = self._forgotten.reaches_back_to(turn.time, self._places[key])
            if too_old and self._has_reservations:  # it was let in once, before a restore
                sql = "SELECT 1 FROM reservations WHERE identity = ?"
                too_old = not self._db.row(sql, (turn.identity,))
            return Facts(key, workspace, before_forgetting=is_told_again and too_old)
        if stored.session == key and turn.copied <= stored.copied:
            return Facts(key, workspace)
        calls = self._db.rows("SELECT call FROM usage WHERE record = ?", (stored.id,))
        return Facts(
            key,
            workspace,
            stored_in_fork=self._descends(stored.session, key),
            billed=frozenset(call for (call,) in calls),
        )

    def _stored(self, identity: str | None) -> StoredTurn | None:
        sql = """SELECT id, identity, session, number, workspace, copied, ended, body,
                        id < (SELECT from_v1 FROM counters)
                 FROM records JOIN bodies ON record = id WHERE identity = ?"""
        row = self._db.row(sql, (identity,)) if identity else None
        return StoredTurn(*row) if row else None

    def _keep_out(self, key: str, *marks: Mark) -> None:
        """For good, whatever the clock says later; and the title too, if the turn was the first."""
        if not self._db.row("SELECT 1 FROM records WHERE session = ?", (key,)):
            marks += (("title", key),)
        self._kept_out.update(m for m in marks if m[1] not in self._forgotten.targets(m[0]))

    def _place(self, source: str, key: str, turn: PreparedTurn) -> Placement:
        if key in self._placements:
            return self._placements[key]
        query = "SELECT workspace, checkout, cwd, remote FROM sessions WHERE key = ?"
        if self._db.row(f"{query} AND id = ?", (key, turn.session_id)) is None and (
            key == session_key(source, turn.session_id)
        ):
            self.describe(source, Session(id=turn.session_id))
        workspace, checkout, cwd, remote = self._db.row(query, (key,))
        placement, repository = Placement(workspace, checkout), self._repositories.get(key)
        if workspace is None:
            placement = self.placer.place(cwd or turn.cwd, remote, repository)
            self._db.run(
                "UPDATE sessions SET workspace = ?, checkout = ? WHERE key = ?", (*placement, key)
            )
            self._tell_subagents(key, placement)
        self._placements[key], self._places[key] = placement, [("session", key)]
        if self._forgotten.targets("folder") or self._forgotten.targets("workspace"):
            folders = self.placer.folders_of(repository or placement.checkout)
            self._places[key] += places_in(self._db, placement.workspace, folders)
        return placement

    def _parents_checkout(self, key: str) -> str | None:
        """A subagent is told of its parent's work, wherever it is sent."""
        if key not in self._parents:
            self._parents[key] = self._db.value(
                """SELECT p.checkout FROM sessions s JOIN sessions p ON p.key = s.parent
                   WHERE s.key = ? AND p.workspace != s.workspace""",
                (key,),
            )
        return self._parents[key]

    def _tell_subagents(self, key: str, parent: Placement) -> None:
        """Those that were stored before it."""
        for record, session, *placement in self._db.rows(
            """SELECT r.id, s.key, s.workspace, s.checkout FROM sessions s
               JOIN records r ON r.session = s.key WHERE s.parent = ? AND s.workspace != ?""",
            (key, parent.workspace),
        ):
            self._parents.pop(session, None)
            places = Places([parent.checkout] if parent.checkout else [])
            self._touches.store(record, Placement(*placement), places, known=True)

    def _descends(self, session: str, ancestor: str) -> bool:
        """Whether `session` is a fork of `ancestor`, or the only fork of the two."""
        above = {key for (key,) in self._db.rows(_LINEAGE, (session,))}
        return ancestor in above or (bool(above) and not self._db.rows(_LINEAGE, (ancestor,)))

    def _number_for(self, identity: str, key: str) -> tuple[int, bytes | None]:
        """The session's next, or the one that the record had before a restore, with its masks."""
        reserved = "FROM reservations WHERE identity = ? AND session = ?"
        if self._has_reservations and (
            row := self._db.row(f"SELECT number, masks {reserved}", (identity, key))
        ):
            self._db.run(f"DELETE {reserved}", (identity, key))
            return row[0], row[1]
        query = "SELECT last_number FROM sessions WHERE key = ?"
        self._numbers[key] = (self._numbers.get(key) or self._db.value(query, (key,))) + 1
        return self._numbers[key], None

    def _add(self, key: str, turn: PreparedTurn) -> int:
        db, redacted = self._db, turn.redacted
        number, earlier_masks = self._number_for(turn.identity, key)
        record = db.insert(
            """INSERT INTO records (identity, session, number, workspace, sequence,
                                    time, ended, status, copied, secrets, masks, light)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                *(turn.identity, key, number, self._placements[key].workspace),
                *(changes.next_sequence(db), turn.time, turn.ended, turn.status, turn.copied),
                *(sum(redacted.findings.values()), redacted.masks, redacted.light),
            ),
        )
        db.run("INSERT INTO bodies VALUES (?, ?)", (record, turn.body))
        masking.store_findings(db, record, redacted)
        if earlier_masks:
            masking.mask_as_before(db, record, earlier_masks)
        if self._has_reservations:
            aliases = "FROM reserved_aliases WHERE identity = ?1"
            values = turn.identity, record
            db.run(f"INSERT OR IGNORE INTO aliases SELECT session, number, ?2 {aliases}", values)
            db.run(f"DELETE {aliases}", values[:1])
        self._written.add(record)
        self.added += 1
        return record

    def _revise(
        self, stored: StoredTurn, told: PreparedTurn, how: Revise, moved: bool = False
    ) -> int:
        db, turn = self._db, revised(told, stored, how, self._redactor)
        same = (stored.body, stored.copied, stored.ended) == (turn.body, turn.copied, turn.ended)
        if same and not moved:
            return stored.id
        db.run("UPDATE bodies SET body = ? WHERE record = ?", (turn.body, stored.id))
        db.run(
            """UPDATE records SET identity = ?, time = ?, ended = ?, status = ?, copied = ?
               WHERE id = ?""",
            (turn.identity, turn.time, turn.ended, turn.status, turn.copied, stored.id),
        )
        masking.store_redaction(db, stored.id, turn.redacted)
        # At once, so that the repeats which it had masked are not taken for newly masked ones.
        masking.mask_repeats(db, self._known, [stored.id], changes.counters(db).unswept or 0)
        self._written.add(stored.id)
        self.updated += 1
        return stored.id

    def _move(self, stored: StoredTurn, turn: PreparedTurn, key: str) -> StoredTurn:
        db, workspace = self._db, self._placements[key].workspace
        changes.mark_withdrawn(db, stored.id)
        db.run("REPLACE INTO aliases VALUES (?, ?, ?)", (stored.session, stored.number, stored.id))
        db.run(
            "UPDATE records SET session = ?, number = ?, workspace = ?, abandoned = 0 WHERE id = ?",
            (key, self._number_for(turn.identity, key)[0], workspace, stored.id),
        )
        db.run("DELETE FROM touches WHERE record = ?", (stored.id,))
        if stored.identity != turn.identity:  # another telling gives its calls other ids
            db.run("DELETE FROM usage WHERE record = ?", (stored.id,))
        first = db.row(
            "SELECT id, number FROM records WHERE session = ? ORDER BY number LIMIT 1",
            (stored.session,),
        )
        if first and first[1] > stored.number:  # it carries the fork's title from now on
            changes.mark_changed(db, [first[0]])
        return stored._replace(session=key)

    def _store_usage(self, record: int, turn: PreparedTurn, may_be_stale: bool) -> None:
        """A call's output is counted up as it streams, so a stale copy tells of less."""
        self._db.run_many(
            """REPLACE INTO usage SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 WHERE NOT EXISTS (
                   SELECT 1 FROM usage WHERE record = ?1 AND call = ?2 AND output > ?6)"""
            if may_be_stale
            else "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(record, *call) for call in turn.usage if any(call[3:])],
        )
