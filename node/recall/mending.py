"""Of all that was done between an error and its end: what bears on it, and the agent's reason."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from memspace.origin.failures.commands import outline, programs
from memspace.origin.failures.endings import Ending, changes_between
from memspace.origin.failures.lines import files_in, surroundings
from memspace.origin.record import Part
from memspace.origin.small_talk import says_little

_MOST_STEPS = 3
_MOST_WEIGHED = 200
_READ = 20_000
"""Characters of one edit or reply."""
_CLOSE_TO_BEST = 3
_TIED = 3
"""The weight of a step in a file that the error names, or with three of its names."""
_LONGEST_EXPLANATION = _LONGEST_DIFF = 400
_BESIDE = 2
"""Lines from the faulty one, within which a change is taken to be of it."""
_SHORTEST_CODE = 8

_PLACE = re.compile(r"\.\w{1,5}[:(](\d{1,7})\b")
_HUNK = re.compile(r"@@ -(\d{1,7})\b")
_MARGIN = re.compile(r"^[\s>]*\d* *[|│]")
_NAME = re.compile(r"\b[^\W\d]\w{2,}")
_COMMON = frozenset(
    """the and for not with from that this was has have are but got want expected error errors err
    fail failed test tests should cannot could type string return func function nil none null true
    false file line use used name value""".split()  # noqa: SIM905
)
_PROSE = (".md", ".txt", ".rst")
_OF_THE_NETWORK = re.compile(
    r"(?i)could not resolve host|name resolution|network is unreachable|connection (?:reset|timed)"
    r"|\bE(?:TIMEDOUT|CONNRESET|AI_AGAIN)\b|handshake timeout|service unavailable|bad gateway"
    r"|rate limit|too many requests|timed out|deadline exceeded|socket hang up|temporar(?:y|ily)"
)
_DISOWNS = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(?:flak[ey]|intermittent|transient|pre-?existing|unrelated to"
    r"|not (?:related to|caused by|from) (?:my|our|th\w+) (?:change|edit|work)|already fail)"
)
_SKIPS = re.compile(
    r"(?m)^\+.*(?:mark\.(?:skip|xfail)\b|unittest\.skip\b|\b(?:it|test|describe)\.(?:skip|fixme)\b"
    r"|\bx(?:it|describe)\(|\bt\.Skip|#\[ignore|@Disabled|@Ignore)"
)
_ADDS_A_TRACE = re.compile(
    r"(?i)\+\s*(?:t\.Logf?\(|console\.debug\(|dbg!\(|\w+\.debug\(|[\w.]*(?:print|log).*\bdebug\b)"
)
_ONLY_RUNS = re.compile(
    r"(?:python[\d.]*|node|ruby|deno|tsx?|ts-node|go run|cargo run|psql|mysql|sqlite3|ssh|wget"
    r"|ping|nc|dig|open|git (?:branch|tag|worktree|clone|init))(?: |$)"
)
_PREPARES = re.compile(
    r"(?i)migrat|gen|seed|setup|install|venv|build|create|alter|write|fix|init|refresh|reset|clean"
    r"|clear|purge|repair|sync|update|upgrade|download|bootstrap|prepare|reindex|(?:re|un)lock"
    r"|renew|\bload"
)
_READS_NO_SOURCE = r"(?:gh|glab|ssh|scp|brew|apt(?:-get)?|git (?:push|pull|fetch|clone))\b"
_PROMPTS_ON_ONE_ERROR = 2
_ASKS_FOR_A_FIX = re.compile(r"(?i)fix|fail|err|test|lint|broke|wrong|修")
_GIVES_A_REASON = re.compile(
    r"(?i)\b(?:because|since|cause[ds]?|due to|(?:issue|problem|bug|reason)(?: is| was|:)"
    r"|needs?|requires?|expects?|missing|instead|should|must|wrong|no longer|still|but|so"
    r"|\w+n't)\b|因为|原因|需要"
)
_ONLY_ANNOUNCES = re.compile(r"(?i)(?:now,? |ok,? )?(?:let me|let's|i'll|i will)\b[^.\n]*[.:]?")


class Clues:
    """The files and names that an error points at."""

    def __init__(self, output: str, error: Sequence[str]) -> None:
        line, near = surroundings(output, error)
        self._files = [files_in(text) for text in (line, near, output[:_READ])]
        if self._files[0]:  # then the lines around it are other errors
            self._files[1] = set()
        self._names, self._near = _names_in(line), _names_in(near)
        place = _PLACE.search(line)
        self._line = int(place[1]) if place else 0
        # A compiler or linter prints the faulty line below its message, perhaps behind a margin.
        below = near.partition(line.partition("\n")[0])[2].split("\n")[1:] if line else []
        code = [_bare(text) for text in below[:1] if not _PLACE.search(text)]
        self._quoted = {text for text in code if len(text) >= _SHORTEST_CODE}
        self.may_pass_by_itself = bool(_OF_THE_NETWORK.search(line))

    def weight(self, part: Part) -> float:
        text = part.text[:_READ]
        if part.kind == "edit":
            files = {re.split(r"[/\\]", part.path or "")[-1]}
            changed = "\n".join(line for line in text.split("\n") if line[:1] in "+-") or text
        else:
            files, changed = files_in(text), text
        named = (w for w, own in zip((4, 3, 1), self._files, strict=True) if own & files)
        names = _names_in(changed)
        shared = min(3, len(self._names & names)) + min(1, len(self._near & names) / 4)
        return next(named, 0) + shared + _CLOSE_TO_BEST * self.is_at_error(part)

    def shares_a_name(self, text: str) -> bool:
        """With the error's message. Its file's name is not meant."""
        return bool((self._names - _names_in(" ".join(self._files[0]))) & _names_in(text))

    def is_at_error(self, part: Part) -> bool:
        """Whether it is an edit of the line that the error names, or of one beside that."""
        name = re.split(r"[/\\]", part.path or "")[-1]
        return part.kind == "edit" and name in self._files[0] and bool(self._at_error(part.text))

    def _at_error(self, diff: str) -> str:
        """The changed lines there. Edits move a line, so its text counts before its number."""
        lines, number = diff[:_READ].split("\n"), 0
        places = [n for n, line in enumerate(lines) if _bare(line[1:]) in self._quoted]
        for place, line in enumerate(() if places else lines):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number and line[:1] != "+":
                places += [place] * (number == self._line)
                number += 1
        for place in sorted(places, key=lambda place: lines[place][:1] != "-"):
            near = range(max(0, place - _BESIDE), min(len(lines), place + _BESIDE + 1))
            changed = [n for n in near if lines[n][:1] in ("+", "-")]
            if changed and lines[place][:1] != "+":
                change = _change_at(lines, min(changed, key=lambda n: abs(n - place)))
                is_moved = "\n+" in diff and "\n+" not in f"\n{change}"
                return "" if is_moved else change
        return ""

    def excerpt(self, diff: str) -> str:
        """Its changed lines, from the stretch that shares most with the error."""
        stretches = re.findall(r"(?m)(?:^[+-].*\n?)+", diff[:_READ])
        if len("".join(stretches)) > _LONGEST_DIFF:
            if at_error := self._at_error(diff):
                return at_error
            shared = [len(self._names & _names_in(stretch)) for stretch in stretches]
            stretches = stretches[shared.index(max(shared)) :]
        return "".join(stretches) or diff


def _change_at(lines: Sequence[str], place: int) -> str:
    """The few lines that were removed there, and the next that were added."""
    hunk = [*takewhile(lambda line: not _HUNK.match(line), lines[place:])]
    removed = [line for line in hunk[: _BESIDE + 1] if line[:1] == "-"]
    added = takewhile(lambda line: line[:1] == "+", dropwhile(lambda line: line[:1] != "+", hunk))
    return "\n".join([*removed, *added])


def _bare(code: str) -> str:
    return _MARGIN.sub("", code).strip()


def _names_in(text: str) -> set[str]:
    """Without the folders of paths, which all of a project's errors share."""
    words = " ".join(word.rpartition("/")[2] for word in text.lower().split())
    return set(_NAME.findall(words)) - _COMMON


def steps_that_mattered(
    parts: Sequence[Part], place: int, ending: Ending, clues: Clues
) -> tuple[list[int], bool]:
    """Their places, in order, and whether other changes are left out."""
    end = ending.end
    if ending.changed and _prompts_in(parts[place:end]) > _PROMPTS_ON_ONE_ERROR:
        return [], False
    changes = changes_between(parts, place, end)
    # What was done before the error last showed did not end it.
    fresh = [n for n in changes if n > ending.seen][:_MOST_WEIGHED]
    weights = {n: clues.weight(parts[n]) for n in fresh}
    if not ending.is_over:  # other errors remain, so only a clue ties a step to this one
        weights = {n: weight for n, weight in weights.items() if weight >= _TIED}
    if any(_SKIPS.search(parts[n].text[:_READ]) for n in weights if weights[n] >= _TIED):
        return [], False
    weights = {n: weight for n, weight in weights.items() if not _only_prints(parts[n])}
    if _is_disowned(parts[ending.seen : end + 3]):
        weights = {n: weight for n, weight in weights.items() if weight >= _TIED}
    weights = {n: w for n, w in weights.items() if w >= _least_weight(parts, place, n, clues)}
    for n in weights:
        weights[n] += 2 * (n < (ending.gone or end)) + (parts[n].kind == "edit")
        weights[n] -= 2 * (parts[n].path or "").endswith(_PROSE)
    enough = max(weights.values(), default=0) - _CLOSE_TO_BEST
    ranked = sorted((n for n in weights if weights[n] >= enough), key=lambda n: -weights[n])
    distinct = list({(parts[n].path, parts[n].text): n for n in ranked}.values())
    chosen = ([end] * ending.changed + distinct)[:_MOST_STEPS]
    return sorted(chosen), not set(changes) <= set(chosen)


def _only_prints(part: Part) -> bool:
    """An edit that adds nothing but lines to debug with."""
    lines = part.text[:_READ].split("\n") if part.kind == "edit" else []
    changed = [line for line in lines if line[:1] in ("+", "-") and line[1:].strip()]
    return bool(changed) and all(map(_ADDS_A_TRACE.match, changed))


def _is_disowned(parts: Sequence[Part]) -> bool:
    """The agent put it down to chance, or to what was there before."""
    return any(part.kind == "reply" and _DISOWNS.search(part.text[:_READ]) for part in parts)


def _prompts_in(parts: Sequence[Part]) -> int:
    return sum(part.kind == "prompt" for part in parts)


def _least_weight(parts: Sequence[Part], failed: int, place: int, clues: Clues) -> int:
    """The further the talk has moved on, the more it takes to tie a step to the error."""
    since = parts[failed:place]
    if _prompts_in(since) > _PROMPTS_ON_ONE_ERROR:
        return _TIED
    requests = [part.text for part in since if part.kind == "prompt"]
    moved_on = not all(says_little(text) or _ASKS_FOR_A_FIX.search(text) for text in requests)
    return int(moved_on or _needs_a_clue(parts, failed, place, clues))


def _needs_a_clue(parts: Sequence[Part], failed: int, place: int, clues: Clues) -> bool:
    """A step that more likely just happened to come before the success."""
    part = parts[place]
    if part.kind != "edit":
        acts = [outline(p.words) for p in programs(part.text) if p.purpose != "look"]
        return all(map(_ONLY_RUNS.match, acts)) and not _PREPARES.search(part.text[:_READ])
    if (part.path or "").endswith((".md", ".rst")) or clues.may_pass_by_itself:
        return True
    tried = [outline(p.words) for p in programs(parts[failed].text) if p.purpose != "look"]
    return bool(tried) and all(re.match(_READS_NO_SOURCE, each) for each in tried)


def explanation(parts: Sequence[Part], ending: Ending, steps: Sequence[int], clues: Clues) -> str:
    """From a reply that led to the steps, or else the one that followed the success."""
    end = ending.end
    after = range(len(parts))[end + 2 : end + 3]
    best, most = "", 1.0
    for n in [*range(ending.seen, steps[-1])[:_MOST_WEIGHED], *after]:
        text = _opening(parts[n].text) if parts[n].kind == "reply" else ""
        if text and not _ONLY_ANNOUNCES.fullmatch(text):
            reasons = min(2, len(_GIVES_A_REASON.findall(text)))
            weight = 1.5 * reasons + min(3, clues.weight(Part("reply", text)))
            weight += 1.5 * (n + 1 in steps) - 2 * (n > end)
            if weight > most:
                best, most = text, weight
    return best


def _opening(reply: str) -> str:
    """Whole sentences, if some fit."""
    text = reply.strip()
    if len(text) <= _LONGEST_EXPLANATION:
        return text
    text = text[:_LONGEST_EXPLANATION]
    end = max(text.rfind(". ") + 1, text.rfind("\n"), text.rfind("。") + 1)
    return text[:end].rstrip() if end > _LONGEST_EXPLANATION // 3 else f"{text}…"
