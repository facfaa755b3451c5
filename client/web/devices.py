"""The devices, the copies of their history, the store and tokens.

The page is drawn from what is known here. Its script then posts a form for each slow part.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memspace.client.memory import Memory
from memspace.client.web.pages import form, memory_of, render


def devices(request: Request) -> Response:
    memory = memory_of(request)
    if memory.home.stands_alone:
        return render(request, "devices.html", here=memory.context.device, is_alone=True)
    asked = form(request).get("ask") if request.method == "POST" else None
    checked = memory.devices.check() if asked == "devices" else []
    store = memory.devices.store.check() if asked == "store" else None
    answers = {device.name: device for device in checked}
    return render(request, "devices.html", answers=answers, store=store, **_known(memory))


def _known(memory: Memory) -> dict[str, Any]:
    devices, tokens = memory.devices, memory.tokens.all()
    paired, copies = devices.paired(), devices.mine.copies_here()
    removed = sorted(copies.keys() - {each.name for each in paired} - {t.name for t in tokens})
    store_url, access = devices.store.url(), memory.privacy.who_reads()
    return {
        "here": devices.name,
        "key": devices.fingerprint,
        "is_alone": not (paired or removed or tokens or store_url),
        "paired": sorted(paired, key=lambda device: not device.mine),
        "removed": removed,
        "copies": copies,
        "lately": datetime.now(UTC) - timedelta(days=1),
        "members": devices.mine.members(),
        "invited": devices.mine.invited(),
        "waiting": devices.hub.waiting(),
        "access": access,
        "reads": Counter(name for workspace in access.workspaces for name in workspace.readers),
        "is_serving": devices.is_serving,
        "store_url": store_url,
        "tokens": tokens,
    }


routes = [Route("/devices", devices, methods=["GET", "POST"])]
