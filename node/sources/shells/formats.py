"""The history files of zsh, fish and PowerShell, which all mark where a command ends."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from memspace.node.sources.events import Skipped
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.values import as_time
from memspace.node.sources.shells.entries import Entry, lines_of
from memspace.node.sources.shells.text_files import files_of, history_files, read_history, shell_of
from memspace.node.sources.source import Sample, Source, SourceFile

_ZSH_PREFIX = re.compile(rb": *(\d{1,11}):(-?\d{1,11});")
_ZSH_META = re.compile(rb"\x83(.)", re.DOTALL)
_PADDED_BACKSLASH = re.compile(r"(\\ *) \Z")
_FISH_COMMAND = b"- cmd:"
_FISH_WHEN = re.compile(rb" +when: *(\d{1,11})\s*")
_FISH_ESCAPE = re.compile(rb"\\([\\n])")
_PWSH_ENDING = "_history.txt"


def parse_zsh(data: bytes) -> Iterator[Entry]:
    """`: <start>:<seconds taken>;<command>`, or the bare command, in zsh's own encoding."""
    for offset, line, unfinished in _continued_lines(data, b"\\"):
        entry = Entry("", offset=offset, unfinished=unfinished)
        if prefix := _ZSH_PREFIX.match(line):
            entry.time = as_time(int(prefix[1]))
            entry.duration_ms = int(prefix[2]) * 1000 or None  # 0 also when saved at its start
            line = line[prefix.end() :]
        elif line.startswith(b"\\:"):
            line = line[1:]
        text = _decode(line)
        entry.text = _PADDED_BACKSLASH.sub(r"\1", text) if text.endswith(" ") else text
        yield entry


def _continued_lines(data: bytes, mark: bytes) -> Iterator[tuple[int, bytes, bool]]:
    """Lines joined where one ends in `mark`, and whether the last still waits for more."""
    pieces: list[bytes] = []
    start = 0
    for offset, line in lines_of(data):
        start = start if pieces else offset
        pieces.append(line.removesuffix(mark))
        if not line.endswith(mark):
            yield start, b"\n".join(pieces), False
            pieces = []
    if pieces:
        yield start, b"\n".join(pieces) + mark, True


def _decode(line: bytes) -> str:
    """0x83 escapes the next byte, unless another program wrote the line as plain UTF-8."""
    restored = _ZSH_META.sub(lambda escaped: bytes([escaped[1][0] ^ 0x20]), line)
    for candidate in (restored, line):
        with suppress(UnicodeDecodeError):
            return candidate.decode()
    return restored.decode(errors="replace")


ZSH = Source(
    version=1,
    find=lambda root: files_of("zsh", root, ".zsh_history", ".zhistory", ".histfile"),
    read=partial(read_history, parse_zsh),
    recognises=lambda sample: shell_of(sample.path, sample.head) == "zsh",
)


def parse_fish(data: bytes) -> Iterator[Entry | Skipped]:
    """`- cmd: <command>` and `  when: <seconds>`, which only looks like YAML."""
    entry = None
    for offset, line in lines_of(data):
        if line.startswith(_FISH_COMMAND):
            if entry:
                yield entry
            text = line.removeprefix(_FISH_COMMAND).removeprefix(b" ")
            text = _FISH_ESCAPE.sub(lambda escape: b"\n" if escape[1] == b"n" else b"\\", text)
            entry = Entry(text.decode(errors="replace"), offset=offset)
        elif entry and not entry.time and (when := _FISH_WHEN.fullmatch(line)):
            entry.time = as_time(int(when[1]))
        elif line and not line.startswith(b" "):
            yield Skipped("line that is no history entry")
    if entry:
        entry.unfinished = entry.time is None
        yield entry


FISH = Source(
    version=1,
    find=lambda root: history_files(root, "fish_history"),
    read=partial(read_history, parse_fish),
    recognises=lambda sample: shell_of(sample.path, sample.head) == "fish",
)


def parse_powershell(data: bytes) -> Iterator[Entry]:
    """A command a line, continued by a backtick. PSReadLine has a file for each host."""
    for offset, line, unfinished in _continued_lines(data, b"`"):
        yield Entry(line.decode(errors="replace"), offset=offset, unfinished=unfinished)


def _find_powershell(root: Path) -> Iterator[SourceFile]:
    yield from history_files(root)
    yield from map(SourceFile, files_under(root, _PWSH_ENDING, depth=0))


def _is_powershell(sample: Sample) -> bool:
    folder, name = os.path.split(sample.path.lower())
    return name.endswith(f"host{_PWSH_ENDING}") or (
        name.endswith(_PWSH_ENDING) and folder.endswith("psreadline")
    )


POWERSHELL = Source(1, _find_powershell, partial(read_history, parse_powershell), _is_powershell)
