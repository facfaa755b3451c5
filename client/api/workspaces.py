"""Tidying origins: renaming and merging local ones, unmounting and mounting remote ones."""

import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from memspace.node.archive import workspaces
from memspace.node.archive.workspaces import LocalWorkspace
from memspace.node.local.history import LONGEST_WAIT_SECONDS
from memspace.node.mesh.calls.unmounting import Unmounts
from memspace.node.mesh.devices.state import FILE_NAME, MeshState
from memspace.origin.errors import BadInput, MemspaceError, NotFound, Refused, Unreachable
from memspace.origin.origin import Workspace
from memspace.origin.ref import name_from
from memspace.origin.registry import DEADLINE_SECONDS

if TYPE_CHECKING:
    from memspace.client.api.sharing import Share
    from memspace.client.memory import Memory


class Workspaces:
    def __init__(self, memory: "Memory") -> None:
        self._memory = memory
        self._history = memory.history

    def local(self, name: str) -> LocalWorkspace:
        """Written as `orders`, or as `memspace origins` prints it."""
        own = name.strip().lower().removeprefix(f"{self._memory.devices.name}/")
        if "/" in own:
            raise BadInput(f"{name[:80]!r} is not on this device. Run the command on its own one.")
        return self._history.workspace(own)

    def rename(self, workspace: str, name: str) -> str:
        """Returns the name as stored. Without a git remote, equal names make one project."""
        found, new = self.local(workspace), name_from(self._history.redactor.redact(name), "")
        if not new:
            raise BadInput(f"{name[:80]!r} cannot be a name. Use letters, digits and hyphens.")
        workspaces.rename(self._history.db, found, new)
        self._history.audit.change("rename", f"{found.name} to", [new])
        return new

    def merge(self, workspace: str, into: str, *, widen: bool = False) -> None:
        """For a project that moved. The grants of `into` then cover both; `widen` accepts that."""
        moved, target = self.local(workspace), self.local(into)
        for each in (moved, target):
            refuse_hidden(self._memory, each)
        shares = self._memory.devices.shares()
        gaining = [share.device for share in shares if _reads_more(share, target, moved)]
        if gaining and not widen and not moved.private and moved != target:
            raise MemspaceError(
                f"{', '.join(gaining)} may do more with {target.name} than with {moved.name}, and "
                "would then with both. Add --yes to accept that."
            )
        with self._history.writing(LONGEST_WAIT_SECONDS):
            if shares and moved != target:
                with closing(MeshState(self._memory.home)) as state:
                    state.grants.outlive(moved.id, self._history.workspaces())
            workspaces.merge(self._history.db, moved, target)
            self._history.audit.change("merge", f"{moved.name} into", [target.name])
            self._history.index.catch_up()

    def unmount(self, origin: str) -> None:
        """Leave a paired device's origin out of searches and listings."""
        device, name = self._remote(origin)
        found = next((w for w in self._listing(device) if w.name == name), None)
        if found is None:
            raise NotFound(f"{device} shares no {name[:80]!r}. `memspace origins` lists them all.")
        with closing(MeshState(self._memory.home)) as state:
            Unmounts(state.database).add(state.peers.named(device).fingerprint, found)

    def mount(self, origin: str) -> None:
        device, name = self._remote(origin)
        with closing(MeshState(self._memory.home)) as state:
            peer, unmounts = state.peers.named(device), Unmounts(state.database)
            hidden = unmounts.by_device().get(device, {})
            names = [*hidden.items(), *((w.id, w.name) for w in state.peers.listing(peer))]
            matching = [id_ for id_, called in names if called == name]
            if not matching:
                listed = ", ".join(self.unmounted()) or "none"
                raise NotFound(f"{origin[:80]!r} is not an unmounted origin. Those are: {listed}.")
            for id_ in matching:
                unmounts.remove(peer.fingerprint, id_)

    def unmounted(self) -> list[str]:
        if not (self._memory.home.path / FILE_NAME).exists():
            return []
        with closing(MeshState(self._memory.home)) as state:
            hidden = Unmounts(state.database).by_device()
        return sorted(f"{device}/{name}" for device in hidden for name in hidden[device].values())

    def _remote(self, origin: str) -> tuple[str, str]:
        device, _, name = origin.strip().lower().partition("/")
        if not name or device == self._memory.devices.name:
            raise BadInput(
                f"{origin[:80]!r} is not another device's origin. Write DEVICE/WORKSPACE."
            )
        return device, name

    def _listing(self, device: str) -> list[Workspace]:
        with closing(MeshState(self._memory.home)) as state:
            peer = state.peers.named(device)
            mount = next(m for m in self._memory.devices.mounts() if m.device == peer.name)
            with suppress(Refused, Unreachable):
                mount.workspaces(time.monotonic() + DEADLINE_SECONDS)
            return state.peers.listing(peer)


def _reads_more(share: "Share", of: LocalWorkspace, than: LocalWorkspace) -> bool:
    terms = {workspace.name: workspace for workspace in share.workspaces}
    new, old = terms.get(of.name), terms.get(than.name)
    if new is None or old is None:
        return new is not None
    longer = old.expires is not None and (new.expires is None or new.expires > old.expires)
    return longer or new.copy > old.copy or new.docs > old.docs


def refuse_hidden(memory: "Memory", workspace: LocalWorkspace) -> None:
    """An agent may change nothing that would let it read another project's private history."""
    if workspace.id not in memory.scope().workspaces:
        raise MemspaceError(
            f"{workspace.name} is private. Ask the user to run this in their own terminal."
        )
