"""What is asked, checked before any device is: the same values go to the archive and each mount."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, Protocol, get_args

from msgspec import Struct

from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line, whole_characters
from memspace.origin.record import PartKind, Status
from memspace.origin.ref import Ref, is_source_name
from memspace.origin.times import horizon, parse_duration, parse_time

MOST_HITS = 1000
LONGEST_QUERY = 20_000
LONGEST_REGEX = 2000
MOST_NAMED = 5000
MOST_FORMS = 64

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
    expand: bool = False
    """Also look for what the text's unquoted words may mean."""
    forms: tuple[str, ...] = ()
    """The asker's own forms of those words, each group with commas between."""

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
        if len(self.forms) > MOST_FORMS:
            raise BadInput(f"A query can have at most {MOST_FORMS} groups of forms. Use fewer.")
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


Time = str | datetime | None
"""A moment, or words for one: `2h`, `yesterday`, `2026-05-01`."""
Names = str | Iterable[str]
"""One name, or several."""


def names(value: Names) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def session_keys(refs: Names) -> tuple[str, ...]:
    return tuple(Ref.parse(ref).session for ref in names(refs))


def build_query(
    text: str = "",
    sources: Names = (),
    kinds: Names = (),
    status: str | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    regex: str | None = None,
    limit: int = 10,
    *,
    exclude: Names = (),
    within: Iterable[Ref] = (),
    exit_code: int | None = None,
    min_duration: str | timedelta | None = None,
    sort: str = "relevance",
) -> Query:
    duration = parse_duration(min_duration) if isinstance(min_duration, str) else min_duration
    kinds = names(kinds)
    start = parse_time(since) if since else None
    end = parse_time(until, end=True) if until else None
    if start and end and start > end:
        raise BadInput(f"Nothing can be after {since} and before {until}. Swap the two times.")
    if start and not end and start <= horizon():  # or a wrong clock's work is "today's" for years
        end = horizon()
    query = Query(
        text=whole_characters(text),
        sources=tuple(map(_source, names(sources))),
        kinds=tuple(one_of(kind, PartKind, "kind of part") for kind in kinds if kind != "title"),
        titles="title" in kinds,
        exclude=tuple(map(whole_characters, names(exclude))),
        # Their origins may be a third device's, whose names are no business of the one asked.
        within=tuple(Ref("", "", ref.source, ref.session, ref.number) for ref in within),
        exit_code=exit_code,
        min_duration_ms=None if duration is None else round(duration.total_seconds() * 1000),
        sort=one_of(sort, Sort, "way to sort"),
        status=one_of(status, Status, "status") if status else None,
        since=start,
        until=end,
        regex=regex or None,
        limit=limit,
    )
    if query.regex:
        compile_regex(query.regex)
    return query


def _source(name: str) -> str:
    if not is_source_name(name.lower()):
        raise BadInput(f"{name[:80]!r} is not a source's name. `memspace status` lists them.")
    return name.lower()


def one_of(value: str, choices: object, noun: str) -> Any:
    if value not in get_args(choices):
        raise BadInput(f"{value[:80]!r} is not a {noun}. Use {', '.join(get_args(choices))}.")
    return value
