"""Whether a later run shows that an error ended. A fix is acted on, so a likely one will not do."""

import re
from collections.abc import Sequence

from memspace.origin.failures.commands import Program, outline, programs
from memspace.origin.failures.endings import Ending, changes_between, ending_of, is_error, output_of
from memspace.origin.failures.lines import error_lines, files_in, lines_up_to, shows
from memspace.origin.failures.marking import ends_of, has_passed, tests_failed
from memspace.origin.failures.retries import CHECKS, Attempt, targets
from memspace.origin.record import Part

_TEST_HEADING = (
    r"\s*(?:--- FAIL: |=== (?:RUN|NAME|CONT) +|_{3,} (?:ERROR at \w+ of )?|---- |(?:FAIL|ERROR): "
    r"(?=test)|FAILED \S+?::|● (?!Console)|thread '(?!main'))(.+)"
)
_FAILED_SUITE = r"\n(?:\[\S+\] )? ?FAIL(?:ED)?[ \t]+([^\s:]+)"
_WENT_WELL = (
    r"(?m)^[ \t]*(?:\[\S+\] )?(?:ok\s|\? |=== |(?:--- )?PASS|[✓✔]).*|^.*(?: PASSED|\.\. ok)\b.*"
)
_RAN_NOTHING = (
    r"(?im)^.*(?:\bno tests? (?:to run|ran|found|files|were)|\b0 (?:passed|passing|tests|examples)"
    r"|^[^\w\n]*(?:tests:?\s+)?\d+ (?:skipped|deselected)(?!.*passed)).*"
)
_OPTS_IN = r"(?:-tags|--features|--project|--profile|--config|-P|-m)[= ]([\w,.-]+)"
_SLOW_SUITES = {"e2e", "integration", "acceptance", "system", "smoke", "slow", "ci", "all"}
_AT_A_COLUMN = r"\S+(?::\d+:\d|\(\d+,\d)"
_SWITCHES = r"git (?:switch|checkout)(?: -q| --detach)* [^\s.-][^\s.]*$"
_DROPS_ERRORS = r"2> ?/dev/null|&> ?/dev/null|> ?/dev/null 2>&1"
_MOST_RETURNS = 5


def proven_ending(parts: Sequence[Part], place: int, error: Sequence[str]) -> Ending:
    """The one after which the error stayed away, as far as the parts tell."""
    likely = ending_of(parts, place, error)
    if not (likely.changed or changes_between(parts, place, likely.end)):
        return Ending(place)  # what passes with nothing changed may pass after any edit
    first = ending = ending_of(parts, place, error, Evidence(parts, place, error).shows_end)
    for _ in range(_MOST_RETURNS):
        if (again := _return_of(parts, ending, error)) is None:
            # A compiler's or a linter's finding that comes up again is a new one.
            return first if ending.is_over and _is_located(error) else ending
        ending = ending_of(parts, again, error, Evidence(parts, again, error).shows_end)
    return Ending(place)


def _return_of(parts: Sequence[Part], ending: Ending, error: Sequence[str]) -> int | None:
    """A slip that is made once more says nothing against the command that avoids it."""
    if ending.end == ending.seen or not error:
        return None
    mended, files = Attempt(parts[ending.end].text, ""), files_in(error[0])
    for place in range(ending.end + 1, len(parts)):
        if is_error(parts, place) and shows(output := output_of(parts, place), error):
            is_alike = not ending.changed or mended.retried_by(parts[place].text, output) == "same"
            if is_alike and all(name in output for name in files):
                return place
    return None


def _is_located(error: Sequence[str]) -> bool:
    return bool(error and re.match(_AT_A_COLUMN, error[0]))


class Evidence:
    """What a run must show to speak for one error of a failed command."""

    def __init__(self, parts: Sequence[Part], place: int, error: Sequence[str]) -> None:
        self._parts, self._place, self._error = parts, place, error
        self._command, self._output = parts[place].text, output_of(parts, place)
        self._attempt = Attempt(self._command, self._output)
        self._is_of_a_test = tests_failed(self._output) and not (
            _is_located(error) or re.search(r"\[(?:build|setup) failed\]", self._output)
        )

    def shows_end(self, place: int) -> bool:
        """Of a retry that does not print the error."""
        attempt, command = self._attempt, self._parts[place].text
        if attempt.conflict:
            return True
        if self._is_on_another_branch(place) or self._leaves_a_suspect_out(place):
            return False
        output, every = output_of(self._parts, place), programs(command)
        if is_error(self._parts, place):
            return self._got_past(every, output)
        if self._is_of_a_test:
            return self._ran_the_test(command, output)
        if has_passed(output):
            return True
        hidden = any(program.hidden and attempt.relation(program) for program in every)
        is_muted = re.search(_DROPS_ERRORS, command) and not re.search(_DROPS_ERRORS, self._command)
        is_unseen = hidden and (is_muted or not self._would_be_printed(command))
        return not (is_unseen or shows(output, self._error))

    def _is_on_another_branch(self, place: int) -> bool:
        between = self._parts[self._place + 1 : place + 1] if self._attempt.in_code else ()
        ran = (part.text for part in between if part.kind == "command" and "git " in part.text)
        switches = (re.match(_SWITCHES, outline(p.words)) for text in ran for p in programs(text))
        return sum(map(bool, switches)) % 2 == 1  # the second leads back

    def _leaves_a_suspect_out(self, place: int) -> bool:
        """Each link of a chain that may have printed the error must have run again."""
        attempt, later = self._attempt, programs(self._parts[place].text)
        suspects = []
        for link in programs(self._command):
            if link is attempt.culprit:
                continue
            if link.piped and link.purpose == "other" and not (link.hidden or attempt.in_code):
                if all(program.words[0] != link.words[0] for program in later):
                    return True
            elif link.purpose in CHECKS and self._may_have_failed(link):
                suspects.append(link)
        return not all(self._ran_again(link, place) for link in suspects)

    def _ran_again(self, link: Program, last: int) -> bool:
        attempt, parts = Attempt(self._command, self._output, link), self._parts
        runs = (n for n in range(self._place + 1, last + 1) if parts[n].kind == "command")
        passes = (n for n in runs if parts[n].status == "success" or n == last)
        return any(attempt.retried_by(parts[n].text, output_of(parts, n)) for n in passes)

    def _may_have_failed(self, link: Program) -> bool:
        if self._is_of_a_test:
            names, paths = targets(link)
            is_wide = not paths or any(path in self._complaints() for path in paths)
            return link.purpose == "test" and is_wide and not names
        goes_on = link.hidden and link.purpose != "test" and _is_located(self._error)
        return goes_on or (self._attempt.is_guess and link.purpose != "test")

    def _got_past(self, every: Sequence[Program], output: str) -> bool:
        """A run that fails anew may have stopped short of the error, or have it cut off."""
        if not self._attempt.in_code:
            return True
        if _is_cut(every, output) or _patterns(every):
            return False
        test = self._test()
        is_still_failing = test and test in re.sub(_WENT_WELL, "", ends_of(output))
        return not is_still_failing and shows(self._output, error_lines(output))

    def _would_be_printed(self, command: str) -> bool:
        """Whether its searches would let the error, or a verdict, through."""
        line = " ".join([*self._error, "fail error"]).lower()
        return not (self._error and "2>&1" in command) or all(
            any(word in line for word in re.findall(r"\w{3,}", pattern.lower()))
            for pattern in _patterns(programs(command))
        )

    def _ran_the_test(self, command: str, output: str) -> bool:
        text, test, every = ends_of(output), self._test(), programs(command)
        own = [program for program in every if self._attempt.relation(program)]
        if test and re.search(rf"SKIP\w*:? {re.escape(test)}\s|{re.escape(test)} SKIPPED", text):
            return False
        if "DATA RACE" in self._output and "-race" in self._command and "-race" not in command:
            return False
        ran = re.sub(_RAN_NOTHING, "", re.sub(r"\nPASS(?=\n)", "", text))
        passes = "\n".join(re.findall(_WENT_WELL, re.sub(r"\n(?:===|\?) .*", "", ran)))
        if test and re.search(rf"\b{re.escape(test)}\b", passes):
            return True
        is_cut = _is_cut(every, output, "head")
        suites = re.findall(_FAILED_SUITE, ends_of(self._output))
        is_named = bool(suites) and {*suites} <= {*passes.split()}
        if not has_passed(ran) and re.search(_RAN_NOTHING, text):
            return False
        if any(program.hidden for program in own) and not is_named:
            finds_none = not output.strip() and self._would_be_printed(f"{command} 2>&1")
            if is_cut or not (finds_none or has_passed(text)):
                return False
        return any(self._selects(program, is_named) for program in own)

    def _selects(self, later: Program, is_named: bool) -> bool:
        """Whether the test that failed is among those that it runs."""
        failed = self._attempt.culprit
        if failed is None or self._attempt.relation(later) == "same":
            return True
        names, paths = targets(later)
        test = (self._test() or self._complaints()).lower()
        if names and not any(name.lower() in test for name in names):
            return False
        known = f"{self._complaints()} {' '.join(failed.words)}"
        if paths and not any(path in known for path in paths):
            return False
        lacking = _suites_of(failed) - _suites_of(later)
        if _suites_of(later) & {"ci", "all"}:
            lacking &= {"e2e"}
        is_apart = _suites_of(later) - _suites_of(failed) - {"ci", "all"}
        return is_named or bool(paths and names) or not (lacking or (is_apart and not names))

    def _test(self) -> str:
        """The one under whose heading the error stands."""
        for line in reversed(lines_up_to(self._output, self._error) if self._is_of_a_test else []):
            if heading := re.match(_TEST_HEADING, line):
                name = heading[1].strip("_ ")
                return name if "●" in line else re.split(r"[\s/\[']", name)[0].rpartition(".")[2]
        return ""

    def _complaints(self) -> str:
        return re.sub(_WENT_WELL, "", ends_of(self._output))


def _suites_of(program: Program) -> set[str]:
    """Those that run only when they are asked for: by a tag, a feature or a task of their own."""
    chosen = " ".join(re.findall(_OPTS_IN, " ".join(program.words[1:])))
    tasks = " ".join(word for word in program.words[1:] if re.fullmatch(r"\w[\w:-]*", word))
    return {*re.findall(r"\w+", chosen)} | _SLOW_SUITES & {*re.split(r"[ :_-]", tasks)}


def _patterns(every: Sequence[Program]) -> list[str]:
    searches = (p.words[1:] for p in every if p.piped and p.words[0] in ("grep", "egrep", "rg"))
    return [" ".join(w for w in each if w[:1] != "-") for each in searches if "-v" not in each]


def _is_cut(every: Sequence[Program], output: str, by: str = "head|tail") -> bool:
    """Whether it has as many lines as were let through. Sources trim blank ones at the ends."""
    cuts = (p.words for p in every if p.piped and re.fullmatch(by, p.words[0]))
    limits = (re.search(r"\d{1,9}", " ".join([*words, "10"])) for words in cuts)
    return any(output.count("\n") + 3 >= int(limit[0]) for limit in limits if limit)
