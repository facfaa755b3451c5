"""Who is answered at all, and what the browser may do with the answer.

The token is the address's first segment. A cookie would be sent to every other local port.
"""

import re
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
"""With any port, since SSH and editors forward one port to another."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form's Origin would be `null`
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_REFUSAL = "Open the address that `memspace web` printed. It is new each time that it starts.\n"


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return
        if self._has_token(scope["path"]) and _is_own(scope["method"], Headers(scope=scope)):
            await self._app({**scope, "root_path": f"/{self._token}"}, receive, send_guarded)
        else:
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send_guarded)

    def _has_token(self, path: str) -> bool:
        given = path.removeprefix("/").partition("/")[0]
        return compare_digest(given.encode(errors="replace"), self._token.encode())


def _is_own(method: str, headers: Headers) -> bool:
    host = headers.get("host", "")
    origin, own = headers.get("origin"), f"http://{host}"
    if not _LOOPBACK.fullmatch(host) or origin not in (None, own):
        return False
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if method in ("GET", "HEAD"):
        # A link may open a page in a tab, which whoever linked to it cannot read.
        return not from_elsewhere or headers.get("sec-fetch-dest") == "document"
    return method == "POST" and origin == own and not from_elsewhere
