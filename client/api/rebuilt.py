"""Remembers which records are in each file that `resume` wrote, so that `forget` can tell."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from memspace.node.system.home import write_private
from memspace.origin.plain_text import whole_characters
from memspace.origin.ref import Ref

BRIEFS, _LIST = "briefs", "resumed"


class _File(Struct):
    path: str
    turns: dict[str, list[int | None]]
    """By session."""


def remember(state: Path, path: Path, refs: Iterable[Ref]) -> None:
    turns: dict[str, list[int | None]] = {}
    for ref in refs:
        turns.setdefault(ref.session, []).append(ref.number)
    (state / _LIST).mkdir(mode=0o700, exist_ok=True)
    entry = json.encode(_File(whole_characters(str(path)), turns))
    write_private(state / _LIST / f"{os.urandom(8).hex()}.json", entry)


def holding(state: Path, sessions: Collection[str], records: Collection[Ref]) -> list[str]:
    return sorted(
        file.path
        for _, file in _files(state)
        if any(session in file.turns for session in sessions)
        or any(ref.number in file.turns.get(ref.session, ()) for ref in records)
    )


def let_go(state: Path, paths: Collection[str]) -> None:
    """Deletes the briefs among them. A session is its agent's by now, and may hold new turns."""
    for entry, file in _files(state):
        if file.path in paths:
            entry.unlink(missing_ok=True)
            if (folder := Path(file.path).parent).parent == state / BRIEFS:
                shutil.rmtree(folder, ignore_errors=True)


def _files(state: Path) -> Iterator[tuple[Path, _File]]:
    for entry in (state / _LIST).glob("*.json"):
        with suppress(OSError, DecodeError):
            file = json.decode(entry.read_bytes(), type=_File)
            if os.path.exists(file.path):
                yield entry, file
            else:
                entry.unlink()
