"""Finds a failure again, and the few steps that ended it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice
from shlex import quote
from typing import NamedTuple

from msgspec.structs import replace
from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.archive.reader import VISIBLE
from memspace.node.index.contents import all_of, between, has, some_of
from memspace.node.index.queries import filters_of
from memspace.node.index.words import MOST_TERMS, parse_terms
from memspace.node.recall.finding import Finder, essence, holds, ran, step
from memspace.node.recall.mending import Clues, explanation, steps_that_mattered
from memspace.origin.failures.endings import Ending, is_error, output_of
from memspace.origin.failures.evidence import proven_ending
from memspace.origin.failures.lines import (
    cause_of,
    distance,
    error_lines,
    files_in,
    is_specific,
    plain_words,
    shows,
)
from memspace.origin.plain_text import plain
from memspace.origin.query import Query
from memspace.origin.recall import Failure, Fix
from memspace.origin.record import Part, Record
from memspace.origin.times import horizon

_MOST_FAILURES = 200
"""Read in one workspace."""
_MOST_RERUNS = 50
_LATER_TURNS = 12
_LATER_COMMANDS = 30
"""Records read after a person's command, and as many before its next success."""
_RETYPED_WITHIN = timedelta(minutes=15)


class Run(NamedTuple):
    """A command that a record holds."""

    id: int
    record: Record
    number: int
    """Of its part."""

    @property
    def command(self) -> str:
        return self.record.parts[self.number - 1].text

    @property
    def output(self) -> str:
        return output_of(self.record.parts, self.number - 1)


def failed_runs(id_: int, record: Record) -> list[Run]:
    places = range(len(record.parts))
    return [Run(id_, record, place + 1) for place in places if is_error(record.parts, place)]


def _is_typed(record: Record) -> bool:
    """Whether it is a shell's record, and not an agent's turn."""
    return all(part.kind in ("command", "output") for part in record.parts)


class Sequel:
    """The parts of several records, in the order in which they happened."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.parts: list[Part] = []
        self.owners: list[tuple[Record, int]] = []
        """Each part's record, and its number there."""
        for record in records:
            at = self._after_delegation(record) if record.parent else len(self.parts)
            self.parts[at:at] = _with_folder(record)
            self.owners[at:at] = [(record, n) for n in range(1, len(record.parts) + 1)]

    def _after_delegation(self, record: Record) -> int:
        """A subagent works in the middle of its parent's turn."""
        task = "".join(part.text.strip()[:80].partition("\n")[0] for part in record.parts[:1])
        for place in reversed(range(len(self.parts) if task else 0)):
            if self.parts[place].kind == "tool_call" and task in self.parts[place].text:
                return place + 1
        return len(self.parts)


def _with_folder(record: Record) -> list[Part]:
    """A person changes folder in a command of its own, and an agent within the line."""
    if not (record.cwd and _is_typed(record)):
        return record.parts
    lead = f"cd {quote(record.cwd)} && "
    return [replace(p, text=lead + p.text) if p.kind == "command" else p for p in record.parts]


def find_fixes(finder: Finder, failure: Failure, query: Query) -> list[Fix]:
    """The latest of each workspace, since only the asker knows which project comes first."""
    likely = _likely(failure)
    clauses = [has("status", "failure"), some_of(likely), *filters_of(query)]
    fixes: list[Fix] = []
    for workspace in finder.workspaces if likely and finder.offers_any(*clauses) else ():
        offered = finder.offered(has("workspace", workspace), *clauses)
        search = _Search(finder, workspace, failure)
        mended: dict[object, Fix] = {}
        for id_, record in islice(offered, _MOST_FAILURES):
            alike = (run for run in failed_runs(id_, record) if _is_like(run, failure))
            # Of the failures that one success ended, the last is closest to what ended them.
            for fix in search.fixes_of([*alike][::-1]):
                mended.setdefault(fix.passed.ref, fix)
            if len(mended) >= query.limit:
                break
        else:
            finder.cut_short |= next(offered, None) is not None
        fixes += sorted(mended.values(), key=lambda fix: distance(failure.error, fix.error))[
            : query.limit
        ]
    return fixes


def latest_fixes(finder: Finder, query: Query) -> list[Fix]:
    """Of each workspace, whatever the error was."""
    clauses = [has("status", "failure"), *filters_of(query)]
    fixes: list[Fix] = []
    for workspace in finder.workspaces:
        offered = finder.offered(has("workspace", workspace), *clauses)
        search = _Search(finder, workspace, Failure())
        mended: dict[object, Fix] = {}
        for id_, record in islice(offered, _MOST_FAILURES):
            for fix in filter(None, map(search.fix_of_own_error, failed_runs(id_, record)[::-1])):
                mended.setdefault(fix.passed.ref, fix)
            if len(mended) >= query.limit:
                break
        else:
            finder.cut_short |= next(offered, None) is not None
        fixes += islice(mended.values(), query.limit)
    return fixes


def _likely(failure: Failure) -> list[Clause]:
    clauses = [has("label", ran(failure.command, "failure"))] if failure.command else []
    if failure.error:
        words = " ".join(word for line in failure.error for word in plain_words(line))
        terms = [term for term in parse_terms(words) if term.weight == 1][:MOST_TERMS]
        clauses.append(all_of([has("kind", "output"), *(holds("output", term) for term in terms)]))
    return clauses


def _is_like(run: Run, failure: Failure) -> bool:
    if failure.error and shows(run.output, failure.error):
        # With its numbers gone, `expected 2, got 1` is any test's, and only its file tells whose.
        files = () if any(map(is_specific, failure.error)) else files_in(failure.error[0])
        return all(name in run.output for name in files)
    same = failure.command and essence(run.command)[1] == essence(failure.command)[1]
    return bool(same) and not (failure.error and error_lines(run.output))


def next_success(finder: Finder, failed: Run, here: Clause) -> int | None:
    """The first later record that ran the same command with success, in any session."""
    record = failed.record
    if not record.time:
        return None
    until = horizon() if record.time <= horizon() else None
    later = between("time", to_milliseconds(record.time), to_milliseconds(until))
    passed = has("label", ran(failed.command, "success"))
    for id_, found in islice(finder.offered(here, passed, later, oldest_first=True), _MOST_RERUNS):
        elsewhere = _is_typed(found) and _is_typed(record) and found.cwd != record.cwd
        if not elsewhere and (found.time != record.time or id_ > failed.id):
            return id_
    return None


class _Search:
    """In one workspace."""

    def __init__(self, finder: Finder, workspace: str, failure: Failure) -> None:
        self._finder, self._workspace, self._failure = finder, workspace, failure
        self._records: dict[int, Record] = {}

    def fixes_of(self, runs: Sequence[Run]) -> list[Fix]:
        """Of one turn. If it met this very error, its fix of a similar one is not the answer."""
        exact = [run for run in runs if not distance(self._failure.error, plain(run.output))]
        return [fix for run in exact or runs if (fix := self._fix_of(run, self._failure.error))]

    def fix_of_own_error(self, failed: Run) -> Fix | None:
        return self._fix_of(failed, error_lines(failed.output))

    def _fix_of(self, failed: Run, sought: tuple[str, ...]) -> Fix | None:
        same_error = shows(failed.output, sought)
        error = cause_of(failed.output, sought if same_error else ())
        sequel = Sequel([failed.record, *self._read(self._following(failed))])
        place = next(
            place
            for place, (record, number) in enumerate(sequel.owners)
            if record is failed.record and number == failed.number
        )
        ending = proven_ending(sequel.parts, place, error)
        clues = Clues(failed.output, error)
        places, abridged = steps_that_mattered(sequel.parts, place, ending, clues)
        if not places or self._is_retyped_too_late(failed, sequel, ending):
            return None
        ((project,),) = self._finder.reader.rows(
            "SELECT coalesce(remote, name) FROM workspaces WHERE id = :id", id=self._workspace
        )
        steps = {each: step(*sequel.owners[each], clues.excerpt) for each in places}
        at_error = (steps[each].ref for each in places if clues.is_at_error(sequel.parts[each]))
        return Fix(
            project=project,
            match="error" if same_error else "command",
            failed=step(failed.record, failed.number),
            error="\n".join(error),
            steps=[*steps.values()],
            abridged=abridged,
            passed=step(*sequel.owners[ending.end]),
            explanation=explanation(sequel.parts, ending, places, clues),
            at_error=next(at_error, None),
        )

    @staticmethod
    def _is_retyped_too_late(failed: Run, sequel: Sequel, ending: Ending) -> bool:
        """A shell has no turns, so only time tells a correction from another errand."""
        if not (ending.changed and _is_typed(failed.record)):
            return False
        start, end = (sequel.owners[place][0] for place in (ending.seen, ending.end))
        since = start.ended or start.time
        return bool(since and end.time and end.time - since > _RETYPED_WITHIN)

    def _read(self, ids: Sequence[int]) -> Iterator[Record]:
        self._records.update(
            self._finder.reader.records([i for i in ids if i not in self._records])
        )
        return (self._records[id_] for id_ in ids if id_ in self._records)

    def _following(self, failed: Run) -> list[int]:
        """An agent's own session; for a person's command, all that was done in the workspace."""
        record = failed.record
        if not (_is_typed(record) and record.time):
            ids = list(self._finder.thread(record.ref.session))
            return ids[ids.index(failed.id) + 1 :][:_LATER_TURNS] if failed.id in ids else []
        ids = self._beside(failed.id, ">", "ASC")
        passed = next_success(self._finder, failed, has("workspace", self._workspace))
        if passed is None or passed in ids:
            return ids
        return list(dict.fromkeys([*ids, *reversed(self._beside(passed, "<", "DESC")), passed]))

    def _beside(self, id_: int, side: str, order: str) -> list[int]:
        rows = self._finder.reader.rows(
            f"""SELECT id FROM records r WHERE workspace = :workspace AND NOT abandoned
                  AND (time, id) {side} (SELECT time, id FROM records WHERE id = :id) AND {VISIBLE}
                ORDER BY time {order}, id {order} LIMIT {_LATER_COMMANDS}""",
            workspace=self._workspace,
            id=id_,
        )
        return [each for (each,) in rows]
