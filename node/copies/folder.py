"""Where an offline copy lies, and the lease that says what it may hold and until when.

The lease is a small file beside the copy's archive, so that looking at it costs next to nothing.
"""

import os
import re
import shutil
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.requests import CopiedWorkspace
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import Busy, locked
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.node.copies.copy import Copy

LONGEST_WITHOUT_CONTACT = timedelta(days=90)

_FOLDER = "copies"
_FINGERPRINT = re.compile("[0-9a-f]{64}")


class Lease(msgspec.Struct, kw_only=True):
    workspaces: list[CopiedWorkspace] = msgspec.field(name="loans")
    terms: str | None
    """The owner's digest of the last offer that was carried out."""
    contact: datetime
    as_of: datetime
    """When the copy last held everything, or when it was begun."""
    finished: bool
    """Whether the last transfer ended. Only then are the workspaces' cursors the copy's own."""
    was_whole: bool = False
    """Whether it holds all that there was at `as_of`, even while a later transfer goes on."""
    settled: bool = True
    """False while the copy's files may hold traces of what it has dropped."""

    def in_force(self) -> list[CopiedWorkspace]:
        now = datetime.now(UTC)
        if now - self.contact > LONGEST_WITHOUT_CONTACT:
            return []
        return [each for each in self.workspaces if each.expires is None or each.expires > now]


class CopyFolder:
    """One owner's place. Its path is made of the key's fingerprint, never of what the peer says."""

    def __init__(self, home: Home, fingerprint: str, config: Path | None = None) -> None:
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise ValueError("not a fingerprint")
        self._config = config or home.config
        self.path = home.path / _FOLDER / fingerprint
        self._lease = self.path / "lease.json"
        self._doubt = self.path / "doubted"

    def lease(self) -> Lease | None:
        """None if there is no copy that may be used."""
        try:
            return msgspec.json.decode(self._lease.read_bytes(), type=Lease)
        except (OSError, msgspec.DecodeError):
            return None

    def has_lease(self) -> bool:
        """Without reading it, which goes through every workspace."""
        return self._lease.exists()

    def drop_expired(self) -> Lease | None:
        """By this machine's clock alone. What cannot go just now is outside `in_force()` anyway."""
        lease = self.lease()
        if lease is None or (lease.settled and lease.in_force() == lease.workspaces):
            return lease
        try:
            if lease.in_force():
                with suppress(Busy), self.locked(wait=0):
                    self.narrow(in_a_hurry=True)
            else:
                self.delete()
        except (MemspaceError, OSError):
            self.delete()
        return self.lease()

    def narrow(self, in_a_hurry: bool = False) -> None:
        """To what is in force, with no trace of the rest. Needs the lock."""
        from memspace.node.copies.copy import CopyWriter

        if lease := self.lease():
            with closing(self.open()) as copy:
                writer, kept = CopyWriter(copy), lease.in_force()
                writer.keep_only(kept)
                settled = writer.settle(in_a_hurry)
                finished = lease.finished and len(writer.places()) == len(kept)
            self.write_lease(replace(lease, workspaces=kept, finished=finished, settled=settled))

    def write_lease(self, lease: Lease) -> None:
        """Needs the lock."""
        write_private(self._lease, msgspec.json.encode(lease))

    def doubt(self) -> None:
        """The owner has taken something back, and we have not heard what. Needs no lock."""
        try:
            self._doubt.touch(0o600)
        except OSError:
            self.delete()

    def is_doubted(self) -> bool:
        return self._doubt.exists()

    def trust(self) -> None:
        self._doubt.unlink(missing_ok=True)

    def locked(self, wait: float) -> AbstractContextManager[None]:
        """The lock lies outside the folder, which may be deleted under its holder."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        return locked(self.path.with_suffix(".lock"), wait)

    def open(self) -> "Copy":
        from memspace.node.copies.copy import Copy

        return Copy(self.path, self._config, self.locked)

    def delete(self) -> None:
        """The lease goes first: what an interruption leaves is never read, and is swept up."""
        with suppress(OSError):
            self._lease.unlink()
        shutil.rmtree(self.path, ignore_errors=True)


def delete_unpaired(state: MeshState) -> None:
    """The folders are listed first, or one of a device that has just joined could go."""
    copied = owners(state.home)
    for key in copied - {peer.fingerprint for peer in [*state.peers.all(), *state.peers.kept()]}:
        CopyFolder(state.home, key).delete()


def owners(home: Home) -> set[str]:
    """The fingerprints that have a folder."""
    try:
        return set(filter(_FINGERPRINT.fullmatch, os.listdir(home.path / _FOLDER)))
    except OSError:
        return set()
