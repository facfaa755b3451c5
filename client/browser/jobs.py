"""Keeps every call to `Memory` off the thread that draws.

Not Textual's workers: those cannot be replaced while they wait, and quitting waits for them all.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from memspace.origin.errors import MemspaceError

T = TypeVar("T")
Failed = Callable[[str], None]


class Jobs:
    """Each named queue has one thread, for which only the latest job counts."""

    def __init__(self, deliver: Callable[[Callable[[], None]], object], failed: Failed) -> None:
        """`deliver` runs a function on the thread that draws, which alone may use this object."""
        self._deliver, self._failed = deliver, failed
        self._queues = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1))
        self._futures: set[Future[Any]] = set()
        self._stopped = False
        self.busy: dict[str, threading.Event] = {}
        """The queues that have a job to report, each with the event that cancels it."""

    def run(
        self,
        queue: str,
        work: Callable[[], T],
        done: Callable[[T], None],
        failed: Failed | None = None,
        delay: float = 0.0,
    ) -> None:
        """Replaces the queue's earlier job, which is then not started, or not reported."""

        def report() -> None:
            if not cancelled.is_set():
                del self.busy[queue]
                if isinstance(error := future.exception(), MemspaceError | OSError):
                    (failed or self._failed)(str(error))
                else:
                    done(future.result())

        if not self._stopped:
            self.cancel(queue)
            cancelled = self.busy[queue] = threading.Event()
            due = time.monotonic() + delay
            future: Future[Any] = self._queues[queue].submit(
                lambda: cancelled.wait(due - time.monotonic()) or work()
            )
            future.add_done_callback(lambda _: cancelled.is_set() or self._deliver(report))
            self._futures = {future, *(each for each in self._futures if not each.done())}

    def cancel(self, *queues: str) -> None:
        for queue in self.busy.keys() & queues:
            self.busy.pop(queue).set()

    def stop(self, patience: float) -> bool:
        """Whether every job has ended in that many seconds."""
        self._stopped = True
        self.cancel(*self.busy)
        self._queues.clear()
        return not wait(self._futures, patience).not_done
