"""Whatever a store holds, and even if a member signed it, is used or refused as unusable."""

from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import msgspec
from hypothesis import given
from msgspec.structs import replace

from memspace.node.copies.folder import CopyFolder
from memspace.node.copies.store.backends import FolderStore, store_url
from memspace.node.copies.store.heads import (
    Folder,
    Head,
    Notice,
    Recording,
    open_head,
    seal_head,
    vouch_for,
)
from memspace.node.copies.store.recording import LENGTH
from memspace.node.copies.store.replaying import Replay, needed
from memspace.node.copies.store.runs import Runs
from memspace.node.mesh.devices import certificates
from memspace.node.mesh.devices.sealing import Unusable, public_sealing_key, seal
from memspace.node.mesh.devices.statements import Signed
from memspace.node.mesh.wire.protocol import METHODS, to_message
from memspace.node.mesh.wire.requests import ChangePage, CopiedWorkspace, Offer
from memspace.node.system.home import Home
from memspace.origin.errors import BadInput
from support.fuzzing import bytes_near, costly, text_near

READER, WRITER, RUN = (certificates.new_identity() for _ in range(3))
FOLDER, KEY = Folder(READER.fingerprint, WRITER.fingerprint), public_sealing_key(READER)
NOW = datetime(2026, 5, 1, tzinfo=UTC)
LOAN = CopiedWorkspace(workspace="a", name="orders", project="orders", cursor="00", afresh=True)
PAGE = to_message(ChangePage(offer=Offer(terms="t", loans=[LOAN])), METHODS["Changes"].reply)


def head_of(objects):
    base = Recording(
        start=0, end=2, as_of=NOW, terms_before=None, terms="t", takes_back=False, objects=objects
    )
    return Head(folder=FOLDER, counter=1, as_of=NOW, recordings=[base], notice=Notice())


@costly
@given(bytes_near(msgspec.msgpack.encode(head_of({"0" * 64: 1}))))
def test_a_signed_head(body):
    signed = Signed(body, certificates.sign(WRITER, "head", body), WRITER.certificate.encode())
    with suppress(Unusable):
        head = open_head(seal(msgspec.msgpack.encode(signed), KEY, FOLDER.path), READER, FOLDER)
        assert head.folder == FOLDER
        assert not head.recordings or len(needed(head, 0, None)) <= len(head.recordings)


@costly
@given(bytes_near(LENGTH.pack(PAGE.ByteSize()) + PAGE.SerializeToString()))
def test_a_recording(data):
    sealed = seal(data, KEY, FOLDER.path)
    head = head_of({sha256(sealed).hexdigest(): len(sealed)})
    with TemporaryDirectory() as home, suppress(Unusable):
        copy = CopyFolder(Home(home), WRITER.fingerprint)
        Replay(SimpleNamespace(get=lambda _: sealed), READER, head).run(copy)
        assert not copy.has_lease() or copy.lease().finished


@costly
@given(bytes_near(LENGTH.pack(PAGE.ByteSize()) + PAGE.SerializeToString()))
def test_a_run_of_a_token(data):
    folder = FOLDER._replace(run=RUN.fingerprint[:32])
    name = sha256(sealed := seal(data, KEY, folder.path)).hexdigest()
    notice = Notice(voucher=vouch_for(folder, WRITER))
    head = replace(head_of({name: len(sealed)}), folder=folder, notice=notice)
    with TemporaryDirectory() as home:
        for part in ("v1", "copies"):
            Path(home, part).mkdir()
        store, copy = FolderStore(Path(home)), CopyFolder(Home(home), WRITER.fingerprint)
        store.put(f"{folder.path}/{name}", sealed)
        store.put(folder.head, seal_head(head, RUN, KEY))
        token = SimpleNamespace(subject=WRITER.fingerprint, expires=None)
        fault = Runs(store, READER, token, copy).pull()
        assert copy.lease().finished and "head" not in (fault or "")


@given(text_near("s3://bucket/a/b", "file:///a%20b/c", "~/a"))
def test_an_address(text):
    with suppress(BadInput):
        assert store_url(url := store_url(text)) == url
