"""What a device is asked to recall, beyond search hits, and what it says."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from memspace.origin.query import Query
from memspace.origin.record import Status
from memspace.origin.ref import Ref


class Step(Struct, kw_only=True):
    """A command that was run, or an edit that was made."""

    ref: Ref
    time: datetime | None = None
    """When its record began."""
    kind: Literal["command", "edit"]
    text: str
    """The command, or the start of the edit."""
    path: str | None = None
    status: Status = "unknown"


class Decision(Struct, kw_only=True):
    ref: Ref
    time: datetime | None = None
    text: str
    """The sentence, as it was typed."""
    marker: str
    """The name of the commitment marker that it matched."""
    chosen: str | None = None
    rejected: str | None = None
    ban: bool = False
    edits: list[Step] = []
    """Those that followed it and succeeded: the first of each file."""
    question: str | None = None
    """The agent's, if the text is an answer that says too little without it."""
    by_agent: bool = False
    """An agent recorded it, and no person typed it."""
    sentence: int = 0
    """Its place in its message, from 1; 0 if not known."""


class Change(Struct, kw_only=True):
    """A turn that edited a file, or made a commit."""

    ref: Ref
    time: datetime | None = None
    session_id: str
    asked: str = ""
    edits: list[Step] = []
    decisions: list[Decision] = []
    """Those that these edits are bound to."""
    reason: str = ""
    """What the agent said of it, in its own words."""
    lines: list[int] = []
    """The places of those of a trace's lines that it wrote."""
    commits: list["MadeCommit"] = []
    """Those of a trace's commits that it may have made."""
    evidence: str = ""
    """Why it is taken for the source of a line or a commit. The asker works it out."""


class MadeCommit(Struct, kw_only=True):
    commit: int
    """Its place in the trace."""
    by: Literal["hash", "subject_and_time", "subject", "time"]
    step: Step


class KnownCommit(Struct, frozen=True, kw_only=True):
    hash: str
    """Its start."""
    subject: str = ""
    authored: datetime | None = None
    committed: datetime | None = None


class Trace(Struct, frozen=True, kw_only=True):
    """What some lines or a commit are known by, also after their hashes have changed."""

    commits: tuple[KnownCommit, ...] = ()
    paths: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    """The `line_mark` of each, so that no code is sent."""
    asked: int = 0
    """So many of the first lines are asked about. The others stand near them."""
    until: datetime | None = None
    """When the last of them had been written."""


class Failure(Struct, frozen=True, kw_only=True):
    """What a failure is known by. Either may be empty."""

    command: str = ""
    error: tuple[str, ...] = ()
    """The lines of its output that tell it from others."""


class Fix(Struct, kw_only=True):
    project: str
    match: Literal["error", "command"]
    """`command` when only that could be compared, since one of the two had no output."""
    failed: Step
    error: str = ""
    steps: list[Step] = []
    abridged: bool = False
    """Whether there were more steps than these."""
    passed: Step
    explanation: str = ""
    """What the agent said of the cause, in its own words."""
    at_error: Ref | None = None
    """The step that changed the very line which the error names."""


class RecallQuery(Struct, frozen=True, kw_only=True):
    """Each field asks for one part of a `RecallReply`."""

    notes: bool = False
    note_history: str | None = None
    """A key, whose superseded revisions are wanted too."""
    recent: bool = False
    """The latest prompts and decisions, and a recap of the last session."""
    without_sessions: tuple[str, ...] = ()
    decisions: bool = False
    """Those that hold a word of the query's text, with their edits unless its kinds lack those."""
    edited: tuple[str, ...] = ()
    """The names of one file or folder, whose changes are wanted."""
    failure: Failure | None = None
    """One whose fixes are wanted."""
    trace: Trace | None = None
    """Lines or a commit, whose changes are wanted."""
    query: Query | None = None
    """The sources, times and limit of those four, and of the next."""
    fixed: bool = False
    """The latest fixes, of whatever failed."""


class Quote(Struct, kw_only=True):
    ref: Ref
    time: datetime | None = None
    text: str


class Recap(Struct, kw_only=True):
    """A session, summed up mechanically."""

    ref: Ref
    time: datetime | None = None
    asked: str = ""
    """The first request, and on a second line the last."""
    edited: list[str] = []
    """If there are others, a last entry says so."""
    failed: list[str] = []
    """Commands that failed, and later succeeded."""
    left_open: list[str] = []
    """Commands whose last run failed, and a last prompt or question that got no reply."""
