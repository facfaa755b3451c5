"""One device's side of a search: the index offers records, and their redacted text decides."""

import time

from memspace.node.archive.reader import Reader
from memspace.node.index.candidates import Examiner
from memspace.node.index.counting import Bounds
from memspace.node.index.fields import FIELD_OF, session_number
from memspace.node.index.filters import is_within
from memspace.node.index.queries import Meaning, Plan
from memspace.node.index.snapshot import Snapshot
from memspace.node.index.terms import MOST_TERMS, parse_terms
from memspace.origin.query import Query
from memspace.origin.ranking import CANDIDATES_PER_HIT, FIELDS
from memspace.origin.reach import Candidate, SearchReply, Statistics, Term

_FEWEST_CANDIDATES = 20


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
    if len(terms) > MOST_TERMS:
        notes.append(f"only the first {MOST_TERMS} words were searched")
        terms = terms[:MOST_TERMS]
    if unindexed := [kind for kind in query.kinds if kind not in FIELD_OF]:
        notes.append(f"{' and '.join(unindexed)} parts are archived but not searchable")
    meaning = meaning if terms and query.sort == "relevance" else Meaning()
    plan, nearness = Plan(snapshot, bounds, query, terms, meaning), meaning.nearness
    examiner = Examiner(query, terms, [worth.record for worth in plan.worth])
    wanted = max(_FEWEST_CANDIDATES, query.limit * CANDIDATES_PER_HIT) if terms else query.limit
    candidates = []
    for id_, record in (pair for ids in plan.offers(wanted) for pair in reader.records(ids)):
        near = nearness.passage(id_, record) if nearness else None
        if not is_within(query, record):
            continue
        if candidate := examiner.examine(record, near):
            if nearness and (similarities := nearness.similarities(id_)):
                candidate.similarity, candidate.session_similarity = similarities
            if terms:
                evidence = plan.session_evidence(session_number(record.ref.session))
                candidate.session_frequencies, candidate.session_records = evidence
            candidates.append(candidate)
        if len(candidates) == wanted:
            break
        if deadline is not None and time.monotonic() > deadline:
            notes.append("ran out of time before reading everything; narrow the search")
            break
    return SearchReply(
        statistics=plan.statistics, candidates=candidates, note="; ".join(notes) or None
    )


def recount(ballot: SearchReply) -> Statistics:
    """Statistics from the candidates alone, for when the index may hold text that is masked now."""
    candidates, fields = ballot.candidates, range(len(FIELDS))
    if not ballot.statistics.terms:
        return Statistics()
    candidates[:] = [candidate for candidate in candidates if any(candidate.frequencies)]
    for candidate in candidates:
        candidate.session_frequencies = []
        candidate.similarity = candidate.session_similarity = None

    def holds(candidate: Candidate, term: int) -> bool:
        return any(candidate.frequencies[term * len(FIELDS) + field] for field in fields)

    return Statistics(
        records=ballot.statistics.records,
        field_records=[sum(c.lengths[field] > 0 for c in candidates) for field in fields],
        field_lengths=[sum(c.lengths[field] for c in candidates) for field in fields],
        terms=[
            Term(text=term.text, weight=term.weight, records=sum(holds(c, n) for c in candidates))
            for n, term in enumerate(ballot.statistics.terms)
        ],
    )
