"""A thread for every open call, so that no call queues behind another peer's."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

LIFE_SECONDS = 30.0
"""From its start, or peers' polls would keep one thread and its database caches for good."""

_Job: TypeAlias = tuple[Callable[[], Any], Future[Any]] | None
"""None tells a thread to end."""


class CallThreads(ThreadPoolExecutor):
    """Unlike the standard pool's, threads end, and their database connections with them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[_Job]] = []
        self._living: set[threading.Thread] = set()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            inbox = self._idle.pop() if self._idle else self._new_thread()  # the warmest
            inbox.put((partial(fn, *args, **kwargs), future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)
            threads = list(self._living) if wait else []
        for thread in threads:
            thread.join()

    def _new_thread(self) -> SimpleQueue[_Job]:
        inbox: SimpleQueue[_Job] = SimpleQueue()
        thread = threading.Thread(target=self._work, args=(inbox,), name="call", daemon=True)
        thread.start()
        self._living.add(thread)
        return inbox

    def _work(self, inbox: SimpleQueue[_Job]) -> None:
        job, end = inbox.get(), time.monotonic() + LIFE_SECONDS
        while job:
            _run(*job)
            del job  # or its request stays in memory while this thread waits
            job = self._next(inbox, end - time.monotonic())
        with self._lock:
            self._living.discard(threading.current_thread())

    def _next(self, inbox: SimpleQueue[_Job], seconds: float) -> _Job:
        with self._lock:
            if self._closed or seconds <= 0:
                return None
            self._idle.append(inbox)
        try:
            return inbox.get(timeout=seconds)
        except Empty:
            with self._lock:
                if inbox not in self._idle:  # it was given a job just now
                    return inbox.get()
                self._idle.remove(inbox)
                return None


def _run(work: Callable[[], Any], future: Future[Any]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
