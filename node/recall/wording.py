"""Scores how much a sentence is worded like a decision: a linear model on hashed features.

It sees function words, modals and common verbs, and only the shape of any other word, so that it
learns grammar and no project's subject. `make weights` trains it.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

BUCKETS = 16381
"""A prime, so that sums of multiples spread evenly."""
SCALE = 32
"""A weight is stored in one byte, as this many times its value."""
WEIGHTS = Path(__file__).with_name("weights.bin")

Features = list[tuple[float, set[int]]]
"""Groups of buckets, each with how much its members count."""

_TOKEN = re.compile(r"\w+(?:[./-]\w+)*|[,:;(=]|->| - ")
_MOST_TOKENS = 48
_OPENERS = frozenset(["yes", "filler", "and", "but", "then", ",", ":", " - ", "number"])
_RUNS_WORTH, _RUNS_OF_A_SHORT_SENTENCE = 0.3, 40


class Token(NamedTuple):
    kind: str
    """Its class in words.txt, or its shape."""
    word_hash: int
    kind_hash: int


def tokens_of(text: str, most: int = _MOST_TOKENS) -> list[Token]:
    """Of lower-case text without apostrophes."""
    return [*map(_token, _TOKEN.findall(text[: 16 * most])[:most])]


def runs(tokens: Sequence[Token]) -> tuple[float, set[int]]:
    """Words and runs of them. They count less in a long sentence, which has so many."""
    start = next((n for n, token in enumerate(tokens) if token.kind not in _OPENERS), 0)
    words = [1, *[token.word_hash for token in tokens[start:]], 2]
    kinds = [3, *[token.kind_hash for token in tokens[start:]], 4]
    hashes = [*words, *kinds, *[101 * token.word_hash for token in tokens[:start]]]
    hashes += [103 * a + b for a, b in pairwise(words)]
    hashes += [107 * a + b for a, b in pairwise(kinds)]
    hashes += [109 * a + 113 * b + c for a, b, c in zip(kinds, kinds[1:], kinds[2:], strict=False)]
    found = {each % BUCKETS for each in hashes}
    return _RUNS_WORTH * min(1, _RUNS_OF_A_SHORT_SENTENCE / len(found)), found


def in_role(role: str, tokens: Iterable[Token]) -> set[int]:
    """The words of a text that stands beside the sentence, apart from its own."""
    salt = crc32(role.encode())
    return {(salt + each) % BUCKETS for t in tokens for each in (t.word_hash, t.kind_hash)}


def named(facts: Iterable[str]) -> set[int]:
    return {crc32(fact.encode()) % BUCKETS for fact in facts}


def score(features: Features, weights: Sequence[int]) -> float:
    """The log-odds that it is a decision."""
    return sum(worth * sum(map(weights.__getitem__, group)) for worth, group in features) / SCALE


@cache
def shipped_weights() -> Sequence[int]:
    return array("b", WEIGHTS.read_bytes())


@lru_cache(maxsize=8192)
def _token(word: str) -> Token:
    kind = _classes().get(word)
    if kind is None:
        word = kind = _shape(word)
    return Token(kind, crc32(f"word {word}".encode()), crc32(f"class {kind}".encode()))


def _shape(word: str) -> str:
    if not word[0].isalnum() and word[0] != "_":
        return word
    if word.isdigit():
        return "number"
    if not word.isalpha():
        return "code"
    if len(word) == 1:
        return "letter"
    return next((f"-{end}" for end in ("ing", "ed", "ly", "s") if word.endswith(end)), "word")


@cache
def _classes() -> dict[str, str]:
    lines = Path(__file__).with_name("words.txt").read_text("utf-8").splitlines()
    rows = (line.split(": ") for line in lines if not line.startswith("#"))
    return {word: kind for kind, words in rows for word in words.split()}
