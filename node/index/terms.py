"""Reads a query as plain text: words, compounds such as `web-01`, and quoted phrases."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from memspace.node.index import words

# Not those with a form that more often means something else in a terminal: found, left, bit, led.
_VERBS = """
become became, begin began begun, blow blew blown, break broke broken, bring brought, build built,
burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug,
draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
fall fell fallen, feed fed, feel felt, fight fought, fly flew flown, forget forgot forgotten,
forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given, go went gone goes,
grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known,
learn learnt, lend lent, lose lost, make made, mean meant, meet met, overcome overcame,
overwrite overwrote overwritten, pay paid, rebuild rebuilt, rewrite rewrote rewritten,
ride rode ridden, ring rang rung, run ran, say said, see saw seen, seek sought, sell sold,
send sent, shake shook shaken, shoot shot, sing sang sung, sink sank sunk, sit sat, sleep slept,
speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck, strike struck,
swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
throw threw thrown, understand understood, undo undid undone, wake woke woken, wear wore worn,
win won, withdraw withdrew withdrawn, write wrote written
"""


@cache
def _families() -> dict[str, tuple[str, ...]]:
    families = (tuple(dict.fromkeys(words.stems(verb))) for verb in _VERBS.split(","))
    return {form: family for family in families for form in family}


MOST_TERMS = 64
_PIECE_WEIGHT = 0.5
_SHORTEST_PIECE = 3
SYMBOLS = ".+#"
"""A word of a query keeps them in names such as `C++`, `C#` and `.NET`. The index drops them."""

_QUOTED = re.compile(r'"([^"]*)"|“([^”]*)”')
_WORD = words.ScriptPattern(
    r"[@]+|(?:\.NET|(?<!\w)\.(?i:net))(?![^\W_@])"
    r"|[^\W_@]+(?:(?<=[A-Za-z])\+\+|(?<=\b[A-Za-z])#(?![A-Za-z]))?"
)
_CHUNK = words.ScriptPattern(r"[@]+|[^\s@]+")
_CLITIC = re.compile(r"(?<=\w)(?:['’](?:s|d|ll|re|ve|m))\b", re.IGNORECASE)

# What a question is made of, apart from its subject. They count when there is nothing else.
_FILLER = frozenset(
    """a about am an and any are as at be been being but by can could did do does for from had has
    have he her hers him his how i if in into is it its me my of on or our she should so some
    than that the their them then there these they this those to us was we were what when where
    which who whom whose why will with would you your""".split()  # noqa: SIM905
)


class SearchTerm(NamedTuple):
    words: tuple[str, ...]
    """Stems, and runs of unspaced script, that must come one after another."""
    weight: float = 1.0
    required: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def forms(self) -> "list[SearchTerm]":
        """Itself, and what else counts as it."""
        is_word = len(self.words) == 1 and not self.required
        family = _families().get(self.words[0], ()) if is_word else ()
        return [self, *(SearchTerm((form,)) for form in family if form != self.words[0])]

    @property
    def has_symbols(self) -> bool:
        return any(word != word.strip(SYMBOLS) for word in self.words)

    @property
    def tokens(self) -> list[str]:
        return [
            token
            for word in self.words
            for token in (words.pairs(word) if words.is_unspaced(word) else [word.strip(SYMBOLS)])
        ]


def parse_terms(query: str) -> list[SearchTerm]:
    query = words.without_masks(words.readable(query))
    runs = [run for phrase in quoted_phrases(query) for run in _indexed_runs(phrase)]
    required = [SearchTerm(run, required=True) for run in runs if run]
    chunks = _CHUNK.on(query).findall(_CLITIC.sub("", _QUOTED.sub(" ", query)))
    telling = [chunk for chunk in chunks if not _is_filler(chunk)]
    optional = [term for chunk in telling for term in _terms_of(chunk)]
    if not optional and not required:
        optional = [term for chunk in chunks for term in _terms_of(chunk)]
    distinct: dict[tuple[str, ...], SearchTerm] = {}
    for term in sorted([*required, *optional], key=lambda term: -term.weight):
        if term.words:
            distinct.setdefault(term.words, term)
    return list(distinct.values())


def quoted_phrases(query: str) -> list[str]:
    return [straight or curly for straight, curly in _QUOTED.findall(query)]


def as_phrase(text: str) -> SearchTerm | None:
    """None if the index cannot hold it: it has no word, or one that is too long."""
    first, *rest = _indexed_runs(words.without_masks(words.readable(text)))
    return SearchTerm(first) if first and not rest else None


def _indexed_runs(phrase: str) -> list[tuple[str, ...]]:
    """Its words, cut wherever one is too long for the index."""
    runs: list[list[str]] = [[]]
    for word in _WORD.on(phrase).findall(phrase):
        if stems := _stems_of(word):
            runs[-1] += stems
        else:
            runs.append([])
    return [tuple(run) for run in runs]


def _is_filler(chunk: str) -> bool:
    return chunk.lower().strip(",.?!:;()") in _FILLER


def _terms_of(chunk: str) -> Iterator[SearchTerm]:
    if words.is_unspaced(chunk):
        yield from _unspaced_terms(chunk)
        return
    pieces = _WORD.on(chunk).findall(chunk)
    yield SearchTerm(_stems(pieces))
    for piece in pieces:
        if len(pieces) > 1 and len(piece) >= _SHORTEST_PIECE and not _is_filler(piece):
            yield SearchTerm(_stems([piece]), _PIECE_WEIGHT)
        if not piece.islower() and piece[-1] not in SYMBOLS and words.has_humps(piece):
            yield SearchTerm(_stems(words.HUMP.findall(piece)), _PIECE_WEIGHT)


def _unspaced_terms(run: str) -> Iterator[SearchTerm]:
    if not words.is_alphabetic(run):
        yield from (SearchTerm((pair,)) for pair in words.pairs(run))
        return
    yield SearchTerm((run,))
    for place in range(len(run) - _SHORTEST_PIECE + 1):
        yield SearchTerm((run[place : place + _SHORTEST_PIECE],), _PIECE_WEIGHT)


def _stems(pieces: list[str]) -> tuple[str, ...]:
    return tuple(stem for piece in pieces for stem in _stems_of(piece))


def _stems_of(word: str) -> tuple[str, ...]:
    if words.is_unspaced(word):
        return (word,)
    bare = word.strip(SYMBOLS)
    stems = words.stems(bare)
    return (word.replace(bare, stems[0]),) if bare != word and len(stems) == 1 else stems
