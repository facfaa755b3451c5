"""The owner's side of an offline copy: what a peer may keep, and what has changed in it."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import Terms
from memspace.node.access.viewer import Peer, Viewer
from memspace.node.archive import changes
from memspace.node.archive.blobs import from_milliseconds
from memspace.node.archive.reader import EACH_VISIBLE, VISIBLE, Reader, disclosed
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server import paging
from memspace.node.mesh.server.boundary import AuthorisedCall, Grants, GrantWithdrawn
from memspace.node.mesh.wire import requests
from memspace.node.mesh.wire.requests import ChangePage, ChangesRequest, ModelCall, Offer, PeekReply
from memspace.origin.reach import ListRequest
from memspace.origin.record import Record
from memspace.origin.ref import Ref

Copyable = dict[str, Terms]
"""Workspace ids, each with the terms on which it may be copied."""

MOST_ERASURES = 20_000
"""Beyond this the follower starts over, which keeps the offer small."""
_BATCH = 32
_NUMBERS = struct.Struct(">QQ")

_IN_SCOPE = "IN (SELECT value FROM json_each(:scope))"
_TOUCHED = f"""
SELECT DISTINCT r.workspace, t.workspace FROM touches t CROSS JOIN records r ON r.id = t.record
WHERE t.workspace {_IN_SCOPE} AND {VISIBLE} ORDER BY 2"""
_LAST_ERASURES = f"""
SELECT workspace, max(sequence) FROM erasures e
WHERE {disclosed("e.record", "e.workspace")} GROUP BY workspace"""
_ERASED = f"""
SELECT DISTINCT identity FROM erasures e
WHERE sequence > :after AND workspace = :id AND {disclosed("e.record", "e.workspace")}
AND NOT EXISTS (
    SELECT 1 FROM records r
    WHERE r.identity = e.identity AND r.workspace = :id AND {EACH_VISIBLE})"""
_PENDING = f"""
SELECT id, sequence FROM records r
WHERE workspace = :id AND +sequence > :after AND {EACH_VISIBLE} ORDER BY +sequence"""
_ALIASES = f"""
SELECT a.record, s.source, a.session, a.number FROM aliases a JOIN sessions s ON s.key = a.session
WHERE s.workspace {_IN_SCOPE}"""


class Progress(NamedTuple):
    """The last change numbers that the follower has had."""

    erasures: int
    records: int


class Scope:
    """What all the backlogs of one offer need, asked once. Make it within their transaction."""

    def __init__(self, history: LocalHistory, viewer: Viewer, device: str) -> None:
        self.history, self._viewer, self._device = history, viewer, device
        self.reader = history.reader(device, viewer)
        self.last_erasures: dict[str, int] = dict(self.reader.rows(_LAST_ERASURES))
        self.touched: dict[str, list[tuple[str]]] = defaultdict(list)
        for workspace, other in self.reader.rows(_TOUCHED):
            self.touched[workspace].append((other,))

    def reader_of(self, workspace: str) -> Reader:
        """It sees the same of that workspace, and its queries need not list all the others."""
        touched = (other for (other,) in self.touched[workspace])
        return self.history.reader(self._device, self._viewer.only({workspace, *touched}))

    @cached_property
    def aliases(self) -> dict[int, list[Ref]]:
        aliases: dict[int, list[Ref]] = {}
        for id_, *address in self.reader.rows(_ALIASES):
            aliases.setdefault(id_, []).append(Ref("", "", *address))
        return aliases


class Backlog:
    """What one follower has yet to hear of one workspace. Make it within a transaction."""

    def __init__(
        self,
        scope: Scope,
        cipher: AESSIV,
        workspace: LocalWorkspace,
        terms: Terms,
        cursor: str | None,
    ) -> None:
        history, self._scope, self._cipher, self._id = scope.history, scope, cipher, workspace.id
        self._db = history.db
        self._reader = reader = scope.reader_of(self._id)
        now = changes.counters(history.db)
        # A grant to a touched workspace or to documents shows or hides old, unchanged records.
        touched, undisclosed = scope.touched[self._id], self._id in reader.undisclosed
        self._epoch = repr((now.epoch, history.redactor.version, self._id, touched, undisclosed))
        progress = self._open(cursor) if cursor else None
        erased = []
        if progress and progress.erasures < scope.last_erasures.get(self._id, 0):
            erased = reader.rows(_ERASED, id=self._id, after=progress.erasures)
        afresh = False
        if progress is None or max(progress) > now.sequence or len(erased) > MOST_ERASURES:
            progress, erased, afresh = Progress(now.sequence, 0), [], True
        elif erased:
            progress = progress._replace(erasures=now.sequence)
        self._progress = progress
        self.pending: list[tuple[int, int]] = reader.rows(
            _PENDING, id=self._id, after=progress.records
        )
        self.offered = requests.CopiedWorkspace(
            workspace=self._id,
            name=workspace.name,
            project=workspace.project,
            expires=terms.expires,
            keep=terms.keep,
            afresh=afresh,
            erased=[identity for (identity,) in erased],
            cursor=self._place(progress.records).cursor,
        )

    def pages(self) -> Iterator[ChangePage]:
        """Records are read as they are by now."""
        ended: list[tuple[int, requests.RecordExtras]] = []

        def records() -> Iterator[Record]:
            for sequence, record, extras in self._changed():
                yield record
                ended.append((sequence, extras))  # its last piece is on the page by now

        for pieces, is_whole in paging.pages(records()):
            place = self._place(ended[-1][0]) if is_whole else None
            yield ChangePage(records=pieces, annexes=[extras for _, extras in ended], place=place)
            ended.clear()

    def _place(self, sequence: int) -> requests.Place:
        """The cursor is encrypted: the gaps in its numbers would tell of other workspaces."""
        numbers = _NUMBERS.pack(self._progress.erasures, sequence)
        return requests.Place(self._id, self._cipher.encrypt(numbers, [self._epoch.encode()]).hex())

    def _open(self, cursor: str) -> Progress | None:
        """A cursor opens only in the epoch that it was made in, so a new epoch starts it over."""
        try:
            data = self._cipher.decrypt(bytes.fromhex(cursor), [self._epoch.encode()])
        except (InvalidTag, ValueError):
            return None
        return Progress(*_NUMBERS.unpack(data))

    def _changed(self) -> Iterator[tuple[int, Record, requests.RecordExtras]]:
        for start in range(0, len(self.pending), _BATCH):
            sequences = dict(self.pending[start : start + _BATCH])
            with self._db.transaction(write=False):
                batch = [
                    (sequences[id_], record, self._extras(id_, record))
                    for id_, record in self._reader.records(list(sequences))
                    if self._db.value("SELECT workspace FROM records WHERE id = ?", (id_,))
                    == self._id
                ]
            yield from batch

    def _extras(self, id_: int, record: Record) -> requests.RecordExtras:
        touched = self._db.rows(
            "SELECT DISTINCT workspace FROM touches WHERE record = ? AND workspace IS NOT NULL",
            (id_,),
        )
        usage = self._db.rows(
            """SELECT call, model, time, input, output, cache_read, cache_write
               FROM usage WHERE record = ?""",
            (id_,),
        )
        return requests.RecordExtras(
            record=record.identity,
            touched=[workspace for (workspace,) in touched],
            aliases=self._scope.aliases.get(id_, []),
            usage=[_model_call(*row) for row in usage],
        )


def _model_call(call: str, model: str | None, time: int | None, *tokens: int | None) -> ModelCall:
    """Counts are held to what a follower accepts, or one odd line would stop it for good."""
    counts = (min(max(0, count or 0), requests.MOST_TOKENS) for count in tokens)
    digest = sha256(call.encode()).hexdigest()[:20]
    return ModelCall(digest, model, from_milliseconds(time), *counts)


class _Digests(NamedTuple):
    terms: str | None
    """Changes with the grants, the rules and each erasure."""
    everything: str | None
    """Changes with the records and the workspaces' names too."""


class Feed:
    def __init__(self, state: MeshState, history: LocalHistory) -> None:
        self._state = state
        self._history = history
        self._known: dict[str, tuple[object, _Digests]] = {}

    def terms(self, caller: AuthorisedCall) -> str | None:
        return self._digests(caller.call.fingerprint, self._copyable(caller)).terms

    def peek(self, caller: AuthorisedCall, _: ListRequest) -> PeekReply:
        return PeekReply(self._digests(caller.call.fingerprint, self._copyable(caller)).everything)

    def changes(self, caller: AuthorisedCall, request: ChangesRequest) -> Iterator[ChangePage]:
        peer, copyable = caller.call.fingerprint, self._copyable(caller)
        if not copyable:
            yield ChangePage(offer=Offer())
            return
        history = self._history
        cursors = {place.workspace: place.cursor for place in request.places}
        with history.db.transaction(write=False):
            scope = Scope(history, history.viewer(Peer(peer)).only(copyable), self._state.name)
            held = set(scope.reader.workspace_ids())
            backlogs = [
                Backlog(scope, self._cipher, w, copyable[w.id], cursors.get(w.id))
                for w in history.workspaces()
                if w.id in held
            ]
            offer = Offer(
                terms=self._digests(peer, copyable).terms,
                loans=[backlog.offered for backlog in backlogs],
                more=any(backlog.pending for backlog in backlogs),
                day=datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0),
            )
        caller.read.update(each.name for each in offer.loans if each.erased)
        yield ChangePage(offer=offer)
        if offer.more and not request.offer_only:
            caller.viewer.require_text()
        grants = Grants(history, peer)
        for backlog in [] if request.offer_only else backlogs:
            for page in backlog.pages():
                if (still := grants.if_changed()) and not copyable.keys() <= still.copyable:
                    raise GrantWithdrawn
                caller.read.add(backlog.offered.name)
                yield page

    def _copyable(self, caller: AuthorisedCall) -> Copyable:
        if not caller.viewer.copyable:
            return {}
        readable = self._history.sharing().readable(caller.call.fingerprint, datetime.now(UTC))
        return {
            id_: terms
            for id_, terms in sorted(readable.items())
            if terms.copy and id_ in caller.viewer.copyable
        }

    def _digests(self, peer: str, copyable: Copyable) -> _Digests:
        """Neither changes with work in any other workspace."""
        if not copyable:
            return _Digests(None, None)
        db, rules = self._history.db, self._history.redactor.version
        now = changes.counters(db)
        named = [(w.name, w.project) for w in self._history.workspaces() if w.id in copyable]
        stamp, known = (now, rules, copyable, named), self._known.get(peer)
        if known is None or known[0] != stamp:
            reader = self._reader(peer, copyable)
            erased = reader.rows(_LAST_ERASURES)
            latest = reader.rows(
                f"SELECT sequence FROM records r WHERE {VISIBLE} ORDER BY sequence DESC LIMIT 1"
            )
            # The epoch is random and never sent, so the rest cannot be guessed from a digest.
            terms = now.epoch, rules, copyable, [row for row in erased if row[0] in copyable]
            known = self._known[peer] = stamp, _Digests(_hash(terms), _hash((terms, named, latest)))
        return known[1]

    def _reader(self, peer: str, copyable: Copyable) -> Reader:
        viewer = self._history.viewer(Peer(peer)).only(copyable)
        return self._history.reader(self._state.name, viewer)

    @cached_property
    def _cipher(self) -> AESSIV:
        derivation = HKDF(SHA256(), 32, None, b"memspace cursors, version 1")
        return AESSIV(derivation.derive(self._state.identity.key.encode()))


def _hash(facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:16]
