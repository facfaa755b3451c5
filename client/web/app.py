"""The pages as one application, behind the guard."""

import logging
from importlib import import_module
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from memspace.client.memory import Memory
from memspace.client.web.guard import Guard
from memspace.client.web.pages import render
from memspace.client.web.syncing import Syncer
from memspace.origin.errors import (
    BadInput,
    MemspaceError,
    NotFound,
    Refused,
    Unreachable,
    explained,
    loggable,
)

_PAGES = (
    # Modules of this package, each with its `routes`.
    "project",
    "search",
    "session",
    "devices",
    "privacy",
    "usage",
)
_FAILURES = (
    (BadInput, 400, "That cannot be done"),
    (NotFound, 404, "Not found"),
    (Refused, 403, "Refused"),
    (Unreachable, 503, "No answer"),
    (MemspaceError, 409, "That cannot be done"),
)


def application(memory: Memory, token: str, syncer: Syncer | None = None) -> ASGIApp:
    routes: list[BaseRoute] = [
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    ]
    for page in _PAGES:
        routes += import_module(f"{__package__}.{page}").routes
    app = Starlette(
        routes=routes,
        middleware=[Middleware(_explaining)],
        exception_handlers={HTTPException: _failure},
    )
    app.state.memory = memory
    app.state.syncer = syncer or Syncer(memory)
    return Guard(app, token)


def _explaining(app: ASGIApp) -> ASGIApp:
    """Left to the server, a failure would be logged with its text, which may quote a transcript."""

    async def explaining(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            await _failure(Request(scope), error)(scope, receive, send)

    return explaining


def _failure(request: Request, error: Exception) -> Response:
    status, heading, message = 500, "That failed", explained(error)
    if isinstance(error, HTTPException):
        status, heading, message = error.status_code, error.detail, "No page has this address."
    elif not isinstance(error, MemspaceError | OSError):
        message = f"This is a fault in memspace. Please report it: {loggable(error)}"
        logging.getLogger(__name__).error(message)
    status, heading = next(
        ((code, words) for kind, code, words in _FAILURES if isinstance(error, kind)),
        (status, heading),
    )
    return render(request, "error.html", status, heading=heading, message=message)
