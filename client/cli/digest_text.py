"""A digest as lines: as many as a screen has room for, or all of them as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import chain, zip_longest
from typing import NamedTuple

from memspace.client.api.digest import Digest, ProjectDigest, Request, SessionDigest, Typed
from memspace.client.publishing.rendering import inline
from memspace.client.text import count
from memspace.origin.activity import Committed
from memspace.origin.plain_text import one_line
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Decision
from memspace.origin.ref import Ref

_MOST_PROGRAMS = 6
_TELLING = 20
"""Bytes of a request, under which it seldom names a subject."""
_ORDER = ("asked", "commit", "decided", "edited", "typed", "failing")


class Line(NamedTuple):
    label: str
    text: str
    ref: Ref | None = None
    times: tuple[datetime | None, ...] = ()
    """What it is ordered by."""
    done: str = ""


def heading(digest: Digest) -> str:
    start, end = digest.since.astimezone(), digest.until.astimezone()
    if (start.time(), end.time()) != (time.min, time.max):
        period = f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M}"
    elif start.date() == end.date():
        period = f"{start:%A %Y-%m-%d}"
    else:
        period = f"{start:%a %Y-%m-%d} to {end:%a %Y-%m-%d}"
    return f"{period} · {digest.usage.dollars()}" if digest.usage.calls else period


def nothing(digest: Digest) -> str:
    """A device that did not answer may have been busy."""
    is_whole = all(device.state == "live" and not device.note for device in digest.devices)
    text = "No activity is recorded" + ("." if is_whole else " in what could be read.")
    if not digest.last_active:
        return text
    day = digest.last_active.astimezone()
    return f"{text} The last before that was on {day:%A}: `memspace digest --until {day:%Y-%m-%d}`"


def facts(project: ProjectDigest) -> str:
    told = _counts(
        session=len(project.sessions), commit=len(project.commits), file=len(project.files)
    )
    cost = project.usage.dollars() if project.usage.calls else ""
    return " · ".join(filter(None, [", ".join(project.devices), told, cost]))


def fitted(digest: Digest, rows: int) -> tuple[list[tuple[ProjectDigest, list[Line]]], str]:
    """The projects and lines that fit in so many rows, and what is left out, in words.

    A project takes two rows besides its lines, and gets at least two lines if it has them.
    """
    every = [_most_telling_first(project) for project in digest.projects]
    taken: list[int] = []
    for lines in every:
        if taken and 2 + min(2, len(lines)) > rows:
            break
        taken.append(min(2, len(lines)))
        rows -= 2 + taken[-1]
    while rows > 0 and (wanting := [n for n, some in enumerate(taken) if some < len(every[n])]):
        taken[min(wanting, key=lambda n: taken[n] / len(every[n]) ** 0.5)] += 1
        rows -= 1
    shown = [lines[:some] for lines, some in zip(every, taken, strict=False)]
    labels, projects = Counter(line.label for lines in shown for line in lines), digest.projects
    requests = sum(len(session.asked) for each in projects for session in each.sessions)
    more = _counts(
        project=len(projects) - len(shown),
        failure=sum(len(each.failing) for each in projects) - labels["failing"],
        request=requests - labels["asked"] - labels["then"],
        commit=sum(len(each.commits) for each in projects) - labels["commit"],
        decision=sum(len(each.decisions) for each in projects) - labels["decided"],
    ) or _counts(line=sum(map(len, every)) - labels.total())
    in_order = [sorted(lines, key=_place) for lines in shown]
    return [*zip(digest.projects, in_order, strict=False)], more


def _place(line: Line) -> tuple[int, list[float]]:
    return _ORDER.index(line.label.replace("then", "asked")), [*map(timestamp, line.times)]


def _requests(session: SessionDigest) -> list[Line]:
    """The one that says what it was for, and then those that changed something, the most first."""
    if not session.asked:
        return []
    first = next((r for r in session.asked if len(r.text.encode()) >= _TELLING), session.asked[0])
    later = [r for r in session.asked if r.time > first.time and (r.files or r.commits)]
    later.sort(key=lambda each: -(each.files + each.commits))
    return [
        Line("asked" if r is first else "then", r.text, r.ref, (session.time, r.time), _done(r))
        for r in (first, *later)
    ]


def _done(request: Request) -> str:
    return _counts(file=request.files, commit=request.commits)


def _counts(**numbers: int) -> str:
    return ", ".join(count(number, noun) for noun, number in numbers.items() if number)


def _most_telling_first(project: ProjectDigest) -> list[Line]:
    sessions = sorted(project.sessions, key=lambda s: -(s.commits + len(s.files) + len(s.asked)))
    asked = [_requests(session) for session in sessions]
    firsts = [lines[0] for lines in asked if lines]
    later = [line for lines in zip_longest(*(lines[1:] for lines in asked)) for line in lines]
    failing = [Line("failing", each.text, each.ref, (each.time,)) for each in project.failing]
    commits = [Line("commit", _commit(each), each.ref, (each.time,)) for each in project.commits]
    decided = [Line("decided", _decision(d), d.ref, (d.time,)) for d in project.decisions]
    sums = [Line("typed", _typed(project.typed))] if project.typed.commands else []
    sums += [Line("edited", _names(project.files))] if project.files else []
    rounds: list[tuple[Line | None, ...]] = [*zip_longest(firsts, commits[::-1], decided[::-1])]
    lines = chain(failing, *rounds[:1], sums, *rounds[1:], later)
    return [line for line in lines if line]


def _names(paths: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(path.rpartition("/")[2] for path in paths))


def _commit(commit: Committed) -> str:
    return f"{(commit.hash or '')[:7]} {commit.subject}".strip()


def _decision(decision: Decision) -> str:
    text = f"{decision.text} (to: {decision.question})" if decision.question else decision.text
    return f"(recorded by an agent) {text}" if decision.by_agent else text


def _typed(typed: Typed, most: int | None = _MOST_PROGRAMS) -> str:
    programs = [f"{name} {times}" for name, times in typed.programs.items()]
    shown = programs[:most] + ["…"] * (programs[:most] != programs)
    failed = f", {typed.failed:,} failed" if typed.failed else ""
    return f"{count(typed.commands, 'command')}{failed}: {', '.join(shown)}"


def as_markdown(digest: Digest) -> str:
    """All of the history is code, where no renderer finds markup or links."""
    blocks = [f"# {heading(digest)}", *([] if digest.projects else [nothing(digest)])]
    for project in digest.projects:
        blocks += [f"## {_code(project.project)}", _code(facts(project)), *_sections(project)]
    blocks += ["## Devices", "\n".join(_item(device.describe()) for device in digest.devices)]
    return "\n\n".join(blocks)


def _sections(project: ProjectDigest) -> Iterator[str]:
    sections = {
        "Still failing": [_item(each.text, each.ref) for each in project.failing],
        "Asked": [line for session in project.sessions for line in _session(session)],
        "Commits": [_item(_commit(each), each.ref) for each in project.commits],
        "Decisions": [_item(_decision(each), each.ref) for each in project.decisions],
        "Files edited": [_item(path) for path in project.files],
        "Typed": [_item(_typed(project.typed, None))] if project.typed.commands else [],
    }
    for title, items in sections.items():
        if items:
            yield from (f"### {title}", "\n".join(items))


def _session(session: SessionDigest) -> Iterator[str]:
    done = _counts(file=len(session.files), commit=session.commits)
    yield f"- {session.time.astimezone():%a %H:%M} {inline(str(session.ref))} {done}".rstrip()
    for request in session.asked:
        yield f"  {_item(request.text, request.ref)} {_done(request)}".rstrip()


def _item(text: str, ref: Ref | None = None) -> str:
    return f"- {_code(text)} ({inline(str(ref))})" if ref else f"- {_code(text)}"


def _code(text: str) -> str:
    return inline(one_line(text, len(text)) or " ")
