"""A follower's place in the change sequence, encrypted: its gaps would tell of other workspaces."""

import struct
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NUMBERS = struct.Struct(">QQ")


class Progress(NamedTuple):
    """The last change numbers that the follower has had."""

    erasures: int
    records: int


class Cursors:
    """A cursor opens only in the epoch that it was made in, so a new epoch starts it over."""

    def __init__(self, private_key: str) -> None:
        key = HKDF(SHA256(), 32, None, b"memspace cursors, version 1").derive(private_key.encode())
        self._cipher = AESSIV(key)

    def close(self, progress: Progress, epoch: str) -> str:
        return self._cipher.encrypt(_NUMBERS.pack(*progress), [epoch.encode()]).hex()

    def open(self, cursor: str, epoch: str) -> Progress | None:
        try:
            data = self._cipher.decrypt(bytes.fromhex(cursor), [epoch.encode()])
        except (InvalidTag, ValueError):
            return None
        return Progress(*_NUMBERS.unpack(data))
