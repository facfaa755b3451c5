"""What you are granted is mounted by itself. Unmounting leaves an origin out, on this side."""

from collections.abc import Mapping

from msgspec.structs import replace

from memspace.node.system.database import Database
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import (
    Listing,
    R,
    Reach,
    Request,
    Selective,
)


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

    @property
    def known(self) -> list[Workspace]:
        return [workspace for workspace in self._reach.known if workspace.id not in self._hidden]

    def ask(self, request: Request[R], deadline: float) -> R:
        if isinstance(request, Selective):
            without = (*request.selection.without, *self._hidden)
            request = replace(request, selection=replace(request.selection, without=without))
        reply = self._reach.ask(request, deadline)
        if isinstance(reply, Listing):
            reply.workspaces = [w for w in reply.workspaces if w.id not in self._hidden]
            reply.origins = len(reply.workspaces)
        return reply
