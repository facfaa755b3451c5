"""A secret that was recognised once is masked wherever else it appears."""

import re
from collections.abc import Iterable, Mapping

from memspace.privacy.randomness import wordiness
from memspace.privacy.spans import Span, merge, outside_masks
from memspace.privacy.views import COLOUR, INVISIBLE, visible_form, with_colour, without_colour

_SHORTEST = 8
_SHORTEST_PHRASE = 20
_COMMON_STEMS = (
    "password",
    "passw0rd",
    "p@ssw0rd",
    "postgres",
    "admin",
    "secret",
    "qwerty",
    "test",
)


def repeatable(text: str, spans: Iterable[Span]) -> dict[str, str]:
    """Value -> kind, for the found values that are safe to mask wherever they appear bare.

    Masking a common value would damage ordinary text, and the masks would give the value away.
    """
    values: dict[str, str] = {}
    for start, end, kind in spans:
        value = without_colour(text[start:end])
        if kind == "private-key":  # its rows come back with other margins and line breaks
            rows = re.findall("[A-Za-z0-9+/]{32,}", re.sub(r"\\[nr]|(?m:^\+)", " ", value))
            values.update(dict.fromkeys(rows, kind))
        elif _is_distinctive(value):
            values.setdefault(value, kind)
    return values


def find_repeats(text: str, values: Mapping[str, str]) -> list[Span]:
    """Every place where one of the values appears, sorted and disjoint."""
    if not values:
        return []
    visible = visible_form(text)
    plain = without_colour(text) if visible is None else visible
    spans = []
    for value, kind in values.items():
        start = plain.find(value) if value else -1
        while start >= 0:
            spans.append(Span(start, start + len(value), kind))
            start = plain.find(value, start + len(value))
    if not spans:
        return []
    spans = outside_masks(plain, merge(spans))
    codes = COLOUR if visible is None else INVISIBLE
    return spans if plain is text else with_colour(text, spans, codes)


def _is_distinctive(value: str) -> bool:
    if len(value) < _SHORTEST or len(set(value)) < 5:
        return False
    if value.lower().rstrip("0123456789!_-") in _COMMON_STEMS:
        return False
    if not any(map(str.isalpha, value)):
        return len(value) >= 12
    if len(value) >= _SHORTEST_PHRASE or wordiness(value) < 0.5:
        return True
    # Words are distinctive only when dressed up as a password, as in "Summer2031!".
    dressing = sum(not character.isalpha() and character not in "_-./ " for character in value)
    return dressing >= 2 and len(value) >= 10
