"""A device's key and certificate as PEM text, which is all that dialling and serving need."""

import re
from base64 import b64decode
from hashlib import sha256
from typing import NamedTuple

from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import locked
from memspace.origin.errors import MemspaceError

FILE_NAME = "identity.pem"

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


def load_identity(home: Home) -> Identity:
    """Made on first use, and never replaced: a new one would undo every pairing."""
    path = home.path / FILE_NAME
    if not path.exists():
        from memspace.node.mesh.devices.certificates import new_identity

        with locked(home.create() / "identity.lock", wait=30):
            if not path.exists():
                write_private(path, "".join(new_identity()).encode())
    text = path.read_text("ascii", errors="replace")
    key, certificate = _KEY.search(text), _CERTIFICATE.search(text)
    if key is None or certificate is None:
        raise MemspaceError(f"{path} is damaged. Put back a backup, or delete it and pair again.")
    return Identity(key[0], certificate[0])
