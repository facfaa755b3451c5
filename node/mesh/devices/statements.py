"""What my devices sign for each other. Any member may pass these on, and none can alter them."""

from datetime import datetime
from hashlib import sha256
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from memspace.node.access.projects import Mark
from memspace.node.mesh.devices.peers import Identity


class _Statement(Struct, frozen=True, kw_only=True, tag=str.lower, omit_defaults=True):
    signer: str = ""
    """A fingerprint, as all the keys here are."""


class Card(_Statement, frozen=True, kw_only=True):
    """What a device says of itself. The highest counter wins."""

    counter: int = 0
    name: str = ""
    addresses: tuple[str, ...] = ()
    has_history: bool = False
    copies: dict[str, Annotated[datetime, Meta(tz=True)]] = {}
    """The members that it holds a whole copy of, and a time that each copy is no older than."""
    private: tuple[tuple[Mark, ...], ...] = ()
    """For each project that is private there, digests that tell it."""
    receipts: tuple[str, ...] = ()
    """For itself, in case it is rolled back. The latest comes last."""
    signers: tuple[str, ...] = ()
    """Random marks of the last machines that signed over another's card under this key."""
    sealing_key: bytes = b""
    """The public X25519 key that what a store holds for it is sealed to."""
    hub: bool = False
    relay_only: bool = False
    """Only its wish, which a thief could change: what holds is a `RelayOnly`."""


class Decision(_Statement, frozen=True, kw_only=True):
    subject: str
    nonce: str = ""
    after: tuple[str, ...] = ()
    """The adds that took its signer back, and the tombstones that it follows."""


class Add(Decision, frozen=True, kw_only=True):
    """The subject is my own device."""

    lifts: tuple[str, ...] = ()
    """The subject's tombstones, which this new pairing ends."""


class Tombstone(Decision, frozen=True, kw_only=True):
    """The subject is out."""

    keep: bool = False
    """Whether the copies of its history stay."""
    heard: tuple[str, ...] = ()
    """The subject's decisions that the remover held. Any other may be a thief's."""


class Token(Decision, frozen=True, kw_only=True):
    """The subject is the key of short-lived hosts, which use the store and are no members."""

    name: str
    certificate: str
    sealing_key: bytes
    expires: Annotated[datetime, Meta(tz=True)] | None = None


class RelayOnly(Decision, frozen=True, kw_only=True):
    """The subject, which signs it, is granted nothing, and its decisions from now on do not count.

    It lasts until the subject is removed and paired again.
    """

    heard: tuple[str, ...] = ()
    """Its earlier decisions, which stand."""


Statement = Card | Add | Tombstone | RelayOnly | Token

_decode = msgspec.json.Decoder(Statement).decode


class Signed(Struct, frozen=True):
    body: bytes
    signature: bytes
    certificate: bytes

    @property
    def id(self) -> str:
        """Of the body alone, since a signature can be altered and still verify."""
        return sha256(self.body).hexdigest()[:32]


class Entry(NamedTuple):
    statement: Statement
    signed: Signed


def sign(identity: Identity, statement: Statement) -> Entry:
    from memspace.node.mesh.devices import certificates

    statement = msgspec.structs.replace(statement, signer=identity.fingerprint)
    body = msgspec.json.encode(statement, order="deterministic")
    signature = certificates.sign(identity, _kind(statement), body)
    return Entry(statement, Signed(body, signature, identity.certificate.encode()))


def verified(signed: Signed) -> Entry | None:
    """None if it is forged, or of a kind that only a later memspace knows."""
    from memspace.node.mesh.devices import certificates

    try:
        statement, certificate = trusted(signed).statement, certificates.accept(signed.certificate)
        if isinstance(statement, Token):
            subject = certificates.accept(statement.certificate.encode())
            if subject.fingerprint != statement.subject:
                return None
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    is_signed = certificates.has_signed(
        certificate, _kind(statement), signed.body, signed.signature
    )
    is_own = certificate.fingerprint == statement.signer
    return Entry(statement, signed) if is_signed and is_own else None


def trusted(signed: Signed) -> Entry:
    """One that was verified when it was stored."""
    return Entry(_decode(signed.body), signed)


def _kind(statement: Statement) -> str:
    return type(statement).__name__.lower()
