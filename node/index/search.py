"""One device's side of a search: the index offers records, and their redacted text decides."""

import time

from memspace.node.archive.reader import Reader
from memspace.node.index import contents
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.evidence import Examiner
from memspace.node.index.expansion import Expander, widened
from memspace.node.index.hits import complete
from memspace.node.index.queries import Meaning, Plan
from memspace.node.index.words import (
    MOST_TERMS,
    parse_terms,
    without_masks,
)
from memspace.origin.query import Query
from memspace.origin.ranking import FIELDS, best_of
from memspace.origin.reach import Candidate, SearchReply, Statistics, Term
from memspace.origin.record import Record

_SPARE_CANDIDATES = 5
"""Read beyond the limit. On real history, 16 find the right session as often as 30 do."""
_SPARE_FOR_ASKER = 4
"""Under every device's statistics, the order differs a little."""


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
    is_ranked = bool(terms) and query.sort == "relevance"
    wanted = query.limit + (_SPARE_CANDIDATES + query.limit // 10) * is_ranked
    # The words as typed get their turn first, so that other words crowd none of their hits out.
    turns, wide = [(plan, wanted)], plan
    if expanded := Expander(snapshot, reader, bounds, query).expand(terms):
        terms = widened(terms, expanded)
        wide = Plan(snapshot, bounds, query, terms, Meaning())
        turns.append((wide, wanted if any(term.guessed for term in expanded) else query.limit))
        _tell(plan.statistics, wide.statistics, expanded)
    examiner = Examiner(query, terms, [weight.record for weight in wide.weights])
    within = {(ref.session, ref.number) for ref in query.within}  # the index knows no numbers
    reply, read = SearchReply(statistics=plan.statistics), {}
    matched: dict[int, bool] = {}

    def consider(id_: int, record: Record) -> bool:
        session = record.ref.session
        if within and within.isdisjoint([(session, None), (session, record.ref.number)]):
            return False
        near = nearness.passage(id_, record) if nearness else None
        if not (examined := examiner.examine(record, near)):
            return False
        candidate, shown = examined
        if nearness and (similarities := nearness.similarities(id_)):
            candidate.similarity, candidate.session_similarity = similarities
        if terms:
            number = contents.session_number(session)
            candidate.session_frequencies, candidate.session_records = plan.session_counts(number)
            for term in candidate.expanded:
                candidate.session_frequencies[term] = wide.session_counts(number)[0][term]
        reply.candidates.append(candidate)
        read[record.identity] = id_, record, shown, bool(query.kinds or near)
        return True

    def take(offering: Plan, left: int) -> bool:
        """False if it ran out of time."""
        for ids in offering.offers(left):
            left -= sum(matched.get(id_, False) for id_ in ids[:left])
            if not left:
                break
            for id_, record in reader.records([id_ for id_ in ids if id_ not in matched]):
                matched[id_] = consider(id_, record)
                if not (left := left - matched[id_]):
                    return True
                if deadline is not None and time.monotonic() > deadline:
                    return False
        return True

    if not all(take(*turn) for turn in turns):
        notes.append("ran out of time before reading everything; narrow the search")
    kept = query.limit + _SPARE_FOR_ASKER
    if len(read) > kept:
        reply.candidates = best_of(reply, query, kept)
    for candidate in reply.candidates:
        id_, record, shown, names_part = read[candidate.identity]
        complete(hit := candidate.hit, record, shown, names_part)
        if record.status == "failure":
            told = _verdict(snapshot, id_, record)
            hit.fixed, hit.harmless = told == "fixed", not told
    reply.add_note(*notes)
    return reply


def _tell(exact: Statistics, wide: Statistics, told: list[Term]) -> None:
    by_text = {term.text: term for term in told}
    for term, counted in zip(exact.terms, wide.terms, strict=True):
        if other := by_text.get(term.text):
            term.word, term.also, term.guessed = other.word, other.also, other.guessed
            term.expanded_records = counted.records


def _verdict(snapshot: Snapshot, id_: int, record: Record) -> str:
    """It costs as much as reading five records, and typing a query meets the same ones again."""
    from memspace.origin.failures.endings import verdict  # many searches meet no failure

    key = id_, len(record.parts), record.ended
    if key not in snapshot.verdicts:
        snapshot.verdicts[key] = verdict(record.parts)
    return snapshot.verdicts[key]


def may_hold_masked(snapshot: Snapshot, reader: Reader, goal: contents.Position) -> bool:
    """Whether the index may hold words that have been masked or forgotten since."""
    position = snapshot.position
    return reader.stale or (position.epoch, position.scrubs) != (goal.epoch, goal.scrubs)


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
