"""Pairing codes: four words from 256 to say aloud, which make 32 bits, or an invite to paste."""

import re
import secrets
import unicodedata
import zlib
from base64 import b32decode, b32encode
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from memspace.node.system.address import Address
from memspace.origin.errors import BadInput

LENGTH = 4
MOST_ADDRESSES = 8

_PREFIX = "memspace"
_VERSION = 1
_KEY_BYTES = _SECRET_BYTES = 16
_CHECK_BYTES = 4
_LONGER_THAN_A_CODE = 50

_Packed = tuple[bytes, bytes, list[tuple[msgspec.Raw, int]]]


@cache
def words() -> list[str]:
    return Path(__file__).with_name("words.txt").read_text("ascii").split()


def new_code() -> str:
    return "-".join(secrets.choice(words()) for _ in range(LENGTH))


def normalise(code: str) -> str:
    """Case, spaces and punctuation do not count."""
    return "".join(_words_in(code))


def hint(code: str) -> str:
    """What is plainly wrong with a code that was refused, if anything."""
    typed = _words_in(code)
    strange = [word for word in typed if word not in words()]
    if strange and len(typed) > 1:
        return f": no code has the word {strange[0][:40]!r}"
    return f": a code has {LENGTH} words" if not strange and len(typed) != LENGTH else ""


def _words_in(code: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", code).casefold())


class Invite(NamedTuple):
    """A code that also says where the device is and which key it has."""

    key: str
    """The start of the host's fingerprint."""
    secret: str
    """It takes the place of the spoken code."""
    addresses: tuple[Address, ...]

    @classmethod
    def new(cls, fingerprint: str, addresses: Sequence[Address]) -> Self:
        secret = secrets.token_hex(_SECRET_BYTES)
        return cls(fingerprint[: 2 * _KEY_BYTES], secret, tuple(addresses[:MOST_ADDRESSES]))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Case, line breaks, quotes and other punctuation do not count."""
        data = _unwrap(normalise(text))
        if data[0] != _VERSION:
            raise BadInput("This invite is from a newer memspace. Upgrade memspace here.")
        try:
            key, secret, places = msgspec.msgpack.decode(data[1:], type=_Packed)
            addresses = [Address.parse(str(Address(_host(host), port))) for host, port in places]
        except (msgspec.DecodeError, ValueError):
            raise _damaged() from None
        sizes = len(key), len(secret)
        if sizes != (_KEY_BYTES, _SECRET_BYTES) or not 0 < len(addresses) <= MOST_ADDRESSES:
            raise _damaged()
        return cls(key.hex(), secret.hex(), tuple(addresses))

    def __str__(self) -> str:
        places = [(_packed(host), port) for host, port in self.addresses]
        fields = bytes.fromhex(self.key), bytes.fromhex(self.secret), places
        return _wrap(bytes([_VERSION]) + msgspec.msgpack.encode(fields))


def looks_like_invite(text: str) -> bool:
    """A damaged one too, so that it is reported as such and costs no try."""
    letters = normalise(text)
    return letters.startswith(_PREFIX) or len(letters) > _LONGER_THAN_A_CODE


def _wrap(data: bytes) -> str:
    """One word of letters and digits, which a double click selects and no shell reads into."""
    checked = data + zlib.crc32(data).to_bytes(_CHECK_BYTES)
    return _PREFIX + b32encode(checked).decode().rstrip("=").lower()


def _unwrap(letters: str) -> bytes:
    digits = letters.removeprefix(_PREFIX)
    with suppress(ValueError):
        data = b32decode(digits + "=" * (-len(digits) % 8), casefold=True)[:-_CHECK_BYTES]
        if data and _wrap(data) == letters:
            return data
    raise _damaged()


def _packed(host: str) -> bytes | str:
    try:
        return host if "%" in host else ip_address(host).packed
    except ValueError:
        return host


def _host(packed: msgspec.Raw) -> str:
    host = msgspec.msgpack.decode(packed)
    return host if isinstance(host, str) else str(ip_address(host))


def _damaged() -> BadInput:
    return BadInput(
        "This invite is damaged or incomplete. Copy all of it again, or make a new one with "
        "`memspace pair --invite` on the other device."
    )
