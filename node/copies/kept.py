"""The Reach of a copy whose owner is never called: a removed device's, or a token's."""

from collections.abc import Set
from contextlib import closing

from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.copies.with_copy import describe, reach_of
from memspace.node.mesh.devices.peers import Peer
from memspace.node.system.database import StorageError
from memspace.origin.errors import Unreachable
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import R, Request

KEPT = "removed, and its history is kept here"
STORED = "its copy came through the store"


class KeptCopy:
    kind: OriginKind = "remote"

    def __init__(
        self, peer: Peer, folder: CopyFolder, for_agent: bool, private: Set[str] = frozenset()
    ) -> None:
        """`private` names the projects to leave out, which their owner is not there to do."""
        self.device = peer.name
        self._is_stored = peer.store_only
        self._folder = folder
        self._for_agent = for_agent
        self._private = private

    @property
    def known(self) -> list[Workspace]:
        held = describe(self._folder.lease())
        return [workspace for workspace in held if workspace.project not in self._private]

    def ask(self, request: Request[R], deadline: float) -> R:
        lease = self._folder.drop_expired()
        if self._is_stored:
            self._require_usable(lease)
        if lease is None:
            raise Unreachable("removed, and its kept copy cannot be read")
        if lease.workspaces and not lease.in_force():
            raise Unreachable("removed, and the lease of its kept copy has ended")
        doubt = self._doubt(lease.mine)
        held = {workspace.id for workspace in self.known}
        try:
            with closing(self._folder.open()) as copy:
                reply = reach_of(copy, self.device, held).ask(request, deadline)
        except (StorageError, OSError):
            if self._is_stored:
                raise Unreachable(f"its copy in {self._folder.path} cannot be read") from None
            raise Unreachable(
                f"removed, and its kept copy cannot be read. It is left in {self._folder.path}; "
                "`memspace restore FILE --replace` puts back a backup's"
            ) from None
        own, reply.note, reply.as_of = reply.note, None, lease.as_of
        reply.add_note(
            STORED if self._is_stored else KEPT,
            None if lease.finished else "the copy is unfinished, and may lack records",
            doubt,
            lease.warning(),
            own,
        )
        return reply

    def _require_usable(self, lease: Lease | None) -> None:
        if lease is None or self._folder.is_doubted():
            raise Unreachable("its copy is unused until the next `memspace pull`")
        if lease.workspaces and not lease.in_force():
            raise Unreachable("the token that brought its copy has expired")

    def _doubt(self, is_mine: bool) -> str | None:
        """Nobody is left to say what was taken back, so only the one who did it may look."""
        if not self._folder.is_doubted():
            return None
        doubt = "it may hold something that the device had just taken back"
        if not is_mine:
            raise Unreachable(f"removed, and its copy is unused until it is paired again: {doubt}")
        cure = f"`memspace device remove {self.device} --keep`"
        if self._for_agent:
            raise Unreachable(f"removed, and agents wait for the user to run {cure}: {doubt}")
        return f"{doubt}, so agents cannot read it until you run {cure} again"
