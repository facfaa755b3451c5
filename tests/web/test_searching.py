"""The front page in Chromium."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.claude import Transcript

ROOT = Path(__file__).parents[2]
PAGES = ("", "?q=quokka", "?q=zzzzqq", "projects", "usage", "devices", "privacy", "nowhere")
HOSTILE = (
    '<script>alert(1)</script><img src="http://127.0.0.1:9/x" onerror="alert(2)">'
    '" autofocus onfocus="alert(3) {{ 7*7 }} \x1b[31m\u202e'
)
PIP = dict(os.environ)
"""Taken before the tests clear it, since it says where pip gets setuptools."""

expect.set_options(timeout=20_000)


def origins(page):
    return page.locator(".rows .origin")


def test_typing_searches_every_device_and_back_returns_to_the_hit(visit, group):
    page = visit(group.laptop.memory)
    expect(origins(page)).to_have_count(3)
    expect(page.locator(".answered .cached")).to_contain_text("attic")
    expect(page.locator(".answered .live")).to_contain_text(["laptop", "desk"])

    page.keyboard.type("connection refused")
    expect(page.locator("mark")).to_have_text(["connection", "refused"])
    page.wait_for_url("**/?q=connection+refused")
    page.reload()
    expect(origins(page)).to_have_text(["desk/orders"])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.wait_for_url("**/session/desk/orders:claude/*/1/p*")
    page.go_back()
    expect(page.locator("#q")).to_have_value("connection refused")
    expect(page.locator("[data-row]")).to_be_focused()


def test_keys_and_filters(visit, group):
    page = visit(group.laptop.memory, "?q=quokka")
    rows = page.locator("[data-row]")
    expect(rows).to_have_count(3)
    for key, place in (("ArrowDown", 0), ("j", 1), ("ArrowDown", 2), ("k", 1)):
        page.keyboard.press(key)
        expect(rows.nth(place)).to_be_focused()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.locator("#q")).to_be_focused()

    page.get_by_label("Origin").select_option("attic/*")
    expect(origins(page)).to_have_text(["attic/photos"])
    page.wait_for_url("**/?q=quokka&from=attic*")
    page.keyboard.press("Escape")
    page.keyboard.press("x")
    expect(rows).to_have_count(3)

    page.goto(f"{page.root}?limit=2")
    page.get_by_text("Show more").click()
    expect(origins(page)).to_have_count(3)


def test_a_late_answer_delays_no_key_and_is_dropped(visit, group, monkeypatch):
    memory, asked, released, answered = group.laptop.memory, *(threading.Event() for _ in "abc")
    search = memory.search

    def slow(query, **options):
        if query != "quokka" or options["origins"]:
            return search(query, **options)
        asked.set()
        released.wait(30)
        try:
            return search(query, **options)
        finally:
            answered.set()

    monkeypatch.setattr(memory, "search", slow)
    page = visit(memory)
    expect(origins(page)).to_have_count(3)
    page.fill("#q", "quokka")
    expect(origins(page)).to_have_text(["laptop/shop"])
    assert asked.wait(20)
    page.fill("#q", "pictures")
    expect(origins(page)).to_have_text(["attic/photos"])
    released.set()
    assert answered.wait(20)
    page.wait_for_timeout(300)
    expect(origins(page)).to_have_text(["attic/photos"])


def test_new_history_appears_without_a_node_and_a_stopped_server_is_told(visit, memory, home):
    page = visit(memory)
    expect(page.get_by_role("heading", name="No history yet")).to_be_visible()
    page.get_by_text("Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "memspace setup"
    Transcript(home).prompt("feed the quokka").reply("Fed.").save()
    page.reload()
    expect(page.locator(".rows .title")).to_have_text(["feed the quokka"])
    page.route("**/results?*", lambda route: route.abort())
    page.fill("#q", "quokka")
    expect(page.get_by_role("alert")).to_contain_text("Run `memspace web` again")


def test_hostile_text_stays_text(visit, memory, home):
    hostile = Transcript(home, cwd="/srv/<b>x").title(HOSTILE).prompt(f"quokka {HOSTILE}")
    hostile.command(HOSTILE, HOSTILE).reply(HOSTILE).save()
    memory.sync()
    page = visit(memory)
    for typed in ("", "quokka", HOSTILE.partition("\x1b")[0], "script alert"):
        page.fill("#q", typed)
        page.wait_for_function("(typed) => !!location.search === !!typed", arg=typed)
        page.reload()
        expect(page.locator(".rows")).to_contain_text("<script>alert(1)</script>")
        assert page.locator("main script, main img, [onfocus]").count() == 0
        assert "\u202e" not in page.content()


def test_another_origin_gets_nothing_even_with_the_token(visit, chromium, group, tmp_path):
    root = visit(group.laptop.memory).root
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(
        f'<iframe src="{root}"></iframe><form method="post" action="{root}sync"><button>Go</button>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, chromium.new_context() as context:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert "quokka" not in page.frames[1].content()
        read = "(url) => fetch(url).then((reply) => reply.text(), () => 'blocked')"
        assert page.evaluate(read, root) == "blocked"
        with page.expect_response(f"{root}sync") as posted:
            page.click("button")
        assert posted.value.status == 403
        other.shutdown()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_accessible_and_fits(visit, axe, group, scheme, width):
    size = {"width": width, "height": 800}
    page = visit(group.laptop.memory, color_scheme=scheme, viewport=size)
    for path in (*PAGES, "?q=refused&status=failure"):
        page.goto(page.root + path)
        expect(page.locator(".asking")).to_have_count(0)
        assert axe(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_it_works_from_a_wheel_and_ends_on_sigterm(chromium, home, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    built = shutil.ignore_patterns("*.pyc", "node_modules")
    for folder in ("client", "node", "origin", "privacy", "proto"):
        shutil.copytree(ROOT / folder, source / folder, ignore=built)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", installed, source], check=True, env=PIP)
    shutil.rmtree(source)
    assert not (installed / "memspace/client/vscode").exists()
    Transcript(home).prompt("feed the quokka").reply("Fed.").save()

    # Without `site`, the libraries are found and the editable checkout is not.
    path = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "memspace.client", "web", "--no-open", "--json"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": home, "text": True}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, **options) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            (opener := tmp_path / "open.html").write_text(
                f'<meta http-equiv="refresh" content="0;url={url}">'
            )
            with chromium.new_context() as context:
                page, failed = context.new_page(), []
                page.on("response", lambda reply: reply.status < 400 or failed.append(reply.url))
                page.goto(opener.as_uri(), wait_until="commit")
                page.get_by_text("feed the quokka").click()
                expect(page.get_by_text("Fed.")).to_be_visible()
                for link in page.get_by_label("Pages").get_by_role("link").all():
                    link.click()
                    page.wait_for_load_state()
            assert failed == []
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.communicate(timeout=20) == ("", "") and server.returncode == 0
