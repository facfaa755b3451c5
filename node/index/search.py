"""One device's side of a search: the index offers records, and their redacted text decides."""

import time

from memspace.node.archive.reader import Reader
from memspace.node.index import contents
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.evidence import Examiner
from memspace.node.index.hits import complete
from memspace.node.index.queries import Meaning, Plan
from memspace.node.index.words import (
    MOST_TERMS,
    parse_terms,
    without_masks,
)
from memspace.origin.query import Query
from memspace.origin.ranking import FIELDS, ranked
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
    examiner = Examiner(query, terms, [weight.record for weight in plan.weights])
    is_ranked = bool(terms) and query.sort == "relevance"
    wanted = query.limit + (_SPARE_CANDIDATES + query.limit // 10) * is_ranked
    within = {(ref.session, ref.number) for ref in query.within}  # the index knows no numbers
    reply, read = SearchReply(statistics=plan.statistics), {}
    for id_, record in (pair for ids in plan.offers(wanted) for pair in reader.records(ids)):
        session = record.ref.session
        if within and within.isdisjoint([(session, None), (session, record.ref.number)]):
            continue
        near = nearness.passage(id_, record) if nearness else None
        if examined := examiner.examine(record, near):
            candidate, shown = examined
            if nearness and (similarities := nearness.similarities(id_)):
                candidate.similarity, candidate.session_similarity = similarities
            if terms:
                counts = plan.session_counts(contents.session_number(session))
                candidate.session_frequencies, candidate.session_records = counts
            reply.candidates.append(candidate)
            read[record.identity] = id_, record, shown, bool(query.kinds or near)
        if len(read) == wanted:
            break
        if deadline is not None and time.monotonic() > deadline:
            notes.append("ran out of time before reading everything; narrow the search")
            break
    kept = query.limit + _SPARE_FOR_ASKER
    if len(read) > kept:
        reply.candidates = [each for *_, each in ranked([reply], query)[:kept]]
    for candidate in reply.candidates:
        id_, record, shown, names_part = read[candidate.identity]
        complete(hit := candidate.hit, record, shown, names_part)
        if record.status == "failure":
            told = _verdict(snapshot, id_, record)
            hit.fixed, hit.harmless = told == "fixed", not told
    reply.add_note(*notes)
    return reply


def _verdict(snapshot: Snapshot, id_: int, record: Record) -> str:
    """It costs as much as reading five records, and typing a query meets the same ones again."""
    from memspace.origin.failures.endings import verdict  # many searches meet no failure

    key = id_, len(record.parts), record.ended
    if key not in snapshot.verdicts:
        snapshot.verdicts[key] = verdict(record.parts)
    return snapshot.verdicts[key]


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
