"""The browser as a person drives it, on a laptop that is paired with a desk."""

import re
import signal
from datetime import UTC, datetime

import pytest
from textual.events import Key

from memspace.client import Memory
from memspace.client.browser import search
from support.browsing import browsing
from support.fake_secrets import github_token
from support.nodes import PATIENCE, pair

pytestmark = pytest.mark.anyio

HOSTILE = "[b]x[/nope] [@click=app.quit]y[/] \x1b]0;z\x07\x1b[2J\x9b1m\u202e $error"
HOSTILE_MARKDOWN = (
    "[docs](https://a.invalid/1) <https://a.invalid/2> ![i](https://a.invalid/3)\n\n"
    "Vec<String> </kbd> &#x202e;&#13; \x1b]8;;https://a.invalid/4\x1b\\link\x1b]8;;\x1b\\"
)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def no_clipboard_tool(monkeypatch):
    monkeypatch.setattr("memspace.client.api.clipboard.copy_with_tool", lambda text: False)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for pause in ("_PAUSE_SECONDS", "_UNFINISHED_SECONDS"):
        monkeypatch.setattr(search, pause, 0.02)


@pytest.fixture
def network(network, monkeypatch):
    monkeypatch.setattr("memspace.origin.registry.DEADLINE_SECONDS", PATIENCE / 2)
    return network


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    deploy = desk.transcript("orders", "deploy").prompt("Try the canary").reply("No.").rewind()
    deploy.prompt("Why does the deploy fail?")
    deploy.command("./deploy.sh", f"token {github_token()}\nconnection refused", exit_code=1)
    deploy.command("cat log", "\n".join(f"log line {n}" for n in range(30)))
    deploy.edit("db.toml", "port = 5432", "port = 6432")
    deploy.reply("## Cause\n\nThe **port** moved. Ask ops@example.com.").save()
    return desk


@pytest.fixture
def laptop(network):
    laptop = network.machine("laptop")
    today = laptop.transcript("billing", start=datetime.now(UTC))
    today.prompt("Pool the connection to redis").reply("Pooled.").save()
    return laptop


def connect(desk, laptop):
    pair(desk, laptop)
    desk.devices.share_all("laptop")


def style_of(user, text):
    return next(s.style for strip in user.strips for s in strip if text in s.text)


async def test_searching_and_reading_another_device(desk, laptop):
    connect(desk.serve(), laptop)
    async with browsing(laptop) as user:
        assert user.origins == ["laptop/billing", "desk/orders"]
        await user.sees("Sessions 2", "● laptop  ● desk")
        await user.press(*"refused")
        assert user.origins == ["desk/orders"]
        await user.sees("✗ exit 1", "↶ rewound", "◆ 1 masked", "[REDACTED:", "28 more lines")
        assert github_token() not in user.text and "log line 20" not in user.text
        assert "Cause" in user.text and "##" not in user.text and "**" not in user.text
        assert style_of(user, "+port").bgcolor != style_of(user, "-port").bgcolor
        await user.press("enter", "y")
        assert re.fullmatch(r"token \[REDACTED:.*\]\nconnection refused", user.app.clipboard)
        await user.press("down", "down", "enter", "c")
        assert "log line 20" in user.text
        assert re.fullmatch(r"desk/orders:claude/\w+/2/p5", user.app.clipboard)
        await user.press("r")
        assert user.app.clipboard.endswith("/code/orders && claude --resume deploy")
        await user.sees("copy for desk: cd")


async def test_filters_and_stars(desk, laptop):
    connect(desk.serve(), laptop)
    async with browsing(laptop, "connection", (110, 24), laptop.folder / "code/billing") as user:
        await user.press("tab", "asterisk")
        assert user.origins == [] and "Nothing passes these filters" in user.text
        await user.press("x", "f", "down", "enter")
        assert user.origins == ["desk/orders"]
        await user.press("s", "x", "asterisk")
        assert user.origins == ["desk/orders"] and "★" in user.text
        assert [ref.number for ref in user.memory.sets.get("starred")] == [2]
        await user.press("x", "full_stop")
        assert user.origins == ["laptop/billing"]
        await user.press("x", "o", "G", "enter")
        assert user.origins == ["desk/orders"]
        await user.press("w", "down", "enter")
        assert user.origins == []


async def test_a_frozen_device_holds_nothing_up(desk, laptop):
    connect(desk.start(), laptop)
    async with browsing(laptop) as user:
        desk.process.send_signal(signal.SIGSTOP)
        user.main.query_one("#search").value = "connection"
        await user.sees("Hits 1", "◌ desk …", "Pooled.")
        await user.press_only("enter", "down", "c")
        await user.until(lambda: user.app.clipboard.startswith("laptop/billing"))
        desk.process.send_signal(signal.SIGCONT)
        await user.sees("Hits 2", "● desk")
        await user.settle()
        assert str(user.main.panes.transcript.ref) == user.app.clipboard
        desk.stop()
        await user.search("refused")
        await user.sees("No hits.", "○ desk unreachable")


async def test_a_private_workspaces_search_goes_only_to_a_device_that_is_chosen(desk, laptop):
    connect(desk.serve(), laptop)
    laptop.sync()
    with laptop.here(), Memory() as memory:
        memory.privacy.set_private("billing")
    async with browsing(laptop, "refused", cwd=laptop.folder / "code/billing") as user:
        await user.sees("No hits.", "desk was not asked, since this workspace is private")
        assert user.text.count("⊖ desk not asked") == 2  # under the box, and among the origins
        assert "Search" not in {entry.action for entry in desk.history.audit.entries()}
        await user.press("tab", "o", "G", "up", "enter")
        assert user.main.question.origin == "desk/*" and user.origins == ["desk/orders"]
        assert user.text.count("● desk") == 2 and "not asked" not in user.text
        assert "Search" in {entry.action for entry in desk.history.audit.entries()}
        await user.press("x")
        assert user.origins == [] and "⊖ desk not asked" in user.text


async def test_an_unfinished_word_keeps_the_list(laptop, monkeypatch):
    monkeypatch.setattr(search, "_UNFINISHED_SECONDS", 60)
    async with browsing(laptop) as user:
        await user.press_only(*"re")
        await user.until(lambda: list(user.app.jobs.busy) == ["no hits"])
        assert user.origins == ["laptop/billing"] and "No hits" not in user.text
        await user.press_only("d")
        await user.settle()
        assert "Hits 1" in user.text and "also looked for redis" in user.text


async def test_keys_that_arrive_together_keep_their_order(laptop):
    async with browsing(laptop) as user:
        for key in ("tab", "slash", *"soz", "backspace", "ctrl+u", *"poolx", "backspace", "enter"):
            user.app.post_message(Key(key, "/" if key == "slash" else None))
        await user.sees("│ pool ", "Hits 1", "enter fold")
        assert not user.memory.sets.get("starred")


async def test_publishing_writes_only_after_the_review(desk, laptop, tmp_path, monkeypatch):
    connect(desk.serve(), laptop)
    (folder := tmp_path / "[b]out").mkdir()
    (folder / "taken.md").write_text("mine")
    monkeypatch.chdir(folder)
    async with browsing(laptop, "refused", (80, 24)) as user:
        await user.press("tab", "p", "enter")
        await user.sees("Masked: 1 github-token", "ops@example.com")
        await user.press("escape", "p", "down", "enter")
        user.app.screen.query_one("Input").value = "taken.md"
        await user.press("enter")
        await user.sees("2 records", "taken.md exists")
        assert [path.read_text() for path in folder.iterdir()] == ["mine"]
        user.app.screen.query_one("Input").value = "[b].html"
        await user.settle()
        await user.press("enter")
        await user.sees("Wrote", "[b].html")
    page = (folder / "[b].html").read_text()
    assert "<html" in page and "canary" in page and github_token() not in page


async def test_a_small_terminal_shows_one_pane_and_every_screen(desk, laptop):
    connect(desk.serve(), laptop)
    async with browsing(laptop, size=(80, 24)) as user:
        assert "Pooled." not in user.text and "Origins" not in user.text
        await user.press("question_mark")
        await user.sees("clear the filters", "unreachable, refused", "press tab or enter first")
        await user.press("escape", "enter")
        assert "Pooled." in user.text and "Sessions" not in user.text
        dark = style_of(user, "Pooled.").bgcolor.triplet
        await user.press("t")
        assert sum(style_of(user, "Pooled.").bgcolor.triplet) > 600 > sum(dark)
        await user.press("escape", "u")
        await user.sees("6 model calls", "Cost by day", "claude-sonnet-4-5", "█")
        await user.press("m")
        await user.sees("Tokens by day")


async def test_an_empty_memory_says_what_to_do(network):
    async with browsing(network.machine("new"), size=(80, 24)) as user:
        await user.sees("No history yet.", "memspace setup")
        await user.press("down", "enter", "s", "y", "right", "tab", "u")
        await user.sees("No model calls are recorded")


async def test_hostile_text_stays_text(desk, laptop):
    evil = desk.transcript("evil", "[b]id", branch=HOSTILE).title(f"title {HOSTILE}")
    evil.prompt(f"zebra {HOSTILE}").command(f"echo {HOSTILE}", HOSTILE, exit_code=2)
    evil.tool(f"tool {HOSTILE}", {}, "").edit("[b]path", "", HOSTILE).reply(HOSTILE_MARKDOWN)
    evil.lines[-1]["message"]["model"] = "[b]model[/nope]\x1b[2J"
    evil.save()
    connect(desk.serve(), laptop)

    def assert_inert(*texts):
        for segment in (segment for strip in user.strips for segment in strip):
            assert segment.text.isprintable()
            assert not segment.style or not (segment.style.link or "@click" in segment.style.meta)
        assert all(text in user.text for text in texts), user.text

    for machine in (laptop, desk):  # a peer's text is cleaned on its way in; our own is not
        async with browsing(machine, "zebra") as user:
            assert_inert("title [b]x[/nope]", "zebra [b]x[/nope] [@click", "tool [b]x", "[b]path")
            assert_inert("[docs](https://a.invalid/1)", "Vec<String> </kbd> &#x202e;")
            await user.press("tab", "r")
            await user.sees("'[b]id'")
            await user.press("p", "enter")
            assert_inert("Masked:")
            await user.press("escape", "u")
            assert_inert("[b]model[/nope]")


async def test_a_long_session_and_a_huge_part_are_read_lazily(laptop):
    long = laptop.transcript("long").title("A long one")
    for turn in range(1, 401):
        long.prompt(f"step {turn}.")
        if turn == 200:
            lines = [f"row {n} of the log" for n in range(50_000)]
            lines[30_000] = "quokka escaped"
            long.command("cat big.log", "\n".join(lines))
    long.save()
    async with browsing(laptop, "quokka", (80, 24)) as user:
        await user.press("enter")
        await user.sees("quokka escaped", "row 29999 of", "row 30001 of")
        await user.press("enter")
        await user.sees("49,998 more lines")
        assert len(user.main.panes.transcript._window.records) < 60
        await user.press("G")
        seen = set()
        for _ in range(6):
            seen |= set(map(int, re.findall(r"step (\d+)\.", user.text)))
            await user.press("pageup")
        assert seen == set(range(min(seen), 401)) and len(seen) > 25
        await user.press("g", "n", "n", "c")
        assert user.app.clipboard.endswith("/3")


async def test_the_list_grows_at_its_end(laptop):
    for number in range(30):
        laptop.transcript("many").prompt(f"errand {number:02}").save()  # they score alike
    async with browsing(laptop, "errand", (80, 24)) as user:
        await user.sees("Hits 20+")
        await user.press("tab", "G")
        await user.sees("Hits 30")
        assert user.main.panes.results.cursor == 19


def test_without_a_terminal_it_points_to_search(laptop):
    assert "memspace search" in laptop.run("browse", status=1).stderr


async def test_a_turn_that_ended_its_error_is_marked_fixed(laptop):
    work = laptop.transcript("billing", "sums").prompt("Mend the quokka")
    work.command("make test", "FAIL test_sum", 2).edit("sum.py", "-", "+").command("make test")
    work.save()
    async with browsing(laptop) as user:
        await user.press(*"quokka")
        await user.sees("✓ fixed", "✗ exit 2")
        assert "✗ failed" not in user.text
