"""Files that are rewritten whole, and so are read whole."""

import os
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from memspace.node.sources.kit.lines import TooLarge, open_lines, read_start
from memspace.node.sources.kit.values import Fields, decode_json

LARGEST_DOCUMENT = 128 * 2**20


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
