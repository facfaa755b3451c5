"""The devices that this one is paired with. A device is its key; its name is only ours for it."""

import re
import time
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memspace.node.system.address import Address
from memspace.node.system.database import Database, StorageError
from memspace.origin.errors import NotFound, Silent
from memspace.origin.origin import Workspace
from memspace.origin.ref import name_from

_BLOCK = r"-----BEGIN {0}-----\s+([A-Za-z0-9+/=\s]+)-----END {0}-----\n?"
_KEY = re.compile(_BLOCK.format("PRIVATE KEY"))
_CERTIFICATE = re.compile(_BLOCK.format("CERTIFICATE"))
_LEARNED_ADDRESSES = 3
_LAST_SEEN_SECONDS = 30
"""How stale `last_seen` may be, so that a call seldom costs a write."""
SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.3, 1.2
_LATENCY_MARGIN = 1.5
_FULL_TRY_SECONDS = (30.0, 600.0)
"""The time between two tries with the whole deadline grows with the outage, within these."""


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

    @property
    def fingerprint(self) -> str:
        return self.certificate.fingerprint


class Peers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.outages = Outages(database)

    def all(self) -> list[Peer]:
        return self._select("1")

    def by_fingerprint(self, fingerprint: str) -> Peer | None:
        """None for a stranger, and for a device that was removed."""
        return next(iter(self._select("fingerprint = ?", fingerprint)), None)

    def named(self, name: str) -> Peer:
        for peer in self._select("name = ?", name_from(name, "")):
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
        rows = self._database.rows("SELECT fingerprint FROM peers WHERE name IS NULL")
        return [fingerprint for (fingerprint,) in rows]

    def add(self, certificate: Certificate, wish: str, own_name: str) -> Peer:
        """A device that is paired already keeps its name."""
        with self._database.transaction():
            if known := self.by_fingerprint(certificate.fingerprint):
                return known
            base, taken = name_from(wish, "device"), {own_name, *(p.name for p in self.all())}
            names = (base if number == 1 else f"{base}-{number}" for number in count(1))
            name = next(candidate for candidate in names if candidate not in taken)
            self._database.run(
                "INSERT OR REPLACE INTO peers VALUES (:fingerprint, :name, :pem, :tls_name, :now, "
                ":now, NULL)",
                {**certificate._asdict(), "name": name, "now": time.time()},
            )
            return self._select("name = ?", name)[0]

    def rename(self, peer: Peer, name: str) -> Peer:
        sql = "UPDATE peers SET name = ? WHERE fingerprint = ? AND name IS NOT NULL"
        self._database.run(sql, (name, peer.fingerprint))
        return self.named(name)

    def remove(self, peer: Peer) -> None:
        key = (peer.fingerprint,)
        with self._database.transaction():
            for table in ("addresses", "unmounted", "silences"):
                self._database.run(f"DELETE FROM {table} WHERE peer = ?", key)
            self._database.run(
                "UPDATE peers SET name = NULL, listing = NULL WHERE fingerprint = ?", key
            )

    def add_address(self, peer: Peer, address: Address) -> None:
        """One that a person gave, which stays until a person removes it."""
        sql = "REPLACE INTO addresses VALUES (?, ?, ?, 0, ?)"
        self._database.run(sql, (peer.fingerprint, *address, time.time()))
        self.outages.end(peer)  # at a new address it deserves the whole deadline again

    def remove_address(self, peer: Peer, address: Address) -> None:
        if address not in peer.addresses:
            known = ", ".join(map(str, peer.addresses)) or "none"
            raise NotFound(f"{address} is not an address of {peer.name}. It has: {known}.")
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
                "DELETE FROM addresses WHERE peer = :peer AND learned AND (host = :host OR rowid "
                "NOT IN (SELECT rowid FROM addresses WHERE peer = :peer AND learned "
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

    def _update(self, column: str, value: object, peer: Peer) -> None:
        sql = f"UPDATE peers SET {column} = ? WHERE fingerprint = ? AND name IS NOT NULL"
        _try_writing(self._database, sql, value, peer.fingerprint)

    def _select(self, condition: str, *parameters: str) -> list[Peer]:
        rows = self._database.rows(
            "SELECT name, fingerprint, certificate, tls_name, paired, last_seen FROM peers "
            f"WHERE name IS NOT NULL AND {condition} ORDER BY name",
            parameters,
        )
        return [
            Peer(
                name,
                Certificate(fingerprint, pem, tls_name),
                self._addresses(fingerprint),
                datetime.fromtimestamp(paired, UTC),
                datetime.fromtimestamp(seen, UTC) if seen else None,
            )
            for name, fingerprint, pem, tls_name, paired, seen in rows
        ]

    def _addresses(self, fingerprint: str) -> tuple[Address, ...]:
        sql = "SELECT host, port FROM addresses WHERE peer = ? ORDER BY added DESC"
        return tuple(Address(*row) for row in self._database.rows(sql, (fingerprint,)))


class Outages:
    """Which devices are known to be down, and how long each is worth waiting for."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def short_wait(self, peer: Peer) -> float | None:
        """Seconds for it to show a sign of life. None if it is owed the whole deadline."""
        if (row := self._row(peer)) is None:
            return None
        (since, last_tried), (soonest, latest) = row, _FULL_TRY_SECONDS
        tried_lately = 0 <= time.time() - last_tried < min(max(soonest, last_tried - since), latest)
        return self._wait(peer) if tried_lately else None

    def begin(self, peer: Peer, reason: Silent) -> None:
        """It was given the whole deadline, and let it pass."""
        now, row = time.time(), self._row(peer)
        if row is None or not 0 <= now - row[1] < _FULL_TRY_SECONDS[0] / 2:
            since = row[0] if row else now
            sql = "REPLACE INTO silences VALUES (?, ?, ?, ?)"
            _try_writing(self._database, sql, peer.fingerprint, since, now, str(reason))

    def end(self, peer: Peer) -> None:
        if self._row(peer) is not None:
            _try_writing(self._database, "DELETE FROM silences WHERE peer = ?", peer.fingerprint)

    def note_latency(self, peer: Peer, seconds: float) -> None:
        """A device behind a slow link needs a longer wait, or it could not be seen to return."""
        if abs(_wait_for(seconds) - self._wait(peer)) > SHORTEST_WAIT_SECONDS / 3:
            sql = "REPLACE INTO paces VALUES (?, ?)"
            _try_writing(self._database, sql, peer.fingerprint, seconds)

    def _wait(self, peer: Peer) -> float:
        sql = "SELECT seconds FROM paces WHERE peer = ?"
        return _wait_for(self._database.value(sql, (peer.fingerprint,)) or 0.0)

    def _row(self, peer: Peer) -> tuple[float, float] | None:
        sql = "SELECT since, last_tried FROM silences WHERE peer = ?"
        row: tuple[float, float] | None = self._database.row(sql, (peer.fingerprint,))
        return row


def _wait_for(latency: float) -> float:
    return min(max(SHORTEST_WAIT_SECONDS, _LATENCY_MARGIN * latency), _LONGEST_WAIT_SECONDS)


def _try_writing(database: Database, sql: str, *values: object) -> None:
    """For what only saves time: a full disk must not cost the answer that it came with."""
    with suppress(StorageError):
        database.run(sql, values)
