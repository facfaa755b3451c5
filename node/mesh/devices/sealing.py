"""Seals bytes so that one reader can open them, and only in the folder that they were put in."""

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from memspace.node.mesh.devices.peers import Identity

MOST_SEALED = 4 << 20
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Unusable(Exception):
    """What the store holds is missing, damaged or forged. The text completes "its history ..."."""


def sealing_key(identity: Identity) -> X25519PrivateKey:
    """Derived, so that there is no second secret to lose."""
    derivation = HKDF(SHA256(), 32, None, b"memspace sealing key, version 1")
    return X25519PrivateKey.from_private_bytes(derivation.derive(identity.key.encode()))


def public_sealing_key(identity: Identity) -> bytes:
    return sealing_key(identity).public_key().public_bytes_raw()


def seal(data: bytes, key: bytes, folder: str) -> bytes:
    try:
        public = X25519PublicKey.from_public_bytes(key)
        return _SUITE.encrypt(zstandard.compress(data), public, folder.encode())
    except ValueError:
        raise Unusable("cannot be sealed to the key on that device's card") from None


def unseal(sealed: bytes, key: X25519PrivateKey, folder: str) -> bytes:
    """Anyone can seal, so this says nothing of who did."""
    try:
        packed = _SUITE.decrypt(sealed, key, folder.encode())
        if 0 <= zstandard.frame_content_size(packed) <= MOST_SEALED:
            return zstandard.decompress(packed)
    except (InvalidTag, ValueError, zstandard.ZstdError):
        pass
    raise Unusable("is damaged or half synced")
