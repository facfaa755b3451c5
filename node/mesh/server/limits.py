"""What one peer may ask of a node. Each has a budget of its own, so none can use up another's."""

import logging
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from memspace.node.mesh.wire.protocol import HEALTH_WATCH, METHODS

log = logging.getLogger(__name__)

CALLS_PER_SECOND = 2000
BURST = 10_000
OPEN_CALLS = 64
STANDING_CALLS = 8
"""Among the open calls, those that wait rather than work, and so take no turn."""
WORKED_ON = 4
"""The other open calls wait their turn, so that a busy peer is no heavier than this many."""
LONGEST_WAIT_SECONDS = 15.0
MOST_CALLS = 8192
"""Of all peers, and a last resort. It is each peer's own limit that keeps room for the others."""
POOL_SECONDS = 30.0

_STANDING = (METHODS["Pair"].path, HEALTH_WATCH.path)
_STREAMS = {method.path for method in METHODS.values() if method.reply_streams}
_WARN_EVERY_SECONDS = 60.0


class OverLimit(Exception):
    """Its text names the limit."""


class Budget:
    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        self._lock = threading.Lock()
        self._tokens = float(BURST)
        self._refilled = self._next_warning = time.monotonic()
        self._open = self._standing = 0
        self._turns: list[threading.Event] = []

    def serve(self, path: str, deadline: float, replies: Generator[bytes]) -> Generator[bytes]:
        """The replies, each made in the peer's turn. No turn is held while one is being sent."""
        standing = path in _STANDING
        with self._lock:
            if limit := self._exceeded(standing):
                self._warn(limit)
                raise OverLimit(limit)
            self._tokens -= 1
            self._open, self._standing = self._open + 1, self._standing + standing
        try:
            # After a lone reply only its audit entry is left, which need not queue again.
            turns = 0 if standing else math.inf if path in _STREAMS else 1
            while turns:
                with self._turn(min(deadline - time.monotonic(), LONGEST_WAIT_SECONDS)):
                    reply = next(replies, None)
                if reply is None:
                    return
                yield reply
                turns -= 1
            yield from replies
        finally:
            with self._lock:
                self._open, self._standing = self._open - 1, self._standing - standing
            replies.close()

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        """In order of arrival. A semaphore lets newcomers overtake until a waiter's time is up."""
        given = threading.Event()
        with self._lock:
            self._turns.append(given)
            if len(self._turns) <= WORKED_ON:
                given.set()
        try:
            if not given.wait(patience):
                raise OverLimit("no turn came in time")
            yield
        finally:
            with self._lock:
                self._turns.remove(given)
                for turn in self._turns[:WORKED_ON]:
                    turn.set()

    def _exceeded(self, standing: bool) -> str | None:
        before, self._refilled = self._refilled, time.monotonic()
        self._tokens = min(BURST, self._tokens + (self._refilled - before) * CALLS_PER_SECOND)
        if self._tokens < 1:
            return f"{CALLS_PER_SECOND} calls a second"
        if self._open >= OPEN_CALLS:
            return f"{OPEN_CALLS} calls at once"
        if standing and self._standing >= STANDING_CALLS:
            return f"{STANDING_CALLS} standing streams"
        return None

    def _warn(self, limit: str) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARN_EVERY_SECONDS
            log.warning("Key %s went over its limit of %s.", self._fingerprint[:16], limit)


class CallThreads(ThreadPoolExecutor):
    """A thread for every open call, so that no call queues behind another peer's.

    A pool's threads never end, nor do their database connections, so each pool is soon retired.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._retirers: list[threading.Thread] = []
        self._closing = threading.Event()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._lock:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(MOST_CALLS, "call")
                retirer = threading.Thread(target=self._retire, args=(self._pool,), daemon=True)
                retirer.start()
                self._retirers = [*filter(threading.Thread.is_alive, self._retirers), retirer]
            return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closing.set()
        for retirer in self._retirers if wait else ():
            retirer.join()

    def _retire(self, pool: ThreadPoolExecutor) -> None:
        self._closing.wait(POOL_SECONDS)
        with self._lock:
            self._pool = None
        pool.shutdown()
