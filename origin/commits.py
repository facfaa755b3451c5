"""The commits that a record made, as its commands and their output prove."""

import re
from collections.abc import Iterator, Sequence
from hashlib import blake2s
from typing import NamedTuple

from memspace.origin.failures.commands import Program, outline, programs
from memspace.origin.record import Part

MOST_COMMITS, MOST_PATHS, MOST_LINES = 8, 400, 3000
"""Of one trace."""

_READ = 50_000
_VERB = r"git (commit|cherry-pick|revert|merge)(?: |$)"
_HEREDOC = (
    r"""<<-? ?['"]?(?P<end{0}>\w+)['"]?(?P<rest{0}>[^\n]*)\n(?P<body{0}>.*?)\n\s*(?P=end{0})\b"""
)
_MESSAGE = (
    r"(?s)(?<= )(?:(?P<flags>-[a-zA-Z]*(?=m))m|--message)[= ]?"
    rf"""(?:"\$\(cat {_HEREDOC.format(1)}\s*\)"|"(?P<double>(?:[^"\\]|\\.)*+)"|"""
    r"""'(?P<single>(?:[^']|'\\''|'"'"')*?)'(?!\\'|"')|(?P<bare>[^\s;&|<>'"()]+))"""
    rf"|(?<= )(?:-[a-z]*F|--file)[= ]?(?:-|/dev/stdin) *{_HEREDOC.format(2)}"
)
_PLACEHOLDER = "--message=#"
_BANNER = r"(?m)^\[(detached HEAD|\S+)(?: \([^()\n]+\))? ([0-9a-f]{7,64})\] (.*?)\r?$"
_SUMMARY = r"(?m)^ (?:\d+ files? changed|(?:create|delete) mode \d+ )"
_REFUSED = (
    r"(?im)^(?:nothing (?:added )?to commit|no changes added|aborting commit|fatal: |error: "
    r"|CONFLICT |husky - |.*\.{3}Failed$|.*hook.* (?:failed|exited|declined))"
)
_MAKES_NONE = {"--dry-run", "--abort", "--quit", "--skip", "--no-commit", "--help", "-h"}
_ALSO_NONE = {
    "commit": {"--short", "--porcelain"},
    "merge": {"--squash", "--ff-only"},
    "cherry-pick": {"-n"},
    "revert": {"-n"},
}


class Commit(NamedTuple):
    hash: str | None
    """As it was printed, so mostly abbreviated."""
    subject: str
    """Empty if it was neither typed in the command nor printed."""
    branch: str | None
    amended: bool
    part: int
    """The index of its command among the parts, from 0."""


class _Call(NamedTuple):
    program: Program
    verb: str
    subject: str


def commits_in(parts: Sequence[Part]) -> list[Commit]:
    """In order. One that was only printed, or was rejected, or failed in a hook, is not made."""
    made: list[Commit] = []
    for index, part in enumerate(parts):
        if part.kind == "command" and not part.recalled and "git" in part.text:
            outputs = [each.text for each in parts[index + 1 : index + 2] if each.kind == "output"]
            made += _made(part, "".join(outputs), index)
    return made


def line_mark(line: str) -> str:
    """Of a diff's line, with its sign. Spacing is left out, since formatters change it."""
    return blake2s("".join(line.split()).encode(errors="replace"), digest_size=5).hexdigest()


def _made(command: Part, output: str, index: int) -> Iterator[Commit]:
    if not re.search("commit|cherry-pick|revert|merge", command.text):
        return
    ran, calls = _calls(command.text[:_READ])
    if not calls:
        return
    output = output if len(output) <= 2 * _READ else f"{output[:_READ]}\n{output[-_READ:]}"
    banners: list[tuple[str, str, str]] = re.findall(_BANNER, output)
    quotes = any(p.words[0] in ("cat", "tail", "head", "grep") and not p.piped for p in ran)
    for call in calls:
        amended = "--amend" in call.program.words
        own = [each for each in banners if call.subject and each[2].startswith(call.subject)]
        if not (own or quotes):  # a hook may have reworded it
            awaited = [other.subject for other in calls if other is not call and other.subject]
            own = [each for each in banners if not each[2].startswith(tuple(awaited))]
        loops = call is calls[-1] and not quotes and (call.verb != "commit" or not call.subject)
        for banner in own if loops else own[:1]:
            banners.remove(banner)
            branch = None if banner[0] == "detached HEAD" else banner[0]
            yield Commit(banner[1], banner[2].strip(), branch, amended, index)
        if not own and _went_through(call, command, output):
            listed = rf"(?m)^([0-9a-f]{{7,64}}) (?:\(.*\) )?{re.escape(call.subject)}\r?$"
            logged = re.search(listed, output) if call.subject else None
            yield Commit(logged[1] if logged else None, call.subject, None, amended, index)


def _went_through(call: _Call, command: Part, output: str) -> bool:
    """For one that printed no hash."""
    words = call.program.words
    if call.verb == "merge" and "Merge made by" in output:
        return True
    if command.status != "success" or (call.program.hidden and re.search(_REFUSED, output)):
        return False
    if call.verb == "merge" and not {"--no-ff", "--continue"} & {*words}:
        return False  # it may have only moved the branch
    is_quiet = call.program.saves or any(re.fullmatch(r"--quiet|-[a-z]*q[a-z]*", w) for w in words)
    if not call.program.hidden:
        return "Already up to date" not in output and not re.search(r"(?i)\bin background", output)
    if is_quiet:
        return bool(output.strip())  # a refusal would have been in it
    return bool(re.search(_SUMMARY, output))


def _calls(command: str) -> tuple[tuple[Program, ...], list[_Call]]:
    """Messages are set aside first, since splitting a line does not keep their quotes."""
    subjects: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        subjects.append(_subject(found))
        flags = found["flags"] if found["flags"] not in (None, "-") else ""
        return f"{flags} {_PLACEHOLDER}{len(subjects) - 1} {found['rest2'] or ''}"

    def in_git(found: re.Match[str]) -> str:
        before = command[max(0, found.start() - 300) : found.start()]
        return set_aside(found) if "git" in re.split(r"[;&|]", before)[-1] else found[0]

    ran, calls = programs(re.sub(_MESSAGE, in_git, command)), []
    for program in ran:
        verb = re.match(_VERB, outline(program.words))
        if verb and not (_MAKES_NONE | _ALSO_NONE[verb[1]]) & {*program.words}:
            messages = (w for w in program.words if w.startswith(_PLACEHOLDER))
            known = {f"{_PLACEHOLDER}{n}": subject for n, subject in enumerate(subjects)}
            calls.append(_Call(program, verb[1], known.get(next(messages, ""), "")))
    return ran, calls


def _subject(found: re.Match[str]) -> str:
    """Empty where the shell worked it out."""
    text = (
        found["body1"] or found["body2"] or re.sub(r"""'\\''|'"'"'""", "'", found["single"] or "")
    )
    if expanded := found["double"] or found["bare"]:
        if re.search(r"(?<!\\)(?:`|\$[\w({])", expanded.strip().partition("\n")[0]):
            return ""
        text = re.sub(r"""\\(["\\$`])""", r"\1", expanded)
    first_paragraph = re.split(r"\n\s*\n", text.strip())[0]
    return " ".join(line.rstrip() for line in first_paragraph.split("\n"))  # as git joins it
