"""Calls a peer's methods with domain values.

A request leaves without secrets. A reply is checked, and attributed to the key that sent it.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, Protocol, TypeVar, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from memspace.node.mesh.calls.resuming import resuming
from memspace.node.mesh.wire import protocol
from memspace.node.mesh.wire.chunks import BrokenOff
from memspace.node.mesh.wire.protocol import (
    HEALTH_CHECK,
    METHODS,
    Malformed,
    Method,
    redacted_bytes,
)
from memspace.node.mesh.wire.requests import QUESTIONS, ChangesRequest
from memspace.node.system.protobuf_size import whole_fields
from memspace.origin import ranking, reach
from memspace.origin.answer import Hit
from memspace.origin.commands import Command
from memspace.origin.errors import Unreachable
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import Fetch, Page, R, Recall, Reply, Request, Search, SearchReply
from memspace.origin.recall import Failure, RecallQuery
from memspace.origin.record import Record, SessionSummary
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import MASK

T = TypeVar("T")

LARGEST_ANSWER = 16 << 20
LARGEST_STREAM = 2 << 30
LONGEST_LINE = 300
_LONGEST_SNIPPET = 4000
_MOST_ORIGINS = 100_000
_CANDIDATES_PER_HIT, _SPARE_CANDIDATES = 3, 100
"""A peer may send more than the limit, in any order."""
_FEW = 20
"""An answer with no more hits than this is too short to be worth taking in chunks."""
_RESUMED_SECONDS = 3.0
_NESTED = (Ref, Struct)
_WITHHELD = "what looks like a secret in the query was not sent"


class RpcChannel(Protocol):
    """Takes a request to a node's boundary. Raises Unreachable or Refused."""

    def call(self, method: Method, request: bytes, deadline: float) -> bytes: ...

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]: ...


class Stub:
    def __init__(self, channel: RpcChannel, redactor: Redactor) -> None:
        self._channel = channel
        self._redactor = redactor

    def ask(self, device: str, request: Request[R], deadline: float) -> R:
        """`device` is our name for the peer, which every ref in the reply will bear."""
        if isinstance(request, reach.ListSessions | reach.Usage | reach.Activity):
            filters = replace(request.query, text="", regex=None, exclude=())
            request = cast(Request[R], replace(request, query=filters))
        sendable = _without_secrets(request, self._redactor)
        reply = self._answer(sendable, deadline)
        if isinstance(request, Search) and isinstance(reply, reach.Listing):
            origins = sum(request.selection.covers(each.id) for each in reply.workspaces)
            reply = SearchReply(statistics=reach.Statistics(), origins=origins, terms=reply.terms)
        if isinstance(request, reach.ListCommands) and isinstance(reply, reach.Listing):
            origins = sum(request.selection.covers(each.id) for each in reply.workspaces)
            reply = reach.CommandList(origins=origins, terms=reply.terms)
        if isinstance(request, reach.ListCommands) and isinstance(reply, reach.CommandList):
            del reply.commands[request.query.limit :]
        require(0 <= reply.origins <= _MOST_ORIGINS)
        _attribute(reply, device)
        theirs, reply.note = one_line(reply.note or "", LONGEST_LINE), None
        reply.add_note(_WITHHELD if sendable != request else None, theirs)
        return cast(R, reply)

    def ping(self, deadline: float) -> None:
        """The cheapest call there is, so that its time is the link's and not the work's."""
        self._channel.call(HEALTH_CHECK, b"", deadline)

    def call(self, name: str, request: object, reply_type: type[T], deadline: float) -> T:
        method = METHODS[name]
        data = self._channel.call(method, self._write(method, request), deadline)
        return _read_answer(method, data, reply_type)

    def stream(
        self, name: str, request: object, reply_type: type[T], deadline: float
    ) -> Generator[T]:
        """At least one reply. Where the method takes many requests, `request` is an iterator."""
        method = METHODS[name]
        if isinstance(request, ChangesRequest) and request.offer_only:
            method = method._replace(reply_streams=False)  # a search waits, so the deadline holds
        requests = (
            (self._write(method, one) for one in request)
            if isinstance(request, Iterator)
            else self._write(method, request)
        )
        with closing(self._channel.stream(method, requests, deadline)) as replies:
            yield _read(method, next(replies, None), reply_type)
            received = 0
            for data in replies:
                received += len(data)
                if received > LARGEST_STREAM:
                    raise Unreachable("its reply is too large: ask for a part of it")
                yield _read(method, data, reply_type)

    def _write(self, method: Method, request: object) -> bytes:
        return redacted_bytes(protocol.to_message(request, method.request), self._redactor)

    def _answer(self, request: Request[Any], deadline: float) -> Reply:
        if isinstance(request, Fetch):
            deadlines = iter([deadline])
            return resuming(
                lambda: self._fetch(request, next(deadlines, time.monotonic() + _RESUMED_SECONDS))
            )
        method, reply_type = QUESTIONS[type(request)]
        if isinstance(request, Search | reach.ListSessions) and request.query.limit > _FEW:
            reply = self._what_arrives(METHODS[method], request, reply_type, deadline)
        else:
            reply = self.call(method, request, reply_type, deadline)
        if isinstance(request, Search) and isinstance(reply, SearchReply):
            del reply.candidates[request.query.limit * _CANDIDATES_PER_HIT + _SPARE_CANDIDATES :]
            require(ranking.is_coherent(reply))
        return reply

    def _what_arrives(
        self, method: Method, request: object, reply_type: type[Reply], deadline: float
    ) -> Reply:
        """A long list, or as much of it as has come by the deadline. The best are sent first."""
        replies = self._channel.stream(method, self._write(method, request), deadline)
        try:
            with closing(replies):
                data = next(replies, None)
                require(next(replies, None) is None)
            return _read_answer(method, data, reply_type)
        except BrokenOff as error:
            fields = list(whole_fields(error.beginning[:LARGEST_ANSWER]))
            lists = {field.number for field in method.reply.DESCRIPTOR.fields if field.is_repeated}
            if not (listed := sum(number in lists for number, _ in fields)):
                raise
            reply = _read(method, b"".join(raw for _, raw in fields), reply_type)
            if sum(len(raw) for _, raw in fields) < error.size:
                note = f"the link is slow, so only its first {listed} results arrived in time"
                reply.note = "; ".join(filter(None, (note, reply.note)))
            return reply

    def _fetch(self, request: Fetch, deadline: float) -> Page:
        wanted = request.ref
        # The ref's origin may be a third device's, whose names are none of this one's business.
        bare = Ref("", "", wanted.source, wanted.session, wanted.number, wanted.part)
        with closing(self.stream("Fetch", replace(request, ref=bare), Page, deadline)) as pieces:
            page = next(pieces)
            for piece in pieces:
                require(page.session is not None and bool(piece.records))
                join_pieces(page.records, piece.records)
        require(page.session.ref.source == wanted.source if page.session else not page.records)
        require(all(record.ref.source == wanted.source for record in page.records))
        return page


def require(condition: bool) -> None:
    if not condition:
        raise Unreachable("its reply made no sense")


def join_pieces(records: list[Record], more: list[Record]) -> None:
    """A long record arrives in pieces that bear the same ref and identity."""
    for record in more:
        if records and (records[-1].ref, records[-1].identity) == (record.ref, record.identity):
            records[-1].parts += record.parts
        else:
            records.append(record)


def _read_answer(method: Method, data: bytes | None, reply_type: type[T]) -> T:
    if len(data or b"") > LARGEST_ANSWER:
        raise Unreachable("its reply is too large")
    return _read(method, data, reply_type)


def _read(method: Method, data: bytes | None, reply_type: type[T]) -> T:
    """gRPC gives None for a call that succeeded without a message."""
    if data is None:
        raise Unreachable("its reply was empty")
    try:
        return protocol.from_message(protocol.parse(data, method.reply), reply_type)
    except Malformed as fault:
        raise Unreachable(f"its reply made no sense: {fault}") from None


def _attribute(value: object, device: str) -> None:
    """Wherever they are in a reply, so that a field added later is covered too."""
    if isinstance(value, Ref):
        require(bool(value.workspace))
        value.device = device
    elif isinstance(value, Struct):
        for member in astuple(value):
            if type(member) is list:  # of one type, and most are of numbers
                for item in member if member and isinstance(member[0], _NESTED) else ():
                    _attribute(item, device)
            elif isinstance(member, _NESTED):
                _attribute(member, device)
    if isinstance(value, (Hit, Record, SessionSummary)):
        value.title = one_line(value.title, LONGEST_LINE)
    if isinstance(value, Command):
        value.device, value.workspace = device, value.ref.workspace
        value.masked = bool(MASK.search(value.text))
    if isinstance(value, Hit):
        value.origin, value.snippet = value.ref.origin, value.snippet[:_LONGEST_SNIPPET]
        claimed, value.highlights, reached = value.highlights, [], 0
        for highlight in claimed:
            if reached <= highlight.start < highlight.end <= len(value.snippet):
                value.highlights.append(highlight)
                reached = highlight.end


def _without_secrets(request: Request[Any], redactor: Redactor) -> Request[Any]:
    """Secrets are cut out of words. What must match whole, or has no word left, is not asked.

    Masking would not do: a mask would match other secrets' masks, or words like those in it.
    """

    def cut(text: str) -> str:
        spans = redactor.find(text)
        for span in reversed(spans):
            text = f"{text[: span.start]} {text[span.end :]}"
        return text if not spans or any(map(str.isalnum, text)) else ""

    def clean(query: Query) -> Query | None:
        text, exact = cut(query.text), [query.regex or "", *query.exclude]
        is_another = (query.text and not text) or any(redactor.find_each(exact))
        return None if is_another else replace(query, text=text)

    def clean_inquiry(asked: RecallQuery) -> RecallQuery:
        if asked.query and (query := clean(asked.query)):
            asked = replace(asked, query=query)
        elif asked.query:
            asked = replace(asked, query=None, decisions=False, edited=(), failure=None)
        if asked.failure and any(redactor.find_each([asked.failure.command, *asked.failure.error])):
            command = "" if redactor.find(asked.failure.command) else asked.failure.command
            error = tuple(filter(None, map(cut, asked.failure.error)))
            failure = Failure(command=command, error=error) if command or error else None
            asked = replace(asked, failure=failure)
        if trace := asked.trace:
            commits = [
                replace(c, subject="") if redactor.find(c.subject) else c for c in trace.commits
            ]
            names = tuple(path for path in trace.paths if not redactor.find(path))
            asked = replace(asked, trace=replace(trace, commits=tuple(commits), paths=names))
        key = None if redactor.find(asked.note_history or "") else asked.note_history
        edited = tuple(path for path in asked.edited if not redactor.find(path))
        return replace(asked, note_history=key, edited=edited)

    if isinstance(request, Search):  # a listing still tells whether the device is there
        query = clean(request.query)
        return replace(request, query=query) if query else reach.ListRequest()
    if isinstance(request, reach.ListCommands):  # every fragment must match, so none can be cut
        return request if clean(request.query) == request.query else reach.ListRequest()
    if isinstance(request, Recall):
        return replace(request, inquiry=clean_inquiry(request.inquiry))
    return request
