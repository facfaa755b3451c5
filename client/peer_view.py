"""A memory as one paired device sees it. What only the owner can do is refused."""

from contextlib import closing
from typing import NoReturn

from msgspec.structs import replace

from memspace.client.api.notes import Notes
from memspace.client.memory import Memory
from memspace.node.access.choices import covered, scope_of
from memspace.node.access.viewer import Scope
from memspace.node.local.status import SemanticStatus, Status
from memspace.node.mesh.devices.state import MeshState
from memspace.origin.errors import MemspaceError
from memspace.origin.origin import Where
from memspace.origin.registry import Registry


def _refuse(*_: object, **__: object) -> NoReturn:
    raise MemspaceError(
        "A paired device cannot do that. Use the memory that you called `seen_by` on."
    )


class _ReadOnlyNotes(Notes):
    save = forget = _refuse


class PeerView(Memory):
    sync = freshen = import_files = pull = embed = delete_vectors = _refuse
    privacy = workspaces = documents = property(_refuse)

    def __init__(self, memory: Memory, device: str) -> None:
        self._reach = memory.devices.preview(device)
        vars(self).update(vars(memory), _reach=self._reach)
        with closing(MeshState(self.home)) as state:
            self._fingerprint = state.peers.named(device).fingerprint

    @property
    def notes(self) -> Notes:
        return _ReadOnlyNotes(self)

    def status(self) -> Status:
        """It counts what is shared. Files, folders and sizes span all workspaces, so are blank."""
        status = super().status()
        sources = [
            replace(source, places=[], found=True, files=0, skipped={})
            for source in status.sources
            if source.records
        ]
        semantic = SemanticStatus(enabled=status.semantic.enabled, records=status.semantic.records)
        return replace(
            status, home="", archive_bytes=0, index_bytes=0, semantic=semantic, sources=sources
        )

    def scope(self, raw: bool = False) -> Scope:
        """By its grants as they are now. It is never given raw text."""
        with closing(MeshState(self.home)) as state:
            return scope_of(covered(state.grants.of(self._fingerprint), self.history.workspaces()))

    def registry(self, raw: bool = False) -> Registry:
        return Registry([self._reach])

    def _prepare_vectors(self, query: str, where: Where) -> None:
        """A peer's search never fetches a model."""
