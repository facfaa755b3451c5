"""What comes back, and its JSON. Every answer says who answered."""

import re
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from memspace.origin.origin import Origin
from memspace.origin.record import PartKind, Record, SessionSummary, Status
from memspace.origin.ref import Ref

MAY_BE_MISSING = "records may be missing"
"""Ends the note of a device whose import or index is not done."""
_SAME_TEXT = 30
"""Characters of a snippet that show it to be cut from the title's text."""


class Highlight(Struct, frozen=True):
    start: int
    end: int


class Hit(Struct, kw_only=True):
    ref: Ref
    """Names the matching part, when the query matched one."""
    origin: str
    source: str
    session_id: str
    time: datetime | None = None
    title: str = ""
    snippet: str = ""
    highlights: list[Highlight] = []
    """Where in the snippet the query matched, in characters."""
    kind: PartKind | None = None
    """The kind of part that the snippet is from."""
    path: str | None = None
    """The file that was edited, or that a document's chunk is from."""
    first_line: int | None = None
    last_line: int | None = None
    outdated: bool = False
    """The document has changed since it was indexed."""
    status: Status = "unknown"
    fixed: bool = False
    """It met an error, so its status is `failure`, and then ended it."""
    harmless: bool = False
    """Its status is `failure`, but all that failed was a probe, such as a grep with no match."""
    abandoned: bool = False
    secrets: int = 0
    score: float = 0.0
    weak: bool = False
    """It holds little of the query, and is not close to it by meaning."""

    @property
    def verdict(self) -> str:
        """What people are told of its status."""
        is_failure = self.status == "failure" and not self.harmless
        return "fixed" if self.fixed else "failed" * is_failure

    @property
    def heading(self) -> str:
        """The title, unless the snippet says the same."""
        title, snippet = self.title.strip("…"), self.snippet.strip("…")
        return "" if title in snippet or snippet[:_SAME_TEXT] in title else self.title


class DeviceState(Struct, kw_only=True, omit_defaults=True):
    name: str
    state: Literal["live", "cached", "unreachable", "refused", "skipped"]
    origins: int
    """How many of its origins were read."""
    as_of: datetime | None = None
    """When a `cached` device was last heard from."""
    note: str | None = None
    """Why it did not answer, or what its answer leaves out."""

    @property
    def is_catching_up(self) -> bool:
        """Whether it will have more to tell once its import or its index is done."""
        return MAY_BE_MISSING in (self.note or "")

    def describe(self) -> str:
        text = f"{self.name}: {self.state}"
        if self.as_of:
            text += f" as of {self.as_of.astimezone():%Y-%m-%d %H:%M}"
        if self.origins:
            text += f", {self.origins} origin{'s' * (self.origins != 1)}"
        elif self.state in ("live", "cached"):
            text += ", no origins in scope"
        return f"{text} ({self.note})" if self.note else text


Expansions = dict[str, list[str]]
"""For a word of the query, the others that were also looked for."""


def describe_expansions(expanded: Expansions) -> str:
    """Empty if there are none."""
    told = "; ".join(f"{', '.join(also)} ({word})" for word, also in expanded.items())
    return told and f"Also looked for {told}. Quote a word to match only it."


class Answer(Struct):
    hits: list[Hit]
    devices: list[DeviceState]
    expanded: Expansions = {}


class Sessions(Struct):
    sessions: list[SessionSummary]
    devices: list[DeviceState]


class Origins(Struct):
    origins: list[Origin]
    devices: list[DeviceState]


class Excerpt(Struct):
    records: list[Record]
    session: SessionSummary
    devices: list[DeviceState]


_UNESCAPED_CONTROL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""JSON allows these as they are, but a terminal obeys them."""


def _ref_as_text(value: object) -> str:
    if isinstance(value, Ref):
        return str(value)
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


def as_plain_data(value: object) -> Any:
    """Dicts, lists, strings and numbers, with times in RFC 3339."""
    data = msgspec.to_builtins(value, enc_hook=_ref_as_text)
    _fill_in_parts(data)
    return data


def as_json(value: object) -> str:
    text = msgspec.json.encode(as_plain_data(value)).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNESCAPED_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _fill_in_parts(data: object) -> None:
    """Parts leave out what does not apply to them, but a command always has an exit code."""
    if isinstance(data, list | tuple):
        for item in data:
            _fill_in_parts(item)
    elif isinstance(data, dict):
        if data.get("kind") == "command" and "text" in data:
            data.setdefault("exit_code", None)
            data.setdefault("status", "unknown")
        else:
            for item in data.values():
                _fill_in_parts(item)
