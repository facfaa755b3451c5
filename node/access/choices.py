"""choices.db: all that the owner has shared, kept back or forgotten, in one table.

It has a file of its own, since a choice must not wait behind a sync or vanish with an archive.
"""

import json
import os
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from memspace.node.access.projects import Mark
from memspace.node.system.database import Database, StorageError

if TYPE_CHECKING:
    import sqlite_utils

FILE_NAME = "choices.db"
MARKER = "has-choices"
"""An empty file, which tells a lost choices.db from one that was never made."""
EVERYONE = "*"
HEARD = "heard:"
"""Begins the terms of a `private` that another of my devices has told of."""
HISTORY_FILES = "history files"
"""The subject of an `unrecorded` run that only a source that knows its folder may tell of.
The target is the run's identity, its kind the command's digest, and the terms its time."""

Kind = Literal["share", "exempt", "private", "except", "exclude", "forget", "unrecorded", "accept"]

_STAMP: Mark = ("stamp", "")
_DAY_MS = 86_400_000
_CLOCK_SLACK_MS = 5000


class Choice(NamedTuple):
    kind: Kind
    subject: str
    """A device's fingerprint, or EVERYONE. For `exclude`, the folder as the config names it."""
    target_kind: str
    target: str
    terms: str = ""

    @property
    def mark(self) -> Mark:
        return self.target_kind, self.target


def refusal_of(subject: str) -> Kind:
    return "private" if subject == EVERYONE else "except"


def _create_table(database: "sqlite_utils.Database") -> None:
    key = ("kind", "subject", "target_kind", "target")
    database.table("choices").create(dict.fromkeys((*key, "terms"), str), pk=key)


MIGRATIONS = (_create_table,)


class Choices:
    """The file is made with the first choice. Nothing is cached, so a change holds at once."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.marker = folder / MARKER
        self._opened: Database | None = None
        self._lock = threading.Lock()

    @property
    def is_lost(self) -> bool:
        return os.path.exists(self.marker) and not os.path.exists(self.path)

    def exist(self) -> bool:
        """Lost ones are an error, since to go on without them would show what was kept back."""
        if self._opened or os.path.exists(self.path):
            return True
        if self.is_lost:
            raise StorageError(
                f"{self.path} is missing, so what was private or forgotten is not known. Put it "
                "back, or a backup with `memspace restore FILE --replace`. To start afresh, with "
                f"nothing shared, private or forgotten, delete {self.marker}."
            )
        return False

    def select(
        self, kind: Kind, subject: str | None = None, target_kind: str | None = None
    ) -> list[Choice]:
        if not self.exist():
            return []
        given = {"kind": kind, "subject": subject, "target_kind": target_kind}
        wanted = {column: value for column, value in given.items() if value is not None}
        condition = " AND ".join(f"{column} = :{column}" for column in wanted)
        rows = self._db.rows(f"SELECT * FROM choices WHERE {condition}", wanted)
        return [Choice(*row) for row in rows]

    def refusals(self, subject: str | None = None) -> list[Choice]:
        """What is private, which is refused to EVERYONE, and what is excepted for a device."""
        kinds: list[Kind] = ["private", "except"] if subject is None else [refusal_of(subject)]
        return [choice for kind in kinds for choice in self.select(kind, subject)]

    def unrecorded(self, digests: Iterable[int]) -> list[Choice]:
        """The runs of these commands that stay out: of everything, and then of HISTORY_FILES."""
        if not self.exist():
            return []
        rows = self._db.rows(
            """SELECT * FROM choices WHERE kind = 'unrecorded' AND subject IN (?, ?)
               AND target_kind IN (SELECT value FROM json_each(?)) ORDER BY subject""",
            (EVERYONE, HISTORY_FILES, json.dumps([*map(str, digests)])),
        )
        return [Choice(*row) for row in rows]

    def leave_unrecorded(self, subject: str, runs: Iterable[tuple[int, str, int]]) -> None:
        """Each run is its command's digest, its identity and its time."""
        self.add(Choice("unrecorded", subject, *map(str, run)) for run in runs)

    def add(self, choices: Iterable[Choice]) -> None:
        if rows := list(choices):
            with self.changing():
                self._db.run_many("REPLACE INTO choices VALUES (?, ?, ?, ?, ?)", rows)

    def remove(self, choices: Iterable[Choice]) -> None:
        sql = "DELETE FROM choices WHERE (kind, subject, target_kind, target) = (?, ?, ?, ?)"
        if keys := [choice[:4] for choice in choices]:
            with self.changing():
                self._db.run_many(sql, keys)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All or nothing. Not even a power cut takes a choice back."""
        with self._db.transaction(durable=True):
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several selections that agree with each other."""
        if not self.exist():
            yield
            return
        with self._db.transaction(write=False):
            yield

    def revision(self) -> object:
        return self._db.revision() if self.exist() else None

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    @property
    def _db(self) -> Database:
        with self._lock:
            if self._opened is None:
                self.exist()
                self._opened = Database(self.path, MIGRATIONS)
                with suppress(OSError):  # it is there already, or the disk is read-only
                    self.marker.touch(0o600, exist_ok=False)
            return self._opened


def record_forgotten(
    choices: Choices, gone: Iterable[Mark], places: Mapping[Mark, Collection[int]] | None = None
) -> None:
    """`gone` never returns. `places` are sessions and folders, with the times of what they held."""
    with choices.changing():
        choices.add(Choice("forget", EVERYONE, *mark) for mark in gone)
        earlier = Forgotten(choices)
        for place, times in (places or {}).items():
            by_day = {each // _DAY_MS: each for each in sorted([*times, *earlier.times(place)])}
            terms = json.dumps([*by_day.values()])
            target = earlier.stored_as(place) or _salted(place)
            choices.add([Choice("forget", EVERYONE, place[0], target, terms)] if by_day else [])
        choices.add([Choice("forget", EVERYONE, *_STAMP, os.urandom(8).hex())])


def _salted(place: Mark, salt: str = "") -> str:
    """A folder is kept as `#SALT:DIGEST`. Each has its own salt, as a restore joins two files."""
    kind, target = place
    if kind != "folder" or target.startswith("#"):
        return target
    salt = salt or f"#{os.urandom(8).hex()}"
    return f"{salt}:{sha256((salt + target).encode(errors='replace')).hexdigest()[:24]}"


def forgetting_stamp(choices: Choices) -> str:
    """It changes whenever more is forgotten, so that an archive can tell whether it is behind."""
    return "".join(choice.terms for choice in choices.select("forget", EVERYONE, _STAMP[0]))


def adopt_forgotten(choices: Choices, other: Choices) -> None:
    theirs = [choice for choice in other.select("forget") if choice.mark != _STAMP]
    places = {choice.mark: json.loads(choice.terms) for choice in theirs if choice.terms}
    if theirs:
        record_forgotten(choices, [choice.mark for choice in theirs if not choice.terms], places)
    choices.add(other.select("unrecorded"))


class Forgotten:
    """What must stay out of the archive. Good for one run of writes."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._terms: dict[str, dict[str, str]] = {}
        self._folders: dict[Mark, list[str]] = {}

    def targets(self, kind: str) -> Mapping[str, str]:
        """Of `record`, `title`, `document`, `session`, `folder` and so on, with their terms."""
        if kind not in self._terms:
            found = self._choices.select("forget", EVERYONE, kind)
            self._terms[kind] = {choice.target: choice.terms for choice in found}
        return self._terms[kind]

    def times(self, place: Mark) -> Sequence[int]:
        """The last of each day among the records that were erased there, in order."""
        terms = (self.targets(place[0])[target] for target in self._matching(place))
        return sorted(time for each in terms if each for time in json.loads(each))

    def stored_as(self, place: Mark) -> str | None:
        return next(iter(self._matching(place)), None)

    def _matching(self, place: Mark) -> list[str]:
        targets = self.targets(place[0])
        if place[0] != "folder":
            return [place[1]] if place[1] in targets else []
        if place not in self._folders:
            self._folders[place] = [t for t in targets if t in (place[1], _salted(place, t[:17]))]
        return self._folders[place]

    def reaches_back_to(self, when: int | None, places: Iterable[Mark]) -> bool:
        """Whether something newer was erased there. Later work is new history.

        A record that was dated in the future says nothing of work that has been done by now.
        """
        if when is None:
            return False
        now = time.time() * 1000 + _CLOCK_SLACK_MS
        erased = (each for place in places for each in self.times(place))
        return any(when <= each and (each <= now or when > now) for each in erased)
