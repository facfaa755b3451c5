"""A secret that was recognised once is masked wherever else it appears."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple, Self
from urllib.parse import quote, quote_plus, unquote

from memspace.privacy.randomness import wordiness
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import (
    COLOUR,
    INVISIBLE,
    REPEAT,
    Span,
    encode,
    merge,
    outside_masks,
    visible_form,
    with_colour,
    without_colour,
)

_SHORTEST = 8
_SHORTEST_IN_A_WORD = 12
_SHORTEST_PHRASE = 20
_COMMON = re.compile(
    r"(?i)(?:my)?(?:p[a@]ssw[o0]rd|pass|postgres|mysql|redis|minio|admin|root|user|guest|secret"
    r"|qwerty|abcd?|test|demo|example|default|localhost|changeme|anonymous)[\d!@#_-]*"
)
_FOUND_BY_NAME = ("password", "secret", "token", "api-key")
# Under these names, words are a passphrase. Under other secrets' names, they say where one is kept.
_CHOSEN_SECRET = re.compile(
    r"(?i)(?:(?:jwt|session|app|signing|webhook|auth|cookie)_secret|secret_key)\W*$"
)
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)[/\\]|/[A-Z]?[a-z][a-z\d_.-]*(?:/|$)|/\.[a-z]+/")
_VARIABLE = re.compile(r"[A-Z]+(?:_[A-Z]*\d{0,2})+|[a-z]\w*(?:Passw|Secret|Token|Key)[A-Za-z]*\d?")
_NAMES_A_SECRET = re.compile(r"(?i)(?:^|[_./-])(?:passw(?:or)?d|secret|token|key|cred)s?[_./-]")
_HUMAN = re.compile(r"(?=.*[^\W\d])(?=.*(?:[\d!#$%^&@+=?~]|\w\*\w))[\w!#$%^&*@+=?~.-]+")
# In "the password is wrong!", the mark may be the sentence's and the word no secret.
_WORD_IN_PROSE = re.compile(r"(?<![\w-])[a-z]+ ([a-z]{1,12}\W)$")
_NO_SENTENCE = re.compile(r"(?:\bpasswd|\blogin \S+\s+password) $")
_IN_A_WORD = re.compile(r"(?<=[A-Za-z\d])(?<!\\[nrt])(?<!%[\dA-F]{2})(?<!-[a-zA-Z])[A-Za-z\d]")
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
        data = encode(value)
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
        values = self._values_in(encode(_as_seen(text))) if text and self.by_anchor else ()
        return find_repeats(
            text, {value: REPEAT for value in set(values) if not self.allows(value)}
        )

    def may_occur_in(self, packed: bytes) -> bool:
        """In any UTF-8 text among these bytes. Quicker than unpacking them."""
        return next(self._values_in(packed), None) is not None

    def _values_in(self, data: bytes) -> Iterator[str]:
        """With an empty one wherever a value may be split."""
        place = -1
        while match := self._anchors.search(data, place + 1):
            place = match.start()
            anchors = (data[place : place + size] for size in _ANCHOR_SIZES)
            candidates = [known for each in anchors for known in self.by_anchor.get(each, ())]
            if not candidates:
                yield ""
            for digest, salt, length, _, offset in candidates:
                if _digest(value := data[place - offset : place - offset + length], salt) == digest:
                    yield value.decode("utf-8", "surrogatepass")

    @cached_property
    def _anchors(self) -> Any:
        from memspace.privacy.rule import compile_bytes

        anchors = ("".join(rf"\x{byte:02x}" for byte in each) for each in sorted(self.by_anchor))
        return compile_bytes("|".join([*anchors, _SPLITS]))


def repeatable(text: str, spans: Iterable[Span], *, again: bool = False) -> dict[str, str]:
    """Value -> kind, in each spelling, for the found values that are safe to mask anywhere.

    Masking a common value would damage ordinary text, and the masks would give the value away.
    `again` is for stored masks: it gives whatever may have been repeated when they were made.
    """
    values: dict[str, str] = {}
    for start, end, kind in spans:
        found = _as_seen(text[start:end])
        if kind == "private-key":  # its rows come back with other margins and line breaks
            rows = re.findall("[A-Za-z0-9+/]{32,}", re.sub(r"\\[nr]|(?m:^\+)", " ", found))
            values.update(dict.fromkeys(rows, kind))
            continue
        in_prose = _WORD_IN_PROSE.search(text, max(start - 30, 0), end)
        is_certain = again or _NO_SENTENCE.search(text, max(start - 80, 0), start)
        if in_prose and in_prose[1] == found and not is_certain:
            continue
        chosen = (
            again or "password" in kind or _CHOSEN_SECRET.search(text, max(start - 30, 0), start)
        )
        may_be_name = kind in _FOUND_BY_NAME and not again
        for value in dict.fromkeys((found, unquote(found), _unescaped(found))):
            if _is_common(value) or (may_be_name and _is_name(value, bool(chosen))):
                break
            if _is_distinctive(value) or (chosen and _HUMAN.fullmatch(value)):
                for spelling in _spellings(value):
                    values.setdefault(spelling, kind)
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
            end = start + len(value)
            in_a_word = _IN_A_WORD.match(plain, start) or _IN_A_WORD.match(plain, end)
            if not in_a_word or len(value) >= _SHORTEST_IN_A_WORD or _is_distinctive(value):
                spans.append(Span(start, end, kind))
            start = plain.find(value, end)
    codes = COLOUR if visible_form(text) is None else INVISIBLE
    return with_colour(text, outside_masks(plain, merge(spans)), codes)


def _as_seen(text: str) -> str:
    return visible_form(text) or without_colour(text)


def _digest(data: bytes, salt: bytes) -> bytes:
    return blake2b(data, key=salt, digest_size=16).digest()


def _unescaped(value: str) -> str:
    """As a shell or JSON reads it."""
    value = re.sub(r"\\u([\da-fA-F]{4})", lambda code: chr(int(code[1], 16)), value)
    return re.sub(r"\\(\W)", r"\1", value)


def _spellings(value: str) -> list[str]:
    """As it is, and in a URL, in JSON and in a shell."""
    data, in_json = encode(value), json.dumps(value, ensure_ascii=False)[1:-1]
    return [
        *(value, quote(data, safe=""), quote(data, safe="!*'()"), quote(data), quote_plus(data)),
        *(in_json, json.dumps(value)[1:-1], in_json.replace("/", r"\/")),
        re.sub("[&<>]", lambda each: rf"\u{ord(each[0]):04x}", in_json),
        *(re.sub(special, r"\\\g<0>", value) for special in (r"[^\w@%+=:,./-]", r'[$`"\\]')),
        value.replace("'", r"'\''"),
    ]


def _is_common(value: str) -> bool:
    return len(value) < _SHORTEST or len(set(value)) < 5 or bool(_COMMON.fullmatch(value))


def _is_name(value: str, chosen: bool) -> bool:
    """Of a file, a variable or a resource. Words that someone chose as a password are none."""
    if _PATH.match(value):
        return True
    runs = (run for run in re.split("[_./:-]", value) if len(run) >= _SHORTEST)
    generated = any(wordiness(run) < (0.6 if len(run) < 16 else 0.8) for run in runs)
    if generated or wordiness(value) < 0.5 or not re.fullmatch(r"[\w./:-]+", value):
        return False
    return not chosen or bool(_VARIABLE.fullmatch(value) or _NAMES_A_SECRET.search(value))


def _is_distinctive(value: str) -> bool:
    if not any(map(str.isalpha, value)):
        return len(value) >= 12
    if len(value) >= _SHORTEST_PHRASE or wordiness(value) < 0.5:
        return True
    # Words are distinctive only as a password such as "Summer2031!", not as code or Markdown.
    dressing = sum(not each.isalpha() and each not in "_-./ *`()[]{}<>" for each in value)
    return dressing >= 2 and len(value) >= 10
