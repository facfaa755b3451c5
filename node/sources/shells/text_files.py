"""Reads a history that is a text file, and tells only the entries that may be new.

The archive decides which really are, by the `HistoryFile`. The bookmark merely saves work.
"""

import codecs
import errno
import io
import os
import re
import sys
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec

from memspace.node.sources.events import Bookmark, Event, HistoryFile, Skipped
from memspace.node.sources.kit.lines import open_lines
from memspace.node.sources.kit.values import TooLarge
from memspace.node.sources.shells.alignment import carried_over
from memspace.node.sources.shells.entries import RULES, Entry, as_turn, day_session, digests_of
from memspace.node.sources.source import SourceFile

Parser = Callable[[bytes], Iterable[Entry | Skipped]]
Block = list[Entry | Skipped]

LARGEST_HISTORY = 128 * 2**20
MOST_HISTORY_LINES = 2_000_000
LONGEST_HISTORY_LINE = 2**20
_CHECKED_ENTRIES = 200
"""So many of the last entries must be where they were, for a file to count as appended to."""
_FORMAT = f"{RULES} {sys.byteorder}"
"""Of a bookmark. With any other, the whole file is told again."""
_SETTLED_SECONDS = 2
_BLOCK_BYTES = 2**17
_FEWEST_BETWEEN_BOOKMARKS, _MOST_BOOKMARKS = 2000, 16
"""Each lists all the entries before it."""
_MARKS = {
    "bash": re.compile(rb"^#\d{9,11}\r?$", re.MULTILINE),
    "zsh": re.compile(rb"^: *\d{9,11}:\d+;", re.MULTILINE),
    "fish": re.compile(rb"^- cmd: .*\n +when: ", re.MULTILINE),
}
_NAMES = {"bash": ("bash",), "zsh": ("zsh", "zhistory", ".histfile")}
_HEAD_BYTES = 2**16


class _Seen(msgspec.Struct):
    size: int = 0
    checked_from: int = 0
    """The offset of the first of the entries that are checked."""
    digests: "array[int]" = msgspec.field(default_factory=partial(array, "q"))
    times: "array[int]" = msgspec.field(default_factory=partial(array, "q"))

    @classmethod
    def of(cls, bookmark: bytes | None) -> "_Seen":
        if not bookmark or (fields := msgspec.msgpack.decode(bookmark))[0] != _FORMAT:
            return cls()
        _, size, checked_from, digests, times = fields
        return cls(size, checked_from, array("q", digests), array("q", times))

    def bookmark(self, unread: int = 0) -> Bookmark:
        numbers = memoryview(self.digests), memoryview(self.times)
        fields = _FORMAT, self.size, self.checked_from, *(each.cast("B") for each in numbers)
        return Bookmark(msgspec.msgpack.encode(fields), unread)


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
    seen = _Seen.of(bookmark)
    end = len(data) if settled else data.rfind(b"\n") + 1
    # A file that seems to have grown is parsed from its last known entries on, if those are there.
    guesses = [(seen.checked_from, len(seen.digests) - _CHECKED_ENTRIES)]
    for start, first in [*guesses, (0, 0)] if _may_have_grown(seen, data) else [(0, 0)]:
        listing = _Listing(seen, first)
        is_whole = listing.add(_blocks(parse, data, start, end), settled)
        now = listing.before(len(listing.digests), len(data))
        if _begins_with(now, seen):
            break
    yield from (Skipped(reason, count) for reason, count in listing.skipped.items())
    told = _unseen(seen, now)
    yield HistoryFile(file.path, round(written * 1000), RULES, now.digests, now.times, told)
    if told:  # parsed a second time, so that they are never all in memory
        blocks = _blocks(parse, data, listing.offset_of(told[0]), end)
        entries = (entry for block in blocks for entry in _recorded(block))
        yield from _turns(enumerate(entries, told[0]), told, listing, len(data))
    if not is_whole or end < len(data):
        raise OSError(errno.EAGAIN, "still being written")
    yield now.bookmark()


class _Listing:
    """A file's entries without their text. Those before `first` are taken from the last read."""

    def __init__(self, seen: _Seen, first: int) -> None:
        self.digests, self.times = seen.digests[:first], seen.times[:first]
        self.skipped: Counter[str] = Counter()
        self._first, self._offsets = first, array("q")

    def add(self, blocks: Iterable[Block], settled: bool) -> bool:
        """False if it stopped at an unfinished entry, whose own the lines after it may be."""
        for block in blocks:
            opened = None if settled else _first_unfinished(block)
            entries = _recorded(block[:opened])
            self.digests.extend(digests_of([entry.text for entry in entries]))
            self.times.extend([entry.milliseconds or 0 for entry in entries])
            self._offsets.extend([entry.offset for entry in entries])
            self.skipped.update(item.reason for item in block if isinstance(item, Skipped))
            if opened is not None:
                return False
        return True

    def offset_of(self, position: int) -> int:
        return self._offsets[max(position - self._first, 0)] if self._offsets else 0

    def before(self, position: int, size: int) -> _Seen:
        """As if the file had ended there."""
        digests, times = self.digests, self.times
        if position < len(digests):
            digests, times = digests[:position], times[:position]
        return _Seen(size, self.offset_of(position - _CHECKED_ENTRIES), digests, times)


def _blocks(parse: Parser, data: bytes, start: int, end: int) -> Iterator[Block]:
    """The entries that a block's end may have cut short are parsed again with the next."""
    size = _BLOCK_BYTES
    while start < end:
        stop = data.find(b"\n", start + size, end) + 1 or end
        block = list(parse(data[start:stop]))
        entries = [(at, item) for at, item in enumerate(block) if isinstance(item, Entry)]
        for _, entry in entries:
            entry.offset += start
        if stop == end:
            yield block
            return
        cut = next((n for n, (_, e) in enumerate(entries) if e.unfinished), len(entries) - 1)
        if cut > 0:
            yield block[: entries[cut - 1][0] + 1]
            start, size = entries[cut][1].offset, _BLOCK_BYTES
        else:
            size *= 2


def _first_unfinished(block: Block) -> int | None:
    entries = ((at, item) for at, item in enumerate(block) if isinstance(item, Entry))
    return next((at for at, entry in entries if entry.unfinished and entry.text.strip()), None)


def _recorded(block: Block) -> list[Entry]:
    entries = (item for item in block if isinstance(item, Entry))
    return [entry for entry in entries if entry.text.strip() and not entry.is_off_the_record]


def _turns(
    entries: Iterator[tuple[int, Entry]], told: Sequence[int], listing: _Listing, size: int
) -> Iterator[Event]:
    between_bookmarks = max(len(listing.digests) // _MOST_BOOKMARKS, _FEWEST_BETWEEN_BOOKMARKS)
    for count, wanted in enumerate(told, 1):
        entry = next(entry for position, entry in entries if position == wanted)
        if count % between_bookmarks == 0:
            yield listing.before(wanted, entry.offset).bookmark(size - entry.offset)
        turn = as_turn(entry, f"{wanted}:{listing.digests[wanted]:x}", day_session(entry.time))
        turn.position = wanted
        yield turn


def _contents(path: str) -> tuple[bytes, int]:
    """Without the lines that are too long, and how many those were."""
    data, lines, overlong = io.BytesIO(), 0, 0
    with open_lines(path) as file:
        while chunk := file.read(LONGEST_HISTORY_LINE):
            last_line = chunk.rfind(b"\n") + 1
            rest = file.readline(LONGEST_HISTORY_LINE)
            if len(chunk) - last_line + len(rest) > LONGEST_HISTORY_LINE:
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(LONGEST_HISTORY_LINE)
                chunk, rest, overlong = chunk[:last_line], b"", overlong + 1
            data.write(chunk + rest)
            lines += chunk.count(b"\n") + bool(rest)
            if data.tell() > LARGEST_HISTORY:
                raise TooLarge(f"holds over {LARGEST_HISTORY >> 20} MB of history")
            if lines > MOST_HISTORY_LINES:
                raise TooLarge(f"holds over {MOST_HISTORY_LINES:,} lines of history")
    return data.getvalue().removeprefix(codecs.BOM_UTF8), overlong


def _may_have_grown(seen: _Seen, data: bytes) -> bool:
    """Entries that only repeat each other would seem to be in place after a trim too."""
    checked = zip(seen.digests[-_CHECKED_ENTRIES:], seen.times[-_CHECKED_ENTRIES:], strict=True)
    return len(data) > seen.size and len(seen.digests) > _CHECKED_ENTRIES and len(set(checked)) > 3


def _begins_with(now: _Seen, before: _Seen) -> bool:
    count = len(before.digests)
    return now.digests[:count] == before.digests and now.times[:count] == before.times


def _unseen(before: _Seen, now: _Seen) -> Sequence[int]:
    """The positions of the entries that the last read cannot vouch for."""
    if _begins_with(now, before):
        return range(len(before.digests), len(now.digests))
    carried = carried_over(before.digests.tolist(), now.digests.tolist())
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
