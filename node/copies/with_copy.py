"""The Reach of a paired device: the device itself while it answers, else its offline copy."""

import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from memspace.node.access.viewer import Owner
from memspace.node.copies.expiry import enforce
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.local.reach import LocalReach
from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.outages import Outages, Silent
from memspace.node.system.database import Damaged, StorageError
from memspace.origin.errors import MemspaceError, Refused, Unreachable
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import (
    R,
    Request,
)

_COPY_SECONDS = 0.3
"""Kept back from the deadline, to answer from the copy in."""
_REVIEW_SECONDS = 1.0
_CONTACT = timedelta(hours=1)


class WithCopy:
    kind: OriginKind = "remote"

    def __init__(self, mount: Mount, shelf: CopyFolder, silences: Outages) -> None:
        self.device = mount.device
        self.peer = mount.peer
        self._mount = mount
        self._shelf = shelf
        self._silences = silences
        self._failed: tuple[float, Unreachable] | None = None

    @property
    def known(self) -> list[Workspace]:
        if listing := self._mount.known:
            return listing
        lease = self._shelf.lease()
        loans = lease.in_force() if lease else []
        return [Workspace(id=x.workspace, name=x.name, project=x.project) for x in loans]

    def ask(self, request: Request[R], deadline: float) -> R:
        lease = enforce(self._shelf)
        if self._failed and self._failed[0] == deadline:  # a second step of the same question
            return self._from_copy(request, deadline, self._failed[1])
        try:
            reply = self._live(request, deadline - _COPY_SECONDS if lease else deadline)
        except Refused:
            self._shelf.delete()
            raise
        except Unreachable as error:
            self._failed = None if request.stays_here else (deadline, error)
            return self._from_copy(request, deadline, error)
        if lease:
            self._review(lease, reply.terms)
        return reply

    def _live(self, request: Request[R], deadline: float) -> R:
        if not request.stays_here and (wait := self._silences.short_wait(self.peer)) is not None:
            self._mount.ping(wait, deadline)
        try:
            reply = self._mount.ask(request, deadline)
        except Silent as silence:
            self._silences.begin(self.peer, silence)
            raise
        self._silences.end(self.peer)
        return reply

    def _review(self, lease: Lease, terms: str | None) -> None:
        """Every live reply is a contact: what the owner has taken back leaves the copy now."""
        shelf = self._shelf
        if terms is None:
            shelf.delete()
        elif terms != lease.terms or shelf.is_doubted():
            from memspace.node.copies.pulling import Pull

            shelf.doubt()
            with suppress(MemspaceError, OSError), shelf.locked(_REVIEW_SECONDS / 2):
                Pull(self._mount, shelf).run(time.monotonic() + _REVIEW_SECONDS, offer_only=True)
        elif (now := datetime.now(UTC)) - lease.contact > _CONTACT:
            with suppress(MemspaceError, OSError), shelf.locked(wait=0):
                if current := shelf.lease():
                    shelf.sign(replace(current, contact=now))

    def _from_copy(self, request: Request[R], deadline: float, reason: Unreachable) -> R:
        lease = self._shelf.lease()
        held = frozenset(loan.workspace for loan in lease.in_force()) if lease else None
        if not lease or not held:
            raise reason
        if self._shelf.is_doubted():
            raise type(reason)(f"{reason}; its copy is out of date, and unused until the next pull")
        try:
            with closing(self._shelf.open()) as copy:
                viewer = copy.viewer(Owner()).only(held)
                reply = LocalReach(copy, self.device, viewer).ask(request, deadline)
        except (StorageError, OSError) as error:
            if isinstance(error, Damaged):
                self._shelf.delete()
            raise type(reason)(f"{reason}; its copy cannot be read: pull it again") from None
        reply.as_of, reply.cause = lease.as_of, reason.cause
        reply.note = "; ".join(filter(None, [str(reason), *self._gaps(lease, held), reply.note]))
        return reply

    def _gaps(self, lease: Lease, held: frozenset[str]) -> list[str]:
        gaps = [] if lease.finished else ["the copy is unfinished"]
        if missing := sum(workspace.id not in held for workspace in self._mount.known):
            gaps.append(f"the copy leaves out {missing} of its origins")
        return gaps
