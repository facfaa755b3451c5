"""The change sequence, which the index and peers' copies follow. Call within a transaction."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from memspace.node.system.database import Database


class Counters(NamedTuple):
    epoch: str
    sequence: int
    scrubs: int
    rules: str


def counters(db: Database) -> Counters:
    return Counters(*db.row("SELECT epoch, sequence, scrubs, rules FROM counters"))


def next_sequence(db: Database) -> int:
    db.run("UPDATE counters SET sequence = sequence + 1")
    sequence: int = db.value("SELECT sequence FROM counters")
    return sequence


def mark_changed(db: Database, records: Iterable[int]) -> None:
    for record in records:
        db.run("UPDATE records SET sequence = ? WHERE id = ?", (next_sequence(db), record))


def mark_withdrawn(db: Database, record: int) -> None:
    """Tell followers to drop a record, before it is erased, moved or seen by fewer readers."""
    db.run(
        "INSERT INTO erasures SELECT ?, id, identity, workspace FROM records WHERE id = ?",
        (next_sequence(db), record),
    )


def ask_for_scrub(db: Database) -> None:
    db.run("UPDATE counters SET scrubs = scrubs + 1")


def start_epoch(db: Database) -> None:
    db.run("UPDATE counters SET epoch = ?", (os.urandom(8).hex(),))


def count_records(db: Database) -> int:
    records: int = db.value("SELECT count(*) FROM records")
    return records
