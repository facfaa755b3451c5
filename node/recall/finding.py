"""Labels records in the index, and finds decisions and edits by label, so that none needs a scan.

A label only offers a record. What is said of it is derived again from its redacted view.
"""

import json
import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2s
from itertools import islice

from tantivy import Query as Clause

from memspace.node.archive.reader import VISIBLE, Reader, hide_home
from memspace.node.index import matching
from memspace.node.index.contents import Bounds, Snapshot, all_of, has, some_of
from memspace.node.index.queries import filters_of
from memspace.node.index.words import MOST_TERMS, SearchTerm, parse_terms, readable, without_masks
from memspace.node.recall.deciding import Decider, decider_for
from memspace.node.system import paths
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.recall import Change, Decision, Step
from memspace.origin.record import Part, Record

DECIDED = "decided"

_BATCH = 8
_LONGEST_STEP = 400
_LATER_TURNS = 3
"""How many turns after its own a decision still accounts for."""
_MOST_EDITS = 20
_WIDTH = 200
_PREAMBLE = re.compile(r"(?:cd (\S+) (?:&&|;) )?(?:(?:sudo|time|env|timeout \d+\w?|[A-Z_]+=\S*) )*")
_INCIDENTAL = frozenset(["2>&1", "-q", "-v", "-vv", "-x", "--quiet", "--verbose", "--tb=short"])


def labels_of(record: Record, decider: Decider) -> set[str]:
    if record.abandoned:
        return set()
    labels = {DECIDED} if decider.decisions(record) else set()
    for part in record.parts:
        if part.kind == "command" and part.status in ("success", "failure") and not part.recalled:
            labels.add(ran(part.text, part.status))
        elif is_applied_edit(part):
            labels.update(_label("edited", place) for place in _places_of(part))
    return labels


def ran(command: str, status: str) -> str:
    return _ran(hide_home(command), status)


@lru_cache(maxsize=512)
def _ran(command: str, status: str) -> str:
    return _label(status, essence(command)[1])


def is_applied_edit(part: Part) -> bool:
    """`unknown` is an edit whose result never came; a source with no results gives no status."""
    return part.kind == "edit" and bool(part.path) and part.status in ("success", None)


def _places_of(edit: Part) -> Iterator[str]:
    """The file, and the folders that hold it."""
    path = hide_home(edit.path or "")
    yield from paths.ancestors(path) or [path]
    if not paths.is_absolute(path) and not path.startswith("~"):
        yield path.partition("/")[0]
        yield "."


def essence(command: str) -> tuple[str | None, str]:
    """The folder that a command changes to first, if any, and what makes it the same command."""
    text = " ".join(hide_home(command).split())
    preamble = _PREAMBLE.match(text)
    assert preamble  # all of it is optional
    program, *words = text[preamble.end() :].split(" ")
    kept = [word for word in words if word not in _INCIDENTAL]
    # With nothing else, `-v` may ask for a version, which proves nothing.
    return preamble[1], " ".join([program, *(words if words == ["-v"] else kept)])


def _label(kind: str, text: str) -> str:
    return blake2s(f"{kind} {text}".encode(errors="replace"), digest_size=8).hexdigest()


class Finder:
    def __init__(
        self, snapshot: Snapshot, reader: Reader, bounds: Bounds, deadline: float | None
    ) -> None:
        self.reader = reader
        self.workspaces = sorted(bounds.chosen)
        self.cut_short = False
        """Whether there were records left that it had no time to read."""
        self._snapshot = snapshot
        self._scope = bounds.clause()
        self._deadline = deadline

    def decisions(self, record: Record) -> list[Decision]:
        return decider_for(self._snapshot.position.markers).decisions(record)

    def offered(self, *clauses: Clause, oldest_first: bool = False) -> Iterator[tuple[int, Record]]:
        """The records in scope that match all the clauses, newest first."""
        wanted = all_of([self._scope, *clauses])
        for ids in self._snapshot.by_time(wanted, 4 * _BATCH, oldest_first):
            for start in range(0, len(ids), _BATCH):
                if self._deadline is not None and time.monotonic() > self._deadline:
                    self.cut_short = True
                    return
                found = self.reader.records(ids[start : start + _BATCH])
                yield from ((id_, record) for id_, record in found if not record.abandoned)

    def thread(self, session: str) -> dict[int, bool]:
        """The ids of a session's records and its subagents', in order, with which are its own."""
        rows = self.reader.rows(
            f"""SELECT r.id, r.session = :session FROM records r
                WHERE r.session IN (
                    SELECT :session UNION SELECT key FROM sessions WHERE parent = :session)
                  AND NOT r.abandoned AND {VISIBLE}
                  AND +r.workspace IN (SELECT value FROM json_each(:chosen))
                ORDER BY r.time, r.session != :session, r.number""",
            session=session,
            chosen=json.dumps(self.workspaces),
        )
        return dict(rows)

    def read(self, ids: Sequence[int]) -> Iterator[Record]:
        return (record for _, record in self.reader.records(ids))


def holds(field: str, term: SearchTerm) -> Clause:
    return all_of(has(field, token) for token in term.tokens)


def step(record: Record, number: int) -> Step:
    """A command or an edit, by the number of its part."""
    part = record.parts[number - 1]
    text = part.text.strip()
    return Step(
        ref=record.ref.at(record.ref.number, number),
        time=record.time,
        kind="edit" if part.kind == "edit" else "command",
        text=text if len(text) <= _LONGEST_STEP else f"{text[:_LONGEST_STEP]}…",
        path=part.path,
        status=part.status or "unknown",
    )


def decided(finder: Finder, query: Query, with_edits: bool) -> Iterator[Decision]:
    """Those whose sentence holds any word of the query, the newest record first."""
    terms = parse_terms(query.text)[:MOST_TERMS]
    if query.text.strip() and not terms:
        return
    clauses = [has("label", DECIDED), *filters_of(query)]
    if terms:  # a very long prompt is indexed as output
        clauses.append(some_of([holds(f, term) for term in terms for f in ("prompt", "output")]))
    for id_, record in finder.offered(*clauses):
        made = [each for each in finder.decisions(record) if _mentions(each.text, terms)]
        for decision in made if with_edits else ():
            decision.edits = _edits_after(finder, id_, record, decision)
        yield from made


def find_changes(finder: Finder, paths: Sequence[str], query: Query) -> list[Change]:
    """The latest turns that edited one of the paths, or a file under it."""
    labelled = some_of(has("label", _label("edited", path)) for path in paths)
    offered = finder.offered(labelled, *filters_of(query))
    changes = (_change(finder, id_, record, paths) for id_, record in offered)
    return list(islice(filter(None, changes), query.limit))


def _change(finder: Finder, id_: int, record: Record, paths: Sequence[str]) -> Change | None:
    edits = [
        step(record, number)
        for number, part in enumerate(record.parts, 1)
        if is_applied_edit(part) and not set(paths).isdisjoint(_places_of(part))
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
    thread, turns = finder.thread(record.ref.session), 0
    for later in [*thread][[*thread].index(id_) + 1 :]:
        turns += thread[later]
        following = list(finder.read([later] if turns <= _LATER_TURNS else []))
        if not following or finder.decisions(following[0]):
            break
        edits += _edits(following[0])
    firsts = {edit.path: edit for edit in reversed(edits)}
    return [edit for edit in edits if firsts[edit.path] is edit][:_MOST_EDITS]


def _decisions_before(finder: Finder, id_: int, record: Record, edit: Step) -> list[Decision]:
    thread = finder.thread(record.parent or record.ref.session)
    turns = [turn for turn in [*thread][: [*thread].index(id_) + 1] if thread[turn]]
    for earlier in finder.read(turns[::-1][: _LATER_TURNS + 1]):
        if made := finder.decisions(earlier):
            return [each for each in made if earlier.ref != record.ref or _follows(edit, each)]
    return []


def _follows(edit: Step, decision: Decision) -> bool:
    """Within one turn: a prompt can be typed while the agent works."""
    return (edit.ref.part or 0) > (decision.ref.part or 0)


def _edits(record: Record) -> Iterator[Step]:
    numbered = enumerate(record.parts, 1)
    return (step(record, number) for number, part in numbered if is_applied_edit(part))


def _mentions(sentence: str, terms: Sequence[SearchTerm]) -> bool:
    text = without_masks(readable(sentence))
    found = [bool(matching.find(term, text, matching.fold(text))) for term in terms]
    missing = (term.required and not there for term, there in zip(terms, found, strict=True))
    return not terms or (any(found) and not any(missing))
