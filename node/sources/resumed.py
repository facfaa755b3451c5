"""Recognises what `memspace resume` wrote, which is archived already and may be another device's.

A session that it began is stored without that text. Its first turn gets a link to the turn that it
goes on from, so that it can be resumed in its turn, on any device.
"""

import re

from msgspec import Struct

from memspace.node.sources.events import Session, Turn
from memspace.node.sources.pieces import Piece
from memspace.origin.record import Part
from memspace.origin.ref import SESSION_KEY, SOURCE, Ref

COPY_KEY = "memspace"
"""On each line that is written for Claude Code."""
COPY_ID = re.compile(r"(?:msg|call)_memspace_")
"""Begins the id of each item that is written for Codex. A fork keeps no other mark."""
ID_END = "3e35bace"
"""Ends each new session's UUID, which outlasts a compaction."""
ORIGINATOR = "memspace"
"""Of a session that is written for Codex. Its forks inherit that, and theirs."""
BRIEF_NAME = "memspace-hand-off.md"

_PLACE = rf"{SOURCE}/{SESSION_KEY}/[0-9]{{1,9}}"
_OPENING = re.compile(rf"memspace resume: this session goes on from ({_PLACE})\.")
_LINK = "resume"
_LEFT_OUT = "[the hand-off brief]"


def opening(last: Ref) -> str:
    """Without the origin, whose name is no business of those who read the new session."""
    return f"memspace resume: this session goes on from {last.on('')}."


def continued_in(text: str) -> str | None:
    found = _OPENING.match(text.lstrip())
    return found[1] if found else None


def link_in(part: Part) -> Ref | None:
    is_link = part.kind == "tool_call" and part.tool == _LINK and re.fullmatch(_PLACE, part.text)
    return Ref.parse(part.text) if is_link else None


class Resumed(Struct, array_like=True):
    """A session that goes on from another."""

    place: str | None = None
    """Not known in a file that begins after the copied turns, as a fork's or a rewind's may."""
    first_turn: str | None = None
    """The key of the turn that has the link."""


def note_session(session: Session, sessions: dict[str, Resumed]) -> None:
    is_named = any((id_ or "").endswith(ID_END) for id_ in (session.id, session.fork_of))
    if session.continues or session.is_resumed or is_named:
        resumed = sessions.setdefault(session.id, Resumed())
        resumed.place = resumed.place or session.continues


def take_out_copies(turn: Turn, sessions: dict[str, Resumed]) -> None:
    """`sessions` holds those of the turn's file that are known to be resumed, and is added to."""
    for part in turn.parts:
        if part.kind in ("prompt", "context") and (place := continued_in(part.text)):
            resumed_from = sessions.setdefault(turn.session_id, Resumed())
            resumed_from.place = resumed_from.place or place
            part.kind, part.text = "context", _LEFT_OUT
    resumed = sessions.get(turn.session_id)
    if resumed is None and not (turn.copied and sessions):
        return
    reads_brief = False
    for part in turn.parts:
        if part.kind in ("output", "tool_result"):
            if reads_brief or _OPENING.search(part.text):
                part.text = _LEFT_OUT
            continue
        reads_brief = BRIEF_NAME in part.text
        if part.kind == "context" and _OPENING.search(part.text):  # a file that the prompt named
            part.text = _LEFT_OUT
        elif part.kind == "summary":  # a compaction retells the copied turns
            part.kind = "context"
    if resumed and resumed.place and not turn.copied and resumed.first_turn in (None, turn.key):
        resumed.first_turn = turn.key
        turn.parts.append(Part("tool_call", resumed.place, tool=_LINK))
        if turn.pieces:
            turn.pieces.append(Piece(_LINK, turn.pieces[-1].order))
