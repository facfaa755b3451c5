"""A query in tantivy's terms, and the order in which the index offers its matches."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from msgspec.structs import replace
from tantivy import Occur
from tantivy import Query as Clause

from memspace.node.archive.blobs import from_milliseconds, to_milliseconds
from memspace.node.index import contents
from memspace.node.index.contents import Hits, Snapshot, any_of, between, some_of, term_clause
from memspace.node.index.words import SearchTerm, as_phrase, verbatim_lines
from memspace.origin import ranking
from memspace.origin.query import Query
from memspace.origin.ranking import FIELDS, fused
from memspace.origin.reach import Statistics, Term
from memspace.origin.record import Record


def filters_of(query: Query) -> list[Clause]:
    """What narrows it apart from its words."""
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
        filters.append(between("duration", query.min_duration_ms, None))
    if query.since or query.until:
        since = to_milliseconds(query.since) if query.since else contents.NO_TIME + 1
        filters.append(between("time", since, to_milliseconds(query.until)))
    if query.within:
        filters.append(some_of(map(contents.in_session, {ref.session for ref in query.within})))
    unwanted = [contents.in_session(key) for key in query.without_sessions]
    for term in filter(None, map(as_phrase, query.exclude)):
        if not term.has_symbols:  # to the index, `C++` is any `c`
            unwanted += (term_clause(field, term) for field in FIELDS)
    if unwanted:
        filters.append(Clause.all_query().and_must_not_match(*unwanted))
    return filters


class Nearness(Protocol):
    """How near a query is to each record by meaning: all that a keyword search knows of it."""

    def count(self, statistics: Statistics) -> None: ...

    def nearest(self, narrowed: Clause | None) -> list[int]: ...

    def similarities(self, record: int) -> tuple[float, float] | None: ...

    def passage(self, id_: int, record: Record) -> contents.Passage | None: ...


class Meaning(NamedTuple):
    nearness: Nearness | None = None
    model: str | None = None
    note: str | None = None


_POOL = 200
"""How many of tantivy's best are weighed with their sessions before any is read."""


class Plan:
    def __init__(
        self,
        snapshot: Snapshot,
        bounds: contents.Bounds,
        query: Query,
        terms: Sequence[SearchTerm],
        meaning: Meaning,
    ) -> None:
        self._nearness = meaning.nearness
        self._snapshot = snapshot
        self._query = query
        self._terms = terms
        self._counts = counts = snapshot.counts(bounds)
        held = [field for field, records in enumerate(counts.field_records) if records]
        forms = [[*term.forms, *term.also] for term in terms]
        self._matches = [
            [(at, form, term_clause(FIELDS[at], form)) for at in held for form in each]
            for each in forms
        ]
        self._verbatim = [
            Clause.const_score_query(
                some_of(term_clause(FIELDS[at], line) for at in held), line.weight
            )
            for line in verbatim_lines(query.text)
        ]
        self._holders = [counts.holders(*each) for each in forms]
        self.statistics = self._statistics(counts) if terms else Statistics()
        if self._nearness:
            self.statistics.model = meaning.model
            self._nearness.count(self.statistics)
        self._scorer = ranking.Scorer([self.statistics], query)
        self.weights = self._scorer.weights(self.statistics.terms)

    def offers(self, wanted: int) -> Iterator[list[int]]:
        """Record ids, best or newest first: `wanted` of them, then more for as long as asked."""
        clause, searcher, sort = self._clause(), self._snapshot.searcher, self._query.sort
        if not self._terms or sort != "relevance":
            yield from self._snapshot.by_time(clause, wanted, sort == "oldest")
            return
        offset, size = 0, max(_POOL, 2 * wanted)
        nearest = self._nearness.nearest(self._narrowed()) if self._nearness else []
        offered: set[int] = set()
        while True:
            hits = searcher.search(clause, size, False, offset=offset).hits
            ids = self._reordered(hits + self._among(nearest[offset : offset + size]))
            ids = [id_ for id_ in dict.fromkeys(ids) if id_ not in offered]
            offered.update(ids)
            yield ids[:wanted]
            yield ids[wanted:]
            if len(hits) < size and len(nearest) <= offset + size:
                return
            offset, size = offset + size, size * 4

    def session_counts(self, session: int) -> tuple[list[int], int]:
        """How many of a session's records hold each term, and how many it has."""
        counts = [(holders.by_session or {}).get(session, 0) for holders in self._holders]
        return counts, self._counts.session_records.get(session, 0)

    def _reordered(self, hits: Hits) -> list[int]:
        scores = [score for score, _ in hits]
        of = cache(lambda s: self._scorer.session_score(*self.session_counts(s), self.weights))
        sessions = self._snapshot.column("session", hits)
        scores = [score + of(session) for score, session in zip(scores, sessions, strict=True)]
        times = self._snapshot.column("time", hits)
        if self._scorer.periods:
            for place, time in enumerate(times):
                if time != contents.NO_TIME:
                    scores[place] += self._scorer.date_score(from_milliseconds(time))
        ids = self._snapshot.column("id", hits)
        if self._nearness:
            scale = self._scorer.scales.get(self.statistics.model)
            found = map(self._nearness.similarities, ids)
            scores = fused(scores, [scale.score(*s) if scale and s else None for s in found])
        # Ids do not tell the newest among equals, since a long import takes the newest first.
        return [id_ for *_, id_ in sorted(zip(scores, times, ids, strict=True), reverse=True)]

    def _among(self, ids: Sequence[int]) -> Hits:
        """Those of the records that pass the filters, with whatever the keywords give them."""
        if not ids:
            return []
        filters = [some_of(contents.has("id", id_) for id_ in ids), *filters_of(self._query)]
        clause = Clause.boolean_query([*map(_unscored, filters), *self._term_clauses()])
        return self._snapshot.searcher.search(clause, len(ids), False).hits

    def _narrowed(self) -> Clause | None:
        """What is left of the scope, if so little may be that the nearest records miss it."""
        filters = filters_of(replace(self._query, without_sessions=(), kinds=()))
        filters += [clause for occur, clause in self._term_clauses() if occur == Occur.Must]
        return contents.all_of([*filters, self._counts.scope]) if filters else None

    def _clause(self) -> Clause:
        """Matches what the query may hit, scored nearly as `ranking` will score it."""
        filters = filters_of(self._query)
        if not self._counts.is_everything or not self._terms:
            filters.append(self._counts.scope)
        clauses = [*map(_unscored, filters)]
        if not self._terms:
            return Clause.boolean_query(clauses)
        scored = Clause.boolean_query(self._term_clauses())
        return Clause.boolean_query([*clauses, (Occur.Must, scored)]) if clauses else scored

    def _term_clauses(self) -> list[tuple[Occur, Clause]]:
        wanted = {contents.FIELD_OF.get(kind) for kind in self._query.kinds}
        if self._query.titles:
            wanted |= contents.TITLED
        wanted = wanted or set(range(len(FIELDS)))
        if "prompt" in self._query.kinds:
            wanted.add(contents.PASTED)
        terms = []
        for term, weight, matches in zip(self._terms, self.weights, self._matches, strict=True):
            boosted = [
                Clause.boost_query(match, weight.record * self._correction(form, field))
                for field, form, match in matches
                if field in wanted
            ]
            best = Clause.disjunction_max_query(boosted, ranking.OTHER_FIELDS)
            terms.append((Occur.Must if term.required else Occur.Should, best))
        points = ranking.VERBATIM_WEIGHT * sum(weight.record for weight in self.weights)
        return terms + [(Occur.Should, Clause.boost_query(line, points)) for line in self._verbatim]

    def _correction(self, term: SearchTerm, field: int) -> float:
        """Cancels tantivy's own idea of rarity and length, which covers the whole index."""
        searcher, counts = self._snapshot.searcher, self._counts
        its_rarity = sum(
            ranking.rarity(searcher.doc_freq(FIELDS[field], token), searcher.num_docs)
            for token in term.tokens
        )
        # Make the two scores agree on a field of average length. tantivy averages over all
        # records, so to it a rare field always looks long.
        held, length = counts.field_records[field], counts.field_lengths[field]
        ours = ranking.density(1, length / held / ranking.typical_length(length, held))
        its = ranking.density(1, counts.records / held)
        weighted = ranking.FIELD_WEIGHTS[field] * ranking.presence(ours)
        return weighted / ranking.presence(its) / its_rarity

    def _statistics(self, counts: contents.ScopeCounts) -> Statistics:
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
            records=counts.records,
            sessions=len(counts.session_records),
            field_records=counts.field_records,
            field_lengths=counts.field_lengths,
            terms=terms,
        )


def _unscored(clause: Clause) -> tuple[Occur, Clause]:
    return Occur.Must, Clause.const_score_query(clause, 0.0)
