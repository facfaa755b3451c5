import sqlite3
from contextlib import closing

import pytest

from memspace.node.archive.blobs import compress, decompress, pack_body, unpack_body
from support.releases import RELEASES, install


def test_a_released_body_is_written_byte_for_byte(tmp_path):
    install(RELEASES / "v1", tmp_path / "old")
    with closing(sqlite3.connect(tmp_path / "old/archive.db")) as db:
        blobs = [blob for (blob,) in db.execute("SELECT body FROM bodies")]
    bodies = [unpack_body(blob) for blob in blobs]
    assert any(body.note for body in bodies)
    assert [decompress(pack_body(body)) for body in bodies] == [*map(decompress, blobs)]


@pytest.mark.parametrize(
    "data", [b"", b"\xc1", b"\x01\x02", b"\x81\xa5parts\x01", b"\x81\xa1\xff\x01", b"\x91" * 5000]
)
def test_a_garbled_body_reads_as_damaged(data):
    assert unpack_body(compress(data)).damaged and unpack_body(data).damaged
