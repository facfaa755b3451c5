"""Folds the change streams of a token's runs into one copy.

A record that several runs send, as from a volume that they share, is stored once, and stays until
each has taken it back. One that would displace another run's gets a ref of its own.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from itertools import count

from msgspec.structs import replace

from memspace.node.copies.copy import CopyWriter, loses_text
from memspace.node.mesh.calls.stub import require
from memspace.node.mesh.wire.requests import (
    MOST_OFFERED,
    CopiedWorkspace,
    Offer,
    Place,
    RecordExtras,
)
from memspace.origin.record import Record
from memspace.origin.ref import Ref, session_key

Batch = tuple[Sequence[tuple[Record, RecordExtras]], Place]

_TABLES = (
    """CREATE TABLE IF NOT EXISTS run_workspaces (
        run TEXT, workspace TEXT, folded TEXT NOT NULL, PRIMARY KEY (run, workspace)
    ) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS run_sessions (
        run TEXT, session TEXT, folded TEXT NOT NULL, PRIMARY KEY (run, session)
    ) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS run_records (
        run TEXT, identity TEXT, workspace TEXT NOT NULL, touched TEXT NOT NULL,
        folded TEXT NOT NULL, PRIMARY KEY (run, identity)
    ) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS run_records_by_folded ON run_records (folded)",
)
_AMONG = "IN (SELECT value FROM json_each(?))"


def create_tables(writer: CopyWriter) -> None:
    for statement in _TABLES:
        writer.copy.db.run(statement)


def workspaces_of(writer: CopyWriter) -> list[CopiedWorkspace]:
    rows = writer.copy.db.rows("SELECT id, name, coalesce(remote, name) FROM workspaces")
    return [
        CopiedWorkspace(workspace=w, name=n, project=p, keep=True, cursor="") for w, n, p in rows
    ]


class Fold:
    """Of one run, within one transaction."""

    def __init__(
        self, writer: CopyWriter, run: str, latest: Offer, on_workspace: Callable[[], None]
    ) -> None:
        """`latest` says which project each workspace is. `on_workspace` is told of a new one."""
        self._latest = {each.workspace: each for each in latest.loans}
        self._writer, self._db, self._run = writer, writer.copy.db, run
        self._on_workspace = on_workspace
        self._offered: dict[str, CopiedWorkspace] = {}
        self._folded: dict[str, str] = {}
        self._released: set[str] = set()
        self.received = 0

    def follows(self) -> bool:
        """False if a workspace has become another project, so that its records must come again."""
        sql = "SELECT workspace, folded FROM run_workspaces WHERE run = ?"
        known = dict(self._db.rows(sql, (self._run,)))
        return all(known.get(id_) in (None, _id_of(each)) for id_, each in self._latest.items())

    def apply(self, offer: Offer, batches: Iterable[Batch]) -> None:
        self._accept(offer)
        for records, place in batches:
            for record, extras in records:
                self._store(record, extras, place.workspace)

    def finish(self) -> int:
        """Erase what the run took back and did not send again. Returns how many records."""
        sql = "SELECT 1 FROM run_records WHERE folded = ?"
        return self._writer.erase([x for x in self._released if not self._db.row(sql, (x,))])

    def _accept(self, offer: Offer) -> None:
        self._offered = {x.workspace: self._latest.get(x.workspace, x) for x in offer.loans}
        offered = json.dumps(list(self._offered))
        touching = f"EXISTS (SELECT 1 FROM json_each(touched) t WHERE t.value NOT {_AMONG})"
        self._release(f"(workspace NOT {_AMONG} OR {touching})", offered, offered)
        self._db.run("DELETE FROM run_workspaces WHERE run = ?", (self._run,))
        for each in offer.loans:
            id_, folded = each.workspace, _id_of(self._offered[each.workspace])
            self._db.run("INSERT INTO run_workspaces VALUES (?,?,?)", (self._run, id_, folded))
            if each.afresh:
                self._release("workspace = ?", id_)
            elif each.erased:
                self._release(f"workspace = ? AND identity {_AMONG}", id_, json.dumps(each.erased))

    def _release(self, condition: str, *parameters: str) -> None:
        held, values = f"FROM run_records WHERE run = ? AND {condition}", (self._run, *parameters)
        self._released.update(
            folded for (folded,) in self._db.rows(f"SELECT folded {held}", values)
        )
        self._db.run(f"DELETE {held}", values)

    def _store(self, sent: Record, extras: RecordExtras, workspace: str) -> None:
        self._release("identity = ?", sent.identity)
        if self._writer.forgets(sent, _id_of(self._offered[workspace])):
            return
        folded, record = self._workspace(workspace), self._placed(sent, workspace)
        if (others := self._others_in_the_way(record)) and not self._is_shared(record, folded):
            record, others = self._set_apart(sent), []
            require(not self._others_in_the_way(record))
        if all(loses_text(old, record) for old in others):  # or it has nothing to add
            touched = {self._workspace(each) for each in extras.touched} - {folded}
            kept = replace(extras, touched=sorted(touched), aliases=[])
            self._writer.store([(record, kept)], Place(folded, ""))
            self.received += 1
        self._db.run(
            "INSERT INTO run_records VALUES (?, ?, ?, ?, ?)",
            (self._run, sent.identity, workspace, json.dumps(extras.touched), record.identity),
        )

    def _placed(self, sent: Record, workspace: str) -> Record:
        """A session keeps its key unless that is another session's, as its first record tells."""
        key = sent.ref.session
        if (session := self._session(key)) is None:
            is_taken = self._writer.in_the_way(sent) or self._db.row(
                "SELECT 1 FROM sessions WHERE key = ?", (key,)
            )
            is_free = not is_taken or self._is_shared(sent, self._workspace(workspace))
            session = key if is_free else session_key(self._run, key)
            self._db.run("INSERT INTO run_sessions VALUES (?, ?, ?)", (self._run, key, session))
        return self._relinked(sent) if session == key else self._set_apart(sent)

    def _set_apart(self, sent: Record) -> Record:
        ref = sent.ref
        return replace(
            self._relinked(sent),
            ref=Ref("", "", ref.source, session_key(self._run, ref.session), ref.number),
            identity=sha256(f"{self._run}\0{sent.identity}".encode()).hexdigest()[:20],
        )

    def _relinked(self, sent: Record) -> Record:
        parent, fork_of = (
            key and (self._session(key) or key) for key in (sent.parent, sent.fork_of)
        )
        return replace(sent, parent=parent, fork_of=fork_of)

    def _session(self, key: str) -> str | None:
        sql = "SELECT folded FROM run_sessions WHERE run = ? AND session = ?"
        folded: str | None = self._db.value(sql, (self._run, key))
        return folded

    def _is_shared(self, record: Record, workspace: str) -> bool:
        stored, sql = self._writer.in_the_way(record), "SELECT workspace FROM records WHERE id = ?"
        return bool(stored) and all(
            _is_same(record, old) and self._db.value(sql, (id_,)) == workspace
            for id_, old in stored
        )

    def _others_in_the_way(self, record: Record) -> list[Record]:
        sql = "SELECT 1 FROM run_records WHERE folded = ? AND run != ?"
        stored = (old for _, old in self._writer.in_the_way(record))
        return [old for old in stored if self._db.row(sql, (old.identity, self._run))]

    def _workspace(self, id_: str) -> str:
        """The copy's for the same project, made when the first record needs it."""
        if id_ not in self._folded:
            db, offered = self._db, self._offered[id_]
            folded = self._folded[id_] = _id_of(offered)
            if not db.row("SELECT 1 FROM workspaces WHERE id = ?", (folded,)):
                taken = {name for (name,) in db.rows("SELECT name FROM workspaces")}
                require(len(taken) < MOST_OFFERED)
                names = (offered.name if n == 1 else f"{offered.name[:56]}-{n}" for n in count(1))
                name = next(each for each in names if each not in taken)
                db.run(
                    "INSERT INTO workspaces (id, name, remote) VALUES (?1, ?2, nullif(?3, ?2))",
                    (folded, name, offered.project),
                )
                self._writer.store([], Place(folded, ""))
                self._on_workspace()
        return self._folded[id_]


def _id_of(offered: CopiedWorkspace) -> str:
    return sha256(offered.project.encode()).hexdigest()[:16]


def _is_same(one: Record, other: Record) -> bool:
    """Whether they are one record, of which one run may have seen more."""
    return (
        (one.identity, one.time) == (other.identity, other.time)
        and one.ref.same_place(other.ref)
        and not (loses_text(one, other) and loses_text(other, one))
    )
