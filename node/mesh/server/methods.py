"""What each method does, in domain values. Who may call and what may leave is the boundary's job.

To add a method, declare it in the .proto, and give it a line in `QUESTIONS` or in `Service`.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from google.protobuf.message import Message

from memspace.node.local.history import LocalHistory
from memspace.node.local.reach import LocalReach
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.pairing.handshake import host
from memspace.node.mesh.server.boundary import AuthorisedCall
from memspace.node.mesh.server.feed import Feed
from memspace.node.mesh.server.paging import pages
from memspace.node.mesh.wire.protocol import Malformed, Method, from_message, to_message
from memspace.node.mesh.wire.requests import QUESTIONS, ChangesRequest, PairStep
from memspace.origin.errors import BadInput
from memspace.origin.reach import Fetch, ListRequest, Page, R, Reach, Reply, Request

_LONGEST_WORK_SECONDS = 5.0
_RETURN_TRIP_SECONDS = 0.3


class Service:
    def __init__(
        self, state: MeshState, history: LocalHistory, caught_up: Callable[[], bool]
    ) -> None:
        self._state = state
        self._history = history
        self._caught_up = caught_up
        self._feed = Feed(state, history)
        self.handlers: dict[str, tuple[type, Callable[[AuthorisedCall, Any], Any]]] = {
            **{name: (request, self._ask) for request, (name, _) in QUESTIONS.items()},
            "Fetch": (Fetch, self._fetch),
            "Changes": (ChangesRequest, self._feed.changes),
            "Peek": (ListRequest, self._feed.peek),
            "Pair": (PairStep, self._pair),
        }

    def respond(
        self, method: Method, caller: AuthorisedCall, requests: Iterator[Message]
    ) -> Iterator[Message]:
        request_type, handle = self.handlers[method.name]
        values = (_read(request, request_type) for request in requests)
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

    def _fetch(self, caller: AuthorisedCall, request: Fetch) -> Iterable[Page]:
        return pages(self._reach(caller), request, caller.call.deadline)

    def _pair(self, caller: AuthorisedCall, steps: Iterator[PairStep]) -> Iterator[PairStep]:
        return host(self._state, steps, caller.call.deadline, caller.call.node_address)

    def _reach(self, caller: AuthorisedCall) -> Reach:
        return LocalReach(self._history, self._state.name, caller.viewer, caller.read)


def _read(request: Message, request_type: type) -> object:
    try:
        return from_message(request, request_type)
    except Malformed as fault:
        raise BadInput(str(fault)) from None
