"""The owner's side of an offline copy: what a peer may keep, and what has changed in it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from memspace.node.access.sharing import Terms
from memspace.node.access.viewer import Peer
from memspace.node.archive import changes
from memspace.node.archive.reader import VISIBLE, Reader, disclosed
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.backlog import Backlog
from memspace.node.mesh.server.boundary import AuthorisedCall, GrantWithdrawn
from memspace.node.mesh.server.cursors import Cursors
from memspace.node.mesh.wire.requests import (
    ChangePage,
    ChangesRequest,
    Offer,
    PeekReply,
)
from memspace.origin.reach import ListRequest

Copyable = dict[str, Terms]
"""Workspace ids, each with the terms on which it may be copied."""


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
        offer, backlogs = self._offer(peer, copyable, request)
        caller.read.update(loan.name for loan in offer.loans if loan.erased)
        yield ChangePage(offer=offer)
        for backlog in [] if request.offer_only else backlogs:
            for page in backlog.pages():
                if not copyable.keys() <= self._history.viewer(Peer(peer)).copyable:
                    raise GrantWithdrawn
                caller.read.add(backlog.loan.name)
                yield page

    def _offer(
        self, peer: str, copyable: Copyable, request: ChangesRequest
    ) -> tuple[Offer, list[Backlog]]:
        history = self._history
        cursors = {place.workspace: place.cursor for place in request.places}
        with history.db.transaction(write=False):
            reader = self._reader(peer, copyable)
            held = set(reader.workspace_ids())
            backlogs = [
                Backlog(
                    history, reader, self._cursors, w, copyable[w.id].expires, cursors.get(w.id)
                )
                for w in history.workspaces()
                if w.id in held
            ]
            offer = Offer(
                terms=self._digests(peer, copyable).terms,
                loans=[backlog.loan for backlog in backlogs],
                more=any(backlog.pending for backlog in backlogs),
            )
        return offer, backlogs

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
            erased = reader.rows(
                f"""SELECT workspace, max(sequence) FROM erasures e
                    WHERE {disclosed("e.record", "e.workspace")} GROUP BY workspace"""
            )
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
    def _cursors(self) -> Cursors:
        return Cursors(self._state.identity.key)


def _hash(facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:16]
