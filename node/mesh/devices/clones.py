"""Notices that two live machines share one key: unlike after a move, they take turns.

A caller sees that in who answers it. My devices also see it in who signs the key's cards.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from memspace.node.system.database import Database, StorageError

CURE = "Run `memspace device name NAME --new-key` on the one that is the clone."
NOTE = f"two machines use its key. {CURE}"
_REMEMBERED = 4
_QUIET_SECONDS = 3600.0
"""With no turn taken for this long, one of the two is thought to be gone."""

T = TypeVar("T")


class Clones:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has_clone(self, fingerprint: str) -> bool:
        return abs(time.time() - self._get(f"cloned {fingerprint}", float, 0.0)) < _QUIET_SECONDS

    def start_over(self) -> None:
        """A new device may be the clone with its own key. If it is not, the turns go on."""
        self._database.run("DELETE FROM settings WHERE key LIKE 'clones: %'")

    def note_answer(self, fingerprint: str, disk: str, run: str) -> None:
        """A copied folder differs in `disk`. A cloned virtual machine differs only in `run`."""
        key = f"answered {fingerprint}"
        seen = self._get(key, list[tuple[str, str]], [])
        if seen[-1:] == [(disk, run)]:
            return
        disks, runs = zip(*seen, (disk, run), strict=True)
        with suppress(StorageError):
            self._set(key, [*seen, (disk, run)][-_REMEMBERED:])
            if (disk in disks[:-1] and disk != disks[-2]) or _take_turns(runs):
                self._set(f"cloned {fingerprint}", time.time())

    def note_card(self, fingerprint: str, signers: Sequence[str]) -> None:
        if _take_turns(signers) or not signers:
            self._set(f"cloned {fingerprint}", time.time() if signers else 0.0)

    def note_card_from_elsewhere(self, signers: Sequence[str]) -> None:
        """This key signed it, but not here. The two must not go by one mark from now on."""
        if self._get("signer", str, "") in ("", *signers[-1:]):
            self._set("signer", os.urandom(8).hex())

    def signers_after(self, signers: Sequence[str]) -> tuple[str, ...]:
        """For this machine's next card."""
        if not (mark := self._get("signer", str, "")):
            return ()
        return tuple(signers if mark in signers[-1:] else [*signers, mark][-_REMEMBERED:])

    def _get(self, key: str, kind: type[T], default: T) -> T:
        text = self._database.value("SELECT value FROM settings WHERE key = ?", (f"clones: {key}",))
        return msgspec.json.decode(text, type=kind) if text else default

    def _set(self, key: str, value: object) -> None:
        text = msgspec.json.encode(value).decode()
        self._database.run("REPLACE INTO settings VALUES (?, ?)", (f"clones: {key}", text))


def _take_turns(marks: Sequence[str]) -> bool:
    """Whether each of the last two had been there before. A rollback brings back only one."""
    return len(marks) > 2 and marks[-1] in marks[:-1] and marks[-2] in marks[:-2]
