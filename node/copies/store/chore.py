"""A node visits the store at its start, each minute, and as it stops."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from memspace.node.copies.store.exchange import visiting
from memspace.node.copies.store.recording import OwnBoundary
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.locks import Busy
from memspace.origin.errors import loggable

log = logging.getLogger(__name__)

VISIT_SECONDS = 60.0
_THOROUGH_SECONDS = 3600.0
"""Between two looks at whether the store still holds what was put there."""
_LAST_PUSH_SECONDS = 8.0
"""Well within the time that `node stop` allows."""
_LOOK_SECONDS = 0.5


class _Stopped(Exception):
    pass


class _Visitor:
    def __init__(self, boundary: OwnBoundary, is_synced: Callable[[], bool]) -> None:
        self._boundary, self._is_synced = boundary, is_synced
        self._stop = threading.Event()
        self._give_up = float("inf")
        self._thorough_at = 0.0
        self._complaint: str | None = None

    def run(self) -> None:
        while not self._stop.is_set():
            due, was_synced = time.monotonic() + VISIT_SECONDS, self._is_synced()
            self._visit(pulls=True, pushes=was_synced)
            while not was_synced and not self._is_synced() and time.monotonic() < due:
                if self._stop.wait(_LOOK_SECONDS):
                    break
            if was_synced:
                self._stop.wait(VISIT_SECONDS)
        self._visit(pulls=False, pushes=True)

    def stop(self) -> None:
        self._give_up = time.monotonic() + _LAST_PUSH_SECONDS
        self._stop.set()

    def _visit(self, pulls: bool, pushes: bool) -> None:
        """Its troubles never stop the node, and one that goes on is logged once."""
        try:
            with suppress(Busy, _Stopped), visiting(self._boundary, _LOOK_SECONDS) as exchange:
                if exchange and pushes:
                    is_thorough = time.monotonic() >= self._thorough_at
                    exchange.push(is_thorough, self._while_pushing)
                    if is_thorough:
                        self._thorough_at = time.monotonic() + _THOROUGH_SECONDS
                if exchange and pulls:
                    exchange.pull(_LOOK_SECONDS, self._while_pulling)
            self._complaint = None
        except Exception as error:
            if loggable(error) != self._complaint:
                self._complaint = loggable(error)
                log.error("Cannot use the store: %s", self._complaint)

    def _while_pulling(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Stopped

    def _while_pushing(self, done: int, total: int) -> None:
        if time.monotonic() > self._give_up:
            raise _Stopped


@contextmanager
def visiting_store(
    state: MeshState, history: LocalHistory, is_synced: Callable[[], bool]
) -> Iterator[None]:
    """On a thread of its own, since a store may keep it waiting."""
    visitor = _Visitor(OwnBoundary(state, history), is_synced)
    thread = threading.Thread(target=visitor.run, name="memspace-store", daemon=True)
    thread.start()
    try:
        yield
    finally:
        visitor.stop()
        thread.join(_LAST_PUSH_SECONDS + 1)
