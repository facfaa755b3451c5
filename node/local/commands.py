"""Finds the distinct commands of one archive that a viewer may see, quickly enough for each key."""

import heapq
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from memspace.node.archive.archive import Archive
from memspace.node.archive.blobs import to_milliseconds
from memspace.node.archive.reader import Reader
from memspace.node.local.command_runs import Place, Runs, is_command, trimmed
from memspace.node.sources.shells.entries import WITNESSES
from memspace.origin.answer import MAY_BE_MISSING, DeviceState
from memspace.origin.commands import Command, first_of, fragments_of, merge, score
from memspace.origin.query import Query, compile_regex
from memspace.origin.reach import CommandList, ListCommands
from memspace.origin.record import Record
from memspace.privacy.spans import MASK

_NEWEST, _MOST_USED = 600, 200
"""How many matches of each sort are ranked. Another fragment brings the others within reach."""
_OFTEN = 5000
_BLOCK = 4096
_MOST_TALLIES = 6
_HURRIED_SECONDS = 0.02
_UNREAD = f"it is still reading its commands, so {MAY_BE_MISSING}"


class _Filter(NamedTuple):
    """Which runs count, and with which text."""

    chosen: frozenset[str]
    visible: frozenset[str]
    raw: bool
    folder: str | None
    query: Query

    def admits(self, place: Place) -> bool:
        query = self.query
        return (
            place.workspace in self.chosen
            and (not place.also_in or self.visible.issuperset(place.also_in.split(",")))
            and self.folder in (None, place.cwd)
            and (not query.sources or place.source in query.sources)
            and query.status in (None, place.status)
            and query.exit_code in (None, place.exit_code)
        )


class _Tally:
    """Each text's count and last run, among the runs that pass a filter. No other affects it."""

    def __init__(self, runs: Runs, passing: _Filter) -> None:
        self.counts, self.last = array("i"), array("i")
        self._runs, self._filter, self._counted = runs, passing, 0
        self._admitted: list[bool] = []
        self._numbers, self._often = array("i"), array("i")
        self._folded: list[str] = []
        """Beside `_numbers`, the newest last. A text that was run again is there twice."""
        self._often_folded: list[str] = []
        self._revisions = len(runs.revisions)
        self._matched: tuple[Query, list[int], bool] | None = None

    def take_for(self, passing: _Filter) -> bool:
        """Whether that filter would have counted the same runs, as after a new workspace.

        Counting them all again takes ten times as long as a key may.
        """
        runs, own = self._runs, self._filter
        if (passing.raw, passing.query) != (own.raw, own.query):
            return False
        judged = runs.places[: len(self._admitted)]
        if passing != own and list(map(passing.admits, judged)) != self._admitted:
            return False
        revisions = runs.revisions[self._revisions :]
        if revisions and own.query.min_duration_ms:
            return False
        if any(passing.admits(old) != passing.admits(new) for old, new in revisions):
            return False
        self._filter, self._revisions = passing, len(runs.revisions)
        return True

    def follow(self) -> None:
        runs, counts, last = self._runs, self.counts, self.last
        if self._counted == len(runs.text):
            return
        zeros = bytes(counts.itemsize * (len(runs.texts) - len(counts)))
        counts.frombytes(zeros)
        last.frombytes(zeros)
        texts, times, records = runs.text, runs.time, runs.record
        raw, changed = runs.raw if self._filter.raw else {}, set()
        for run in self._new_runs():
            text = raw[run] if run in raw else texts[run]
            counts[text] += 1
            known = last[text]
            if counts[text] == 1 or (times[run], records[run]) >= (times[known], records[known]):
                last[text] = run
                changed.add(text)
        self._counted, self._matched = len(runs.text), None
        self._arrange(changed)

    def _new_runs(self) -> Iterable[int]:
        runs, query, start = self._runs, self._filter.query, self._counted
        self._admitted += map(self._filter.admits, runs.places[len(self._admitted) :])
        found: Iterable[int] = range(start, len(runs.text))
        if not all(self._admitted):
            found = compress(found, map(self._admitted.__getitem__, runs.place[start:]))
        if since := to_milliseconds(query.since):
            found = (run for run in found if runs.time[run] >= since)
        if until := to_milliseconds(query.until):
            found = (run for run in found if 0 < runs.time[run] <= until)
        if shortest := query.min_duration_ms:
            found = (run for run in found if runs.duration[run] >= shortest)
        return found

    def _arrange(self, changed: set[int]) -> None:
        runs, last = self._runs, self.last
        is_few = len(changed) < min(_MOST_USED, len(self._numbers) // 100)
        if not is_few:
            changed.update(self._numbers)
            self._numbers, self._folded = array("i"), []
        ordered = sorted(changed, key=lambda text: runs.record[last[text]])
        ordered.sort(key=lambda text: runs.time[last[text]])
        self._numbers.extend(ordered)
        self._folded += map(runs.folded.__getitem__, ordered)
        if not is_few:
            self._often = array("i", sorted(ordered, key=self.counts.__getitem__)[-_OFTEN:])
            self._often_folded = [runs.folded[text] for text in self._often]

    def matching(self, query: Query) -> tuple[list[int], bool]:
        """The newest and the most used that match, and whether there are others."""
        if self._matched and self._matched[0] == query:
            return self._matched[1:]
        if self._matched and not self._matched[2] and _narrows(query, self._matched[0]):
            found, folded = self._matched[1], self._runs.folded
            for fragment in fragments_of(query.text):
                found = [text for text in found if fragment in folded[text]]
            self._matched = query, found, False
        else:
            self._matched = query, *self._search(query)
        return self._matched[1:]

    def whole(self, query: Query) -> list[int]:
        """The text that is all of the query, however old it is. One, or none."""
        text = self._runs.numbers.get(query.text.strip())
        return [text] if text is not None and self.counts[text] else []

    def _search(self, query: Query) -> tuple[list[int], bool]:
        most = max(_NEWEST, query.limit)
        found = dict.fromkeys(islice(self._scan(query, self._numbers, self._folded), most + 1))
        if more := len(found) > most:
            often = self._scan(query, self._often, self._often_folded)
            found.update(dict.fromkeys(islice(often, _MOST_USED)))
        return list(found), more

    def _scan(self, query: Query, numbers: Sequence[int], folded: list[str]) -> Iterator[int]:
        """From the end. The fragment that let the fewest through in one block leads the next."""
        fragments, seen = sorted(set(fragments_of(query.text)), key=len, reverse=True), set()
        for end in range(len(folded), 0, -_BLOCK):
            start = max(0, end - _BLOCK)
            block = left = folded[start:end]
            passed = dict.fromkeys(fragments, 0.0)
            for fragment in fragments:
                before, left = len(left), [text for text in left if fragment in text]
                passed[fragment] = len(left) / before if before else 1.0
            fragments.sort(key=passed.__getitem__)
            place, found = -1, []
            for text in left:
                found.append(numbers[start + (place := _position(block, text, place + 1))])
            for number in reversed(found):
                if number not in seen and _passes_patterns(self._runs.texts[number], query):
                    seen.add(number)
                    yield number


def _narrows(query: Query, earlier: Query) -> bool:
    return query.text.startswith(earlier.text) and replace(query, text=earlier.text) == earlier


def _position(block: list[str], text: str, start: int) -> int:
    return start if block[start] is text else block.index(text, start)


def _passes_patterns(text: str, query: Query) -> bool:
    if query.exclude and any(words.casefold() in text.casefold() for words in query.exclude):
        return False
    return not query.regex or bool(compile_regex(query.regex).search(text))


class _Kept:
    """The runs of one kind in one archive, with the tallies that were last asked for."""

    def __init__(self, typed: bool, for_peer: bool) -> None:
        self.runs = Runs(typed, for_peer)
        self.used = time.monotonic()
        self._generation = 0
        self._tallies: list[_Tally] = []

    def read(self, archive: Archive, deadline: float | None) -> bool:
        """The lock is let go between steps, so that a hurried question waits for only one."""
        while True:
            with self.runs.lock:
                if self.runs.follow(archive.db):
                    return True
            if deadline is not None and time.monotonic() > deadline:
                return False
            time.sleep(0.0001)  # a lock is not fair

    def tally(self, passing: _Filter) -> _Tally:
        if self._generation != self.runs.generation:
            self._generation, self._tallies = self.runs.generation, []
        fitting = (each for each in self._tallies if each.take_for(passing))
        tally = next(fitting, None) or _Tally(self.runs, passing)
        others = [each for each in self._tallies if each is not tally]
        self._tallies = [tally, *others][:_MOST_TALLIES]
        tally.follow()
        return tally


_kept: dict[tuple[Path, bool, bool], _Kept] = {}
"""For the whole process, since a copy is opened anew for each question."""


def _kept_for(archive: Archive, reader: Reader, typed: bool) -> _Kept:
    for_peer = reader.viewer.text == "peer"
    kept = _kept.setdefault((archive.folder, typed, for_peer), _Kept(typed, for_peer))
    kept.used = time.monotonic()
    return kept


def drop_unused(seconds: float) -> None:
    for key, kept in list(_kept.items()):
        if time.monotonic() - kept.used > seconds:
            _kept.pop(key, None)


def is_reading(devices: Iterable[DeviceState]) -> bool:
    """Whether a hurried question left commands unread."""
    return any(_UNREAD in (device.note or "") for device in devices)


def list_commands(
    archive: Archive,
    reader: Reader,
    chosen: Sequence[str],
    request: ListCommands,
    deadline: float | None,
) -> CommandList:
    query, viewer, reply = request.query, reader.viewer, CommandList(origins=len(chosen))
    if not chosen:
        return reply
    by_run = replace(query, text="", regex=None, exclude=(), limit=1)
    raw = viewer.text == "raw"
    passing = _Filter(frozenset(chosen), viewer.workspaces, raw, request.folder, by_run)
    projects = dict(archive.db.rows("SELECT id, coalesce(remote, name) FROM workspaces"))
    here = {id_ for id_, project in projects.items() if project in request.projects}
    agents = request.agents or any(source not in WITNESSES for source in query.sources)
    found: list[Command] = []
    for typed in (True, False) if agents else (True,):
        kept = _kept_for(archive, reader, typed)
        limit = time.monotonic() + _HURRIED_SECONDS if request.hurried else deadline
        if not kept.read(archive, limit):
            reply.note = _UNREAD
        with kept.runs.lock:
            tally = kept.tally(passing)
            matches, more = tally.matching(query)
            best = heapq.nlargest(query.limit, matches, _scorer(kept.runs, tally, query, here))
            best += [text for text in tally.whole(query) if text not in best]
            offers = [_offer(kept.runs, tally, text, projects) for text in best]
        found += _as_read(reader, offers, query)
        reply.total, reply.more = reply.total + len(matches), reply.more or more
    merged = merge(found, query.text, request.projects) if agents or reader.stale else found
    reply.commands = first_of(merged, query.text, query.limit)
    reply.total -= len(found) - len(merged)
    if reader.stale:  # what was counted may hold a secret that has only just been learned
        reply.total, reply.more = len(merged), len(merged) >= query.limit
    return reply


class _Offer(NamedTuple):
    record: int
    part: int
    uses: int
    project: str


def _offer(runs: Runs, tally: _Tally, text: int, projects: Mapping[str, str]) -> _Offer:
    run = tally.last[text]
    project = projects.get(runs.places[runs.place[run]].workspace, "")
    return _Offer(runs.record[run], runs.part[run], tally.counts[text], project)


def _scorer(
    runs: Runs, tally: _Tally, query: Query, here: set[str]
) -> Callable[[int], tuple[float, int]]:
    fragments, now = fragments_of(query.text), time.time()

    def of(text: int) -> tuple[float, int]:
        run = tally.last[text]
        age, is_here = now - runs.time[run] / 1000, runs.places[runs.place[run]].workspace in here
        fit = score(runs.folded[text], fragments, tally.counts[text], age, is_here)
        return fit, runs.record[run]

    return of


def _as_read(reader: Reader, offers: Sequence[_Offer], query: Query) -> Iterator[Command]:
    """The text that the viewer gets decides whether it matches."""
    records = dict(reader.records(list({offer.record for offer in offers}), titled=False))
    fragments = fragments_of(query.text)
    for offer in offers:
        record = records.get(offer.record)
        if record and offer.part < len(record.parts) and is_command(record.parts[offer.part]):
            command = _command(record, offer)
            holds = partial(str.__contains__, command.text.casefold())
            if all(map(holds, fragments)) and _passes_patterns(command.text, query):
                yield command


def _command(record: Record, offer: _Offer) -> Command:
    part, ref = record.parts[offer.part], record.ref
    return Command(
        text=trimmed(part.text),
        count=offer.uses,
        time=record.time,
        device=ref.device,
        workspace=ref.workspace,
        project=offer.project,
        cwd=record.cwd,
        exit_code=part.exit_code,
        ref=ref if record.source in WITNESSES else ref.at(ref.number, offer.part + 1),
        masked=bool(MASK.search(part.text)),
    )


def runs_of(archive: Archive, reader: Reader, record: int) -> list[int]:
    """The records in which a person typed what they did in this one, as the reader sees it."""
    kept = _kept_for(archive, reader, typed=True)
    kept.read(archive, None)
    with kept.runs.lock:
        runs = kept.runs
        raw = runs.raw if reader.viewer.text == "raw" else {}
        texts = [raw.get(run, text) for run, text in enumerate(runs.text)]
        wanted = set(compress(texts, map(record.__eq__, runs.record)))
        ids = list(compress(runs.record, map(wanted.__contains__, texts)))
    return sorted(reader.visible([record, *ids]))
