"""The Reach of a paired device: the device itself while it answers, else its offline copy."""

from collections.abc import Set
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from memspace.node.access.viewer import Owner
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.local.reach import LocalReach
from memspace.node.mesh.calls.mount import Mount
from memspace.node.system.database import Damaged, StorageError
from memspace.origin.errors import MemspaceError, NotAsked, Refused, Unreachable
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import Listing, ListRequest, R, Request

if TYPE_CHECKING:
    from memspace.node.copies.copy import Copy

_COPY_SECONDS = 0.3
"""Kept back from the deadline, to answer from the copy in."""
_REVIEW_SECONDS = 1.0
_CONTACT = timedelta(hours=1)


class WithCopy:
    kind: OriginKind = "remote"
    _counts_records = True

    def __init__(self, mount: Mount, folder: CopyFolder) -> None:
        self.device = mount.device
        self._mount = mount
        self._folder = folder
        self._tried: tuple[float, Unreachable | None] = 0.0, None
        """The last call's deadline, which the steps of one question share, and its failure."""

    @property
    def known(self) -> list[Workspace]:
        return self._mount.known or describe(self._folder.lease())

    def ask(self, request: Request[R], deadline: float) -> R:
        lease, (tried, failure) = self._folder.drop_expired(), self._tried
        if failure and tried == deadline:
            return self._from_copy(request, deadline, failure)
        try:
            if request.stays_here and lease and tried != deadline:
                self._live(ListRequest(), lease, deadline)  # to learn what was taken back
            return self._live(request, lease, deadline)
        except Unreachable as error:
            if not isinstance(error, NotAsked):
                self._tried = deadline, error
            return self._from_copy(request, deadline, error)

    def _live(self, request: Request[R], lease: Lease | None, deadline: float) -> R:
        try:
            reply = self._mount.ask(request, deadline - _COPY_SECONDS if lease else deadline)
        except Refused:
            self._folder.revoke()
            raise
        self._tried = deadline, None
        if lease:
            self._review(lease, reply.terms)
        return reply

    def _review(self, lease: Lease, terms: str | None) -> None:
        """Every live reply is a contact: what the owner has taken back leaves the copy now."""
        folder = self._folder
        if terms is None:
            folder.revoke()
        elif terms != lease.terms or folder.is_doubted():
            from memspace.node.copies.pulling import Pull

            folder.doubt()
            with suppress(MemspaceError, OSError), folder.locked(wait=0):
                Pull(self._mount, folder).run(_REVIEW_SECONDS, offer_only=True)
        elif (now := datetime.now(UTC)) - lease.contact > _CONTACT:
            with suppress(MemspaceError, OSError), folder.locked(wait=0):
                if current := folder.lease():
                    folder.write_lease(replace(current, contact=now))

    def _opened(self) -> AbstractContextManager["Copy"]:
        return closing(self._folder.open())

    def _from_copy(self, request: Request[R], deadline: float, reason: Unreachable) -> R:
        lease = self._folder.lease()
        held = frozenset(each.workspace for each in lease.in_force()) if lease else None
        if not lease or not held:
            raise reason
        if self._folder.is_doubted():
            raise type(reason)(f"{reason}; its copy is out of date, and unused until the next pull")
        try:
            with self._opened() as copy:
                reach = reach_of(copy, self.device, held, self._counts_records)
                reply = reach.ask(request, deadline)
        except (StorageError, OSError) as error:
            if isinstance(error, Damaged):
                self._folder.give_up_damaged()
            raise type(reason)(f"{reason}; its copy cannot be read: pull it again") from None
        former = {workspace.id: workspace.former_projects for workspace in self._mount.known}
        if isinstance(reply, Listing):
            listed = reply.workspaces
            reply.workspaces = [replace(w, former_projects=former.get(w.id, ())) for w in listed]
        missing = sum(workspace.id not in held for workspace in self._mount.known)
        own, reply.note, reply.as_of, reply.cause = reply.note, None, lease.as_of, reason.cause
        reply.add_note(
            f"{reason}, so its copy answered" if isinstance(reason, NotAsked) else str(reason),
            None if lease.finished else "the copy is unfinished",
            f"the copy leaves out {missing} of its origins" if missing else None,
            lease.warning(),
            own,
        )
        return reply


def describe(lease: Lease | None) -> list[Workspace]:
    held = lease.in_force() if lease else []
    return [Workspace(id=x.workspace, name=x.name, project=x.project) for x in held]


def reach_of(copy: "Copy", device: str, held: Set[str], counted: bool = True) -> LocalReach:
    return LocalReach(copy, device, copy.viewer(Owner()).only(held), counted=counted)
