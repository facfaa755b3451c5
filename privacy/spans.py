"""Where secrets lie in a text, how they are covered, and the masks that it already holds."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

REPEAT = "repeated-secret"
"""The kind of a mask that no rule made, over a value that a rule found elsewhere."""

_OPENING = "[REDACTED:"
MASK = re.compile(r"\[REDACTED:([a-z0-9_-]{1,64})\]")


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
