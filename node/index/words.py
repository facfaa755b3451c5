"""How text becomes words, the same for what is indexed and what is asked.

For ASCII that takes one table, which is far quicker than tantivy's own tokenizer and filters.
A query is plain text, and its terms are words, compounds such as `web-01`, and quoted phrases.
"""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from memspace.origin.plain_text import plain

LONGEST_WORD = 80
_MASK = re.compile(r"\[REDACTED:[a-z0-9_-]+\]")

_UNSPACED_ALPHABETS = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf\u1000-\u103f\u1050-\u108f"
    "\u1780-\u17d3\u17d7\u17dc\u17dd"
)
"""Thai, Lao, Myanmar and Khmer, with their vowel and tone marks but not digits or punctuation."""
_UNSPACED = _UNSPACED_ALPHABETS + (
    "\u1100-\u11ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003134f"
)
"""Those, and Chinese, Japanese and Korean, which are all found by pairs of characters."""


class ScriptPattern:
    """A regex in which `@` stands for the unspaced scripts, inside brackets.

    Each mention of them takes milliseconds to compile, which ASCII text need not pay.
    """

    def __init__(self, template: str) -> None:
        self._template = template
        self._for_ascii = re.compile(template.replace("@", "\x80"))

    def on(self, text: str) -> re.Pattern[str]:
        return self._for_ascii if text.isascii() else self._for_any

    @cached_property
    def _for_any(self) -> re.Pattern[str]:
        return re.compile(self._template.replace("@", _UNSPACED))


UNSPACED_RUN = ScriptPattern("[@]+")

_FOLDING = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .build()
)
STEMMER = (
    TextAnalyzerBuilder(Tokenizer.whitespace())
    .filter(Filter.remove_long(LONGEST_WORD))
    .filter(Filter.stemmer("english"))
    .build()
)
"""For words that are folded already, and have spaces between them."""


def readable(text: str) -> str:
    """The form in which text is matched and quoted: no control codes, accents composed."""
    text = plain(text)
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def without_masks(text: str) -> str:
    """With a space for each character of a mask, whose words are memspace's and no one's text."""
    return _MASK.sub(lambda mask: " " * len(mask[0]), text) if "[REDACTED:" in text else text


@lru_cache(maxsize=20_000)
def stems(word: str) -> tuple[str, ...]:
    return tuple(STEMMER.analyze(" ".join(_FOLDING.analyze(word))))


def is_unspaced(word: str) -> bool:
    return UNSPACED_RUN.on(word).match(word) is not None


def is_alphabetic(run: str) -> bool:
    """Whether an unspaced run is of letters, of which a pair is too little to mean anything."""
    return re.match(f"[{_UNSPACED_ALPHABETS}]", run) is not None


def pairs(run: str) -> list[str]:
    return [run[place : place + 2] for place in range(max(1, len(run) - 1))]


HUMP = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
NUMBERED = re.compile(
    r"""(?<![A-Za-z0-9])
    ([vV] (?=[0-9]++\.[0-9])
    | (?![A-Fa-f]++[0-9]) [A-Za-z]{2,16}+)  # hex letters alone may be part of an id
    (([0-9]{1,5}+) (?![A-Za-z0-9]) (?:\.[0-9][^\W_]*+)*+)""",
    re.VERBOSE,
)
"""A name, its whole version, and the digits of that which touch the name."""

_SHAPES = bytes(
    ord("A" if c in string.ascii_uppercase else "a" if c.islower() else "0" if c.isdigit() else " ")
    for c in (chr(byte) if byte < 128 else " " for byte in range(256))
)
_SPACE, _DIGIT = b" 0"
_HUMP_IN_SHAPES = re.compile(rb"A(?<=[^ ]A)(?:(?<=aA)|a)[^ ]*+")
"""A capital that starts a piece of a word, and the rest of that word."""
_DIGITS_IN_SHAPES = re.compile(
    rb"0(?<=[aA]0)(?:(?<=[aA]{2}0)(?<!0[aA]{2}0)0{0,4}+(?![^ ])|(?<![^ ].0)0*+(?= 0))"
)
"""Digits that end a word and may be `NUMBERED`, which is slower to ask."""


def pieces_of(text: str) -> list[str]:
    """Searching a map of letter shapes is several times faster than a regex over the text."""
    shapes = text.encode("ascii", "replace").translate(_SHAPES)
    pieces = [
        _humps_apart(text[start:end])
        for place, end in map(re.Match.span, _HUMP_IN_SHAPES.finditer(shapes))
        if end - (start := shapes.rfind(_SPACE, 0, place) + 1) < LONGEST_WORD
    ]
    for digits in _DIGITS_IN_SHAPES.finditer(shapes) if _DIGIT in shapes else ():
        if numbered := NUMBERED.match(text, shapes.rfind(_SPACE, 0, digits.start()) + 1):
            pieces += numbered.group(1, 2)
    return pieces


def has_humps(word: str) -> bool:
    """Whether `pieces_of` cuts this word, or some of it, as camel case."""
    shapes = word.encode("ascii", "replace").translate(_SHAPES)
    return any(len(run) < LONGEST_WORD and _HUMP_IN_SHAPES.search(run) for run in shapes.split())


@lru_cache(maxsize=8192)
def _humps_apart(word: str) -> str:
    return " ".join(HUMP.findall(word))


_ASCII = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")  # `+` is slower to find the first
_EVERY_ASCII, _FEW_CHARACTERS = bytes(range(128)), 24
_SHARP, _PLUS = re.compile(r"#(?<=([A-Za-z])#)"), re.compile(r"\+\+(?<=([A-Za-z])..)")


class _Folded(dict[int, str]):
    def __missing__(self, code: int) -> str:
        """To tantivy more are letters, such as Hindi's vowel signs, but a query splits at them."""
        if is_unspaced(chr(code)):
            return self.setdefault(code, chr(code))  # Thai's vowel and tone marks are not alnum
        letters = _FOLDING.analyze(chr(code)) if chr(code).isalnum() else ()
        return self.setdefault(code, "".join(letters) or " ")


_FOLDED = _Folded()


def tokens_of(text: str) -> str:
    """The text's words, then the pieces of its compound words.

    The pieces come last so that `PostgreSQL` is still one word, and phrases stay whole.
    """
    if pieces := pieces_of(text):
        text = " ".join([text, *pieces])
    data = text.encode().translate(_ASCII)
    tokens = (data.decode() if text.isascii() else _folded(data)) + _letters_with_symbols(text)
    return tokens if tokens.isascii() else _in_pairs(tokens)


def _folded(data: bytes) -> str:
    """Most text has a few kinds of arrows, dashes or accents, each of which is replaced at once."""
    others = set(data.translate(None, _EVERY_ASCII).decode())
    if len(others) > _FEW_CHARACTERS:
        return _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDED), data.decode())
    text = data.decode()
    for character in sorted(others, reverse=True):  # İ folds to a dot that must stay
        text = text.replace(character, _FOLDED[ord(character)])
    return text


def _letters_with_symbols(text: str) -> str:
    """Such as `c#` and `c++`, whose bare letter is in nearly every record."""
    sharp = {f" {letter}#" for letter in _SHARP.findall(text)} if "#" in text else ()
    plus = {f" {letter}++" for letter in _PLUS.findall(text)} if "+" in text else ()
    return "".join([*sharp, *plus]).lower()


def _in_pairs(tokens: str) -> str:
    """Each run of an unspaced script as pairs of characters, and at the end as single ones."""
    unspaced = UNSPACED_RUN.on(tokens)
    singles = " ".join("".join(run for run in unspaced.findall(tokens) if len(run) > 1))
    paired = unspaced.sub(lambda run: f" {' '.join(pairs(run[0]))} ", tokens)
    return f"{paired} {singles}"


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
    families = (tuple(dict.fromkeys(stems(verb))) for verb in _VERBS.split(","))
    return {form: family for family in families for form in family}


MOST_TERMS = 64
_PIECE_WEIGHT = 0.5
_SHORTEST_PIECE = 3
_SHORTEST_VERBATIM, _LONGEST_VERBATIM, _MOST_LINES = 3, 40, 6
_MAYBE_PASTED = 0.25
"""The weight of a line of three words, which may as well be keywords."""
SYMBOLS = ".+#"
"""A query keeps them in names such as `C++`, `C#` and `.NET`. The index holds a lone letter's."""

_QUOTED = re.compile(r'"([^"]*)"|“([^”]*)”')
_WORD = ScriptPattern(
    r"[@]+|(?:\.NET|(?<!\w)\.(?i:net))(?![^\W_@])"
    r"|[^\W_@]+(?:(?<=[A-Za-z])\+\+|(?<=\b[A-Za-z])#(?![A-Za-z]))?"
)
_CHUNK = ScriptPattern(r"[@]+|[^\s@]+")
_QUESTION = re.compile(r"(?i)\s*(?:why|what|when|where|which|who|how)\b")
_CLITIC = re.compile(r"(?<=\w)(?:['’](?:s|d|ll|re|ve|m))\b", re.IGNORECASE)

# What a question is made of, apart from its subject. They count when there is nothing else.
_FILLER = frozenset(
    """a about am an and any are as at be been being but by can could did do does for from had has
    have he her hers him his how i if in into is it its me my of on or our she should so some
    than that the their them then there these they this those to us was we were what when where
    which who whom whose why will with would you your""".split()  # noqa: SIM905
)
_LIGHT_WORDS = "make get use want need go come take put try happen way thing not"
"""In a question they say little, though `make` or `go` by itself is a program."""


class SearchTerm(NamedTuple):
    words: tuple[str, ...]
    """Stems, and runs of unspaced script, that must come one after another."""
    weight: float = 1.0
    required: bool = False
    also: "tuple[SearchTerm, ...]" = ()
    """What stands in for it, in a record that lacks it."""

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
        if len(self.words) == 1 and self.words[0][1:] in ("#", "++"):
            return [self.words[0]]
        return [
            token
            for word in self.words
            for token in (pairs(word) if is_unspaced(word) else [word.strip(SYMBOLS)])
        ]


def parse_terms(query: str) -> list[SearchTerm]:
    query = without_masks(readable(query))
    runs = [run for phrase in quoted_phrases(query) for run in _indexed_runs(phrase)]
    required = [SearchTerm(run, required=True) for run in runs if run]
    chunks = _CHUNK.on(query).findall(_CLITIC.sub("", _QUOTED.sub(" ", query)))
    telling = [chunk for chunk in chunks if not _is_filler(chunk)]
    optional = [term for chunk in telling for term in _terms_of(chunk)]
    if opens_question(query):
        light = {(stem,) for stem in stems(_LIGHT_WORDS)}
        optional = [t._replace(weight=_PIECE_WEIGHT) if t.words in light else t for t in optional]
    if not optional and not required:
        optional = [term for chunk in chunks for term in _terms_of(chunk)]
    distinct: dict[tuple[str, ...], SearchTerm] = {}
    for term in sorted([*required, *optional], key=lambda term: -term.weight):
        if term.words:
            distinct.setdefault(term.words, term)
    return list(distinct.values())


def verbatim_lines(query: str) -> list[SearchTerm]:
    """Each line that may have been pasted, filler and all, weighted by its share of the query."""
    lines = without_masks(readable(query)).split("\n")
    runs = [max(_indexed_runs(line), key=len)[:_LONGEST_VERBATIM] for line in lines]
    long = sorted({run for run in runs if len(run) >= _SHORTEST_VERBATIM}, key=len)[-_MOST_LINES:]
    total = sum(map(len, long))
    certainty = 1.0 if total > _SHORTEST_VERBATIM else _MAYBE_PASTED
    return [SearchTerm(run, certainty * len(run) / total) for run in long]


def opens_question(text: str) -> bool:
    return _QUESTION.match(text) is not None


def unquoted(query: str) -> str:
    return _QUOTED.sub(" ", without_masks(readable(query)))


def quoted_phrases(query: str) -> list[str]:
    return [straight or curly for straight, curly in _QUOTED.findall(query)]


def as_phrase(text: str) -> SearchTerm | None:
    """None if the index cannot hold it: it has no word, or one that is too long."""
    first, *rest = _indexed_runs(without_masks(readable(text)))
    return SearchTerm(first) if first and not rest else None


def _indexed_runs(phrase: str) -> list[tuple[str, ...]]:
    """Its words, cut wherever one is too long for the index."""
    runs: list[list[str]] = [[]]
    for word in _WORD.on(phrase).findall(phrase):
        if found := _stems_of(word):
            runs[-1] += found
        else:
            runs.append([])
    return [tuple(run) for run in runs]


def _is_filler(chunk: str) -> bool:
    return chunk.lower().strip(",.?!:;()") in _FILLER


def _terms_of(chunk: str) -> Iterator[SearchTerm]:
    if is_unspaced(chunk):
        yield from _unspaced_terms(chunk)
        return
    pieces = _WORD.on(chunk).findall(chunk)
    yield SearchTerm(_stems(pieces))
    for piece in pieces:
        if len(pieces) > 1 and len(piece) >= _SHORTEST_PIECE and not _is_filler(piece):
            yield SearchTerm(_stems([piece]), _PIECE_WEIGHT)
        if not piece.islower() and piece[-1] not in SYMBOLS and has_humps(piece):
            yield SearchTerm(_stems(HUMP.findall(piece)), _PIECE_WEIGHT)


def _unspaced_terms(run: str) -> Iterator[SearchTerm]:
    if not is_alphabetic(run):
        yield from (SearchTerm((pair,)) for pair in pairs(run))
        return
    yield SearchTerm((run,))
    for place in range(len(run) - _SHORTEST_PIECE + 1):
        yield SearchTerm((run[place : place + _SHORTEST_PIECE],), _PIECE_WEIGHT)


def _stems(pieces: list[str]) -> tuple[str, ...]:
    return tuple(stem for piece in pieces for stem in _stems_of(piece))


def _stems_of(word: str) -> tuple[str, ...]:
    if is_unspaced(word):
        return (word,)
    bare = word.strip(SYMBOLS)
    found = stems(bare)
    return (word.replace(bare, found[0]),) if bare != word and len(found) == 1 else found
