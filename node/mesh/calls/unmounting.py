"""What you are granted is mounted by itself. Unmounting leaves an origin out, on this side."""

from collections.abc import Mapping

from msgspec.structs import replace

from memspace.node.system.database import Database
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.query import Fetch, Query, Selection
from memspace.origin.reach import (
    Listing,
    Page,
    Reach,
    RecallReply,
    SearchReply,
    SessionList,
    UsageReply,
)
from memspace.origin.recall import RecallQuery


class Unmounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def by_device(self) -> dict[str, dict[str, str]]:
        """Each device's unmounted workspaces: their names, by id."""
        found: dict[str, dict[str, str]] = {}
        for device, workspace, name in self._database.rows(
            """SELECT p.name, u.workspace, u.name FROM unmounted u
               JOIN peers p ON p.fingerprint = u.peer WHERE p.name IS NOT NULL"""
        ):
            found.setdefault(device, {})[workspace] = name
        return found

    def add(self, fingerprint: str, workspace: Workspace) -> None:
        self._database.run(
            "REPLACE INTO unmounted VALUES (?, ?, ?)", (fingerprint, workspace.id, workspace.name)
        )

    def remove(self, fingerprint: str, workspace_id: str) -> None:
        self._database.run(
            "DELETE FROM unmounted WHERE peer = ? AND workspace = ?", (fingerprint, workspace_id)
        )


class WithoutUnmounted:
    """A Reach less some of its workspaces. A ref that is asked for by name is still fetched."""

    def __init__(self, reach: Reach, hidden: Mapping[str, str]) -> None:
        self.device = reach.device
        self.kind: OriginKind = reach.kind
        self._reach = reach
        self._hidden = hidden

    def known(self) -> list[Workspace]:
        return [workspace for workspace in self._reach.known() if workspace.id not in self._hidden]

    def workspaces(self, deadline: float) -> Listing:
        listing = self._reach.workspaces(deadline)
        kept = [workspace for workspace in listing.workspaces if workspace.id not in self._hidden]
        return replace(listing, workspaces=kept, origins=len(kept))

    def search(self, query: Query, selection: Selection, deadline: float) -> SearchReply:
        return self._reach.search(query, self._narrow(selection), deadline)

    def sessions(self, query: Query, selection: Selection, deadline: float) -> SessionList:
        return self._reach.sessions(query, self._narrow(selection), deadline)

    def usage(self, query: Query, selection: Selection, deadline: float) -> UsageReply:
        return self._reach.usage(query, self._narrow(selection), deadline)

    def recall(self, inquiry: RecallQuery, selection: Selection, deadline: float) -> RecallReply:
        return self._reach.recall(inquiry, self._narrow(selection), deadline)

    def fetch(self, request: Fetch, deadline: float) -> Page:
        return self._reach.fetch(request, deadline)

    def _narrow(self, selection: Selection) -> Selection:
        return replace(selection, without=(*selection.without, *self._hidden))
