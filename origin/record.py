"""What is remembered: records, their parts, and the sessions they belong to."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from memspace.origin.ref import Ref

Status = Literal["success", "failure", "unknown"]
PartKind = Literal[
    "prompt",
    "reply",
    "thinking",
    "command",
    "output",
    "tool_call",
    "tool_result",
    "edit",
    "summary",
    "context",
    "unknown",
]

DOCUMENT, NOTE = "doc", "note"
"""The sources of the records that are no tool's history."""
SHELLS = ("terminal", "atuin", "bash", "zsh", "fish", "nushell", "powershell")
"""The sources of commands that a person typed."""

NoteKind = Literal["instruction", "fact", "task", "summary"]
Author = Literal["person", "agent"]


class Part(Struct, omit_defaults=True, gc=False):
    """One typed piece of a record. An output or tool result directly follows its call."""

    kind: PartKind
    text: str
    tool: str | None = None
    path: str | None = None
    """The edited file, relative to the workspace where it lies in it."""
    status: Status | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    first_line: int | None = None
    """For a chunk of a document: where in the file at `path` it starts and ends."""
    last_line: int | None = None
    recalled: bool = False
    """A call to memspace or its result, which may quote a third device."""


class NoteFacts(Struct, kw_only=True):
    """What makes a record a revision of a note. With no parts, it is a tombstone."""

    key: str
    kind: NoteKind
    author: Author
    created: datetime


class Record(Struct, kw_only=True):
    """One terminal command or one agent turn."""

    ref: Ref
    identity: str
    """A hash of the tool's own key: equal on every device that holds this record."""
    source: str
    session_id: str
    session_title: str | None = None
    """The tool's own title for the session, on its first record."""
    parent: str | None = None
    """For a subagent's record, the key of the session that started it."""
    fork_of: str | None = None
    """For a fork's record, the key of the session whose turns it began with."""
    also_in: list[str] = []
    """The other workspaces that it worked or edited in."""
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    time: datetime | None = None
    ended: datetime | None = None
    title: str = ""
    status: Status = "unknown"
    abandoned: bool = False
    secrets: int = 0
    """How many spans of this record are masked in its redacted view."""
    note: NoteFacts | None = None
    parts: list[Part] = []


class SessionSummary(Struct, kw_only=True):
    ref: Ref
    source: str
    session_id: str
    title: str
    parent: str | None = None
    started: datetime | None = None
    ended: datetime | None = None
    records: int = 0
    failures: int = 0
    secrets: int = 0


def status_of(parts: Iterable[Part]) -> Status:
    """A turn fails when one of its commands or tools failed."""
    status: Status = "unknown"
    for part in parts:
        if part.status == "failure":
            return "failure"
        if part.status == "success" or part.kind == "reply":
            status = "success"
    return status
