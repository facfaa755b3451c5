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
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from queue import SimpleQueue
from typing import BinaryIO

from memspace.node.access.exclusions import Exclusions
from memspace.node.sources.shells.entries import WITNESSES
from memspace.node.sync.plan import Job
from memspace.node.sync.reading import FileReader, Outcome
from memspace.privacy.redactor import Redactor

_BUNDLE_BYTES = 2**20
_BUNDLES_AHEAD = 12
"""For each worker: enough to keep it busy while the caller indexes a batch."""
_STREAMED_BYTES = 48 * 2**20
"""The caller reads a larger file as it stores it, so that its turns are never all in memory."""
_MOST_WORKERS = 4
"""More would only wait for the one process that writes, which has a core to itself."""


class _Worker:
    def __init__(self, exclusions: Exclusions, redactor: Redactor) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.send((exclusions, redactor))

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> list[list[Outcome]] | None:
        """The outcomes of the oldest bundle that it was sent. None if it has died."""
        assert self._process.stdout
        try:
            outcomes: list[list[Outcome]] = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._process.kill()
            self._process.stdout.close()
            return None
        return outcomes

    def stop(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass


def read_in_parallel(
    jobs: Sequence[Job], exclusions: Exclusions, redactor: Redactor
) -> Generator[tuple[Job, Iterable[Outcome]]]:
    here = FileReader(exclusions, redactor)
    count = min(max((os.cpu_count() or 1) - 1, 1), _MOST_WORKERS)
    workers = [_Worker(exclusions, redactor) for _ in range(count)]
    bundles, in_turn = deque(_bundles(jobs)), cycle(workers)
    pending: deque[tuple[list[Job], _Worker | None]] = deque()
    try:
        while bundles or pending:
            while bundles and len(pending) < _BUNDLES_AHEAD * count:
                bundle = bundles.popleft()
                if worker := None if _is_streamed(bundle[0]) else next(in_turn):
                    worker.send(bundle)
                pending.append((bundle, worker))
            bundle, worker = pending.popleft()
            read = worker.receive() if worker else None
            outcomes: Iterable[Iterable[Outcome]] = read or map(here.read, bundle)
            yield from zip(bundle, outcomes, strict=True)
    finally:
        for worker in workers:
            worker.stop()


def _is_streamed(job: Job) -> bool:
    """A shell's history makes a record of every line."""
    return job.size > _STREAMED_BYTES or job.entry.name in WITNESSES


def _bundles(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    bundle: list[Job] = []
    size = 0
    for job in jobs:
        if bundle and (size + job.size > _BUNDLE_BYTES or any(map(_is_streamed, (bundle[0], job)))):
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
    replies: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_send_each, args=(replies, sys.stdout.buffer), daemon=True).start()
    sys.stdout = sys.stderr
    try:
        reader = FileReader(*pickle.load(sys.stdin.buffer))
        while True:
            replies.put(pickle.dumps(reader.read_each(pickle.load(sys.stdin.buffer))))
            gc.collect(0)
    finally:
        os._exit(0)  # the other thread may be blocked in a write


def _send_each(replies: SimpleQueue[bytes], pipe: BinaryIO) -> None:
    """In a thread, so that reading goes on while the parent is busy."""
    try:
        while True:
            pipe.write(replies.get())
            pipe.flush()
    finally:
        os._exit(0)
