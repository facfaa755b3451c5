"""Labels records in the index, and finds decisions and edits by label, so that none needs a scan.

A label only offers a record. What is said of it is derived again from its redacted view.
"""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2s

from msgspec import msgpack
from msgspec.structs import replace
from tantivy import Query as Clause

from memspace.node.archive.reader import VISIBLE, Reader, hide_home
from memspace.node.index.contents import Bounds, Snapshot, all_of, has
from memspace.node.index.words import SearchTerm
from memspace.node.recall.deciding import Decider, decider_for
from memspace.node.system import paths
from memspace.origin.recall import Decision, Step
from memspace.origin.record import Part, Record

DECIDED = "decided"

_BATCH = 8
_LONGEST_STEP = 400
_MOST_REMEMBERED = 2000
_PREAMBLE = re.compile(r"(?:cd (\S+) (?:&&|;) )?(?:(?:sudo|time|env|timeout \d+\w?|[A-Z_]+=\S*) )*")
_INCIDENTAL = frozenset(["2>&1", "-q", "-v", "-vv", "-x", "--quiet", "--verbose", "--tb=short"])

_decisions: dict[tuple[str, bytes], list[Decision]] = {}
"""By the markers and a digest of the record as it was seen, so no other view can get them."""


def labels_of(record: Record, decider: Decider) -> set[str]:
    if record.abandoned:
        return set()
    labels = {DECIDED} if decider.has_decisions(record) else set()
    for part in record.parts:
        if part.kind == "command" and part.status in ("success", "failure") and not part.recalled:
            labels.add(ran(part.text, part.status))
        elif is_applied_edit(part):
            labels.update(label("edited", place) for place in places_of_edit(part))
    return labels


def ran(command: str, status: str) -> str:
    return _ran(hide_home(command), status)


@lru_cache(maxsize=512)
def _ran(command: str, status: str) -> str:
    return label(status, essence(command)[1])


def is_applied_edit(part: Part) -> bool:
    """`unknown` is an edit whose result never came; a source with no results gives no status."""
    return part.kind == "edit" and bool(part.path) and part.status in ("success", None)


def places_of_edit(edit: Part) -> Iterator[str]:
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


def label(kind: str, text: str) -> str:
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
        """Each prompt's hook reads much the same records, and a node outlives many."""
        markers = self._snapshot.position.markers
        key = markers, blake2s(msgpack.encode(record, enc_hook=str)).digest()
        if (made := _decisions.get(key)) is None:
            if len(_decisions) >= _MOST_REMEMBERED:
                _decisions.clear()
            made = _decisions[key] = decider_for(markers).decisions(record)
        return [replace(each) for each in made]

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

    def offers_any(self, *clauses: Clause) -> bool:
        return bool(self._snapshot.searcher.search(all_of([self._scope, *clauses]), 1, False).hits)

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

    def turn_before(self, record: Record) -> Iterator[Record]:
        """One, or none."""
        rows = self.reader.rows(
            f"""SELECT id FROM records r WHERE session = :session AND number < :number
                  AND NOT abandoned AND {VISIBLE} ORDER BY number DESC LIMIT 1""",
            session=record.ref.session,
            number=record.ref.number,
        )
        return self.read([id_ for (id_,) in rows])

    def read(self, ids: Sequence[int]) -> Iterator[Record]:
        return (record for _, record in self.reader.records(ids))


def holds(field: str, term: SearchTerm) -> Clause:
    return all_of(has(field, token) for token in term.tokens)


def step(
    record: Record, number: int, of_diff: Callable[[str], str] = str, part: Part | None = None
) -> Step:
    """A command or an edit, by the number of its part, unless another `part` stands for that."""
    part = part or record.parts[number - 1]
    text = (of_diff(part.text) if part.kind == "edit" else part.text).strip()
    return Step(
        ref=record.ref.at(record.ref.number, number),
        time=record.time,
        kind="edit" if part.kind == "edit" else "command",
        text=text if len(text) <= _LONGEST_STEP else f"{text[:_LONGEST_STEP]}…",
        path=part.path,
        status=part.status or "unknown",
    )
