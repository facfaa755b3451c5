"""The running node: it answers peers, and keeps the archive fresh."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NoReturn

from memspace.node.copies.refreshing import keeping_copies
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.greeting import greeting
from memspace.node.mesh.discovery.presence import announcing
from memspace.node.mesh.server.server import Server
from memspace.node.service.receiving import receiving
from memspace.node.sync.plan import source_roots
from memspace.node.system import running
from memspace.node.system.config import Config
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy
from memspace.origin.errors import MemspaceError


def trim() -> None:
    if malloc_trim := _malloc_trim():
        malloc_trim(0)


@cache
def _malloc_trim() -> Callable[[int], object] | None:
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # musl has none
            import ctypes

            function = ctypes.CDLL(None).malloc_trim
            function.argtypes = [ctypes.c_size_t]
            return function
    return None


log = logging.getLogger(__name__)

_SLICE_SECONDS = 2.0
_BREATH_SECONDS = 0.1
"""Between slices, for a person's own command to take over in."""
_REST_SECONDS = 60.0


def embed_what_is_new(history: LocalHistory, stop: threading.Event) -> None:
    """It also loads the model and the vectors, which a peer's query would have no time for."""
    vectors = history.vectors
    vectors.threads = 1
    try:
        while table := vectors.usable():
            vectors.embedder(table.generation)
            report = vectors.fill(table, seconds=_SLICE_SECONDS)
            vectors.matrix(table)
            if not report.remaining or stop.wait(_BREATH_SECONDS):
                return
    except Busy:
        pass
    except Exception as error:
        # Any other exception's text could quote a transcript.
        told = isinstance(error, MemspaceError | OSError)
        log.error("Cannot embed: %s", error if told else type(error).__name__)
        stop.wait(_REST_SECONDS)


log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0
_CHORE_SECONDS = 1.0
_ROUNDS_PER_TRIM = 5


class Node:
    def __init__(
        self, home: Home, history: LocalHistory, address: Address, synced: threading.Event
    ) -> None:
        self.address = address
        self._home = home
        self._history = history
        self._synced = synced
        self._roots: tuple[Config, list[Path]] | None = None

    def keep_fresh(self) -> NoReturn:
        """Sync now and after every change to the sources, until the thread is interrupted.

        While syncing fails, reading commands do their own, and so show the cause to a person.
        """
        while True:
            try:
                self._follow_sources()
            except Exception as error:
                self._synced.clear()
                # Any other exception's text could quote a transcript.
                told = isinstance(error, MemspaceError | OSError)
                log.error("Cannot sync: %s", error if told else type(error).__name__)
                time.sleep(_RETRY_SECONDS)

    def sync(self) -> None:
        """Waits for any other writer, who may have missed the latest change."""
        while True:
            with suppress(Busy):
                self._history.sync(_RETRY_SECONDS)
                self._synced.set()
                return

    def _follow_sources(self) -> None:
        from memspace.node.service.watcher import changes

        self.sync()
        changed = changes(self._watched, ignoring=self._home.path)
        with running.caught_up(self._home), closing(changed):
            for _ in changed:
                self.sync()

    def _watched(self) -> list[Path]:
        """Asked at every tick of the watcher, and changed only by the config."""
        config = self._history.config
        if self._roots is None or self._roots[0] is not config:
            self._roots = config, [*source_roots(self._history), self._home.config]
        return self._roots[1]


@contextmanager
def _doing_chores(history: LocalHistory) -> Iterator[None]:
    """They share a thread, since waking threads is much of what an idle node does."""
    stop = threading.Event()

    def keep() -> None:
        for number in count(1):
            if history.has_vectors:
                embed_what_is_new(history, stop)
            if number % _ROUNDS_PER_TRIM == 0:
                trim()
            if stop.wait(_CHORE_SECONDS):
                return

    thread = threading.Thread(target=keep, name="memspace-chores", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_RETRY_SECONDS)  # a silent endpoint must not hold up the stop


@contextmanager
def serving(home: Home, listen: Address, discovery: bool = True) -> Iterator[Node]:
    """Be this home's node, and take calls until the block ends."""
    with ExitStack() as stack:
        stack.enter_context(running.claim(home))
        history = stack.enter_context(closing(LocalHistory.open(home)))
        state = stack.enter_context(closing(MeshState(home)))
        synced = threading.Event()
        server = Server(state, history, synced.is_set)
        address = server.start(listen)
        stack.callback(server.stop)
        running.announce(home, *address, discovery)
        stack.enter_context(greeting(state, lambda: history.redactor))
        stack.enter_context(announcing(state, address, discovery))
        stack.enter_context(keeping_copies(state, history))
        stack.enter_context(receiving(history))
        stack.enter_context(_doing_chores(history))
        yield Node(home, history, address, synced)
