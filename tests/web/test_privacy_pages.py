import html
import re

import pytest

from memspace.client import Memory
from memspace.client.api import rebuilt
from support.desk import Desk
from support.fake_secrets import github_token

HOSTILE = "<img src=x onerror=alert(1)>"
SECRET = github_token()
TABS = ["/privacy", "/privacy/seen", "/privacy/secrets", "/privacy/audit"]


@pytest.fixture
def desk(home):
    desk = Desk(home)
    for name in ("app", "diary"):
        desk.folder(name)
    desk.session("app", f"deploy {HOSTILE}").command("env", f"TOKEN={SECRET}").save()
    desk.session("diary", "dear journal").command("env", f"TOKEN={SECRET}").save()
    desk.do("sync")
    return desk


def words(page, status=200):
    assert page.status_code == status, page.text
    assert HOSTILE not in page.text and SECRET not in page.text
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page.text)).split())


def agree(client, question):
    path = re.search(r'method="post" action="/token([^"]+)"', question.text)[1]
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', question.text)
    return client.post(path, data={name: html.unescape(value) for name, value in fields})


def ref_of(memory, query):
    return str(memory.search(query).hits[0].ref.at(None))


def test_each_page_says_what_to_expect_when_empty(web, memory):
    pages = [words(web(memory).get(path)) for path in reversed(TABS)]
    said = ["Nothing has been", "No secrets found", "It sees nothing", "No workspace to show"]
    assert all(each in page for each, page in zip(said, pages, strict=True))


def test_looking_changes_nothing_and_is_logged_as_the_owners(web, desk, memory):
    client, logged = web(memory), memory.privacy.audit()
    asked = ["seen?by=laptop&q=deploy", "private?workspace=app", "forget?target=app"]
    for path in [*TABS, *(f"/privacy/{each}" for each in asked)]:
        page = client.get(path)
        if shown := re.search(r'name="shown" value="(\w+)"', page.text):
            page = client.get(f"{path}&shown={shown[1]}")
        assert page.status_code == 200
    added = {(entry.actor, entry.detail) for entry in memory.privacy.audit()[len(logged) :]}
    assert added == {("(owner)", "as agent"), ("(owner)", "as laptop")}
    assert len(desk.titles("laptop")) == 2


def test_private_takes_a_yes_and_is_undone(web, desk, memory):
    client = web(memory)
    question = client.get("/privacy/private?workspace=diary")
    assert "laptop can no longer read diary" in words(question)
    assert client.post("/privacy/private", data={"workspace": "diary"}).status_code == 409
    assert "dear journal" in words(client.get("/privacy/seen?by=laptop"))

    assert "diary is private" in words(agree(client, question))
    assert "dear journal" not in desk.seen_outside()
    assert re.search(r"diary private .{10,40} only in it never", words(client.get("/privacy")))
    for query in ("by=laptop", "by=agent", "by=laptop&q=journal+deploy"):
        page = words(client.get(f"/privacy/seen?{query}"))
        assert HOSTILE in page and "diary" not in page and "dear" not in page
    hidden = {"by": "laptop", "ref": ref_of(memory, "journal")}
    assert "dear" not in words(client.get("/privacy/seen", params=hidden), 404)
    assert "private already" in words(agree(client, question), 409)

    question = client.get("/privacy/private?workspace=diary&off=1")
    assert "laptop can read diary" in words(question)
    assert "diary is no longer private" in words(agree(client, question))
    assert "dear journal" in desk.titles("laptop")


def test_forget_erases_only_what_was_shown(web, desk, memory):
    client = web(memory)
    question = client.get("/privacy/forget?target=diary")
    assert "1 record in 1 session dear journal" in words(question)
    desk.work("diary", "a later thought")
    again = agree(client, question)
    assert "Nothing was done" in words(again, 409) and "a later thought" in again.text
    assert "dear journal" in desk.titles()
    assert "Erased 2 records in 2 sessions" in words(agree(client, again))
    assert desk.titles() == {f"deploy {HOSTILE}"}


def test_forget_warns_as_the_command_does(web, desk, memory, home):
    client, ref, resumed = web(memory), ref_of(memory, "deploy"), home / "resumed.jsonl"
    resumed.touch()
    rebuilt.remember(memory.home.path, resumed, [memory.show(ref).records[0].ref])
    question = client.get("/privacy/forget", params={"target": ref})
    assert HOSTILE in words(question)
    assert f"wrote some of it to {resumed}" in words(agree(client, question))
    assert desk.titles() == {"dear journal"}


def test_secrets_are_listed_by_kind_and_read_masked(web, desk, memory):
    client = web(memory)
    (kind,) = memory.privacy.secrets()[0].kinds
    assert f"All 2 {kind} 2" in words(client.get("/privacy/secrets"))
    assert "dear journal" in words(client.get("/privacy/secrets", params={"kind": kind}))
    assert "dear journal" not in words(client.get("/privacy/secrets?kind=other"))
    asked = {"by": "laptop", "ref": ref_of(memory, "deploy")}
    assert f"TOKEN= {kind}" in words(client.get("/privacy/seen", params=asked))


def test_the_audit_log_is_filtered_and_paged(web, memory):
    for number in range(60):
        memory.history.audit.call("laptop", "Search", detail=f"n{number}n")
    memory.history.audit.change("pair", HOSTILE)
    client = web(memory)

    def numbers(query):
        page = words(client.get(f"/privacy/audit?{query}"))
        return [int(number) for number in re.findall(r"n(\d+)n", page)]

    first = client.get("/privacy/audit?actor=laptop").text
    older = re.search(r'rel="next" href="[^?]+\?([^"]+)', first)
    assert numbers("actor=laptop") + numbers(html.unescape(older[1])) == [*range(59, -1, -1)]
    assert numbers("action=pair") == [] and HOSTILE in words(client.get(TABS[3]))
    assert numbers("since=2999-01-01") == []


def test_a_page_that_an_agent_started_gives_no_more_than_the_agent_gets(web, desk, memory, home):
    ref, owners = ref_of(memory, "journal"), web(memory)
    desk.do("origin", "private", "diary")
    paths = ["private?workspace=diary&off=1", "forget?target=diary", f"forget?target={ref}"]
    questions = [owners.get(f"/privacy/{path}") for path in paths]
    with Memory(cwd=home / "app", agent=True) as agent:
        client = web(agent)
        for path in [*TABS, "/privacy/seen?by=laptop", "/devices"]:
            page = words(client.get(path))
            assert "diary" not in page and "journal" not in page
        assert "private workspaces are left out" in words(client.get("/privacy/secrets"))
        for question in questions:
            for reply in (client.get(question.url), agree(client, question)):
                assert 400 <= reply.status_code < 500 and "journal" not in reply.text
    assert "dear journal" in desk.titles() - desk.seen_outside()


def test_bad_addresses_are_explained(web, desk, memory):
    for path, status, reason in [
        ("forget", 400, "names no target"),
        ("forget?target=nowhere", 404, "no workspace 'nowhere'"),
        ("private?workspace=laptop/app", 400, "on its own device"),
        ("seen?by=nobody", 404, "nobody"),
        ("audit?skip=-1", 400, "not a number"),
        ("audit?since=soon", 400, "soon"),
    ]:
        assert reason in words(web(memory).get(f"/privacy/{path}"), status)


def test_the_pages_are_accessible_and_the_forms_work(visit, axe, group):
    memory = group.laptop.memory
    page = visit(memory, "privacy")
    for step in ("Make private", "Undo private"):
        page.get_by_role("link", name=step).click()
        page.get_by_role("button", name=step).wait_for()
        assert axe(page) == []
        page.get_by_role("button", name=step).click()
        page.get_by_role("link", name="See who can read what").click()
        page.get_by_role("table").wait_for()
        assert axe(page) == []
        assert bool(memory.seen_by("desk").sessions().sessions) == (step == "Undo private")

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    for path in [*TABS, "/privacy/seen?by=attic&q=quokka", "/privacy/forget?target=shop"]:
        page.goto(page.root + path[1:])
        assert axe(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.get_by_role("button", name="Erase 1 record").click()
    page.get_by_role("heading", name="Erased 1 record in 1 session").wait_for()
    assert not memory.search("basket").hits
