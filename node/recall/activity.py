"""What was done in a stretch of time. A person repeats this to others, so the unsure is unsaid."""

import json
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from memspace.node.archive.blobs import from_milliseconds, to_milliseconds
from memspace.node.archive.reader import VISIBLE, Reader, hide_home
from memspace.node.recall import recaps
from memspace.node.system import paths
from memspace.origin.activity import Committed, Failing, LastWorked, Work
from memspace.origin.commits import commits_in
from memspace.origin.failures.commands import only_looks, programs
from memspace.origin.failures.endings import is_change, output_of
from memspace.origin.failures.retries import CHECKS
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import ActivityReply
from memspace.origin.record import SHELLS, Part, Record
from memspace.origin.small_talk import says_little

_MOST_RECORDS = 20_000
_MOST_LATER = 100
"""Records after a failure. With more, it is not known to stand."""
_LONGEST_TURN = 3 * 86_400_000
"""Milliseconds."""
_WIDTH, _PROGRAM_WIDTH = 300, 40
_LONGEST_ROUTINE = 60
_IMAGE = re.compile(r"\[image left out\]|\[Image[^\]\n]*\]")
_OTHER_FOLDER = re.compile(r"\bgit -C (\S+)")
_MAKES_COMMITS = {"commit", "cherry-pick", "revert", "merge", "reset"}
_KEYWORDS = {"for", "done", "fi", "}", "begin", "end", "case", "esac"}
_UNKNOWN = "?"
_CUT_SHORT = "its earlier records in that time were not read; ask for a shorter time"

_HISTORY = f"""FROM records r JOIN sessions s ON s.key = r.session
    WHERE r.workspace IN (SELECT value FROM json_each(:chosen)) AND NOT r.abandoned
      AND s.source NOT IN ('note', 'doc') AND r.time <= :horizon AND {VISIBLE}"""
_OF_SOURCES = "(:sources = '[]' OR s.source IN (SELECT value FROM json_each(:sources)))"

_Made = list[tuple[str, Committed]]
"""Commits in order, each with its record's identity."""


def activity(
    reader: Reader, query: Query, workspaces: Sequence[str], deadline: float | None
) -> ActivityReply:
    """A record belongs to the time at which it began."""
    scope = {"chosen": json.dumps(workspaces), "sources": json.dumps(query.sources)}
    since, until = to_milliseconds(query.since), to_milliseconds(query.until)
    rows = reader.rows(
        f"""SELECT r.id, coalesce(s.parent, s.key), r.workspace {_HISTORY} AND {_OF_SOURCES}
              AND r.time >= coalesce(:since, 0) AND r.time <= coalesce(:until, :horizon)
            ORDER BY r.time DESC, r.id DESC LIMIT {_MOST_RECORDS + 1}""",
        **scope,
        since=since,
        until=until,
    )
    reply = ActivityReply(origins=len(workspaces))
    reply.note = _CUT_SHORT if rows[_MOST_RECORDS:] else None
    threads: dict[tuple[str, str], list[int]] = defaultdict(list)
    for id_, session, workspace in rows[:_MOST_RECORDS]:
        threads[session, workspace].append(id_)
    projects = {w.id: w.project for w in reader.workspaces(counted=False) if w.id in workspaces}
    for workspace, project in projects.items():
        reply.last_worked += _last_worked(reader, workspace, project, since)
    for (_, workspace), ids in threads.items():
        if deadline is not None and time.monotonic() > deadline:
            reply.note = _CUT_SHORT
            break
        project = projects[workspace]
        records = dict(reader.records(ids[::-1], titled=False))
        clones = [id_ for id_ in projects if projects[id_] == project]
        reply.work += _work([*records.values()], project)
        reply.failing += _failing(reader, records, project, clones)
    if not rows:
        latest = f"""SELECT r.time {_HISTORY} AND {_OF_SOURCES} AND r.time < :since
                       AND r.workspace = :one ORDER BY r.time DESC LIMIT 1"""
        lasts = (reader.rows(latest, **scope, since=since, one=id_) for id_ in workspaces)
        reply.before = from_milliseconds(max((last[0][0] for last in lasts if last), default=None))
    return reply


def _work(thread: Sequence[Record], project: str) -> Iterator[Work]:
    """Of a session and its subagents, where a later step may take an earlier one back."""
    parts = [part for record in thread for part in record.parts]
    kept, commits = set(recaps.edited_files(parts)), _standing_commits(thread)
    for record in thread:
        is_typed = record.source in SHELLS
        program = _program(record.parts) if is_typed else None
        if record.time is None or (is_typed and not program):
            continue
        yield Work(
            ref=record.ref,
            identity=record.identity,
            project=project,
            time=record.time,
            parent=record.parent,
            asked="" if record.parent else _asked(record),
            edited=[path for path in reversed(recaps.edited_files(record.parts)) if path in kept],
            commits=commits.get(record.identity, []),
            program=program,
            status=record.status,
        )


def _asked(record: Record) -> str:
    """A plan that the person approved, or else the first thing they typed that tells something."""
    opening = next((part for part in record.parts if part.kind != "context"), None)
    if opening and opening.kind == "summary" and opening.text.startswith("# "):
        heading = re.sub(r"(?i)^(?:\w+ )?plan: *", "", recaps.request_of(record))
        return f"Implement the plan: {heading}"
    for part in record.parts:
        text = one_line(_IMAGE.sub(" ", part.text), _WIDTH) if part.kind == "prompt" else ""
        is_routine = len(text) <= _LONGEST_ROUTINE and recaps.ROUTINE.match(text)
        if not (says_little(text) or is_routine):
            return text
    return ""


def _program(parts: Sequence[Part]) -> str | None:
    """What a typed line is for. Calls to memspace are no work, and a peer is not told of them."""
    text = next((part.text for part in parts if part.kind == "command" and not part.recalled), "")
    ran = [each for each in programs(text) if each.words[0] not in _KEYWORDS]
    main = next((each for each in ran if each.purpose != "look"), ran[0] if ran else None)
    return one_line(main.words[0], _PROGRAM_WIDTH) if main else None


def _standing_commits(thread: Sequence[Record]) -> dict[str, list[Committed]]:
    """By their records' identities, without those that were then amended or reset away."""
    made: _Made = []
    own_making: set[str] = set()
    before_reset: _Made = []
    for record in thread:
        found = commits_in(record.parts)
        for place, part in _commands_here(record, own_making):
            for target in _reset_to(part):
                made = before_reset = _left_by(target, made)
            for commit in (each for each in found if each.part == place):
                earlier = ""
                if commit.amended and made:
                    made, earlier = made[:-1], made[-1][1].subject
                entry = Committed(
                    ref=record.ref.at(record.ref.number, place + 1),
                    time=record.time,
                    hash=commit.hash,
                    subject=one_line(commit.subject or earlier, _WIDTH),
                )
                redone = [each for each in before_reset if each[1].subject == entry.subject]
                made = [*(each for each in made if each not in redone), (record.identity, entry)]
    standing = defaultdict(list)
    for identity, entry in made:
        if entry.hash or entry.subject:
            standing[identity].append(entry)
    return standing


def _commands_here(record: Record, own_making: set[str]) -> Iterator[tuple[int, Part]]:
    """Those that ran git in its own repository, and not in another or in one made for a trial."""
    start = folder = hide_home(paths.normalise(record.cwd or "/"))
    for place, part in enumerate(record.parts):
        if part.kind != "command":
            continue
        is_here = True
        for words in (program.words for program in programs(part.text)):
            if words[0] in ("cd", "pushd", "popd"):
                folder = _entered(folder, words[-1]) if words[1:] else _UNKNOWN
            elif words[0] == "git":
                named = _OTHER_FOLDER.search(part.text)
                where = _entered(folder, named[1].strip("'\"")) if named else folder
                if words[1:2] in (("init",), ("clone",)):
                    own_making |= {where, _entered(where, words[-1])} - {start}
                is_near = _is_in(where, start) or (where.count("/") > 2 and _is_in(start, where))
                if not _MAKES_COMMITS.isdisjoint(words[1:4]):
                    is_here &= is_near and not any(_is_in(where, each) for each in own_making)
        if is_here:
            yield place, part
        # Only Claude Code's shell stays where the last command left it.
        if record.source != "claude" or "cwd was reset" in output_of(record.parts, place):
            folder = start


def _entered(folder: str, name: str) -> str:
    if name == "-" or "$" in name or "`" in name:
        return _UNKNOWN
    name = hide_home(name)
    return posixpath.normpath(name if name[:1] == "~" else posixpath.join(folder, name))


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _reset_to(part: Part) -> list[str]:
    if part.status != "success" or "reset" not in part.text:
        return []
    resets = (p.words[2:] for p in programs(part.text) if p.words[:2] == ("git", "reset"))
    named = ([word for word in words if word == "--" or word[:1] != "-"] for words in resets)
    return [words[0] for words in named if len(words) == 1 and words != ["HEAD"]]


def _left_by(target: str, made: _Made) -> _Made:
    if step := re.fullmatch(r"(?:HEAD|@)(?:~([1-9]\d{0,2})|([~^]+))", target):
        return made[: -(int(step[1]) if step[1] else len(step[2]))]
    hashes = [(entry.hash or "")[:7] for _, entry in made]
    return made[: hashes.index(target[:7]) + 1] if target and target[:7] in hashes else made


def _failing(
    reader: Reader, thread: dict[int, Record], project: str, clones: Sequence[str]
) -> Iterator[Failing]:
    """What was left open, and stays so through all that has gone on in the project since."""
    places = [(id_, n) for id_, record in thread.items() for n in range(len(record.parts))]
    parts = [part for record in thread.values() for part in record.parts]
    for place, text in recaps.outcomes(parts)[1].items():
        id_, number = places[place]
        record = thread[id_]
        is_check = any(each.purpose in CHECKS for each in programs(parts[place].text))
        if record.time is None or (record.source in SHELLS and not is_check):
            continue  # at the prompt, most failures are slips
        # Also what began earlier and was still going on, since its steps have no times.
        rows = reader.rows(
            f"""SELECT r.id {_HISTORY} AND r.id != :id AND r.time >= :time - {_LONGEST_TURN}
                  AND (r.time >= :time OR (r.ended > :time AND r.session != :session))
                ORDER BY r.time, r.id LIMIT {_MOST_LATER + 1}""",
            chosen=json.dumps(clones),
            id=id_,
            time=to_milliseconds(record.time),
            session=record.ref.session,
        )
        if rows[_MOST_LATER:]:
            continue
        later = reader.records([each for (each,) in rows], titled=False)
        since = [*record.parts, *(part for _, each in later for part in each.parts)]
        if text in recaps.outcomes(since)[1].values():
            ref = record.ref.at(record.ref.number, number + 1)
            yield Failing(ref=ref, project=project, time=record.time, text=text)


def _last_worked(
    reader: Reader, workspace: str, project: str, since: int | None
) -> list[LastWorked]:
    """For judging the failures of other devices. One, or none."""
    rows = reader.rows(
        f"""SELECT r.id {_HISTORY} AND r.time >= coalesce(:since, 0) - {_LONGEST_TURN}
            ORDER BY coalesce(r.ended, r.time) DESC LIMIT {_MOST_LATER}""",
        chosen=json.dumps([workspace]),
        since=since,
    )
    for number, (id_,) in enumerate(rows, 1):
        for _, record in reader.records([id_], titled=False):
            ended = record.ended or record.time
            if ended and (number == _MOST_LATER or any(map(_is_work, record.parts))):
                return [LastWorked(project=project, time=ended)]
    return []


def _is_work(part: Part) -> bool:
    ran = part.kind == "command" and part.status != "failure" and not part.recalled
    return is_change(part) or (ran and not only_looks(part.text))
