"""A Reach reads all the origins of one device: the local archive, or a mount of a peer."""

from datetime import datetime
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from memspace.origin.answer import Hit
from memspace.origin.errors import Cause
from memspace.origin.notes import Note
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.query import Fetch, Query, Selection
from memspace.origin.recall import Change, Decision, Fix, Quote, RecallQuery, Recap
from memspace.origin.record import Record, SessionSummary

SLOT_MINUTES = 15
"""Every time zone's day starts on a multiple of this."""
CONTEXT_SIZES = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""Providers charge more for a call whose input is over one of these."""

Count = Annotated[int, Meta(ge=0, le=2**56)]


class Spending(Struct, kw_only=True):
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


class Listing(Reply, kw_only=True):
    workspaces: list[Workspace] = []


class Term(Struct, kw_only=True):
    text: str
    weight: float = 1.0
    records: int = 0
    """How many records in scope hold it."""
    sessions: int | None = None
    """How many sessions do, unless it is too common to count."""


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
    similarity: float | None = None
    session_similarity: float | None = None
    session_records: int = 0
    session_frequencies: list[int] = []
    """For each term, how many records of its session hold it."""


class SearchReply(Reply, kw_only=True):
    statistics: Statistics
    candidates: list[Candidate] = []


class SessionList(Reply, kw_only=True):
    sessions: list[SessionSummary] = []


class UsageReply(Reply, kw_only=True):
    spending: list[Spending] = []


class RecallReply(Reply, kw_only=True):
    notes: list[Note] = []
    prompts: list[Quote] = []
    recap: Recap | None = None
    decisions: list[Decision] = []
    changes: list[Change] = []
    fixes: list[Fix] = []


class Page(Reply, kw_only=True):
    """No session means not here, or not granted: the two look alike."""

    session: SessionSummary | None = None
    records: list[Record] = []


class Reach(Protocol):
    """Each call ends by `deadline` (on `time.monotonic`), or raises Unreachable or Refused."""

    @property
    def device(self) -> str: ...

    @property
    def kind(self) -> OriginKind: ...

    def known(self) -> list[Workspace]:
        """The workspaces as last seen, without asking anyone."""

    def workspaces(self, deadline: float) -> Listing: ...

    def search(self, query: Query, selection: Selection, deadline: float) -> SearchReply: ...

    def sessions(self, query: Query, selection: Selection, deadline: float) -> SessionList:
        """The latest sessions that pass the query's source, status and time filters."""

    def usage(self, query: Query, selection: Selection, deadline: float) -> UsageReply:
        """Token totals that pass the query's source and time filters."""

    def recall(
        self, inquiry: RecallQuery, selection: Selection, deadline: float
    ) -> RecallReply: ...

    def fetch(self, request: Fetch, deadline: float) -> Page:
        """A long page may take longer than the deadline, once it has begun to arrive."""
