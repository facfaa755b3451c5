"""Every run of a shell command in one archive, as columns in memory that follow its changes.

It is never written to a file. Like the index, it only offers records, which a `Reader` then gives.
"""

import json
import threading
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Any, NamedTuple

import msgspec

from memspace.node.archive import blobs, changes
from memspace.node.archive.reader import STUB, hide_home
from memspace.node.sources.shells.entries import WITNESSES
from memspace.node.system.database import Database
from memspace.origin.record import Part

_LARGEST = 2**31 - 1
_BATCH = {True: 2000, False: 100}
"""Changes to read at a time, by whether the commands are typed: agents' turns are long."""
_CHANGED = """
SELECT r.id, r.time, r.masks, b.body, r.workspace, s.source,
       (SELECT group_concat(workspace) FROM touches WHERE record = r.id)
FROM records r CROSS JOIN sessions s ON s.key = r.session CROSS JOIN bodies b ON b.record = r.id
WHERE r.sequence > :after AND r.sequence <= :until
  AND (s.source IN (SELECT value FROM json_each(:typed_sources))) = :typed
  AND (:typed OR instr(r.light, CAST('command' AS BLOB)))
ORDER BY r.sequence DESC
"""


class Place(NamedTuple):
    """What many runs have in common, so that a filter judges it once."""

    workspace: str
    source: str
    also_in: str | None
    """The ids of the other workspaces that its record worked in, with commas between."""
    cwd: str | None
    status: str | None
    exit_code: int | None


class _Body(msgspec.Struct, gc=False):
    """What an archive's body and a copy's have in common."""

    parts: list[Part] = []
    cwd: str | None = None


_decode = msgspec.msgpack.Decoder(_Body).decode


def is_command(part: Part) -> bool:
    return part.kind == "command" and part.text != STUB and bool(part.text.strip())


def trimmed(text: str) -> str:
    """Completion leaves a space at the end, which makes it no other command."""
    bare = text.rstrip()
    return text if bare.endswith("\\") else bare


class Runs:
    """Use it under its lock. Until `generation` changes, every run keeps its number and text."""

    def __init__(self, typed: bool, for_peer: bool) -> None:
        self.lock = threading.Lock()
        self.generation = 0
        self._typed, self._for_peer = typed, for_peer
        self._start_over("", 0)

    def _start_over(self, epoch: str, sequence: int) -> None:
        self.generation += 1
        self.texts: list[str] = []
        """Each distinct one, by the number that `text` and `raw` give."""
        self.folded: list[str] = []
        self.places: list[Place] = []
        self.record, self.time = array("q"), array("q")
        self.text, self.place, self.part, self.duration = (array("i") for _ in range(4))
        self.raw: dict[int, int] = {}
        """The unmasked text of each run that has a mask."""
        self.revisions: list[tuple[Place, Place]] = []
        """From and to, for each run whose end was told after its start."""
        self.numbers: dict[str, int] = {}
        self._place_numbers: dict[tuple[Any, ...], int] = {}
        self._epoch, self._oldest, self._newest, self._token = epoch, sequence, sequence, 0
        self._last_record = 0

    def follow(self, db: Database) -> bool:
        """Takes in all that is new, and some of the past, newest first. True once it has all."""
        with db.transaction(write=False):
            now, size = changes.counters(db), _BATCH[self._typed]
            is_same = now.epoch == self._epoch and changes.token_of(db, self._newest) == self._token
            if not is_same or not 0 <= now.sequence - self._newest <= max(
                size, len(self.text) // 8
            ):
                self._start_over(now.epoch, now.sequence)
            if now.sequence != self._newest:
                self._take_changes(db, now.sequence)
            self._newest, self._token = now.sequence, changes.token_of(db, now.sequence)
            if self._oldest:
                after = max(0, self._oldest - size)
                self._add(self._changed(db, after, self._oldest))
                self._oldest = after
        return not self._oldest

    def _changed(self, db: Database, after: int, until: int) -> list[Any]:
        sources = json.dumps(list(WITNESSES))
        values = {"after": after, "until": until, "typed": self._typed, "typed_sources": sources}
        return db.rows(_CHANGED, values)

    def _take_changes(self, db: Database, sequence: int) -> None:
        rows = self._changed(db, self._newest, sequence)
        erased = db.rows("SELECT record FROM erasures WHERE sequence > ?", (self._newest,))
        if outdated := {row[0] for row in (*rows, *erased) if row[0] <= self._last_record}:
            runs = list(compress(count(), map(outdated.__contains__, self.record)))
            by_record = {row[0]: row for row in rows} if self._typed else {}
            revised = {
                self.record[r] for r in runs if self._revise(r, by_record.get(self.record[r]))
            }
            self._remove([run for run in runs if self.record[run] not in revised])
            rows = [row for row in rows if row[0] not in revised]
        self._add(rows)

    def _revise(self, run: int, row: Any) -> bool:
        """In place, if its text and time are as they were. Every long command ends so."""
        if row is None or run in self.raw:
            return False
        _, time, masks, blob, *where = row
        commands = list(self._commands(blob, masks))
        if masks or len(commands) != 1 or (time or 0) != self.time[run]:
            return False
        number, part, _, cwd = commands[0]
        if (number, self._shown(part)) != (self.part[run], self.texts[self.text[run]]):
            return False
        place = self._place_number(*where, cwd, part.status, part.exit_code)
        self.revisions.append((self.places[self.place[run]], self.places[place]))
        self.place[run], self.duration[run] = place, _duration(part)
        return True

    def _remove(self, runs: Sequence[int]) -> None:
        """`runs` ascend."""
        if not runs:
            return
        self.generation += 1
        gone = {self.text[run] for run in runs} | {self.raw.pop(r) for r in runs if r in self.raw}
        stays = bytearray([True]) * len(self.text)
        for run in runs:
            stays[run] = False
        for column in (self.record, self.time, self.text, self.place, self.part, self.duration):
            column[:] = array(column.typecode, compress(column, stays))
        self.raw = {run - bisect_right(runs, run): text for run, text in self.raw.items()}
        for number in gone.difference(self.text, self.raw.values()):
            del self.numbers[self.texts[number]]
            self.texts[number] = self.folded[number] = ""

    def _add(self, rows: Iterable[Any]) -> None:
        for record, time, masks, blob, workspace, source, also_in in rows:
            self._last_record = max(self._last_record, record)
            for number, part, raw, cwd in self._commands(blob, masks):
                place = workspace, source, also_in, cwd, part.status, part.exit_code
                if raw != part.text and not self._for_peer:
                    self.raw[len(self.text)] = self._number(trimmed(raw))
                self.text.append(self._number(self._shown(part)))
                self.record.append(record)
                self.time.append(time or 0)
                self.place.append(self._place_number(*place))
                self.part.append(number)
                self.duration.append(_duration(part))

    def _shown(self, part: Part) -> str:
        return trimmed(hide_home(part.text) if self._for_peer else part.text)

    def _place_number(self, *place: Any) -> int:
        if (number := self._place_numbers.get(place)) is None:
            number = self._place_numbers[place] = len(self.places)
            self.places.append(Place(*place))
        return number

    def _commands(
        self, blob: bytes, masks: bytes | None
    ) -> Iterator[tuple[int, Part, str, str | None]]:
        """Each one's place in its record, its masked part, its raw text and its folder."""
        try:
            body = _decode(blobs.packed_fields(blob))
        except msgspec.DecodeError:
            return
        shown = body.parts
        if masks:
            shown = blobs.unpack_body(blob).masked(blobs.unpack_masks(masks)).parts
        for number, part in enumerate(shown[:1] if self._typed else shown):  # the line as typed
            if is_command(part) and not (self._for_peer and part.recalled):
                yield number, part, body.parts[number].text, body.cwd

    def _number(self, text: str) -> int:
        if (number := self.numbers.get(text)) is None:
            number = self.numbers[text] = len(self.texts)
            folded = text.casefold()
            self.texts.append(text)
            self.folded.append(text if folded == text else folded)
        return number


def _duration(part: Part) -> int:
    return min(max(part.duration_ms or 0, 0), _LARGEST)
