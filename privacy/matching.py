"""Turns the matches of one rule into spans: finds each value and judges it."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from memspace.privacy import names, values
from memspace.privacy.rule import Need, Rule, compiled
from memspace.privacy.spans import Span
from memspace.privacy.surroundings import LONGEST_NAME, Place

# Matched against the reversed text in front of a name's secret word.
_NAME_START = re.compile(rb"([\w.-]*)(?: ([A-Za-z]+))?")
_PORT_AND_SETTINGS = re.compile(r"\d{2,5}[;?][A-Za-z]{3,}=")  # an @ among them ends no password
_LONGEST_ROW = 2000
_NO_HEADER = re.compile(rb"[(={;:]|[|\t,] *\d")  # code, or a row of data
_GAP = re.compile(rb"(?<= ) (?=\S)")  # the last of the spaces between aligned columns

# These use `re` for its look-ahead and low cost per call. None can backtrack beyond a few
# characters, and each call is bounded by a window.
_OPENING = re.compile(rb"""(?:[bruNL@]|\$(?='))?(\\*)("{3}|["'`]|&quot;)|(\xe2\x80[\x98\x9c])""")
_BARE_END = re.compile(
    rb"""[\s"`]|\\+["']|'(?![\w!#$%*@^])|</|\xe2\x80|\xe3\x80|\xef\xbc|&quot;|%26\w{1,30}%3D"""
    rb"""|(?:&amp;|[&;,])(?:[a-z_][a-z_-]{0,30}|(?:[A-Z][a-z]{1,15} ?){1,4}|[A-Z][A-Z_]{2,30})="""
    rb"""|,[a-z]{2,20}(?:\.[A-Za-z]{2,30}){1,4}="""
)
_QUERY_END = re.compile(rb"""[\s"'`&#<>)\\]""")
_CLOSERS = {ord(")"): b"(", ord("]"): b"[", ord("}"): b"{", ord(">"): b"<"}


class Word(NamedTuple):
    start: int
    end: int
    quoted: bool


def apply_rule(rule: Rule, data: bytes, start: int, end: int) -> Iterator[Span]:
    if rule.column:
        yield from _columns(rule, data)
    elif rule.within:
        for region in compiled(rule.within).finditer(data, start, end):
            yield from _matches(rule, data, *region.span(region.re.groups))
    else:
        yield from _matches(rule, data, start, end)


def _matches(rule: Rule, data: bytes, start: int, end: int) -> Iterator[Span]:
    pattern, groups = compiled(rule.pattern), _groups(rule.pattern)
    while start < end and (match := pattern.search(data, start, end)):
        start = match.end()
        if span := _judge(rule, data, match, groups):
            yield span
            start = max(start, span.end)


def _judge(rule: Rule, data: bytes, match: Any, groups: dict[str, int]) -> Span | None:
    kind, need, name = rule.kind, rule.need, (0, 0)
    if "name" in groups:
        name, meaning = _read_name(data, *match.span(groups["name"]))
        if meaning is None:
            return None
        kind, need = meaning[0], max(need, meaning[1])
    in_query = "name" in groups and data[name[0] - 1 : name[0]] in (b"?", b"&")
    if "value" in groups:
        start, end = match.span(groups["value"])
        word = Word(start, end, quoted=True)
    else:
        start = match.start(groups["next"]) if "next" in groups else -1
        start = match.end() if start < 0 else start
        word = _read_word(data, start, start + values.JUDGED_LENGTH, in_query=in_query)
    value = _sample(data, word.start, word.end)
    place = Place.of(data, name, (word.start, word.end), value, quoted=word.quoted)
    if "prefix" in groups:
        prefix = _sample(data, *match.span(groups["prefix"]))
        if not values.is_unknown_token(prefix, value[len(prefix) :], is_id=place.is_called_an_id()):
            return None
    if kind == "url-password" and _PORT_AND_SETTINGS.match(value):
        return None
    if in_query and need > Need.TOKEN:
        need = Need.TOKEN
    may_be_code = not in_query and place.may_be_code()
    if not values.satisfies(value, need, may_be_code=may_be_code) or place.explains_value(need):
        return None
    if "value" not in groups and word.end >= start + values.JUDGED_LENGTH:
        word = _read_word(data, word.start, len(data), in_query=in_query)
    return Span(word.start, word.end, kind)


def _columns(rule: Rule, data: bytes) -> Iterator[Span]:
    done = table = 0
    for match in compiled(rule.pattern).finditer(data):
        start, end = match.span(1)
        # A heading among the rows that were just read is a cell; rereading them is quadratic.
        if table < start < done:
            continue
        if meaning := _read_name(data, start, end)[1]:
            kind, need = meaning[0], max(rule.need, meaning[1])
            for row, (first, last) in enumerate(_cells_under(data, start)):
                table, done = table if row else data.find(b"\n", end), last
                if values.satisfies(_sample(data, first, last), need, may_be_code=True):
                    yield Span(first, last, kind)


@cache
def _groups(pattern: str) -> dict[str, int]:
    return {name.decode(): index for name, index in compiled(pattern).groupindex.items()}


def _sample(data: bytes, start: int, end: int) -> str:
    return data[start : min(end, start + values.JUDGED_LENGTH)].decode("utf-8", "replace")


def _read_name(data: bytes, start: int, end: int) -> tuple[tuple[int, int], names.Meaning | None]:
    """The whole name around a secret word, and what it means."""
    front = _NAME_START.match(data[max(start - LONGEST_NAME, 0) : start][::-1])
    assert front
    start -= len(front[1])
    before = (front[2] or b"")[::-1].decode()
    return (start, end), names.classify(before, _sample(data, start, end))


def _read_word(data: bytes, start: int, limit: int, *, in_query: bool = False) -> Word:
    """The word at `start`, without its quotes or the punctuation after it, cut off at `limit`."""
    limit = min(limit, len(data))
    if opening := _OPENING.match(data, start, limit):
        start = opening.end()
        closing = b"\xe2\x80" if opening[3] else opening[1] + opening[2]
        if (end := _closing_quote(data, closing, start, limit)) >= 0:
            return Word(start, end, quoted=True)
    stop = (_QUERY_END if in_query else _BARE_END).search(data, start, limit)
    end = stop.start() if stop else limit
    return Word(start, end if end == limit < len(data) else _trim(data, start, end), quoted=False)


def _closing_quote(data: bytes, quote: bytes, start: int, limit: int) -> int:
    end = data.find(quote, start, limit)
    while end > start and data[end - 1] == ord("\\") != data[end - 2]:
        end = data.find(quote, end + 1, limit)
    return -1 if end < 0 or data.find(b"\n", start, end) >= 0 else end


def _trim(data: bytes, start: int, end: int) -> int:
    for _ in range(4):
        last = data[end - 1] if end > start else 0
        if last in b",;.:\\" or (last in _CLOSERS and data.find(_CLOSERS[last], start, end) < 0):
            end -= 1
    return end


def _cells_under(data: bytes, heading: int) -> Iterator[tuple[int, int]]:
    """The cell of each following row that lies in the column of the heading at this offset."""
    start = data.rfind(b"\n", max(heading - _LONGEST_ROW, 0), heading) + 1
    end = data.find(b"\n", heading, start + _LONGEST_ROW)
    if end < 0:
        return
    if (opening := data.rfind(b'":"', start, heading)) >= 0:  # the table is in a JSON string
        start = opening + 3
    header = data[start:end]
    delimiter = max((b"|", b"\t", b","), key=header.count)
    is_aligned = delimiter not in header and header.isupper()
    if _NO_HEADER.search(header) or not (is_aligned or delimiter in header):
        return
    split = _GAP.split if is_aligned else partial(bytes.split, sep=delimiter)
    column, width = len(split(data[start : heading + 1])) - 1, len(split(header))
    while end < len(data):
        start = end + 1
        end = data.find(b"\n", start)
        end = len(data) if end < 0 else end
        row = data[start:end]
        if row.strip() and not row.strip(b"-+=|: \r"):
            continue
        cells = split(row)
        if len(cells) != width or width < 2:
            return
        value = cells[column].strip(b" \r\"'`")
        first = start + sum(map(len, cells[:column])) + column + cells[column].find(value)
        yield first, first + len(value)
