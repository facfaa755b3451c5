"""A head lists what one writer has put in the store for one reader. It is signed, then sealed."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from memspace.node.copies.store.backends import ROOT, Store, Stored
from memspace.node.mesh.devices import certificates
from memspace.node.mesh.devices.peers import Identity
from memspace.node.mesh.devices.sealing import Unusable, seal, sealing_key, unseal
from memspace.node.mesh.devices.statements import Signed
from memspace.node.mesh.wire.requests import Counter
from memspace.origin.errors import BadInput

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Receipt = Annotated[str, Meta(pattern=r"\A[0-9a-f]{1,64}\Z")]

_KIND, _RUN = "head", "run"
_OURS = re.compile(r"(head|[0-9a-f]{64})|\.(head|[0-9a-f]{64})\.[0-9]+-[0-9]+")
"""With the drafts that a killed writer leaves. A sync tool's conflict copies are not ours."""


class Folder(NamedTuple):
    reader: str
    writer: str
    run: str = ""
    """Under a token: the start of the fingerprint of the host's own key, which signs its heads.

    So no other holder of the token can sign one that takes back this run's records.
    """

    @property
    def path(self) -> str:
        return "/".join(filter(None, (ROOT, *self)))

    @property
    def head(self) -> str:
        return f"{self.path}/head"


class Recording(Struct, frozen=True, kw_only=True):
    """The replies to one `Changes` call."""

    start: Counter
    """The `end` of the recording whose cursors it was asked with. 0 makes it a base."""
    end: Counter
    as_of: Annotated[datetime, Meta(tz=True)]
    terms_before: str | None
    terms: str | None
    takes_back: bool
    objects: dict[Digest, Annotated[int, Meta(ge=0)]]
    """In order, each with its size."""

    @property
    def size(self) -> int:
        return sum(self.objects.values())


class Notice(Struct, frozen=True, kw_only=True):
    """What a head says besides history."""

    statements: list[Signed] = []
    is_last: bool = False
    """The reader was removed."""
    receipt_given: Receipt | None = None
    receipt_held: Receipt | None = None
    wants_above: Counter = 0
    """The writer cannot use the reader's own heads unless their counter is above this."""
    damaged: Digest | None = None
    """One of the reader's own objects, as the writer found it."""
    voucher: Signed | None = None
    """A token's signature of a run's folder."""


class Head(Struct, frozen=True, kw_only=True):
    folder: Folder
    counter: Counter
    """Raised before the archive was read, so the recordings lack no erasure from before it."""
    as_of: Annotated[datetime, Meta(tz=True)]
    recordings: list[Recording]
    """None at all means that nothing may be copied. The last has the latest terms."""
    notice: Notice
    taken_back: Counter = 0
    """The `end` of the last recording that took something back, though a base has replaced it."""


def seal_head(head: Head, writer: Identity, key: bytes) -> bytes:
    body = msgspec.msgpack.encode(head)
    signed = Signed(body, certificates.sign(writer, _KIND, body), writer.certificate.encode())
    return seal(msgspec.msgpack.encode(signed), key, head.folder.path)


def open_head(sealed: bytes, reader: Identity, folder: Folder) -> Head:
    """Raises Unusable unless the folder's writer signed it for this very folder."""
    data = unseal(sealed, sealing_key(reader), folder.path)
    try:
        signed = msgspec.msgpack.decode(data, type=Signed)
        if _signer(signed, _KIND).startswith(folder.run or folder.writer):
            head = msgspec.msgpack.decode(signed.body, type=Head)
            if head.folder == folder and (not folder.run or _is_vouched_for(head)):
                return head
    except (BadInput, ValueError, msgspec.DecodeError, RecursionError):
        pass
    raise Unusable("has a head that it did not sign")


def vouch_for(folder: Folder, token: Identity) -> Signed:
    body = folder.path.encode()
    return Signed(body, certificates.sign(token, _RUN, body), token.certificate.encode())


def read_head(store: Store, reader: Identity, folder: Folder) -> Head | None:
    sealed = store.get(folder.head)
    return None if sealed is None else open_head(sealed, reader, folder)


def contents(store: Store, folder: Folder) -> dict[str, Stored]:
    """What a writer has put right in this folder, by its last name."""
    named = {each.name.removeprefix(f"{folder.path}/"): each for each in store.list(folder.path)}
    return {name: each for name, each in named.items() if _OURS.fullmatch(name)}


def clear(store: Store, folder: Folder, keeping: Collection[str] = ()) -> None:
    found = contents(store, folder)
    store.delete([each.name for name, each in found.items() if name not in keeping])


def _is_vouched_for(head: Head) -> bool:
    voucher, folder = head.notice.voucher, head.folder
    if voucher is None or voucher.body != folder.path.encode():
        return False
    return _signer(voucher, _RUN) == folder.writer


def _signer(signed: Signed, kind: str) -> str:
    """Its fingerprint, or nothing if the signature is not its own."""
    signer = certificates.accept(signed.certificate)
    is_sound = certificates.has_signed(signer, kind, signed.body, signed.signature)
    return signer.fingerprint if is_sound else ""
