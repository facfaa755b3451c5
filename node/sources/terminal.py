"""Commands that the shell hooks, `run`, `pipe` and the recording shell left in the spool."""

import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

from memspace.node.sources.events import Consumed, Event, Rewritten, Session, Skipped, Turn
from memspace.node.sources.source import Source, SourceFile
from memspace.node.terminal.spool import BEGIN, Entry, Spool, read_entries, site_of
from memspace.origin.record import Part, Status

_FILE_CLOCK_SECONDS = 0.05


def _find(folder: Path) -> list[SourceFile]:
    """The spool counts as one file, so that its commands are numbered in order of time."""
    return [SourceFile(str(folder))] if Spool(folder).waiting() else []


def _read(file: SourceFile, _: bytes | None) -> Iterator[Event]:
    is_spool = os.path.isdir(file.path)
    entries: list[Entry | None] = []
    read = []
    for path in Spool(Path(file.path)).take() if is_spool else [file.path]:
        try:
            entries += read_entries(path)
            read.append(path)
        except PermissionError:  # left by a root shell that kept its owner's HOME
            yield Skipped("unreadable file (Permission denied)")
    if damaged := entries.count(None):
        yield Skipped("damaged entry", damaged)
    yield Rewritten()  # an entry may come twice, and only once with its output
    sites = cache(site_of)
    for entry in _in_order(entry for entry in entries if entry and not entry.state):
        cwd, repository = os.fsdecode(entry.cwd), entry.repository.decode(errors="replace")
        checkout, root = sites(cwd)
        workspace = root or repository or (os.path.realpath(cwd) if os.path.isabs(cwd) else "")
        session = f"{entry.shell}-{sha256(os.fsencode(workspace)).hexdigest()[:8]}"
        # With no directory of its own, one excluded subfolder cannot exclude the whole session.
        yield Session(id=session, repository=None if root else repository or None)
        yield _turn(entry, session, _branch_at(checkout, entry.start) if checkout else None)
    if is_spool:
        yield Consumed(read)


def _in_order(entries: Iterable[Entry]) -> list[Entry]:
    """A start that is told by a file's coarse clock may seem to precede the shell's last one."""
    ordered: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.shell, entry.number)):
        last = ordered[-1] if ordered else entry
        follows = (entry.shell, entry.number) == (last.shell, last.number + 1)
        if follows and -0.001 < last.start - entry.start < _FILE_CLOCK_SECONDS:
            entry = entry._replace(start=last.start + 0.001)
        ordered.append(entry)
    return sorted(ordered, key=lambda entry: entry.start)


def _turn(entry: Entry, session: str, branch: str | None) -> Turn:
    code = entry.exit_code
    status: Status = "unknown" if code is None else "failure" if code else "success"
    text = entry.command.decode(errors="backslashreplace")
    duration = round(entry.seconds * 1000)
    command = Part("command", text, status=status, exit_code=code, duration_ms=duration)
    return Turn(
        session_id=session,
        key=entry.line,
        parts=[command, Part("output", entry.output)] if entry.output else [command],
        time=datetime.fromtimestamp(entry.start, UTC),
        ended=datetime.fromtimestamp(entry.start + duration / 1000, UTC),
        cwd=entry.cwd.decode(errors="replace") or None,
        branch=branch,
        places=[entry.repository.decode(errors="replace")] if entry.repository else [],
    )


def _branch_at(checkout: str, time: float) -> str | None:
    """Known only if no other branch has been checked out since."""
    folder = Path(checkout, ".git")
    try:
        if folder.is_file():
            folder = Path(checkout, folder.read_text().removeprefix("gitdir:").strip())
        head = folder / "HEAD"
        if not head.is_file() or head.stat().st_mtime > time:
            return None
        branch = head.read_text().partition("ref: refs/heads/")[2].strip()
    except (OSError, ValueError):
        return None
    return branch if branch not in ("", ".invalid") else None  # a reftable keeps it elsewhere


SOURCE = Source(1, _find, _read, lambda sample: sample.head.startswith(BEGIN))
