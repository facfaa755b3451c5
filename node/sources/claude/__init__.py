"""Claude Code: a JSON Lines file for each session and subagent, under `projects/`."""

import os
from collections.abc import Iterator
from pathlib import Path

from memspace.node.sources.events import Event
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import read_json_lines
from memspace.node.sources.kit.values import as_object
from memspace.node.sources.source import Sample, Source, SourceFile


def _find(root: Path) -> Iterator[SourceFile]:
    return map(SourceFile, filter(_is_transcript, files_under(root / "projects", ".jsonl")))


def _is_transcript(path: str) -> bool:
    if f"{os.sep}subagents{os.sep}" not in path.rpartition(f"{os.sep}projects{os.sep}")[2]:
        return True
    return os.path.basename(path).startswith("agent-") or not path.endswith(".jsonl")


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    # Every search looks for new files, and few find one to parse.
    from memspace.node.sources.claude.parser import Parser

    return read_json_lines(file.path, bookmark, lambda state: Parser(file.path, state))


def _recognises(sample: Sample) -> bool:
    """Qwen Code's lines look much the same, but its messages have `parts`."""
    return any(
        "sessionId" in line and "content" in as_object(line.get("message"))
        for line in sample.lines()
    )


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
