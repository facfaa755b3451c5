"""Device keys: certificates in the one profile that memspace uses, and signatures."""

from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from typing import TypeAlias

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from memspace.node.mesh.devices.peers import Certificate, Identity, fingerprint_of
from memspace.origin.errors import BadInput

_PEM = serialization.Encoding.PEM
_FROM = datetime(2000, 1, 1, tzinfo=UTC)
_UNTIL = datetime(9999, 12, 31, tzinfo=UTC)
_GUEST_SEED = b"memspace guest, version 1"

_PublicKey: TypeAlias = ec.EllipticCurvePublicKey


def new_identity() -> Identity:
    return _issue(ec.generate_private_key(ec.SECP256R1()))


@cache
def guest_identity() -> Identity:
    """The same on every install, and no secret: it gets a stranger through TLS as far as Pair."""
    return identity_from(sha256(_GUEST_SEED).digest())


def identity_from(secret: bytes) -> Identity:
    """The same 32 bytes always give the same key and the same certificate."""
    number = int.from_bytes(secret)
    return _issue(ec.derive_private_key(number, ec.SECP256R1()))


def accept(pem: bytes) -> Certificate:
    """Raises BadInput unless this is self-signed and follows the profile to the letter.

    A looser one could vouch for other keys, shadow a peer's, or spoil the whole TLS bundle.
    """
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        key = certificate.public_key()
        if not isinstance(key, _PublicKey) or not isinstance(key.curve, ec.SECP256R1):
            raise ValueError("not a P-256 key")
        certificate.verify_directly_issued_by(certificate)
        model = _profile(key).sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    except Exception as error:  # the parser raises half a dozen unrelated types
        raise BadInput("not a memspace certificate") from error
    guest = x509.load_pem_x509_certificate(guest_identity().certificate.encode())
    follows_profile = certificate.tbs_certificate_bytes == model.tbs_certificate_bytes
    if not follows_profile or key == guest.public_key():
        raise BadInput("not a memspace certificate")
    text = certificate.public_bytes(_PEM).decode()
    return Certificate(fingerprint_of(text), text, _tls_name(key))


def sign(identity: Identity, kind: str, data: bytes) -> bytes:
    key = serialization.load_pem_private_key(identity.key.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key.sign(_label(kind) + data, ec.ECDSA(hashes.SHA256()))


def has_signed(certificate: Certificate, kind: str, data: bytes, signature: bytes) -> bool:
    key = x509.load_pem_x509_certificate(certificate.pem.encode()).public_key()
    assert isinstance(key, _PublicKey)
    try:
        key.verify(signature, _label(kind) + data, ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return False
    return True


def _label(kind: str) -> bytes:
    """64 bytes, since a TLS 1.2 caller chooses the first 32 that this key signs."""
    return f"memspace {kind}, version 1".encode().ljust(64, b".")


def _issue(key: ec.EllipticCurvePrivateKey) -> Identity:
    certificate = _profile(key.public_key()).sign(key, hashes.SHA256(), ecdsa_deterministic=True)
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Identity(secret.decode(), certificate.public_bytes(_PEM).decode())


def _tls_name(key: _PublicKey) -> str:
    """It travels in the clear, so it says nothing about the device."""
    info = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return f"{sha256(info).hexdigest()[:32]}.invalid"


def _profile(key: _PublicKey) -> x509.CertificateBuilder:
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, _tls_name(key))])
    signing_only = x509.KeyUsage(True, *[False] * 8)
    both_ends = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    return (
        x509.CertificateBuilder(name, name, key, 1, _FROM, _UNTIL)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(signing_only, critical=True)
        .add_extension(x509.ExtendedKeyUsage(both_ends), critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(_tls_name(key))]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key), critical=False)
    )
