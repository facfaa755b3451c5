"""The devices that this one is paired with. A device is its key; its name is only ours for it."""

import re
import time
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memspace.node.mesh.devices.clones import Clones
from memspace.node.mesh.devices.logins import Logins
from memspace.node.mesh.devices.outages import Outages
from memspace.node.system.address import Address, SshAddress
from memspace.node.system.database import Database, StorageError
from memspace.origin.errors import NotFound
from memspace.origin.origin import Workspace
from memspace.origin.ref import name_from

_BLOCK = r"-----BEGIN {0}-----\s+([A-Za-z0-9+/=\s]+)-----END {0}-----\n?"
_KEY = re.compile(_BLOCK.format("PRIVATE KEY"))
_CERTIFICATE = re.compile(_BLOCK.format("CERTIFICATE"))
_LEARNED_ADDRESSES = 3
_FROM_CARD = 2
_LAST_SEEN_SECONDS = 30
"""How stale `last_seen` may be, so that a call seldom costs a write."""


class Certificate(NamedTuple):
    """One that is known to follow the profile."""

    fingerprint: str
    pem: str
    tls_name: str


class Identity(NamedTuple):
    """As PEM text, which is all that dialling and serving need."""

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


class Peer(NamedTuple):
    name: str
    certificate: Certificate
    addresses: tuple[Address, ...]
    """The latest first."""
    paired: datetime
    last_seen: datetime | None
    logins: tuple[SshAddress, ...] = ()
    member: bool = False
    """Of my group."""
    wished: bool = False
    """This side has said that it is mine, and waits to hear the same."""
    kept: bool = False
    """Removed, but its copy stays."""
    store_only: bool = False
    """A token, or on a token's host a member. It is `kept` too: it never calls or is called."""
    hub: bool = False
    """A member that relays for the others."""
    relay_only: bool = False
    """It is granted nothing, and is asked nothing. If it is no member, it may join only as such."""

    @property
    def fingerprint(self) -> str:
        return self.certificate.fingerprint

    @property
    def places(self) -> tuple[Address | SshAddress, ...]:
        """All that a person calls its addresses."""
        return *self.addresses, *self.logins

    @property
    def is_said_mine(self) -> bool:
        return self.member or self.wished


class Peers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.outages = Outages(database)
        self.clones = Clones(database)
        self.logins = Logins(database)

    def all(self) -> list[Peer]:
        return self._select("NOT kept")

    def kept(self) -> list[Peer]:
        return self._select("kept")

    def hubs(self) -> list[Peer]:
        return self._select("member AND hub")

    def are_members(self, one: str, other: str) -> bool:
        sql = "SELECT count(*) = 2 FROM peers WHERE member AND fingerprint IN (?, ?)"
        return bool(self._database.value(sql, (one, other)))

    def attends(self, peer: Peer) -> bool:
        """Whether it has a stream open to this device's node, to be called back on."""
        sql = "SELECT attends FROM peers WHERE fingerprint = ?"
        return bool(self._database.value(sql, (peer.fingerprint,)))

    def set_attending(self, fingerprints: Sequence[str]) -> None:
        self._database.run("UPDATE peers SET attends = 0 WHERE attends")
        for key in ((each,) for each in fingerprints):
            self._database.run("UPDATE peers SET attends = 1 WHERE fingerprint = ?", key)

    def standings(self) -> object:
        """It changes when a device comes or goes, and is quick to ask."""
        return self._database.rows("SELECT name, member, wished, kept FROM peers")

    def by_fingerprint(self, fingerprint: str) -> Peer | None:
        """None for a stranger, and for a device that was removed."""
        return next(iter(self._select("NOT kept AND fingerprint = ?", fingerprint)), None)

    def reader(self, fingerprint: str) -> Peer | None:
        """One that may hold grants, though perhaps only to read through the store."""
        condition = "(store_only OR NOT kept) AND fingerprint = ?"
        return next(iter(self._select(condition, fingerprint)), None)

    def named(self, name: str, or_kept: bool = False) -> Peer:
        for peer in self._select("name = ?", name_from(name, "")):
            if peer.store_only and not or_kept:
                raise NotFound(
                    f"{peer.name} is reached only through the store, with a token. To change what "
                    "a token reads, revoke it with `memspace device remove`, and make another."
                )
            if peer.kept and not or_kept:
                raise NotFound(f"{peer.name} was removed, and only its history is kept here.")
            return peer
        names = ", ".join(peer.name for peer in self.all())
        advice = f"Paired devices: {names}." if names else "Pair one with `memspace pair`."
        raise NotFound(f"No paired device is called {name[:80]!r}. {advice}")

    def certificates(self) -> list[str]:
        """Removed devices' too: shut out by TLS, they could not tell a refusal from sleep."""
        rows = self._database.rows("SELECT certificate FROM peers ORDER BY fingerprint")
        return [pem for (pem,) in rows]

    def removed(self) -> list[str]:
        """Their fingerprints."""
        sql = "SELECT fingerprint FROM peers WHERE name IS NULL OR (kept AND NOT store_only)"
        return [fingerprint for (fingerprint,) in self._database.rows(sql)]

    def add(self, certificate: Certificate, wish: str, own_name: str) -> Peer:
        """A device that is paired already keeps its name."""
        with self._database.transaction():
            if known := self.by_fingerprint(certificate.fingerprint):
                return known
            others = self._select("fingerprint != ?", certificate.fingerprint)
            base, taken = name_from(wish, "device"), {own_name, *(p.name for p in others)}
            names = (base if number == 1 else f"{base}-{number}" for number in count(1))
            name = next(candidate for candidate in names if candidate not in taken)
            self._database.run(
                "REPLACE INTO peers (fingerprint, name, certificate, tls_name, paired) "
                "VALUES (:fingerprint, :name, :pem, :tls_name, :now)",
                {**certificate._asdict(), "name": name, "now": time.time()},
            )
            return self._select("name = ?", name)[0]

    def rename(self, peer: Peer, name: str) -> Peer:
        sql = "UPDATE peers SET name = ? WHERE fingerprint = ? AND name IS NOT NULL"
        self._database.run(sql, (name, peer.fingerprint))
        return self.named(name, or_kept=True)

    def set_member(self, peer: Peer) -> None:
        self._set("member", True, peer)

    def set_store_only(self, peer: Peer) -> None:
        sql = "UPDATE peers SET kept = 1, store_only = 1 WHERE fingerprint = ?"
        self._database.run(sql, (peer.fingerprint,))

    def set_role(self, peer: Peer, hub: bool, relay_only: bool) -> None:
        self._set("hub", hub, peer)
        self._set("relay_only", relay_only, peer)

    def set_wished(self, peer: Peer, wished: bool = True) -> None:
        self._set("wished", wished, peer)

    def receipt(self, peer: Peer) -> str | None:
        """The last that it gave us."""
        sql = "SELECT receipt FROM peers WHERE fingerprint = ?"
        receipt: str | None = self._database.value(sql, (peer.fingerprint,))
        return receipt

    def keep_receipt(self, peer: Peer, receipt: str | None) -> None:
        self._update("receipt", receipt, peer)

    def remove(self, peer: Peer, keep: bool = False) -> None:
        key = (peer.fingerprint,)
        with self._database.transaction():
            for table in ("addresses", "logins", "unmounted", "silences"):
                self._database.run(f"DELETE FROM {table} WHERE peer = ?", key)
            self._database.run(
                "UPDATE peers SET name = iif(?2, name, NULL), kept = ?2, listing = NULL, "
                "granted = NULL, member = 0, wished = 0, store_only = 0, hub = 0, relay_only = 0 "
                "WHERE fingerprint = ?1",
                (*key, keep),
            )

    def add_address(self, peer: Peer, address: Address | SshAddress) -> None:
        """One that a person gave, which stays until a person removes it."""
        if isinstance(address, SshAddress):
            self.logins.add(peer.fingerprint, address)
        else:
            sql = "REPLACE INTO addresses VALUES (?, ?, ?, 0, ?)"
            self._database.run(sql, (peer.fingerprint, *address, time.time()))
        self.outages.end(peer)  # at a new address it deserves the whole deadline again

    def set_own_addresses(self, fingerprint: str, addresses: Sequence[Address]) -> None:
        """Those that a member says it listens on. They come after the ones that were proven."""
        sql = f"DELETE FROM addresses WHERE peer = ? AND learned = {_FROM_CARD}"
        self._database.run(sql, (fingerprint,))
        self._database.run_many(
            f"INSERT OR IGNORE INTO addresses VALUES (?, ?, ?, {_FROM_CARD}, ?)",
            [(fingerprint, *address, -number) for number, address in enumerate(addresses)],
        )

    def remove_address(self, peer: Peer, address: Address | SshAddress) -> None:
        if address not in peer.places:
            known = ", ".join(map(str, peer.places)) or "none"
            raise NotFound(f"{address} is not an address of {peer.name}. It has: {known}.")
        if isinstance(address, SshAddress):
            self.logins.remove(peer.fingerprint, address)
        else:
            sql = "DELETE FROM addresses WHERE peer = ? AND host = ? AND port = ?"
            self._database.run(sql, (peer.fingerprint, *address))

    def learned_addresses(self, peer: Peer) -> set[Address]:
        sql = "SELECT host, port FROM addresses WHERE peer = ? AND learned"
        return {Address(*row) for row in self._database.rows(sql, (peer.fingerprint,))}

    def moved(self, peer: Peer, address: Address) -> None:
        """It has just proved its key at this address."""
        with suppress(StorageError), self._database.transaction():
            if self.by_fingerprint(peer.fingerprint):
                self.learn_address(peer, address)
                self.outages.end(peer)

    def learn_address(self, peer: Peer, address: Address) -> None:
        """Only the last few learned addresses are kept, and one port for each host."""
        if peer.addresses[:1] == (address,):
            return
        values = {"peer": peer.fingerprint, **address._asdict(), "now": time.time()}
        with suppress(StorageError), self._database.transaction():
            self._database.run(
                "DELETE FROM addresses WHERE peer = :peer AND learned = 1 AND (host = :host OR "
                "rowid NOT IN (SELECT rowid FROM addresses WHERE peer = :peer AND learned = 1 "
                f"ORDER BY added DESC LIMIT {_LEARNED_ADDRESSES - 1}))",
                values,
            )
            self._database.run(
                "INSERT INTO addresses VALUES (:peer, :host, :port, 1, :now) "
                "ON CONFLICT (peer, host, port) DO UPDATE SET added = :now",
                values,
            )

    def saw(self, peer: Peer) -> None:
        now = time.time()
        if not peer.last_seen or abs(now - peer.last_seen.timestamp()) > _LAST_SEEN_SECONDS:
            self._update("last_seen", now, peer)

    def listing(self, peer: Peer) -> list[Workspace]:
        """What it shared with us when we last asked."""
        sql = "SELECT listing FROM peers WHERE fingerprint = ?"
        stored = self._database.value(sql, (peer.fingerprint,))
        return msgspec.json.decode(stored, type=list[Workspace]) if stored else []

    def keep_listing(self, peer: Peer, workspaces: list[Workspace]) -> list[Workspace]:
        """Returns them with their earlier names, by which they are still the same projects."""
        earlier = self.listing(peer)
        former = {w.id: {*w.former_projects, w.project} for w in earlier if w.project == w.name}
        taken = {workspace.project for workspace in workspaces}
        listed = [
            replace(w, former_projects=tuple(sorted(former.get(w.id, set()) - taken)))
            for w in workspaces
        ]
        if listed != earlier:
            self._update("listing", msgspec.json.encode(listed), peer)
        return listed

    def _set(self, column: str, value: object, peer: Peer) -> None:
        sql = f"UPDATE peers SET {column} = ? WHERE fingerprint = ? AND name IS NOT NULL"
        self._database.run(sql, (value, peer.fingerprint))

    def _update(self, column: str, value: object, peer: Peer) -> None:
        with suppress(StorageError):  # a full disk must not cost the answer that this came with
            self._set(column, value, peer)

    def _select(self, condition: str, *parameters: str) -> list[Peer]:
        rows = self._database.rows(
            "SELECT name, fingerprint, certificate, tls_name, paired, last_seen, member, wished, "
            "kept, store_only, hub, relay_only "
            f"FROM peers WHERE name IS NOT NULL AND {condition} ORDER BY name",
            parameters,
        )
        return [
            Peer(
                name,
                Certificate(fingerprint, pem, tls_name),
                self._addresses(fingerprint),
                datetime.fromtimestamp(paired, UTC),
                datetime.fromtimestamp(seen, UTC) if seen else None,
                self.logins.of(fingerprint),
                *map(bool, standing),
            )
            for name, fingerprint, pem, tls_name, paired, seen, *standing in rows
        ]

    def _addresses(self, fingerprint: str) -> tuple[Address, ...]:
        sql = "SELECT host, port FROM addresses WHERE peer = ? ORDER BY added DESC"
        return tuple(Address(*row) for row in self._database.rows(sql, (fingerprint,)))
