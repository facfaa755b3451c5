"""What every page is made with: the memory, templates, addresses and forms.

Handlers are plain functions, which Starlette runs in threads. A `MemspaceError` becomes a page.
"""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from anyio import from_thread
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse

from memspace.client.memory import Memory
from memspace.client.text import count, listed, short
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import plain, whole_characters
from memspace.origin.ref import Ref
from memspace.origin.times import describe_age
from memspace.privacy.spans import MASK

_LARGEST_FORM = 4 << 20
_SHOWN_MASK = r'<span class="mask" title="A secret, masked">\1</span>'


def memory_of(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


def url(request: Request, path: str = "/", /, **query: object) -> str:
    """The address of a page, from an unquoted path. Empty values are left out of the query."""
    asked = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{request.scope['root_path']}{quote(path, safe='/:')}{'?' * bool(asked)}{asked}"


def session_url(request: Request, ref: Ref | str, /, **query: object) -> str:
    return url(request, f"/session/{ref}", **query)


def redirect(request: Request, path: str = "/", /, **query: object) -> RedirectResponse:
    """The answer to a POST, so that reloading does not repeat it."""
    return RedirectResponse(url(request, path, **query), 303)


def form(request: Request) -> ImmutableMultiDict[str, str]:
    """The fields of a POST, with a browser's line ends made plain. Call it once."""
    body = from_thread.run(_body, request).decode(errors="replace")
    fields = parse_qsl(body, keep_blank_values=True)
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in fields])


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _LARGEST_FORM:
            raise BadInput(f"That is over {_LARGEST_FORM >> 20} MB. Go back, and shorten it.")
    return bytes(body)


def render(request: Request, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    """Templates also get `request`, `url(path, **query)` and `session_url(ref, **query)`."""
    page = templates.get_template(template).render(
        request=request,
        url=partial(url, request),
        session_url=partial(session_url, request),
        **values,
    )
    return HTMLResponse(whole_characters(page), status)


def text(value: object) -> Markup:
    """Anyone's text, without control codes, and with its masks shown as masks."""
    return Markup(MASK.sub(_SHOWN_MASK, str(escape(plain(str(value))))))


def age(moment: datetime | None) -> Markup:
    """`3h ago`, with the exact time under the pointer."""
    if moment is None:
        return Markup()
    exact = f"{moment.astimezone():%Y-%m-%d %H:%M}"
    shown = Markup('<time datetime="{}" title="{}">{}</time>')
    return shown.format(moment.isoformat(timespec="seconds"), exact, describe_age(moment))


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS: dict[str, Callable[..., object]] = {
    "text": text,
    "plain": plain,  # for attributes and titles, where a mask cannot be drawn
    "age": age,
    "counted": count,
    "listed": listed,
    "short": short,
}
templates.filters.update(_FILTERS)
