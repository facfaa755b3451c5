"""One device's side of a search: the index offers records, and their redacted text decides."""

import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from memspace.node.archive.reader import Reader
from memspace.node.index import contents, matching
from memspace.node.index.contents import Bounds, Passage, Snapshot, field_lengths, passages
from memspace.node.index.matching import Place, Unwanted, required_literals
from memspace.node.index.queries import Meaning, Plan
from memspace.node.index.words import (
    MOST_TERMS,
    SearchTerm,
    opens_question,
    parse_terms,
    readable,
    verbatim_lines,
    without_masks,
)
from memspace.origin.answer import Highlight, Hit
from memspace.origin.query import Pattern, Query, compile_regex
from memspace.origin.ranking import CANDIDATES_PER_HIT, FIELD_WEIGHTS, FIELDS, TELLING
from memspace.origin.reach import Candidate, SearchReply, Statistics, Term
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref

_FEWEST_CANDIDATES = 20
_WIDTH = 240
_LEAD = 60
_MOST_ANCHORS = 40
_SPACE = re.compile(r"\s+")

Mark = tuple[int, int, int]
"""The start and end of a match, and which term it is."""

_LONGEST_GAP = 6
"""Characters between neighbours: room for " the " or " of a "."""
_APART = matching.WALL * (_LONGEST_GAP + 1)
_TELLING = {FIELDS.index(field) for field in TELLING}
_FILES = contents.FIELD_OF["edit"]
"""In which, over thousands of lines, any two words meet."""
_ECHO = 0.5
_ASKING = re.compile(r"(?:[^.!?\n\0]|\.\w){0,200}[?？]")
"""The rest of a sentence that is a question."""

Shown = tuple[Passage, list[Mark], int]
"""The passage that a snippet is cut from, its matches, and where they are densest."""
_NO_HIT = Hit(ref=Ref("", "", "", ""), origin="", source="", session_id="")


def search(
    snapshot: Snapshot,
    reader: Reader,
    bounds: Bounds,
    query: Query,
    deadline: float | None,
    meaning: Meaning,
) -> SearchReply:
    notes = [meaning.note] if meaning.note else []
    terms = parse_terms(query.text)
    if not terms and without_masks(query.text) != query.text:
        return SearchReply(statistics=Statistics(), note="a mask matches nothing; try --regex")
    if len(terms) > MOST_TERMS:
        notes.append(f"only the first {MOST_TERMS} words were searched")
        terms = terms[:MOST_TERMS]
    if unindexed := [kind for kind in query.kinds if kind not in contents.FIELD_OF]:
        notes.append(f"{' and '.join(unindexed)} parts are archived but not searchable")
    meaning = meaning if terms and query.sort == "relevance" else Meaning()
    plan, nearness = Plan(snapshot, bounds, query, terms, meaning), meaning.nearness
    examiner = Examiner(query, terms, [weight.record for weight in plan.weights])
    wanted = max(_FEWEST_CANDIDATES, query.limit * CANDIDATES_PER_HIT) if terms else query.limit
    within = {(ref.session, ref.number) for ref in query.within}  # the index knows no numbers
    candidates = []
    for id_, record in (pair for ids in plan.offers(wanted) for pair in reader.records(ids)):
        session = record.ref.session
        if within and within.isdisjoint([(session, None), (session, record.ref.number)]):
            continue
        near = nearness.passage(id_, record) if nearness else None
        if candidate := examiner.examine(record, near):
            if nearness and (similarities := nearness.similarities(id_)):
                candidate.similarity, candidate.session_similarity = similarities
            if terms:
                counts = plan.session_counts(contents.session_number(session))
                candidate.session_frequencies, candidate.session_records = counts
            candidates.append(candidate)
        if len(candidates) == wanted:
            break
        if deadline is not None and time.monotonic() > deadline:
            notes.append("ran out of time before reading everything; narrow the search")
            break
    return SearchReply(
        statistics=plan.statistics, candidates=candidates, note="; ".join(notes) or None
    )


def recount(reply: SearchReply) -> Statistics:
    """Statistics from the candidates alone, for when the index may hold text that is masked now."""
    candidates, fields = reply.candidates, range(len(FIELDS))
    if not reply.statistics.terms:
        return Statistics()
    candidates[:] = [candidate for candidate in candidates if any(candidate.frequencies)]
    for candidate in candidates:
        candidate.session_frequencies = []
        candidate.similarity = candidate.session_similarity = None

    def holds(candidate: Candidate, term: int) -> bool:
        return any(candidate.frequencies[term * len(FIELDS) + field] for field in fields)

    return Statistics(
        records=reply.statistics.records,
        field_records=[sum(c.lengths[field] > 0 for c in candidates) for field in fields],
        field_lengths=[sum(c.lengths[field] for c in candidates) for field in fields],
        terms=[
            Term(text=term.text, weight=term.weight, records=sum(holds(c, n) for c in candidates))
            for n, term in enumerate(reply.statistics.terms)
        ],
    )


class Examiner:
    def __init__(self, query: Query, terms: Sequence[SearchTerm], weights: Sequence[float]) -> None:
        self._kinds = query.kinds
        self._titles = query.titles
        self._terms = terms
        self._forms = [(number, form) for number, term in enumerate(terms) for form in term.forms]
        self._required = {number for number, term in enumerate(terms) if term.required}
        self._weights = weights
        self._lines = verbatim_lines(query.text)
        self._is_question = opens_question(query.text) or query.text.rstrip().endswith(("?", "？"))
        self._regex = compile_regex(query.regex) if query.regex else None
        self._literals = required_literals(query.text, bool(terms))
        self._unwanted = Unwanted(query.exclude) if query.exclude else None

    def examine(self, record: Record, near: Passage | None = None) -> Candidate | None:
        """None if the record does not match after all. `near` matches by its meaning."""
        found = passages(record)
        if self._unwanted and self._unwanted.rule_out(found):
            return None
        eligible = self._eligible(record, found)
        candidate = Candidate(hit=_NO_HIT, identity=record.identity)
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
        candidate.hit = _hit(record, *shown, names_part=bool(shown[1] or self._kinds or near))
        candidate.lengths = field_lengths(found) if self._terms else []
        return candidate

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
        anchor = _densest(marks)
        if _is_telling(record, eligible[best]) and self._answering(joined, [(left + anchor, 0)]):
            shown = marks[bisect_left(marks, (anchor,)) : bisect_left(marks, (anchor + _WIDTH,))]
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
        is_short = passage.kind == "prompt" and len(passage.text) < _WIDTH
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


def _hit(record: Record, passage: Passage, marks: list[Mark], anchor: int, names_part: bool) -> Hit:
    snippet, highlights = _snippet(passage.text, marks, anchor)
    part = record.parts[(passage.part or 1) - 1] if record.parts else Part("summary", "")
    told = _verdict(record) if record.status == "failure" else None
    return Hit(
        ref=record.ref.at(record.ref.number, passage.part) if names_part else record.ref,
        origin=record.ref.origin,
        source=record.source,
        session_id=record.session_id,
        time=record.time,
        title=record.title,
        snippet=snippet,
        highlights=highlights,
        kind=passage.kind,
        path=part.path,
        first_line=part.first_line,
        last_line=part.last_line,
        status=record.status,
        fixed=told == "fixed",
        harmless=told == "",
        abandoned=record.abandoned,
        secrets=record.secrets,
    )


def _verdict(record: Record) -> str:
    from memspace.origin.failures.endings import verdict  # most searches meet no failure

    return verdict(record.parts)


def _snippet(text: str, marks: Sequence[Mark], anchor: int) -> tuple[str, list[Highlight]]:
    start = _word_start(text, anchor) if len(text) > _WIDTH else 0
    end = _word_end(text, start + _WIDTH)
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


def _densest(marks: Sequence[Mark]) -> int:
    """The start of the stretch that holds the most different terms."""
    terms = [term for _, _, term in marks]
    best, most, possible = 0, 0, len(set(terms))
    for first in range(0, len(marks), max(1, len(marks) // _MOST_ANCHORS)):
        start = marks[first][0]
        variety = len(set(terms[first : bisect_left(marks, (start + _WIDTH - _LEAD,))]))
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
