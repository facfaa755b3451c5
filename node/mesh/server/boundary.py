"""The boundary: who may call, how far they may see, and what a reply goes through on its way out.

It knows nothing of gRPC, so a call made in process meets exactly what a peer's does.
"""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from google.protobuf.message import Message

from memspace.node.access import viewer as viewers
from memspace.node.access.audit import MASK, OWNER
from memspace.node.access.sharing import Sharing
from memspace.node.access.viewer import Viewer
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.protocol import METHODS, redacted_bytes
from memspace.node.system.address import Address
from memspace.node.system.database import StorageError
from memspace.origin.errors import Refused

_PAIR = METHODS["Pair"].path
_POLLS = (METHODS["Peek"].path, METHODS["Changes"].path, METHODS["Roster"].path)
_HEALTH = "/grpc.health."
_MASK = MASK.encode()


class Call(NamedTuple):
    path: str
    fingerprint: str
    """Of the certificate that TLS proved. Nothing else says who calls."""
    deadline: float
    node_address: Address | None = None
    """Where the caller's own node seems to listen."""
    preview: bool = False
    """Made by the owner, to see what this peer would get."""
    for_store: bool = False
    """Made by the owner, to put the replies in the store for this peer."""


class AuthorisedCall(NamedTuple):
    """What a handler is told."""

    call: Call
    viewer: Viewer
    read: set[str]
    """The handler adds the names of the workspaces that it reads, for the audit log."""


class GrantWithdrawn(Exception):
    """The rest of a stream was read under a grant that no longer holds."""


class Grants:
    """What a peer may see, for looking before each reply of a stream."""

    def __init__(self, history: LocalHistory, fingerprint: str) -> None:
        self._history = history
        self._fingerprint = fingerprint
        self._revision: object = None
        self._end: datetime | None = None

    def if_changed(self) -> Viewer | None:
        """Making a viewer goes through every workspace, and a stream may have a reply for each."""
        history, now = self._history, datetime.now(UTC)
        revision = history.choices.revision(), history.db.revision()
        if revision == self._revision and (self._end is None or now < self._end):
            return None
        self._revision, self._end = revision, history.sharing().next_end(self._fingerprint, now)
        return history.viewer(viewers.Peer(self._fingerprint))


class Boundary:
    def __init__(self, state: MeshState, history: LocalHistory) -> None:
        self._state = state
        self._history = history

    def serve(
        self, call: Call, handler: Callable[[AuthorisedCall], Iterable[Message]]
    ) -> Generator[bytes]:
        """Raises Refused before the handler runs, or between two replies."""
        read: set[str] = set()
        records = masks = 0
        outcome = "cut short"
        try:
            viewer, grants = self._admit(call), Grants(self._history, call.fingerprint)
            for number, reply in enumerate(handler(AuthorisedCall(call, viewer, read))):
                if number and call.path != _PAIR:
                    self._peer(call)
                    if (still := grants.if_changed()) and not viewer.is_within(still):
                        raise GrantWithdrawn
                data = redacted_bytes(reply, self._history.redactor)
                records, masks = records + _records_in(reply), masks + data.count(_MASK)
                yield data
            outcome = ""
        except Refused:
            outcome = "refused"
            raise
        finally:
            no_news = call.path in _POLLS and not read  # followers ask every few seconds
            no_data = call.path == _PAIR or call.path.startswith(_HEALTH)
            if not (no_news or no_data) or outcome == "refused":
                self._log(call, read, records, masks, outcome)

    def _log(self, call: Call, read: set[str], records: int, masks: int, outcome: str) -> None:
        peer = self._state.peers.reader(call.fingerprint)
        actor = peer.name if peer else f"(key {call.fingerprint[:16]})"
        if call.preview:
            actor, outcome = OWNER, f"as {actor}"
        elif call.for_store:
            outcome = ", ".join(filter(None, ("into the store", outcome)))
        self._history.audit.call(actor, call.path.rpartition("/")[2], read, records, masks, outcome)

    def _admit(self, call: Call) -> Viewer:
        if call.path == _PAIR:
            if not self._state.window.is_open():
                raise Refused
            return viewers.NOBODY
        peer = self._peer(call)
        if not call.preview:
            if not call.for_store:
                self._state.peers.saw(peer)
            with suppress(StorageError):
                Sharing(self._history.choices, []).end_expired(peer.fingerprint)
        if call.node_address is not None:
            self._state.peers.learn_address(peer, call.node_address)
        if peer.relay_only:
            return viewers.NOBODY
        return self._history.viewer(viewers.Peer(peer.fingerprint))

    def _peer(self, call: Call) -> Peer:
        peer = self._state.peers.reader(call.fingerprint)
        if peer is None or (peer.store_only and not (call.for_store or call.preview)):
            raise Refused
        return peer


def _records_in(reply: Message) -> int:
    """How many hits, records or sessions a reply carries: whatever has a ref or an identity."""
    return sum(
        len(value)
        for field, value in reply.ListFields()
        if field.is_repeated
        and field.message_type is not None
        and not {"ref", "identity"}.isdisjoint(field.message_type.fields_by_name)
    )
