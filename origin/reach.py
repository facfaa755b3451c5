"""A Reach reads all the origins of one device: the local archive, or a mount of a peer."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Generic, Protocol, TypeVar

from msgspec import Meta, Struct

from memspace.origin.activity import Failing, LastWorked, Work
from memspace.origin.answer import Hit
from memspace.origin.commands import Command
from memspace.origin.errors import BadInput, Cause
from memspace.origin.notes import Note
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.query import EVERYTHING, Query, Selection
from memspace.origin.recall import Change, Decision, Fix, Quote, RecallQuery, Recap
from memspace.origin.record import Record, SessionSummary
from memspace.origin.ref import Ref

SLOT_MINUTES = 15
"""Every time zone's day starts on a multiple of this."""
CONTEXT_SIZES = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""Providers charge more for a call whose input is over one of these."""
NO_VECTORS = "no vectors, so only keywords were matched; `memspace embed` on that device makes them"

Count = Annotated[int, Meta(ge=0, le=2**56)]


class Spending(Struct):
    """The sum of a session's calls to one model within one slot of time."""

    project: str
    source: str
    session: str
    model: str | None = None
    time: datetime | None = None
    over: Count = 0
    """The largest of `CONTEXT_SIZES` that each of these calls' input exceeded, else 0."""
    calls: Count = 0
    input: Count = 0
    """Without cached tokens."""
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Reply(Struct, kw_only=True):
    origins: int = 0
    """How many origins were read."""
    note: str | None = None
    """What this reply leaves out, if anything."""
    as_of: datetime | None = None
    """Set by a mount that answered from its offline copy; never taken from the wire."""
    cause: Cause | None = None
    """Set with `as_of`: why the device itself did not answer."""
    terms: str | None = None
    """A digest that changes when something must leave the asker's offline copy."""

    def add_note(self, *notes: str | None) -> None:
        self.note = "; ".join(filter(None, (self.note, *notes))) or None


class Listing(Reply, kw_only=True):
    workspaces: list[Workspace] = []


class Term(Struct, kw_only=True):
    text: str
    weight: float = 1.0
    records: int = 0
    """How many records in scope hold it, in one of `ranking.TELLING`."""
    sessions: int | None = None
    """How many sessions do, unless it is too common to count."""
    word: str = ""
    """As it was typed, if there is anything in `also`."""
    also: list[str] = []
    """The words that were looked for in records that lack it."""
    guessed: bool = False
    """They complete or correct it, and are not known forms of it."""
    expanded_records: int = 0
    """As `records`, with those that hold one of these."""


class Statistics(Struct, kw_only=True):
    """Counted under the asker's scope, so that they tell nothing of other workspaces."""

    records: int = 0
    sessions: int = 0
    field_records: list[int] = []
    """For each of `ranking.FIELDS`, how many records have text in it."""
    field_lengths: list[int] = []
    terms: list[Term] = []
    model: str | None = None
    """What its vectors were made with, if the search was semantic there."""
    vectors: int = 0
    """How many records in scope have one."""
    similarity_sum: float = 0.0
    """Of those records' similarities to the query; with the squares, it puts each on a scale."""
    similarity_squares: float = 0.0


class Candidate(Struct, kw_only=True):
    """A hit with the evidence to score it under every device's statistics."""

    hit: Hit
    identity: str
    lengths: list[int] = []
    """Characters in each field."""
    frequencies: list[int] = []
    """Occurrences of each term in each field, term by term."""
    neighbours: list[int] = []
    """The terms, by position, that the next term follows closely somewhere."""
    together: list[int] = []
    """The terms, by position, that its snippet holds."""
    verbatim: float = 0.0
    """How much of the query stands in it word for word, from 0 to 1."""
    similarity: float | None = None
    session_similarity: float | None = None
    session_records: int = 0
    session_frequencies: list[int] = []
    """For each term, how many records of its session hold it."""
    expanded: list[int] = []
    """The terms, by position, of which it holds only a word of `Term.also`."""


class SearchReply(Reply, kw_only=True):
    statistics: Statistics
    candidates: list[Candidate] = []


class SessionList(Reply, kw_only=True):
    sessions: list[SessionSummary] = []


class UsageReply(Reply, kw_only=True):
    spending: list[Spending] = []


class CommandList(Reply, kw_only=True):
    commands: list[Command] = []
    total: Count = 0
    more: bool = False
    """More match than were counted."""


class ActivityReply(Reply, kw_only=True):
    work: list[Work] = []
    failing: list[Failing] = []
    last_worked: list[LastWorked] = []
    before: datetime | None = None
    """If there was no work in that time: when the latest before it began."""


class RecallReply(Reply, kw_only=True):
    notes: list[Note] = []
    prompts: list[Quote] = []
    recap: Recap | None = None
    decisions: list[Decision] = []
    changes: list[Change] = []
    fixes: list[Fix] = []
    traced: bool = False
    """The trace was understood, as it is not by the first release."""
    expanded: list[Term] = []
    """The terms for which decisions were also looked for by other words."""


class Page(Reply, kw_only=True):
    """No session means not here, or not granted: the two look alike."""

    session: SessionSummary | None = None
    records: list[Record] = []


R = TypeVar("R", bound=Reply)


class Request(Struct, Generic[R], frozen=True, kw_only=True):
    stays_here: bool = False
    """It is from a private workspace, so only this device and its offline copies may answer."""

    @property
    def has_text(self) -> bool:
        """Whether it says anything of what the asker is working on."""
        return False


class ListRequest(Request[Listing], frozen=True):
    pass


class Selective(Request[R], frozen=True, kw_only=True):
    selection: Selection = EVERYTHING


class Search(Selective[SearchReply], frozen=True):
    query: Query

    @property
    def has_text(self) -> bool:
        return self.query.has_text


class ListSessions(Selective[SessionList], frozen=True):
    query: Query
    """Its source, status and time filters count."""


class Usage(Selective[UsageReply], frozen=True):
    query: Query
    """Its source and time filters count."""


class ListCommands(Selective[CommandList], frozen=True):
    """Only its query, its selection and `agents` are ever sent to another device."""

    query: Query
    """Its text is fragments, all of which a command must hold."""
    agents: bool = False
    folder: str | None = None
    projects: tuple[str, ...] = ()
    """What was last run in one of these ranks higher."""
    hurried: bool = False
    """Commands that have not been read yet are not waited for."""

    @property
    def has_text(self) -> bool:
        return self.query.has_text


class Activity(Selective[ActivityReply], frozen=True):
    query: Query
    """Its source and time filters count."""


class Recall(Selective[RecallReply], frozen=True):
    inquiry: RecallQuery

    @property
    def has_text(self) -> bool:
        asked = self.inquiry
        worded = asked.query is not None and asked.query.has_text
        return worded or bool(asked.note_history or asked.edited or asked.failure or asked.trace)


class Fetch(Request[Page], frozen=True, kw_only=True):
    """A session, or one of its records with `context` neighbours on each side.

    A long page may take longer than the deadline, once it has begun to arrive.
    """

    ref: Ref
    context: int = 0
    skip: int = 0
    limit: int | None = None

    def __post_init__(self) -> None:
        if min(self.context, self.skip, self.limit or 0) < 0:
            raise BadInput("Context, skip and limit count records, so they cannot be negative.")


class Reach(Protocol):
    device: str
    kind: OriginKind

    @property
    def known(self) -> Sequence[Workspace]:
        """The workspaces as last listed."""

    def ask(self, request: Request[R], deadline: float) -> R:
        """Ends by `deadline` (on `time.monotonic`), or raises Unreachable or Refused."""
