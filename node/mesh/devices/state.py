"""mesh.db, which the node and the commands share: a change holds from the next call on."""

import time
from functools import cached_property
from typing import TYPE_CHECKING

from memspace.node.access.audit import Audit
from memspace.node.access.choices import Choices
from memspace.node.access.sharing import set_consent, withdraw_all
from memspace.node.local.settings import default_name
from memspace.node.mesh.devices.peers import Certificate, Identity, Peer, Peers, parse_identity
from memspace.node.system.address import ALL_INTERFACES, Address
from memspace.node.system.database import Database, Migration, folder_of
from memspace.node.system.home import MESH_NAME, Home, write_private
from memspace.node.system.locks import locked
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.ref import name_from

if TYPE_CHECKING:
    import sqlite_utils

FILE_NAME = MESH_NAME
TRIES = 3
LIFETIME_SECONDS = 600.0

_UNUSED = "joined IS NULL AND expires > :now"
_OPEN = f"{_UNUSED} AND tries < {TRIES}"

_FIRST = (
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE peers (
        fingerprint TEXT PRIMARY KEY,
        name TEXT UNIQUE,  -- null once removed: the certificate stays, so that it can be told so
        certificate TEXT NOT NULL,
        tls_name TEXT NOT NULL,
        paired REAL NOT NULL,
        last_seen REAL,
        listing BLOB
    )""",
    """CREATE TABLE addresses (
        peer TEXT NOT NULL REFERENCES peers,
        host TEXT NOT NULL,
        port INTEGER NOT NULL,
        learned INTEGER NOT NULL,  -- from the peer's calls, as against given by a person
        added REAL NOT NULL,
        PRIMARY KEY (peer, host, port)
    )""",
    """CREATE TABLE grants (
        peer TEXT NOT NULL REFERENCES peers,
        workspace TEXT NOT NULL,  -- an id, or * for all
        allowed INTEGER NOT NULL,  -- 0 makes it an exception to *
        copy INTEGER NOT NULL,
        expires REAL,
        docs INTEGER NOT NULL,
        PRIMARY KEY (peer, workspace)
    )""",
    """CREATE TABLE unmounted (
        peer TEXT NOT NULL REFERENCES peers,
        workspace TEXT NOT NULL,  -- the peer's id for it
        name TEXT NOT NULL,
        PRIMARY KEY (peer, workspace)
    )""",
    """CREATE TABLE silences (
        peer TEXT PRIMARY KEY REFERENCES peers,
        since REAL NOT NULL,
        last_tried REAL NOT NULL,
        reason TEXT NOT NULL
    )""",
    """CREATE TABLE paces (
        peer TEXT PRIMARY KEY REFERENCES peers,
        seconds REAL NOT NULL  -- that a first call takes, where that is long
    )""",
    """CREATE TABLE pairing_window (
        code TEXT PRIMARY KEY,
        expires REAL NOT NULL,
        tries INTEGER NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        joined TEXT REFERENCES peers
    )""",
)


def _create_tables(database: "sqlite_utils.Database") -> None:
    for statement in _FIRST:
        database.execute(statement)


def _grants_apart(database: "sqlite_utils.Database") -> None:
    if (folder := folder_of(database)) and (grants := list(database.table("grants").rows)):
        from memspace.node.archive.upgrading import move_grants_out

        move_grants_out(grants, folder)
    database.table("grants").drop()


def _group(database: "sqlite_utils.Database") -> None:
    peers = database.table("peers")
    for flag in ("member", "wished", "kept"):
        peers.add_column(flag, int, not_null_default=0)
    peers.add_column("receipt", str).add_column("granted", bytes)
    database.table("pairing_window").add_column("mine", int, not_null_default=0)
    signed = dict.fromkeys(("body", "signature", "certificate"), bytes)
    database.table("statements").create({"id": str, **signed}, pk="id")
    database.table("receipts").create({"peer": str, "receipt": str}).create_index(["peer"])


def _tokens(database: "sqlite_utils.Database") -> None:
    database.table("peers").add_column("store_only", int, not_null_default=0)


def _hubs(database: "sqlite_utils.Database") -> None:
    for flag in ("hub", "relay_only", "attends"):
        database.table("peers").add_column(flag, int, not_null_default=0)


def _logins(database: "sqlite_utils.Database") -> None:
    names = {"peer": str, "address": str}
    database.table("logins").create({**names, "program": str}, pk=("peer", "address"))
    failure = {"kind": str, "reason": str, "repeats": int, "at": float, "by_node": int}
    database.table("login_failures").create(
        {"address": str, "agent": str, **failure}, pk=("address", "agent")
    )


MIGRATIONS: list[Migration] = [_create_tables, _grants_apart, _group, _tokens, _hubs, _logins]


class PairingFailed(MemspaceError):
    """Nothing was paired."""


class NobodyNearby(PairingFailed):
    """No node on the LAN waits for a code, so an address is needed."""


class Window:
    """There is one at most. It is known by its code, so an older code can touch no newer one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, code: str, seconds: float = LIFETIME_SECONDS, mine: bool = False) -> None:
        with self._database.transaction():
            self._database.run("DELETE FROM pairing_window")
            self._database.run(
                "INSERT INTO pairing_window (code, expires, mine) VALUES (?, ?, ?)",
                (code, time.time() + seconds, mine),
            )

    def close(self, code: str) -> None:
        self._database.run("DELETE FROM pairing_window WHERE code = ?", (code,))

    def is_open(self) -> bool:
        return self._code_where(_OPEN) is not None

    def is_for_mine(self) -> bool:
        return self._code_where("mine") is not None

    def awaits_words(self) -> bool:
        """Whether it is open to a code of words. An invite says by itself where to go."""
        return "-" in (self._code_where(_OPEN) or "")

    def spend_try(self) -> str | None:
        """The code to test one guess against, or None if no guess is allowed."""
        with self._database.transaction():
            code = self._code_where(_OPEN)
            if code is not None:
                self._database.run("UPDATE pairing_window SET tries = tries + 1")
            return code

    def note_failure(self, code: str) -> None:
        sql = "UPDATE pairing_window SET failures = failures + 1 WHERE code = ?"
        self._database.run(sql, (code,))

    def use(self, code: str, fingerprint: str) -> bool:
        """Whether the code was still good. It is not afterwards."""
        with self._database.transaction():
            if self._code_where(_UNUSED) != code:
                return False
            self._database.run("UPDATE pairing_window SET joined = ?", (fingerprint,))
            return True

    def outcome(self, code: str) -> str | None:
        """The fingerprint of the device that joined, or None while one still may."""
        sql = "SELECT joined, failures, expires FROM pairing_window WHERE code = ?"
        row = self._database.row(sql, (code,))
        if row is None:
            raise PairingFailed("A newer `memspace pair` replaced this code. Use the new one.")
        joined: str | None = row[0]
        if joined is None and (row[1] >= TRIES or row[2] <= time.time()):
            cause = f"was tried wrongly {TRIES} times" if row[1] >= TRIES else "expired"
            raise PairingFailed(f"The code {cause}. Run `memspace pair` again for a new one.")
        return joined

    def _code_where(self, condition: str) -> str | None:
        sql = f"SELECT code FROM pairing_window WHERE {condition}"
        code: str | None = self._database.value(sql, {"now": time.time()})
        return code


class MeshState:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.database = Database(home.create() / FILE_NAME, MIGRATIONS)
        self.audit = Audit(home.path)
        self.peers = Peers(self.database)
        self.choices = Choices(home.path)
        self.window = Window(self.database)

    @cached_property
    def identity(self) -> Identity:
        """Made on first use."""
        path = self.home.path / "identity.pem"
        if not path.exists():
            from memspace.node.mesh.devices.certificates import new_identity

            with locked(path.with_suffix(".lock"), wait=30):
                if not path.exists():
                    write_private(path, "".join(new_identity()).encode())
        if identity := parse_identity(path.read_text("ascii", errors="replace")):
            return identity
        raise MemspaceError(f"{path} is damaged. Put back a backup, or delete it and pair again.")

    @property
    def name(self) -> str:
        return self._setting("name") or default_name()

    @property
    def listen_address(self) -> Address:
        """Where this home's node listens, or did when it last ran."""
        return self.last_listened or Address.parse(ALL_INTERFACES, listening=True)

    @property
    def last_listened(self) -> Address | None:
        return Address.parse(text, listening=True) if (text := self._setting("listen")) else None

    @property
    def discovers(self) -> bool:
        """False if this home's node last ran with --no-discovery."""
        return self._setting("discovery") != "off"

    @property
    def store_counter(self) -> int:
        """It orders what this device says live and what it puts in a store."""
        return int(self._setting("store counter") or 0)

    def raise_store_counter(self, above: int = 0) -> int:
        """The clock decides nothing, but as a rule spares a restored device being told to jump."""
        with self.database.transaction(durable=True):
            counter = max(self.store_counter, above, time.time_ns() // 1_000_000) + 1
            self._set("store counter", str(counter))
        return counter

    @property
    def hub_mode(self) -> str:
        """`on`, `relay-only` or `off`."""
        return self._setting("hub") or "off"

    def set_hub_mode(self, mode: str) -> None:
        self._set("hub", mode)

    def remember_node(self, listen: Address, discovery: bool) -> None:
        with self.database.transaction():
            self._set("listen", str(listen))
            self._set("discovery", "on" if discovery else "off")

    def rename(self, wish: str) -> str:
        with self.database.transaction():
            name = self.free_name(wish)
            self._set("name", name)
        return name

    def free_name(self, wish: str) -> str:
        return _free_name(wish, [*self.peers.all(), *self.peers.kept()])

    def rename_peer(self, peer: Peer, wish: str) -> Peer:
        with self.database.transaction():
            others = [
                one
                for one in [*self.peers.all(), *self.peers.kept()]
                if one.fingerprint != peer.fingerprint
            ]
            name = _free_name(wish, others)
            if name == self.name:
                raise BadInput(f"This device is called {name!r}. Choose another name.")
            return self.peers.rename(peer, name)

    def befriend(self, certificate: Certificate, wish: str) -> Peer:
        """Our own name is fixed from now on, or a new host name could collide with a peer's."""
        with self.database.transaction():
            if not self.peers.by_fingerprint(certificate.fingerprint):
                withdraw_all(self.choices, certificate.fingerprint)  # pairing shares nothing
                self.peers.clones.start_over()
            return self.peers.add(certificate, wish, own_name=self.rename(self.name))

    def unpair(self, peer: Peer, keep: bool = False) -> None:
        self.peers.remove(peer, keep)
        withdraw_all(self.choices, peer.fingerprint)
        set_consent(self.choices, peer.fingerprint, False)

    def take_key(self, new: Identity, name: str) -> None:
        """Guests know only the old one, so they are unpaired."""
        with self.database.transaction(durable=True):
            for peer in self.peers.all():
                if not peer.member or peer.fingerprint == new.fingerprint:
                    self.unpair(peer)
            self.rename(name)
            self.database.run("DELETE FROM receipts")
            self.database.run("UPDATE peers SET receipt = NULL")
            write_private(self.home.path / "identity.pem", "".join(new).encode())
        self.identity = new

    def sign_as(self, other: Identity) -> None:
        """In this object alone. The home still gets a key, by whose file its clones are told."""
        _own, self.identity = self.identity, other

    def close(self) -> None:
        self.choices.close()
        self.database.close()

    def _setting(self, key: str) -> str | None:
        value: str | None = self.database.value("SELECT value FROM settings WHERE key = ?", (key,))
        return value

    def _set(self, key: str, value: str) -> None:
        self.database.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))


def _free_name(wish: str, peers: list[Peer]) -> str:
    name = name_from(wish, "")
    if not name:
        raise BadInput(f"{wish[:80]!r} cannot name a device. Use letters, digits and hyphens.")
    if any(peer.name == name for peer in peers):
        raise BadInput(f"A paired device is called {name!r}. Choose another name.")
    return name
