"""A turn that is told again must not lose what the archive already holds of it."""

from msgspec.structs import replace

from memspace.node.archive.blobs import Body, pack_body, unpack_body
from memspace.node.archive.preparing import PreparedTurn, scan
from memspace.node.sources.kit.pieces import join
from memspace.origin.record import Part, status_of
from memspace.privacy.redactor import Redactor

EXCLUDED = Part("context", "[excluded]")
"""Stands in for an excluded command, and for its output."""
_SHORTEST_PREVIEW = 1000


def says_less(body: bytes, than: bytes, *, in_a_fork: bool = False) -> bool:
    """Across a fork, what the tool injected does not count: each side has its own."""
    ignored = "context" if in_a_fork else None
    new, old = (
        sum(len(part.text) for part in unpack_body(each).parts if part.kind != ignored)
        for each in (body, than)
    )
    return new < old


def revised(
    stored: bytes, turn: PreparedTurn, may_lack_parts: bool, redactor: Redactor
) -> PreparedTurn:
    told, old = unpack_body(turn.body), unpack_body(stored)
    new = _without_later_cuts(old, told)
    if may_lack_parts:
        new = _with_lost_parts(old, new)
    if new == told:
        return turn
    redacted, status = scan(new, redactor), status_of(new.parts)
    return replace(turn, body=pack_body(new), redacted=redacted, status=status)


def _without_later_cuts(old: Body, new: Body) -> Body:
    """Only `forget` takes back what was archived: no exclusion, and no side file that is gone."""
    if new.pieces is None:
        parts = [
            before if _is_cut_from(before, part) else part
            for before, part in zip(old.parts, new.parts, strict=False)
        ]
        return replace(new, parts=parts + new.parts[len(parts) :])
    stored = zip(old.pieces or (), old.parts, strict=False)
    commands = {piece.id for piece, part in stored if part.kind == "command"}
    told = zip(new.pieces, new.parts, strict=False)
    kept = [(piece, part) for piece, part in told if part != EXCLUDED or piece.id not in commands]
    return replace(new, pieces=[piece for piece, _ in kept], parts=[part for _, part in kept])


def _is_cut_from(whole: Part, part: Part) -> bool:
    if part == EXCLUDED:
        return whole.kind in ("command", "output")
    is_preview = part.kind == whole.kind and _SHORTEST_PREVIEW <= len(part.text) < len(whole.text)
    return (
        is_preview and part.kind in ("output", "tool_result") and whole.text.startswith(part.text)
    )


def _with_lost_parts(old: Body, new: Body) -> Body:
    if new.pieces is None:
        return replace(new, parts=_union(old.parts, new.parts))
    told = (zip(body.pieces or (), body.parts, strict=False) for body in (old, new))
    pieces, parts = join(pair for pairs in told for pair in pairs)
    return replace(new, parts=parts, pieces=pieces)


def _union(old: list[Part], new: list[Part]) -> list[Part]:
    """The old parts in their places, each updated if a new one continues it, then the rest."""
    rest = list(new)
    parts = []
    for part in old:
        heirs = (n for n in rest if n.kind == part.kind and n.text.startswith(part.text))
        heir = next(heirs, None)
        if heir is not None:
            rest.remove(heir)
        unsettled = heir is not None and heir.status == "unknown" and heir.text == part.text
        parts.append(part if heir is None or unsettled else heir)
    return parts + rest
