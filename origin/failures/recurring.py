"""Tells an error whose earlier fix holds again from one whose fix was particular to its moment."""

import re
from collections.abc import Iterator, Sequence

from memspace.origin.failures.commands import outline, programs
from memspace.origin.failures.lines import VAGUE, error_lines, is_boilerplate, words_of
from memspace.origin.failures.marking import ends_of
from memspace.origin.recall import Step

_OF_ITS_MOMENT = re.compile(
    # A test's expectation
    r"(?i:assertion(?!s)|^\W*(?:e +)?assert\b|\bexpect\("
    r"|^\W*(?:\w*error:\s+)?(?:expected|want)\b|not equal|snapshots? .*(?:fail|match))"
    r"|^\W*(?:FAIL|not ok)|^\s*●|_test\.go:\d+: |^Error: {2,}|^Error: *\t"
    # A slip of the pen
    r"|(?i:syntax ?error|parse error|indentation|unterminated|unclosed"
    r"|unexpected (?:token|eof|end|indent|keyword(?! arg))"
    r"|\bexpected (?:['`\"‘]\W|expression|one of|declaration|identifier)"
    r"|['`\"]\W['`\"] expected|redeclared|redefinition|no new variables"
    # Something left over
    r"|\bunused\b|\b(?:not|never) (?:used|read)\b|no-unused"
    # A crash that any bug may cause
    r"|nil pointer|null ?(?:pointer|reference)|nonetype|of (?:undefined|null)|for nil\b"
    r"|out of (?:range|bounds)|segmentation fault|by zero|recursion|stack overflow|unwrap\(\)"
    # Two people's work, or a whole function's shape
    r"|merge conflict|could not apply|^conflict\b|\bduplicate of\b|complexity|line too long)"
    # It only passes on an error of other code.
    r"|could not import .*\(-: "
)
_COMPARES = re.compile(
    r"(?i)\b(?:expected|want(?:ed)?)\b.*\b(?:got|but|to)\b"
    r"|\b(?:got|received)\b.*\b(?:want|expected)"
)
"""A test's expectation, if tests failed. Otherwise it may be of a version or a checksum."""
_LOCATION = re.compile(r"^\s*\S+\.\w{1,5}(?::\d+(?::\d+)?|\(\d+,\d+\)):?(?: -)? |^\s*\d+:\d+ +")
_FINDING = re.compile(r"\S+\.\w{1,5}(?::\d+:\d+|\(\d+,\d+\))")
"""With a column, which the lines that a test logs lack."""
_LABEL = re.compile(
    r"(?i:(?:error|fatal|panic|exception)\w*(?:\[\w+\]| \w+\d)?:|\berr(?:or\b|!))"
    r"|^\W*[A-Z]{1,5}\d{3,5}\]?:"
)
_COMPLAINS = re.compile(
    r"(?i)\b(?:no|not|cannot|\w+n't|unable|invalid|undefined|unknown|missing|already|fail\w*"
    r"|denied|refused|rejected|requires?|mismatch|unbound|unset|unsupported|unauthori[sz]ed"
    r"|needed|stale|outdated|out of date|expired|corrupt\w*|locked)\b|错误|失败|无法"
)
_LOGGED = re.compile(r"^\W*(?:[\d:/.TZ+ -]+)?\[?(?:INFO|DEBUG|TRACE)\b|^\s*[$>+] |\w\(\"")
"""A line of a log, an echoed command, or quoted code."""
_ANY_ERRORS = VAGUE | frozenset(
    """a the of in on for with at no or and it was has fatal panic exception err exit status code
    command found such file directory invalid unknown unexpected occurred something went wrong
    issues problems build process types type mismatched argument value typeerror valueerror
    runtimeerror keyerror permission denied cannot operation
    """.split()  # noqa: SIM905
)
_FILE = re.compile(r"(?<![\w.@-])[\w.@-]+\.[A-Za-z]\w{0,5}(?![\w./\\-]|:\d)")
"""With a line's number, it is only where the error happened."""
_ADDRESS = re.compile(
    r"(?:(?<=[a-z\]:]:)|(?<=\.\d:)|(?<=\.\d\d:)|(?<=\.\d{3}:)|(?<=port ))\d{2,5}\b(?![:.]\d)"
    r"|(?<![\w./-])[\w.-]+\.[a-z]+(?=:\d)"
)
_OF_AN_ADDRESS = re.compile(r"(?i)conn|listen|bind|addr|\bport|dial|socket|host|http|reach|tcp")
_CODE = re.compile(
    r"(?<![\w./-])[A-Z]{1,8}[-_]?\d{1,6}\b(?![./]\w| \d\d:)"
    r"|(?i:\b(?:code|errno)[ :=]+)(\d{1,6})\b"
)
_SETS_UP = re.compile(
    r"(?:export|source|unset|nvm|fnm|pyenv|rustup|asdf|\S+(?: \S+){0,3} (?:install|add|i|sync|use"
    r"|upgrade|migrate|start|up|login|config|use-context)"
    r"|rm .*(?:lock|cache|node_modules)\S*)(?: |$)"
)
_SETTINGS = re.compile(r"(?:^|/)(?:package\.json|[\w.-]*config[\w.-]*\.json|\.env[\w.]*|\.\w+rc)$")
_OF_A_PATH = re.compile(r"(?i)no such|(?:not|n't) (?:found|find|exist|open|resolve)|denied|ENOENT")
_LAST_NAME = re.compile(r"(?<=[/\\])[\w@-]+(?![\w./\\-])")
_SHELL = re.compile(r"^(?:\S*sh|\(eval\))(?::\w+)*: (?:line \d+: |\d+: )?")
_BY_CHANCE = re.compile(r"\d{3}.*[a-z]|[a-z].*\d{3}|^tmp")
_LINES_OF_HEAD = 10
_FEWEST_UNMARKED = 4
"""Words of a line that has no sign of being an error."""


def is_cut_short(command: str, output: str) -> bool:
    """Whether a filter may have taken the line that names the cause."""
    for name, *arguments in (program.words for program in programs(command) if program.piped):
        asked = re.search(r"\d{1,9}", " ".join(arguments))
        is_full = output.count("\n") + 1 >= (int(asked[0]) if asked else _LINES_OF_HEAD)
        if name in ("grep", "rg") or (name in ("head", "tail") and is_full):
            return True
    return False


def is_located(error: Sequence[str]) -> bool:
    """Whether it names a line of code, as a compiler's or a linter's does."""
    return bool(error and _LOCATION.match(error[0]))


def is_marked(error: Sequence[str]) -> bool:
    """Whether a tool printed it as an error, beyond doubt."""
    return any(_FINDING.match(line) or _LABEL.search(line) for line in error)


def may_recur(error: Sequence[str], in_code: bool = False, is_cut: bool = False) -> bool:
    """Whether it says enough to tell its cause. What is left of a cut output may be any line."""
    if not error or any(_OF_ITS_MOMENT.search(line) for line in error):
        return False
    if in_code and any(map(_COMPARES.search, error)):
        return False
    if is_boilerplate(error[0]) or (_LOGGED.search(error[0]) and not is_marked(error)):
        return False
    words = _words(error)
    is_bare_code = _codes(error) and sum(word not in ("error", "fatal") for word in words) == 1
    if not (_own_words(error) or _subjects(error) or is_bare_code):
        return False
    if is_marked(error):
        return True
    if in_code:  # a failed test prints much that only sounds like an error
        return False
    if any(map(_COMPLAINS.search, error)):
        return True
    return not is_cut and (len(words) >= _FEWEST_UNMARKED or not error[0].isascii())


def may_lie_in_setup(error: Sequence[str]) -> bool:
    """What reads like a slip in the code may come of an old interpreter or a missing package."""
    if not error or is_boilerplate(error[0]) or _COMPARES.search(error[0]):
        return False
    is_error = is_marked(error) or (_COMPLAINS.search(error[0]) and not _LOGGED.search(error[0]))
    return bool(is_error and _own_words(error)) and not is_located(error)


def sets_up(step: Step) -> bool:
    """Whether it changes the machine or the project's settings, and not the code."""
    if step.kind == "edit":
        return bool(_SETTINGS.search(step.path or ""))
    acts = [outline(p.words) for p in programs(step.text) if p.purpose != "look"]
    return any(_SETS_UP.match(act) and not act.startswith("git add") for act in acts)


def other_findings(output: str) -> Iterator[tuple[str, ...]]:
    """Each different message of a compiler or a linter, with its first place."""
    seen = set()
    for line in ends_of(output).split("\n"):
        error = error_lines(line) if _FINDING.match(line) else ()
        if is_located(error) and (words := tuple(_words(error))) not in seen:
            seen.add(words)
            yield error


def is_same(error: Sequence[str], earlier: Sequence[str]) -> bool:
    """Of two errors that `fix` takes as one: about the same thing, and with nothing more to it."""
    added = {*_words(earlier)} - {*_words(error)} - _ANY_ERRORS
    return not added and (_subjects(error), _codes(error)) == (_subjects(earlier), _codes(earlier))


def _message(line: str) -> str:
    return _SHELL.sub("", _LOCATION.sub("", line))


def _words(error: Sequence[str]) -> list[str]:
    return [word for line in error for word in words_of(_message(line))]


def _own_words(error: Sequence[str]) -> set[str]:
    """Beside a message, a code names only its kind."""
    return {word for word in _words(error) if not word.isupper()} - _ANY_ERRORS


def _codes(error: Sequence[str]) -> set[str]:
    return {found[1] or found[0] for line in error for found in _CODE.finditer(_message(line))}


def _subjects(error: Sequence[str]) -> set[str]:
    """What it is about, as against where it happened."""
    text = "\n".join(map(_message, error))
    found = _FILE.findall(text) + (_LAST_NAME.findall(text) if _OF_A_PATH.search(text) else [])
    found += _ADDRESS.findall(text) if _OF_AN_ADDRESS.search(text) else []
    return {name for name in found if not _BY_CHANCE.search(name)}
