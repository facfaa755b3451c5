"""Whether a later command tries again what a failed one tried."""

import re
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Literal

from memspace.origin.failures.commands import Program, family, outline, programs
from memspace.origin.failures.marking import ends_of, has_passed, tests_failed
from memspace.origin.failures.queries import corrects, query_of

Retry = Literal["same", "changed", "related"]
"""`related` is another way to run the same kind of check, which may cover less."""

CHECKS = ("test", "lint", "build")

_INCIDENTAL = r"-[qvxs]+|--(?:short|quiet|verbose|silent|no-colou?r|tb=\w+)|-count=\d+|--|run"
_SELECTS = r"-(?:run|k|m|t|p|e|Dtest|-tests?|-filter|-grep|-package|-testNamePattern)(?:=(.*))?"
_LEAVES_OUT = (
    r"-(?:-ignore|-deselect|-exclude|-?skip|D\S*(?:skip|[iI]gnore)|-no-verify|-dry-run|-no-run"
    r"|-collect-only|-co$|-?list|-?help$|-exit-zero|-exit-code=0|-passWithNoTests|-if-present"
    r"|-issues-exit-code|-no-error-on|-skipLibCheck|-no-strict|-no-gpg-sign)"
)
_CONCLUDES = r"git (?:commit|(?:merge|rebase|cherry-pick|revert|am) --continue|stash drop)"
_ON_OTHER_CODE = r"(?s)\A.{0,200}?git stash\b[^;&\n]*+[;&\n].*git stash (?:pop|apply)"
"""A check between these two asks whether a fault was there before."""
_MISPLACED = (
    r"(?i)no such file|not find|not found|ENOENT|not a git repo|no (?:rule|targets|configuration)"
)
_NEVER_STARTED = (
    r"(?i)not found|no such|no module named|not recognized|permission denied|externally.managed"
    r"|(?:unknown|unrecognized|missing) (?:command|option|flag|script|arg)|is not a \w+ command"
)
_BLAMES_WORDS = (
    r"(?i)unknown|invalid|unrecognized|usage|not found|no such|not match|no matches|pars(?:e|ing)"
    r"|syntax|argument|\barg\b|option|already"
)
"""The command itself was put wrongly, so its mended form may differ much."""
_BLAMES_A_NAME = (
    rf"{_BLAMES_WORDS}|missing|(?:not|n't) (?:exist|find|locate|in this)|no (?:matching|rule)"
)
_BLAMES_A_SURPLUS = r"(?i)usage|argument|\barg\b|option|flag|unexpected|too many"
_AT_A_LINE = r'\.\w{1,5}"?,? line \d'
_COMPILERS = (
    (r"error\[E\d+\]", r"cargo (?:build|check|clippy|test|run)\b"),
    (
        r"Error: (?:Unsupported|Missing required|Reference to undeclared|Duplicate)",
        r"(?:terraform|tofu) (?:validate|plan|apply)\b",
    ),
)
"""An error, and the commands that would all stop at it."""
_DETACHED = r"\s*(?:Command (?:is )?running in (?:the )?background|Command moved to background)"
_IN_CODE = r"\.\w{1,5}(?::\d+[:\s]|\(\d+,\d+\)|:\[\d+,)|\n +\d+:\d+ +error "
_NO_RULES = {"--fix", "--write", "--check", "--noEmit", "--all-targets", "--workspace"}
"""Any other option of a linter may be what found the fault."""
_LINTS_LESS = (
    r"--(?:new|changed|staged|since|diff|disable|enable-only|select|quiet|max-warnings|rule|allow"
    r"|errors-only|diagnostic-level|extend-ignore|fast)|-A$"
)
_COMPARED = 2000
"""Characters of a program's arguments."""
_PACKAGE_SCRIPTS = ("npm", "pnpm", "yarn", "bun")


class Attempt:
    """What a failed command line was trying to do."""

    def __init__(self, command: str, output: str, culprit: Program | None = None) -> None:
        self._output = text = ends_of(output)
        self.conflict = "\nCONFLICT (" in text or "error: could not apply" in text
        self.is_guess = False
        """Nothing in the output tells the culprit from the other links of its chain."""
        self.culprit = culprit or self._culprit(programs(command))
        """The program of the line that most likely failed."""
        self._compares = compares = re.search(_ON_OTHER_CODE, command) and not self.conflict
        self.purpose = self.culprit.purpose if self.culprit and not compares else "look"

    @cached_property
    def in_code(self) -> bool:
        """The fault lies in the files, so another way to ask does not mend it."""
        if self._tests_failed and "[setup failed]" not in self._output:
            return True
        return self.purpose in CHECKS and bool(re.search(_IN_CODE, self._output))

    @cached_property
    def _tests_failed(self) -> bool:
        return tests_failed(self._output)

    @cached_property
    def _never_started(self) -> bool:
        return bool(re.search(_NEVER_STARTED, self._output))

    def _culprit(self, every: tuple[Program, ...]) -> Program | None:
        text = self._output
        for program in every:
            name = program.words[0]
            signs = (f"\n{name}: ", f"not found: {name}\n", f" {name}: command not found")
            if name != "cd" and any(s in text for s in signs) and f"\n{name}: warn" not in text:
                return program
        suspects = (
            [p for p in every if p.purpose not in ("look", "chore") and not p.piped]
            or [p for p in every if p.purpose != "look" and not p.piped]
            or [p for p in every if not p.piped and p.words[0] not in ("cd", "echo", "true")]
            or list(every)
        )
        tests = [p for p in suspects if p.purpose == "test"]
        if tests and len(suspects) > 1 and self._tests_failed:
            return tests[-1]
        # A runner names each task as it starts, so the last one named is where it stopped.
        named = [p for p in suspects if self._names(p.words[-1])]
        quoted = [p for p in suspects if any(f"'{word}'" in text for word in p.words[1:])]
        self.is_guess = not (named or quoted)
        return next(reversed(named or quoted[:1] or suspects), None)

    def _names(self, task: str) -> bool:
        signs = (f"\n[{task}]", f"\n[{task}:", f" {task}\n> ", f" {task}] Error")
        return any(sign in self._output for sign in signs)

    def retried_by(self, command: str, output: str) -> Retry | None:
        every = programs(command)
        found = {self.relation(p) for p in every if not self._runs_less(p, output)} - {None}
        if not found or re.search(_ON_OTHER_CODE, command) or self._is_filtered_out(every, output):
            return None
        if (self._compares and self.in_code) or self._hides_outcome(command, output):
            return None
        ranked: tuple[Retry, ...] = ("same", "changed", "related")
        return next(retry for retry in ranked if retry in found)

    def _runs_less(self, later: Program, output: str) -> bool:
        """`npm test` says nothing of `npm run test:e2e`, unless it reports having run that."""
        task = self.culprit.words[-1] if self.culprit else ""
        base, _, variant = task.partition(":")
        is_special = self.purpose in CHECKS and variant not in ("", "fix", "check", "unit", "ci")
        return is_special and later.words[-1] == base and task not in output

    def _is_filtered_out(self, every: tuple[Program, ...], output: str) -> bool:
        """Whether it searches its output for something else, and so proves nothing."""
        filters = [p.words[1:] for p in every if p.piped and p.words[0] in ("grep", "rg")]
        if not filters or self.purpose == "look" or has_passed(output) or tests_failed(output):
            return False
        sought = [" ".join(w for w in each if w[:1] != "-") for each in filters if "-v" not in each]
        known = self._output.lower()
        return any(
            not any(word in known for word in re.findall(r"\w[\w ]+\w", text.lower()))
            for text in sought
        )

    def _hides_outcome(self, command: str, output: str) -> bool:
        """Whether neither its status nor its output could have shown a failure."""
        if self.purpose == "look" or has_passed(output) or tests_failed(output):
            return False
        if re.match(_DETACHED, output) or re.search(r"(?<!&)&\s*\Z", command[-100:]):
            return True
        every = programs(command)
        place = max(n for n, program in enumerate(every) if self.relation(program))
        own, after = every[place], [program.words for program in every[place + 1 :]]
        if not own.hidden or "$?" in command or "pipefail" in command:
            return False
        if own.saves or re.search(r"> ?/dev/null 2>&1|&> ?/dev/null", command):
            return all(words[0] in ("true", "echo", ":", "sleep") for words in after)
        if any(words[0] == "wc" or (words[0] == "grep" and "-c" in words) for words in after):
            return self.purpose in CHECKS and output.split()[:1] != ["0"]
        return own.purpose == "test" and any(words[0] == "head" for words in after[:1])

    def relation(self, later: Program) -> Retry | None:
        if (failed := self.culprit) is None:
            return None
        if self.conflict:
            concludes = re.match(_CONCLUDES, outline(later.words)) or later.words == failed.words
            return "same" if concludes else "related" if later.purpose in CHECKS else None
        if later.purpose == "look" and (failed.purpose != "look" or "--help" in later.words):
            return None
        elsewhere = bool(later.folder and failed.folder and later.folder != failed.folder)
        misplaced = not self.in_code and bool(re.search(_MISPLACED, self._output))
        if elsewhere and not misplaced:
            return None
        if any(re.match(_LEAVES_OUT, word) for word in _new(failed, later)):
            return None
        if _essential(failed) == _essential(later):
            moved = misplaced and later.folder != failed.folder
            return "same" if later.launch == failed.launch and not moved else "changed"
        if (query := query_of(failed)) and query != query_of(later):
            same_tool = failed.words[0].rstrip("3") == later.words[0].rstrip("3")
            return (
                "changed" if same_tool and corrects(query_of(later), query, self._output) else None
            )
        if self._compiles_too(failed, later):
            return "related"
        if failed.purpose in CHECKS and later.purpose in CHECKS:
            return self._of_checks(failed, later)
        return "changed" if not self.in_code and self._is_variant(failed, later) else None

    def _compiles_too(self, failed: Program, later: Program) -> bool:
        if failed.purpose == "test" or not self._covers(failed, later):  # only tests compile tests
            return False
        return any(
            re.search(error, self._output)
            and all(re.match(commands, outline(each.words)) for each in (failed, later))
            for error, commands in _COMPILERS
        )

    def _of_checks(self, failed: Program, later: Program) -> Retry | None:
        names = failed.words[0], later.words[0]
        own, other = map(family, names)
        added = {*_essential(later)[1:]} - {*failed.words}
        if own and other and own != other:
            return None
        if names[0].endswith(".sh") and names[0] != names[1] and not self._never_started:
            return None  # a script's own checks are no part of the project's
        if self._tests_failed and failed.purpose == "build" and _pieces(failed) - _pieces(later):
            return "related" if later.purpose == "test" and self._covers(failed, later) else None
        if failed.purpose != later.purpose:
            compiles_first = (failed.purpose, later.purpose) == ("build", "test")
            return "related" if compiles_first and own in ("go", "rust", "jvm") else None
        two_tools = own and other and names[0] != names[1] and not {*names} & {*_PACKAGE_SCRIPTS}
        if two_tools and failed.purpose == "lint":  # each checks something else
            return None
        if not self.in_code:
            alike = _share(failed, later) > 0.5 and not self._aims_elsewhere(failed, later)
            return "changed" if self._never_started or alike else "related"
        if failed.purpose == "lint" and any(re.match(_LINTS_LESS, w) for w in _new(failed, later)):
            return None
        dropped = {word for word in _essential(failed) if word[:2] == "--"} - {*later.words}
        if not self._covers(failed, later) or (failed.purpose == "lint" and dropped - _NO_RULES):
            return None
        flags = [word for word in added if word[:1] in ("-", "+")]
        only_flags = flags and not any(re.fullmatch(_SELECTS, word) for word in flags)
        grew = {*_essential(failed)} < {*later.words}
        return "changed" if only_flags and grew else "related"

    def _covers(self, failed: Program, later: Program) -> bool:
        """Whether the tests or files that it names, if any, include some that failed."""
        names, paths = targets(later)
        if not self._tests_failed or "[build failed]" in self._output:
            names = []  # whichever it selects, all are compiled
        known = f"{' '.join(failed.words)}\n{self._output}"
        return not (names or paths) or any(target in known for target in names or paths)

    def _is_variant(self, failed: Program, later: Program) -> bool:
        old, new = outline(failed.words).split(), outline(later.words).split()
        if old[0] != new[0]:
            ran = f"\n{old[0]}: " in self._output and "No such file" in self._output
            alike = (failed.purpose == "look") == (later.purpose == "look") and len(old) > 1
            return alike and not ran and self._never_started and _share(failed, later) >= 0.6
        verbs = [
            each[1] for each in (old, new) if re.fullmatch(r"[a-z][a-z-]*", "".join(each[1:2]))
        ]
        if len(verbs) == 2 and verbs[0] != verbs[1]:
            misspelt = sorted(verbs[0]) == sorted(verbs[1])
            lines = re.findall(rf"(?m)^.*['\"` ]{verbs[0]}\b.*", self._output)
            blamed = any(re.search(_NEVER_STARTED, line) for line in lines)
            return misspelt or (blamed and _share(failed, later) >= 0.5)
        if failed.purpose in ("look", "chore") and "No such file" in self._output:
            return old[-1].rstrip("/").rpartition("/")[2] in later.words[-1]
        if len(old) == 1:  # `make clean` is no mended `make`
            return bool(re.search(r"(?i)usage:|required|missing|must ", self._output))
        least = 0.3 if re.search(_BLAMES_WORDS, self._output) else 0.6
        return _share(failed, later) >= least and not self._aims_elsewhere(failed, later)

    def _aims_elsewhere(self, failed: Program, later: Program) -> bool:
        """At another file, host or package, where the error does not say that it was misnamed."""
        old, new = _operands(failed), _operands(later)
        dropped, added = old - new, new - old
        has_script = any(" " in word for word in later.words)  # its text may be what was mended
        goes_on = not added and any("/" in word or word == "--continue" for word in later.words)
        if not dropped or has_script or goes_on:
            return False
        if re.search(_BLAMES_A_SURPLUS, self._output):
            return bool(re.search(_AT_A_LINE, self._output))  # then it speaks of the code
        if not re.search(_BLAMES_A_NAME, self._output):
            return True
        blamed = dropped & {*re.findall(r"[^\W_]+", self._output)}
        is_branch = failed.words[0] == "git" and bool(blamed and added)
        return not (is_branch or any(get_close_matches(name, added) for name in blamed))


def _essential(program: Program) -> list[str]:
    return [word for word in program.words if not re.fullmatch(_INCIDENTAL, word)]


def _new(failed: Program, later: Program) -> set[str]:
    return {*later.words} - {*failed.words}


def _share(one: Program, other: Program) -> float:
    """Of the pieces of the shorter one's arguments, how many the other has too."""
    a, b = _pieces(one), _pieces(other)
    return len(a & b) / min(len(a), len(b)) if a and b else float(one.words[0] == other.words[0])


@lru_cache(maxsize=64)
def _pieces(program: Program) -> set[str]:
    """Flags, schemes and extensions are shared by commands that do quite different things."""
    words = [word for word in _essential(program)[1:] if word[:1] != "-"]
    bare = (re.sub(r"^\w+://|\.[a-z]{1,4}$", "", word) for word in words)
    return {*re.findall(r"[^\W_]+", " ".join(bare)[:_COMPARED])}


def _operands(program: Program) -> set[str]:
    """The pieces of what it works on, an option's value included."""
    words = (re.sub(r"^-[^=]*", "", word[:200]) for word in _essential(program)[1:])
    return {*re.findall(r"[^\W_]+", " ".join(words)[:_COMPARED])}


def targets(program: Program) -> tuple[list[str], list[str]]:
    """The tests that it selects by name, and the last names of the paths that it is given."""
    names: list[str] = []
    paths: list[str] = []
    for before, word in zip(program.words, program.words[1:], strict=False):
        if selects := re.fullmatch(_SELECTS, word):
            names += re.findall(r"\w{3,}", selects[1] or "")
        elif re.fullmatch(_SELECTS, before) and "=" not in before:
            names += re.findall(r"\w{3,}", word)
        elif "::" in word:
            names.append(word.rpartition("::")[2])
        elif word[:1] != "-" and re.search(r"[/.]", word) and not word.endswith("..."):
            paths.append(word.strip("./").rpartition("/")[2])
    return names, paths
