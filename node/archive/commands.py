"""Remembers each shell command that a source told of, so that one run is stored once.

The hook, atuin and the shell's own history may all have seen it. The row of the richest leads, with
the sum of the witnesses, and covers the others. Rows hold no text. Those of a run that is hidden,
excluded, private or forgotten are kept among the choices too, and so outlive the archive.
"""

import json
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from hashlib import sha256
from typing import NamedTuple

import msgspec

from memspace.node.access import choices
from memspace.node.access.choices import EVERYONE, HISTORY_FILES, Forgotten
from memspace.node.access.viewer import may_leave
from memspace.node.archive.archive import Archive
from memspace.node.archive.preparing import PreparedTurn, identity_of
from memspace.node.sources.events import HistoryFile
from memspace.node.sources.shells import alignment, entries
from memspace.node.sources.shells.entries import ATUIN, HOOK, SHELL, WITNESSES, CommandRun

_UNDATED_SESSION = 200
"""At most so many entries without a time make one session."""
_AT_ONCE = 5000
"""Entries of a history file that are settled together."""
_NEARLY_MS, _DAY_MS = 3000, 86_400_000
_CLOCK_SLACK_MS = 100
"""A shell may save a line just before the hook reads the clock."""

_AMONG = "IN (SELECT value FROM json_each(?))"
_INSERT = """INSERT INTO commands (id, source, identity, digest, time, timed, witnesses)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_SLOT = "identity, id, CASE WHEN timed THEN time END, witnesses = 0"
_LEADER = "SELECT id, identity, witnesses FROM commands WHERE digest = :digest"
_AT_SAME_TIME = f"""{_LEADER} AND witnesses IN ({{}}) AND timed = 1
    AND time BETWEEN :time - {_NEARLY_MS} AND :time + {_NEARLY_MS}
    ORDER BY abs(time - :time), id LIMIT 1"""
_RUN_BEFORE = f"""{_LEADER} AND witnesses IN ({ATUIN}, {HOOK}, {ATUIN + HOOK}) AND timed = 1
    AND time <= :time + {_CLOCK_SLACK_MS} ORDER BY time DESC LIMIT 1"""
_SAVED_AFTER = f"""{_LEADER} AND witnesses IN ({{}}) AND timed = 0
    AND time >= :time - {_CLOCK_SLACK_MS} ORDER BY time LIMIT 1"""
_HOOKED = f"witnesses IN ({', '.join(map(str, range(ATUIN, 8)))})"
_HOOKED_BETWEEN = f"{_LEADER} AND {_HOOKED} AND timed = 1 AND time BETWEEN :start AND :end"
_WITHOUT = {
    witness: ", ".join(str(seen) for seen in range(1, 8) if not seen & witness)
    for witness in (SHELL, ATUIN, HOOK)
}


class Verdict(NamedTuple):
    covered: bool
    replaces: str | None = None
    """The identity of a poorer record of the same run."""


class Slot(NamedTuple):
    identity: str
    number: int
    """Its place among all commands, in the order they were first seen."""
    time: int | None
    covered: bool

    def session_id(self, told: str) -> str:
        return told if self.time is not None else f"{told}-{self.number // _UNDATED_SESSION + 1}"


def record_unrecorded(
    archive: Archive, identities: Iterable[str], subject: str = EVERYONE
) -> list[tuple[str, str]]:
    """Keep these turns' commands out for good, and erase what a poorer source stored of them.

    Returns the marks of the latter. A line's identity is its turn's and then a dot, which sorts
    just before a slash.
    """
    rows = archive.db.rows(
        f"""SELECT c.digest, c.identity, c.time, poorer.identity FROM json_each(?)
            CROSS JOIN commands c ON c.identity >= value AND c.identity < value || '/'
            LEFT JOIN commands poorer ON poorer.digest = c.digest AND poorer.witnesses = 0
             AND poorer.id < c.id AND poorer.timed IN (0, 1) -- so that the index serves for time
             AND poorer.time BETWEEN c.time - {_NEARLY_MS} AND c.time + {_DAY_MS}
             AND (poorer.time <= c.time + {_NEARLY_MS} OR NOT poorer.timed)
            WHERE c.witnesses AND c.timed""",
        (json.dumps([*identities]),),
    )
    archive.choices.leave_unrecorded(subject, (row[:3] for row in rows))
    if poorer := [("record", row[3]) for row in rows if row[3]]:
        choices.record_forgotten(archive.choices, poorer)
    return poorer


def record_private(archive: Archive) -> None:
    """If the archive were lost, history files would tell of these commands, but not of where."""
    rows = archive.db.rows(
        f"""SELECT identity FROM sessions s JOIN records ON session = key
            WHERE source = 'terminal' AND s.workspace {_AMONG}""",
        (json.dumps([*archive.sharing().refused()]),),
    )
    record_unrecorded(archive, (identity for (identity,) in rows), HISTORY_FILES)


class Commands:
    """Good for one run of writes."""

    def __init__(self, archive: Archive, forgotten: Forgotten) -> None:
        self._archive, self._db, self._forgotten = archive, archive.db, forgotten
        self._unrecorded: dict[str, list[str]] = defaultdict(list)

    def admit(self, source: str, turn: PreparedTurn) -> Verdict:
        """For a command that has an identity of its own. Telling it again changes nothing."""
        if WITNESSES[source] == HOOK and any(map(self._is_private, turn.places.paths)):
            self._unrecorded[HISTORY_FILES].append(turn.identity)
        verdicts = [self._enter(source, run) for run in turn.runs]
        replaced = next((verdict.replaces for verdict in verdicts if verdict.replaces), None)
        return Verdict(any(verdict.covered for verdict in verdicts), replaced)

    def keep_out(self, source: str, runs: list[CommandRun]) -> None:
        for run in runs:
            self._enter(source, run)
            turn = run.identity.partition(".")[0]
            self._unrecorded[EVERYONE].append(turn)
            if run.digest < 0 and self._db.row("SELECT 1 FROM records WHERE identity = ?", (turn,)):
                choices.record_forgotten(self._archive.choices, [("record", turn)])  # taken back

    def save_choices(self) -> None:
        while self._unrecorded:
            subject, identities = self._unrecorded.popitem()
            record_unrecorded(self._archive, identities, subject)

    def settle(self, source: str, listing: HistoryFile) -> Sequence[int]:
        """Gives the told entries of a history file identities that outlast its rewrites.

        Their positions shift, so its last listing is kept here: a reparse drops a bookmark.
        Returns the number of each one's slot, by its position.
        """
        carried, digests = self._carried_over(source, listing), listing.digests
        numbers, counts = array("q", [0]) * len(digests), array("I", [0]) * len(digests)
        shares = len(listing.told) // _AT_ONCE + 1
        every = _by_digest(range(len(digests)), digests, shares)
        for places, told in zip(every, _by_digest(listing.told, digests, shares), strict=True):
            known = self._known_slots(source, list({digests[place] for place in told}))
            positions: dict[int, list[int]] = {digest: [] for digest in known}
            for position in places if known else ():
                if digests[position] in positions:
                    positions[digests[position]].append(position)
            for digest, same in positions.items():
                for place, slot in _recognise(known[digest], same, listing.times, carried).items():
                    numbers[place] = slot.number
            seen = {digest: len(slots) for digest, slots in known.items()}
            for place in told:
                if not numbers[place]:
                    counts[place] = seen[digests[place]] = seen.get(digests[place], 0) + 1
        fresh = array("I", (position for position in listing.told if not numbers[position]))
        for number, position in enumerate(fresh, self._enter_all(source, listing, fresh, counts)):
            numbers[position] = number
        return numbers

    def slot(self, number: int) -> Slot:
        return Slot(*self._db.row(f"SELECT {_SLOT} FROM commands WHERE id = ?", (number,)))

    @cached_property
    def _is_private(self) -> Callable[[str], bool]:
        archive = self._archive
        if not archive.choices.refusals(EVERYONE):
            return lambda _: False
        placer, known = archive.placer(), archive.workspaces()
        return cache(
            lambda path: not may_leave([placer.look_up(path, True)], archive.choices, known)
        )

    def _enter(self, source: str, run: CommandRun) -> Verdict:
        self._restore_unrecorded([run.digest, *(-length for length in run.lengths)])
        query = "SELECT witnesses FROM commands WHERE identity = ?"
        witnesses, replaced = self._db.value(query, (run.identity,)), None
        if witnesses is None:
            witnesses, replaced = self._join(WITNESSES[source], run)
            self._db.run(_INSERT, (None, source, *run[:4], witnesses))
        return Verdict(not witnesses, replaced)

    def _enter_all(
        self, source: str, listing: HistoryFile, fresh: Sequence[int], counts: Sequence[int]
    ) -> int:
        """Adds a row for each new position of a history file, and returns the first's id."""
        starts = range(0, len(fresh), _AT_ONCE)
        unrecorded: dict[int, list[int]] = {}
        for start in starts:
            places = fresh[start : start + _AT_ONCE]
            unrecorded |= self._restore_unrecorded({listing.digests[place] for place in places})
        first: int = self._db.value("SELECT coalesce(max(id), 0) + 1 FROM commands")
        query = f"SELECT DISTINCT digest FROM commands WHERE {_HOOKED} AND digest {_AMONG}"
        all_hooked = True
        for start in reversed(starts):  # of several equal entries, the hook saw the last
            runs = [_run(source, listing, at, counts[at]) for at in fresh[start : start + _AT_ONCE]]
            digests = json.dumps(list({run.digest for run in runs}))
            hooked, rows = {digest for (digest,) in self._db.rows(query, (digests,))}, []
            for number, run in reversed([*enumerate(runs, first + start)]):
                seen, times = run.digest in hooked, unrecorded.get(run.digest, [])
                all_hooked &= seen  # up to a command that no hook saw, a hooked shell saved it
                witness = self._join(SHELL, run)[0] if seen else SHELL
                if witness and (seen or (run.timed and times)):
                    is_hooked = seen and (all_hooked or run.timed)
                    witness *= not self._is_saved_again(run, times, is_hooked)
                rows.append((number, source, *run[:4], witness))
            self._db.run_many(_INSERT, rows[::-1])
        return first

    def _is_saved_again(self, run: CommandRun, unrecorded: list[int], is_hooked: bool) -> bool:
        """Shells may save a run twice. If its time cannot tell, a rerun must come by a hook."""
        start = run.time - _CLOCK_SLACK_MS if run.timed else 0
        end = run.time + _CLOCK_SLACK_MS + 1000 * run.timed  # files hold whole seconds
        if any(start <= time <= end for time in unrecorded):
            return True
        asked = {"digest": run.digest, "start": start, "end": end}
        return is_hooked and self._db.row(_HOOKED_BETWEEN, asked) is not None

    def _restore_unrecorded(self, digests: Collection[int]) -> dict[int, list[int]]:
        """Adds the rows that an older or a new archive lacks, and returns each command's times.

        As ATUIN's, a row covers files alone.
        """
        times = defaultdict(list)
        for _, subject, digest, identity, time in self._archive.choices.unrecorded(digests):
            times[int(digest)].append(int(time))
            if not self._db.row("SELECT 1 FROM commands WHERE identity = ?", (identity,)):
                witness = HOOK if subject == EVERYONE else ATUIN
                self._db.run(_INSERT, (None, "terminal", identity, digest, time, True, witness))
        return times

    def _join(self, witness: int, run: CommandRun) -> tuple[int, str | None]:
        """The witnesses of the run's new row, and the identity that it takes the lead from."""
        digests = (run.digest, *(-length for length in run.lengths if witness == ATUIN))
        twins = (self._twin(witness, run._replace(digest=digest)) for digest in digests)
        if (twin := next(filter(None, twins), None)) is None:
            return witness, None
        row, identity, others = twin
        leads = others < witness and identity not in self._forgotten.targets("record")
        query = "UPDATE commands SET witnesses = ? WHERE id = ?"
        self._db.run(query, (0 if leads else others | witness, row))
        return (others | witness, identity) if leads else (0, None)

    def _twin(self, witness: int, run: CommandRun) -> tuple[int, str, int] | None:
        """The leading row of the same run, if this kind of witness has not told of that yet."""
        asked: dict[str, object] = {"digest": run.digest, "time": run.time}
        query = _AT_SAME_TIME.format(_WITHOUT[witness]) if run.timed else _RUN_BEFORE
        twin: tuple[int, str, int] | None = self._db.row(query, asked)
        if twin is None and witness != SHELL:
            twin = self._db.row(_SAVED_AFTER.format(_WITHOUT[witness]), asked)
        return twin

    def _carried_over(self, source: str, listing: HistoryFile) -> int:
        """Takes the listing in place of the file's last."""
        new = list(listing.digests)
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
            f"""SELECT digest, {_SLOT} FROM commands WHERE digest {_AMONG} AND source = ?
               ORDER BY id""",
            (json.dumps(digests), source),
        )
        known = defaultdict(list)
        for digest, *slot in rows:
            known[digest].append(Slot(*slot))
        return dict(known)


def _by_digest(positions: Iterable[int], digests: Sequence[int], count: int) -> list["array[int]"]:
    """Shares them out so that the entries of one command stay together."""
    shares = [array("I") for _ in range(count)]
    for position in positions:
        shares[digests[position] % count].append(position)
    return shares


def _recognise(
    known: list[Slot], positions: list[int], times: Sequence[int], carried: int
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
        spare = undated or (None if times[position] else dated)
        if spare and position < carried and position not in slots:
            slots[position] = spare.pop()
    return slots


def _run(source: str, listing: HistoryFile, position: int, count: int) -> CommandRun:
    """This is the `count`th time that the source has seen the command."""
    digest, time = listing.digests[position], listing.times[position] or None
    when = entries.machine_tag() if time is None else time
    identity = identity_of(source, f"{digest:x}:{count}:{when}")
    return CommandRun(identity, digest, listing.saved if time is None else time, time is not None)
