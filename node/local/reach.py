"""The Reach of this machine's archive, as one reader may see it."""

from typing import TYPE_CHECKING

from memspace.node.access.viewer import Scope
from memspace.node.archive.reader import Reader, spending
from memspace.node.documents.freshness import mark_outdated
from memspace.node.index.counting import Bounds
from memspace.node.index.queries import meaning_for
from memspace.node.index.search import recount, search
from memspace.node.index.snapshot import IndexFailure, Snapshot, index_failures
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.query import Fetch, Query, Selection
from memspace.origin.reach import (
    Listing,
    Page,
    RecallReply,
    SearchReply,
    SessionList,
    Statistics,
    UsageReply,
)
from memspace.origin.recall import RecallQuery

if TYPE_CHECKING:
    from memspace.node.local.history import LocalHistory

_BEHIND = "a sync is under way, so the newest records may be missing"


class LocalReach:
    kind: OriginKind = "local"

    def __init__(self, history: "LocalHistory", device: str, scope: Scope, read: set[str]) -> None:
        self.device = device
        self._history = history
        self._scope = scope
        self._read = read

    def known(self) -> list[Workspace]:
        return self._reader().workspaces()

    def workspaces(self, deadline: float) -> Listing:
        workspaces = self.known()
        self._read.update(workspace.name for workspace in workspaces)
        return Listing(origins=len(workspaces), workspaces=workspaces)

    def search(self, query: Query, selection: Selection, deadline: float) -> SearchReply:
        chosen = self._chosen(selection)
        if not chosen:
            return SearchReply(statistics=Statistics())
        bounds = self._bounds(chosen)
        try:
            return self._search(self._history.snapshot(), bounds, query, deadline)
        except IndexFailure:
            return self._search(self._history.snapshot(damaged=True), bounds, query, deadline)

    def sessions(self, query: Query, selection: Selection, deadline: float) -> SessionList:
        chosen = self._chosen(selection)
        with self._history.db.transaction(write=False):
            return SessionList(origins=len(chosen), sessions=self._reader().sessions(query, chosen))

    def usage(self, query: Query, selection: Selection, deadline: float) -> UsageReply:
        chosen = self._chosen(selection)
        return UsageReply(origins=len(chosen), spending=spending(self._reader(), query, chosen))

    def recall(self, inquiry: RecallQuery, selection: Selection, deadline: float) -> RecallReply:
        from memspace.node.recall.answering import recollect

        bounds = self._bounds(self._chosen(selection))
        patience = deadline if self._scope.audience == "peer" else None
        return recollect(self._history, self._reader(), inquiry, bounds, patience)

    def fetch(self, request: Fetch, deadline: float) -> Page:
        page = self._reader().page(request)
        if page.session:
            self._read.add(page.session.ref.workspace)
        return page

    def _reader(self) -> Reader:
        return self._history.reader(self.device, self._scope)

    def _chosen(self, selection: Selection) -> list[str]:
        chosen = [id_ for id_ in self._reader().workspace_ids() if selection.covers(id_)]
        self._read.update(w.name for w in self._history.workspaces() if w.id in chosen)
        return chosen

    def _bounds(self, chosen: list[str]) -> Bounds:
        denied = {w.id for w in self._history.workspaces()} - self._scope.workspaces
        return Bounds(frozenset(chosen), frozenset(denied), self._scope.undisclosed)

    def _search(
        self, snapshot: Snapshot, bounds: Bounds, query: Query, deadline: float
    ) -> SearchReply:
        reader = self._reader()
        # The owner may wait for a long scan; a peer gets what there is when its time is up.
        patience = deadline if self._scope.audience == "peer" else None
        with index_failures():
            meaning = meaning_for(self._history, snapshot, bounds, query, patience)
            ballot = search(snapshot, reader, bounds, query, patience, meaning)
        ballot.origins = len(bounds.chosen)
        mark_outdated(self._history.db, (candidate.hit for candidate in ballot.candidates))
        position, goal = snapshot.position, self._history.index.goal()
        if reader.stale or (position.epoch, position.scrubs) != (goal.epoch, goal.scrubs):
            ballot.statistics = recount(ballot)
        if position != goal:
            ballot.note = "; ".join(filter(None, (ballot.note, _BEHIND)))
        return ballot
