"""Cuts a long import into stages, the newest history first, from a look at each file's ends.

Which session owns a turn, and its number, follow from the order in which its tellings are stored.
So files that may tell of the same turns stay together, in the order of the plan.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import IO, NamedTuple

from memspace.node.sources.kit.lines import open_lines
from memspace.node.sources.kit.values import as_time
from memspace.node.sources.shells.entries import WITNESSES
from memspace.node.sync.plan import Job, Stage

_WEEK_SECONDS = 7 * 86400
_FIRST_STAGE_BYTES = 24 * 2**20
_LATER_STAGES = 4
"""Each adds a segment to the index, which every search then pays for."""

_TRANSCRIPTS = (".jsonl", ".json", ".zst")
_END_BYTES, _LONGEST_HEAD = 2**14, 2**20
_ID = re.compile(
    rb'd"(?:(?<=uuid")|(?<=parentUuid")|(?<=ession[iI]d")|(?<=ession_id")|(?<=from_id")'
    rb'|(?<=thread_id")|(?<="id")(?=: ?"[^"]{8})): ?"([^"\\]+)"'
)
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(rb'"timestamp": ?"(\d{4}-[\d:.TZ+-]{11,32})"')
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')


class Order(NamedTuple):
    stages: list[Stage]
    folders: list[str]
    """Those in which the sessions began, in the order of the plan."""


class _Glance(NamedTuple):
    ended: float
    ids: frozenset[bytes] = frozenset()
    cwd: str | None = None
    began: float | None = None
    continues: bool = False
    """It begins with a compaction, which may be a copy from the middle of another file."""


def newest_first(jobs: Sequence[Job]) -> Order:
    """Shell history waits for the last week of all else, since most of its lines are old."""
    last = [job for job in jobs if _comes_last(job)]
    jobs = [job for job in jobs if not _comes_last(job)]
    glances = [_glance(job.file.path) for job in jobs]
    groups = [
        Stage([jobs[place] for place in places], max(glances[place].ended for place in places))
        for places in _related(jobs, glances)
    ]
    shells = [group for group in groups if group.jobs[0].entry.name in WITNESSES]
    others = [group for group in groups if group.jobs[0].entry.name not in WITNESSES]
    others.sort(key=lambda group: -group.latest)
    week = [group for group in others if group.latest >= others[0].latest - _WEEK_SECONDS]
    older = others[len(week) :]
    most = sum(job.size for job in jobs) // _LATER_STAGES + 1
    first, *rest = _joined(week, min(most, _FIRST_STAGE_BYTES), most)
    stages = [first, *rest, *_joined(shells, most, most), *_joined(older, most, most)]
    stages = [stage for stage in stages if stage.jobs] or [Stage([], 0)]
    stages[-1].jobs.extend(last)
    latest = [*accumulate((stage.latest for stage in reversed(stages)), max)]
    return Order(
        [Stage(stage.jobs, latest.pop()) for stage in stages],
        list(dict.fromkeys(glance.cwd for glance in glances if glance.cwd)),
    )


def _comes_last(job: Job) -> bool:
    """Telemetry is stored only of sessions that have no transcript."""
    return job.file.is_listing or job.entry.name == "otel"


def _joined(groups: Iterable[Stage], first_bytes: int, later_bytes: int) -> Iterator[Stage]:
    jobs: list[Job] = []
    latest, room = 0.0, first_bytes
    for group in groups:
        if room <= 0:
            yield Stage(jobs, latest)
            jobs, latest, room = [], 0.0, later_bytes
        jobs += group.jobs
        latest, room = max(latest, group.latest), room - sum(job.size for job in group.jobs)
    yield Stage(jobs, latest)


def _related(jobs: Sequence[Job], glances: Sequence[_Glance]) -> Iterable[list[int]]:
    """The places of the files that must keep their order."""
    leaders = list(range(len(jobs)))

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    holders: dict[object, int] = {}
    for place, link in _links(jobs, glances):
        leaders[leader(place)] = leader(holders.setdefault(link, place))
    groups = defaultdict(list)
    for place in range(len(jobs)):
        groups[leader(place)].append(place)
    return groups.values()


def _links(jobs: Sequence[Job], glances: Sequence[_Glance]) -> Iterator[tuple[int, object]]:
    """Two files are related if they share one. A database may tell of any session of its source."""
    whole = {job.entry.name for job in jobs if not job.file.path.endswith(_TRANSCRIPTS)}
    continuing = defaultdict(list)
    for job, glance in zip(jobs, glances, strict=True):
        if glance.continues and glance.began:
            continuing[os.path.dirname(job.file.path)].append(glance.began)
    for place, (job, glance) in enumerate(zip(jobs, glances, strict=True)):
        source = job.entry.name
        if source in WITNESSES or source in whole:
            yield place, "commands" if source in WITNESSES else source
            continue
        folder, name = os.path.split(job.file.path)
        own = _UUID.findall(os.fsencode(name)) or [os.fsencode(job.file.path)]
        yield from ((place, (source, each)) for each in (*own, *glance.ids))
        for began in continuing.get(folder, ()):
            if (glance.began or 0) <= began <= glance.ended:
                yield place, (folder, began)


def _glance(path: str) -> _Glance:
    """Copying a home folder makes every file look new, so the times within count if earlier."""
    written = 0.0
    with suppress(Exception):  # reading the file will fail too, and that is counted
        written = os.stat(path).st_mtime
        if path.endswith(_TRANSCRIPTS) and os.path.isfile(path):
            with open_lines(path, _END_BYTES) as file:
                head = _head(file)
                times = _last_times(file) if path.endswith(".jsonl") else []
            cwd = _CWD.search(head)
            parent = head.partition(b'"parentSession"')[2].partition(b"\n")[0]
            return _Glance(
                min(written, max(times, default=written)),
                frozenset(_ID.findall(head) + _UUID.findall(parent)),
                json.loads(cwd[1]) if cwd else None,
                min(_times_in(head), default=None),
                b'"compact_boundary"' in head or b'"isCompactSummary"' in head,
            )
    return _Glance(written)


def _head(file: IO[bytes]) -> bytes:
    """Up to the end of the first response, since a fork may mark only those as copies."""
    lines, room = [], _LONGEST_HEAD
    while line := file.readline(room):
        lines.append(line)
        room -= len(line)
        if b'"assistant"' in line:
            break
    return b"".join(lines)


def _last_times(file: IO[bytes]) -> list[float]:
    size = file.seek(0, os.SEEK_END) if file.seekable() else 0
    for length in (_END_BYTES // 4, _LONGEST_HEAD) if size else ():
        file.seek(max(size - length, 0))
        if times := _times_in(file.read(length)):
            return times
    return []


def _times_in(data: bytes) -> list[float]:
    times = (as_time(text.decode()) for text in _TIME.findall(data))
    return [time.timestamp() for time in times if time]
