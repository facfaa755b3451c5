"""The Reach of a paired device, for a caller that keeps an agent waiting."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from memspace.node.archive.schema import FILE_NAME
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.copies.with_copy import WithCopy
from memspace.node.mesh.calls.mount import Mount
from memspace.origin.errors import NotAsked
from memspace.origin.reach import Listing, ListRequest, R, Request

if TYPE_CHECKING:
    from memspace.node.copies.copy import Copy

_MOST_THREADS = 256


class Standby:
    """Threads and copies that stay open from one hook to the next.

    A new thread connects to each database anew, which takes longer than most answers.
    """

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(_MOST_THREADS, "memspace-hook")
        self.answered: set[str] = set()
        """The devices that a connection has been made to. Any other gets twice the time."""
        self._copies: dict[Path, tuple[object, Copy]] = {}

    def start(self, work: Callable[[], None]) -> Callable[[], object]:
        return self.threads.submit(work).result

    def copy_in(self, folder: CopyFolder) -> "Copy":
        if folder.path not in self._copies:
            self._copies[folder.path] = _identity(folder.path), folder.open()
        return self._copies[folder.path][1]

    def drop_replaced(self) -> None:
        """An open file would keep on the disk what its owner has taken back."""
        for path, (identity, _) in list(self._copies.items()):
            if identity is None or _identity(path) != identity:
                self._copies.pop(path)[1].close()

    def close(self) -> None:
        self.threads.shutdown(wait=False)
        while self._copies:
            self._copies.popitem()[1][1].close()


def _identity(folder: Path) -> object:
    with suppress(OSError):
        return (folder / FILE_NAME).stat().st_ino
    return None


class Hurried(WithCopy):
    _counts_records = False

    def __init__(
        self, mount: Mount, folder: CopyFolder, seconds: float, has_node: bool, standby: Standby
    ) -> None:
        """A node keeps the copy seconds behind. Without one it may be weeks old."""
        seconds *= 1 if mount.device in standby.answered else 2
        super().__init__(mount.within(seconds, standby.threads), folder)
        self._has_node, self._calls = has_node, seconds > 0
        self._standby = standby
        self._listing: Listing | None = None

    def ask(self, request: Request[R], deadline: float) -> R:
        """One listing serves all the questions of a hook."""
        if not isinstance(request, ListRequest):
            return super().ask(request, deadline)
        self._listing = self._listing or super().ask(request, deadline)
        return cast(R, self._listing)

    def _live(self, request: Request[R], lease: Lease | None, deadline: float) -> R:
        if not self._calls or (self._has_node and lease and self._holds_all(lease)):
            raise NotAsked("not waited for")
        reply = super()._live(request, lease, deadline)
        self._standby.answered.add(self.device)
        return reply

    def _opened(self) -> AbstractContextManager["Copy"]:
        return nullcontext(self._standby.copy_in(self._folder))

    def _holds_all(self, lease: Lease) -> bool:
        held = {each.workspace for each in lease.in_force()}
        is_usable = held and (lease.finished or lease.was_whole) and not self._folder.is_doubted()
        return bool(is_usable) and all(workspace.id in held for workspace in self._mount.known)
