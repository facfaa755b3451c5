"""Reads a file by lines or whole, in bounded memory, however it was compressed or saved."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from memspace.node.sources.kit.values import Fields, TooLarge, decode_json

LONGEST_LINE = 128 * 2**20
LARGEST_DOCUMENT = 128 * 2**20
LARGEST_EXPANSION = 1000
"""Transcripts compress 5 to 30 times; far more than that is a decompression bomb."""

_ALWAYS_EXPANDED = 64 * 2**20
_ALWAYS_READ_LINES = 200_000
_BUFFER = 2**18


@contextmanager
def open_lines(path: str, buffer: int = _BUFFER) -> Iterator[IO[bytes]]:
    """The file as UTF-8 bytes. Only a plain file is seekable."""
    with open(path, "rb", buffering=buffer) as file:
        head = file.read(4)
        file.seek(0)
        if head == b"\x28\xb5\x2f\xfd":
            yield io.BufferedReader(_Chunks(_decompressed(file)), _BUFFER)
        elif head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            text = codecs.iterdecode(iter(lambda: file.read(_BUFFER), b""), "utf-16", "replace")
            yield io.BufferedReader(_Chunks(piece.encode() for piece in text), _BUFFER)
        else:
            yield file


def read_start(path: str, characters: int) -> str:
    with open_lines(path) as file:
        return io.TextIOWrapper(file, "utf-8-sig", "replace", newline="").read(characters)


def sized_lines(file: IO[bytes]) -> Iterator[tuple[bytes | None, int]]:
    """Each line with its size in the file; None stands for one that is too long to hold."""
    while line := file.readline(LONGEST_LINE):
        size = len(line)
        if size < LONGEST_LINE:
            yield line, size
            continue
        while not line.endswith(b"\n") and (line := file.readline(_BUFFER)):
            size += len(line)
        yield None, size


def read_whole(file: IO[bytes]) -> bytes:
    data = bytearray()
    while chunk := file.read(2**20):
        data += chunk
        if len(data) > LARGEST_DOCUMENT:
            raise TooLarge(f"holds over {LARGEST_DOCUMENT >> 20} MB of JSON")
    return bytes(data)


def read_document(path: str) -> Any:
    """Raises ValueError if it is damaged or half written; it is read again when it changes."""
    with open_lines(path) as file:
        return decode_json(read_whole(file))


def read_text(path: str) -> str:
    with open_lines(path) as file:
        return read_whole(file).decode("utf-8-sig", "replace")


def read_side_file(*path: str | Path) -> Fields:
    """A JSON object beside a transcript, which is read as well without it."""
    joined = os.path.join(*path)
    try:
        return Fields.of(read_document(joined)) if os.path.isfile(joined) else Fields()
    except (OSError, ValueError):
        return Fields()


def read_side_text(path: str | Path, characters: int) -> str:
    """The start of any other such file."""
    with suppress(OSError):
        if os.path.isfile(path):
            return read_start(str(path), characters)
    return ""


def _decompressed(file: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    lines = 0
    while chunk := reader.read(_BUFFER):
        lines += chunk.count(b"\n")
        if lines > max(_ALWAYS_READ_LINES, file.tell()):
            raise TooLarge("expands to more lines than it has bytes")
        if reader.tell() > max(_ALWAYS_EXPANDED, file.tell() * LARGEST_EXPANSION):
            raise TooLarge(f"expands more than {LARGEST_EXPANSION} times")
        yield chunk


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._pending = self._pending or next(self._chunks, b"")
        piece, self._pending = self._pending[: len(buffer)], self._pending[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)
