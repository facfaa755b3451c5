"""Keeps the history fresh where no node does, without ever making a page wait for it."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from memspace.client.memory import Memory
from memspace.origin.errors import loggable

_EVERY_SECONDS = 30


class _Stopped(Exception):
    """Ends a sync between two files. The next one goes on from there."""


class Syncer:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._latest: Future[None] | None = None
        self.share = 0.0
        """How much of the sync under way is done."""
        self.problem: str | None = None
        """What prevented the last one."""

    def sync(self, patience: float = 0) -> bool:
        """Starts one, unless one is under way. Returns whether it ended in that many seconds."""
        with self._lock:
            if not self._closed.is_set() and (self._latest is None or self._latest.done()):
                self._latest = self._thread.submit(self._sync)
        return self.has_ended(patience)

    def has_ended(self, patience: float) -> bool:
        return not (self._latest and wait([self._latest], patience).not_done)

    def keep_fresh(self) -> None:
        def repeat() -> None:
            while not self._closed.wait(_EVERY_SECONDS):
                self.sync()

        self.sync()
        threading.Thread(target=repeat, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self._thread.shutdown()

    def _sync(self) -> None:
        self.share = 0.0
        try:
            self.problem = self._memory.freshen(self._progress)
        except _Stopped:
            pass
        except Exception as error:  # in a future, nobody would ever see it
            self.problem = loggable(error)

    def _progress(self, done: int, total: int) -> None:
        if self._closed.is_set():
            raise _Stopped
        self.share = done / (total or 1)
