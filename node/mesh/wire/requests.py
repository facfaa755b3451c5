"""Which method answers each request, and the messages that the vocabulary has no type for."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from memspace.node.mesh.devices.statements import Signed
from memspace.origin import reach
from memspace.origin.record import Record
from memspace.origin.ref import Ref

QUESTIONS: dict[type, tuple[str, type[reach.Reply]]] = {
    reach.ListRequest: ("ListWorkspaces", reach.Listing),
    reach.Search: ("Search", reach.SearchReply),
    reach.ListSessions: ("ListSessions", reach.SessionList),
    reach.Usage: ("Usage", reach.UsageReply),
    reach.ListCommands: ("ListCommands", reach.CommandList),
    reach.Activity: ("Activity", reach.ActivityReply),
    reach.Recall: ("Recall", reach.RecallReply),
}
"""The requests that have one reply: each one's method, and the type of that reply."""

MOST_OFFERED = 5000
MOST_TOKENS = 10**12

Tokens = Annotated[int, Meta(ge=0, le=MOST_TOKENS)]
Counter = Annotated[int, Meta(ge=0, le=2**62)]


class PeekReply(Struct):
    digest: str | None = None
    roster: str | None = None
    disk: str | None = None
    run: str | None = None


class RosterStep(Struct, kw_only=True):
    held: list[str] = []
    statements: list[Signed] = []
    answers: bool = False
    is_mine: bool = False


class Place(Struct, frozen=True):
    workspace: str
    cursor: str


class ChangesRequest(Struct, kw_only=True):
    places: list[Place] = []
    offer_only: bool = False
    summary: str | None = None


class CopiedWorkspace(Struct, kw_only=True):
    """A workspace that may be copied, and what must leave the copy of it."""

    workspace: str
    name: str
    project: str
    expires: datetime | None = None
    afresh: bool = False
    erased: list[str] = []
    keep: bool = False
    cursor: str


class Offer(Struct, kw_only=True):
    terms: str | None = None
    loans: Annotated[list[CopiedWorkspace], Meta(max_length=MOST_OFFERED)] = []
    more: bool = False
    day: datetime | None = None
    partial: bool = False
    summary: str | None = None
    counter_before: Counter = 0
    counter_after: Counter = 0


class ModelCall(Struct):
    call: str
    model: str | None = None
    time: datetime | None = None
    input: Tokens = 0
    output: Tokens = 0
    cache_read: Tokens = 0
    cache_write: Tokens = 0


class RecordExtras(Struct, kw_only=True):
    record: str
    touched: list[str] = []
    aliases: list[Ref] = []
    usage: list[ModelCall] = []


class ChangePage(Struct, kw_only=True):
    offer: Offer | None = None
    records: list[Record] = []
    annexes: list[RecordExtras] = []
    place: Place | None = None
    summary: str | None = None


class Frame(Struct, kw_only=True):
    data: bytes = b""
    device: str | None = None
    slot: str | None = None


class PairStep(Struct, kw_only=True):
    certificate: bytes = b""
    spake: bytes = b""
    proof: bytes = b""
    name: str | None = None
