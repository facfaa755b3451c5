"""The private folder where received requests wait for a sync, one file each. It takes no lock."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from memspace.node.system.home import write_private

LARGEST_SPOOL = 2**30
_OVERDUE_SECONDS = 600


class Spool:
    def __init__(self, place: Path) -> None:
        self.folder = place / "received"

    def create(self) -> None:
        self.folder.parent.mkdir(0o700, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)

    def discard_drafts(self) -> None:
        """What a crash left half written was never acknowledged."""
        for draft in self.folder.glob(".*"):
            draft.unlink(missing_ok=True)

    def add(self, request: bytes) -> None:
        """Returns once it would survive a power cut. For one thread at a time."""
        self.create()
        if self._size() + len(request) > LARGEST_SPOOL:
            raise OSError(errno.ENOSPC, "The spool is full")
        name = f"{time.time_ns():020}-{os.urandom(4).hex()}.batch"
        write_private(self.folder / name, request)
        if os.name == "posix":
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def batches(self) -> list[str]:
        """Oldest first."""
        return sorted(map(str, self.folder.glob("*.batch")))

    def overdue(self, batch: str) -> bool:
        """Whether to stop waiting for the rest of what it began."""
        with suppress(FileNotFoundError):
            return abs(time.time() - os.stat(batch).st_mtime) > _OVERDUE_SECONDS
        return False

    def _size(self) -> int:
        size = 0
        for batch in self.batches():
            with suppress(FileNotFoundError):  # a sync took it just now
                size += os.stat(batch).st_size
        return size
