"""Whether a later command tries again what a failed one tried."""

import re
from typing import Literal

from memspace.origin.failures.commands import Program, family, outline, programs
from memspace.origin.failures.marking import ends_of, tests_failed

Retry = Literal["same", "changed", "related"]
"""`related` is another way to run the same kind of check, which may cover less."""

CHECKS = ("test", "lint", "build")

_INCIDENTAL = r"-[qvxs]+|--(?:quiet|verbose|silent|no-colou?r|tb=\w+)|-count=\d+|--|run"
_SELECTS = r"-(?:run|k|t|p|e|Dtest|-tests?|-filter|-grep|-package|-testNamePattern)(?:=(.*))?"
_LEAVES_OUT = r"-(?:-ignore|-deselect|-exclude|-?skip|Dskip|-no-verify|-dry-run|-collect-only)"
_CONCLUDES = r"git (?:commit|(?:merge|rebase|cherry-pick|revert|am) --continue|stash drop)"
_IN_CODE = r"\.\w{1,5}(?::\d+[:\s]|\(\d+,\d+\)|:\[\d+,)"


class Attempt:
    """What a failed command line was trying to do."""

    def __init__(self, command: str, output: str) -> None:
        self._output = text = ends_of(output)
        self.conflict = "\nCONFLICT (" in text or "error: could not apply" in text
        self._tests_failed = tests_failed(output)
        self.culprit = self._culprit(programs(command))
        """The program of the line that most likely failed."""
        is_check = self.culprit is not None and self.culprit.purpose in CHECKS
        self.in_code = self._tests_failed or (is_check and bool(re.search(_IN_CODE, text)))
        """The fault lies in the files, so another way to ask does not mend it."""

    def _culprit(self, every: tuple[Program, ...]) -> Program | None:
        for program in every:
            name = re.escape(program.words[0])
            if re.search(rf"\n{name}: (?!warn)|not found: {name}\n| {name}: command", self._output):
                return program
        suspects = (
            [p for p in every if p.purpose not in ("look", "chore") and not p.piped]
            or [p for p in every if p.purpose != "look"]
            or [p for p in every if not p.piped and p.words[0] not in ("cd", "echo", "true")]
            or list(every)
        )
        tests = [p for p in suspects if p.purpose == "test"]
        if self._tests_failed and tests:
            return tests[-1]
        # A runner names each task as it starts, so the last one named is where it stopped.
        named = [p for p in suspects if len(suspects) > 1 and self._names(p)]
        return next(reversed(named or suspects), None)

    def _names(self, program: Program) -> bool:
        task = re.escape(program.words[-1][:100])
        return bool(re.search(rf"\n\[{task}[]:]|\n> \S+ {task}\n|: {task}\] Error", self._output))

    def retried_by(self, command: str) -> Retry | None:
        found = {self._relation(program) for program in programs(command)}
        ranked: tuple[Retry, ...] = ("same", "changed", "related")
        return next((retry for retry in ranked if retry in found), None)

    def _relation(self, later: Program) -> Retry | None:
        if (failed := self.culprit) is None:
            return None
        if self.conflict:
            concludes = re.match(_CONCLUDES, outline(later.words)) or later.words == failed.words
            return "same" if concludes else "related" if later.purpose in CHECKS else None
        if later.purpose == "look" and (failed.purpose != "look" or "--help" in later.words):
            return None
        elsewhere = bool(later.folder and failed.folder and later.folder != failed.folder)
        old, new = _essential(failed), _essential(later)
        if old == new:
            if elsewhere:
                return None if self.in_code or not self._output.strip() else "changed"
            moved = later.folder != failed.folder and not self.in_code
            return "same" if later.launch == failed.launch and not moved else "changed"
        if failed.purpose in CHECKS and later.purpose in CHECKS:
            return None if elsewhere and self.in_code else self._of_checks(failed, later)
        return "changed" if not self.in_code and self._is_variant(failed, later) else None

    def _of_checks(self, failed: Program, later: Program) -> Retry | None:
        families = family(failed.words[0]), family(later.words[0])
        if all(families) and families[0] != families[1]:
            return None
        if any(re.match(_LEAVES_OUT, word) for word in {*later.words} - {*failed.words}):
            return None
        if failed.purpose != later.purpose:
            compiles = (
                "build" in (failed.purpose, later.purpose) or "[build failed]" in self._output
            )
            ran_tests = self._tests_failed and "[build failed]" not in self._output
            return "related" if compiles and not ran_tests and failed.purpose != "lint" else None
        if not self.in_code:
            return "changed" if _share(failed, later) > 0 else "related"
        if failed.purpose == "lint" and failed.words[0] != later.words[0] and all(families):
            wrapped = r"npm|pnpm|yarn|bun"  # two linters check different things
            return (
                "related" if any(re.match(wrapped, p.words[0]) for p in (failed, later)) else None
            )
        if not self._covers(failed, later):
            return None
        added = {*_essential(later)} - {*_essential(failed)}
        only_flags = all(word[:1] == "-" and not re.fullmatch(_SELECTS, word) for word in added)
        return "changed" if only_flags and {*_essential(failed)} < {*later.words} else "related"

    def _covers(self, failed: Program, later: Program) -> bool:
        """Whether the tests or files that it names, if any, include some that failed."""
        names, paths = _targets(later)
        known = f"{' '.join(failed.words)}\n{self._output}"
        if names:
            return any(name in known for name in names)
        return not paths or any(path in known for path in paths)

    def _is_variant(self, failed: Program, later: Program) -> bool:
        old, new = outline(failed.words).split(), outline(later.words).split()
        if old[0] != new[0]:
            return len(old) > 1 and _share(failed, later) >= 0.6
        has_verbs = all(len(each) > 1 and re.fullmatch(r"[a-z-]+", each[1]) for each in (old, new))
        if has_verbs and old[1] != new[1] and "-" not in (old[1][0], new[1][0]):
            return sorted(old[1]) == sorted(new[1]) or _share(failed, later) >= 0.5
        if failed.purpose in ("look", "chore") and "No such file" in self._output:
            return old[-1].rstrip("/").rpartition("/")[2] in later.words[-1]
        return _share(failed, later) >= 0.3 or len(old) == 1


def _essential(program: Program) -> list[str]:
    return [word for word in program.words if not re.fullmatch(_INCIDENTAL, word)]


def _share(one: Program, other: Program) -> float:
    """Of the pieces of the shorter one's arguments, how many the other has too."""
    a, b = ({*re.findall(r"[^\W_]+", " ".join(_essential(p)[1:]))} for p in (one, other))
    return len(a & b) / min(len(a), len(b)) if a and b else float(one.words[0] == other.words[0])


def _targets(program: Program) -> tuple[list[str], list[str]]:
    """The tests that it selects by name, and the last names of the paths that it is given."""
    names: list[str] = []
    paths: list[str] = []
    for before, word in zip(program.words, program.words[1:], strict=False):
        selects = re.fullmatch(_SELECTS, word)
        if (selects and selects[1]) or (re.fullmatch(_SELECTS, before) and "=" not in before):
            names += re.findall(r"\w{3,}", selects[1] or "" if selects else word)
        elif "::" in word:
            names.append(word.rpartition("::")[2])
        elif word[:1] != "-" and re.search(r"[/.]", word) and not word.endswith("..."):
            paths.append(word.strip("./").rpartition("/")[2])
    return names, paths
