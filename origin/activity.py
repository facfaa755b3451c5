"""What a device tells of a stretch of time, record by record, so that the asker can join them."""

from datetime import datetime

from msgspec import Struct

from memspace.origin.record import Status
from memspace.origin.ref import Ref


class Committed(Struct, kw_only=True):
    ref: Ref
    time: datetime | None = None
    """When its record began."""
    hash: str | None = None
    """As git printed it, if it did."""
    subject: str = ""


class Work(Struct, kw_only=True):
    """An agent's turn, or a command typed at the prompt."""

    ref: Ref
    identity: str
    project: str
    time: datetime
    parent: str | None = None
    asked: str = ""
    """Empty unless a person asked for something that tells a reader what the turn was for."""
    edited: list[str] = []
    commits: list[Committed] = []
    program: str | None = None
    """Only for a typed command."""
    status: Status = "unknown"


class Failing(Struct, kw_only=True):
    """A command that nothing on its own device has passed or worked on since."""

    ref: Ref
    project: str
    time: datetime
    text: str


class LastWorked(Struct, kw_only=True):
    """When a workspace last saw more than a look, which may be after the time asked about."""

    project: str
    time: datetime
