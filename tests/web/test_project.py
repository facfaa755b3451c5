"""`/projects` and `/project/NAME`."""

import html
import re
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from memspace.client import Memory
from memspace.origin.errors import NotFound
from support.claude import Transcript
from support.fake_secrets import github_token
from support.nodes import pair

NOON = datetime(2026, 3, 4, 12).astimezone(UTC)
ERROR = "ModuleNotFoundError: No module named 'tidetables'"
MARKUP = "<img src=x onerror=alert(1)>"
NOTES, DECISIONS, FIXES = (f"/project/orders?view={v}" for v in ("notes", "decisions", "fixes"))
_ids = count()


def session(home, project="orders", start=NOON):
    return Transcript(home, f"session-{next(_ids)}", f"/home/dev/code/{project}", start=start)


def mend(transcript, error=ERROR):
    transcript.prompt("make the tide tests pass").command("pytest", error, 1)
    transcript.edit("tides.py", "import tidetables", "import tide_tables")
    return transcript.command("pytest", "3 passed").reply("Done.").save()


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def links(response):
    found = re.findall(r'<a [^>]*href="/token(/[^"#]*)', response.text)
    return {html.unescape(each) for each in found}


@pytest.fixture
def orders(home, memory):
    first = session(home, start=NOON - timedelta(2)).prompt(f"round the tax per line {MARKUP}")
    first.reply("Done.").prompt("We decided to use pnpm instead of npm. Never use yarn here.")
    first.reply("Noted.").save()
    mend(session(home))
    session(home, "payroll").prompt("raise the salaries").reply("Raised.").save()
    memory.sync()
    return memory


def test_without_history_it_says_what_to_do(web, memory):
    assert "memspace setup" in words(web(memory).get("/projects"))
    missing = web(memory).get("/project/orders")
    assert missing.status_code == 404 and "There is no project 'orders'" in words(missing)


def test_it_opens_on_the_last_active_day_and_any_day_or_week_has_an_address(web, orders):
    client = web(orders)

    def digest(query):
        return words(client.get(f"/project/orders{query}")).partition("M T W T F S S")[0]

    assert "Wednesday 4 March 2026" in digest("") and "tide tests" in digest("")
    assert "round the tax" not in digest("") and "tide tests" not in digest("?day=2026-03-02")
    week = digest("?day=2026-03-03&span=week")
    assert "2 March to 8 March" in week and "round the tax" in week and "tide tests" in week
    assert "salaries" not in week
    assert "last before that was on Monday 2026-03-02" in digest("?day=2026-03-03")
    for query in ("day=soon", "day=9999-12-31", "day=0001-01-01", "view=fixes&limit=x"):
        assert client.get(f"/project/orders?{query}").status_code == 400


def test_text_stays_text_and_every_link_leads_somewhere(web, orders):
    client = web(orders)
    client.post(NOTES, data={"action": "add", "key": MARKUP, "text": f"</textarea>{MARKUP}"})
    pages = [client.get(path) for path in ("/project/orders?span=week", NOTES, DECISIONS, FIXES)]
    for link in set().union(*map(links, pages)):
        if link.startswith("/session/"):
            assert orders.show(link.removeprefix("/session/")).records
        elif link.startswith("/project"):
            pages.append(client.get(link))
    assert all(page.status_code == 200 and "<img src=x" not in page.text for page in pages)
    assert MARKUP in words(pages[0]) and MARKUP in words(pages[1])


def test_one_sentence_is_struck_and_restored(web, orders):
    client, lessons = web(orders), orders.in_project("orders").lessons
    pnpm, yarn = sorted(lessons.decisions().decisions, key=lambda each: each.sentence)
    fields = {"ref": str(yarn.ref), "sentence": yarn.sentence}
    page = client.post(DECISIONS, data={"action": "strike"} | fields)
    assert (lessons.decisions().decisions, lessons.struck()) == ([pnpm], [yarn])
    assert re.search("Struck out 1 Never use yarn.* Restore We decided", words(page))
    assert "struck:" not in client.get(NOTES).text
    client.post(DECISIONS, data={"action": "restore"} | fields)
    assert len(lessons.decisions().decisions) == 2 and not lessons.struck()


def test_a_recorded_decision_is_struck_and_restored(web, orders):
    client, lessons = web(orders), orders.in_project("orders").lessons
    client.post(NOTES, data={"action": "add", "key": "db", "text": "Postgres", "kind": "decision"})
    (made,) = lessons.decisions("postgres").decisions
    client.post(DECISIONS, data={"action": "strike", "ref": str(made.ref), "sentence": 0})
    (struck,) = lessons.struck()
    assert struck.text == "Postgres" and not lessons.decisions("postgres").decisions
    client.post(DECISIONS, data={"action": "restore", "ref": str(struck.ref)})
    assert lessons.decisions("postgres").decisions == [made]


def test_fixes_are_listed_and_looked_up_with_no_secret_in_the_address(web, orders, home):
    mend(session(home, "payroll"), "KeyError: 'overtime_rate'")
    orders.sync()
    client, secret = web(orders), github_token()
    listed = words(client.get(FIXES))
    assert ERROR in listed and "edited tides.py" in listed and "overtime" not in listed
    found = client.post(FIXES, data={"action": "look", "error": "KeyError: 'overtime_rate'"})
    assert "What ended it before" in words(found) and "in payroll" in words(found)
    found = client.post(FIXES, data={"action": "look", "error": f"error: bad token {secret}"})
    assert "No recorded fix" in words(found) and secret not in f"{found.url}{found.text}"
    assert client.post(FIXES, data={"action": "look", "error": " "}).status_code == 400


def test_a_note_goes_to_the_project_and_not_where_the_server_stands(web, orders, home):
    (elsewhere := home / "elsewhere").mkdir()
    with Memory(cwd=elsewhere) as memory:
        client = web(memory)

        def stored():
            notes = memory.notes.list(all_projects=True).notes
            return [(note.ref.workspace, note.key, note.text, note.kind) for note in notes]

        note = {"key": "deploy", "text": "make ship", "kind": "fact"}
        client.post(NOTES, data={"action": "add"} | note)
        assert stored() == [("orders", "deploy", "make ship", "fact")]
        assert client.post(NOTES, data=note | {"action": "add", "text": "x"}).status_code == 400
        client.post(NOTES, data=note | {"action": "edit", "text": "a\r\nb", "kind": "task"})
        assert stored() == [("orders", "deploy", "a\nb", "task")]
        client.get(f"{NOTES}&action=forget&key=deploy")
        assert stored()
        client.post(NOTES, data={"action": "forget", "key": "deploy"})
        assert stored() == [] and "elsewhere" not in client.get("/projects").text


@pytest.mark.parametrize("action", ["add", "edit"])
def test_a_refused_note_keeps_what_was_typed(web, orders, action):
    typed = f"log in with {github_token()} & wait"
    page = web(orders).post(NOTES, data={"action": action, "key": "login", "text": typed})
    assert page.status_code == 400 and "the note holds a secret" in page.text
    assert f"{html.escape(typed)}</textarea>" in page.text and 'value="login"' in page.text
    assert not orders.notes.list(all_projects=True).notes


def test_clones_are_one_project_and_one_that_is_elsewhere_is_only_read(web, network):
    laptop, desk, name = network.machine("laptop"), network.machine("desk"), "example.com/a/orders"
    for machine, folder in ((laptop, "shop"), (desk, "orders")):
        transcript = machine.transcript(folder)
        for arguments in (["init", "-q"], ["remote", "add", "origin", f"https://{name}.git"]):
            subprocess.run(["git", *arguments], cwd=transcript.cwd, check=True)
        transcript.prompt(f"tidy the basket on {machine.name}").reply("Done.").save()
    transcript.prompt("Never use yarn here.").reply("Noted.").save()
    mend(desk.transcript("tides"))
    laptop.sync()
    pair(desk.serve(), laptop, mine=True)
    with laptop.here():
        client, projects = web(laptop.memory), laptop.memory.projects().projects
        origins = {project.name: project.origins for project in projects}
        assert origins == {name: ["laptop/shop", "desk/orders"], "tides": ["desk/tides"]}
        assert f"/project/{name}" in links(client.get("/projects"))
        page = words(client.get(f"/project/{name}"))
        assert "basket on desk" in page and "basket on laptop" in page and "desk live" in page
        assert ERROR in words(client.get("/project/tides?view=fixes"))
        shop, decisions = laptop.memory.in_project(name), f"/project/{name}?view=decisions"
        (made,) = shop.lessons.decisions().decisions
        page = words(client.post(decisions, data={"action": "strike", "ref": str(made.ref)}))
        assert "Struck out 1 Never use yarn" in page and made.ref.device == "desk"
        client.post(decisions, data={"action": "restore", "ref": str(made.ref)})
        notes = "/project/tides?view=notes"
        assert "no workspace on this device, so" in words(client.get(notes))
        refused = client.post(notes, data={"action": "add", "key": "k", "text": "typed"})
        assert "Nothing was changed" in refused.text and "typed</textarea>" in refused.text
        assert not laptop.memory.notes.list(all_projects=True).notes


def test_what_is_asked_on_a_private_project_stays_here(web, network):
    laptop, desk = network.machine("laptop"), network.machine("desk")
    for project in ("orders", "shop"):
        laptop.transcript(project).prompt("tidy the basket").reply("Done.").save()
    mend(desk.transcript("tides"))
    laptop.sync()
    pair(desk.serve(), laptop, mine=True)
    with laptop.here():
        laptop.memory.privacy.set_private("orders")
        client, look = web(laptop.memory), {"action": "look", "error": ERROR}
        private = words(client.post(FIXES, data=look))
        assert "kept back" in private and "desk not asked" in private and "tides.py" not in private
        assert "tides.py" in words(client.post("/project/shop?view=fixes", data=look))
        everywhere = {"action": "edit", "key": "k", "text": "t", "everywhere": "yes"}
        assert "kept back" in words(refused := client.post(NOTES, data=everywhere))
        assert refused.status_code == 400


def test_naming_a_project_gains_an_agent_nothing(orders):
    orders.privacy.set_private("payroll")
    outside, inside = (
        orders.varied(agent=True, cwd=f"/home/dev/code/{f}") for f in ("x", "payroll")
    )
    assert [project.name for project in outside.projects().projects] == ["orders"]
    assert outside.in_project("orders").sessions(here=True).sessions
    with pytest.raises(NotFound, match="There is no project"):
        outside.in_project("payroll")
    assert outside.in_project("orders").context.may_leave()
    assert not inside.in_project("orders").context.may_leave()


def test_a_sleeping_device_is_read_from_its_copy(visit, axe, group):
    page = visit(group.laptop.memory, "projects")
    page.get_by_role("link", name="photos").click()
    page.locator("#digest").get_by_text("sort the quokka pictures").wait_for()
    assert "attic copy from" in page.get_by_label("Who answered").inner_text()
    for view in ("decisions", "fixes", "notes"):
        assert page.goto(f"{page.root}project/photos?view={view}").ok
    assert page.locator("#elsewhere").is_visible() and not axe(page)
    page.goto(f"{page.root}usage")
    devices = page.locator("#by-device tbody th").all_inner_texts()
    assert sorted(name.strip() for name in devices) == ["attic", "desk", "laptop"]


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("dark", 360)])
def test_every_view_in_a_browser(visit, axe, orders, scheme, width):
    page = visit(orders, "projects", color_scheme=scheme, viewport={"width": width, "height": 800})

    def check(shown):
        page.get_by_text(shown).first.wait_for()
        page.wait_for_load_state()
        assert not axe(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    check("payroll")
    page.get_by_role("link", name="orders").click()
    check("Wednesday 4 March")
    page.keyboard.press("[")
    check("Monday 2 March")
    page.keyboard.press("d")
    page.get_by_role("button", name="Strike out: Never use yarn").click()
    check("Struck out. Agents")
    page.keyboard.press("f")
    check("Fixed here")
    page.keyboard.press("n")
    page.get_by_label("Name").fill("deploy")
    page.get_by_label("Text").fill("make ship")
    page.get_by_role("button", name="Add").click()
    page.get_by_label("Edit deploy").click()
    page.locator("#editor").get_by_label("Text").fill("make sail")
    page.get_by_role("button", name="Save").click()
    check("make sail")
    page.get_by_label("Forget deploy").click()
    page.get_by_role("button", name="Forget this note").click()
    check("No notes yet")
