"""Finds and masks the secrets in a text.

Every command constructs a Redactor and most never scan, so RE2 and the rules load on first use.
"""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any

from memspace.privacy.spans import (
    INVISIBLE,
    Span,
    before_masking,
    blank_masks,
    encode,
    mask,
    merge,
    outside_masks,
    to_characters,
    unescape,
    visible_form,
    with_colour,
    without_colour,
)

RULES_VERSION = 8  # raise it when a change alters what is masked: indexes are then rebuilt

_KIND_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")
_LONGEST_KIND = 64
_MOST_ROUNDS = 8


class BadPattern(ValueError):
    """A user's pattern cannot be used. The message names it and the fault."""


class Redactor:
    """The built-in rules and a user's own. It never changes, so threads may share it.

    `patterns` maps a kind to an RE2 pattern, whose first group, if any, is what is masked.
    A value that one of the `allow` patterns matches whole is left alone.
    """

    def __init__(self, patterns: Mapping[str, str] = {}, allow: Sequence[str] = ()) -> None:
        self.patterns = sorted(patterns.items())
        self.allow = sorted(allow)
        for kind, pattern in self.patterns:
            _check_rule(kind, pattern)
        for pattern in self.allow:
            _checked("The allow pattern", pattern)
        settings = ascii((self.patterns, self.allow)).encode()
        self.version = f"{RULES_VERSION}-{zlib.crc32(settings):08x}"

    def find(self, text: str) -> list[Span]:
        """The secrets' spans, sorted and disjoint."""
        return self.find_each((text,))[0]

    def find_each(self, texts: Sequence[str]) -> list[list[Span]]:
        """`find` for each text, at the cost of one call where most are clean."""
        found: list[list[Span]] = [[] for _ in texts]
        leads = _scanner().find_leads(texts)
        for index in range(len(texts)) if self.patterns else leads:
            if spans := self._scan(texts[index], leads.get(index, {})):
                found[index] = self._settle(texts[index], spans)
        for index in leads:  # a gate stops at every character that can hide another
            text = texts[index]
            if (visible := visible_form(text)) and (spans := self.find(visible)):
                hidden = with_colour(text, spans, INVISIBLE)
                found[index] = merge([*found[index], *hidden])
        return found

    def redact(self, text: str) -> str:
        spans = self.find(text)
        return mask(text, spans) if spans else text

    def allows(self, value: str) -> bool:
        data = encode(without_colour(value))
        return any(_compiled(pattern).fullmatch(data) for pattern in self.allow)

    def _settle(self, text: str, spans: list[Span]) -> list[Span]:
        """A mask can change how its neighbours read. Scanning again until nothing more turns up
        is what makes redaction idempotent; a text that never settles is masked whole."""
        for _ in range(_MOST_ROUNDS):
            masked = mask(text, spans)
            more = self._scan(masked, _scanner().find_leads((masked,)).get(0, {}))
            if not more:
                return spans
            spans = merge([*spans, *before_masking(spans, more)])
        return outside_masks(text, [Span(0, len(text), "secret")])

    def _scan(self, text: str, leads: dict[int, int]) -> list[Span]:
        plain = without_colour(text)
        if len(plain) < len(text):  # the offsets have moved
            leads = dict.fromkeys(leads, 0)
        data = encode(blank_masks(plain))
        spans = self._users_spans(data)
        if leads:
            spans += _scanner().scan(unescape(data), leads)
        if self.allow:
            values = (data[start:end].decode("utf-8", "replace") for start, end, _ in spans)
            spans = [s for s, value in zip(spans, values, strict=True) if not self.allows(value)]
        if not spans:
            return []
        spans = outside_masks(plain, to_characters(data, merge(spans)))
        return spans if plain is text else with_colour(text, spans)

    def _users_spans(self, data: bytes) -> list[Span]:
        spans = [
            Span._make((*match.span(min(match.re.groups, 1)), kind))
            for kind, pattern in self.patterns
            for match in _compiled(pattern).finditer(data)
        ]
        return [span for span in spans if span.start < span.end]


@cache
def _scanner() -> ModuleType:
    from memspace.privacy import scanner

    return scanner


def _compiled(pattern: str) -> Any:
    from memspace.privacy.rule import users_pattern

    return users_pattern(pattern)


def _checked(subject: str, pattern: str) -> Any:
    try:
        return _compiled(pattern)
    except ValueError as error:
        raise BadPattern(f"{subject} '{pattern}' is not valid RE2: {error}") from None


def _check_rule(kind: str, pattern: str) -> None:
    if not 0 < len(kind) <= _LONGEST_KIND or not _KIND_CHARACTERS.issuperset(kind):
        raise BadPattern(
            f"The pattern name '{kind}' must be 1 to {_LONGEST_KIND} of a-z, 0-9, '_' and '-'"
        )
    if _checked(f"The pattern {kind} =", pattern).fullmatch(b""):
        raise BadPattern(f"The pattern {kind} = '{pattern}' matches the empty string")
