"""Where an offline copy lies, and the lease that says what it may hold and until when.

The lease is a small file beside the copy's archive, so that looking at it costs next to nothing.
"""

import os
import re
import shutil
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import msgspec

from memspace.node.mesh.wire.requests import CopiedWorkspace
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import locked

if TYPE_CHECKING:
    from memspace.node.copies.copy import Copy

LONGEST_WITHOUT_CONTACT = timedelta(days=90)

_FOLDER = "copies"
_FINGERPRINT = re.compile("[0-9a-f]{64}")


class Lease(msgspec.Struct, kw_only=True):
    loans: list[CopiedWorkspace]
    terms: str | None
    """The owner's digest of the last offer that was carried out."""
    contact: datetime
    as_of: datetime
    """When the copy last held everything, or when it was begun."""
    finished: bool
    """Whether the last transfer ended. Only then are the loans' cursors the copy's own."""

    def in_force(self) -> list[CopiedWorkspace]:
        now = datetime.now(UTC)
        if now - self.contact > LONGEST_WITHOUT_CONTACT:
            return []
        return [loan for loan in self.loans if loan.expires is None or loan.expires > now]


class CopyFolder:
    """One owner's place. Its path is made of the key's fingerprint, never of what the peer says."""

    def __init__(self, home: Home, fingerprint: str) -> None:
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise ValueError("not a fingerprint")
        self._config = home.config
        self.folder = home.path / _FOLDER / fingerprint
        self._lease = self.folder / "lease.json"
        self._doubt = self.folder / "doubted"

    def lease(self) -> Lease | None:
        """None if there is no copy that may be used."""
        try:
            return msgspec.json.decode(self._lease.read_bytes(), type=Lease)
        except (OSError, msgspec.DecodeError):
            return None

    def sign(self, lease: Lease) -> None:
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
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        return locked(self.folder.with_suffix(".lock"), wait)

    def create(self) -> None:
        self.delete()
        self.folder.mkdir(mode=0o700)

    def open(self) -> "Copy":
        from memspace.node.copies.copy import Copy

        return Copy(self.folder, self._config, self.locked)

    def delete(self) -> None:
        """The lease goes first: what an interruption leaves is never read, and is swept up."""
        with suppress(OSError):
            self._lease.unlink()
        shutil.rmtree(self.folder, ignore_errors=True)


def delete_copy(home: Home, fingerprint: str) -> None:
    CopyFolder(home, fingerprint).delete()


def owners(home: Home) -> set[str]:
    """The fingerprints that have a folder."""
    try:
        return set(filter(_FINGERPRINT.fullmatch, os.listdir(home.path / _FOLDER)))
    except OSError:
        return set()
