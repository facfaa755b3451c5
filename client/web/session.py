"""A session as a conversation, and what can be done from there: star, copy, resume, publish."""

import shlex
from hashlib import sha256
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from memspace.client import publishing
from memspace.client.api.sets import STARRED
from memspace.client.text.transcript import record_lines
from memspace.client.web.conversation import read_window, steps_of
from memspace.client.web.markup import Marker, pieces
from memspace.client.web.pages import form, memory_of, redirect, render, session_url
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.plain_text import whole_characters
from memspace.origin.record import DOCUMENT, NOTE, SHELLS, Part
from memspace.origin.ref import Ref

_PROSE = ("prompt", "reply", "thinking", "summary")
_SIDES = ("before", "after", "end")


class Piece(NamedTuple):
    """As much of a part as is drawn at once."""

    html: Markup
    number: int
    before: int
    after: int
    """How many characters are left on that side."""


def session(request: Request) -> Response:
    memory, ref, side = memory_of(request), _ref(request), request.query_params.get("side", "")
    window = read_window(memory, ref, side if side in _SIDES else "")
    summary = window.excerpt.session
    return render(
        request,
        "session.html",
        **_drawing(request),
        window=window,
        session=summary,
        stars={r.number for r in memory.sets.get(STARRED) if r.session == summary.ref.session},
        parent=summary.parent
        and Ref(summary.ref.device, summary.ref.workspace, summary.source, summary.parent),
        is_conversation=summary.source not in (*SHELLS, DOCUMENT, NOTE),
    )


def part(request: Request) -> Response:
    """What a fold holds, or with `piece`, more of one long part."""
    ref, asked = _ref(request), request.query_params.get("piece", "")
    excerpt = memory_of(request).show(ref.at(ref.number), limit=1)
    number = int(asked) if asked.isdecimal() and len(asked) < 9 else None
    for step in steps_of(excerpt.records[0]):
        for each in [step, step.result]:
            if each and each.ref.part == ref.part:
                return render(
                    request,
                    "part.html",
                    **_drawing(request),
                    session=excerpt.session,
                    step=step,
                    shown=each,
                    number=number,
                    way=request.query_params.get("side"),
                )
    raise NotFound(f"There is no part at {ref}. Open the session again.")


def turn_text(request: Request) -> Response:
    ref = _ref(request)
    record = memory_of(request).show(ref.at(ref.number), limit=1).records[0]
    lines = (f"{line}\n" for _, line in record_lines(record, fold=True))
    return PlainTextResponse(whole_characters("".join(lines)))


def star(request: Request) -> Response:
    ref = _ref(request)
    memory_of(request).sets.star(ref, form(request).get("star") == "on")
    return RedirectResponse(session_url(request, ref), 303)


def resume(request: Request) -> Response:
    """Only a POST prepares it, since that may write a session for the agent."""
    from memspace.client.resuming import resume as resuming
    from memspace.client.resuming.agents import REOPENING, TARGETS
    from memspace.client.resuming.session import opened

    context = memory_of(request).context
    excerpt = opened(context, _ref(request))
    own, ref = excerpt.session.source, excerpt.session.ref
    agent, found, problem, apply = own, None, "", ""
    if request.method == "POST":
        agent = form(request).get("agent") or own
        try:
            found = resuming.resume(context, excerpt, None if agent == own else agent)
        except MemspaceError as error:
            problem = str(error)
    if found and found.patch and found.root:
        printing = shlex.join(["memspace", "resume", str(ref), "--patch"])
        apply = f"cd {shlex.quote(found.root)} && {printing} | git apply"
    return render(
        request,
        "resume.html",
        400 if problem else 200,
        session=excerpt.session,
        agents=[*dict.fromkeys([*[own] * (own in REOPENING), *TARGETS])],
        agent=agent,
        found=found,
        problem=problem,
        apply=apply,
    )


def publish(request: Request) -> Response:
    """The review first. What is downloaded is what was reviewed, though a session may grow."""
    memory, ref = memory_of(request), _ref(request)
    fields = form(request) if request.method == "POST" else None
    # The file is drawn first, so that any growth between the two fails the comparison.
    page = (
        publishing.draft(memory, ref, "html") if fields and fields.get("format") == "html" else None
    )
    draft = publishing.draft(memory, ref)
    digest = sha256(draft.text.encode(errors="replace")).hexdigest()
    if fields is None:
        return render(request, "publish.html", ref=ref, draft=draft, digest=digest)
    if fields.get("reviewed") != digest:
        return redirect(request, f"/publish/{ref}", changed=1)
    chosen = page or draft
    return Response(
        chosen.text.encode(errors="replace"),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{chosen.name}"'},
    )


def _ref(request: Request) -> Ref:
    return Ref.parse(request.path_params["ref"])


def _drawing(request: Request) -> dict[str, Any]:
    query = request.query_params.get("q", "")
    marker = Marker(query)

    def piece(part: Part, number: int | None = None, seek: bool = False) -> Piece:
        """By default the first, or with `seek` the one in which most of the query is found."""
        spans = pieces(part.text)
        if number is None:
            counts = (
                [len(marker.words.places_in(part.text[a:b])) for a, b in spans]
                if seek and spans[1:]
                else [0]
            )
            number = counts.index(max(counts))
        number = min(number, len(spans) - 1)
        start, end = spans[number]
        text = part.text[start:end].removesuffix("\n")
        if part.kind == "edit":
            html = marker.diff(text, part.path or "")
        elif part.kind in _PROSE and not spans[1:] and not part.first_line:
            html = marker.markdown(text)
        else:
            languages = {"command": "bash", "tool_call": "yaml"}
            html = marker.code(text, languages.get(part.kind) or part.path or "")
        return Piece(html, number, start, len(part.text) - end)

    return {"q": query, "marker": marker, "piece": piece}


routes = [
    Route("/session/{ref:path}", session),
    Route("/part/{ref:path}", part),
    Route("/text/{ref:path}", turn_text),
    Route("/star/{ref:path}", star, methods=["POST"]),
    Route("/resume/{ref:path}", resume, methods=["GET", "POST"]),
    Route("/publish/{ref:path}", publish, methods=["GET", "POST"]),
]
