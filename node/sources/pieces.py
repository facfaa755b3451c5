"""Joins a turn that is told a few parts at a time, in any order and any number of times."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from memspace.origin.record import Part

_RESULTS = ("output", "tool_result")
_CERTAINTY = (None, "unknown", "success", "failure")


class Piece(Struct, array_like=True, gc=False):
    """Says which part of its turn a part is."""

    id: str
    """Shared by every telling of one thing, and by a call and its result."""
    order: int
    echo: bool = False
    """Left out if another piece says the same."""


def join(told: Iterable[tuple[Piece, Part]]) -> tuple[list[Piece], list[Part]]:
    """The fullest telling of each thing, in order."""
    tellings: dict[str, list[tuple[Piece, Part]]] = defaultdict(list)
    for piece, part in told:
        tellings[piece.id].append((piece, part))
    joined: list[tuple[Piece, Part]] = []
    for group in tellings.values():
        first = min((piece for piece, _ in group), key=lambda piece: piece.order)
        joined += [(first, part) for part in _fullest([part for _, part in group])]
    said = {(part.kind, part.text) for piece, part in joined if not piece.echo}
    kept = [(i, part) for i, part in joined if not (i.echo and (part.kind, part.text) in said)]
    kept.sort(key=lambda pair: (pair[0].order, pair[0].id))
    return [piece for piece, _ in kept], [part for _, part in kept]


def _fullest(parts: list[Part]) -> list[Part]:
    results = [part for part in parts if part.kind in _RESULTS]
    heads = [part for part in parts if part.kind not in _RESULTS]
    if not heads:
        return [max(results, key=_fullness)]
    head = max(heads, key=_fullness)
    if head.kind == "context":  # such as an excluded command, whose output stays out with it
        return [head]
    verdict = max(heads, key=lambda p: (_CERTAINTY.index(p.status), p.exit_code is not None))
    head = replace(
        head,
        status=verdict.status,
        exit_code=verdict.exit_code,
        duration_ms=max((part.duration_ms or 0) for part in heads) or None,
        recalled=any(part.recalled for part in parts),
    )
    if not results:
        return [head]
    text = max(results, key=_fullness).text
    if head.kind == "command":
        return [head, Part("output", text, recalled=head.recalled)]
    return [head, Part("tool_result", text, tool=head.tool, recalled=head.recalled)]


def _fullness(part: Part) -> tuple[bool, bool, int, str, str]:
    kind, text = part.kind, part.text
    return kind == "context", kind != "tool_call", len(text), text, part.tool or ""
