"""Decisions with the edits that followed them, and edits with the decisions before them."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from memspace.node.index import matching
from memspace.node.index.filters import filters_of
from memspace.node.index.terms import MOST_TERMS, SearchTerm, parse_terms
from memspace.node.index.words import readable
from memspace.node.recall import finding
from memspace.node.recall.finding import Finder, has, holds, some_of, step
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.recall import Change, Decision, Step
from memspace.origin.record import Record

_LATER_TURNS = 3
"""How many turns after its own a decision still accounts for."""
_MOST_EDITS = 20
_WIDTH = 200


def find_decisions(finder: Finder, query: Query, with_edits: bool) -> list[Decision]:
    """The latest whose sentence holds any word of the query."""
    return list(islice(chain.from_iterable(decided(finder, query, with_edits)), query.limit))


def decided(finder: Finder, query: Query, with_edits: bool) -> Iterator[list[Decision]]:
    """Record by record, newest first."""
    terms = parse_terms(query.text)[:MOST_TERMS]
    if query.text.strip() and not terms:
        return
    clauses = [has("label", finding.DECIDED), *filters_of(query)]
    if terms:  # a very long prompt is indexed as output
        clauses.append(some_of([holds(f, term) for term in terms for f in ("prompt", "output")]))
    for id_, record in finder.offered(*clauses):
        made = [each for each in finder.decider.decisions(record) if _mentions(each.text, terms)]
        for decision in made if with_edits else ():
            decision.edits = _edits_after(finder, id_, record, decision)
        yield made


def find_changes(finder: Finder, paths: Sequence[str], query: Query) -> list[Change]:
    """The latest turns that edited one of the paths, or a file under it."""
    clause = some_of([has("label", finding.edited(path)) for path in paths])
    offered = finder.offered(clause, *filters_of(query))
    changes = (_change(finder, id_, record, paths) for id_, record in offered)
    return list(islice(filter(None, changes), query.limit))


def _change(finder: Finder, id_: int, record: Record, paths: Sequence[str]) -> Change | None:
    edits = [
        edit
        for edit in _edits(record)
        if not set(paths).isdisjoint(finding.places_of(record.parts[(edit.ref.part or 0) - 1]))
    ]
    if not edits:
        return None
    asked = next((part.text for part in record.parts if part.kind == "prompt"), record.title)
    return Change(
        ref=record.ref,
        time=record.time,
        session_id=record.session_id,
        asked=one_line(asked, _WIDTH),
        edits=edits[:_MOST_EDITS],
        decisions=_decisions_before(finder, id_, record, edits[-1]),
    )


def _edits_after(finder: Finder, id_: int, record: Record, decision: Decision) -> list[Step]:
    edits = [edit for edit in _edits(record) if _follows(edit, decision)]
    thread = finder.thread(record.ref.session)
    turns = 0
    for later, is_own in thread[_place(thread, id_) + 1 :]:
        turns += is_own
        following = list(finder.read([later] if turns <= _LATER_TURNS else []))
        if not following or finder.decider.decisions(following[0]):
            break
        edits += _edits(following[0])
    firsts = {edit.path: edit for edit in reversed(edits)}
    return [edit for edit in edits if firsts[edit.path] is edit][:_MOST_EDITS]


def _decisions_before(finder: Finder, id_: int, record: Record, edit: Step) -> list[Decision]:
    thread = finder.thread(record.parent or record.ref.session)
    turns = [turn for turn, is_own in thread[: _place(thread, id_) + 1] if is_own]
    for earlier in finder.read(turns[::-1][: _LATER_TURNS + 1]):
        if made := finder.decider.decisions(earlier):
            return [each for each in made if earlier.ref != record.ref or _follows(edit, each)]
    return []


def _place(thread: Sequence[tuple[int, bool]], id_: int) -> int:
    return next(place for place, (other, _) in enumerate(thread) if other == id_)


def _follows(edit: Step, decision: Decision) -> bool:
    """Within one turn: a prompt can be typed while the agent works."""
    return (edit.ref.part or 0) > (decision.ref.part or 0)


def _edits(record: Record) -> Iterator[Step]:
    numbered = enumerate(record.parts, 1)
    return (step(record, number) for number, part in numbered if finding.is_applied_edit(part))


def _mentions(sentence: str, terms: Sequence[SearchTerm]) -> bool:
    text = readable(sentence)
    found = [bool(matching.find(term, text, matching.fold(text))) for term in terms]
    missing = (term.required and not there for term, there in zip(terms, found, strict=True))
    return not terms or (any(found) and not any(missing))
