"""Notes, and which of several devices' words on a key stands."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import asdict

from memspace.origin.record import Author, NoteKind
from memspace.origin.ref import Ref
from memspace.origin.times import horizon

SOURCE = "note"
GLOBAL = "global"
"""The project of a note that is for every project."""


def is_masked(key: str) -> bool:
    """A redaction rule may be newer than a note."""
    return "[REDACTED:" in key


class Note(Struct, kw_only=True):
    """One revision. Its ref's device and its `author` say who wrote it."""

    ref: Ref
    project: str
    key: str
    text: str
    kind: NoteKind
    author: Author
    created: datetime
    updated: datetime
    forgotten: bool = False
    superseded: bool = False
    """By a later revision in its own workspace."""

    @property
    def subject(self) -> tuple[str, str, str]:
        """What the revisions of one note share. One mask may stand for several keys."""
        return self.project, self.key, self.ref.session if is_masked(self.key) else ""

    @property
    def writer(self) -> str:
        return f"{'an agent' if self.author == 'agent' else 'you'} on {self.ref.device}"


class StandingNote(Note, kw_only=True):
    disputes: list[Note] = []
    """Newer words that were not allowed to displace it, since a person saved it."""


def date_after(revisions: Iterable[Note], earliest: datetime) -> datetime:
    """For a new revision. The newest stands, so no clock may put it before one that it replaces."""
    time = max([earliest, *(note.updated + timedelta(milliseconds=1) for note in revisions)])
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def settle(revisions: Iterable[Note], here: str) -> list[StandingNote]:
    """What stands for each key, tombstones included, the latest first."""
    by_key: dict[tuple[str, str, str], list[Note]] = defaultdict(list)
    for note in revisions:
        if not note.superseded:
            by_key[note.subject].append(note)
    standing = [_settle_key(notes, here) for notes in by_key.values()]
    return sorted(
        standing, key=lambda note: (note.updated <= horizon(), note.updated), reverse=True
    )


def _settle_key(notes: list[Note], here: str) -> StandingNote:
    """The newest wins, except over what a person saved here, or on the same device as an agent."""
    notes.sort(key=lambda note: (note.updated, str(note.ref)), reverse=True)
    saved = {n.ref.device: n for n in reversed(notes) if n.author == "person" and not n.forgotten}
    winner = saved.get(here) or saved.get(notes[0].ref.device) or notes[0]
    newer = notes[: notes.index(winner)]
    disputes = [note for note in newer if note.forgotten or note.text != winner.text]
    return StandingNote(**asdict(winner), disputes=disputes)
