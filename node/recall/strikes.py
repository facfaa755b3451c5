"""The two notes that correct the decisions: one strikes some out, and one records another.

Both are facts with a key of a set form, so they are shared, copied and backed up as any note is,
and a device that knows no more than notes can read them.
"""

from collections.abc import Iterable
from hashlib import blake2s

from memspace.origin.notes import SOURCE, Note
from memspace.origin.recall import Decision
from memspace.origin.ref import Ref

STRUCK, RECORDED = "struck: ", "decision: "
"""How the keys start."""
_STRIKE = "The user struck this out as no decision. Marks: "


def is_strike(note: Note) -> bool:
    return note.key.startswith(STRUCK) and note.text.startswith(_STRIKE)


def is_recorded(note: Note) -> bool:
    return note.key.startswith(RECORDED) and note.kind == "fact"


def strike_key(ref: Ref) -> str:
    return f"{STRUCK}{ref.on('')}"


def strike_text(marks: Iterable[str]) -> str:
    """Without the decision's words, so that forgetting its record leaves none behind."""
    return _STRIKE + " ".join(sorted(marks))


def standing_strikes(notes: Iterable[Note]) -> list[Note]:
    """Only a person's count, whichever device they were made on."""
    return [n for n in notes if is_strike(n) and n.author == "person" and not n.superseded]


def struck_marks(notes: Iterable[Note]) -> set[str]:
    texts = (note.text.removeprefix(_STRIKE) for note in standing_strikes(notes))
    return {mark for text in texts for mark in text.split()}


def is_struck(decision: Decision, marks: set[str]) -> bool:
    return bool(marks) and (sentence_mark(decision) in marks or message_mark(decision) in marks)


def marks_for(decision: Decision, whole_message: bool) -> set[str]:
    return {sentence_mark(decision), *[message_mark(decision)] * whole_message}


def sentence_mark(decision: Decision) -> str:
    """By its place too. A recorded one stays struck when its words are saved again."""
    if decision.ref.source == SOURCE:
        return _mark(decision.ref.session, " ".join(decision.text.split()))
    return _mark(decision.ref.session, f"{message_mark(decision)} {decision.sentence}")


def message_mark(decision: Decision) -> str:
    """By its place, since the note may be read by a device that may not see the turn.

    The time keeps it off another turn, on a device that numbered the session otherwise.
    """
    ref, time = decision.ref, decision.time
    return _mark(ref.session, f"{ref.number} {ref.part} {time and int(time.timestamp())}")


def _mark(session: str, text: str) -> str:
    return blake2s(f"{session} {text}".encode(errors="replace"), digest_size=4).hexdigest()
