"""Finds a query's terms in text as the index would, and says where.

tantivy does not tell how often a term occurs in a hit, and tokenising twenty records again costs
more than the whole search. So this looks for each stem's first letters and checks only those words.
"""

import re
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache

from memspace.node.index import words
from memspace.node.index.contents import Passage
from memspace.node.index.words import SYMBOLS, SearchTerm, as_phrase, quoted_phrases, readable
from memspace.origin.plain_text import unusual_characters

Place = tuple[int, int]
WALL = "\0"
"""No phrase runs across it, and no readable text holds it."""

_WHOLE_WORD = words.ScriptPattern(r"(?<![^\W_@])[^\W_@]+")
_GAP = re.compile(r"(?:[^\w\0]|_)*+")
_NOT_ASCII = words.ScriptPattern(r"[^\x00-\x7f@]")
_IRREGULAR = {"die": "d", "lie": "l", "tie": "t", "sky": "sk"}
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_ASCII_LETTERS_AND_DIGITS = string.ascii_lowercase + string.ascii_uppercase + string.digits
_TO_NEXT_WORD = re.compile(r"[^\W_]{0,400}+[\W_]*+")
_TO_END_OF_WORD = re.compile(r"[^\W_]{0,400}+(?:\.[0-9])?")
"""Five times the longest word, so that one which is cut short is still too long."""
_PLAIN_WORD = re.compile(r"(?<![^\W_])[A-Za-z][a-z]*+(?![^\W_])")
_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z])[a-z]")
_BESIDE_A_CUT = re.compile(r"[A-Za-z]++(?=[0-9])|(?<=[A-Za-z])[0-9]++(?![A-Za-z])")
_LIGATURE = "\x01"
"""Stands in folded text for a character that folds to several, such as `ß`."""


def fold(text: str) -> str:
    """Lower case without accents, character for character."""
    if text.isascii():
        return text.lower()
    if all(_fold_character(each) == " " for each in set(unusual_characters(text))):
        return text.encode("ascii", "replace").lower().decode()  # arrows, boxes and emoji
    return _NOT_ASCII.on(text).sub(lambda match: _fold_character(match[0]), text).lower()


def find(term: SearchTerm, text: str, folded: str) -> list[Place]:
    first = term.words[0]
    prefix, is_bare = _opening(first)
    has_ligatures = not text.isascii() and _LIGATURE in folded
    if is_bare and len(term.words) == 1 and not has_ligatures and not words.is_unspaced(first):
        return _find_word(first, prefix, text, folded)
    starts = _occurrences(prefix, folded)
    if has_ligatures:
        for length in range(len(prefix)):
            starts += _occurrences(prefix[:length] + _LIGATURE, folded)
        starts.sort()
    elif term.words[1:] and first.isascii():
        starts = _followed_by(_opening(term.words[1])[0], starts, text, folded)
    places, reached = [], 0
    for start in starts:
        if start >= reached and (end := _end_of(term.words, text, start)):
            places.append((start - first.startswith("."), end))
            reached = end
    return places


def _followed_by(prefix: str, starts: list[int], text: str, folded: str) -> list[int]:
    """Those after which it stands in the same word, or opens the next one."""
    ends = (_TO_NEXT_WORD.match(text, start).end() for start in starts)  # type: ignore[union-attr]
    size = len(prefix)
    return [at for at, end in zip(starts, ends, strict=True) if prefix in folded[at : end + size]]


def _find_word(stem: str, prefix: str, text: str, folded: str) -> list[Place]:
    """The usual case, in which most occurrences are spared the careful check."""
    places = []
    lengths: dict[tuple[str, int], int] = {}
    start = folded.find(prefix)
    while start >= 0:
        if word := _PLAIN_WORD.match(text, start):
            end = word.end() if stem in words.stems(word[0]) else None
        elif _INSIDE_A_WORD.match(text, start):
            end = None
        else:  # a piece of a name in code, which comes again and again
            name, place = key = _surroundings(text, start)
            if key not in lengths:
                lengths[key] = (_end_of_word(stem, name, place) or place) - place
            end = start + lengths[key] if lengths[key] else None
        if end:
            places.append((start, end))
        start = folded.find(prefix, end or start + 1)
    return places


def _surroundings(text: str, place: int) -> tuple[str, int]:
    """As much of the text as `_end_of_word` reads, and the place in that."""
    start = max(_word_start(text, place) - 1, 0)
    end = _TO_END_OF_WORD.match(text, place).end()  # type: ignore[union-attr]
    return text[start:end], place - start


def _occurrences(piece: str, text: str) -> list[int]:
    starts = []
    start = text.find(piece)
    while start >= 0:
        starts.append(start)
        start = text.find(piece, start + 1)
    return starts


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    folded = "".join(words.stems(character)) or " "
    return folded if len(folded) == 1 else _LIGATURE


@lru_cache(maxsize=4096)
def _opening(word: str) -> tuple[str, bool]:
    """The letters to look for, and whether the word has no symbols."""
    stem = word.strip(SYMBOLS)
    is_letter = len(stem) == 1  # the `c` of `c#` is everywhere without its symbol
    return word if is_letter else _prefix(stem), stem == word


def _prefix(stem: str) -> str:
    """What every word with this stem starts with: `happi` is from happy, `hope` from hoping."""
    if stem.endswith("bl"):
        stem = stem[:-1]  # `possibl` is also from possibility
    return _IRREGULAR.get(stem) or (stem[:-1] if len(stem) > 2 and stem[-1] in "eiy" else stem)


def _end_of(sequence: tuple[str, ...], text: str, place: int) -> int | None:
    end = None
    for word in sequence:
        if end is not None:
            place = _GAP.match(text, end).end()  # type: ignore[union-attr]
        stem = word.strip(SYMBOLS)
        end = _end_of_word(stem, text, place)
        if end is not None and stem != word:
            before, _, after = word.partition(stem)
            has_symbols = text.endswith(before, 0, place) and text.startswith(after, end)
            end = end + len(after) if has_symbols else None
        if end is None:
            return None
    return end


def _end_of_word(word: str, text: str, place: int) -> int | None:
    whole = _WHOLE_WORD.on(text).match(text, place)
    if whole and word in words.stems(whole[0]):
        return whole.end()
    if not word.isascii():
        unspaced = words.is_unspaced(word) and text.startswith(word, place)
        return place + len(word) if unspaced else None
    hump = words.HUMP.match(text, place)
    if hump and word in words.stems(hump[0]) and _starts_hump(text, place):
        return hump.end()
    piece = _BESIDE_A_CUT.match(text, place)
    if piece and word in words.stems(piece[0]):
        numbered = words.NUMBERED.match(text, _word_start(text, place))
        if numbered and piece.span() in (numbered.span(1), numbered.span(3)):
            return piece.end()
    return None


def _starts_hump(text: str, place: int) -> bool:
    """Whether the index cut a camel-case word here."""
    start = _word_start(text, place)
    word = _ASCII_WORD.match(text, start, place + words.LONGEST_WORD)
    return word is not None and place - start in _hump_offsets(word[0])


def _word_start(text: str, place: int) -> int:
    start = max(0, place - words.LONGEST_WORD)
    return start + len(text[start:place].rstrip(_ASCII_LETTERS_AND_DIGITS))


@lru_cache(maxsize=4096)
def _hump_offsets(word: str) -> list[int]:
    humps = words.HUMP.finditer(word) if words.has_humps(word) else ()
    return [hump.start() for hump in humps]


def required_literals(query: str, has_terms: bool) -> list[re.Pattern[str]]:
    """The quoted phrases that are not all words, or the whole of a query with no word in it."""
    phrases = [phrase for phrase in quoted_phrases(query) if phrase.strip()]
    if phrases or has_terms:
        return [_pattern(phrase) for phrase in phrases if not as_phrase(phrase)]
    return [_pattern(query)] if query.strip() else []


class Unwanted:
    """The excluded phrases that `filters_of` cannot leave to the index."""

    def __init__(self, excluded: Iterable[str]) -> None:
        phrases = {text: as_phrase(text) for text in excluded if readable(text).strip()}
        self._literals = [_pattern(text) for text, term in phrases.items() if not term]
        self._terms = [term for term in phrases.values() if term and term.has_symbols]

    def rule_out(self, found: Sequence[Passage]) -> bool:
        if not self._literals and not self._terms:
            return False
        text = WALL.join(passage.text for passage in found)
        bare = words.without_masks(text)
        return any(literal.search(text) for literal in self._literals) or any(
            find(term, bare, fold(bare)) for term in self._terms
        )


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(r"\s+".join(map(re.escape, readable(text).split())), re.IGNORECASE)
