"""Queries as they are typed in a hurry: with one typo, or with the last word unfinished."""

import re
import string
from collections.abc import Callable
from random import Random

_LONG_WORD = re.compile(r"(?<![^\W_])[A-Za-z]{5,}(?![^\W_])")
_SHORTEST_CUT = 3


def with_typo(text: str) -> str | None:
    """A letter of one long word is dropped, added, changed or swapped. The text is the seed."""
    random = Random(text)
    if not (words := list(_LONG_WORD.finditer(text))):
        return None
    word = random.choice(words)
    place = random.randrange(word.start(), word.end() - 1)
    one, next_one = text[place], text[place + 1]
    other = random.choice(string.ascii_lowercase.replace(one.lower(), ""))
    pairs = [next_one, other + one + next_one, other + next_one]
    pairs += [next_one + one] * (one != next_one)
    return text[:place] + random.choice(pairs) + text[place + 2 :]


def with_cut_end(text: str) -> str | None:
    """It stops in its last long word, after half of that or more."""
    if not (words := list(_LONG_WORD.finditer(text))):
        return None
    size = len(words[-1][0])
    return text[: words[-1].start() + Random(text).randrange(max(_SHORTEST_CUT, size // 2), size)]


DAMAGES: dict[str, Callable[[str], str | None]] = {"one typo": with_typo, "cut short": with_cut_end}
