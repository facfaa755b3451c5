"""An offline copy is a history like this machine's own, so it is searched by the same code.

Its bodies are whole records, as the owner's boundary let them out. There is nothing left to mask.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
import zstandard

from memspace.node.access.viewer import Viewer
from memspace.node.archive.blobs import compress, decompress
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.local.history import LocalHistory
from memspace.node.system.database import Damaged, Database
from memspace.origin.record import Record
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor

_RECORDS = f"""
SELECT r.id, b.body, w.name,
       (SELECT json_group_array(o.name) FROM touches t JOIN workspaces o ON o.id = t.workspace
        WHERE t.record = r.id)
FROM json_each(:ids) wanted CROSS JOIN records r ON r.id = wanted.value
JOIN bodies b ON b.record = r.id JOIN workspaces w ON w.id = r.workspace
WHERE {VISIBLE} ORDER BY wanted.key
"""
_BATCH = 64

_encode = msgspec.msgpack.Encoder(enc_hook=str).encode
_decode = msgspec.msgpack.Decoder(Record, dec_hook=lambda _, text: Ref.parse(text)).decode


class Copy(LocalHistory):
    def __init__(
        self, folder: Path, config_path: Path, lock: Callable[[float], AbstractContextManager[None]]
    ) -> None:
        super().__init__(folder, config_path)
        self._lock = lock

    def reader(self, device: str, viewer: Viewer) -> Reader:
        return _CopyReader(self.db, self.redactor, device, viewer)

    def writing(self, wait: float) -> AbstractContextManager[None]:
        return self._lock(wait)


class _CopyReader(Reader):
    def __init__(self, db: Database, redactor: Redactor, device: str, viewer: Viewer) -> None:
        super().__init__(db, redactor, device, viewer)
        self.stale = False  # the owner's rules made the masks, not ours

    def records(self, ids: Sequence[int]) -> Iterator[tuple[int, Record]]:
        """Under today's names for the device and its workspaces."""
        for start in range(0, len(ids), _BATCH):
            wanted = json.dumps(ids[start : start + _BATCH])
            for id_, blob, workspace, also_in in self.rows(_RECORDS, ids=wanted):
                record = unpack_record(blob)
                record.ref.device, record.ref.workspace = self._device, workspace
                record.also_in = sorted(json.loads(also_in))
                yield id_, record


def pack_record(record: Record) -> bytes:
    """Without names of workspaces, which may change or be taken back."""
    ref = record.ref
    bare = Ref("", "", ref.source, ref.session, ref.number)
    return compress(_encode(msgspec.structs.replace(record, ref=bare, also_in=[])))


def unpack_record(blob: bytes) -> Record:
    try:
        return _decode(decompress(blob))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise Damaged("A record in an offline copy is damaged.") from None
