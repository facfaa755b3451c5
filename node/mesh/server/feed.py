"""The owner's side of an offline copy: what a peer may keep, and what has changed in it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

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
from memspace.node.mesh.server.cursors import Cursors, Progress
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

_IN_SCOPE = "IN (SELECT value FROM json_each(:scope))"
_TOUCHED = f"""
SELECT r.workspace, t.workspace, min(r.sequence)
FROM touches t CROSS JOIN records r ON r.id = t.record
WHERE t.workspace {_IN_SCOPE} AND {VISIBLE} GROUP BY 1, 2"""
_LAST_ERASURES = f"""
SELECT workspace, max(sequence) FROM erasures e
WHERE workspace {_IN_SCOPE} AND {disclosed("e.record", "e.workspace")}
GROUP BY workspace ORDER BY workspace"""
_LAST_RECORD = f"SELECT sequence FROM records r WHERE {VISIBLE} ORDER BY sequence DESC LIMIT 1"
_WRITTEN_TO = f"SELECT DISTINCT +workspace FROM records r WHERE sequence > :after AND {VISIBLE}"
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


class Scope:
    """What all the backlogs of one offer need, asked once. Make it within their transaction."""

    def __init__(self, history: LocalHistory, viewer: Viewer, device: str) -> None:
        self.history, self._viewer, self._device = history, viewer, device
        self.reader = history.reader(device, viewer)
        self.last_erasures: dict[str, int] = dict(self.reader.rows(_LAST_ERASURES))
        self.touched: dict[str, dict[str, int]] = defaultdict(dict)
        """For each workspace, the others that its records worked in, and the first such change."""
        for workspace, other, first in self.reader.rows(_TOUCHED):
            self.touched[workspace][other] = first
        self._epoch = changes.counters(history.db).epoch, history.redactor.version

    def context(self, *facts: object) -> bytes:
        """What a cursor holds for. A new epoch or other rules start every copy over."""
        return repr((self._epoch, facts)).encode()

    def context_of(self, workspace: str) -> bytes:
        """A grant to documents shows or hides old, unchanged records."""
        return self.context(workspace, workspace in self.reader.undisclosed)

    def end(self) -> Progress:
        """Of a follower that has everything."""
        records = (sequence for (sequence,) in self.reader.rows(_LAST_RECORD))
        last = max([*records, *self.last_erasures.values()], default=0)
        return Progress(last, last, last)

    def changed_since(self, progress: Progress) -> set[str]:
        erased = {id_ for id_, last in self.last_erasures.items() if last > progress.erasures}
        return erased | {id_ for (id_,) in self.reader.rows(_WRITTEN_TO, after=progress.records)}

    def rewound(self, progress: Progress, workspace: str, held: Collection[str]) -> Progress:
        """A follower has no record that worked in a workspace which it does not hold."""
        lacked = (first - 1 for id_, first in self.touched[workspace].items() if id_ not in held)
        return progress._replace(records=min([progress.records, *lacked]))

    def reader_of(self, workspace: str) -> Reader:
        """It sees the same of that workspace, and its queries need not list all the others."""
        viewer = self._viewer.only({workspace, *self.touched[workspace]})
        return self.history.reader(self._device, viewer)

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
        cursors: Cursors,
        workspace: LocalWorkspace,
        terms: Terms,
        progress: Progress | None,
    ) -> None:
        self._scope, self._cursors, self._id = scope, cursors, workspace.id
        self._db = scope.history.db
        self._reader = reader = scope.reader_of(self._id)
        last, erased, afresh = scope.last_erasures.get(self._id, 0), [], False
        if progress and progress.erasures < last:
            erased = reader.rows(_ERASED, id=self._id, after=progress.erasures)
        if progress is None or len(erased) > MOST_ERASURES:
            progress, erased, afresh = Progress(last, 0, last), [], True
        elif erased:
            progress = progress._replace(erasures=last).having_seen(last)
        self.progress = progress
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
        progress, context = (
            self.progress._replace(records=sequence),
            self._scope.context_of(self._id),
        )
        return requests.Place(self._id, self._cursors.seal(progress, context))

    def _changed(self) -> Iterator[tuple[int, Record, requests.RecordExtras]]:
        for start in range(0, len(self.pending), _BATCH):
            sequences, batch = dict(self.pending[start : start + _BATCH]), []
            with self._db.transaction(write=False):
                for id_, record in self._reader.records(list(sequences)):
                    sql = "SELECT workspace, sequence FROM records WHERE id = ?"
                    workspace, latest = self._db.row(sql, (id_,))
                    if workspace == self._id:
                        self.progress = self.progress.having_seen(latest)
                        batch.append((sequences[id_], record, self._extras(id_, record)))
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
        self._run = os.urandom(8).hex()
        self._known: dict[str, tuple[object, _Digests]] = {}

    def terms(self, caller: AuthorisedCall) -> str | None:
        return self._digests(caller.call.fingerprint, self._copyable(caller)).terms

    def peek(self, caller: AuthorisedCall, _: ListRequest) -> PeekReply:
        digests = self._digests(caller.call.fingerprint, self._copyable(caller))
        return PeekReply(digests.everything, disk=self._disk, run=self._run)

    def changes(self, caller: AuthorisedCall, request: ChangesRequest) -> Iterator[ChangePage]:
        peer, counter = caller.call.fingerprint, self._state.store_counter
        copyable = self._copyable(caller)
        if not copyable:
            yield ChangePage(offer=Offer(counter_after=self._state.store_counter))
            return
        history = self._history
        with history.db.transaction(write=False):
            scope = Scope(history, history.viewer(Peer(peer)).only(copyable), self._state.name)
            held = set(scope.reader.workspace_ids())
            offered = [w for w in history.workspaces() if w.id in held]
            whole = scope.context([(w.id, w.name, w.project, copyable[w.id]) for w in offered])
            is_partial = request.summary is not None
            if not is_partial:
                starts = self._starts(scope, held, request.places)
            elif since := self._cursors.open(request.summary, whole):
                starts = dict.fromkeys(scope.changed_since(since), since)
            else:
                starts, is_partial = {}, False  # the caller asks again, with its places
            backlogs = [
                Backlog(scope, self._cursors, w, copyable[w.id], starts[w.id])
                for w in offered
                if w.id in starts
            ]
            end = scope.end()
            offer = Offer(
                terms=self._digests(peer, copyable).terms,
                loans=[backlog.offered for backlog in backlogs],
                more=any(backlog.pending for backlog in backlogs),
                day=datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0),
                partial=is_partial,
                summary=self._cursors.seal(end, whole),
                counter_before=counter,
                counter_after=self._state.store_counter,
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
                if backlog.progress.newest > end.newest:
                    end = end.having_seen(backlog.progress.newest)
                    page.summary = self._cursors.seal(end, whole)
                yield page

    def _starts(
        self, scope: Scope, offered: Collection[str], places: list[requests.Place]
    ) -> dict[str, Progress | None]:
        held = {place.workspace: place.cursor for place in places}
        opened = {id_: self._cursors.open(held.get(id_), scope.context_of(id_)) for id_ in offered}
        return {id_: at and scope.rewound(at, id_, held) for id_, at in opened.items()}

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
            erased = [(id_, changes.token_of(db, n), n) for id_, n in reader.rows(_LAST_ERASURES)]
            latest = [(changes.token_of(db, n), n) for (n,) in reader.rows(_LAST_RECORD)]
            # The epoch is random and never sent, so the rest cannot be guessed from a digest.
            terms = now.epoch, rules, copyable, erased
            known = self._known[peer] = stamp, _Digests(_hash(terms), _hash((terms, named, latest)))
        return known[1]

    def _reader(self, peer: str, copyable: Copyable) -> Reader:
        viewer = self._history.viewer(Peer(peer)).only(copyable)
        return self._history.reader(self._state.name, viewer)

    @cached_property
    def _disk(self) -> str:
        """No copy of a file keeps the time of its last change of status."""
        key, status = self._state.identity.key, (self._state.home.path / "identity.pem").stat()
        return _hash((key, status.st_ctime_ns))

    @cached_property
    def _cursors(self) -> Cursors:
        return Cursors(self._history.db, self._state.identity.key)


def _hash(facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:16]
