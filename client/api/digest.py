"""What happened in a stretch of time, by project, joined from every device's account."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time

from msgspec import Struct, field
from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.client.api.decisions import LabelledDecision, marks_in, standing_decisions
from memspace.client.api.notes import EVERY_PROJECT, projects_by_origin
from memspace.client.api.usage import Totals, cost_of
from memspace.node.recall.deciding import CLASSIFIER
from memspace.node.recall.strikes import is_struck
from memspace.origin.activity import Committed, Failing, Work
from memspace.origin.answer import DeviceState
from memspace.origin.query import MOST_HITS, Names, Query, Time, build_query
from memspace.origin.reach import ActivityReply, RecallReply
from memspace.origin.recall import RecallQuery
from memspace.origin.ref import HasRef, Ref
from memspace.origin.times import parse_time


class Request(Struct, kw_only=True):
    """What was asked for, which need not have been done. The counts are of its own turn."""

    ref: Ref
    time: datetime
    text: str
    files: int = 0
    commits: int = 0


class SessionDigest(Struct, kw_only=True):
    """A session's turns within the time, with those of its subagents."""

    ref: Ref
    time: datetime
    asked: list[Request] = []
    files: list[str] = []
    commits: int = 0


class Typed(Struct, kw_only=True):
    commands: int = 0
    failed: int = 0
    programs: dict[str, int] = {}
    """The most used first."""


class ProjectDigest(Struct, kw_only=True):
    project: str
    devices: list[str] = []
    sessions: list[SessionDigest] = []
    commits: list[Committed] = []
    files: list[str] = []
    """Those that agents edited, the most often edited first."""
    decisions: list[LabelledDecision] = []
    failing: list[Failing] = []
    typed: Typed = field(default_factory=Typed)
    usage: Totals = field(default_factory=Totals)


class Digest(Struct, kw_only=True):
    since: datetime
    until: datetime
    projects: list[ProjectDigest]
    """The busiest first. Within each, all is in order of time."""
    usage: Totals
    last_active: datetime | None = None
    """If nothing happened in this time: the latest activity before it."""
    devices: list[DeviceState]


def digest(
    context: Context, origins: Names, here: bool, sources: Names, since: Time, until: Time
) -> Digest:
    query, start, end = _period(sources, since, until)
    where, registry = context.where(origins, here), context.registry()
    inquiry = RecallQuery(decisions=True, notes=True, query=replace(query, kinds=("prompt",)))
    told, spent, recalled, devices = registry.activity(query, inquiry, where)
    strikes: list[RecallReply] = []
    if where.selectors:  # a strike may lie on a device that they leave out
        strikes = registry.recall(RecallQuery(notes=True), EVERY_PROJECT)[0]
    work = [*_distinct(told)]
    requests = {each.asked for each in work}
    decisions = [
        each
        for each in _decisions(context, recalled, strikes, start, end)
        # With no word of commitment, a whole request may be only a task, and is listed as asked.
        if each.marker != CLASSIFIER or each.question or " ".join(each.text.split()) not in requests
    ]
    named = projects_by_origin(context, [*work, *decisions]) if work or decisions else {}
    names = {each.project: named.get(each.ref.origin, each.project) for each in work}
    projects: dict[str, ProjectDigest] = {}

    def project_of(name: str) -> ProjectDigest:
        name = names.get(name, name)
        return projects.setdefault(name, ProjectDigest(project=name))

    grouped = defaultdict(list)
    for each in sorted(work, key=lambda each: each.time):
        grouped[names[each.project]].append(each)
    projects.update((name, _summed(name, its)) for name, its in grouped.items())
    for failure in _still_failing(told, names):
        project_of(failure.project).failing.append(failure)
    places = {each.ref.origin: each.project for each in work} | named
    for decision in decisions:
        origin = decision.ref.origin
        project_of(places.get(origin, decision.ref.workspace)).decisions.append(decision)
    total = Totals()
    for spending in spent:
        cost = cost_of(spending)
        total.add(spending, cost)
        project_of(spending.project).usage.add(spending, cost)
    read: list[HasRef] = [*work, *decisions]
    context.audit_reading("Activity", read)
    before = [reply.before for reply in told if reply.before]
    return Digest(
        since=start,
        until=end,
        projects=sorted(projects.values(), key=_busiest_first),
        usage=total,
        last_active=None if projects else max(before, default=None),
        devices=devices,
    )


def _period(sources: Names, since: Time, until: Time) -> tuple[Query, datetime, datetime]:
    """Yesterday; with only an end, that day; with only a start, until now."""
    if not since:
        until = parse_time(until or "yesterday", end=True)
        since = datetime.combine(until.astimezone().date(), time.min)
    query = build_query(sources=sources, since=since, until=until, limit=MOST_HITS)
    assert query.since
    end = query.until if until and query.until else max(query.since, parse_time("now"))
    return query, query.since, end


def _distinct(replies: Iterable[ActivityReply]) -> Iterator[Work]:
    """The first device speaks for a record. One with a secret has another identity on a peer."""
    seen: set[object] = set()
    for reply in replies:
        keys = [(each, {each.identity, (each.ref.session, each.time)}) for each in reply.work]
        yield from [each for each, its in keys if seen.isdisjoint(its)]
        seen.update(*(its for _, its in keys))


def _summed(name: str, work: Sequence[Work]) -> ProjectDigest:
    threads = defaultdict(list)
    for each in work:
        if each.program is None:
            threads[each.parent or each.ref.session].append(each)
    typed = [each for each in work if each.program]
    commits = {c.hash or c.ref: c for each in work for c in each.commits}
    return ProjectDigest(
        project=name,
        devices=sorted({each.ref.device for each in work}),
        sessions=[_session(turns) for turns in threads.values()],
        commits=[*commits.values()],
        files=_files(work),
        typed=Typed(
            commands=len(typed),
            failed=sum(each.status == "failure" for each in typed),
            programs=dict(Counter(each.program or "" for each in typed).most_common()),
        ),
    )


def _session(turns: Sequence[Work]) -> SessionDigest:
    own = next((each for each in turns if not each.parent), turns[0])
    asked: dict[str, Request] = {}
    for each in (each for each in turns if each.asked):  # of one asked again, the last try
        asked.pop(each.asked, None)
        asked[each.asked] = Request(
            ref=each.ref,
            time=each.time,
            text=each.asked,
            files=len(each.edited),
            commits=len(each.commits),
        )
    return SessionDigest(
        ref=own.ref.at(),
        time=turns[0].time,
        asked=[*asked.values()],
        files=_files(turns),
        commits=sum(len(each.commits) for each in turns),
    )


def _files(work: Sequence[Work]) -> list[str]:
    return [path for path, _ in Counter(p for each in work for p in each.edited).most_common()]


def _still_failing(told: list[ActivityReply], names: dict[str, str]) -> list[Failing]:
    """Another device's later work may have mended it, unless it fails there too."""
    standing: dict[tuple[str, str], Failing] = {}
    every = (each for reply in told for each in reply.failing)
    for failure in sorted(every, key=lambda each: each.time):
        project = names.get(failure.project, failure.project)
        worked_on = any(
            names.get(last.project, last.project) == project and last.time > failure.time
            for reply in told
            if all(failure.text != its.text for its in reply.failing)
            for last in reply.last_worked
        )
        if not worked_on:
            standing[project, failure.text] = failure
    return [*standing.values()]


def _decisions(
    context: Context,
    recalled: list[RecallReply],
    strikes: list[RecallReply],
    start: datetime,
    end: datetime,
) -> list[LabelledDecision]:
    if not any(reply.decisions or reply.notes for reply in recalled):
        return []
    marks = marks_in(context, strikes)
    return [
        each
        for each in reversed(standing_decisions(context, recalled))
        if each.time and start <= each.time <= end and not is_struck(each, marks)
    ]


def _busiest_first(project: ProjectDigest) -> tuple[int, int, str]:
    asked = sum(len(session.asked) for session in project.sessions)
    return -(asked + len(project.commits)), -project.typed.commands, project.project
