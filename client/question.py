"""What a search box and its filters ask, in the terminal and on the page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from memspace.client.api.sets import STARRED
from memspace.client.memory import Memory
from memspace.origin.answer import DeviceState, Hit
from memspace.origin.record import SessionSummary

PAGE = 20
STATUSES = {"": "any status", "failure": "failed", "success": "succeeded"}
TIMES = {
    "": "any time",
    "1h": "last hour",
    "today": "today",
    "7d": "last 7 days",
    "30d": "last 30 days",
    "1y": "last year",
}

Row = Hit | SessionSummary


class Question(Struct, frozen=True, kw_only=True):
    """What the search box and the filters ask for."""

    text: str = ""
    origin: str = ""
    """`desk/orders` or `desk/*`."""
    source: str = ""
    kind: str = ""
    status: str = ""
    since: str = ""
    here: bool = False
    starred: bool = False
    limit: int = PAGE

    @property
    def lists_sessions(self) -> bool:
        return not (self.text or self.starred or self.kind)

    @property
    def is_filtered(self) -> bool:
        return self != Question(text=self.text, limit=self.limit)

    @property
    def scope(self) -> dict[str, Any]:
        """The filters that a search, a listing and a usage report all take."""
        return {
            "origins": self.origin or (),
            "here": self.here,
            "sources": self.source or (),
            "since": self.since or None,
        }

    def ask(self, memory: Memory) -> "Outcome":
        options: dict[str, Any] = self.scope | {"status": self.status or None, "limit": self.limit}
        if self.lists_sessions:
            listed = memory.sessions(**options)
            return Outcome(self, listed.sessions, listed.devices)
        if self.starred:
            options["within"] = memory.sets.get(STARRED)
            if not options["within"]:
                return Outcome(self)
        answer = memory.search(self.text, kinds=self.kind or (), **options)
        also = [*dict.fromkeys(word for words in answer.expanded.values() for word in words)]
        return Outcome(self, answer.hits, answer.devices, also=also)


class Outcome(NamedTuple):
    question: Question
    rows: Sequence[Row] = ()
    devices: Sequence[DeviceState] = ()
    complete: bool = True
    """False while other devices have yet to answer."""
    problem: str = ""
    also: Sequence[str] = ()
    """The other words that were looked for."""
