"""Asks every device who wrote some lines or made a commit, and keeps only what is proven."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.client.api.sought import Line, Sought
from memspace.node.archive.reader import hide_home
from memspace.origin.answer import DeviceState
from memspace.origin.commits import MOST_PATHS, line_mark
from memspace.origin.origin import Where
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import Reach, Recall, RecallReply
from memspace.origin.recall import Change, MadeCommit, RecallQuery, Trace

_SKEW = 120
"""Seconds by which two devices' clocks may differ."""
_DAY = 86400
_LONGEST_WAIT = 90 * _DAY
"""Seconds between an edit and its commit."""
_TELLING, _PROOF = 25, 120
"""Letters and digits: so many are seldom written twice in one file, or in two projects."""
_TOO_OLD = "its version cannot trace lines or commits; upgrade it, or ask about the file"
_HOW = {
    "hash": "its hash was printed",
    "subject_and_time": "same subject and time",
    "subject": "same subject, before a rebase or squash",
    "time": "git ran at that very time",
}


class _Candidate(NamedTuple):
    change: Change
    lines: set[int]
    is_stranger: bool
    """It is not known to be of this project."""


def trace(
    context: Context, sought: Sought, query: Query, where: Where
) -> tuple[list[RecallReply], list[Change], list[DeviceState]]:
    """The replies, their changes that hold up (the likeliest first), and the devices."""
    if hidden := excluded(context, sought.root, sought.paths):
        sought = sought._replace(
            paths=[path for path in sought.paths if path not in hidden],
            lines=[line for line in sought.lines if line.path not in hidden],
            commits=[replace(commit, subject="") for commit in sought.commits],
        )
    inquiry = RecallQuery(trace=_as_trace(context, sought), notes=True, query=query)

    def ask(reach: Reach, deadline: float) -> RecallReply:
        reply = reach.ask(Recall(inquiry), deadline)
        reply.add_note(None if reply.traced else _TOO_OLD)
        return reply

    registry = context.registry()
    replies, devices = registry.gather(where, ask)
    found = [reply for _, reply in replies]
    if where.projects:  # a checkout that is gone, or had no remote, is a project of its own
        others, wider = registry.recall(inquiry, context.where(f"{context.device}/*"))
        own, states = found, {device.name: device for device in wider}
        devices = [states.get(device.name, device) for device in devices]
    else:
        here = where._replace(projects=replace(context, cwd=sought.root).projects)
        has_any = any(reply.changes for reply in found)
        own, others = registry.recall(inquiry, here)[0] if has_any else [], found
    distinct: dict[object, _Candidate] = {}
    for some, is_stranger in ((own, False), (others, True)):
        for change in (change for reply in some for change in reply.changes):
            change.commits = [c for c in change.commits if 0 <= c.commit < len(sought.commits)]
            wrote = {n for n in change.lines if _may_have_written(change, sought, n)}
            key = change.ref.session, change.time or change.ref.number
            distinct.setdefault(key, _Candidate(change, wrote, is_stranger))
    return found, _ranked(sought, [*distinct.values()]), devices


def excluded(context: Context, root: str, names: Iterable[str]) -> set[str]:
    """Those of a checkout's files that lie in an excluded folder."""
    if not context.history.config.exclude.folders:
        return set()
    covers = context.history.exclusions().covers
    return {name for name in set(names) if covers(os.path.join(root, name))}


def _as_trace(context: Context, sought: Sought) -> Trace:
    names = [*dict.fromkeys(sought.paths)][: MOST_PATHS // 2]
    whole = [os.path.join(sought.root, name) for name in names]
    times = [commit.committed for commit in sought.commits if commit.committed]
    is_committed = times and all(line.commit is not None for line in sought.lines)
    return Trace(
        commits=tuple(sought.commits),
        paths=tuple(context.history.strict_redactor.redact(hide_home(p)) for p in names + whole),
        lines=tuple(line_mark(line.text) for line in sought.lines),
        asked=sum(line.is_asked for line in sought.lines),
        until=max(times) + timedelta(seconds=_SKEW) if is_committed else None,
    )


def _may_have_written(change: Change, sought: Sought, place: int) -> bool:
    if not 0 <= place < len(sought.lines):
        return False
    if (own := sought.lines[place].commit) is None or not change.time:
        return True
    commit = sought.commits[own]
    return _is_before(change.time, commit.authored, commit.committed)


def _is_before(time: datetime, authored: datetime | None, committed: datetime | None) -> bool:
    return timestamp(authored) - _LONGEST_WAIT <= timestamp(time) <= timestamp(committed) + _SKEW


def _ranked(sought: Sought, candidates: list[_Candidate]) -> list[Change]:
    """Those that wrote it come before those that only committed it."""
    by_session: dict[str, set[int]] = {}
    for each in candidates:
        by_session.setdefault(each.change.session_id, set()).update(each.lines)
    for each in candidates:
        wrote = bool(by_session[each.change.session_id])
        each.change.commits = [c for c in each.change.commits if _holds(c, each, sought, wrote)]
    if any(made.by != "time" for each in candidates for made in each.change.commits):
        sure = {m.commit for c in candidates for m in c.change.commits if m.by != "time"}
        for change, *_ in candidates:
            change.commits = [m for m in change.commits if m.by != "time" or m.commit not in sure]
    committers = {each.change.session_id for each in candidates if each.change.commits}
    writers = _of_commit if sought.kind == "commit" else _of_lines
    ranked = writers(sought, candidates, by_session, committers)
    written = {id(change) for change in ranked}
    rest = [c.change for c in candidates if c.change.commits and id(c.change) not in written]
    for change in rest:
        change.evidence, change.edits = "", []
    ranked += sorted(rest, key=lambda change: min([*_HOW].index(c.by) for c in change.commits))
    for change in ranked:
        made = [
            f"made commit {sought.commits[c.commit].hash[:10]}: {_HOW[c.by]}"
            for c in change.commits
        ]
        change.evidence = "; ".join(filter(None, [change.evidence, *made]))
        change.lines = []
    return ranked


def _holds(made: MadeCommit, candidate: _Candidate, sought: Sought, wrote: bool) -> bool:
    commit, time = sought.commits[made.commit], candidate.change.time
    if made.by == "subject":  # "Fix tests" is many commits' subject
        return wrote and time is not None and _is_before(time, commit.authored, commit.committed)
    if made.by == "subject_and_time" and (wrote or _letters(commit.subject) >= _TELLING):
        return True
    return made.by == "hash" or not candidate.is_stranger


def _of_commit(
    sought: Sought,
    candidates: list[_Candidate],
    by_session: dict[str, set[int]],
    committers: set[str],
) -> list[Change]:
    def weight(places: Iterable[int]) -> int:
        return _weight(sought.lines[n] for n in places)

    whole, authored = weight(range(len(sought.lines))), timestamp(sought.commits[0].authored)

    def is_proven(each: _Candidate) -> bool:
        session = each.change.session_id
        if session in committers or not each.lines:
            return bool(each.lines)
        lines = [sought.lines[n] for n in by_session[session]]
        if _adds(sought.lines) and not _adds(lines):
            return False  # it put something else in place of the same lines
        # Another turn may have written the original of what this commit copied.
        rare = _weight(line for line in lines if not line.is_common)
        is_fresh = abs(authored - timestamp(each.change.time)) <= _DAY
        wrote = _weight(lines) if is_fresh else rare
        is_most = 2 * wrote >= whole and (wrote >= _TELLING or not each.is_stranger)
        is_much = rare >= _PROOF and (10 * rare >= whole or is_fresh)
        is_some = is_fresh and wrote >= 2 * _TELLING and 4 * wrote >= whole
        return is_most or is_much or is_some

    # A line that was written twice belongs to the last turn that wrote it before the commit.
    taken: set[int] = set()
    credited: list[tuple[Change, set[int]]] = []
    for each in sorted(
        filter(is_proven, candidates),
        key=lambda c: (c.change.session_id not in committers, _distance(c.change, authored)),
    ):
        if weight(own := each.lines - taken) >= min(_TELLING, max(whole // 10, 1)):
            credited.append((each.change, own))
            taken |= own
            each.change.evidence = (
                f"wrote {len(each.lines)} of its lines ({len(sought.lines)} compared)"
            )
    sessions = Counter[str]()
    for change, own in credited:
        sessions[change.session_id] += weight(own)
    credited.sort(key=lambda pair: (-sessions[pair[0].session_id], -weight(pair[1])))
    return [change for change, _ in credited]


def _of_lines(
    sought: Sought,
    candidates: list[_Candidate],
    _by_session: dict[str, set[int]],
    committers: set[str],
) -> list[Change]:
    lines = sought.lines
    asked = {n for n, line in enumerate(lines) if line.is_asked}
    numbers = [lines[n].number for n in asked] or [0]
    apart = [max(min(numbers) - line.number, line.number - max(numbers), 0) for line in lines]
    worded = {n for n, line in enumerate(lines) if _letters(line.text)}
    wanted = asked & worded
    if not wanted:  # a bracket, a blank or a secret goes with the nearest words of its commit
        wanted = set(sorted(worded, key=lambda n: (apart[n], lines[n].number))[:1])
    whole, scored = _weight(lines), []
    for change, wrote, is_stranger in candidates:
        own, weight = wrote & wanted, _weight(lines[n] for n in wrote)
        if not own:
            continue
        is_likely = weight >= 2 * _TELLING or 2 * weight >= whole
        is_likely = is_likely or _weight(lines[n] for n in own) >= _TELLING
        is_committed = all(lines[n].commit is not None for n in own)
        if is_stranger:  # without a commit's time, it may be any project's boilerplate
            is_likely = weight >= (2 * _TELLING if is_committed else _PROOF) and 3 * weight >= whole
        if not (is_likely or change.session_id in committers):
            continue
        commit = lines[min(own)].commit
        authored = math.inf if commit is None else timestamp(sought.commits[commit].authored)
        is_old = commit is not None and authored - timestamp(change.time) > _DAY
        if is_old and all(lines[n].is_common for n in wrote & worded):
            continue  # it may have written the original of a copy
        near = sum(min(_letters(lines[n].text), 40) / (1 + apart[n]) for n in wrote)
        what = "this line" if len(asked) == 1 else f"{len(wrote & asked)} of these lines"
        change.evidence = f"wrote {what if own <= asked else 'the nearest line with words'}"
        if around := len((wrote & worded) - asked - own):
            change.evidence += f", and {around} nearby"
        late, distance = _distance(change, authored)
        scored.append(((change.session_id not in committers, late, -near, distance), own, change))
    ranked, taken = [], set[int]()
    for _, own, change in sorted(scored, key=lambda each: (-len(each[1]), each[0])):
        if own <= taken:
            change.evidence = f"also {change.evidence}"
        ranked.append((own <= taken, change))
        taken |= own
    return [change for _, change in sorted(ranked, key=lambda pair: pair[0])]


def _adds(lines: Iterable[Line]) -> bool:
    return any(line.text[:1] == "+" for line in lines)


def _distance(change: Change, authored: float) -> tuple[bool, float]:
    """Orders those before the time, the latest first, and then those after it."""
    time = timestamp(change.time)
    return (True, time) if time > authored + _SKEW else (False, -time)


def _weight(lines: Iterable[Line]) -> int:
    """A line counts once, however often it is repeated."""
    return sum(map(_letters, {line.text.strip("+- \t") for line in lines}))


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text[:200]))
