"""A device's key and certificate as PEM text, which is all that dialling and serving need."""

import re
from base64 import b64decode
from hashlib import sha256
from typing import NamedTuple

_BLOCK = r"-----BEGIN {0}-----\s+([A-Za-z0-9+/=\s]+)-----END {0}-----\n?"
_KEY = re.compile(_BLOCK.format("PRIVATE KEY"))
_CERTIFICATE = re.compile(_BLOCK.format("CERTIFICATE"))


class Certificate(NamedTuple):
    """One that is known to follow the profile."""

    fingerprint: str
    pem: str
    tls_name: str


class Identity(NamedTuple):
    key: str
    certificate: str

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.certificate)

    def __repr__(self) -> str:
        return f"<Identity {self.fingerprint}>"


def fingerprint_of(pem: str) -> str:
    """The SHA-256 of the first certificate's DER, in hex."""
    block = _CERTIFICATE.search(pem)
    if block is None:
        raise ValueError("not a certificate")
    return sha256(b64decode(block[1])).hexdigest()


def parse_identity(text: str) -> Identity | None:
    key, certificate = _KEY.search(text), _CERTIFICATE.search(text)
    return Identity(key[0], certificate[0]) if key and certificate else None
