"""What each method does, in domain values. Who may call and what may leave is the boundary's job.

To add a method, declare it in the .proto, and give it a line in `QUESTIONS` or in `Service`.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from google.protobuf.message import Message
from msgspec.structs import replace

from memspace.node.local.history import LocalHistory
from memspace.node.local.reach import LocalReach
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.group import Group, GroupIsFull
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server import paging
from memspace.node.mesh.server.boundary import AuthorisedCall, Boundary, Call
from memspace.node.mesh.server.feed import Feed
from memspace.node.mesh.wire.protocol import (
    METHODS,
    Malformed,
    Method,
    from_message,
    parse,
    to_message,
)
from memspace.node.mesh.wire.requests import (
    QUESTIONS,
    ChangesRequest,
    PairStep,
    PeekReply,
    RosterStep,
)
from memspace.origin.errors import BadInput
from memspace.origin.origin import OriginKind, Workspace
from memspace.origin.reach import Fetch, ListRequest, Page, R, Reach, Reply, Request

_LONGEST_WORK_SECONDS = 5.0
_RETURN_TRIP_SECONDS = 0.3
_SPARE_SECONDS = 3.0
"""Loading the wire code takes time that a running node has already spent."""


class Service:
    def __init__(
        self,
        state: MeshState,
        history: LocalHistory,
        caught_up: Callable[[], bool],
        is_alone: bool = True,
    ) -> None:
        """Unless it `is_alone`, other processes answer for this home too, and are no clones."""
        self._is_alone = is_alone
        self._state = state
        self._history = history
        self._caught_up = caught_up
        self._feed = Feed(state, history)
        self.handlers: dict[str, tuple[type, Callable[[AuthorisedCall, Any], Any]]] = {
            **{name: (request, self._ask) for request, (name, _) in QUESTIONS.items()},
            "Fetch": (Fetch, self._fetch),
            "Changes": (ChangesRequest, self._feed.changes),
            "Peek": (ListRequest, self._peek),
            "Roster": (RosterStep, self._swap),
            "Pair": (PairStep, self._pair),
        }

    def respond(
        self, method: Method, requests: Iterable[bytes], caller: AuthorisedCall
    ) -> Iterator[Message]:
        request_type, handle = self.handlers[method.name]
        values = (_read(method, data, request_type) for data in requests)
        request = values if method.request_streams else next(values, None)
        if request is None:
            raise BadInput("no request")
        result = handle(caller, request)
        for reply in result if method.reply_streams else [result]:
            if isinstance(reply, Reply):
                reply.terms = self._feed.terms(caller)
            yield to_message(reply, method.reply)

    def _ask(self, caller: AuthorisedCall, request: Request[R]) -> R:
        in_time = caller.call.deadline - _RETURN_TRIP_SECONDS  # for a partial answer to arrive
        deadline = min(in_time, time.monotonic() + _LONGEST_WORK_SECONDS)
        reply = self._reach(caller).ask(request, deadline)
        if not self._caught_up():
            reply.note = "; ".join(filter(None, ["it is still archiving its history", reply.note]))
        return reply

    def _fetch(self, caller: AuthorisedCall, request: Fetch) -> Iterator[Page]:
        """The session comes first and alone, so that the caller hears at once that it is here."""
        reach, deadline = self._reach(caller), caller.call.deadline
        head = reach.ask(replace(request, limit=1), deadline)
        yield replace(head, records=[])
        if head.session is not None:
            records = paging.records_of(reach, request, deadline)
            yield from (Page(records=pieces) for pieces, _ in paging.pages(records))

    def _peek(self, caller: AuthorisedCall, request: ListRequest) -> PeekReply:
        reply = self._feed.peek(caller, request)
        if not self._is_alone:
            reply.run = None
        reply.roster = Group(self._state).digest() if self._said_mine(caller) else None
        return reply

    def _swap(self, caller: AuthorisedCall, step: RosterStep) -> RosterStep:
        if (peer := self._said_mine(caller)) is None:
            return RosterStep()
        group = Group(self._state)
        with suppress(GroupIsFull):  # the caller finds the same, and tells its person
            if step.answers:
                group.take(step.statements, peer)
                self._state.peers.set_wished(peer, False)
        return RosterStep(held=group.held(), statements=group.lacked_by(step.held), is_mine=True)

    def _said_mine(self, caller: AuthorisedCall) -> Peer | None:
        peer = self._state.peers.by_fingerprint(caller.call.fingerprint)
        return peer if peer and peer.is_said_mine else None

    def _pair(self, caller: AuthorisedCall, steps: Iterator[PairStep]) -> Iterator[PairStep]:
        from memspace.node.mesh.pairing.handshake import admit  # a preview would load gRPC with it

        return admit(self._state, steps, caller.call.deadline, caller.call.node_address)

    def _reach(self, caller: AuthorisedCall) -> Reach:
        return LocalReach(self._history, self._state.name, caller.viewer, caller.read)


def _read(method: Method, data: bytes, request_type: type) -> object:
    try:
        return from_message(parse(data, method.request), request_type)
    except Malformed as fault:
        raise BadInput(str(fault)) from None


class Preview:
    """Lets the owner see what a peer sees: calls that meet our own boundary, with no network."""

    kind: OriginKind = "remote"
    known: Sequence[Workspace] = ()

    def __init__(self, state: MeshState, history: LocalHistory, peer: Peer) -> None:
        self.device = state.name
        self._boundary = Boundary(state, history)
        self._service = Service(state, history, caught_up=lambda: True)
        self._redactor = history.redactor
        self._peer = peer

    def ask(self, request: Request[R], deadline: float) -> R:
        return Stub(self, self._redactor).ask(self.device, request, deadline)

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        (reply,) = self.stream(method, request, deadline)
        return reply

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        call = Call(method.path, self._peer.fingerprint, deadline + _SPARE_SECONDS, preview=True)
        data = [requests] if isinstance(requests, bytes) else requests
        declared = METHODS[method.name]  # a caller may await a stream as if it were one reply
        yield from self._boundary.serve(call, partial(self._service.respond, declared, data))
