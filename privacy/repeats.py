"""A secret that was recognised once is masked wherever else it appears."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple, Self

from memspace.privacy import views
from memspace.privacy.randomness import wordiness
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import REPEAT, Span, merge, outside_masks

_SHORTEST = 8
_SHORTEST_PHRASE = 20
_COMMON = re.compile(r"(?i)(?:passw[o0]rd|p@ssw0rd|postgres|admin|secret|qwerty|test)[\d!_-]*")
_SESSION = re.compile(r"(?:(?i:session[_. -]id)|[sS]essionI[dD]|(?i:(sess(?:ion)?(?:id)?)))\W*$")
_LIKE_AN_ID = re.compile(r"^[a-z]+[_-]|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}")
_ANCHOR_SIZES = range(3, 6)
_CLASSES = re.compile(rb"[a-z]+|[A-Z]+|\d+|.")
# What may split a value. Between the fields of a packed record, no such byte has text around it.
_SPLITS = r"[ -\xbf][\x00\x08\x1b][\x00-\x7f\xc2-\xf4]|\\u001[bB]"


class Fingerprint(NamedTuple):
    """Recognises a value without holding it: a few of its bytes tell where to try its digest."""

    digest: bytes
    salt: bytes
    length: int
    anchor: bytes
    offset: int

    @classmethod
    def of(cls, value: str, salt: bytes) -> Self:
        """The anchor mixes kinds of characters, as text seldom does. No vendor's prefix is it."""
        data = views.encode(value)
        size = min(max(len(data) // 4, _ANCHOR_SIZES[0]), _ANCHOR_SIZES[-1])
        offsets = range(len(data) - size, -1, -1)[:16]
        offset = max(offsets, key=lambda at: len(_CLASSES.findall(data, at, at + size)))
        return cls(_digest(data, salt), salt, len(data), data[offset : offset + size], offset)


class KnownSecrets(Redactor):
    """The rules, and values that were found before. Never apply it to what echoes a peer's words:
    a mask there would confirm a guess."""

    def __init__(self, rules: Redactor, fingerprints: Iterable[Fingerprint]) -> None:
        super().__init__(dict(rules.patterns), rules.allow)
        self.by_anchor: dict[bytes, list[Fingerprint]] = {}
        for each in fingerprints:
            self.by_anchor.setdefault(each.anchor, []).append(each)

    def find_each(self, texts: Sequence[str]) -> list[list[Span]]:
        found = zip(super().find_each(texts), texts, strict=True)
        return [merge([*spans, *self.repeats_in(text)]) for spans, text in found]

    def repeats_in(self, text: str) -> list[Span]:
        values = self._values_in(views.encode(_as_seen(text))) if text and self.by_anchor else ()
        return find_repeats(
            text, {value: REPEAT for value in set(values) if not self.allows(value)}
        )

    def may_occur_in(self, packed: bytes) -> bool:
        """In any UTF-8 text among these bytes. Quicker than unpacking them."""
        return next(self._values_in(packed), None) is not None

    def _values_in(self, data: bytes) -> Iterator[str]:
        """With an empty one wherever a value may be split."""
        place = -1
        while (place := self._find(data, place + 1)) >= 0:
            anchors = (data[place : place + size] for size in _ANCHOR_SIZES)
            candidates = [known for each in anchors for known in self.by_anchor.get(each, ())]
            if not candidates:
                yield ""
            for digest, salt, length, _, offset in candidates:
                if _digest(value := data[place - offset : place - offset + length], salt) == digest:
                    yield value.decode("utf-8", "surrogatepass")

    @cached_property
    def _find(self) -> Callable[[bytes, int], int]:
        from memspace.privacy.patterns import finder

        anchors = ("".join(rf"\x{byte:02x}" for byte in each) for each in sorted(self.by_anchor))
        return finder("|".join([*anchors, _SPLITS]))


def repeatable(text: str, spans: Iterable[Span]) -> dict[str, str]:
    """Value -> kind, for the found values that are safe to mask wherever they appear bare.

    Masking a common value would damage ordinary text, and the masks would give the value away.
    """
    values: dict[str, str] = {}
    for start, end, kind in spans:
        value = _as_seen(text[start:end])
        if kind == "private-key":  # its rows come back with other margins and line breaks
            rows = re.findall("[A-Za-z0-9+/]{32,}", re.sub(r"\\[nr]|(?m:^\+)", " ", value))
            values.update(dict.fromkeys(rows, kind))
        elif _is_distinctive(value):
            values.setdefault(value, kind)
    return values


def is_session_id(text: str, span: Span) -> bool:
    """Most doubtful matches are these, in logs. Under a cookie's name, a random value is none."""
    start, end, kind = span
    value, name = text[start:end], _SESSION.search(text, max(start - 30, 0), start)
    is_id = name and (not name[1] or _LIKE_AN_ID.search(value) or wordiness(value) >= 0.5)
    return kind == "secret" and bool(is_id or value.startswith("session_id="))


def find_repeats(text: str, values: Mapping[str, str]) -> list[Span]:
    """Every place where one of the values appears, sorted and disjoint."""
    if not values:
        return []
    plain, spans = _as_seen(text), []
    for value, kind in values.items():
        start = plain.find(value) if value else -1
        while start >= 0:
            spans.append(Span(start, start + len(value), kind))
            start = plain.find(value, start + len(value))
    codes = views.COLOUR if views.visible_form(text) is None else views.INVISIBLE
    return views.with_colour(text, outside_masks(plain, merge(spans)), codes)


def _as_seen(text: str) -> str:
    return views.visible_form(text) or views.without_colour(text)


def _digest(data: bytes, salt: bytes) -> bytes:
    return blake2b(data, key=salt, digest_size=16).digest()


def _is_distinctive(value: str) -> bool:
    if len(value) < _SHORTEST or len(set(value)) < 5 or _COMMON.fullmatch(value):
        return False
    if not any(map(str.isalpha, value)):
        return len(value) >= 12
    if len(value) >= _SHORTEST_PHRASE or wordiness(value) < 0.5:
        return True
    # Words are distinctive only as a password such as "Summer2031!", not as code or Markdown.
    dressing = sum(not each.isalpha() and each not in "_-./ *`()[]{}<>" for each in value)
    return dressing >= 2 and len(value) >= 10
