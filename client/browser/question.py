"""What the search box and the filters ask for."""

from typing import Any, NamedTuple

from msgspec import Struct

from memspace.client.api.sets import STARRED
from memspace.client.memory import Memory
from memspace.origin.answer import DeviceState, Hit
from memspace.origin.record import SessionSummary

PAGE = 20

Row = Hit | SessionSummary


class Found(NamedTuple):
    rows: list[Row]
    devices: list[DeviceState]


class Question(Struct, frozen=True, kw_only=True):
    text: str = ""
    origin: str = ""
    """`desk/orders` or `desk/*`."""
    source: str = ""
    status: str = ""
    since: str = ""
    here: bool = False
    starred: bool = False
    limit: int = PAGE

    @property
    def lists_sessions(self) -> bool:
        return not (self.text or self.starred)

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

    def ask(self, memory: Memory) -> Found:
        options: dict[str, Any] = self.scope | {"status": self.status or None, "limit": self.limit}
        if self.lists_sessions:
            listed = memory.sessions(**options)
            return Found([*listed.sessions], listed.devices)
        if self.starred:
            options["within"] = memory.sets.get(STARRED)
            if not options["within"]:
                return Found([], [])
        answer = memory.search(self.text, **options)
        return Found([*answer.hits], answer.devices)
