"""Decides which files need reading, from their sizes and times alone."""

import os
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from memspace.node.archive.digests import ERASED, digester
from memspace.node.sources.catalog import Entry, all_sources
from memspace.node.sources.source import Source, SourceFile

if TYPE_CHECKING:  # the workers import this module, and need no store
    from memspace.node.archive.archive import Archive

UNREAD = "unread"
"""The stamp of a file that could not be opened, which no later stamp equals."""
BEGUN = "begun"
"""That of a new file whose first reading has not ended."""


class Job(NamedTuple):
    entry: Entry
    file: SourceFile
    size: int
    """Roughly how many bytes there are to read."""
    stamp: str
    reading: str
    bookmark: bytes | None
    rewritten: bool
    is_new: bool = False
    """Never read under this path. It may be a copy of a file that was."""


class Stage(NamedTuple):
    jobs: list[Job]
    latest: float
    """No file of this stage or a later one holds newer history. Seconds since 1970.

    It is 0 for a sync that is too short to be put in order.
    """


class _Known(NamedTuple):
    stamp: str = ""
    reading: str = ""
    bookmark: bytes | None = None
    rewritten: bool = False

    @property
    def size(self) -> int:
        return int(self.stamp.partition(":")[0]) if ":" in self.stamp else 0


def enabled_sources(archive: "Archive") -> list[Entry]:
    config = archive.config
    return [
        entry._replace(places=(*_own_places(entry), *config.sources[entry.name].paths))
        if entry.name in config.sources
        else entry
        for entry in all_sources()
        if entry.name not in config.exclude.sources
    ]


def _own_places(entry: Entry) -> list[str]:
    """No setting replaces a spool of ours, which only a sync empties."""
    return [place for place in entry.places if place.startswith("${MEMSPACE_HOME}")]


def source_roots(archive: "Archive") -> list[Path]:
    return [root for entry in enabled_sources(archive) for root in entry.roots(archive.folder)]


def plan(archive: "Archive") -> list[Job]:
    exclude = archive.config.exclude
    exclusions = _digest((exclude.folders, exclude.commands))
    if exclude.folders or exclude.commands:
        exclusions += ":2"  # the first format kept nothing of the secrets in what was excluded
    sources = enabled_sources(archive)
    return [job for entry in sources for job in _jobs_of(archive, entry, exclusions)]


def _jobs_of(archive: "Archive", entry: Entry, exclusions: str) -> Iterator[Job]:
    roots = [root for root in entry.roots(archive.folder) if os.path.exists(root)]
    if not roots:
        return
    try:
        source = entry.load()
        files = dict.fromkeys(file for root in roots for file in source.find(root))
    except Exception:  # reading the place itself will fail too, and that is counted
        yield Job(entry, SourceFile(str(roots[0])), 0, UNREAD, "", None, False)
        return
    rows = archive.db.rows(
        "SELECT path, stamp, reading, bookmark, rewritten FROM files WHERE source = ?",
        (entry.name,),
    )
    known = {row[0]: row[1:] for row in rows}
    digest = digester(archive.db) if rows and min(known).startswith(ERASED.encode()) else None
    parser = f"{source.version}:{exclusions}"
    for file in files:
        size, stamp = stamp_of(file.path)
        if file.journals:
            stamp += f":{_digest([_journal_stamp(path) for path in file.journals])}"
        reading = f"{parser}:{_digest(file.companions)}" if file.companions else parser
        row = known.get(os.fsencode(file.path), ())
        if digest and not row:
            row = known.get(digest(file.path).encode(), ())
        if row[:2] == (stamp, reading):
            continue
        last = _Known(*row)
        bookmark = last.bookmark if last.reading == reading else _carried_over(source, last)
        rewritten = bool(last.rewritten) or size < last.size
        unread = size - last.size if bookmark and size > last.size else size
        is_new = not row or last.stamp == BEGUN
        yield Job(entry, file, unread, stamp, reading, bookmark, rewritten, is_new)


def resumed(archive: "Archive", job: Job) -> Job:
    """A job that was not planned, from where it was interrupted. Its source checks the bookmark."""
    bookmark = archive.db.value(
        "SELECT bookmark FROM files WHERE source = ? AND path = ? AND stamp = ? AND reading = ?",
        (job.entry.name, os.fsencode(job.file.path), UNREAD, job.reading),
    )
    return job._replace(bookmark=bookmark)


def _carried_over(source: Source, last: _Known) -> bytes | None:
    """The source's own bookmark comes first in what `reading` stores."""
    own = last.bookmark and msgspec.msgpack.decode(last.bookmark)[0]
    carried = own and source.carry_over(own)
    return msgspec.msgpack.encode([carried]) if carried else None


def _journal_stamp(path: str) -> str:
    """Merely reading a database leaves an empty WAL, which is no change."""
    size, stamp = stamp_of(path)
    return stamp if size else ""


def stamp_of(path: str) -> tuple[int, str]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, "missing"
    return status.st_size, f"{status.st_size}:{status.st_mtime_ns}"


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:12]
