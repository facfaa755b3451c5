"""Sessions that are read whole, and what changed in them since the last read."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import count
from typing import NamedTuple
from zlib import crc32

import msgspec

from memspace.node.sources.events import Bookmark, Event, Rewound, Rewritten, Session, Skipped, Turn
from memspace.node.sources.kit.turn_builder import TurnBuilder
from memspace.node.sources.kit.values import SHAPE_ERRORS, TooLarge

_SHORTEST_RANDOM_ID = 20


def is_random(native_id: str) -> bool:
    """Whether an id is long enough that only a copy of its message would share it."""
    return len(native_id) >= _SHORTEST_RANDOM_ID


class Chat:
    """Collects one session's turns."""

    def __init__(self, session: Session, time: datetime | None = None) -> None:
        self.session = session
        self.time = time
        self.turns: list[TurnBuilder] = []
        self.skipped: Counter[str] = Counter()
        self.incomplete = False
        """Turns may be missing although nobody undid them."""
        self._calls = count()

    def open(self, native_id: str = "", time: datetime | None = None) -> TurnBuilder:
        """Start a turn. One without an id is known by its place."""
        scoped = f"{self.session.id}/{native_id or f'#{len(self.turns)}'}"
        key = native_id if is_random(native_id) else scoped
        self.time = time or self.time
        self.turns.append(TurnBuilder(self.session.id, key, self.time, self.session.cwd))
        return self.turns[-1]

    @property
    def turn(self) -> TurnBuilder:
        return self.turns[-1] if self.turns else self.open()

    def next_call_id(self) -> str:
        """For a call that the tool gave none."""
        return f"#{next(self._calls)}"

    def ask(self, text: str) -> None:
        """What a subagent is asked was typed by no person."""
        if not self.session.parent_id:
            self.turn.say("prompt", text.strip())
        elif text.strip():
            self.turn.tool_call("task", "task", text.strip())

    def unknown(self, value: object, what: str) -> None:
        self.turn.unknown(value)
        self.skipped[f"{what} of an unknown type"] += 1

    def damaged(self, what: str) -> None:
        self.incomplete = True
        self.skipped[f"damaged {what}"] += 1

    def finish(self) -> Iterator[Event]:
        if self.turns:
            yield self.session
        yield from (builder.build() for builder in self.turns)
        yield from (Skipped(reason, count) for reason, count in self.skipped.items())


class Stored(NamedTuple):
    """A session in a store, not yet read."""

    id: str
    stamp: object
    """It differs whenever the session does. Empty if there is no telling."""
    load: Callable[[], Chat | Iterable[Event]]


_FEWEST_BETWEEN_BOOKMARKS = 20
"""Sessions. Each bookmark lists all that were read, so they come ever more seldom."""


class _Entry(msgspec.Struct, array_like=True):
    stamp: int | None = None
    turns: dict[str, int] = {}
    """A checksum of each turn ever read, by its key."""
    undone: set[str] = set()
    billed: dict[str, str] = {}
    """The turn that each model call of a chat was billed to."""
    skipped: dict[str, int] = {}


class Changes:
    """Remembers what a store that rewrites its sessions held, so that a read gives only changes."""

    def __init__(self, bookmark: bytes | None) -> None:
        self._bookmark = bookmark
        self._entries = msgspec.msgpack.decode(bookmark, type=dict[str, _Entry]) if bookmark else {}

    def turns(self) -> Iterator[tuple[str, str]]:
        """The session and key of every turn read so far, even if the store has dropped it."""
        return ((name, key) for name, entry in self._entries.items() for key in entry.turns)

    def read(self, sessions: Iterable[Stored]) -> Iterator[Event]:
        """Read the sessions whose stamp changed. A turn that left its session was undone."""
        if self._bookmark:
            yield Bookmark(self._bookmark)  # it stands if the store proves to be half written
        yield Rewritten()
        unmarked = 0
        for stored in sessions:
            entry = self._entries.setdefault(stored.id, _Entry())
            stamp = _checksum(stored.stamp) if stored.stamp else None
            if stamp is None or stamp != entry.stamp:
                if unmarked >= max(_FEWEST_BETWEEN_BOOKMARKS, len(self._entries) // 8):
                    yield Bookmark(msgspec.msgpack.encode(self._entries), unread=sys.maxsize)
                    unmarked = 0
                entry.stamp, unmarked = stamp, unmarked + 1
                try:
                    yield from _changes(stored, entry)
                except TooLarge as error:
                    entry.skipped = {f"session that {error}": 1}
                except SHAPE_ERRORS:
                    entry.stamp, entry.skipped = None, {"damaged session": 1}  # or half written
            yield from (Skipped(reason, count) for reason, count in entry.skipped.items())
        yield Bookmark(msgspec.msgpack.encode(self._entries))


def all_unread(bookmark: bytes) -> bytes | None:
    """Every session is read again, but the turns that a store has dropped are still known."""
    try:
        entries = msgspec.msgpack.decode(bookmark, type=dict[str, _Entry])
    except msgspec.DecodeError:
        return None
    unread = {
        name: _Entry(turns=dict.fromkeys(entry.turns, -1), billed=entry.billed)
        for name, entry in entries.items()
    }
    return msgspec.msgpack.encode(unread)


def _changes(stored: Stored, entry: _Entry) -> Iterator[Event]:
    events, session_id, complete = stored.load(), stored.id, True
    if isinstance(events, Chat):
        chat = events
        events, session_id, complete = chat.finish(), chat.session.id, not chat.incomplete
        if chat.incomplete and chat.skipped:
            entry.stamp = None  # what is missing may yet be written
        # An undone turn keeps its calls, though the store may now show them beside another.
        for turn in chat.turns:
            key, calls = turn.turn.key, turn.model_calls.items()
            turn.model_calls = {i: c for i, c in calls if entry.billed.setdefault(i, key) == key}
    undone = set(entry.turns if complete else entry.undone)
    skipped: Counter[str] = Counter()
    for event in events:
        if isinstance(event, Turn):
            undone.discard(event.key)
            if (checksum := _checksum(event)) != entry.turns.get(event.key):
                entry.turns[event.key] = checksum
                yield event
        elif isinstance(event, Rewound):
            undone.update(event.keys)
        elif isinstance(event, Skipped):
            skipped[event.reason] += event.count
        else:
            yield event
    yield from (Rewound([key], key in undone, session_id) for key in sorted(undone ^ entry.undone))
    entry.undone, entry.skipped = undone, dict(skipped)


def _checksum(value: object) -> int:
    return crc32(repr(value).encode())
