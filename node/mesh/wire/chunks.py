"""Cuts a reply's bytes into small chunks, after redaction, for a caller that asks for that.

So the caller sees that a long reply is flowing, can use what has come of a late one, and after a
break is sent only what it lacks. A reply's first chunk starts with a header; the rest are bare.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from hashlib import sha256

import zstandard

from memspace.node.mesh.wire.protocol import Malformed, Method
from memspace.node.system.protobuf_size import whole_fields
from memspace.origin.errors import Unreachable

CHUNKS_KEY = "memspace-chunks"
LARGEST_REPLY = 80 << 20
"""For one message. A part may be 16 million characters of four bytes."""
STREAM_CHUNK, ANSWER_CHUNK = 16 << 10, 4 << 10
"""Of an answer that is cut off by its deadline, the last chunk is lost, so those are smaller."""
MOST_KEPT, MOST_KEPT_BYTES = 128, 32 << 20
"""Replies of a stream. Their names must fit in a call's metadata."""

_HEADER = struct.Struct(">?12sII")
"""Whether it is compressed, its digest, its size, and where in it this chunk starts."""
_HELD = re.compile("([0-9a-f]{24}):([0-9]{1,9})")


class BrokenOff(Unreachable):
    """The device had begun to answer when the link failed, or the time ran out."""

    def __init__(self, reason: str, advanced: bool, beginning: bytes, size: int) -> None:
        super().__init__(reason)
        self.advanced = advanced
        """Asking again would get further into the same replies."""
        self.beginning = beginning
        """Of a lone reply. Its fields that are not lists come first."""
        self.size = size
        """Of that whole reply."""


def cut(method: Method, replies: Iterable[bytes], held: str) -> Iterator[bytes]:
    """`held` is the caller's word for what it has, and can only shorten what it would be sent.

    Only streams are compressed. An answer repeats the question's words beside history, so its
    compressed size would tell whoever chose those words and sees the link whether they are in it.
    """
    starts = {bytes.fromhex(digest): int(size) for digest, size in _HELD.findall(held)}
    step = STREAM_CHUNK if method.reply_streams else ANSWER_CHUNK
    for reply in replies:
        data = zstandard.compress(reply) if method.reply_streams else _lists_last(reply, method)
        digest = sha256(data).digest()[:12]
        start = min(starts.get(digest, 0), len(data))
        header = _HEADER.pack(method.reply_streams, digest, len(data), start)
        yield header + data[start : start + step]
        yield from (data[at : at + step] for at in range(start + step, len(data), step))


def _lists_last(data: bytes, method: Method) -> bytes:
    """Protobuf takes fields in any order. In this one, a reply that is cut off only lists less."""
    lists = {field.number for field in method.reply.DESCRIPTOR.fields if field.is_repeated}
    return b"".join(raw for _, raw in sorted(whole_fields(data), key=lambda f: f[0] in lists))


class Joiner:
    """Joins one call's chunks, and keeps its latest long replies in case it has to be repeated."""

    def __init__(self, earlier: "Joiner | None" = None) -> None:
        self._earlier: dict[bytes, bytearray] = earlier._earlier | earlier._kept if earlier else {}
        _trim(self._earlier)
        self._kept: dict[bytes, bytearray] = {}
        self._data, self._size, self._compressed = bytearray(), 0, False
        self._gained = self._overflowed = False

    @property
    def held(self) -> str:
        return ",".join(f"{key.hex()}:{len(data)}" for key, data in self._earlier.items()) or "none"

    def add(self, chunk: bytes) -> bytes | None:
        """The reply, if this completes one."""
        if len(self._data) == self._size:
            chunk = self._begin(chunk)
        elif not chunk:
            raise Malformed("an empty chunk")
        self._data += chunk
        self._gained |= bool(chunk) and self._size > STREAM_CHUNK
        if len(self._data) > self._size:
            raise Malformed("a chunk goes beyond its reply")
        if len(self._data) < self._size:
            return None
        return _decompress(bytes(self._data)) if self._compressed else bytes(self._data)

    def end(self) -> None:
        if len(self._data) < self._size:
            raise Malformed("it ends within a reply")

    def broken_off(self, reason: str) -> BrokenOff:
        beginning = b"" if self._compressed else bytes(self._data)
        return BrokenOff(reason, self._gained and not self._overflowed, beginning, self._size)

    def _begin(self, chunk: bytes) -> bytes:
        if len(chunk) < _HEADER.size:
            raise Malformed("a chunk has no header")
        self._compressed, digest, self._size, start = _HEADER.unpack_from(chunk)
        self._data = self._earlier.get(digest, bytearray())[:start]
        if self._size > LARGEST_REPLY or len(self._data) != start:
            raise Malformed("a chunk's header is out of range")
        if self._size > STREAM_CHUNK:
            self._kept[digest] = self._data
            self._overflowed |= _trim(self._kept)
        return chunk[_HEADER.size :]


def _trim(kept: dict[bytes, bytearray]) -> bool:
    """Drops the oldest, but never the newest. Returns whether any had to go."""
    count = len(kept)
    while len(kept) > MOST_KEPT or (
        len(kept) > 1 and sum(map(len, kept.values())) > MOST_KEPT_BYTES
    ):
        del kept[next(iter(kept))]
    return len(kept) < count


def _decompress(data: bytes) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(data) <= LARGEST_REPLY:
            raise Malformed("a compressed reply is too large")
        return zstandard.decompress(data)
    except zstandard.ZstdError:
        raise Malformed("a compressed reply is damaged") from None
