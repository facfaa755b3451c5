"""Reads one file into prepared turns. A fault costs one turn, or at most the rest of the file."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from memspace.node.access import background
from memspace.node.access.exclusions import Exclusions
from memspace.node.access.places import through_variables
from memspace.node.archive import preparing
from memspace.node.archive.preparing import ExcludedCommand, ExcludedSecrets, PreparedTurn
from memspace.node.sources.events import (
    Bookmark,
    Consumed,
    Event,
    HistoryFile,
    Rewound,
    Rewritten,
    Session,
    Skipped,
    Turn,
)
from memspace.node.sources.kit.values import SHAPE_ERRORS, TooLarge
from memspace.node.sources.resumed import Resumed, note_session, take_out_copies
from memspace.node.sync.plan import Job
from memspace.origin.plain_text import whole_characters
from memspace.privacy.redactor import Redactor

_Told = TypeVar("_Told", Session, Turn, Rewound)

_RUN_CHARACTERS, _RUN_EVENTS = 2**20, 1000
"""How much is parsed before any of it is prepared."""
_MOST_SHELLS = 64
_REQUESTS = ("prompt", "summary")
_NO_MEMORY = "turn too large for the memory available"


class Unreadable(Struct):
    """A failure that may pass, so the file is tried again at the next sync."""

    reason: str


Outcome = (
    Session
    | PreparedTurn
    | HistoryFile
    | ExcludedCommand
    | ExcludedSecrets
    | Rewound
    | Skipped
    | Rewritten
    | Bookmark
    | Consumed
    | Unreadable
)


class _Resumption(Struct, array_like=True):
    """What is stored as a file's bookmark."""

    bookmark: bytes | None = None
    excluded: set[str] = set()
    """The ids of its excluded sessions, whose later turns may not say where they ran."""
    cut: set[str] = set()
    """The identities of its turns that were too large, which later reads go on counting."""
    variables: dict[str, dict[str, list[str]]] = {}
    """The folders that each of its latest shells has in variables."""
    jobs: dict[str, background.Job] = {}
    resumed: dict[str, Resumed] = {}
    """By id, its sessions that `memspace resume` began."""

    def follow_variables(self, turn: Turn) -> Turn:
        shell = turn.shell or turn.session_id
        held = self.variables.pop(shell, {})
        turn.places += through_variables(turn.parts, turn.cwd, held)
        if held:
            self.variables[shell] = held
        if len(self.variables) > _MOST_SHELLS:
            del self.variables[next(iter(self.variables))]
        return turn


class FileReader:
    def __init__(self, exclusions: Exclusions, redactor: Redactor) -> None:
        self._exclusions = exclusions
        self._redactor = redactor

    def read(self, job: Job) -> Iterator[Outcome]:
        return (outcome for _, outcome in self._read_all([job]))

    def read_each(self, jobs: Sequence[Job]) -> list[list[Outcome]]:
        """Quicker for small files, whose turns are prepared together."""
        outcomes: list[list[Outcome]] = [[] for _ in jobs]
        for place, outcome in self._read_all(jobs):
            outcomes[place].append(outcome)
        return outcomes

    def _read_all(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        told = ((place, each) for place, job in enumerate(jobs) for each in self._parse(job))
        for run in _runs(told):
            turns = [(jobs[at].entry.name, each) for at, each in run if isinstance(each, Turn)]
            prepared = iter(self._prepare(turns))
            yield from (
                (at, next(prepared) if isinstance(each, Turn) else each) for at, each in run
            )

    def _prepare(self, turns: Sequence[tuple[str, Turn]]) -> Sequence[PreparedTurn | Skipped]:
        try:
            return preparing.prepare_each(turns, self._redactor)
        except Exception as error:
            if len(turns) > 1:
                return [outcome for turn in turns for outcome in self._prepare([turn])]
            no_memory = isinstance(error, MemoryError)
            return [Skipped(_NO_MEMORY if no_memory else "turn of an unexpected shape")]

    def _parse(self, job: Job) -> Iterator[Outcome | Turn]:
        try:
            if stat.S_ISFIFO(os.stat(job.file.path).st_mode):  # opening one would wait for ever
                yield Skipped("not a file")
            else:
                yield from self._admit(job)
        except OSError as error:
            yield Unreadable(f"unreadable file ({error.strerror or 'failed'})")
        except TooLarge as error:
            yield Skipped(f"file that {error}")
        except Exception as error:
            yield Skipped(f"file not understood ({type(error).__name__})")

    def _admit(self, job: Job) -> Iterator[Outcome | Turn]:
        last = msgpack.decode(job.bookmark, type=_Resumption) if job.bookmark else _Resumption()
        events = job.entry.load().read(job.file, last.bookmark)
        for event in events if job.file.path.isascii() else map(_storable, events):
            try:
                outcomes = self._outcomes(job.entry.name, event, last)
            except SHAPE_ERRORS:
                outcomes = [Skipped(f"{type(event).__name__.lower()} of an unexpected shape")]
            except MemoryError:
                outcomes = [Skipped(_NO_MEMORY)]
            for outcome in outcomes:
                if isinstance(outcome, PreparedTurn) and outcome.cut:
                    last.cut.add(outcome.identity)
                yield outcome
        if last.cut:
            yield Skipped("turn stored without its middle", len(last.cut))

    def _outcomes(self, source: str, event: Event, last: _Resumption) -> list[Outcome | Turn]:
        excluded = last.excluded
        match event:
            case Session():
                with_parent = not event.cwd and event.parent_id in excluded
                if with_parent or self._exclusions.covers_session(event):
                    excluded.add(event.id)
                note_session(event, last.resumed)
                return [] if event.id in excluded else [_checked(event)]
            case Turn():
                turn = _checked(event)
                take_out_copies(turn, last.resumed)
                return [*self._sift(source, last.follow_variables(turn), last)]
            case Rewound():
                return [_checked(event)]
            case Bookmark():
                resumption = replace(last, bookmark=event.value)
                return [Bookmark(msgpack.encode(resumption), event.unread)]
            case Consumed() if last.variables:  # the shells outlive what they left in the spool
                return [Bookmark(msgpack.encode(_Resumption(variables=last.variables))), event]
        return [event]

    def _sift(self, source: str, told: Turn, last: _Resumption) -> Iterator[Outcome | Turn]:
        jobs = background.follow_jobs(told, last.jobs, self._exclusions)
        is_excluded = told.session_id in last.excluded
        turn, taken = (None, []) if is_excluded else self._exclusions.apply(told, jobs)
        if taken:
            secrets = preparing.excluded_secrets(taken, self._redactor)
            is_titled = turn is None and any(part.kind in _REQUESTS for part in taken)
            yield replace(secrets, session_id=told.session_id) if is_titled else secrets
        if turn and (turn.parts or turn.calls):
            # A cut must be known before the file's bookmark is made.
            yield (
                turn
                if preparing.surely_fits(turn)
                else preparing.prepare(source, turn, self._redactor)
            )
        elif runs := preparing.runs_of(source, told):
            yield ExcludedCommand(runs)


def _runs(told: Iterable[tuple[int, Outcome | Turn]]) -> Iterator[list[tuple[int, Outcome | Turn]]]:
    run, size = [], 0
    for place, each in told:
        run.append((place, each))
        if isinstance(each, Turn):
            size += sum([len(part.text) for part in each.parts])
        if size > _RUN_CHARACTERS or len(run) == _RUN_EVENTS or isinstance(each, PreparedTurn):
            yield run
            run, size = [], 0
    yield run


def _checked(event: _Told) -> _Told:
    """A copy that its parser cannot change. A value of the wrong type would never decode."""
    return msgpack.decode(msgpack.encode(event), type=type(event))


def _storable(event: Event) -> Event:
    """An id may come from a file's name, which need not be UTF-8."""
    for name in event.__struct_fields__:
        if isinstance(value := getattr(event, name), str):
            setattr(event, name, whole_characters(value))
    return event
