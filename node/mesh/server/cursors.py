"""How far a follower has come, in a form that it can neither read nor take to another history."""

import struct
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from memspace.node.archive import changes
from memspace.node.system.database import Database

_FIELDS = struct.Struct(">QQQq")


class Progress(NamedTuple):
    """The last change numbers that the follower has had."""

    erasures: int
    records: int
    newest: int
    """The latest change that its copy shows, which a record may have had while it was sent."""

    def having_seen(self, change: int) -> "Progress":
        return self._replace(newest=max(self.newest, change))


class Cursors:
    """They are encrypted: the gaps in their numbers would tell of other workspaces."""

    def __init__(self, db: Database, private_key: str) -> None:
        derivation = HKDF(SHA256(), 32, None, b"memspace cursors, version 2")
        self._cipher = AESSIV(derivation.derive(private_key.encode()))
        self._db = db

    def seal(self, progress: Progress, context: bytes) -> str:
        fields = _FIELDS.pack(*progress, changes.token_of(self._db, progress.newest))
        return self._cipher.encrypt(fields, [context]).hex()

    def open(self, cursor: str | None, context: bytes) -> Progress | None:
        """None unless it was made in this context, and after changes that this archive has had."""
        try:
            fields = self._cipher.decrypt(bytes.fromhex(cursor or ""), [context])
        except (InvalidTag, ValueError):
            return None
        *numbers, token = _FIELDS.unpack(fields)
        progress = Progress(*numbers)
        return progress if token == changes.token_of(self._db, progress.newest) else None
