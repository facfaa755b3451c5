"""The text in MEMSPACE_TOKEN. No error quotes it."""

import os
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from memspace.node.mesh.devices.certificates import identity_from
from memspace.node.mesh.devices.peers import Identity
from memspace.origin.errors import BadInput

PREFIX = "memspace_tk1_"
"""The redactor masks what starts so."""
_CHECKSUM_LENGTH = 8

_Key = Annotated[bytes, Meta(min_length=32, max_length=32)]


class TokenSecret(Struct, frozen=True, array_like=True):
    seed: _Key
    """Both keys come from it. It is first, so that every token is random from its start."""
    creator: _Key
    name: str
    store: str
    expires: Annotated[datetime, Meta(tz=True)] | None
    made: Annotated[datetime, Meta(tz=True)]

    def __repr__(self) -> str:
        return f"<TokenSecret {self.name}>"

    @classmethod
    def new(cls, creator: str, name: str, store: str, expires: datetime | None) -> "TokenSecret":
        made = datetime.now(UTC).replace(microsecond=0)
        return cls(os.urandom(32), bytes.fromhex(creator), name, store, expires, made)

    @property
    def identity(self) -> Identity:
        return identity_from(self.seed)

    def text(self) -> str:
        body = urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")
        return PREFIX + body + _checksum(body)

    def require_in_force(self) -> None:
        if self.expires and self.expires <= datetime.now(UTC):
            raise BadInput(
                f"The token in MEMSPACE_TOKEN expired on {self.expires:%Y-%m-%d at %H:%M} UTC. "
                "Make another with `memspace token create` on one of your devices."
            )


def parse_token(text: str) -> TokenSecret:
    """An env file may leave quotes around it, and a terminal may have wrapped it."""
    text = "".join(text.split()).strip("'\"")
    if not text.startswith(PREFIX):
        raise BadInput(
            f"MEMSPACE_TOKEN holds no memspace token: one starts with {PREFIX}. "
            "Set it to what `memspace token create` printed, or unset it."
        )
    body, checksum = text[len(PREFIX) : -_CHECKSUM_LENGTH], text[-_CHECKSUM_LENGTH:]
    if re.fullmatch("[A-Za-z0-9_-]+", body) and checksum == _checksum(body):
        with suppress(ValueError, OverflowError, msgspec.DecodeError):
            secret = msgspec.msgpack.decode(urlsafe_b64decode(body + "=="), type=TokenSecret)
            identity_from(secret.seed)  # not every number is a key
            return secret
    raise BadInput(
        "The token in MEMSPACE_TOKEN is cut short or mistyped. "
        "Copy it again, whole, or make another with `memspace token create`."
    )


def _checksum(body: str) -> str:
    return sha256(body.encode()).hexdigest()[:_CHECKSUM_LENGTH]
