"""Makes a session's recorded edits of one file again, on this machine's text of that file.

A recorded diff holds only the fragment that the agent replaced, so it is placed by its text and not
by line numbers. Whatever is in doubt is refused: a wrong patch is worse than none.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memspace.node.access.audit import MASK

_DELETED = "[deleted]"
_MOVED = "[moved to "
_NUMBERED = re.compile(r"@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")


class DoesNotFit(Exception):
    pass


class _Hunk(NamedTuple):
    anchor: str
    """A line that precedes it, as OpenAI's patches give one."""
    old: list[str]
    new: list[str]


def with_edits(text: str | None, diffs: Sequence[str], may_replace: bool) -> str | None:
    """The text with the edits that it lacks. None stands for no file.

    Unless it `may_replace`, a file that exists is not written over or deleted.
    """
    outcomes = []
    for done in range(len(diffs), -1, -1):
        with suppress(DoesNotFit):
            _require_made(text, diffs[:done])
            outcomes.append(_after(text, diffs[done:], may_replace))
    if not outcomes:
        raise DoesNotFit
    # An addition fits again after it was made, and a removal can seem made before it is.
    return min(outcomes, key=lambda outcome: len(outcome or ""))


def _after(text: str | None, diffs: Sequence[str], may_replace: bool) -> str | None:
    may_replace = may_replace or text is None
    for diff in diffs:
        if diff == _DELETED and may_replace:
            text = None
            continue
        hunks = _hunks(diff)
        if any(MASK in line for hunk in hunks for line in hunk.new):
            raise DoesNotFit
        if _is_whole_file(hunks) and may_replace:
            text = "".join(line + _line_end(text or "") for line in hunks[0].new)
        elif text is None:
            raise DoesNotFit
        else:
            text = _replaced(text, hunks)
    return text


def _require_made(text: str | None, diffs: Sequence[str]) -> None:
    """By undoing them all: the last alone may seem made, if it only took back an earlier one."""
    for diff in reversed(diffs):
        if text is None:
            if not diff.startswith((_DELETED, _MOVED)):
                raise DoesNotFit
            return
        hunks, end = _hunks(diff), _line_end(text)
        if _is_whole_file(hunks):
            if text.splitlines() != hunks[0].new:
                raise DoesNotFit
            return
        for hunk in reversed(hunks):
            old, new = end.join(hunk.old), end.join(hunk.new)
            head, rest = _split_at(text, hunk.anchor)
            is_still_there = old in rest and old not in new
            if new not in rest or (
                is_still_there and (not head or rest.find(old) <= rest.find(new))
            ):
                raise DoesNotFit
            text = head + (rest.replace(new, old, 1) if new else rest)


def _replaced(text: str, hunks: Sequence[_Hunk]) -> str:
    end = _line_end(text)
    for hunk in hunks:
        old, new = end.join(hunk.old), end.join(hunk.new)
        if not hunk.new and f"\n{old}{end}" in f"\n{text}":  # or an empty line would stay
            old += end
        head, rest = _split_at(text, hunk.anchor)
        if not old.strip() or old not in rest or (rest.count(old) > 1 and not head):
            raise DoesNotFit
        text = head + rest.replace(old, new, 1)
    return text


def _split_at(text: str, anchor: str) -> tuple[str, str]:
    """After an anchor, the first match is the one that is meant."""
    at = text.index(anchor) + len(anchor) if anchor and text.count(anchor) == 1 else 0
    return text[:at], text[at:]


def _hunks(diff: str) -> list[_Hunk]:
    """Raises DoesNotFit for what is no diff, such as a move or one that was cut short."""
    hunks: list[_Hunk] = []
    for line in diff.rstrip("\n").split("\n"):
        sign, rest = line[:1], line[1:]
        if line.startswith("@@"):
            hunks.append(_Hunk("" if _NUMBERED.match(line) else line[2:].strip(), [], []))
        elif sign in (" ", "-", "+", ""):
            hunks = hunks or [_Hunk("", [], [])]
            hunks[-1].old.extend([rest] if sign != "+" else ())
            hunks[-1].new.extend([rest] if sign != "-" else ())
        elif not line.startswith("\\ No newline"):
            raise DoesNotFit
    return [hunk for hunk in hunks if hunk.old != hunk.new]


def _is_whole_file(hunks: Sequence[_Hunk]) -> bool:
    return len(hunks) == 1 and not hunks[0].old and not hunks[0].anchor


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
