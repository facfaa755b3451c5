"""How text becomes words, the same for what is indexed and what is asked.

For ASCII that takes one table, which is far quicker than tantivy's own tokenizer and filters.
"""

import re
import string
import unicodedata
from functools import cached_property, lru_cache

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
_next_hump = re.compile(rb"A(?<=[^ ]A)(?:(?<=aA)|a)[^ ]*+").search
"""In shapes: a capital that starts a piece of a word, and the rest of that word."""
_next_digits = re.compile(
    rb"0(?<=[aA]0)(?:(?<=[aA]{2}0)(?<!0[aA]{2}0)0{0,4}+(?![^ ])|(?<![^ ].0)0*+(?= 0))"
).search
"""In shapes: digits that end a word and may be `NUMBERED`, which is slower to ask."""


def pieces_of(text: str) -> list[str]:
    """Searching a map of letter shapes is several times faster than a regex over the text."""
    shapes = text.encode("ascii", "replace").translate(_SHAPES)
    pieces: list[str] = []
    end = 0
    while hump := _next_hump(shapes, end):
        place, end = hump.span()
        start = shapes.rfind(_SPACE, 0, place) + 1
        if end - start < LONGEST_WORD:
            pieces.append(_humps_apart(text[start:end]))
    if _DIGIT not in shapes:
        return pieces
    end = 0
    while digits := _next_digits(shapes, end):
        place, end = digits.span()
        if numbered := NUMBERED.match(text, shapes.rfind(_SPACE, 0, place) + 1):
            pieces += numbered.group(1, 2)
    return pieces


def has_humps(word: str) -> bool:
    """Whether `pieces_of` cuts this word, or some of it, as camel case."""
    shapes = word.encode("ascii", "replace").translate(_SHAPES)
    return any(len(run) < LONGEST_WORD and _next_hump(run) for run in shapes.split())


@lru_cache(maxsize=8192)
def _humps_apart(word: str) -> str:
    return " ".join(HUMP.findall(word))


_ASCII = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")  # `+` is slower to find the first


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
    tokens = text.encode().translate(_ASCII).decode()
    if tokens.isascii():
        return tokens
    tokens = _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDED), tokens)
    return tokens if tokens.isascii() else _in_pairs(tokens)


def _in_pairs(tokens: str) -> str:
    """Each run of an unspaced script as pairs of characters, and at the end as single ones."""
    unspaced = UNSPACED_RUN.on(tokens)
    singles = " ".join("".join(run for run in unspaced.findall(tokens) if len(run) > 1))
    paired = unspaced.sub(lambda run: f" {' '.join(pairs(run[0]))} ", tokens)
    return f"{paired} {singles}"
