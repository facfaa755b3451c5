"""What narrows a search apart from its words: in the index, and again on the record itself."""

from tantivy import FieldType, Occur
from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.index.fields import NO_TIME, SCHEMA, any_of, session_number, term_clause
from memspace.node.index.terms import as_phrase
from memspace.origin.query import Query
from memspace.origin.ranking import FIELDS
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
