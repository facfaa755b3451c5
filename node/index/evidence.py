"""Reads a record that the index offers: whether it matches, and the evidence to rank it by."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from memspace.node.archive.titles import is_stub
from memspace.node.index import contents, matching
from memspace.node.index.contents import Passage, field_lengths, passages
from memspace.node.index.hits import WIDTH, Shown, densest, outline_of
from memspace.node.index.matching import Place, Unwanted, required_literals
from memspace.node.index.words import (
    SearchTerm,
    opens_question,
    readable,
    verbatim_lines,
    without_masks,
)
from memspace.origin.query import Pattern, Query, compile_regex
from memspace.origin.ranking import FIELD_WEIGHTS, FIELDS, TELLING
from memspace.origin.reach import Candidate
from memspace.origin.record import Record

_LONGEST_GAP = 6
"""Characters between neighbours: room for " the " or " of a "."""
_APART = matching.WALL * (_LONGEST_GAP + 1)
_TELLING = {FIELDS.index(field) for field in TELLING}
_FILES = contents.FIELD_OF["edit"]
"""In which, over thousands of lines, any two words meet."""
_ECHO = 0.5
_ASKING = re.compile(r"(?:[^.!?\n\0]|\.\w){0,200}[?？]")
"""The rest of a sentence that is a question."""


class Examiner:
    def __init__(self, query: Query, terms: Sequence[SearchTerm], weights: Sequence[float]) -> None:
        self._kinds = query.kinds
        self._titles = query.titles
        self._only_lists = not (query.text or query.regex or query.within or query.sources)
        self._terms = terms
        self._forms = [(number, form) for number, term in enumerate(terms) for form in term.forms]
        self._required = {number for number, term in enumerate(terms) if term.required}
        self._weights = weights
        self._lines = verbatim_lines(query.text)
        self._is_question = opens_question(query.text) or query.text.rstrip().endswith(("?", "？"))
        self._regex = compile_regex(query.regex) if query.regex else None
        self._literals = required_literals(query.text, bool(terms))
        self._unwanted = Unwanted(query.exclude) if query.exclude else None

    def examine(
        self, record: Record, near: Passage | None = None
    ) -> tuple[Candidate, Shown] | None:
        """None if the record does not match after all. `near` matches by its meaning."""
        found = passages(record)
        if self._unwanted and self._unwanted.rule_out(found):
            return None
        if self._only_lists and is_stub(record.title, [part.kind for part in record.parts]):
            return None
        eligible = self._eligible(record, found)
        candidate = Candidate(hit=outline_of(record), identity=record.identity)
        shown: Shown | None = (eligible[0], [], 0) if eligible else None
        if self._terms:
            shown = self._count_terms(record, eligible, candidate)
            if shown is None and near and not self._required:
                shown = near, [], 0
        if shown and self._literals:  # all must be there, and the first is shown
            places = [_first_match(literal, eligible) for literal in self._literals]
            shown = (shown if self._terms else places[0]) if all(places) else None
        if shown and self._regex:
            by_regex = _first_match(self._regex, dict.fromkeys([shown[0], *eligible]))
            shown = by_regex and (shown if self._terms and by_regex[0] is shown[0] else by_regex)
        if shown is None:
            return None
        candidate.lengths = field_lengths(found) if self._terms else []
        return candidate, shown

    def _eligible(self, record: Record, found: list[Passage]) -> list[Passage]:
        if not self._kinds and not self._titles:
            return found
        eligible = [passage for passage in found if passage.kind in self._kinds]
        if self._titles:
            titles = dict.fromkeys(filter(None, (record.title, record.session_title)))
            eligible += [Passage(contents.TITLE, None, None, readable(title)) for title in titles]
        return eligible

    def _count_terms(
        self, record: Record, eligible: list[Passage], candidate: Candidate
    ) -> Shown | None:
        """Notes the evidence in the candidate. The snippet is from the most telling passage."""
        joined = _Joined(eligible)
        found: dict[int, list[Place]] = {}
        for number, form in self._forms:
            if places := joined.find(form):
                found[number] = sorted(found[number] + places) if number in found else places
        for number, term in enumerate(self._terms):
            others = term.also if number not in found else ()
            if places := sorted({place for other in others for place in joined.find(other)}):
                found[number] = places
                candidate.expanded.append(number)
        candidate.frequencies = [0] * (len(self._terms) * len(FIELDS))
        if not found or not self._required <= found.keys():
            return None
        scores, near = [0.0] * len(eligible), []
        for number, places in found.items():
            following, is_near = found.get(number + 1), False
            for at, own in joined.by_passage(places):
                field = eligible[at].field
                candidate.frequencies[number * len(FIELDS) + field] += len(own)
                own = self._answering(joined, own)
                scores[at] += self._weights[number] * FIELD_WEIGHTS[field] * (1 if own else _ECHO)
                if following and not is_near:
                    is_near = _follows(own, following, 1 if field == _FILES else _LONGEST_GAP)
            near += [number] * is_near
        candidate.neighbours, quoting = sorted(near), []
        for line in self._lines:
            if places := self._answering(joined, joined.find(line)):
                candidate.verbatim = min(1.0, candidate.verbatim + line.weight)
                quoting = [at for at, _ in joined.by_passage(places)]
        best = max(quoting or range(len(scores)), key=scores.__getitem__)
        left, right = joined.starts[best : best + 2]
        marks = sorted(
            (start - left, end - left, number)
            for number, places in found.items()
            for start, end in places[bisect_left(places, (left,)) : bisect_left(places, (right,))]
        )
        anchor = densest(marks)
        if _is_telling(record, eligible[best]) and self._answering(joined, [(left + anchor, 0)]):
            shown = marks[bisect_left(marks, (anchor,)) : bisect_left(marks, (anchor + WIDTH,))]
            candidate.together = sorted({number for *_, number in shown})
        return eligible[best], marks, anchor

    def _answering(self, joined: "_Joined", places: list[Place]) -> list[Place]:
        """For a question, those that do not merely ask it again."""
        return [p for p in places if not joined.asks(p[0])] if self._is_question else places


class _Joined:
    """Passages as one text, since one pass is quicker than one for each."""

    def __init__(self, found: list[Passage]) -> None:
        texts = [without_masks(passage.text) for passage in found]
        self._found, self._text = found, (text := _APART.join(texts))
        self._folded = text.lower() if text.isascii() else _APART.join(map(matching.fold, texts))
        self.starts = list(accumulate([len(each) + len(_APART) for each in texts], initial=0))

    def find(self, term: SearchTerm) -> list[Place]:
        return matching.find(term, self._text, self._folded)

    def by_passage(self, places: list[Place]) -> Iterator[tuple[int, list[Place]]]:
        first = 0
        while first < len(places):
            at = bisect_right(self.starts, places[first][0]) - 1
            after = bisect_left(places, (self.starts[at + 1],), first)
            yield at, places[first:after]
            first = after

    def asks(self, start: int) -> bool:
        """Whether this place is in a question. People leave out the mark."""
        passage = self._found[bisect_right(self.starts, start) - 1]
        is_short = passage.kind == "prompt" and len(passage.text) < WIDTH
        return passage.field != _FILES and (
            bool(_ASKING.match(self._text, start)) or (is_short and opens_question(passage.text))
        )


def _is_telling(record: Record, passage: Passage) -> bool:
    """What was said or run, or what a command that failed printed."""
    call = record.parts[: passage.part][-2:] if passage.kind == "output" else []
    return passage.field in _TELLING or any(part.status == "failure" for part in call)


def _first_match(pattern: Pattern, eligible: Iterable[Passage]) -> Shown | None:
    for passage in eligible:
        if match := pattern.search(passage.text):
            return passage, [(match.start(), match.end(), 0)], match.start()
    return None


def _follows(first: list[Place], second: list[Place], gap: int) -> bool:
    for _, end in first:
        at = bisect_left(second, (end,))
        if at < len(second) and second[at][0] <= end + gap:
            return True
    return False
