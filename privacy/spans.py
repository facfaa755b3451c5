"""Where secrets lie in a text and how they are masked, seen through colour, escapes and UTF-8."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

REPEAT = "repeated-secret"
"""The kind of a mask that no rule made, over a value that a rule found elsewhere."""

_OPENING = "[REDACTED:"
MASK = re.compile(r"\[REDACTED:([a-z0-9_-]{1,64})\]")
COLOUR = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;:?]{0,40}[A-Za-z]")
INVISIBLE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?|[\x00\x08]+"
)
"""What takes no room on a screen: escape sequences, backspaces, and the NULs of UTF-16 output."""
_ESCAPE = re.compile(rb"\\(?:[nrt\n]|u0026)")
# Each replacement is as long as its escape, so offsets stay as they are.
_UNESCAPED = {b"\\n": b" \n", b"\\r": b"  ", b"\\t": b"  ", b"\\\n": b"  ", b"\\u0026": b"     &"}
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Span(NamedTuple):
    """A secret's place, in offsets into a str. `kind` matches [a-z0-9_-]+."""

    start: int
    end: int
    kind: str


def merge(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans and join those that overlap. The one that starts first names the kind."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged


def mask(text: str, spans: Iterable[Span]) -> str:
    """The text with each span replaced by "[REDACTED:kind]"."""
    pieces = []
    position = 0
    for start, end, kind in merge(spans):
        pieces += [text[position:start], f"[REDACTED:{kind}]"]
        position = end
    return "".join([*pieces, text[position:]])


def blank_masks(text: str) -> str:
    """Each mask as asterisks, so that its kind is not read as a secret's name."""
    return MASK.sub(lambda mask: "*" * len(mask[0]), text) if _OPENING in text else text


def outside_masks(text: str, spans: Iterable[Span]) -> list[Span]:
    """What is left of the spans when the text's masks are cut out of them."""
    if _OPENING not in text:
        return list(spans)
    masks = [mask.span() for mask in MASK.finditer(text)]
    pieces = []
    for start, end, kind in spans:
        index = bisect_right(masks, start, key=lambda mask: mask[1])
        while index < len(masks) and masks[index][0] < end:
            pieces.append(Span(start, masks[index][0], kind))
            start = masks[index][1]
            index += 1
        pieces.append(Span(start, end, kind))
    return [piece for piece in pieces if piece.start < piece.end]


def before_masking(masked: list[Span], spans: Iterable[Span]) -> list[Span]:
    """Spans found between the masks of `mask(text, masked)`, as spans of the text."""
    ends, shifts = [], [0]
    for start, end, kind in masked:
        shifts.append(shifts[-1] + end - start - len(f"{_OPENING}{kind}]"))
        ends.append(end - shifts[-1])
    moved = []
    for start, end, kind in spans:
        shift = shifts[bisect_right(ends, start)]
        moved.append(Span(start + shift, end + shift, kind))
    return moved


def without_colour(text: str) -> str:
    if "\x1b" in text or ("\\" in text and "\\u001" in text):
        return COLOUR.sub("", text)
    return text


def visible_form(text: str) -> str | None:
    """None unless the text hides more than colour codes, which every scan sees through."""
    if "\0" in text or "\b" in text or ("\x1b" in text and "\x1b" in COLOUR.sub("", text)):
        return INVISIBLE.sub("", text)
    return None


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def unescape(data: bytes) -> bytes:
    """With JSON's escaped whitespace made real, and a shell's continued lines joined."""
    return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], data) if b"\\" in data else data


def to_characters(data: bytes, spans: Iterable[Span]) -> list[Span]:
    """Sorted, disjoint spans of UTF-8 bytes as spans of the str that they encode."""
    converted = []
    position = characters = 0
    for start, end, kind in spans:
        first = characters + len(data[position:start].translate(None, _CONTINUATION_BYTES))
        characters = first + len(data[start:end].translate(None, _CONTINUATION_BYTES))
        position = end
        converted.append(Span(first, characters, kind))
    return converted


def with_colour(text: str, spans: Sequence[Span], codes: re.Pattern[str] = COLOUR) -> list[Span]:
    """Spans of the text without its `codes`, as spans of the text."""
    if not spans:
        return []
    places, removed = [], [0]
    for code in codes.finditer(text):
        places.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    return [
        Span(
            start + removed[bisect_right(places, start)],
            end + removed[bisect_left(places, end)],
            kind,
        )
        for start, end, kind in spans
    ]
