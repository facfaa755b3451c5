"""Finds a failure again, and what was run or edited before its command next succeeded.

An error is known by its words, whatever its paths, numbers, times, hashes and colours.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.archive.reader import VISIBLE
from memspace.node.index.contents import all_of, between, has, in_session, some_of
from memspace.node.index.queries import filters_of
from memspace.node.index.words import MOST_TERMS, parse_terms
from memspace.node.recall.finding import Finder, essence, holds, is_applied_edit, ran, step
from memspace.origin.failures.lines import error_lines, plain_words, shows
from memspace.origin.query import Query
from memspace.origin.recall import Failure, Fix, Step
from memspace.origin.record import Record
from memspace.origin.times import horizon

T = TypeVar("T")

_MOST_FAILURES = 200
"""Read in one workspace."""
_MOST_RERUNS = 50
_MOST_RECORDS_BETWEEN = 60
_MOST_STEPS = 12
_INTERRUPTED = (130, 146, 148)
"""The exit codes of Ctrl-C and Ctrl-Z."""
_ONLY_LOOKS = re.compile(
    r"(?:ls|ll|cat|cd|pwd|head|tail|less|grep|rg|which|clear|sed -n|git (?:status|diff|log|show))"
    r"(?: [^>&;|]*)?"
)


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
        following = self.record.parts[self.number : self.number + 1]
        return "".join(part.text for part in following if part.kind == "output")

    @property
    def is_typed(self) -> bool:
        """Whether it is a shell's record, and not one part of an agent's turn."""
        return all(part.kind in ("command", "output") for part in self.record.parts)


def runs(id_: int, record: Record, status: Literal["success", "failure"]) -> list[Run]:
    return [
        Run(id_, record, number)
        for number, part in enumerate(record.parts, 1)
        if part.kind == "command" and part.status == status and not part.recalled
        if part.exit_code not in _INTERRUPTED
    ]


def find_fixes(finder: Finder, failure: Failure, query: Query) -> list[Fix]:
    """The latest of each workspace, since only the asker knows which project comes first."""
    likely = _likely(failure)
    clauses = [has("status", "failure"), some_of(likely), *filters_of(query)]
    fixes: list[Fix] = []
    for workspace in finder.workspaces if likely else ():
        here = has("workspace", workspace)
        offered = finder.offered(here, *clauses)
        # Of the failures that one success ended, the first has all that was tried after it.
        mended: dict[tuple[int, int], tuple[Run, Run]] = {}
        for failed in _same_failures(finder, offered, failure):
            if passed := _next_success(finder, failed, here):
                key = passed.id, passed.number
                if key not in mended and len(mended) == query.limit:
                    break
                mended[key] = failed, passed
        fixes += (_fix(finder, workspace, failure, *pair) for pair in mended.values())
    return fixes


def _likely(failure: Failure) -> list[Clause]:
    clauses = [has("label", ran(failure.command, "failure"))] if failure.command else []
    if failure.error:
        words = " ".join(word for line in failure.error for word in plain_words(line))
        terms = [term for term in parse_terms(words) if term.weight == 1][:MOST_TERMS]
        clauses.append(all_of([has("kind", "output"), *(holds("output", term) for term in terms)]))
    return clauses


def _same_failures(
    finder: Finder, offered: Iterator[tuple[int, Record]], failure: Failure
) -> Iterator[Run]:
    for id_, record in islice(offered, _MOST_FAILURES):
        yield from (run for run in reversed(runs(id_, record, "failure")) if _is_like(run, failure))
    finder.cut_short |= next(offered, None) is not None


def _is_like(run: Run, failure: Failure) -> bool:
    if failure.error and shows(run.output, failure.error):
        return True
    same = failure.command and essence(run.command)[1] == essence(failure.command)[1]
    return bool(same) and not (failure.error and error_lines(run.output))


def _next_success(finder: Finder, failed: Run, here: Clause) -> Run | None:
    """An agent's own session is asked first, since others may be at work beside it."""
    record = failed.record
    clauses = [here, has("label", ran(failed.command, "success"))]
    circles = [[in_session(record.ref.session)]]
    if record.time:  # without one, only its own session tells what came after
        until = horizon() if record.time <= horizon() else None
        clauses.append(between("time", to_milliseconds(record.time), to_milliseconds(until)))
        circles = [[]] if failed.is_typed else [*circles, []]
    for circle in circles:
        offered = finder.offered(*clauses, *circle, oldest_first=True)
        for id_, later in islice(offered, _MOST_RERUNS):
            for run in runs(id_, later, "success"):
                if _is_rerun(run, failed):
                    return run
    return None


def _is_rerun(run: Run, failed: Run) -> bool:
    if run.record.time == failed.record.time and (run.id, run.number) < (failed.id, failed.number):
        return False
    (folder, command), (its_folder, its_command) = map(essence, (run.command, failed.command))
    if command != its_command or (folder and its_folder and folder != its_folder):
        return False
    return not (run.is_typed and failed.is_typed) or run.record.cwd == failed.record.cwd


def _fix(finder: Finder, workspace: str, failure: Failure, failed: Run, passed: Run) -> Fix:
    ((project,),) = finder.reader.rows(
        "SELECT coalesce(remote, name) FROM workspaces WHERE id = :id", id=workspace
    )
    ids = _ids_between(finder, workspace, failed, passed)
    steps = list(_steps(finder, failed, _ends(ids, _MOST_RECORDS_BETWEEN), passed))
    shown = steps
    if len(steps) > _MOST_STEPS:
        telling = [s for s in steps if s.kind == "edit" or not _ONLY_LOOKS.fullmatch(s.text)]
        shown = _ends(telling, _MOST_STEPS)
    same_error = shows(failed.output, failure.error)
    return Fix(
        project=project,
        match="error" if same_error else "command",
        failed=step(failed.record, failed.number),
        error="\n".join(error_lines(failed.output)),
        steps=shown,
        abridged=len(shown) < len(steps) or len(ids) > _MOST_RECORDS_BETWEEN,
        passed=step(passed.record, passed.number),
    )


def _ids_between(finder: Finder, workspace: str, failed: Run, passed: Run) -> list[int]:
    """Within an agent's session, its own turns; else all that was done in the workspace."""
    first, last = failed.record, passed.record
    if first.ref.session == last.ref.session and not (failed.is_typed and first.time):
        ids = list(finder.thread(first.ref.session))
    else:
        rows = finder.reader.rows(
            f"""SELECT id FROM records r WHERE workspace = :workspace AND NOT abandoned
                  AND time BETWEEN :since AND :until AND {VISIBLE} ORDER BY time, id""",
            workspace=workspace,
            since=to_milliseconds(first.time),
            until=to_milliseconds(last.time),
        )
        ids = [id_ for (id_,) in rows]
    if failed.id not in ids or passed.id not in ids:  # the index is behind the archive
        return []
    return ids[ids.index(failed.id) + 1 : ids.index(passed.id)]


def _steps(finder: Finder, failed: Run, ids: list[int], passed: Run) -> Iterator[Step]:
    last = [] if passed.id == failed.id else [passed.record]
    for record in [failed.record, *finder.read(ids), *last]:
        for number, part in enumerate(record.parts, 1):
            if record.ref == failed.record.ref and number <= failed.number:
                continue
            if record.ref == passed.record.ref and number >= passed.number:
                return
            if is_applied_edit(part) or (part.kind == "command" and not part.recalled):
                yield step(record, number)


def _ends(items: list[T], most: int) -> list[T]:
    return items if len(items) <= most else items[: most // 2] + items[-most // 2 :]
