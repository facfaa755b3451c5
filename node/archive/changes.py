"""The change sequence, which the index and peers' copies follow. Call within a transaction."""

import os
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from memspace.node.system.database import Database

_KEYED_BY_TEXT = ("doc", "bash", "zsh", "fish", "powershell", "nushell")


class Counters(NamedTuple):
    epoch: str
    sequence: int
    scrubs: int
    rules: str
    unswept: int | None


def counters(db: Database) -> Counters:
    return Counters(*db.row("SELECT epoch, sequence, scrubs, rules, unswept FROM counters"))


def next_sequence(db: Database) -> int:
    db.run("UPDATE counters SET sequence = sequence + 1")
    sequence: int = db.value("SELECT sequence FROM counters")
    db.run("REPLACE INTO tokens VALUES (?, ?)", (sequence, int.from_bytes(os.urandom(6))))
    return sequence


def token_of(db: Database, sequence: int) -> int:
    """Two archives that agree on it have had the same changes up to that one."""
    return db.value("SELECT token FROM tokens WHERE sequence = ?", (sequence,)) or 0


def mark_changed(db: Database, records: Iterable[int]) -> None:
    for record in records:
        db.run("UPDATE records SET sequence = ? WHERE id = ?", (next_sequence(db), record))


def mark_withdrawn(db: Database, record: int) -> None:
    """Tell followers to drop a record, before it is erased, moved or seen by fewer readers."""
    db.run(
        "INSERT INTO erasures SELECT ?, id, ?, workspace FROM records WHERE id = ?",
        (next_sequence(db), identity_for_peers(db, record), record),
    )


def identity_for_peers(db: Database, record: int) -> str | None:
    sql = """SELECT identity, source, session, number, masks NOT NULL
             FROM records JOIN sessions ON key = session WHERE records.id = ?"""
    return (row := db.row(sql, (record,))) and safe_identity(*row)


def safe_identity(identity: str, source: str, session: str, number: int, masked: bool) -> str:
    """One that is a hash of the record's text would let a peer test guesses at what is masked."""
    if masked and source in _KEYED_BY_TEXT:
        return sha256(f"{session}/{number}".encode()).hexdigest()[: len(identity)]
    return identity


def retract_before(db: Database, tombstone: int) -> None:
    """The superseded revisions of a forgotten note stay with the owner, and leave every copy."""
    for (record,) in db.rows(
        """SELECT id FROM records WHERE session = (SELECT session FROM records WHERE id = ?1)
           AND id < ?1 AND abandoned AND id NOT IN (SELECT record FROM retracted)""",
        (tombstone,),
    ):
        db.run("INSERT INTO retracted VALUES (?)", (record,))
        mark_withdrawn(db, record)


def ask_for_scrub(db: Database) -> None:
    """What records held before they were changed or erased must leave the followers' files."""
    db.run("UPDATE counters SET scrubs = scrubs + 1")


def start_epoch(db: Database) -> None:
    db.run("UPDATE counters SET epoch = ?", (os.urandom(8).hex(),))


def count_records(db: Database) -> int:
    records: int = db.value("SELECT count(*) FROM records")
    return records
