"""Looking at a machine's offline copies, and at what it answers without their owner."""

from contextlib import closing, contextmanager
from unittest import mock

import zstandard

from memspace.client import Memory
from memspace.node.copies.folder import CopyFolder
from memspace.node.mesh.transports.direct import Channel
from memspace.origin.errors import Unreachable

_ZSTD_FRAME = bytes.fromhex("28b52ffd")


def memory_of(machine):
    return Memory(machine.home.path, cwd=machine.folder)


def shelf_of(reader, owner):
    return CopyFolder(reader.home, owner.devices.fingerprint)


def rows_in_copy(reader, owner, sql):
    with closing(shelf_of(reader, owner).open()) as copy:
        return copy.db.rows(sql)


@contextmanager
def cut_off():
    """No call from this process gets through. Quicker than stopping a node and starting it."""
    down = Unreachable("cut off")
    with (
        mock.patch.object(Channel, "call", side_effect=down),
        mock.patch.object(Channel, "stream", side_effect=down),
    ):
        yield


def cached(memory, query="", **options):
    """The titles that are found while every peer is cut off."""
    with cut_off():
        return sorted(hit.title for hit in memory.search(query, limit=200, **options).hits)


def files_holding(machine, text):
    """The files of its state in which the text can be found, compressed or not."""
    needle = text.encode()
    files = [path for path in machine.home.path.rglob("*") if path.is_file()]
    return [p for p in files if any(needle in data for data in _readings(p.read_bytes()))]


def _readings(data):
    yield data
    start = -1
    while (start := data.find(_ZSTD_FRAME, start + 1)) >= 0:
        try:
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[start:])
        except zstandard.ZstdError:
            continue
