"""Each device's ssh addresses, and how long one that has failed is left alone.

They are kept apart from its other addresses, and only a person's command adds one: no card,
announcement or call can aim this machine's ssh.
"""

import os
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from memspace.node.system.address import SshAddress
from memspace.node.system.database import Database, StorageError

Kind = Literal["down", "silent", "broken", "refused"]

_PAUSES: dict[Kind, tuple[float, float]] = {
    "down": (2, 60),  # it is known at once, and sshd sees nothing of it
    "silent": (30, 600),  # each try costs a search its whole wait
    "broken": (15, 1800),  # each try is a login
    "refused": (600, 6 * 3600),  # fail2ban allows five in ten minutes; a hardware key blinks
}
"""Seconds after the first failure, and the most that they double to."""
_FORGOTTEN_SECONDS = 7 * 86400
_OWN = "address = ? AND agent = ?"


class Failure(NamedTuple):
    kind: Kind
    reason: str
    repeats: int = 0
    at: float = 0

    def pause_left(self) -> float:
        first, longest = _PAUSES[self.kind]
        passed = time.time() - self.at
        return min(first * 2.0 ** min(self.repeats, 20), longest) - passed if passed >= 0 else 0


class Logins:
    """Failures count for one ssh agent: a service that has none must not hold back a shell."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, fingerprint: str) -> tuple[SshAddress, ...]:
        sql = "SELECT address FROM logins WHERE peer = ? ORDER BY rowid DESC"
        return tuple(SshAddress.parse(text) for (text,) in self._database.rows(sql, (fingerprint,)))

    def add(self, fingerprint: str, address: SshAddress) -> None:
        self._database.run("REPLACE INTO logins VALUES (?, ?, NULL)", (fingerprint, str(address)))
        self._database.run("DELETE FROM login_failures WHERE address = ?", (str(address),))

    def remove(self, fingerprint: str, address: SshAddress) -> None:
        sql = "DELETE FROM logins WHERE peer = ? AND address = ?"
        self._database.run(sql, (fingerprint, str(address)))

    def program(self, address: SshAddress) -> str | None:
        """Where memspace was last found there."""
        sql = "SELECT program FROM logins WHERE address = ?"
        program: str | None = self._database.value(sql, (str(address),))
        return program

    def keep_program(self, address: SshAddress, program: str | None) -> None:
        if program != self.program(address):
            self._write("UPDATE logins SET program = ? WHERE address = ?", program, str(address))

    def is_held(self, address: SshAddress) -> bool:
        return (last := self._last(address)) is not None and last.pause_left() > 0

    def hold(self, address: SshAddress) -> Failure | None:
        """The failure that forbids a login now. If none does, the next try is the caller's."""
        last = self._last(address)
        if last is None or last.pause_left() > 0:
            return last
        with suppress(StorageError), self._database.transaction():
            if (last := self._last(address)) and last.pause_left() > 0:
                return last
            sql = f"UPDATE login_failures SET at = ? WHERE {_OWN}"
            self._database.run(sql, (time.time(), *_key(address)))
        return None

    def note_failure(self, address: SshAddress, failure: Failure, by_node: bool) -> None:
        now, last = time.time(), self._last(address)
        repeats = last.repeats + 1 if last and last.kind == failure.kind else 0
        self._write("DELETE FROM login_failures WHERE at BETWEEN 1 AND ?", now - _FORGOTTEN_SECONDS)
        values = *_key(address), failure.kind, failure.reason, repeats, now, by_node
        self._write("REPLACE INTO login_failures VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def note_success(self, address: SshAddress) -> None:
        """The host is there for everyone, but another agent's keys are no better for it."""
        ended = "login_failures WHERE address = ? AND (agent = ? OR kind != 'refused')"
        if self._database.value(f"SELECT 1 FROM {ended}", _key(address)):
            self._write(f"DELETE FROM {ended}", *_key(address))

    def allow_retry(self) -> None:
        """A person wants to know how things stand, so each address gets one try."""
        self._write("UPDATE login_failures SET at = 0 WHERE agent = ?", _agent())

    def refusal_of_node(self, address: SshAddress) -> str | None:
        sql = "SELECT reason FROM login_failures WHERE address = ? AND by_node AND kind = 'refused'"
        reason: str | None = self._database.value(sql, (str(address),))
        return reason

    def forget_node(self) -> None:
        """A node that starts may have been given what the last one lacked."""
        self._write("DELETE FROM login_failures WHERE by_node AND agent != ?", _agent())
        self.allow_retry()

    def _last(self, address: SshAddress) -> Failure | None:
        sql = f"SELECT kind, reason, repeats, at FROM login_failures WHERE {_OWN}"
        return Failure(*row) if (row := self._database.row(sql, _key(address))) else None

    def _write(self, sql: str, *values: object) -> None:
        with suppress(StorageError):  # a full disk must not cost an answer
            self._database.run(sql, values)


def _key(address: SshAddress) -> tuple[str, str]:
    return str(address), _agent()


def _agent() -> str:
    return ascii(os.environ.get("SSH_AUTH_SOCK", ""))
