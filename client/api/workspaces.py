"""Tidying origins: renaming and merging local ones, unmounting and mounting remote ones."""

import time
from collections.abc import Sequence
from contextlib import suppress

from memspace.client.api.context import Context
from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import withdraw_permissions
from memspace.node.archive import workspaces
from memspace.node.mesh.calls.mount import Unmounts
from memspace.node.mesh.devices.peers import Peer
from memspace.origin.errors import BadInput, MemspaceError, NotFound, Refused, Unreachable
from memspace.origin.origin import Workspace
from memspace.origin.reach import ListRequest
from memspace.origin.ref import name_from
from memspace.origin.registry import DEADLINE_SECONDS


class Workspaces:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._history = context.history
        self._devices = context.devices

    def shareable(self) -> list[LocalWorkspace]:
        private = self._history.sharing().refused()
        return [w for w in self._history.workspaces() if w.id not in private]

    def rename(self, workspace: str, name: str) -> str:
        """Returns the name as stored. Without a git remote, equal names make one project."""
        found, new = self._own(workspace), name_from(self._history.redactor.redact(name), "")
        if not new:
            raise BadInput(f"{name[:80]!r} cannot be a name. Use letters, digits and hyphens.")
        workspaces.rename(self._history.db, found, new)
        self._history.audit.change("rename", f"{found.name} to", [new])
        return new

    def merge(self, workspace: str, into: str, *, widen: bool = False) -> None:
        """For a project that moved. The grants of `into` then cover both; `widen` accepts that.

        The result is kept back from whoever either was kept back from.
        """
        history = self._history
        with history.changing():
            moved, target = self._own(workspace), self._own(into)
            workspaces.check_merge(moved, target)
            devices = self._devices.paired()
            sharing = history.sharing()
            gaining = [d.name for d in devices if sharing.gains(d.fingerprint, moved.id, target.id)]
            if gaining and not widen:
                raise MemspaceError(
                    f"{', '.join(gaining)} may do more with {target.name} than with {moved.name}, "
                    "and would then with both. Add --yes to accept that."
                )
            sharing.prepare_merge(moved, target)
            workspaces.merge(history.db, moved, target)
            withdraw_permissions(history.choices, moved.id)
            history.audit.change("merge", f"{moved.name} into", [target.name])
        self._context.tell_store()

    def unmount(self, origin: str) -> None:
        """Leave a paired device's origin out of searches and listings."""
        peer, name = self._remote(origin)
        found = next((w for w in self._origins(peer, ask=True) if w.name == name), None)
        if found is None:
            raise NotFound(
                f"{peer.name} shares no {name[:80]!r}. `memspace origins` lists them all."
            )
        Unmounts(self._devices.state.database).add(peer.fingerprint, found)

    def mount(self, origin: str) -> None:
        (peer, name), state = self._remote(origin), self._devices.state
        hidden = self._devices.unmounted().get(peer.name, {})
        names = [*hidden.items(), *((w.id, w.name) for w in self._origins(peer))]
        matching = [id_ for id_, called in names if called == name]
        if not matching:
            listed = ", ".join(self.unmounted()) or "none"
            raise NotFound(f"{origin[:80]!r} is not an unmounted origin. Those are: {listed}.")
        for id_ in matching:
            Unmounts(state.database).remove(peer.fingerprint, id_)

    def unmounted(self) -> list[str]:
        hidden = self._devices.unmounted()
        return sorted(f"{device}/{name}" for device in hidden for name in hidden[device].values())

    def _origins(self, peer: Peer, ask: bool = False) -> Sequence[Workspace]:
        mount = next((m for m in self._devices.mounts() if m.device == peer.name), None)
        if mount and ask:
            with suppress(Refused, Unreachable):
                mount.ask(ListRequest(), time.monotonic() + DEADLINE_SECONDS)
        return mount.known if mount else []

    def _own(self, name: str) -> LocalWorkspace:
        workspace = self._devices.workspace(name)
        self._context.refuse_hidden(workspace)
        return workspace

    def _remote(self, origin: str) -> tuple[Peer, str]:
        device, _, name = origin.strip().lower().partition("/")
        if not name or device == self._devices.name:
            raise BadInput(
                f"{origin[:80]!r} is not another device's origin. Write DEVICE/WORKSPACE."
            )
        return self._devices.state.peers.named(device, or_kept=True), name
