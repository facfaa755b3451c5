"""Gives each entry of a shell's history file an identity that outlasts the file's rewrites.

Such entries have no ids, and their positions shift. So the file's last listing is kept here, and
not in a bookmark, which a reparse throws away.
"""

import json
from collections import defaultdict, deque
from hashlib import sha256
from typing import NamedTuple

import msgspec

from memspace.node.archive.commands import CommandRun, Commands
from memspace.node.archive.preparing import identity_of
from memspace.node.sources.events import HistoryFile
from memspace.node.sources.shells import alignment
from memspace.node.sources.shells.entries import machine_tag
from memspace.node.system.database import Database

_UNDATED_SESSION = 200
"""At most so many entries without a time make one session."""


class Slot(NamedTuple):
    identity: str
    number: int
    """Its place among all commands, in the order they were first seen."""
    time: int | None
    covered: bool

    def session_id(self, told: str) -> str:
        return told if self.time is not None else f"{told}-{self.number // _UNDATED_SESSION + 1}"


class Histories:
    def __init__(self, db: Database, commands: Commands) -> None:
        self._db = db
        self._commands = commands

    def settle(self, source: str, listing: HistoryFile) -> dict[int, Slot]:
        """The slots of the told positions. Doing it again gives the same ones."""
        carried = self._carried_over(source, listing)
        known = self._known_slots(source, list({listing.digests[place] for place in listing.told}))
        positions: dict[int, list[int]] = {digest: [] for digest in known}
        for position, digest in enumerate(listing.digests):
            if digest in positions:
                positions[digest].append(position)
        slots: dict[int, Slot] = {}
        for digest, places in positions.items():
            slots |= _recognise(known[digest], places, listing.times, carried)
        counts = {digest: len(its_slots) for digest, its_slots in known.items()}
        fresh = {}
        for position in listing.told:
            if position not in slots:
                digest = listing.digests[position]
                counts[digest] = counts.get(digest, 0) + 1
                fresh[position] = _run(source, listing, position, counts[digest])
        covered = self._commands.add_entries(source, list(fresh.values()))
        for (position, run), (number, is_covered) in zip(fresh.items(), covered, strict=True):
            slots[position] = Slot(run.identity, number, listing.times[position], is_covered)
        return slots

    def _carried_over(self, source: str, listing: HistoryFile) -> int:
        """Takes the listing in place of the file's last."""
        new = listing.digests
        file = sha256(listing.path.encode(errors="replace")).hexdigest()[:20]
        query = "SELECT rules, digests FROM listings WHERE source = ? AND file = ?"
        rules, packed = self._db.row(query, (source, file)) or (listing.rules, None)
        old: list[int] = msgspec.msgpack.decode(packed) if packed else []
        self._db.run(
            "REPLACE INTO listings VALUES (?, ?, ?, ?)",
            (source, file, listing.rules, msgspec.msgpack.encode(new)),
        )
        if rules != listing.rules:
            renamed = alignment.renamed(old, new)
            old = [renamed.get(digest, digest) for digest in old]
            self._db.run_many(
                "UPDATE commands SET digest = ?2 WHERE digest = ?1", list(renamed.items())
            )
        carried = alignment.carried_over(old, new)
        if carried == len(new) or (old and carried == len(old) == len(new) - 1):
            return carried
        query = "SELECT digest FROM commands WHERE source = ? ORDER BY id"
        known = [digest for (digest,) in self._db.rows(query, (source,))]
        return alignment.brought_back(known, old, new, carried)

    def _known_slots(self, source: str, digests: list[int]) -> dict[int, list[Slot]]:
        """Of those digests that have any."""
        rows = self._db.rows(
            """SELECT digest, identity, id, CASE WHEN timed THEN time END, witnesses = 0
               FROM commands WHERE digest IN (SELECT value FROM json_each(?)) AND source = ?
               ORDER BY id""",
            (json.dumps(digests), source),
        )
        known = defaultdict(list)
        for digest, *slot in rows:
            known[digest].append(Slot(*slot))
        return dict(known)


def _recognise(
    known: list[Slot], positions: list[int], times: list[int | None], carried: int
) -> dict[int, Slot]:
    """Pairs the entries of one command with its known slots. Those left over are new."""
    free: dict[int | None, deque[Slot]] = defaultdict(deque)
    for slot in known:
        free[slot.time].append(slot)
    undated = free.pop(None, deque())
    slots = {}
    for position in positions:
        if same_time := free.get(times[position]):
            slots[position] = same_time.popleft()
    # A shell with other settings drops the times, or makes some up, when it rewrites the file.
    dated = deque(slot for group in free.values() for slot in group)
    for position in reversed(positions):  # a trim takes the earliest
        spare = undated or (dated if times[position] is None else None)
        if spare and position < carried and position not in slots:
            slots[position] = spare.pop()
    return slots


def _run(source: str, listing: HistoryFile, position: int, count: int) -> CommandRun:
    """This is the `count`th time that the source has seen the command."""
    digest, time = listing.digests[position], listing.times[position]
    identity = identity_of(source, f"{digest:x}:{count}:{machine_tag() if time is None else time}")
    return CommandRun(identity, digest, listing.saved if time is None else time, time is not None)
