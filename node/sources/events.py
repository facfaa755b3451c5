"""What a source tells the archive. Saying anything twice is harmless."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from memspace.node.sources.pieces import Piece
from memspace.origin.record import NoteFacts, Part

_Tokens = Annotated[int, Meta(gt=-(2**53), lt=2**53)]  # so that SQLite can hold and add them


class Session(Struct, kw_only=True):
    """Facts about a session, said before its first turn. Later ones add to earlier ones."""

    id: str
    cwd: str | None = None
    """The directory it started in, which decides its workspace."""
    title: str | None = None
    parent_id: str | None = None
    """For a subagent, the session that started it."""
    fork_of: str | None = None
    continues: str | None = None
    """For one that `memspace resume` rebuilt, the ref of the turn that it goes on from."""
    is_resumed: bool = False
    """It descends from such a one, though its file may hold none of the rebuilt turns."""
    remote: str | None = None
    """The git remote, where the tool recorded one."""
    repository: str | None = None
    """The main checkout of the repository that `cwd` lay in, where the tool recorded it."""


class ModelCall(Struct, kw_only=True, gc=False):
    """The tokens of one call. `input` leaves out cached tokens; `output` includes reasoning."""

    id: str
    """Unique within its turn."""
    model: str | None = None
    time: datetime | None = None
    input: _Tokens = 0
    output: _Tokens = 0
    cache_read: _Tokens = 0
    cache_write: _Tokens = 0


class Turn(Struct, kw_only=True):
    """A record as its tool wrote it. A later turn with the same key replaces it."""

    session_id: str
    key: str
    """Unique within the source, the same in a fork's copy, and never derived from a secret."""
    parts: list[Part]
    time: datetime | None = None
    ended: datetime | None = None
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    places: list[str] = []
    """Other absolute directories and files that it worked in or read. Edits need no mention."""
    shell: str | None = None
    """Turns of one shell share its variables. By default, a session is one."""
    commands_behind: dict[int, set[str]] = {}
    """By a part's position, the commands and scripts that it may hold or show the output of."""
    calls: list[ModelCall] = []
    note: NoteFacts | None = None
    copied: bool = False
    """A fork's copy of a turn of `session_id`, stored only until the original is seen."""
    pieces: list[Piece] | None = None
    """One for each part, if these add to what was told under this key instead of replacing it."""
    secondhand: bool = False
    """Not stored if another source has a session of the same id, or may tell of the command."""
    known_by_time: bool = False
    """A fork's copy of it gets another key, and keeps only the time."""
    position: int | None = None
    """Its place in the last `HistoryFile`, which then stands in for the key."""
    lines: list[tuple[int, int]] = []
    """The digest and time of each command that a shell's history may hold in its place. Without
    parts, the turn serves only to keep those out."""


class HistoryFile(Struct):
    """All that a shell's history file holds now, from which the archive tells what is new."""

    path: str
    saved: int
    """When the file was last written. Times here are milliseconds since 1970."""
    rules: str
    """The version of the rules that redacted the commands before they were digested."""
    digests: Sequence[int]
    times: Sequence[int]
    """0 for an entry that has none."""
    told: Sequence[int]
    """The positions whose turns follow. The others were told before."""


class Rewound(Struct):
    """Turns, already told, that the person undid (or returned to, if not `abandoned`)."""

    keys: list[str]
    abandoned: bool = True
    session_id: str | None = None
    """If set, turns of other sessions are spared: undoing a copy does not undo its original."""


class Skipped(Struct):
    """Something not understood. The reason is shown in `status`, so it holds no content."""

    reason: str
    count: int = 1


class Rewritten(Struct):
    """The file no longer holds what was read before, so its turns may have lost parts."""


class Bookmark(Struct):
    """Opaque state that the next read of this file gets back."""

    value: bytes
    unread: int = 0
    """At most so many bytes follow. Told midway, it lets a killed sync go on from there."""


class Consumed(Struct):
    """Files of memspace's own, to be deleted once all that was told so far is safely stored."""

    paths: list[str]


Event = Session | Turn | HistoryFile | Rewound | Skipped | Rewritten | Bookmark | Consumed
