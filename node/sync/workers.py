"""Reads files on every core, and hands back the outcomes in the plan's order.

These are plain subprocesses: `multiprocessing` would either fork a process that runs gRPC, or
import the caller's script again.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from queue import SimpleQueue

from memspace.node.access.exclusions import Exclusions
from memspace.node.sync.plan import Job
from memspace.node.sync.reading import FileReader, Outcome
from memspace.privacy.redactor import Redactor

_BUNDLE_BYTES = 2 * 2**20
_STREAMED_BYTES = 48 * 2**20
"""The caller reads a larger file as it stores it, so that its turns are never all in memory."""
_MOST_WORKERS = 4
"""More would only wait for the one process that writes."""


class _Worker:
    def __init__(self, exclusions: Exclusions, redactor: Redactor) -> None:
        self._settings = exclusions, redactor
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def read(self, jobs: list[Job]) -> list[list[Outcome]] | None:
        """None if the worker has died."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((self._settings, jobs), self._process.stdin)
            self._process.stdin.flush()
            outcomes: list[list[Outcome]] = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None
        return outcomes

    def stop(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass


def read_in_parallel(
    jobs: Sequence[Job], exclusions: Exclusions, redactor: Redactor
) -> Iterator[tuple[Job, Iterable[Outcome]]]:
    here = FileReader(deepcopy(exclusions), redactor)  # its caches grow while threads pickle them
    count = min(os.cpu_count() or 1, _MOST_WORKERS)
    workers = [_Worker(exclusions, redactor) for _ in range(count)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def read(bundle: list[Job]) -> list[list[Outcome]] | None:
        if bundle[0].size > _STREAMED_BYTES:
            return None
        worker = idle.get()
        try:
            return worker.read(bundle)
        finally:
            idle.put(worker)

    bundles = deque(_bundles(jobs))
    pending: deque[tuple[list[Job], Future[list[list[Outcome]] | None]]] = deque()
    pool = ThreadPoolExecutor(count)
    try:
        while bundles or pending:
            while bundles and len(pending) < 3 * count:
                pending.append((bundles[0], pool.submit(read, bundles.popleft())))
            bundle, future = pending.popleft()
            outcomes: Iterable[Iterable[Outcome]] = future.result() or map(here.read, bundle)
            yield from zip(bundle, outcomes, strict=True)
    finally:
        for worker in workers:
            worker.stop()
        pool.shutdown(cancel_futures=True)


def _bundles(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    bundle: list[Job] = []
    size = 0
    for job in jobs:
        if bundle and size + job.size > _BUNDLE_BYTES:
            yield bundle
            bundle, size = [], 0
        bundle.append(job)
        size += job.size
    if bundle:
        yield bundle


def serve() -> None:
    """A worker's life: it ends when its parent closes the pipe, or dies."""
    gc.disable()  # parsing makes many objects, and few cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    reader = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            settings, jobs = pickle.load(sys.stdin.buffer)
            reader = reader or FileReader(*settings)
            pickle.dump(reader.read_each(jobs), replies)
            replies.flush()
            gc.collect(0)
