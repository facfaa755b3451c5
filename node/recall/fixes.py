"""Finds a failure again, and what was run or edited before its command next succeeded.

An error is known by its words, whatever its paths, numbers, times, hashes and colours.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.archive.reader import VISIBLE
from memspace.node.index.contents import all_of, between, has, in_session, some_of
from memspace.node.index.queries import filters_of
from memspace.node.index.words import MOST_TERMS, parse_terms
from memspace.node.recall.finding import Finder, essence, holds, is_applied_edit, ran, step
from memspace.origin.plain_text import plain
from memspace.origin.query import Query
from memspace.origin.recall import Failure, Fix, Step
from memspace.origin.record import Record
from memspace.origin.times import horizon

_APART = r"(?<![\w.~@+%/\\-])"
_REASONS = "not found|no such|denied|refused|timed out|unreachable|no space left"
_LABELS = r"(?i:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:|ERR(?:OR\]?|!)"
_COMPLAINTS = (
    "cannot|can't|could not|couldn't|unable|invalid|undefined|unknown|missing|already"
    "|fail(?:ed|ure)?|error"
)

_CAUSES = (
    (-1, re.compile(_APART + r"[\w.]*(?:Error|Exception)(?: \[\w+\])?: +\S.*")),
    (0, re.compile(r"(?<=^E  ) +\S.*")),
    (0, re.compile(r"^\s*thread '.*\bpanicked at .*")),
    (0, re.compile(rf"{_APART}(?:{_LABELS}) +\S.*")),
    (0, re.compile(r"^\* What went wrong:|^\s*\S+\.(?:go:\d+|[a-z]+:\d+:\d+): +\S.*")),
    (0, re.compile(rf"(?i)^.*(?:\b(?:{_REASONS}|{_COMPLAINTS})\b|错误|失败|无法).*")),
    (-1, re.compile(r"\S.*")),
)
"""Tried in order, each with the match to take: a traceback ends with its cause, a build starts."""

_DETAILS = (
    (re.compile(r"^error: "), re.compile(r"(?s)\A.*^Caused by:\n([^\n]+)", re.MULTILINE)),  # cargo
    (re.compile(r"^│ Error: "), re.compile(r"\A[^╵]*?^│ (\S.*)", re.MULTILINE)),  # terraform
    (re.compile(r"cannot find symbol$"), re.compile(r"\b(symbol: .+)")),  # javac
    (re.compile(r"ERESOLVE"), re.compile(r"\b(peer\w* \S+@.+)")),  # npm
    (re.compile(r":$"), re.compile(r"(.+)")),
)
"""A heading, and what finds its detail in the lines that follow it."""

_REASON = re.compile(rf"(?i)\b(?:{_REASONS}|could not resolve)\b")
"""Why something failed, as the system or the network says it."""

_OPENINGS = (
    # The frames of a traceback, and rules
    r"traceback \(|(?:raise|except|throw|class|def|at) |file \"|(?!--- fail)[=_-]{3,}",
    # Advice
    r"(?:= )?(?:note|hint|help): |(?:\* )?try:|(?:> )?(?:run with -|get more help)",
    r"is the server running|please make sure you have|and the repository exists",
    r"(?:see|run|try) ['\"`].*help",
    # Verdicts and counts
    r"make\S*: (?:\*+ \[|leaving|target .* not remade)|compilation terminated",
    r"fail(?:\s+\S+\s+(?:[\d.]+s|\[\w+ failed\]))?$|(?:\[\w+\] |failure: )?build fail(?:ed|ure)\b",
    r"fatal: (?:could not read from remote|the remote end hung up)|error: failed to push some",
    r"error: (?:test failed, to rerun|subprocess-exited-with-error|metadata-generation-failed)",
    r"error: (?:failed (?:building wheel|to build)|could not build wheels)|×.* did not run success",
    r"> task \S+|(?:> )?(?:execution failed for task|a problem occurred|could not resolve all)",
    r"\d+ actionable task|\[error\] (?:compilation error|tests run:|(?:failures|errors): *$)",
    r"\[error\] .*<<< (?:failure|error)!",
    r"npm (?:err!|error) (?:(?:code|errno|syscall|path|command|workspace|location) |404 not found"
    r"|lifecycle script|failed at the|this is probably not)",
)
_OPENING = re.compile(rf"\s*(?:{'|'.join(_OPENINGS)})")
_ANYWHERE = re.compile(
    r"exit(?:ed with)? (?:code|status)|complete log|aborting due to|could not compile"
    r"|for more information|\bwarn(?:ing)?\b|\.\.\.$"
)
_COUNT = re.compile(
    r"(?:^\W*|[,;:.|=] +|\b(?:found|tests|files|with|and) +)\d+ (?:failed|passed|errors?)\b(?!:)"
)
"""Of tests or errors. A port's or an attempt's number is none."""


_LINE_START, _LINE_END = 280, 119
"""Characters read at each end of a long line."""
_LONGEST_LINE = _LINE_START + 1 + _LINE_END
_EACH_END = 100_000
"""Characters read at each end of a long output."""

_FIRST_WORDS, _LAST_WORDS = 16, 6
"""Of a line. The middle of a long one is cut at a place that depends on its paths."""
_DETAIL_WITHIN = 12
"""Lines after a heading."""

_IGNORED = re.compile(
    r"\[REDACTED:[^\]\s]*\]|\b[A-Za-z]:(?=[\\/])|\b\w+://\S*"
    r"|\b[EF]\d{4}(?= \d\d:\d\d)"  # Kubernetes writes a date like an error's code
)
_HTTP_STATUS = re.compile(
    r"(?i)(\b(?:status(?: code)?|http(?: error)?|returned error):? )([45]\d\d)\b"
)
_TOKEN = re.compile(r"[\w.~@+%/\\-]+")
_VARIABLE = re.compile(
    r"^(?!@).*[/\\]|^[\d.~+-]|^(?=.*\d)[\da-f-]{6,}$|^[a-f]{8,}$|\d[a-z_-]+\d|^tmp\w{6,}$"
    r"|\.(?:py|[cm]?[jt]sx?|rs|go|c|cc|cpp|java|kt|rb|php|cs|sh|json|ya?ml|toml|txt|log|sql|lock)$"
)
_CODE = re.compile(r"[A-Z]{1,5}\d{3,5}")
_NOISE = re.compile(
    r"line|col(?:umn)?|bash|zsh|sh|ms|sec(?:ond)?s?|utc|gmt|[ap]m|mon|tue|wed|thu|fri|sat|sun"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)
_VAGUE = frozenset(
    """e assertionerror assert assertion error failed fail failure test tests expected got received
    want to be equal not is true false none left right""".split()  # noqa: SIM905
)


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


def error_lines(output: str) -> tuple[str, ...]:
    """The line that names the cause, and a line that says more if that one says too little."""
    lines = _lines(output)
    telling = [line for line in lines if not _is_boilerplate(line)] or lines
    for which, pattern in _CAUSES:
        for place in range(len(telling)) if which == 0 else reversed(range(len(telling))):
            if (match := pattern.search(telling[place])) and _words_of(cause := match[0].strip()):
                return _with_detail(cause, telling, place) or _with_context(cause, telling, place)
    return ()


def _is_boilerplate(line: str) -> bool:
    """Whether a tool prints it whatever went wrong."""
    line = line.lower()
    return bool(_OPENING.match(line) or _ANYWHERE.search(line) or _COUNT.search(line))


def _with_detail(cause: str, lines: list[str], place: int) -> tuple[str, ...]:
    """A heading is shared by many errors, and so is a verdict that follows its reason."""
    following = "\n".join(lines[place + 1 : place + 1 + _DETAIL_WITHIN])
    for heading, pattern in _DETAILS:
        match = pattern.search(following) if heading.search(lines[place]) else None
        if match and _words_of(detail := match[1].strip()):
            return cause, detail
    if place and _REASON.search(before := lines[place - 1].strip()) and not _REASON.search(cause):
        return (before, cause) if _words_of(before) else ()
    return ()


def _with_context(cause: str, lines: list[str], place: int) -> tuple[str, ...]:
    if _is_specific(cause):
        return (cause,)
    near = filter(_is_specific, [*reversed(lines[: place + 1]), *lines[place + 1 :]])
    more = next(near, cause).strip()
    return (more,) if cause in more else (cause, more)


def _is_specific(line: str) -> bool:
    return not _VAGUE.issuperset(_words_of(line))


def shows(output: str, error: Sequence[str]) -> bool:
    """Whether each line of the error, which may be a fragment, is within a line of the output."""
    lines = _lines(output)
    for cause in error:
        words, rarest = _words_of(cause), max(_plain_words(cause), key=len, default="")
        start, end = _phrase(words[:_FIRST_WORDS]), _phrase(words[-_LAST_WORDS:])
        likely = (line for line in lines if rarest in line.lower() or not rarest.isalpha())
        phrases = (_phrase(_words_of(line)) for line in likely)
        if not words or not any(start in phrase and end in phrase for phrase in phrases):
            return False
    return bool(error)


def _phrase(words: list[str]) -> str:
    return f" {' '.join(words)} "


def _words_of(line: str) -> list[str]:
    """What stays the same each time that an error happens."""
    return [word if word.isalpha() else _steady(word) for word in _kept(line)]


def _plain_words(line: str) -> list[str]:
    """Those that every output with this error holds just so, and the index can look up."""
    return [word for word in islice(_kept(line), _FIRST_WORDS) if not re.search(r"\d", word)]


def _kept(line: str) -> Iterator[str]:
    line = _HTTP_STATUS.sub(r"\1HTTP\2", _IGNORED.sub(" ", line[:_LONGEST_LINE]))
    for token in _TOKEN.findall(line):
        token = token.rstrip(".").lstrip("-")
        if token.endswith(("Error", "Exception")):  # with its module or without
            token = token.rpartition(".")[2]
        word = token.lower()
        if _CODE.fullmatch(token):
            yield token
        elif any(map(str.isalpha, word)) and not (_VARIABLE.search(word) or _NOISE.fullmatch(word)):
            yield word


def _steady(word: str) -> str:
    """An error's code keeps its number; `worker-3` does not."""
    return word if _CODE.fullmatch(word) else re.sub(r"[\d.-]*\d", "", word)


def _lines(output: str) -> list[str]:
    if len(output) > 2 * _EACH_END:
        output = f"{output[:_EACH_END]}\n{output[-_EACH_END:]}"
    lines = plain(output).removeprefix("\ufeff").split("\n")
    return [_shortened(line.rstrip()) for line in lines if line.strip()]


def _shortened(line: str) -> str:
    """A chain of wrapped errors ends with its cause."""
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LINE_START]} {line[-_LINE_END:]}"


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
        words = " ".join(word for line in failure.error for word in _plain_words(line))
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
