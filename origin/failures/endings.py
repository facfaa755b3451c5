"""The one account of what became of a failed command, behind `fix`, "fixed" and "left open"."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from memspace.origin.failures.commands import only_looks, outline, programs
from memspace.origin.failures.lines import error_lines, files_in, shows
from memspace.origin.failures.retries import CHECKS, Attempt, Retry
from memspace.origin.record import Part

Verdict = Literal["failed", "fixed", ""]

_INTERRUPTED = (130, 141, 146, 148)
"""The exit codes of Ctrl-C, a closed pipe and Ctrl-Z."""
_NEVER_RAN = (
    r"\s*(?:<tool_use_error>|The user doesn't want|\[Request interrupted|Permission to use "
    r"|(?:exec command |patch )?rejected by user|aborted by user)"
)
_MENDS_NOTHING = (
    r"git (?:add|commit|push|fetch|stash|fsck)\b|gh (?!auth (?:login|refresh|switch))|curl "
    r"|\S+ tasks\b"
)
_GIVES_UP = r"git (?:merge|rebase|cherry-pick|revert|am) --abort"
_STASHES = r"git stash(?! list| show)( pop| apply| drop)?"
_LACKS_A_BUILD = (
    r"(?i)(?:not|n't) (?:be )?(?:find|found|resolve|exist|built)|no such|no module|missing|stale"
    r"|out.?(?:of.)?date|rebuild|build first"
)
_READ = 2000
_CHANGED_WITHIN = 4
"""Commands, looking around aside. Later on, a similar command has a purpose of its own."""
_MOST_PARTS = 1500
"""Read after a failure."""
_MOST_JUDGED = 40
_READING_TOOL = r"(?i)read|view|grep|glob|search|find|list|fetch|^ls$|plan|question|todo|output"


class Ending(NamedTuple):
    """Places among the parts."""

    seen: int
    """The last run that showed the error."""
    gone: int | None = None
    """The first retry after that, which may have failed in another way."""
    passed: int | None = None
    changed: bool = False
    """The command at the end differs in a way that may be the fix."""

    @property
    def is_over(self) -> bool:
        """Otherwise the error is gone at best, and its command still fails."""
        return self.changed or self.passed is not None

    @property
    def end(self) -> int:
        return self.passed or self.gone or self.seen


def output_of(parts: Sequence[Part], place: int) -> str:
    return "".join(part.text for part in parts[place + 1 : place + 2] if part.kind == "output")


def is_error(parts: Sequence[Part], place: int) -> bool:
    """A command that ran and failed. A search that found nothing has only answered."""
    part = parts[place]
    if part.kind != "command" or part.status != "failure" or part.recalled:
        return False
    output = output_of(parts, place)
    if part.exit_code in _INTERRUPTED or re.match(_NEVER_RAN, output):
        return False
    return not only_looks(part.text) or (part.exit_code or 1) > 1 or any(map(str.isalpha, output))


def is_failed_work(parts: Sequence[Part], place: int) -> bool:
    """An error that is more than a look at something that was not there."""
    if not is_error(parts, place):
        return False
    command, output = parts[place].text, output_of(parts, place)
    every = programs(command)
    if Attempt(command, output).purpose == "look":
        return False
    no_match = parts[place].exit_code == 1 and every[-1].words[0] in ("grep", "rg", "diff", "test")
    return not no_match or (not every[-1].piped and bool(output.strip()))


def is_change(part: Part) -> bool:
    """An edit that was applied, or a command that may have mended something."""
    if part.kind == "edit":
        return bool(part.path) and part.status in ("success", None)
    if part.kind != "command" or part.recalled or part.status == "failure":
        return False
    return any(
        program.purpose not in ("look", *CHECKS)
        and (not program.piped or program.words[0] == "xargs")
        and not re.match(_MENDS_NOTHING, outline(program.words))
        for program in programs(part.text)
    ) or bool(re.search(r" --(?:fix|write|update-?[sS]napshots?)\b|:fix\b", part.text))


def changes_between(parts: Sequence[Part], failed: int, end: int) -> list[int]:
    """Their places. If nothing else was done, another build may have made what was lacking."""
    between = range(failed + 1, end)
    if changes := [n for n in between if is_change(parts[n])]:
        return changes
    tried = {program.words for program in programs(parts[failed].text)}
    builds = [
        n
        for n in between
        if parts[n].kind == "command" and parts[n].status == "success" and not parts[n].recalled
        if any(p.purpose == "build" and p.words not in tried for p in programs(parts[n].text))
    ]
    error = " ".join(error_lines(output_of(parts, failed))) if builds else ""
    return builds if re.search(_LACKS_A_BUILD, error) else []


def ending_of(
    parts: Sequence[Part],
    place: int,
    error: Sequence[str] = (),
    is_proof: Callable[[int], bool] | None = None,
) -> Ending:
    """Of the command at that place: of its main error, unless another of its lines is given."""
    if not any(part.kind == "command" for part in parts[place + 1 : place + _MOST_PARTS]):
        return Ending(place)
    output = output_of(parts, place)
    attempt, error = Attempt(parts[place].text, output), error or error_lines(output)
    ending, tries, mended, is_stashed = Ending(place), 0, False, False
    for later, part in enumerate(parts[place + 1 : place + _MOST_PARTS], place + 1):
        if part.kind == "prompt" and ending.passed:
            break
        failed = is_error(parts, later)
        ran = failed or (part.kind == "command" and part.status == "success")
        if ran and attempt.conflict and re.search(_GIVES_UP, part.text[:_READ]):
            break
        if ran and attempt.in_code:  # with the work put aside, a run tells of other code
            stashes = re.findall(_STASHES, part.text[:_READ])
            is_stashed = not stashes[-1] if stashes else is_stashed
            if is_stashed:
                continue
        retry = attempt.retried_by(part.text, output_of(parts, later)) if ran else None
        if retry == "related" and attempt.purpose == "lint" and _lints_elsewhere(part, error):
            retry = None
        if (failed or retry) and _shows_again(parts, later, error, retry):
            ending, tries = Ending(later), 0
        elif retry and _counts(retry, attempt, mended, tries) and (not is_proof or is_proof(later)):
            soon = tries < _CHANGED_WITHIN
            changed = soon and (retry == "changed" or (not mended and _mends_first(part)))
            if ending.passed is None and not failed:
                ending = Ending(ending.seen, ending.gone or later, later, changed)
            elif ending.passed is None and changed and _got_further(attempt, parts, later):
                return Ending(ending.seen, later, None, changed)
            else:
                ending = ending._replace(gone=ending.gone or later)
            # A pass that nothing explains, or of another check, holds unless the error returns.
            if not failed and retry != "related" and (mended or changed):
                break
        elif ran or part.kind == "prompt":
            tries += not ran or not only_looks(part.text) or attempt.purpose == "look"
        mended = mended or is_change(part)
    return ending


def _lints_elsewhere(part: Part, error: Sequence[str]) -> bool:
    """It is given files or folders, and the finding lies in none of them."""
    found = re.match(r"(?:\./)?(\S+\.\w+)[:(]\d", error[0]) if error else None
    given = [
        word.removesuffix("...").strip("./")
        for program in programs(part.text)
        if program.purpose == "lint"
        for word in program.words[1:]
        if word[:1] != "-" and re.search(r"/|\.(?!ya?ml|toml|json|ini|cfg)\w+$", word)
    ]
    if not found or not given or any("*" in path for path in given):
        return False
    return not any(path in found[1] or path.endswith(found[1]) for path in given)


def _mends_first(part: Part) -> bool:
    """Whether the line does something else too, as `rm lock && make` does."""
    return sum(program.purpose != "look" for program in programs(part.text)) > 1 and is_change(part)


def _got_further(attempt: Attempt, parts: Sequence[Part], place: int) -> bool:
    """A check that would not start has been started, if it finds fault with the code."""
    return not attempt.in_code and Attempt(parts[place].text, output_of(parts, place)).in_code


def _shows_again(
    parts: Sequence[Part], place: int, error: Sequence[str], retry: Retry | None
) -> bool:
    """A passing test may log the very line, so a success counts for compilers and linters."""
    part, output = parts[place], output_of(parts, place)
    if part.status == "failure" and not error:
        return retry == "same"
    located = re.match(r"\S+(?=:\d+:\d|\(\d+,)", error[0]) if error else None
    if part.status != "failure":
        every = programs(part.text)
        lints = all(p.purpose in ("lint", "look", "chore") for p in every)  # as a warning, then
        if not (lints or (located and any(p.hidden for p in every))):
            return False
    same_file = not located or all(name in output for name in files_in(located[0]))
    return same_file and shows(output, error)


def _counts(retry: Retry, attempt: Attempt, mended: bool, tries: int) -> bool:
    if retry == "same" or (retry == "changed" and tries < _CHANGED_WITHIN):
        return True
    return mended and (retry == "related" or attempt.purpose in CHECKS)


def endings(parts: Sequence[Part]) -> Iterator[tuple[int, Ending]]:
    """Of the latest failed work, the last first."""
    places = [n for n, part in enumerate(parts) if part.status == "failure"][-_MOST_JUDGED:]
    return ((n, ending_of(parts, n)) for n in reversed(places) if is_failed_work(parts, n))


def verdict(parts: Sequence[Part]) -> Verdict:
    """What people are told of a turn: nothing if all that failed was a probe, or never ran."""
    if any(_is_failed_tool(parts, n) for n, part in enumerate(parts) if part.status == "failure"):
        return "failed"
    if len(parts) <= 2 and parts and parts[0].status == "failure":  # a person's own command
        return "failed"
    found: Verdict = ""
    for _, ending in endings(parts):
        if not ending.is_over:
            return "failed"
        found = "fixed"
    return found


def is_fixed(parts: Sequence[Part]) -> bool:
    """Whether the turn met an error, and ended every real one."""
    return verdict(parts) == "fixed"


def _is_failed_tool(parts: Sequence[Part], place: int) -> bool:
    """One that changes something, and after which the agent got no further."""
    call = parts[place]
    if call.kind in ("command", "output", "tool_result") or call.recalled:
        return False
    result = "".join(part.text[:100] for part in parts[place + 1 : place + 2])
    if re.search(_READING_TOOL, call.tool or "") or (
        re.match(_NEVER_RAN, result) and call.kind != "edit"
    ):
        return False
    return not any(p.kind == call.kind and p.status == "success" for p in parts[place + 1 :])
