"""Turns what a caller wrote into a checked Query, before any device is asked."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, get_args

from memspace.origin.errors import BadInput
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Query, Sort, compile_regex
from memspace.origin.record import PartKind, Status
from memspace.origin.ref import Ref, is_source_name
from memspace.origin.times import horizon, parse_duration, parse_time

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
