"""A query in tantivy's terms, and the order in which the index offers its matches."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol, cast

from msgspec.structs import replace
from tantivy import DocAddress, FieldType, Occur, Order
from tantivy import Query as Clause

from memspace.node.archive.blobs import from_milliseconds, to_milliseconds
from memspace.node.index.fields import (
    FIELD_OF,
    NO_TIME,
    PASTED,
    SCHEMA,
    TITLED,
    Passage,
    any_of,
    session_number,
    term_clause,
)
from memspace.node.index.snapshot import Bounds, Snapshot
from memspace.node.index.terms import SearchTerm, as_phrase
from memspace.origin import ranking
from memspace.origin.query import Query
from memspace.origin.ranking import FIELDS, fused
from memspace.origin.reach import Statistics, Term
from memspace.origin.record import Record


def filters_of(query: Query) -> list[Clause]:
    filters = []
    if query.sources:
        filters.append(any_of("source", query.sources))
    if query.kinds and not query.titles:
        filters.append(any_of("kind", query.kinds))
    if query.status:
        filters.append(any_of("status", [query.status]))
    if query.exit_code is not None:
        filters.append(any_of("exit_code", [str(query.exit_code)]))
    if query.min_duration_ms is not None:
        filters.append(_between("duration", query.min_duration_ms, None))
    if query.since or query.until:
        since = to_milliseconds(query.since) if query.since else NO_TIME + 1
        filters.append(_between("time", since, to_milliseconds(query.until)))
    if query.within:
        sessions = map(_session, {ref.session for ref in query.within})
        filters.append(Clause.boolean_query([(Occur.Should, session) for session in sessions]))
    unwanted = [_session(key) for key in query.without_sessions]
    for term in filter(None, map(as_phrase, query.exclude)):
        if not term.has_symbols:  # to the index, `C++` is any `c`
            unwanted += (term_clause(field, term) for field in FIELDS)
    if unwanted:
        filters.append(Clause.all_query().and_must_not_match(*unwanted))
    return filters


def is_within(query: Query, record: Record) -> bool:
    """The index knows a record's session, but not its number."""
    session, numbers = record.ref.session, (None, record.ref.number)
    return not query.within or any(
        r.session == session and r.number in numbers for r in query.within
    )


def _session(key: str) -> Clause:
    return _between("session", session_number(key), session_number(key))


def _between(field: str, least: int | None, most: int | None) -> Clause:
    return Clause.range_query(SCHEMA, field, FieldType.Integer, least, most)


NO_VECTORS = "no vectors, so only keywords were matched; `memspace embed` on that device makes them"


class Nearness(Protocol):
    """How near a query is to each record by meaning: all that a keyword search knows of it."""

    def count(self, statistics: Statistics) -> None: ...

    def nearest(self, narrowed: Clause | None) -> list[int]: ...

    def similarities(self, record: int) -> tuple[float, float] | None: ...

    def passage(self, id_: int, record: Record) -> Passage | None: ...


class Meaning(NamedTuple):
    nearness: Nearness | None = None
    model: str | None = None
    note: str | None = None


Hits = list[tuple[float, DocAddress]]

_POOL = 200
"""How many of tantivy's best are weighed with their sessions before any is read."""


class Plan:
    def __init__(
        self,
        snapshot: Snapshot,
        bounds: Bounds,
        query: Query,
        terms: Sequence[SearchTerm],
        meaning: Meaning,
    ) -> None:
        self._nearness = meaning.nearness
        self._searcher = snapshot.searcher
        self._query = query
        self._terms = terms
        self._census = census = snapshot.census(bounds)
        fields = [field for field, held in enumerate(census.field_records) if held]
        self._matches = [
            [
                (field, form, term_clause(FIELDS[field], form))
                for field in fields
                for form in t.forms
            ]
            for t in terms
        ]
        self._holders = [census.holders(*term.forms) for term in terms]
        self.statistics = self._statistics() if terms else Statistics()
        if self._nearness:
            self.statistics.model = meaning.model
            self._nearness.count(self.statistics)
        self._scorer = ranking.Scorer([self.statistics], query)
        self.worth = self._scorer.worth(self.statistics.terms)

    def offers(self, wanted: int) -> Iterator[list[int]]:
        """Record ids, best or newest first: `wanted` of them, then more for as long as asked."""
        ranked = bool(self._terms) and self._query.sort == "relevance"
        clause, column = self._clause(), None if ranked else "time"
        order = Order.Asc if self._query.sort == "oldest" else Order.Desc
        offset, size = 0, max(_POOL, 2 * wanted) if ranked else wanted
        nearest = self._nearness.nearest(self._narrowed()) if self._nearness else []
        offered: set[int] = set()
        while True:
            hits = self._searcher.search(clause, size, False, column, offset, order).hits
            pool = hits + self._among(nearest[offset : offset + size])
            ids = self._reordered(pool) if ranked else self._column("id", pool)
            ids = [id_ for id_ in dict.fromkeys(ids) if id_ not in offered]
            offered.update(ids)
            yield ids[:wanted]
            yield ids[wanted:]
            if len(hits) < size and len(nearest) <= offset + size:
                return
            offset, size = offset + size, size * 4

    def session_evidence(self, session: int) -> tuple[list[int], int]:
        """How many of a session's records hold each term, and how many it has."""
        counts = [(holders.by_session or {}).get(session, 0) for holders in self._holders]
        return counts, self._census.session_records.get(session, 0)

    def _reordered(self, hits: Hits) -> list[int]:
        scores = [score for score, _ in hits]
        if any(holders.by_session for holders in self._holders):
            of = cache(lambda s: self._scorer.session_score(*self.session_evidence(s), self.worth))
            sessions = self._column("session", hits)
            scores = [score + of(session) for score, session in zip(scores, sessions, strict=True)]
        if self._scorer.periods:
            for place, time in enumerate(self._column("time", hits)):
                if time != NO_TIME:
                    scores[place] += self._scorer.date_score(from_milliseconds(time))
        ids = self._column("id", hits)
        if self._nearness:
            scale = self._scorer.scales.get(self.statistics.model)
            found = map(self._nearness.similarities, ids)
            scores = fused(scores, [scale and each and scale.score(*each) for each in found])
        return [id_ for _, id_ in sorted(zip(scores, ids, strict=True), reverse=True)]

    def _among(self, ids: Sequence[int]) -> Hits:
        """Those of the records that pass the filters, with whatever the keywords give them."""
        if not ids:
            return []
        listed = [(Occur.Should, Clause.term_query(SCHEMA, "id", id_)) for id_ in ids]
        filters = [Clause.boolean_query(listed), *filters_of(self._query)]
        clauses = [(Occur.Must, Clause.const_score_query(clause, 0.0)) for clause in filters]
        clause = Clause.boolean_query([*clauses, *self._term_clauses()])
        return self._searcher.search(clause, len(ids), False).hits

    def _narrowed(self) -> Clause | None:
        """What is left of the scope, if so little may be that the nearest records miss it."""
        filters = filters_of(replace(self._query, without_sessions=(), kinds=()))
        filters += [clause for occur, clause in self._term_clauses() if occur == Occur.Must]
        clauses = [(Occur.Must, clause) for clause in (*filters, self._census.scope)]
        return Clause.boolean_query(clauses) if filters else None

    def _column(self, name: str, hits: Hits) -> list[int]:
        values = self._searcher.fast_field_values(name, [address for _, address in hits])
        return cast(list[int], values)

    def _clause(self) -> Clause:
        """Matches what the query may hit, scored nearly as `ranking` will score it."""
        filters = filters_of(self._query)
        if not self._census.is_everything or not self._terms:
            filters.append(self._census.scope)
        clauses = [(Occur.Must, Clause.const_score_query(clause, 0.0)) for clause in filters]
        if not self._terms:
            return Clause.boolean_query(clauses)
        scored = Clause.boolean_query(self._term_clauses())
        return Clause.boolean_query([*clauses, (Occur.Must, scored)]) if clauses else scored

    def _term_clauses(self) -> list[tuple[Occur, Clause]]:
        wanted = {FIELD_OF.get(kind) for kind in self._query.kinds}
        wanted = wanted | TITLED if self._query.titles else wanted or set(range(len(FIELDS)))
        if "prompt" in self._query.kinds:
            wanted.add(PASTED)
        terms = []
        for term, worth, matches in zip(self._terms, self.worth, self._matches, strict=True):
            boosted = [
                Clause.boost_query(match, worth.record * self._correction(form, field))
                for field, form, match in matches
                if field in wanted
            ]
            best = Clause.disjunction_max_query(boosted, ranking.OTHER_FIELDS)
            terms.append((Occur.Must if term.required else Occur.Should, best))
        return terms

    def _correction(self, term: SearchTerm, field: int) -> float:
        """Cancels tantivy's own idea of rarity and length, which covers the whole index."""
        documents, census = self._searcher.num_docs, self._census
        its_rarity = sum(
            ranking.rarity(self._searcher.doc_freq(FIELDS[field], token), documents)
            for token in term.tokens
        )
        # Make the two scores agree on a field of average length. tantivy averages over all
        # records, so to it a rare field always looks long.
        held, length = census.field_records[field], census.field_lengths[field]
        ours = ranking.density(1, length / held / ranking.typical_length(length, held))
        its = ranking.density(1, census.records / held)
        weighted = ranking.FIELD_WEIGHTS[field] * ranking.presence(ours)
        return weighted / ranking.presence(its) / its_rarity

    def _statistics(self) -> Statistics:
        census = self._census
        terms = [
            Term(
                text=term.text,
                weight=term.weight,
                records=records,
                sessions=None if by_session is None else len(by_session),
            )
            for term, (records, by_session) in zip(self._terms, self._holders, strict=True)
        ]
        return Statistics(
            records=census.records,
            sessions=len(census.session_records),
            field_records=census.field_records,
            field_lengths=census.field_lengths,
            terms=terms,
        )
