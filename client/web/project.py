"""The list of projects, and each one's activity, decisions, fixes and notes."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memspace.client.api.digest import Digest
from memspace.client.memory import Memory
from memspace.client.text.fixes import fix_steps
from memspace.client.web import charts
from memspace.client.web.pages import form, memory_of, redirect, render, url
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.notes import GLOBAL, is_masked
from memspace.origin.query import MOST_HITS
from memspace.origin.record import NoteKind, SessionSummary
from memspace.origin.times import parse_time

_TIMELINE = 15
"""Sessions, and then the rest of the last one's day."""
_DECISIONS, _FIXES = 50, 10
_DONE = {
    "strike": "Struck out. Agents are no longer told of it.",
    "restore": "Restored.",
    "add": "Saved.",
    "edit": "Saved.",
    "forget": "Forgotten. Its earlier text stays in the note's history.",
}

_Values = dict[str, Any]


def projects(request: Request) -> Response:
    return render(request, "projects.html", found=memory_of(request).projects())


def project(request: Request) -> Response:
    memory = memory_of(request).in_project(request.path_params["name"])
    if request.method != "POST":
        return _page(request, memory)
    typed = dict(form(request))
    try:
        outcome = _act(memory, defaultdict(str, typed))
    except MemspaceError as error:
        return _page(request, memory, 400, str(error), typed)
    kept = {name: request.query_params.get(name) for name in ("view", "q", "limit")}
    return redirect(request, f"/project/{request.path_params['name']}", **kept | outcome)


def _act(memory: Memory, typed: dict[str, str]) -> dict[str, str]:
    """Returns what the next address says of it."""
    action, key, everywhere = typed["action"], typed["key"], bool(typed["everywhere"])
    match action:
        case "look":  # posted, so that no secret in a log reaches the browser's history
            if not typed["error"].strip():
                raise BadInput("Paste the error, or the output that holds it.")
            return {"error": memory.lessons.error_in(typed["error"])}
        case "strike":
            memory.lessons.strike(typed["ref"], sentence=_number(typed["sentence"], 0))
        case "restore":
            memory.lessons.restore(typed["ref"])
        case "add" | "edit":
            taken = (note.key for note in memory.notes.list().notes if note.project != GLOBAL)
            if action == "add" and " ".join(key.split()) in taken:
                raise BadInput("A note has that name. Edit that one, or choose another name.")
            memory.notes.save(key, typed["text"], kind=typed["kind"], everywhere=everywhere)
        case "forget":
            memory.notes.forget(key, everywhere=everywhere)
        case _:
            raise BadInput("Nothing was changed, because the form is not one of this page's.")
    return {"done": action}


def _page(
    request: Request,
    memory: Memory,
    status: int = 200,
    problem: str = "",
    typed: dict[str, str] | None = None,
) -> Response:
    asked = defaultdict(str, request.query_params)
    view = asked["view"] or "activity"
    if view not in _VIEWS:
        raise NotFound(f"A project has these views: {', '.join(_VIEWS)}.")
    return render(
        request,
        f"project_{view}.html",
        status,
        name=memory.context.projects[0],
        workspace=memory.context.workspace,
        is_kept_back=memory.context.is_kept_back(),
        here=partial(url, request, f"/project/{request.path_params['name']}"),
        view=view,
        views=_VIEWS,
        asked=asked,
        problem=problem,
        done=_DONE.get(asked["done"]),
        typed=defaultdict(str, typed or {}),
        **_VIEWS[view](memory, asked),
    )


def _activity(memory: Memory, asked: dict[str, str]) -> _Values:
    is_week = asked["span"] == "week"
    sessions = memory.sessions(here=True, limit=MOST_HITS).sessions
    latest = next((each.ended for each in sessions if each.ended), None)
    day = _day_of(parse_time(asked["day"] or latest or "now"))
    if not 1 < day.year < date.max.year:
        raise BadInput(f"Nothing is recorded in the year {day.year}. Choose another day.")
    digest = _digest(memory, day, is_week)
    has_work = any(each.sessions or each.typed.commands for each in digest.projects)
    if latest and not (asked["day"] or has_work):  # its last turn began the day before it ended
        day = _day_of(digest.last_active) if digest.last_active else day - timedelta(1)
        digest = _digest(memory, day, is_week)
    if len(sessions) == MOST_HITS:
        older = memory.sessions(here=True, until=f"{day:%Y-%m}", limit=MOST_HITS).sessions
        sessions += [each for each in older if each not in sessions]
    sessions = [each for each in sessions if not each.parent]
    active = Counter(d for s in sessions for d in {_day_of(t) for t in (s.started, s.ended) if t})
    first, last = _day_of(digest.since), _day_of(digest.until)
    timeline = _timeline(sessions, last)
    return {
        "digest": digest,
        "day": day,
        "first": first,
        "last": last,
        "is_week": is_week,
        "earlier": max((each for each in active if each < first), default=None),
        "later": min((each for each in active if each > last), default=None),
        "month": charts.months(active, [day])[0],
        "timeline": timeline,
        "older": max((each for each in active if each < min(timeline, default=each)), default=None),
        "span": charts.span_in_day,
    }


def _digest(memory: Memory, day: date, is_week: bool) -> Digest:
    first = charts.monday_of(day) if is_week else day
    return memory.digest(here=True, since=str(first), until=str(first + timedelta(6 * is_week)))


def _timeline(sessions: list[SessionSummary], last: date) -> dict[date, list[SessionSummary]]:
    days: dict[date, list[SessionSummary]] = {}
    for session in sessions:
        if session.ended and _day_of(session.started or session.ended) <= last:
            day = _day_of(session.ended)
            if day not in days and sum(map(len, days.values())) >= _TIMELINE:
                break
            days.setdefault(day, []).append(session)
    return days


def _decisions(memory: Memory, asked: dict[str, str]) -> _Values:
    limit = _number(asked["limit"], _DECISIONS)
    found = memory.lessons.decisions(asked["q"], limit=limit)
    more = _more(len(found.decisions), limit)
    return {"found": found, "more": more, "struck": memory.lessons.struck()}


def _fixes(memory: Memory, asked: dict[str, str]) -> _Values:
    limit, lessons = _number(asked["limit"], _FIXES), memory.lessons
    if asked["error"].strip():
        return {"found": lessons.fix(asked["error"], limit=limit), "more": 0, "steps": fix_steps}
    found = lessons.fixed(limit=limit)
    return {"found": found, "more": _more(len(found.fixes), limit), "steps": fix_steps}


def _notes(memory: Memory, _: dict[str, str]) -> _Values:
    found = memory.notes.list(strikes=False)
    return {"found": found, "kinds": get_args(NoteKind), "GLOBAL": GLOBAL, "is_masked": is_masked}


def _more(found: int, limit: int) -> int:
    """The next limit, or 0 if there is no more to show."""
    return min(3 * limit, MOST_HITS) if found == limit < MOST_HITS else 0


def _number(text: str, default: int) -> int:
    try:
        return int(text or default)
    except ValueError:
        raise BadInput(f"{text[:80]!r} is not a number. Leave it out of the address.") from None


def _day_of(moment: datetime) -> date:
    return moment.astimezone().date()


_VIEWS: dict[str, Callable[[Memory, dict[str, str]], _Values]] = {
    "activity": _activity,
    "decisions": _decisions,
    "fixes": _fixes,
    "notes": _notes,
}
routes = [
    Route("/projects", projects),
    Route("/project/{name:path}", project, methods=["GET", "POST"]),
]
