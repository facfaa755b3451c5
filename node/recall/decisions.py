"""Finds decisions and a file's changes again, and ties each decision to the edits after it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from memspace.node.index import matching
from memspace.node.index.contents import has, some_of
from memspace.node.index.expansion import widened
from memspace.node.index.queries import filters_of
from memspace.node.index.words import MOST_TERMS, SearchTerm, parse_terms, readable, without_masks
from memspace.node.recall.deciding import with_options
from memspace.node.recall.finding import (
    DECIDED,
    Finder,
    holds,
    is_applied_edit,
    label,
    places_of_edit,
    step,
)
from memspace.node.recall.notes import read_notes
from memspace.node.recall.strikes import RECORDED, is_recorded, is_struck, struck_marks
from memspace.origin.notes import SOURCE, Note
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import Term
from memspace.origin.recall import Change, Decision, Step
from memspace.origin.record import Record
from memspace.origin.small_talk import says_little

D = TypeVar("D", bound=Decision)

_LATER_TURNS = 3
"""How many turns after its own a decision still accounts for."""
_MOST_EDITS = 20
_WIDTH = 200
_FEWEST_ECHOED = 6
_MOST_SAID, _READ = 8, 20_000
_EXPLAINS = (
    r"(?i)\b(?:because|since|so that|otherwise|instead of|rather than|to avoid|root cause"
    r"|the (?:\w+ )?(?:issue|problem|bug|cause|reason|fix) (?:is|was))\b|因为|原因"
)
_WORD = re.compile(r"[^\W_]+")


def decided(
    finder: Finder, query: Query, with_edits: bool, expanded: Sequence[Term] = ()
) -> Iterator[Decision]:
    """Those whose sentence holds any word of the query, the newest first; then by other words."""
    terms = parse_terms(query.text)[:MOST_TERMS]
    if query.text.strip() and not terms:
        return
    yield from _holding(finder, query, terms, with_edits)
    if expanded:
        others = _holding(finder, query, _with_others(terms, expanded), with_edits)
        yield from (each for each in others if not _mentions(each, terms))


def exact_first(decisions: Sequence[D], query: Query) -> list[D]:
    terms = parse_terms(query.text)[:MOST_TERMS]
    return sorted(decisions, key=lambda each: not _mentions(each, terms))


def _with_others(terms: Sequence[SearchTerm], expanded: Sequence[Term]) -> list[SearchTerm]:
    return [each for term in widened(terms, expanded) for each in (term, *term.also)]


def _holding(
    finder: Finder, query: Query, terms: Sequence[SearchTerm], with_edits: bool
) -> Iterator[Decision]:
    clauses = [has("label", DECIDED), *filters_of(query)]
    if terms:  # a very long prompt is indexed as output, and the agent's question as a command
        fields = ("prompt",) if query.kinds == ("prompt",) else ("prompt", "output", "command")
        clauses.append(some_of([holds(field, term) for term in terms for field in fields]))
    marks = strikes_here(finder)
    for id_, record in finder.offered(*clauses):
        made = _unstruck(finder, record, marks, terms)
        for decision in made if with_edits else ():
            decision.edits = _edits_after(finder, id_, record, decision, marks)
        yield from made


def recorded(
    notes: Iterable[Note], query: Query, expanded: Sequence[Term] = ()
) -> Iterator[Decision]:
    """The notes that record a decision, if they fit the query. Its key's words count too."""
    terms = _with_others(parse_terms(query.text)[:MOST_TERMS], expanded)
    if (query.text.strip() and not terms) or (query.sources and SOURCE not in query.sources):
        return
    for note in notes:
        time = note.updated
        if is_recorded(note) and not note.forgotten:
            made = Decision(ref=note.ref, time=time, text=note.text, marker="recorded")
            made.by_agent = note.author == "agent"
            in_time = (query.since or time) <= time <= (query.until or time)
            if in_time and _mentions(made, terms, note.key.removeprefix(RECORDED)):
                yield with_options(made)


def find_changes(finder: Finder, paths: Sequence[str], query: Query) -> list[Change]:
    """The latest turns that edited one of the paths, or a file under it."""
    labelled = some_of(has("label", label("edited", path)) for path in paths)
    offered = finder.offered(labelled, *filters_of(query))
    marks = strikes_here(finder)
    changes = (_change(finder, id_, record, paths, marks) for id_, record in offered)
    return list(islice(filter(None, changes), query.limit))


def strikes_here(finder: Finder) -> set[str]:
    """Of this device's strikes. The asker applies those of the others."""
    return struck_marks(read_notes(finder.reader, sorted(finder.reader.viewer.workspaces)))


def _unstruck(
    finder: Finder, record: Record, marks: set[str], terms: Sequence[SearchTerm] = ()
) -> list[Decision]:
    made = [d for d in finder.decisions(record) if _mentions(d, terms) and not is_struck(d, marks)]
    return [each for each in made if not _is_echo(finder, record, each)]


def _is_echo(finder: Finder, record: Record, decision: Decision) -> bool:
    """The agent or a program had just said it, so the person pasted it. An option is chosen so."""
    words = _WORD.findall(decision.text.lower())
    if decision.question or len(words) < _FEWEST_ECHOED:
        return False
    before = [part for turn in finder.turn_before(record) for part in turn.parts]
    before += record.parts[: (decision.ref.part or 1) - 1]
    said = [part.text[-_READ:].lower() for part in before if part.kind in ("reply", "output")]
    longest, wanted = max(words, key=len), " ".join(words)
    return any(
        longest in text and wanted in " ".join(_WORD.findall(text)) for text in said[-_MOST_SAID:]
    )


def _change(
    finder: Finder, id_: int, record: Record, paths: Sequence[str], marks: set[str]
) -> Change | None:
    edits = [
        step(record, number)
        for number, part in enumerate(record.parts, 1)
        if is_applied_edit(part) and not set(paths).isdisjoint(places_of_edit(part))
    ]
    return change_of(finder, id_, record, edits, marks) if edits else None


def change_of(
    finder: Finder, id_: int, record: Record, steps: Sequence[Step], marks: set[str]
) -> Change:
    """With the request and the reason behind some of a turn's steps."""
    return Change(
        ref=record.ref,
        time=record.time,
        session_id=record.session_id,
        asked=one_line(_request(finder, record, steps[0]), _WIDTH),
        reason=one_line(_reason(record, steps[0]), 2 * _WIDTH),
        edits=[each for each in steps if each.kind == "edit"][:_MOST_EDITS],
        decisions=_decisions_before(finder, id_, record, steps[-1], marks),
    )


def _request(finder: Finder, record: Record, first: Step) -> str:
    """A "yes" is given after the request that it goes on with."""
    typed = [part.text for part in record.parts[: first.ref.part] if part.kind == "prompt"]
    if telling := [text for text in typed if not says_little(text)]:
        return telling[0]
    earlier = record
    for _ in range(_LATER_TURNS if typed else 0):
        earlier = next(finder.turn_before(earlier), earlier)
        for part in earlier.parts:
            if part.kind == "prompt" and not says_little(part.text):
                return f"{one_line(part.text, _WIDTH - 40)} → {typed[0]}"
    return typed[0] if typed else record.title


def _reason(record: Record, first: Step) -> str:
    """The nearest explanation before the step, or else how the agent summed up its turn."""
    before, after = (
        [part.text for part in parts if part.kind == "reply" and not part.recalled]
        for parts in (record.parts[: first.ref.part], record.parts[first.ref.part :])
    )
    explaining = [text for text in before[-3:] if re.search(_EXPLAINS, text[: 2 * _WIDTH])]
    return next(iter([*explaining[-1:], *after[-1:], *before[-1:]]), "")


def _edits_after(
    finder: Finder, id_: int, record: Record, decision: Decision, marks: set[str]
) -> list[Step]:
    edits = [edit for edit in _edits(record) if _follows(edit, decision)]
    thread, turns = finder.thread(record.ref.session), 0
    for later in [*thread][[*thread].index(id_) + 1 :]:
        turns += thread[later]
        following = list(finder.read([later] if turns <= _LATER_TURNS else []))
        if not following or _unstruck(finder, following[0], marks):
            break
        edits += _edits(following[0])
    firsts = {edit.path: edit for edit in reversed(edits)}
    return [edit for edit in edits if firsts[edit.path] is edit][:_MOST_EDITS]


def _decisions_before(
    finder: Finder, id_: int, record: Record, edit: Step, marks: set[str]
) -> list[Decision]:
    thread = finder.thread(record.parent or record.ref.session)
    turns = [turn for turn in [*thread][: [*thread].index(id_) + 1] if thread[turn]]
    for earlier in finder.read(turns[::-1][: _LATER_TURNS + 1]):
        if made := _unstruck(finder, earlier, marks):
            return [each for each in made if earlier.ref != record.ref or _follows(edit, each)]
    return []


def _follows(edit: Step, decision: Decision) -> bool:
    """Within one turn: a prompt can be typed while the agent works."""
    return (edit.ref.part or 0) > (decision.ref.part or 0)


def _edits(record: Record) -> Iterator[Step]:
    numbered = enumerate(record.parts, 1)
    return (step(record, number) for number, part in numbered if is_applied_edit(part))


def _mentions(decision: Decision, terms: Sequence[SearchTerm], key: str = "") -> bool:
    text = without_masks(readable(f"{decision.question or key}\n{decision.text}"))
    found = [bool(matching.find(term, text, matching.fold(text))) for term in terms]
    missing = (term.required and not there for term, there in zip(terms, found, strict=True))
    return not terms or (any(found) and not any(missing))
