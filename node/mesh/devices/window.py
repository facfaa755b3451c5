"""The pairing window: `memspace pair` opens it, and the node spends its tries."""

import time

from memspace.node.mesh.pairing.codes import is_spoken
from memspace.node.system.database import Database
from memspace.origin.errors import MemspaceError

TRIES = 3
LIFETIME_SECONDS = 600.0

_UNUSED = "joined IS NULL AND expires > :now"
_OPEN = f"{_UNUSED} AND tries < {TRIES}"


class PairingFailed(MemspaceError):
    """Nothing was paired."""


class NobodyNearby(PairingFailed):
    """No node on the LAN waits for a code, so an address is needed."""


class Window:
    """There is one at most. It is known by its code, so an older code can touch no newer one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, code: str, seconds: float = LIFETIME_SECONDS) -> None:
        with self._database.transaction():
            self._database.run("DELETE FROM pairing_window")
            self._database.run(
                "INSERT INTO pairing_window (code, expires) VALUES (?, ?)",
                (code, time.time() + seconds),
            )

    def close(self, code: str) -> None:
        self._database.run("DELETE FROM pairing_window WHERE code = ?", (code,))

    def is_open(self) -> bool:
        return self._code_where(_OPEN) is not None

    def awaits_words(self) -> bool:
        """Whether it is open to a spoken code. An invite says by itself where to go."""
        return is_spoken(self._code_where(_OPEN) or "")

    def spend_try(self) -> str | None:
        """The code to test one guess against, or None if no guess is allowed."""
        with self._database.transaction():
            code = self._code_where(_OPEN)
            if code is not None:
                self._database.run("UPDATE pairing_window SET tries = tries + 1")
            return code

    def note_failure(self, code: str) -> None:
        sql = "UPDATE pairing_window SET failures = failures + 1 WHERE code = ?"
        self._database.run(sql, (code,))

    def use(self, code: str, fingerprint: str) -> bool:
        """Whether the code was still good. It is not afterwards."""
        with self._database.transaction():
            if self._code_where(_UNUSED) != code:
                return False
            self._database.run("UPDATE pairing_window SET joined = ?", (fingerprint,))
            return True

    def outcome(self, code: str) -> str | None:
        """The fingerprint of the device that joined, or None while one still may."""
        sql = "SELECT joined, failures, expires FROM pairing_window WHERE code = ?"
        row = self._database.row(sql, (code,))
        if row is None:
            raise PairingFailed("A newer `memspace pair` replaced this code. Use the new one.")
        joined: str | None = row[0]
        if joined is None and (row[1] >= TRIES or row[2] <= time.time()):
            cause = f"was tried wrongly {TRIES} times" if row[1] >= TRIES else "expired"
            raise PairingFailed(f"The code {cause}. Run `memspace pair` again for a new one.")
        return joined

    def _code_where(self, condition: str) -> str | None:
        sql = f"SELECT code FROM pairing_window WHERE {condition}"
        code: str | None = self._database.value(sql, {"now": time.time()})
        return code
