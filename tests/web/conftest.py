"""`web(memory)` is a client in this process. `visit(memory)` is a page in real Chromium.

A test that uses Chromium is run by `make web`, and not by `make test`.
"""

import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from memspace.client.web.app import application
from memspace.client.web.server import Server
from support.chromium import launched
from support.fake_secrets import github_token
from support.nodes import pair

AXE = "axe-core@4.10.3"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in getattr(item, "fixturenames", ()):
            item.add_marker("chromium")


@pytest.fixture
def web():
    """Paths need no token: `web(memory).get("/usage")`. Links in pages begin with `/token`."""

    def client(memory):
        app, origin = application(memory, "token"), "http://127.0.0.1:8400"
        return TestClient(app, base_url=f"{origin}/token/", headers={"Origin": origin})

    return client


@pytest.fixture
def group(network):
    """Three of my devices. `laptop` reads, `desk` is live, and `attic` is asleep, with a copy."""
    laptop, desk, attic = map(network.machine, ("laptop", "desk", "attic"))
    secret = github_token()
    laptop.transcript("shop").prompt("rename the quokka basket").reply("Renamed.").save()
    orders = desk.transcript("orders").prompt("the quokka build fails")
    orders.command("make", f"connection refused, with {secret}", exit_code=2)
    orders.reply("The database was down.").save()
    attic.transcript("photos").prompt("sort the quokka pictures").reply("Sorted by day.").save()
    laptop.sync()
    for other in (desk, attic):
        pair(other.serve(), laptop, mine=True)
    with laptop.here():
        laptop.memory.pull()
    attic.stop()
    with laptop.here():
        yield SimpleNamespace(laptop=laptop, desk=desk, attic=attic, secret=secret)


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """`visit(memory, "usage", color_scheme="dark")` gives a Playwright page; `page.root` is `/`.

    The test fails on a script's error, a breach of the content policy or a request elsewhere.
    """
    faults = []
    with ExitStack() as stack:

        def opened(memory, path="", **options):
            server = Server(memory)
            thread = threading.Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            options.setdefault("permissions", ["clipboard-read", "clipboard-write"])
            page = stack.enter_context(chromium.new_context(**options)).new_page()
            page.set_default_timeout(20_000)
            page.root = server.url
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
            page.on("request", lambda r: r.url.startswith(server.url) or faults.append(r.url))
            page.goto(server.url + path.removeprefix("/"))
            return page

        yield opened
    assert not faults


@pytest.fixture(scope="session")
def axe():
    """`axe(page)` lists what axe-core finds serious or critical."""
    folder = Path(tempfile.gettempdir(), f"memspace-test-{AXE}")
    script = folder / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        install = [shutil.which("npm"), "install", "--ignore-scripts", "--prefix", folder, AXE]
        subprocess.run(install, check=True, capture_output=True, timeout=120)

    def serious(page):
        page.evaluate(script.read_text() + ";0")
        return [
            (found["id"], [node["html"][:200] for node in found["nodes"][:3]])
            for found in page.evaluate("axe.run({preload: false})")["violations"]
            if found["impact"] in ("serious", "critical")
        ]

    return serious
