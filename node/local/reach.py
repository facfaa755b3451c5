"""The Reach of this machine's archive, as one viewer may see it."""

from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from memspace.node.access.viewer import Viewer
from memspace.node.archive.backfill import BEHIND, missing_note
from memspace.node.archive.reader import Reader
from memspace.node.archive.usage import spending
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.queries import Meaning
from memspace.node.index.search import may_hold_masked, recount, search
from memspace.node.local.history import LocalHistory
from memspace.origin import reach
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.query import Selection
from memspace.origin.reach import NO_VECTORS, R, Recall, RecallReply, Request, Search, SearchReply
from memspace.origin.record import DOCUMENT


class LocalReach:
    kind: OriginKind = "local"

    def __init__(
        self,
        history: LocalHistory,
        device: str,
        viewer: Viewer,
        read: set[str] | None = None,
        counted: bool = True,
    ) -> None:
        """`read` collects the names of the workspaces that it reads, for the audit log."""
        self.device = device
        self._history = history
        self._viewer = viewer
        self._counted = counted
        self._read = set() if read is None else read

    @property
    def known(self) -> list[Workspace]:
        return self._reader().workspaces(self._counted)

    def ask(self, request: Request[R], deadline: float) -> R:
        if not isinstance(request, reach.ListRequest):
            self._viewer.require_text()  # even a count of hits would confirm a guess
        self._history.finish_killed_forget()
        # The owner may wait for a long scan; a peer gets what there is when its time is up.
        return cast(R, self._answer(request, deadline if self._viewer.text == "peer" else None))

    def _answer(self, request: Request[Any], deadline: float | None) -> reach.Reply:
        match request:
            case reach.ListRequest():
                workspaces = self.known
                self._read.update(workspace.name for workspace in workspaces)
                return reach.Listing(origins=len(workspaces), workspaces=workspaces)
            case Search():
                return self._search(request, deadline)
            case reach.ListSessions():
                unfinished, chosen = self._unfinished(), self._chosen(request.selection)
                with self._history.db.transaction(write=False):
                    sessions = self._reader().sessions(request.query, chosen)
                return reach.SessionList(origins=len(chosen), sessions=sessions, note=unfinished)
            case reach.Usage():
                unfinished, chosen = self._unfinished(), self._chosen(request.selection)
                spent = spending(self._reader(), request.query, chosen)
                return reach.UsageReply(origins=len(chosen), spending=spent, note=unfinished)
            case reach.ListCommands():
                from memspace.node.local.commands import list_commands

                unfinished, chosen = self._unfinished(), self._chosen(request.selection)
                listed = list_commands(self._history, self._reader(), chosen, request, deadline)
                listed.add_note(unfinished)
                return listed
            case reach.Activity():
                return self._activity(request, deadline)
            case Recall():
                return self._recall(request, deadline)
            case reach.Fetch():
                page = self._reader().page(request)
                if page.session:
                    self._read.add(page.session.ref.workspace)
                return page
        raise TypeError(f"no answer to a {type(request).__name__}")

    def _reader(self) -> Reader:
        return self._history.reader(self.device, self._viewer)

    def _unfinished(self) -> str | None:
        """Ask it before reading, since the import goes on meanwhile."""
        return missing_note(self._history.db)

    def _chosen(self, selection: Selection) -> list[str]:
        chosen = [id_ for id_ in self._reader().workspace_ids() if selection.covers(id_)]
        names = {workspace.id: workspace.name for workspace in self._history.workspaces()}
        self._read.update(names[id_] for id_ in chosen if id_ in names)
        return chosen

    def _bounds(self, selection: Selection) -> Bounds:
        viewer = self._viewer
        denied = frozenset(w.id for w in self._history.workspaces()) - viewer.workspaces
        return Bounds(frozenset(self._chosen(selection)), denied, self._reader().undisclosed)

    def _activity(self, request: reach.Activity, deadline: float | None) -> reach.ActivityReply:
        from memspace.node.recall.activity import activity

        unfinished, chosen = self._unfinished(), self._chosen(request.selection)
        with self._history.db.transaction(write=False):
            reply = activity(self._reader(), request.query, chosen, deadline)
        reply.add_note(unfinished)
        return reply

    def _recall(self, request: Recall, deadline: float | None) -> RecallReply:
        from memspace.node.recall.answering import recall

        history, bounds = self._history, self._bounds(request.selection)
        return recall(history.db, history.index, self._reader(), request.inquiry, bounds, deadline)

    def _search(self, request: Search, deadline: float | None) -> SearchReply:
        unfinished, bounds = self._unfinished(), self._bounds(request.selection)
        if not bounds.chosen:
            return SearchReply(statistics=reach.Statistics(), note=unfinished)
        answer = partial(self._search_in, bounds, request, deadline, unfinished)
        return self._history.index.read(answer)

    def _search_in(
        self,
        bounds: Bounds,
        request: Search,
        deadline: float | None,
        unfinished: str | None,
        snapshot: Snapshot,
    ) -> SearchReply:
        history, reader, query, meaning = self._history, self._reader(), request.query, Meaning()
        if query.semantic and any(character.isalnum() for character in query.text):
            meaning = Meaning(note=NO_VECTORS)
            if history.has_vectors:
                meaning = history.vectors.meaning(snapshot, bounds, request, deadline)
        position, goal = snapshot.position, self._history.index.goal()
        is_stale = may_hold_masked(snapshot, reader, goal)
        query = replace(query, expand=False) if is_stale else query
        reply = search(snapshot, reader, bounds, query, deadline, meaning)
        reply.origins = len(bounds.chosen)
        if documents := [c.hit for c in reply.candidates if c.hit.source == DOCUMENT]:
            from memspace.node.documents.freshness import mark_outdated

            mark_outdated(history.db, documents)
        if is_stale:
            reply.statistics = recount(reply)
        if unfinished or position != goal:
            reply.add_note(unfinished or BEHIND)
        return reply
