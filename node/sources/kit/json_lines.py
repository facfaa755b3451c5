"""Feeds a JSON Lines file to a pure parser, resuming at the open turn when the file merely grew."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import IO, NamedTuple, Protocol

import msgspec

from memspace.node.sources.events import Bookmark, Event, Rewritten, Skipped
from memspace.node.sources.kit.lines import LONGEST_LINE, open_lines, sized_lines
from memspace.node.sources.kit.values import SHAPE_ERRORS, Fields, Json, TooLarge, decode_json

_SAMPLE = 4096
_BOOKMARK_BYTES = 4 * 2**20
_NO_MEMORY = "line too large for the memory available"


class Checkpoint(msgspec.Struct):
    """A new parser, made from `state` and fed from the current line on, would go on the same.

    The state is stored outside the archive's records, so it holds ids and no transcript text.
    """

    state: Json


class NeedsHistory(Exception):
    """Raised by a resumed parser at a line about something before its checkpoint."""


class LineParser(Protocol):
    def feed(self, line: Json) -> Iterable[Event | Checkpoint]:
        """Take one line, and tell what it completed."""

    def finish(self) -> Iterable[Event | Checkpoint]:
        """Tell what is still open at the end of the file."""


MakeParser = Callable[[Json | None], LineParser]


class Callbacks(NamedTuple):
    """A `LineParser` that keeps no state of its own."""

    take: Callable[[Fields], Iterable[Event | Checkpoint] | None]
    end: Callable[[], Iterable[Event]] = tuple

    def feed(self, line: Json) -> Iterable[Event | Checkpoint]:
        return self.take(Fields(line)) or ()

    def finish(self) -> Iterable[Event]:
        return self.end()

    def read(self, path: str, bookmark: bytes | None = None) -> Iterator[Event]:
        return read_json_lines(path, bookmark, lambda _: self)


class _Place(msgspec.Struct):
    offset: int = 0
    state: Json | None = None
    skipped: dict[str, int] = {}
    end: int = 0
    digest: bytes = b""


def read_json_lines(path: str, bookmark: bytes | None, make_parser: MakeParser) -> Iterator[Event]:
    with open_lines(path) as file:
        place = _Place()
        if bookmark and file.seekable():
            last = msgspec.msgpack.decode(bookmark, type=_Place)
            if _digest(file, last.end) != last.digest:
                yield Rewritten()
            elif file.seek(0, io.SEEK_END) > last.end:
                place = last
        try:
            yield from _read_from(file, place, make_parser)
        except NeedsHistory:
            yield from _read_from(file, _Place(), make_parser)


def _read_from(file: IO[bytes], place: _Place, make_parser: MakeParser) -> Iterator[Event]:
    parser = make_parser(place.state)
    skipped = Counter(place.skipped)
    offset = file.seek(place.offset) if file.seekable() else 0
    marked = offset
    for text, size in sized_lines(file):
        line = _decode(text, skipped)
        if line is not None:
            try:
                events = list(parser.feed(line))
            except SHAPE_ERRORS:
                events = [Skipped("line of an unexpected shape")]
            except MemoryError:
                events = [Skipped(_NO_MEMORY)]
            before = dict(skipped) if events else {}
            for event in events:
                if isinstance(event, Checkpoint):
                    place = _Place(offset, event.state, before)
                elif isinstance(event, Skipped):
                    skipped[event.reason] += event.count
                else:
                    yield event
        offset += size
        if place.offset - marked > _BOOKMARK_BYTES and file.seekable():
            marked = place.end = place.offset
            place.digest = _digest(file, marked)
            unread = os.fstat(file.fileno()).st_size - marked
            yield Bookmark(msgspec.msgpack.encode(place), max(unread, 1))
            file.seek(offset)
    yield from (event for event in parser.finish() if not isinstance(event, Checkpoint))
    yield from (Skipped(reason, count) for reason, count in skipped.items())
    if file.seekable():
        place.end, place.digest = offset, _digest(file, offset)
        yield Bookmark(msgspec.msgpack.encode(place))


def _decode(text: bytes | None, skipped: Counter[str]) -> Json | None:
    if text is None:
        skipped[f"line over {LONGEST_LINE >> 20} MB"] += 1
        return None
    if text.startswith(b"\0"):  # what a crash leaves; the next write may follow on the same line
        skipped["damaged line"] += 1
        text = text.lstrip(b"\0")
    try:
        line = decode_json(text)
    except (TooLarge, MemoryError) as error:
        skipped[f"line that {error}" if isinstance(error, TooLarge) else _NO_MEMORY] += 1
        return None
    except ValueError:
        line = None
    if isinstance(line, dict):
        return line
    if text.endswith(b"\n") and text.strip(b"\xef\xbb\xbf \t\r\n"):  # else blank, or half written
        skipped["damaged line"] += 1
    return None


def _digest(file: IO[bytes], end: int) -> bytes:
    """Enough of the bytes before `end` to tell an append from a rewrite."""
    digest = sha256()
    for start in (0, max(0, end - _SAMPLE)):
        file.seek(start)
        digest.update(file.read(min(_SAMPLE, end)))
    return digest.digest()[:16]
