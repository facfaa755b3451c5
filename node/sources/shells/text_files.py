"""Reads a history that is a text file, and tells only the entries that may be new.

The archive decides which really are, by the `HistoryFile`. The bookmark merely saves work.
"""

import codecs
import errno
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import msgspec

from memspace.node.sources.events import Bookmark, Event, HistoryFile, Skipped
from memspace.node.sources.kit.lines import open_lines
from memspace.node.sources.kit.values import TooLarge
from memspace.node.sources.shells.alignment import carried_over
from memspace.node.sources.shells.entries import RULES, Entry, as_turn, day_session, digests_of
from memspace.node.sources.source import SourceFile

Parser = Callable[[bytes], Iterable[Entry | Skipped]]

LARGEST_HISTORY = 128 * 2**20
MOST_HISTORY_LINES = 2_000_000
LONGEST_HISTORY_LINE = 2**20
_CHECKED_ENTRIES = 200
"""So many of the last entries must be where they were, for a file to count as appended to."""
_SETTLED_SECONDS = 2
_MARKS = {
    "bash": re.compile(rb"^#\d{9,11}\r?$", re.MULTILINE),
    "zsh": re.compile(rb"^: *\d{9,11}:\d+;", re.MULTILINE),
    "fish": re.compile(rb"^- cmd: .*\n +when: ", re.MULTILINE),
}
_NAMES = {"bash": ("bash",), "zsh": ("zsh", "zhistory", ".histfile")}
_HEAD_BYTES = 2**16


class _Seen(msgspec.Struct, array_like=True):
    rules: str = RULES
    size: int = 0
    checked_from: int = 0
    """The offset of the first of the entries that are checked."""
    digests: list[int] = []
    times: list[int | None] = []


def history_files(root: Path, *names: str) -> Iterator[SourceFile]:
    """The file itself, or those of the names that a folder holds. Links count once."""
    for path in (root, *(root / name for name in names)):
        if os.path.isfile(path):
            yield SourceFile(os.path.realpath(path))


def read_history(parse: Parser, file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    data, overlong = _contents(file.path)
    if overlong:
        yield Skipped(f"line over {LONGEST_HISTORY_LINE >> 20} MB", overlong)
    written = os.stat(file.path).st_mtime
    settled = abs(time.time() - written) > _SETTLED_SECONDS
    seen = msgspec.msgpack.decode(bookmark, type=_Seen) if bookmark else _Seen()
    seen = seen if seen.rules == RULES else _Seen()
    whole_lines = len(data) if settled else data.rfind(b"\n") + 1
    # A file that seems to have grown is parsed from its last known entries on, if those are there.
    guesses = [(seen.checked_from, len(seen.digests) - _CHECKED_ENTRIES)]
    for start, first in [*guesses, (0, 0)] if _may_have_grown(seen, data) else [(0, 0)]:
        items = list(parse(data[start:whole_lines]))
        parsed = [item for item in items if isinstance(item, Entry) and item.text.strip()]
        ready = parsed if settled else list(takewhile(lambda e: not e.unfinished, parsed))
        # Left out only now, since an unfinished one must hold back the lines that may be its own.
        entries = [entry for entry in ready if not entry.is_off_the_record]
        now = _Seen(
            size=len(data),
            checked_from=start + entries[-_CHECKED_ENTRIES:][0].offset if entries else 0,
            digests=seen.digests[:first] + digests_of([entry.text for entry in entries]),
            times=seen.times[:first] + [entry.milliseconds for entry in entries],
        )
        if _begins_with(now, seen):
            break
    yield from (item for item in items if isinstance(item, Skipped))
    told = _unseen(seen, now)
    yield HistoryFile(file.path, round(written * 1000), RULES, now.digests, now.times, told)
    for position in told:
        entry = entries[position - first]
        key = f"{position}:{now.digests[position]:x}"
        turn = as_turn(entry, key, session_id=day_session(entry.time))
        turn.position = position
        yield turn
    if len(ready) < len(parsed) or whole_lines < len(data):
        raise OSError(errno.EAGAIN, "still being written")
    yield Bookmark(msgspec.msgpack.encode(now))


def _contents(path: str) -> tuple[bytes, int]:
    """Without the lines that are too long, and how many those were."""
    data, lines, overlong = bytearray(), 0, 0
    with open_lines(path) as file:
        while chunk := file.read(LONGEST_HISTORY_LINE):
            last_line = chunk.rfind(b"\n") + 1
            rest = file.readline(LONGEST_HISTORY_LINE)
            if len(chunk) - last_line + len(rest) > LONGEST_HISTORY_LINE:
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(LONGEST_HISTORY_LINE)
                chunk, rest, overlong = chunk[:last_line], b"", overlong + 1
            data += chunk + rest
            lines += chunk.count(b"\n") + bool(rest)
            if len(data) > LARGEST_HISTORY:
                raise TooLarge(f"holds over {LARGEST_HISTORY >> 20} MB of history")
            if lines > MOST_HISTORY_LINES:
                raise TooLarge(f"holds over {MOST_HISTORY_LINES:,} lines of history")
    return bytes(data).removeprefix(codecs.BOM_UTF8), overlong


def _may_have_grown(seen: _Seen, data: bytes) -> bool:
    """Entries that only repeat each other would seem to be in place after a trim too."""
    checked = zip(seen.digests[-_CHECKED_ENTRIES:], seen.times[-_CHECKED_ENTRIES:], strict=True)
    return len(data) > seen.size and len(seen.digests) > _CHECKED_ENTRIES and len(set(checked)) > 3


def _begins_with(now: _Seen, before: _Seen) -> bool:
    count = len(before.digests)
    return now.digests[:count] == before.digests and now.times[:count] == before.times


def _unseen(before: _Seen, now: _Seen) -> list[int]:
    """The positions of the entries that the last read cannot vouch for."""
    if _begins_with(now, before):
        return list(range(len(before.digests), len(now.digests)))
    carried = carried_over(before.digests, now.digests)
    entries = list(zip(now.digests, now.times, strict=True))
    more = Counter(entries[:carried]) - Counter(zip(before.digests, before.times, strict=True))
    return [place for place, entry in enumerate(entries) if place >= carried or entry in more]


def shell_of(path: str, head: bytes) -> str | None:
    """By the file's first line, else its name, else any line: appending seldom changes that."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    name = os.path.basename(path).lower()
    named = "hist" in name and not name.endswith((".json", ".jsonl", ".db", ".sqlite3"))
    shells = (
        *(shell for shell, mark in _MARKS.items() if mark.match(head)),
        *(shell for shell, hints in _NAMES.items() if named and any(h in name for h in hints)),
        *(shell for shell, mark in _MARKS.items() if b"\0" not in head and mark.search(head)),
    )
    return shells[0] if shells else None


def files_of(shell: str, root: Path, *names: str) -> Iterator[SourceFile]:
    """bash and zsh both go by `HISTFILE`, but the file is only one shell's."""
    histfile = os.environ.get("HISTFILE")
    shared = histfile and os.path.realpath(os.path.expanduser(histfile))
    for file in history_files(root, *names):
        if file.path != shared or _owner(file.path) == shell:
            yield file


def _owner(path: str) -> str:
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:  # reading it will fail too, and that is counted
        head = b""
    login_shell = os.path.basename(os.environ.get("SHELL", ""))
    return shell_of(path, head) or ("zsh" if "zsh" in login_shell else "bash")
