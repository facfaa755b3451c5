"""Knows a failure whose exit status a pipe, a `;` or an `|| true` hid, by what it printed."""

import re
from itertools import pairwise

from memspace.origin.failures.commands import Program, programs
from memspace.origin.plain_text import plain
from memspace.origin.record import Part

_EACH_END = 6000
_LINE = r"\n(?:\[[\w:. -]{1,30}\] |[\w@/-]{1,40}:[\w:-]{1,30}: )?"
"""A line's start, and the task's name that a runner puts there."""

_FAILED_TESTS = (
    r" *--- FAIL: | ?FAIL(?:ED)?(?:[ \t]|\n)|test result: FAILED|not ok \d|# fail [1-9]|Failed! "
    r"|[= ]*(?:(?:Tests?|Test Files|Test Suites):? +)?(?:\d+ \w+, )*[1-9]\d* (?:failed|failing)"
    r"(?:[,\n]| in \d| \(| \|)|\d+ (?:examples|tests|runs), (?:\d+ \w+, )?[1-9]\d* failure"
)
_VERDICTS = (
    rf"{_LINE}(?:{_FAILED_TESTS}|(?:BUILD|Build) FAIL|npm (?:ERR!|error) "
    rf"|g?make(?:\[\d+\])?: \*\*\* "
    r"|ERROR task failed| ?ELIFECYCLE|error: (?:could not compile|script |[Rr]ecipe )"
    r"|error Command failed|Found [1-9]\d* errors?\b|✖ \d+ problems? \([1-9]|[1-9]\d* issues:"
    r"|[= ]*(?:\d+ \w+, )*[1-9]\d* errors? in \d|CONFLICT \(| ! \[(?:remote )?rejected\]"
    r"|ERROR: failed to (?:solve|build)|Failed to compile|error during build"
    r"|\[ERROR\] (?:Failed to execute goal|COMPILATION ERROR)|> Task \S+ FAILED| ?ERR_PNPM_"
    r"|[1-9]\d* errors?, \d+ warnings?,|error: test run failed| *× No solution found"
    r"|Node\.js v\d[\d.]+\n|\d+ files? would be reformatted|\[warn\] Code style issues found)"
)
"""A tool's own word that it failed."""
_ERRORS = (
    rf"{_LINE}(?:(?:│ )?(?:[Ee]rror|ERROR|fatal|panic|E)(?:\[\w+\]| TS\d+)?: |Error from server"
    r"|Error response from daemon|An error occurred \(\w+\) when calling"
    r"|Traceback \(most|[\w.]*(?:Error|Exception)(?: \[\w+\])?: |Exception in thread"
    r"|thread '.*panicked|\S+(?::\d+|\(\d+,\d+\)):?(?: -)? (?:fatal )?error\b|\S+\.go:\d+:\d+: "
    r"|\S+:\d+:\d+: [A-Z]+\d+ |E   +\S|Segmentation fault|exit status [1-9]"
    r"|[\w-]+: (?:fatal )?error: |(?:[\w-]+: )?(?:unknown|unrecognized|invalid) (?:option|flag))"
)
"""Also printed by a passing test that provokes them."""
_PASSES = (
    rf"{_LINE}(?:ok\s|\s*(?:--- )?PASS|OK\b|test result: ok|.{{0,40}}\b\d+ pass(?:ed|ing)\b"
    r"|0 issues|# fail 0|Passed! |\d+ (?:examples|tests|runs), (?:\d+ \w+, )?0 failures"
    r"|BUILD SUCCESS|.{0,6}(?:built in|Compiled successfully|All checks passed|Successfully ))"
)
_OF_THE_SHELL = (
    r"\n(?:\S*sh|\(eval\))(?::\w+)*: (?:line \d+: |\d+: )?"
    r"(?:command not found: (\S+)|(\S+): (?:command )?not found)"
)
_OF_THE_PROGRAM = r"\n(?:\S*/)?{}: (?:\(\d+\) |can't |cannot |could not |failed to |unable to )"
_PRINTED_STATUS = r"(?im)^\W*(?:\w+[ _])?(?:exit|rc|status|code)(?:[ _]\w+)?[ :=]+(\d+)\W*$"
_SILENT = ("cd", "echo", "printf", "true", "sleep", "exit", "pwd", "set", "wc", "ls", "done", "for")


def mark_hidden_failures(parts: list[Part]) -> None:
    """The exit code stays as the source told it."""
    for call, result in pairwise(parts):
        ran = call.kind == "command" and call.status == "success" and result.kind == "output"
        if ran and not result.recalled and failed_unseen(call.text, result.text):
            call.status = "failure"


def failed_unseen(command: str, output: str) -> bool:
    if not output or not any(sign in command for sign in "|;\n") or "pipefail" in command:
        return False
    every = programs(command)
    hidden = [program for program in every if program.hidden]
    working = [program for program in hidden if program.purpose != "look"]
    missing = re.findall(_OF_THE_SHELL, f"\n{output[:_EACH_END]}")
    if any(program.words[0] in names for program in hidden for names in missing):
        return True
    if not working:
        asks_git = any(program.words[0] == "git" for program in hidden)
        return asks_git and output.startswith("fatal: ") and "||" not in command
    text = ends_of(output)
    if "$?" in command and "|" not in command and (codes := re.findall(_PRINTED_STATUS, text)):
        return any(code != "0" for code in codes)
    if any(re.match(_OF_THE_PROGRAM.format(re.escape(p.words[0])), text) for p in working):
        return True
    shows_files = any(map(_shows_text, every)) and not any(program.saves for program in working)
    checks = any(program.purpose in ("test", "lint", "build") for program in working)
    if shows_files and not checks:
        return False
    if re.search(_VERDICTS, text):
        return True
    if shows_files or not re.search(_ERRORS, text) or has_passed(output):
        return False
    # What a filter leaves of a test run may be just the errors that passing tests log.
    filtered = any(program.words[0] in ("grep", "rg") for program in every)
    return not (filtered and all(program.purpose == "test" for program in working))


def _shows_text(program: Program) -> bool:
    if program.words[0] in ("curl", "wget"):
        return True
    return program.purpose == "look" and not program.piped and program.words[0] not in _SILENT


def ends_of(output: str) -> str:
    """Between line breaks, which patterns find faster than a line's start."""
    if len(output) > 2 * _EACH_END:
        output = f"{output[:_EACH_END]}\n…{output[-_EACH_END:]}"
    return f"\n{plain(output)}\n"


def has_passed(output: str) -> bool:
    return bool(re.search(_PASSES, ends_of(output)))


def tests_failed(output: str) -> bool:
    return bool(re.search(f"{_LINE}(?:{_FAILED_TESTS})", ends_of(output)))
