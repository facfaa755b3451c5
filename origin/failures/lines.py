"""Picks the line of an output that names the cause, and knows that error again.

An error is known by its words, whatever its paths, numbers, times, hashes and colours.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from memspace.origin.plain_text import plain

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


def error_lines(output: str) -> tuple[str, ...]:
    """The line that names the cause, and a line that says more if that one says too little."""
    lines = _lines(output)
    telling = [line for line in lines if not is_boilerplate(line)] or lines
    for which, pattern in _CAUSES:
        for place in range(len(telling)) if which == 0 else reversed(range(len(telling))):
            if (match := pattern.search(telling[place])) and _words_of(cause := match[0].strip()):
                return _with_detail(cause, telling, place) or _with_context(cause, telling, place)
    return ()


def is_boilerplate(line: str) -> bool:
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
        words, rarest = _words_of(cause), max(plain_words(cause), key=len, default="")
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
    return [_shortened(line.rstrip()) for line in lines if line.strip()]


def _shortened(line: str) -> str:
    """A chain of wrapped errors ends with its cause."""
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LINE_START]} {line[-_LINE_END:]}"
