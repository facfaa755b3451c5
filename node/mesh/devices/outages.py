"""Which devices are known to be down, and how long each is worth waiting for."""

import time
from contextlib import suppress
from typing import Protocol

from memspace.node.system.database import Database, StorageError
from memspace.origin.errors import Silent

SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.3, 1.2
_LATENCY_MARGIN = 1.5
_FULL_TRY_SECONDS = (30.0, 600.0)
"""The time between two tries with the whole deadline grows with the outage, within these."""


class _Device(Protocol):
    @property
    def fingerprint(self) -> str: ...


class Outages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def short_wait(self, peer: _Device) -> float | None:
        """Seconds for it to show a sign of life. None if it is owed the whole deadline."""
        if (row := self._row(peer)) is None:
            return None
        (since, last_tried), (soonest, latest) = row, _FULL_TRY_SECONDS
        tried_lately = 0 <= time.time() - last_tried < min(max(soonest, last_tried - since), latest)
        return self._wait(peer) if tried_lately else None

    def begin(self, peer: _Device, reason: Silent) -> None:
        """It was given the whole deadline, and let it pass."""
        now, row = time.time(), self._row(peer)
        if row is None or not 0 <= now - row[1] < _FULL_TRY_SECONDS[0] / 2:
            since = row[0] if row else now
            sql = "REPLACE INTO silences VALUES (?, ?, ?, ?)"
            _try_writing(self._database, sql, peer.fingerprint, since, now, str(reason))

    def end(self, peer: _Device) -> None:
        if self._row(peer) is not None:
            _try_writing(self._database, "DELETE FROM silences WHERE peer = ?", peer.fingerprint)

    def note_latency(self, peer: _Device, seconds: float) -> None:
        """A device behind a slow link needs a longer wait, or it could not be seen to return."""
        if abs(_wait_for(seconds) - self._wait(peer)) > SHORTEST_WAIT_SECONDS / 3:
            sql = "REPLACE INTO paces VALUES (?, ?)"
            _try_writing(self._database, sql, peer.fingerprint, seconds)

    def _wait(self, peer: _Device) -> float:
        sql = "SELECT seconds FROM paces WHERE peer = ?"
        return _wait_for(self._database.value(sql, (peer.fingerprint,)) or 0.0)

    def _row(self, peer: _Device) -> tuple[float, float] | None:
        sql = "SELECT since, last_tried FROM silences WHERE peer = ?"
        row: tuple[float, float] | None = self._database.row(sql, (peer.fingerprint,))
        return row


def _wait_for(latency: float) -> float:
    return min(max(SHORTEST_WAIT_SECONDS, _LATENCY_MARGIN * latency), _LONGEST_WAIT_SECONDS)


def _try_writing(database: Database, sql: str, *values: object) -> None:
    """For what only saves time: a full disk must not cost the answer that it came with."""
    with suppress(StorageError):
        database.run(sql, values)
