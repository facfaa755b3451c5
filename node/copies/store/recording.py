"""Calls this device's own boundary as a reader would, and puts the replies in the store."""

import json
import struct
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from hashlib import sha256
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from memspace.node.copies.store.backends import Store
from memspace.node.copies.store.heads import Folder
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.sealing import MOST_SEALED, seal
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.boundary import Boundary, Call
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.wire.protocol import METHODS, from_message, to_message
from memspace.node.mesh.wire.requests import (
    ChangesRequest,
    CopiedWorkspace,
    Offer,
    PeekReply,
    Place,
)
from memspace.origin.reach import ListRequest

LENGTH = struct.Struct(">I")
"""Before each reply. The whole is cut into objects wherever their size says."""
_CALL_SECONDS = 86400.0
_HISTORY = """SELECT 1 FROM erasures WHERE identity IN (SELECT value FROM json_each(?))
              AND record NOT IN (SELECT record FROM chunks)"""

Progress = Callable[[int], None]
"""Told of more records done. It may raise to stop the work."""


class OwnBoundary:
    """Each call is authorised, redacted and audited as the reader's own would be."""

    def __init__(self, state: MeshState, history: LocalHistory) -> None:
        self.state = state
        self.history = history
        self._boundary = Boundary(state, history)
        self._service = Service(state, history, caught_up=lambda: True)

    def digest(self, reader: str) -> str | None:
        """It changes with anything that this reader may copy."""
        (data,) = self.call(reader, "Peek", ListRequest())
        return from_message(METHODS["Peek"].reply.FromString(data), PeekReply).digest

    def call(self, reader: str, name: str, request: object) -> Generator[bytes]:
        method = METHODS[name]
        call = Call(method.path, reader, time.monotonic() + _CALL_SECONDS, for_store=True)
        data = to_message(request, method.request).SerializeToString()
        return self._boundary.serve(call, partial(self._service.respond, method, [data]))


class Reached(Struct, frozen=True, kw_only=True):
    """Where a reader stands once it has replayed a recording."""

    terms: str | None = None
    workspaces: list[CopiedWorkspace] = []


class Recorded(Struct, frozen=True, kw_only=True):
    reached: Reached
    objects: dict[str, int]
    """Empty if there was no news."""
    records: int = 0
    withdraws: bool = False
    """Whether a whole workspace goes, or starts over."""
    erases: bool = False
    erases_history: bool = False
    """As against the old wording of documents."""


def record(
    boundary: OwnBoundary,
    store: Store,
    folder: Folder,
    key: bytes,
    since: Reached,
    progress: Progress,
) -> Recorded:
    """By places, since a reader that was fed live meanwhile could not use a partial offer."""
    objects: dict[str, int] = {}
    pending, records = bytearray(), 0
    reply: Any = METHODS["Changes"].reply

    def put(least: int) -> None:
        while len(pending) >= least:
            sealed = seal(bytes(pending[:MOST_SEALED]), key, folder.path)
            del pending[:MOST_SEALED]
            store.put(f"{folder.path}/{(name := sha256(sealed).hexdigest())}", sealed)
            objects[name] = len(sealed)

    request = ChangesRequest(places=[Place(x.workspace, x.cursor) for x in since.workspaces])
    with closing(boundary.call(folder.reader, "Changes", request)) as replies:
        first = next(replies)
        offer = from_message(reply.FromString(first).offer, Offer)
        if not offer.loans or (
            not offer.more and (offer.terms, offer.loans) == (since.terms, since.workspaces)
        ):
            next(replies, None)  # so that the audit log does not say that it was cut short
            return Recorded(reached=since if offer.loans else Reached(), objects={})
        cursors = {each.workspace: each.cursor for each in offer.loans}
        erased = {identity for each in offer.loans for identity in each.erased}
        pending += LENGTH.pack(len(first)) + first
        for data in replies:
            pending += LENGTH.pack(len(data)) + data
            put(MOST_SEALED)
            page = reply.FromString(data)
            if page.HasField("place"):
                cursors[page.place.workspace] = page.place.cursor
            erased.difference_update(each.record for each in page.annexes)  # these only moved
            records += (done := len(page.annexes))
            progress(done)
    put(1)
    going_on = {each.workspace for each in offer.loans if not each.afresh}
    held = [replace(x, afresh=False, erased=[], cursor=cursors[x.workspace]) for x in offer.loans]
    return Recorded(
        reached=Reached(terms=offer.terms, workspaces=held),
        objects=objects,
        records=records,
        withdraws=any(each.workspace not in going_on for each in since.workspaces),
        erases=bool(erased),
        erases_history=bool(erased and boundary.history.db.row(_HISTORY, (json.dumps([*erased]),))),
    )
