"""The front page: the latest sessions, and search."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memspace.client.web.pages import memory_of, render


def front(request: Request) -> Response:
    return render(request, "search.html", found=memory_of(request).sessions())


routes = [Route("/", front)]
