"""The Reach of a paired device, for a caller that keeps an agent waiting."""

from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.copies.with_copy import WithCopy
from memspace.node.mesh.calls.mount import Mount
from memspace.origin.errors import NotAsked
from memspace.origin.reach import R, Request


class Hurried(WithCopy):
    def __init__(self, mount: Mount, folder: CopyFolder, seconds: float, has_node: bool) -> None:
        """A node keeps the copy seconds behind. Without one it may be weeks old."""
        super().__init__(mount.within(seconds), folder)
        self._has_node = has_node

    def _live(self, request: Request[R], lease: Lease | None, deadline: float) -> R:
        if self._has_node and lease and self._holds_all(lease):
            raise NotAsked("not waited for")
        return super()._live(request, lease, deadline)

    def _holds_all(self, lease: Lease) -> bool:
        held = {each.workspace for each in lease.in_force()}
        is_usable = held and (lease.finished or lease.was_whole) and not self._folder.is_doubted()
        return bool(is_usable) and all(workspace.id in held for workspace in self._mount.known)
