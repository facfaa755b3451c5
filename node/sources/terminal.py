"""Commands that the shell hooks, `run`, `pipe` and the recording shell left in the spool."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

from memspace.node.sources.events import Consumed, Event, Rewritten, Session, Skipped, Turn
from memspace.node.sources.shells import bash
from memspace.node.sources.shells import entries as history
from memspace.node.sources.source import Source, SourceFile
from memspace.node.terminal.spool import BEGIN, Entry, Spool, read_entries, site_of
from memspace.origin.frame import LOOKING_FOR
from memspace.origin.record import Part

_FILE_CLOCK_SECONDS = 0.05
_SLOW_TYPING_MS = 2000
_MOST_SKIPPED = 1000
"""Empty and hidden lines use up numbers. Those of `run` and `pipe` are random."""
_MAY_END_HIDDEN = re.compile(
    rb"memspace (run|pipe)|unset HISTFILE|(HIST(FILE)?(SIZE)?|SAVEHIST)=|\+o history|history -[cd]"
    rb"|\bfc |fish_(history|private_mode)"
)
_OR_FIX = re.compile(r"(?s)(.+)(?:\|\||; *or ) *memspace +fix(?: +-n *\d+)?\s*")


def _find(folder: Path) -> list[SourceFile]:
    """The spool counts as one file, so that its commands are numbered in order of time."""
    return [SourceFile(str(folder))] if Spool(folder).waiting() else []


def _read(file: SourceFile, _: bytes | None) -> Iterator[Event]:
    is_spool = os.path.isdir(file.path)
    spool = Spool(Path(file.path) if is_spool else Path(file.path).parent)
    entries: list[Entry | None] = []
    read = []
    for path in spool.take() if is_spool else [file.path]:
        try:
            entries += read_entries(path)
            read.append(path)
        except PermissionError:  # left by a root shell that kept its owner's HOME
            yield Skipped("unreadable file (Permission denied)")
    if damaged := entries.count(None):
        yield Skipped("damaged entry", damaged)
    yield Rewritten()  # an entry may come twice, and only once with its output
    sites = cache(site_of)
    for entry in _in_order(_latest([entry for entry in entries if entry])):
        if entry.state == "hidden":
            yield Turn(session_id=entry.shell, key=entry.line, parts=[], lines=_lines(entry))
            continue
        cwd, repository = os.fsdecode(entry.cwd), entry.repository.decode(errors="replace")
        checkout, root = sites(cwd)
        workspace = root or repository or (os.path.realpath(cwd) if os.path.isabs(cwd) else "")
        session = f"{entry.shell}-{sha256(os.fsencode(workspace)).hexdigest()[:8]}"
        # With no directory of its own, one excluded subfolder cannot exclude the whole session.
        yield Session(id=session, repository=None if root else repository or None)
        turn = _turn(entry, session, _branch_at(checkout, entry.start) if checkout else None)
        turn.parts += _before_fix(entry, spool)
        yield turn
    if is_spool:
        yield Consumed(read)


def _latest(entries: list[Entry]) -> Iterator[Entry]:
    """A command's start counts until its end is told. Once a line is hidden, all of it is."""
    hidden = {entry.line for entry in entries if entry.state == "hidden"}
    ends = [entry for entry in entries if entry.state != "begun"]
    starts = {entry.line: entry for entry in entries if entry.state == "begun"}
    for end in ends:
        if end.command:
            starts.pop(end.line, None)
    hidden |= {line for line, start in starts.items() if _MAY_END_HIDDEN.search(start.command)}
    for entry in (*ends, *starts.values()):
        yield entry._replace(state="hidden") if entry.line in hidden else entry


def _in_order(entries: Iterable[Entry]) -> list[Entry]:
    """A start that is told by a file's coarse clock may seem to precede the shell's last one."""
    ordered: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.shell, entry.number)):
        last = ordered[-1] if ordered else entry
        follows = entry.shell == last.shell and 0 < entry.number - last.number < _MOST_SKIPPED
        if follows and -0.001 < last.start - entry.start < _FILE_CLOCK_SECONDS:
            entry = entry._replace(start=last.start + 0.001)
        ordered.append(entry)
    return sorted(ordered, key=lambda entry: entry.start)


def _turn(entry: Entry, session: str, branch: str | None) -> Turn:
    text = entry.command.decode(errors="backslashreplace")
    duration = None if entry.state else round(entry.seconds * 1000)
    told = history.Entry(text, datetime.fromtimestamp(entry.start, UTC), duration)
    cwd = entry.cwd.decode(errors="replace") or None
    turn = history.as_turn(told, entry.line, session_id=session, cwd=cwd, exit_code=entry.exit_code)
    turn.parts += [Part("output", entry.output)] if entry.output else []
    turn.places = [entry.repository.decode(errors="replace")] if entry.repository else []
    turn.branch, turn.lines, turn.shell = branch, _lines(entry), entry.shell
    return turn


def _before_fix(entry: Entry, spool: Spool) -> list[Part]:
    """How `make` ended in `make || memspace fix`. The line's own status is that of `fix`."""
    found = _OR_FIX.fullmatch(entry.command.decode(errors="backslashreplace"))
    if not found or entry.exit_code is None:
        return []
    if spool.ran_fix(entry.line):
        command = Part("command", found[1].strip(), status="failure")
        output, answer, _ = entry.output.partition(LOOKING_FOR)
        output = output if answer else ""  # the answer may be another device's text
    elif entry.exit_code == 0:
        command = Part("command", found[1].strip(), status="success", exit_code=0)
        output = entry.output
    else:
        return []
    return [command, Part("output", output.rstrip())] if output.strip() else [command]


def _lines(entry: Entry) -> list[tuple[int, int]]:
    """bash saves pasted lines apart, in other groups if it saves times, and dates the typing."""
    start = int(entry.start * 1000)
    if entry.size:
        return [(-entry.size, start)]
    texts = [entry.command.decode(errors="replace")]
    if entry.shell.startswith("bash"):
        texts = [each.text for each in bash.parse(entry.command)]
    lines = [(each.text, each.milliseconds or start) for each in bash.parse(entry.history)]
    dated = {text for text, time in lines if len(texts) > 1 or time > start - _SLOW_TYPING_MS}
    lines += [(text, start) for text in texts if text not in dated]
    digests = history.digests_of([text for text, _ in lines])
    return [(digest, time) for digest, (_, time) in zip(digests, lines, strict=True)]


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
