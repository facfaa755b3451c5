"""Which devices are known to be down, and how long each is worth waiting for."""

import time
from contextlib import suppress

from memspace.node.mesh.devices.peers import Peer
from memspace.node.system.database import Database, StorageError
from memspace.origin.errors import Absent

SHORTEST_WAIT_SECONDS = 0.3
_LONGEST_WAIT_SECONDS = 1.2
_PACE_MARGIN = 1.5
_FULL_TRY_SECONDS = (30.0, 600.0)
"""The time between two tries with the whole deadline grows with the silence, within these."""


class Silent(Absent):
    """It did not answer in time: the one failure that costs the caller its whole deadline."""


class Outages:
    """All of this only saves time, so a write that fails is let go."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def short_wait(self, peer: Peer) -> float | None:
        """Seconds for it to show a sign of life. None if it is owed the whole deadline."""
        row = self._row(peer)
        if row is None or _full_try_is_due(*row):
            return None
        return self._wait(peer)

    def begin(self, peer: Peer, reason: Silent) -> None:
        """It was given the whole deadline, and let it pass."""
        now, row = time.time(), self._row(peer)
        if row is None or not 0 <= now - row[1] < _FULL_TRY_SECONDS[0] / 2:
            self._jot(
                """INSERT INTO silences VALUES (?, ?, ?, ?)
                   ON CONFLICT (peer) DO UPDATE SET last_tried = excluded.last_tried""",
                *(peer.fingerprint, now, now, str(reason)),
            )

    def end(self, peer: Peer) -> None:
        if self._row(peer) is not None:
            self._jot("DELETE FROM silences WHERE peer = ?", peer.fingerprint)

    def note_pace(self, peer: Peer, seconds: float) -> None:
        """A device behind a slow link needs a longer wait, or it could not be seen to return."""
        if abs(_wait_for(seconds) - self._wait(peer)) > SHORTEST_WAIT_SECONDS / 3:
            self._jot("REPLACE INTO paces VALUES (?, ?)", peer.fingerprint, seconds)

    def _wait(self, peer: Peer) -> float:
        sql = "SELECT seconds FROM paces WHERE peer = ?"
        return _wait_for(self._database.value(sql, (peer.fingerprint,)) or 0.0)

    def _row(self, peer: Peer) -> tuple[float, float] | None:
        sql = "SELECT since, last_tried FROM silences WHERE peer = ?"
        row: tuple[float, float] | None = self._database.row(sql, (peer.fingerprint,))
        return row

    def _jot(self, sql: str, *values: object) -> None:
        with suppress(StorageError):
            self._database.run(sql, values)


def _wait_for(pace: float) -> float:
    return min(max(SHORTEST_WAIT_SECONDS, _PACE_MARGIN * pace), _LONGEST_WAIT_SECONDS)


def _full_try_is_due(since: float, last_tried: float) -> bool:
    soonest, latest = _FULL_TRY_SECONDS
    return not 0 <= time.time() - last_tried < min(max(soonest, last_tried - since), latest)
