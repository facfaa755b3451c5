"""A record as a hit, with the snippet around its matches."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from memspace.node.index.contents import Passage
from memspace.origin.answer import Highlight, Hit
from memspace.origin.record import Part, Record

WIDTH = 240
_LEAD = 60
_MOST_ANCHORS = 40
_SPACE = re.compile(r"\s+")
Mark = tuple[int, int, int]
"""The start and end of a match, and which term it is."""
Shown = tuple[Passage, list[Mark], int]
"""The passage that a snippet is cut from, its matches, and where they are densest."""


def outline_of(record: Record) -> Hit:
    """What ranking needs of a hit. Only those that are kept are worth a snippet."""
    return Hit(
        ref=record.ref,
        origin=record.ref.origin,
        source=record.source,
        session_id=record.session_id,
        time=record.time,
        title=record.title,
        status=record.status,
        abandoned=record.abandoned,
        secrets=record.secrets,
    )


def complete(hit: Hit, record: Record, shown: Shown, names_part: bool) -> None:
    passage, marks, anchor = shown
    part = record.parts[(passage.part or 1) - 1] if record.parts else Part("summary", "")
    if names_part or marks:
        hit.ref = record.ref.at(record.ref.number, passage.part)
    hit.snippet, hit.highlights = _snippet(passage.text, marks, anchor)
    hit.kind, hit.path = passage.kind, part.path
    hit.first_line, hit.last_line = part.first_line, part.last_line


def _snippet(text: str, marks: Sequence[Mark], anchor: int) -> tuple[str, list[Highlight]]:
    start = _word_start(text, anchor) if len(text) > WIDTH else 0
    end = _word_end(text, start + WIDTH)
    snippet, highlights, place = "…" if start else "", [], start
    for left, right, _ in marks:
        if left >= end:
            break
        if right > place:
            left, right = max(left, place), min(right, end + _LEAD)
            snippet = (snippet + _squeezed(text[place:left])).lstrip()
            match = _squeezed(text[left:right])
            highlights.append(Highlight(len(snippet), len(snippet) + len(match)))
            snippet += match
            place = right
    rest = _squeezed(text[place:end]).rstrip()
    snippet += rest if snippet else rest.lstrip()
    return snippet + "…" * (max(end, place) < len(text)), highlights


def _squeezed(text: str) -> str:
    """Each run of white space as one space, those at the ends too."""
    return " ".join(f"|{text}|".split())[1:-1]


def densest(marks: Sequence[Mark]) -> int:
    """The start of the stretch that holds the most different terms."""
    terms = [term for _, _, term in marks]
    best, most, possible = 0, 0, len(set(terms))
    for first in range(0, len(marks), max(1, len(marks) // _MOST_ANCHORS)):
        start = marks[first][0]
        variety = len(set(terms[first : bisect_left(marks, (start + WIDTH - _LEAD,))]))
        if variety > most:
            best, most = start, variety
        if most == possible:
            break
    return best


def _word_start(text: str, anchor: int) -> int:
    if anchor <= _LEAD:
        return 0
    line = text.rfind("\n", anchor - _LEAD, anchor)
    space = _SPACE.search(text, max(line, anchor - _LEAD), anchor)
    return space.end() if space else anchor - _LEAD


def _word_end(text: str, end: int) -> int:
    space = _SPACE.search(text, end, end + 30)
    return space.start() if space else len(text) if end + 30 >= len(text) else end
