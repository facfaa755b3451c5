"""The front page: the latest sessions, and search as you type.

The page comes with this device's answer. Its script then asks `/results` for everyone's, so a
silent device delays neither the first screen nor a keystroke.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from memspace.client.api.sets import STARRED
from memspace.client.memory import Memory
from memspace.client.question import STATUSES, TIMES, Outcome, Question, Row
from memspace.client.text.transcript import OUTDATED, place_of
from memspace.client.web.pages import memory_of, render, text, url
from memspace.client.web.syncing import Syncer
from memspace.origin.answer import Hit
from memspace.origin.errors import MemspaceError
from memspace.origin.query import MOST_HITS

_PAGE = 25
_BRIEF_SYNC_SECONDS = 0.3
_LONG_SYNC_SECONDS = 1.5
_KINDS = {
    "": "anywhere",
    "prompt": "in prompts",
    "reply": "in replies",
    "command": "in commands",
    "output": "in output",
    "edit": "in edits",
    "title": "in titles",
}


def front(request: Request) -> Response:
    memory, question = memory_of(request), _question(request)
    origins = {"": "every device"}
    for device, workspaces in memory.context.registry().known().items():
        origins[f"{device}/*"] = device
        origins |= {name: name for name in sorted(f"{device}/{w.name}" for w in workspaces)}
    values = _shown(request, _first_outcome(memory, question))
    values |= {"statuses": STATUSES, "times": TIMES, "kinds": _KINDS, "origins": origins}
    return render(request, "search.html", project=memory.project, **values)


def results(request: Request) -> Response:
    """With `first`, only what needs no other device."""
    ask = _first_outcome if "first" in request.query_params else _outcome
    outcome = ask(memory_of(request), _question(request))
    return render(request, "results.html", **_shown(request, outcome))


def sources(request: Request) -> Response:
    """Apart from the page, since it counts every record."""
    return JSONResponse([each.name for each in memory_of(request).status().sources if each.records])


def sync(request: Request) -> Response:
    """A POST starts one. A GET waits a little longer for its end."""
    syncer: Syncer = request.app.state.syncer
    if request.method == "POST":
        ended = syncer.sync(_BRIEF_SYNC_SECONDS)
    else:
        ended = syncer.has_ended(_LONG_SYNC_SECONDS)
    if not ended:
        words = "Reading your history…" + f" {syncer.share:.0%}" * bool(syncer.share)
    else:
        words = f"Not synced: {syncer.problem}" if syncer.problem else ""
    return JSONResponse({"ended": ended, "words": words})


def _question(request: Request) -> Question:
    asked = request.query_params
    limit = asked.get("limit", "")[:9]
    return Question(
        text=asked.get("q", "").strip(),
        origin=asked.get("from", ""),
        source=asked.get("source", ""),
        kind=asked.get("kind", ""),
        status=asked.get("status", ""),
        since=asked.get("since", ""),
        here=bool(asked.get("here")),
        starred=bool(asked.get("starred")),
        limit=min(int(limit) or _PAGE, MOST_HITS) if limit.isdecimal() else _PAGE,
    )


def _outcome(memory: Memory, question: Question) -> Outcome:
    try:
        return question.ask(memory)
    except MemspaceError as error:
        return Outcome(question, problem=str(error))


def _first_outcome(memory: Memory, question: Question) -> Outcome:
    device = memory.context.device
    if question.origin.startswith(f"{device}/") or not memory.devices.readable_names():
        return _outcome(memory, question)
    if question.origin:
        return Outcome(question, complete=False)
    # Whatever goes wrong here goes wrong in the full search too, which reports it.
    own = _outcome(memory, replace(question, origin=f"{device}/*"))
    return own._replace(question=question, complete=False, problem="")


def _shown(request: Request, outcome: Outcome) -> dict[str, Any]:
    question = outcome.question
    has_more = len(outcome.rows) >= question.limit and question.limit < MOST_HITS
    asked = {**request.query_params, "first": "", "limit": question.limit * 2}
    return {
        "outcome": outcome,
        "question": question,
        "groups": [("", outcome.rows)] if question.text else _by_day(outcome.rows),
        "more": url(request, "/", **asked) if has_more else "",
        "stars": {(ref.session, ref.number) for ref in memory_of(request).sets.get(STARRED)},
        "is_syncing": not request.app.state.syncer.has_ended(0),
        "marked": _marked,
        "place_of": place_of,
        "outdated": OUTDATED,
    }


def _by_day(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    return [(day, list(group)) for day, group in groupby(rows, _day)]


def _day(row: Row) -> str:
    moment = row.time if isinstance(row, Hit) else row.ended
    if moment is None:
        return "Undated"
    day, today = moment.astimezone().date(), datetime.now(UTC).astimezone().date()
    written = f"{day:%A}, {day.day} {day:%B}" + f" {day.year}" * (day.year != today.year)
    return {0: "Today", 1: "Yesterday"}.get((today - day).days, written)


def _marked(hit: Hit) -> Markup:
    shown, start = Markup(), 0
    for mark in hit.highlights:
        found = Markup("<mark>{}</mark>").format(text(hit.snippet[mark.start : mark.end]))
        shown += text(hit.snippet[start : mark.start]) + found
        start = mark.end
    return shown + text(hit.snippet[start:])


routes = [
    Route("/", front),
    Route("/results", results),
    Route("/sources", sources),
    Route("/sync", sync, methods=["GET", "POST"]),
]
