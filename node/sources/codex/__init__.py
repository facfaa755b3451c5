"""Codex: a rollout file for each thread, and one index of the threads' names."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks, Checkpoint, read_json_lines
from memspace.node.sources.kit.lines import LONGEST_LINE, open_lines
from memspace.node.sources.kit.values import Fields, as_integer, decode_json
from memspace.node.sources.source import Sample, Source, SourceFile

_INDEX = "session_index.jsonl"
_NAME = re.compile(r"(?:rollout-[\d-]{10}T[\d-]{8}-)?(.*?)(?:_([\da-f-]{36}))?\.jsonl(?:\.zst)?$")


def _find(root: Path) -> Iterator[SourceFile]:
    """Rewinding starts another file for a thread, which is a companion of its earlier ones."""
    rollouts = [
        (path, *_identify(path))
        for folder in ("sessions", "archived_sessions")
        for path in files_under(root / folder, ".jsonl", ".jsonl.zst")
    ]
    sequels: dict[str, list[tuple[str, str]]] = {}
    for path, thread, sequel in rollouts:
        if sequel and _first_ordinal(path) is not None:  # its first line may be half written
            sequels.setdefault(thread, []).append((sequel, path))
    for path, thread, sequel in rollouts:
        later = (other for order, other in sequels.get(thread, ()) if order > sequel)
        yield SourceFile(path, tuple(later))
    if os.path.lexists(root / _INDEX):
        yield SourceFile(str(root / _INDEX), is_listing=True)


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    # Every search looks for new files, and few find one to parse.
    from memspace.node.sources.codex.rollout import RolloutParser

    if os.path.basename(file.path) == _INDEX:
        return Callbacks(_title).read(file.path, bookmark)
    thread, _ = _identify(file.path)
    starts = (_first_ordinal(path) for path in file.companions)
    undone_from = min((start for start in starts if start is not None), default=None)
    return read_json_lines(file.path, bookmark, partial(RolloutParser, thread, undone_from))


def _identify(path: str) -> tuple[str, str]:
    """The thread in a file's name, and the id of a file begun by a rewind (they sort by time)."""
    name = _NAME.match(os.path.basename(path))
    return (name[1], name[2] or "") if name else (os.path.basename(path), "")


def _first_ordinal(path: str) -> int | None:
    """Where a rewind's file takes over from the earlier ones."""
    try:
        with open_lines(path) as file:
            line = Fields.of(decode_json(file.readline(LONGEST_LINE)))
    except Exception:  # it fails again, and is counted, when it is read for its own sake
        return None
    base = line.child("payload").child("history_base")
    return as_integer(base.get("end_ordinal_exclusive", line.get("ordinal")))


def _title(line: Fields) -> list[Event | Checkpoint]:
    thread, name = line.text("id"), line.text("thread_name")
    return [Checkpoint({}), Session(id=thread, title=name)] if thread and name else []


def _recognises(sample: Sample) -> bool:
    return any(
        "record_type" in line or line.get("type") in ("session_meta", "response_item", "event_msg")
        for line in sample.lines()
    )


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
