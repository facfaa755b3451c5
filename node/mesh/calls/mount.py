"""The Reach of a paired device. What it says is checked, and attributed to the key that said it."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from memspace.node.mesh.devices.peers import Peer, Peers
from memspace.node.mesh.wire.requests import ChangePage, ChangesRequest, PeekReply
from memspace.origin import ranking
from memspace.origin.answer import Hit
from memspace.origin.errors import NotAsked, Refused, Unreachable
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import (
    Fetch,
    Listing,
    ListRequest,
    ListSessions,
    Page,
    R,
    Recall,
    RecallReply,
    Reply,
    Request,
    Search,
    SearchReply,
    Selective,
    SessionList,
    Statistics,
    Usage,
    UsageReply,
)
from memspace.origin.record import Record, SessionSummary
from memspace.origin.ref import Ref

if TYPE_CHECKING:
    from memspace.node.mesh.calls.stub import Stub
    from memspace.privacy.redactor import Redactor


_MOST_ORIGINS = 100_000
_SPARE_CANDIDATES = 100
_LONGEST_LINE = 300
_LONGEST_SNIPPET = 4000
_NOT_ASKED = "not asked from a private workspace: name it with --from"
_WITHHELD = "what looks like a secret in the query was not sent"


class Mount:
    kind: OriginKind = "remote"

    def __init__(self, peer: Peer, peers: Peers, connect: Callable[[Peer], "Stub"]) -> None:
        self.device = peer.name
        self.peer = peer
        self._peers = peers
        self._connect = connect

    def ping(self, seconds: float, deadline: float) -> None:
        """The seconds start once gRPC is loaded, which alone can take most of a short wait."""
        with self._calling() as stub:
            stub.ping(min(deadline, time.monotonic() + seconds))

    def peek(self, deadline: float) -> PeekReply:
        with self._calling() as stub:
            return stub.call("Peek", ListRequest(), PeekReply, deadline)

    def changes(self, request: ChangesRequest, deadline: float) -> Generator[ChangePage]:
        """Well-formed pages. Whether they make sense together is for the copy to say."""
        with self._calling() as stub:
            yield from stub.stream("Changes", request, ChangePage, deadline)

    @property
    def known(self) -> list[Workspace]:
        return self._peers.listing(self.peer)

    def ask(self, request: Request[R], deadline: float) -> R:
        if request.stays_here:
            raise NotAsked(_NOT_ASKED)
        with self._calling() as stub:
            reply = cast(R, _CALLS[type(request)](self, stub, request, deadline))
        require(0 <= reply.origins <= _MOST_ORIGINS)
        reply.note = one_line(reply.note or "", _LONGEST_LINE) or None
        if isinstance(request, Selective) and not reply.origins:
            self._peers.drop_listed(self.peer, request.selection)
        return reply

    def _list(self, stub: "Stub", request: ListRequest, deadline: float) -> Listing:
        listing = stub.call("ListWorkspaces", request, Listing, deadline)
        listing.workspaces = self._peers.keep_listing(self.peer, listing.workspaces)
        return listing

    def _search(self, stub: "Stub", request: Search, deadline: float) -> SearchReply:
        query = request.query
        sendable = _without_secrets(query, stub.redactor)
        if sendable is None:
            listed = self._list(stub, ListRequest(), deadline).workspaces
            origins = sum(request.selection.covers(workspace.id) for workspace in listed)
            return SearchReply(statistics=Statistics(), origins=origins, note=_WITHHELD)
        reply = stub.call("Search", replace(request, query=sendable), SearchReply, deadline)
        del reply.candidates[query.limit * ranking.CANDIDATES_PER_HIT + _SPARE_CANDIDATES :]
        require(ranking.is_coherent(reply))
        for candidate in reply.candidates:
            self._adopt_hit(candidate.hit)
        if sendable != query:
            reply.note = "; ".join(filter(None, [_WITHHELD, reply.note]))
        return reply

    def _sessions(self, stub: "Stub", request: ListSessions, deadline: float) -> SessionList:
        bare = replace(request, query=_without_text(request.query))
        reply = stub.call("ListSessions", bare, SessionList, deadline)
        del reply.sessions[request.query.limit :]
        for session in reply.sessions:
            self._adopt(session)
        return reply

    def _usage(self, stub: "Stub", request: Usage, deadline: float) -> UsageReply:
        bare = replace(request, query=_without_text(request.query))
        return stub.call("Usage", bare, UsageReply, deadline)

    def _recall(self, stub: "Stub", request: Recall, deadline: float) -> RecallReply:
        found = stub.call("Recall", request, RecallReply, deadline)
        self._adopt_refs(found)
        return found

    def _fetch(self, stub: "Stub", request: Fetch, deadline: float) -> Page:
        wanted = request.ref
        # The ref's origin may be a third device's, whose names are none of this one's business.
        bare = Ref("", "", wanted.source, wanted.session, wanted.number, wanted.part)
        with closing(stub.stream("Fetch", replace(request, ref=bare), Page, deadline)) as pieces:
            page = next(pieces)
            require(page.session is not None or not page.records)
            for piece in pieces:
                require(page.session is not None and bool(piece.records))
                _join(page.records, piece.records)
        if page.session is not None:
            items: list[Record | SessionSummary] = [page.session, *page.records]
            for item in items:
                require(item.ref.source == wanted.source)
                self._adopt(item)
        return page

    @contextmanager
    def _calling(self) -> Iterator["Stub"]:
        try:
            yield self._connect(self.peer)
        except Refused:
            self._peers.keep_listing(self.peer, [])
            raise
        self._peers.saw(self.peer)

    def _adopt(self, item: Hit | Record | SessionSummary) -> None:
        require(bool(item.ref.workspace))
        item.ref = item.ref.on(self.device)
        item.title = one_line(item.title, _LONGEST_LINE)

    def _adopt_refs(self, value: object) -> None:
        """Wherever they are in a reply, so that a field added later is covered too."""
        if isinstance(value, Ref):
            require(bool(value.workspace))
            value.device = self.device
        elif isinstance(value, Struct | list):
            for member in astuple(value) if isinstance(value, Struct) else value:
                self._adopt_refs(member)

    def _adopt_hit(self, hit: Hit) -> None:
        self._adopt(hit)
        hit.origin = hit.ref.origin
        hit.snippet = hit.snippet[:_LONGEST_SNIPPET]
        claimed, hit.highlights, reached = hit.highlights, [], 0
        for highlight in claimed:
            if reached <= highlight.start < highlight.end <= len(hit.snippet):
                hit.highlights.append(highlight)
                reached = highlight.end


_CALLS: dict[type, Callable[[Mount, "Stub", Any, float], Reply]] = {
    ListRequest: Mount._list,
    Search: Mount._search,
    ListSessions: Mount._sessions,
    Usage: Mount._usage,
    Recall: Mount._recall,
    Fetch: Mount._fetch,
}
"""For each type of request, what makes its RPC and checks the reply."""


def require(condition: bool) -> None:
    if not condition:
        raise Unreachable("its reply made no sense")


def _without_text(query: Query) -> Query:
    return replace(query, text="", regex=None, exclude=())


def _join(records: list[Record], more: list[Record]) -> None:
    """A long record arrives in pieces that bear the same ref."""
    for record in more:
        if records and records[-1].ref == record.ref:
            records[-1].parts += record.parts
        else:
            records.append(record)


def _without_secrets(query: Query, redactor: "Redactor") -> Query | None:
    """None if what is left would be another question.

    Masking would not do: a mask is three words to a search, and a character class to a regex.
    """
    in_text, *elsewhere = redactor.find_each([query.text, query.regex or "", *query.exclude])
    if any(elsewhere):
        return None
    text = query.text
    for span in reversed(in_text):
        text = f"{text[: span.start]} {text[span.end :]}"
    if in_text and not any(character.isalnum() for character in text):
        return None
    return replace(query, text=text)
