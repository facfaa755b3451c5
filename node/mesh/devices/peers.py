"""The devices that this one is paired with. A peer is its key; its name is only ours for it."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.identity import Certificate
from memspace.node.system.database import Database, StorageError
from memspace.origin.errors import NotFound
from memspace.origin.origin import Workspace
from memspace.origin.query import Selection
from memspace.origin.ref import name_from

_LEARNED_ADDRESSES = 3
_SIGHTING_SECONDS = 30
"""How stale `last_seen` may be, so that a call seldom costs a write."""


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
            name = _unused(name_from(wish, "device"), {own_name, *(p.name for p in self.all())})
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
        with self._database.transaction():
            self._database.run(
                "INSERT OR REPLACE INTO addresses VALUES (?, ?, ?, 0, ?)",
                (peer.fingerprint, *address, time.time()),
            )
            self._end_silence(peer)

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
                self._end_silence(peer)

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
        if not peer.last_seen or abs(now - peer.last_seen.timestamp()) > _SIGHTING_SECONDS:
            self._jot("last_seen", now, peer)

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
            self._jot("listing", msgspec.json.encode(listed), peer)
        return listed

    def drop_listed(self, peer: Peer, selection: Selection) -> None:
        """It has read none of these, so it shares them no more."""
        self.keep_listing(peer, [w for w in self.listing(peer) if not selection.covers(w.id)])

    def _end_silence(self, peer: Peer) -> None:
        """With a new address, a device that was down deserves the full deadline again."""
        self._database.run("DELETE FROM silences WHERE peer = ?", (peer.fingerprint,))

    def _jot(self, column: str, value: object, peer: Peer) -> None:
        """These are conveniences: a full disk must not cost the answer that they came with."""
        with suppress(StorageError):
            self._database.run(
                f"UPDATE peers SET {column} = ? WHERE fingerprint = ? AND name IS NOT NULL",
                (value, peer.fingerprint),
            )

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


def _unused(name: str, taken: set[str]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)
