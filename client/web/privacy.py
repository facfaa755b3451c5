"""Who can read what, what each of them sees, secrets, the audit log; making private, forgetting."""

import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from typing import Any, TypeVar

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memspace.client.web.pages import form, memory_of, render
from memspace.origin.answer import as_json
from memspace.origin.errors import BadInput

T = TypeVar("T")

_ROWS = 50
_TURNS = 10


def access(request: Request) -> Response:
    return _page(request, "access", access=memory_of(request).privacy.who_reads())


def seen(request: Request) -> Response:
    memory, asked = memory_of(request), request.query_params
    viewer, words = asked.get("by") or "agent", asked.get("q", "").strip()
    view = memory.seen_by(viewer).varied(is_preview=not memory.context.agent)
    skip = _skipped(request)
    found: dict[str, Any] = dict.fromkeys(("origins", "excerpt", "answer", "latest"))
    if ref := asked.get("ref"):
        found["excerpt"] = view.show(ref, skip=skip, limit=_TURNS)
    else:
        with ThreadPoolExecutor(1) as pool:  # so that a sleeping device is waited for once
            origins = pool.submit(view.origins)
            found |= {"answer": view.search(words)} if words else {"latest": view.sessions()}
            found["origins"] = origins.result()
    parties = memory.privacy.who_reads().parties
    values = {"viewer": viewer, "words": words, "skip": skip, "project": memory.project}
    return _page(request, "seen", parties=parties, **values, **found)


def secrets(request: Request) -> Response:
    found, kind = memory_of(request).privacy.secrets(), request.query_params.get("kind", "")
    kinds = Counter(each for entry in found for each in entry.kinds).most_common()
    chosen = [entry for entry in found if not kind or kind in entry.kinds]
    values = {"kinds": kinds, "kind": kind, "sessions": len(found)}
    return _page(request, "secrets", **values, **_paged(request, chosen))


def audit(request: Request) -> Response:
    asked = {name: request.query_params.get(name, "") for name in ("actor", "action", "since")}
    entries = memory_of(request).privacy.audit(since=asked["since"].strip(), limit=sys.maxsize)
    chosen = [
        entry
        for entry in reversed(entries)
        if asked["actor"] in ("", entry.actor) and asked["action"] in ("", entry.action)
    ]
    return _page(
        request,
        "audit",
        asked=asked,
        actors=sorted({asked["actor"], *(entry.actor for entry in entries)} - {""}),
        actions=sorted({asked["action"], *(e.action for e in entries)} - {""}, key=str.lower),
        **_paged(request, chosen),
    )


def private(request: Request) -> Response:
    memory, fields = memory_of(request), _fields(request)
    privacy, workspace, on = memory.privacy, _required(fields, "workspace"), not fields.get("off")
    if request.method == "POST":
        memory.freshen()
    change = privacy.would_set_private(workspace, on)
    if not _is_confirmed(request, fields, change):
        return _question(request, "private", change, on=on)
    others = privacy.set_private(change.workspace, on)
    heading = f"{change.workspace} is {'no longer ' * (not on)}private"
    return _done(request, heading, privacy.after_private(on, others))


def forget(request: Request) -> Response:
    memory, fields = memory_of(request), _fields(request)
    privacy, target = memory.privacy, _required(fields, "target")
    if request.method == "POST":
        memory.sync()  # as `forget` will, so that nothing goes that was not shown
    (erasure,) = privacy.would_forget(target)
    if not _is_confirmed(request, fields, erasure):
        return _question(request, "forget", erasure)
    erased = privacy.forget(target)
    return _done(request, f"Erased {erased[0].size}", privacy.after_forget(erased))


def _page(request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
    memory = memory_of(request)
    return render(
        request,
        f"privacy_{name}.html",
        status,
        here=memory.context.device,
        hides_workspaces=memory.privacy.hides_workspaces,
        is_importing=memory.context.is_importing,
        **values,
    )


def _question(request: Request, name: str, plan: object, **values: Any) -> Response:
    """After a POST, it is asked again because what was agreed to is no longer what would happen."""
    again = request.method == "POST"
    values |= {"plan": plan, "shown": _digest(plan), "again": again}
    return _page(request, name, 409 if again else 200, **values)


def _is_confirmed(request: Request, fields: ImmutableMultiDict[str, str], plan: object) -> bool:
    return request.method == "POST" and fields.get("shown") == _digest(plan)


def _digest(plan: object) -> str:
    return sha256(as_json(plan).encode()).hexdigest()


def _done(request: Request, heading: str, warnings: list[str]) -> Response:
    """No redirect, which would lose the warnings. Posted again, the form no longer matches."""
    if pending := memory_of(request).context.store_is_behind():
        warnings = [*warnings, pending]
    return _page(request, "done", heading=heading, warnings=warnings)


def _fields(request: Request) -> ImmutableMultiDict[str, str]:
    return form(request) if request.method == "POST" else request.query_params


def _required(fields: ImmutableMultiDict[str, str], name: str) -> str:
    if not (value := fields.get(name, "").strip()):
        raise BadInput(f"This address names no {name}. Choose one on the Privacy page.")
    return value


def _skipped(request: Request) -> int:
    skip = request.query_params.get("skip") or "0"
    if not (skip.isascii() and skip.isdigit() and len(skip) < 10):
        raise BadInput(f"{skip[:80]!r} is not a number of rows to skip. Start at the first page.")
    return int(skip)


def _paged(request: Request, rows: Sequence[T]) -> dict[str, Any]:
    skip = min(_skipped(request), max(0, len(rows) - 1) // _ROWS * _ROWS)
    return {"rows": rows[skip : skip + _ROWS], "skip": skip, "step": _ROWS, "total": len(rows)}


routes = [
    Route("/privacy", access),
    Route("/privacy/seen", seen),
    Route("/privacy/secrets", secrets),
    Route("/privacy/audit", audit),
    Route("/privacy/private", private, methods=["GET", "POST"]),
    Route("/privacy/forget", forget, methods=["GET", "POST"]),
]
