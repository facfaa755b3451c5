"""Picks the line of an output that names the cause, and knows that error again.

An error is known by its words, whatever its paths, numbers, times, hashes and colours.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from memspace.origin.plain_text import plain

_APART = r"(?<![\w.~@+%/\\-])"
_REASONS = "not found|no such|denied|refused|timed out|unreachable|no space left"
_LABELS = r"(?i:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:|\[?ERR(?:OR\]?|!)"
_COMPLAINTS = (
    "cannot|can't|could not|couldn't|unable|invalid|undefined|unknown|missing|already"
    "|fail(?:ed|ure)?|error|needed|stale|out of date"
)

_GO_COMPLAINT = re.compile(
    r"^\s+(?:Error: .*|\S+_test\.go:\d+: "
    r"(?i:.*\b(?:(?:un)?expected|want|got|should|must|failed|not|\w+n't)\b).*)"
)

_CAUSES = (
    (0, re.compile(r"^CONFLICT \(.*")),
    (-1, re.compile(_APART + r"[\w.]*(?:Error|Exception)(?: \[\w+\])?: +\S.*")),
    (0, re.compile(r"(?<=^E  ) +\S.*")),
    (0, re.compile(r"^\s*thread '.*\bpanicked at .*")),
    (0, re.compile(rf"{_APART}(?:{_LABELS})[ \t]+\S.*")),
    (0, re.compile(r"^\s*(?:[×✘] |\d+:\d+ +error +)\S.*")),
    (0, re.compile(r"^\* What went wrong:|^\s*\S+\.(?:(?<!_test\.)go:\d+|[a-z]+:\d+:\d+): +\S.*")),
    (0, _GO_COMPLAINT),
    (0, re.compile(r"^\s*● (?!Console)\S.*")),
    (0, re.compile(r"^[A-Z]{1,4}\d{3,4} .*")),
    (0, re.compile(rf"(?i)^.*(?:\b(?:{_REASONS}|{_COMPLAINTS})\b|错误|失败|无法).*")),
    (-1, re.compile(r"^(?!\s+\S+_test\.go:).+")),
    (-1, re.compile(r".+")),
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
    # What went well
    r"(?:--- )?pass\b|ok\s+\S+\s+(?:[\d.]+s|\(cached)|\? .*\[no test files|[✓✔] |finished in \d",
    # Advice
    r"\[\*\] \d+ fixable|node\.js v\d",
    r"(?:= |\S+:\d+: )?(?:note|hint|help): |(?:\* )?try:|(?:> )?(?:run with -|get more help)",
    r"is the server running|please make sure you have|and the repository exists",
    r"(?:see|run|try) ['\"`].*help|error: usage: \S+ \[",
    # Verdicts and counts
    r"make\S*: (?:\*+ \[|leaving|target .* not remade)|compilation terminated",
    r"fail(?:\s+\S+\s+(?:[\d.]+s|\[\w+ failed\]))?$|(?:\[\w+\] |failure: )?build fail(?:ed|ure)\b",
    r"fatal: (?:could not read from remote|the remote end hung up)|error: failed to push some",
    r"error: (?:test failed, to rerun|subprocess-exited-with-error|metadata-generation-failed)",
    r"error: (?:failed (?:building wheel|to build)|could not build wheels)|×.* did not run success",
    r"error (?:task failed|trace:)|automatic merge failed|elifecycle|[×✘] some ",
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


_TASK = re.compile(r"^(?:\[(?!error|warn)[a-z][\w:-]*\]|[\w@/-]+:(?:build|lint|test|typecheck):) ")
"""What a runner of several tasks puts before each line."""

_LINE_START, _LINE_END = 280, 119
"""Characters read at each end of a long line."""
_LONGEST_LINE = _LINE_START + 1 + _LINE_END
_EACH_END = 100_000
"""Characters read at each end of a long output."""

_FIRST_WORDS, _LAST_WORDS = 16, 6
"""Of a line. The middle of a long one is cut at a place that depends on its paths."""
_MOST_ALIKE = 50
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
_FILE = re.compile(r"(?<![\w.-])[\w.-]+\.[A-Za-z]\w{0,5}\b")
_CODE = re.compile(r"[A-Z]{1,5}\d{3,5}")
_NOISE = re.compile(
    r"line|col(?:umn)?|bash|zsh|sh|ms|sec(?:ond)?s?|utc|gmt|[ap]m|mon|tue|wed|thu|fri|sat|sun"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)
VAGUE = frozenset(
    """e assertionerror assert assertion error failed fail failure test tests expected got received
    want to be equal not is true false none left right an but nil should
    """.split()  # noqa: SIM905
)


def error_lines(output: str) -> tuple[str, ...]:
    """The line that names the cause, and a line that says more if that one says too little."""
    lines = _of_a_failed_go_test(_lines(output))
    verdicts = [line for line in lines if re.search("(?i)fail|err", line)]
    telling = [line for line in lines if not is_boilerplate(line)] or verdicts or lines
    for which, pattern in _CAUSES:
        for place in range(len(telling)) if which == 0 else reversed(range(len(telling))):
            if (match := pattern.search(telling[place])) and words_of(cause := match[0].strip()):
                return _with_detail(cause, telling, place) or _with_context(cause, telling, place)
    return ()


def _of_a_failed_go_test(lines: list[str]) -> list[str]:
    """Go prints what tests log just as it prints why they failed."""
    end = next((n for n, line in enumerate(lines) if line.startswith("--- FAIL: ")), None)
    if end is None or any(line.startswith("panic: ") for line in lines):
        return lines
    name = lines[end].split()[2]
    own, running = [], name
    for line in lines[:end]:  # with -v they come first, among those of other tests
        if line.startswith("=== "):
            running = line.split()[-1].partition("/")[0]
        elif running == name:
            own.append(line)
    own += takewhile(lambda line: line[0].isspace(), lines[end + 1 :])
    reports = [line for line in own if "_test.go:" in line]
    complaints = [*filter(_GO_COMPLAINT.match, own)] or (reports if len(reports) <= 2 else [])
    place = own.index(complaints[0]) if complaints else len(own)
    heads_detail = "".join(complaints[:1]).endswith(":")
    return [lines[end], *own[place : place + 1 + heads_detail]]


def is_boilerplate(line: str) -> bool:
    """Whether a tool prints it whatever went wrong."""
    line = line.lower()
    return bool(_OPENING.match(line) or _ANYWHERE.search(line) or _COUNT.search(line))


def _with_detail(cause: str, lines: list[str], place: int) -> tuple[str, ...]:
    """A heading is shared by many errors, and so is a verdict that follows its reason."""
    following = "\n".join(lines[place + 1 : place + 1 + _DETAIL_WITHIN])
    for heading, pattern in _DETAILS:
        match = pattern.search(following) if heading.search(lines[place]) else None
        if match and words_of(detail := match[1].strip()):
            return cause, detail
    if place and _REASON.search(before := lines[place - 1].strip()) and not _REASON.search(cause):
        return (before, cause) if words_of(before) else ()
    return ()


def _with_context(cause: str, lines: list[str], place: int) -> tuple[str, ...]:
    if is_specific(cause):
        return (cause,)
    near = filter(is_specific, [*reversed(lines[: place + 1]), *lines[place + 1 :]])
    more = next(near, cause).strip()
    return (more,) if cause in more else (cause, more)


def is_specific(line: str) -> bool:
    return not VAGUE.issuperset(words_of(line))


def shows(output: str, error: Sequence[str]) -> bool:
    """Whether each line of the error, which may be a fragment, is within a line of the output."""
    lines = _lines(output) if error else []
    return bool(error) and all(next(_places(lines, cause), None) is not None for cause in error)


def _places(lines: list[str], cause: str) -> Iterator[int]:
    words, rarest = words_of(cause), max(plain_words(cause), key=len, default="")
    start, end = _phrase(words[:_FIRST_WORDS]), _phrase(words[-_LAST_WORDS:])
    for place, line in enumerate(lines if words else ()):
        if rarest in line.lower() or not rarest.isalpha():
            phrase = _phrase(words_of(line))
            if start in phrase and end in phrase:
                yield place


def _closest(lines: list[str], cause: str) -> int | None:
    places = islice(_places(lines, cause), _MOST_ALIKE)
    return min(places, key=lambda place: distance([cause], lines[place]), default=None)


def distance(error: Sequence[str], text: str) -> int:
    """Between two cases of one error: how many of its paths and numbers the text lacks."""
    return len({*_TOKEN.findall(" ".join(error))} - {*_TOKEN.findall(text)})


def cause_of(output: str, asked: Sequence[str]) -> tuple[str, ...]:
    """An output may hold several errors: the one asked about, unless that is a mere verdict."""
    main, lines = error_lines(output), _lines(output)
    if not asked or is_boilerplate(asked[0]) or not any(map(is_specific, asked)):
        return main
    places = (_closest(lines, cause) for cause in asked)
    found = tuple(lines[place].strip() for place in places if place is not None)
    is_main = any(line in each for line in main for each in found)
    return main if main and (is_main or not found) else found


def files_in(text: str) -> set[str]:
    """Their names, without folders."""
    return set(_FILE.findall(text))


def surroundings(output: str, error: Sequence[str]) -> tuple[str, str]:
    """The error's whole line, and the lines around it."""
    lines = _lines(output)
    place = _closest(lines, error[0]) if error else None
    if place is None:
        return "", ""
    return "\n".join([lines[place], *error[1:]]), "\n".join(lines[max(0, place - 3) : place + 4])


def lines_up_to(output: str, error: Sequence[str]) -> list[str]:
    """The error's own is the last."""
    lines = _lines(output)
    place = _closest(lines, error[0]) if error else None
    return [] if place is None else lines[: place + 1]


def _phrase(words: list[str]) -> str:
    return f" {' '.join(words)} "


def words_of(line: str) -> list[str]:
    """What stays the same each time that an error happens."""
    return [word if word.isalpha() else _steady(word) for word in _kept(line)]


def plain_words(line: str) -> list[str]:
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
    return [_shortened(_TASK.sub("", line.rstrip())) for line in lines if line.strip()]


def _shortened(line: str) -> str:
    """A chain of wrapped errors ends with its cause."""
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LINE_START]} {line[-_LINE_END:]}"
