"""What is asked: the same values go to the local archive and to every mount."""

from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, Protocol

from msgspec import Struct

from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line
from memspace.origin.record import PartKind, Status
from memspace.origin.ref import Ref

MOST_HITS = 1000
LONGEST_QUERY = 20_000
LONGEST_REGEX = 2000
MOST_NAMED = 5000

Sort = Literal["relevance", "newest", "oldest"]


class Query(Struct, frozen=True, kw_only=True):
    text: str = ""
    """Plain text, never syntax, except that balanced quotes make a required phrase."""
    sources: tuple[str, ...] = ()
    kinds: tuple[PartKind, ...] = ()
    """The kinds of part in which the text and the regex may match; none means all."""
    titles: bool = False
    """They may match in the record's and the session's title; with no kinds, only there."""
    exclude: tuple[str, ...] = ()
    """Words or phrases that a record must not hold."""
    within: tuple[Ref, ...] = ()
    """Only these sessions and records, if any are given."""
    status: Status | None = None
    exit_code: int | None = None
    min_duration_ms: int | None = None
    """Of its longest command."""
    since: datetime | None = None
    until: datetime | None = None
    regex: str | None = None
    sort: Sort = "relevance"
    limit: int = 10
    semantic: bool = False
    """Also match by meaning, on the devices that have vectors."""
    without_sessions: tuple[str, ...] = ()
    """Their keys."""

    @property
    def has_text(self) -> bool:
        return bool(self.text or self.regex or self.exclude)

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MOST_HITS:
            raise BadInput(f"The limit must be from 1 to {MOST_HITS}, not {self.limit}.")
        if len(self.text) + sum(map(len, self.exclude)) > LONGEST_QUERY:
            raise BadInput(
                f"The query is over {LONGEST_QUERY} characters. Search for a part of it."
            )
        if len(self.within) + len(self.without_sessions) > MOST_NAMED:
            raise BadInput(f"A search can name at most {MOST_NAMED} refs. Use a smaller set.")
        if len(self.regex or "") > LONGEST_REGEX:
            raise BadInput(f"The regex is over {LONGEST_REGEX} characters. Use a shorter one.")


class Selection(Struct, frozen=True, kw_only=True):
    """Which of a device's workspaces to read, by id. It can only narrow what was granted."""

    everything: bool = False
    workspaces: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def covers(self, workspace_id: str) -> bool:
        chosen = self.everything or workspace_id in self.workspaces
        return chosen and workspace_id not in self.without


EVERYTHING = Selection(everything=True)


class Pattern(Protocol):
    def search(self, text: str, /) -> Any: ...


@lru_cache(maxsize=256)
def compile_regex(pattern: str) -> Pattern:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled: Pattern = re2.compile(f"(?m){pattern}", options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if type(error.args[0]) is bytes else error
        raise BadInput(
            f"{pattern[:80]!r} is not a valid regex "
            f"({one_line(str(reason).replace('(?m)', ''), 120)}). "
            "Use RE2 syntax, which has no look-around or back-references."
        ) from None
    return compiled
