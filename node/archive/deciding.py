"""What becomes of a turn that a source tells. It is pure: the writer looks up, and applies.

A turn that is told again must not lose what the archive already holds of it.
"""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from memspace.node.access.exclusions import EXCLUDED
from memspace.node.archive.aligning import in_stored_order, is_cut_from, union
from memspace.node.archive.blobs import Body, pack_body, unpack_body
from memspace.node.archive.preparing import PreparedTurn, scan
from memspace.node.sources.pieces import join
from memspace.origin.record import status_of
from memspace.privacy.redactor import Redactor


class StoredTurn(NamedTuple):
    id: int
    identity: str
    """Not the turn's own, if this is a poorer source's record of the same command."""
    session: str
    number: int
    workspace: str
    copied: bool
    ended: int | None
    body: bytes
    from_v1: bool = False
    """Its parts were numbered by a parser that left some out."""


class Facts(NamedTuple):
    session: str
    """The key of the one that it is told in."""
    workspace: str = ""
    covered: bool = False
    """A richer source has told of the same command or session."""
    forgotten: bool = False
    before_forgetting: bool = False
    """Something newer was erased with its session or its folder."""
    partial: bool = False
    """Its file may have lost parts."""
    stored_in_fork: bool = False
    """The stored turn's session descends from this one."""
    billed: frozenset[str] = frozenset()
    """The stored turn's model calls."""


class Add(NamedTuple):
    pass


class Revise(NamedTuple):
    """In the session that holds it."""

    copied: bool
    may_lack_parts: bool = False
    keeps_end: bool = False


class Move(NamedTuple):
    """To the session that it came from. Its old ref goes on naming it."""

    revision: Revise


class Skip(NamedTuple):
    reason: Literal["covered", "forgotten", "a fork's copy"]


def decide(
    turn: PreparedTurn, stored: StoredTurn | None, facts: Facts
) -> Add | Revise | Move | Skip:
    if facts.covered:
        return Skip("covered")
    if facts.forgotten or (facts.before_forgetting and stored is None):
        return Skip("forgotten")
    if stored is None:
        return Add()
    if stored.identity != turn.identity:
        return Move(Revise(turn.copied))
    elsewhere = stored.session != facts.session
    if elsewhere and (stored.copied > turn.copied or facts.stored_in_fork):
        return Move(_revision(turn, stored, facts.partial))
    if not elsewhere and turn.copied <= stored.copied:
        return _revision(turn, stored, facts.partial)
    if _finishes(turn, stored, facts):
        return _revision(replace(turn, copied=stored.copied), stored, partial=True)
    return Skip("a fork's copy")


def is_stale_copy(turn: PreparedTurn, stored: StoredTurn) -> bool:
    return not turn.in_pieces and stored.body != turn.body and says_less(turn.body, stored.body)


def _revision(turn: PreparedTurn, stored: StoredTurn, partial: bool) -> Revise:
    if stored.copied != turn.copied:  # a copy may bear its fork's time
        poorer = says_less(turn.body, stored.body, in_a_fork=True)
        return Revise(turn.copied, turn.in_pieces or poorer)
    older = (turn.ended or 0) < (stored.ended or 0)  # such as a backup of its file
    return Revise(turn.copied, turn.in_pieces or partial or turn.copied or older, older)


def _finishes(copy: PreparedTurn, stored: StoredTurn, facts: Facts) -> bool:
    """Whether a fork has answered what its parent had left unfinished."""
    calls = {call[0] for call in copy.usage if any(call[3:])}
    if not calls or not facts.billed <= calls or stored.workspace != facts.workspace:
        return False
    return facts.billed < calls or says_less(stored.body, copy.body, in_a_fork=True)


def says_less(body: bytes, than: bytes, *, in_a_fork: bool = False) -> bool:
    """Across a fork, what the tool injected does not count: each side has its own."""
    ignored = "context" if in_a_fork else None
    new, old = (
        sum(len(part.text) for part in unpack_body(each).parts if part.kind != ignored)
        for each in (body, than)
    )
    return new < old


def revised(
    turn: PreparedTurn, stored: StoredTurn, how: Revise, redactor: Redactor
) -> PreparedTurn:
    """The turn as it is to be stored."""
    turn = replace(turn, copied=how.copied, ended=stored.ended if how.keeps_end else turn.ended)
    if turn.body == stored.body or turn.identity != stored.identity:
        return turn
    told, old = unpack_body(turn.body), unpack_body(stored.body)
    new = told
    if stored.from_v1 and told.pieces is None:
        new = replace(
            told, parts=in_stored_order(old.parts, told.parts, turn.ended != stored.ended)
        )
    new = _without_later_cuts(old, new)
    if how.may_lack_parts:
        new = _with_lost_parts(old, new)
    if new == told:
        return turn
    redacted, status = scan(new, redactor), status_of(new.parts)
    return replace(turn, body=pack_body(new), redacted=redacted, status=status)


def _without_later_cuts(old: Body, new: Body) -> Body:
    """Only `forget` takes back what was archived: no exclusion, and no side file that is gone."""
    if new.pieces is None:
        parts = [
            before if is_cut_from(before, part) else part
            for before, part in zip(old.parts, new.parts, strict=False)
        ]
        return replace(new, parts=parts + new.parts[len(parts) :])
    stored = zip(old.pieces or (), old.parts, strict=False)
    commands = {piece.id for piece, part in stored if part.kind == "command"}
    told = zip(new.pieces, new.parts, strict=False)
    kept = [(piece, part) for piece, part in told if part != EXCLUDED or piece.id not in commands]
    return replace(new, pieces=[piece for piece, _ in kept], parts=[part for _, part in kept])


def _with_lost_parts(old: Body, new: Body) -> Body:
    if new.pieces is None:
        return replace(new, parts=union(old.parts, new.parts))
    told = (zip(body.pieces or (), body.parts, strict=False) for body in (old, new))
    pieces, parts = join(pair for pairs in told for pair in pairs)
    return replace(new, parts=parts, pieces=pieces)
