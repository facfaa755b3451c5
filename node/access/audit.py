"""Who read what, and who changed who may. It holds names and counts, never text or queries.

Calls and changes go to separate files, so that no flood of calls can push out a grant.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from memspace.node.system import sandbox
from memspace.node.system.locks import Busy, locked
from memspace.origin.ref import Ref

LARGEST_FILE = 4 * 2**20
"""A full file replaces the one before it, so each log takes at most twice this."""
OWNER, AGENT = "(owner)", "(agent)"
"""No device's name has brackets."""
MASK = "[REDACTED:"

_LOGS = ("calls", "changes")


class Entry(msgspec.Struct):
    time: datetime
    actor: str
    action: str
    origins: list[str] = []
    """The workspaces that were read, shared or erased from."""
    records: int = 0
    masks: int = 0
    detail: str = ""
    refs: list[str] = []
    """Of what was pushed to an agent."""
    tokens: int = 0


class Audit:
    def __init__(self, home: Path) -> None:
        self._folder = home / "audit"
        self.actor = OWNER
        """Who makes the changes that name nobody else."""

    def call(
        self,
        actor: str,
        action: str,
        origins: Iterable[str] = (),
        records: int = 0,
        masks: int = 0,
        detail: str = "",
    ) -> None:
        now = datetime.now(UTC)
        self._append("calls", Entry(now, actor, action, sorted(origins), records, masks, detail))

    def push(self, kind: str, refs: Sequence[Ref], masks: int, tokens: int) -> None:
        origins, named = sorted({ref.origin for ref in refs}), [*dict.fromkeys(map(str, refs))]
        entry = Entry(
            datetime.now(UTC), AGENT, "Push", origins, len(refs), masks, kind, named, tokens
        )
        self._append("calls", entry)

    def change(
        self,
        action: str,
        detail: str = "",
        origins: Iterable[str] = (),
        records: int = 0,
        actor: str | None = None,
    ) -> None:
        now, actor = datetime.now(UTC), actor or self.actor
        self._append("changes", Entry(now, actor, action, sorted(origins), records, 0, detail))

    def entries(self) -> list[Entry]:
        """Oldest first."""
        files = [self._folder / f"{log}{age}.jsonl" for log in _LOGS for age in (".old", "")]
        return sorted((entry for file in files for entry in _read(file)), key=lambda e: e.time)

    def _append(self, log: str, entry: Entry) -> None:
        """A log that cannot be written never undoes or holds up what it would have told."""
        path = self._folder / f"{log}.jsonl"
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with open(
                path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)
            ) as file:
                file.write(b"\n" + msgspec.json.encode(entry))  # so a torn line costs only itself
                full = file.tell() > LARGEST_FILE
            if full:
                self._rotate(path)
        except OSError as error:
            import logging

            warn = logging.getLogger(__name__).warning
            if not sandbox.refused(error):
                warn("Cannot write %s: %s", path, error.strerror)
            elif not sandbox.was_named:
                warn("memspace: not in the audit log: %s", sandbox.advice())

    def _rotate(self, path: Path) -> None:
        with suppress(Busy, FileNotFoundError), locked(self._folder / "rotating"):
            if path.stat().st_size > LARGEST_FILE:
                path.replace(path.with_suffix(".old.jsonl"))


def _read(path: Path) -> Iterator[Entry]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(line, type=Entry)
