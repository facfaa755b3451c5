"""What a restore remembers of records that its backup lacks, for when a sync finds them again."""

from collections.abc import Iterable
from typing import NamedTuple

from memspace.node.system.database import Database


class Reservation(NamedTuple):
    identity: str
    session: str
    number: int
    """So that its ref names no other record."""
    masks: bytes | None
    """Since what gave a secret away may have been forgotten."""


def reserve(db: Database, reservations: Iterable[Reservation]) -> None:
    db.run_many("REPLACE INTO reservations VALUES (?, ?, ?, ?)", [*reservations])


def claim(db: Database, identity: str, session: str) -> Reservation | None:
    key = identity, session
    row = db.row("SELECT * FROM reservations WHERE identity = ? AND session = ?", key)
    db.run("DELETE FROM reservations WHERE identity = ? AND session = ?", key)
    return Reservation(*row) if row else None
