"""A session's page, and what is done from it."""

import re
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from memspace.client.web.markup import LONGEST_PIECE, Marker, pieces
from support.claude import Transcript
from support.fake_secrets import github_token

MASK = "[REDACTED:github_token]"
HOSTILE = [
    "<script>alert(1)</script>",
    '<img src=x onerror="alert(1)">',
    "![picture](https://example.com/a.png)",
    "[press](javascript:alert(1))",
    "[press](JaVa&#x53;cript:alert(1))",
    "[press](data:text/html,hello)",
    "[press](//example.com) [press](/token/privacy) <file:///tmp/a>",
    '[press](https://example.com "a\\" onclick=\\"alert(1)")',
    '```"><script>alert(1)</script>\n</code></pre><iframe>\n```',
    "| a | b |\n|--:|:-:|\n| <b style=x> | `<svg onload=alert(1)>` |",
]


def parsed(html):
    return BeautifulSoup(str(getattr(html, "text", html)), "html.parser")


def follow(client, link):
    return parsed(client.get(link["href"].removeprefix("/token")))


def synced(memory, *transcripts):
    for each in transcripts:
        each.save()
    memory.sync()
    return next(each.ref for each in memory.sessions().sessions if not each.parent)


def numbers(page):
    return [int(link.text.rpartition("#")[2]) for link in page.select(".turn h2 a")]


def assert_inert(page):
    assert not page.select("script, img, iframe, svg, style, [style], [onclick], [onerror]")


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_markdown_stays_text(text):
    page = parsed(Marker("alert press").markdown(text))
    assert_inert(page)
    for link in page.select("a"):
        assert link["href"].startswith("https://example.com")
        assert (link["rel"], link["title"]) == (["noreferrer"], link["href"])


def test_markdown_hides_nothing():
    text = "[name]: https://example.com/a\n\n&#x202e; <!-- aside --> [b](ftp://example.com)"
    assert parsed(Marker().markdown(text)).text.split() == text.split()


@pytest.mark.parametrize(
    "text",
    [
        f"_a {MASK}_",
        f"{MASK}(https://example.com)",
        f"[a](https://me:{MASK}@example.com)",
        f"`{MASK}`",
        f"```python\nkey = {MASK}\n```",
        f"```diff\n-key = 1\n+key = {MASK}\n```",
    ],
)
def test_a_mask_is_shown_whole_wherever_it_stands(text):
    page = parsed(Marker("github").markdown(text))
    assert [mask.text for mask in page.select(".mask")] == ["github_token"]
    assert not page.select("a, mark")


def test_a_diff_is_coloured_by_its_file_and_marks_what_changed():
    page = parsed(Marker().diff("@@ -1 +1 @@\n-return 1 < n\n+return 20 < n\n pass", "a/b.py"))
    assert [line["class"][1] for line in page.select(".line")] == [
        "hunk",
        "removed",
        "added",
        "same",
    ]
    assert [word.text for word in page.select(".changed")] == ["1", "20"]
    assert page.select_one(".added .k").text == "return"
    assert page.select_one(".added").text == "+return 20 < n"


def test_pieces_lose_nothing_and_divide_no_mask():
    text = "x" * (LONGEST_PIECE - 5) + MASK + "y\n" * LONGEST_PIECE
    found = [text[start:end] for start, end in pieces(text)]
    assert "".join(found) == text
    assert found[0].endswith(MASK)


def test_every_view_is_redacted_and_inert(home, memory, web):
    secret, hostile = github_token(), "\n\n".join(HOSTILE)
    said = f"<img src=x> {secret}\n\n{hostile}"
    session = Transcript(home, branch="<svg>").prompt(said).thinking(said).command(said, said, 1)
    session.edit("<img>.py", "a", said).tool("<iframe>", {"query": said}, said).reply(said)
    ref, client = synced(memory, session), web(memory)
    paths = [f"/{view}/{ref}" for view in ("session", "publish", "resume")]
    paths += [f"/{view}/{ref}/1/p{n}" for view in ("session", "part") for n in range(1, 9)]
    for path in paths:
        reply = client.get(path, params={"q": '"><script>'})
        assert (reply.status_code, secret in reply.text) == (200, False), path
        assert_inert(parsed(reply).main)
    text = client.get(f"/text/{ref}/1")
    assert text.headers["content-type"].startswith("text/plain")
    assert "[REDACTED:" in text.text
    assert secret not in text.text


def test_earlier_and_later_reach_every_turn_once(home, memory, web):
    session = Transcript(home)
    for number in range(70):
        session.prompt(f"step {number}").reply("Done.")
    ref, client = synced(memory, session), web(memory)
    for start, way in ((f"{ref}", "next"), (f"{ref}?side=end", "prev")):
        page = parsed(client.get(f"/session/{start}"))
        seen = numbers(page)
        while link := page.select_one(f"a[rel={way}]"):
            page = follow(client, link)
            seen += numbers(page)
        assert sorted(seen) == [*range(1, 71)]
    middle = parsed(client.get(f"/session/{ref}/40"))
    assert numbers(middle) == [*range(38, 48)]
    assert middle.select_one(".turn.target h2").text.endswith("#40")


def test_a_hit_opens_unfolded_at_its_words_however_deep(home, memory, web):
    log = "".join(f"line {n} is fine\n" for n in range(3000))
    session = Transcript(home).prompt("build it")
    for _ in range(4):
        session.command("ls", "nothing here")
    synced(memory, session.command("make", f"{log}two walruses escaped\n{log[:20000]}", 2))
    client, hit = web(memory), memory.search("walrus").hits[0]
    page = parsed(client.get(f"/session/{hit.ref}?q=walrus"))
    (step,) = page.select(".run[open] .step[open]")
    assert [mark.text for mark in step.select("mark")] == ["walruses"]
    assert step.select_one(".badge.bad").text == "exit 2"
    assert "line 7 is" not in step.text.partition("walruses")[0]
    earlier = follow(client, step.select_one("a.more"))
    assert "line 7 is" in earlier.text
    assert not earlier.select("a.more")
    assert "nothing here" not in page.text
    assert "nothing here" in follow(client, page.select_one("a.load")).text


def test_a_subagent_follows_its_call_and_a_rewound_turn_is_marked(home, memory, web):
    session = Transcript(home).prompt("look around").reply("Looking.")
    session.prompt("a wrong turn").reply("Hm.").rewind().prompt("count the pears")
    helper = session.subagent("a1", "Count the pears in the orchard").reply("Twelve pears.")
    ref, client = synced(memory, session.reply("Waiting."), helper), web(memory)
    page = parsed(client.get(f"/session/{ref}"))
    assert "a wrong turn" in page.select_one(".turn.rewound").text
    (link,) = page.select(".turn:last-of-type .is-tool_call + .subagent a.load")
    inner = follow(client, link)
    assert "Twelve pears." in inner.text
    assert inner.select_one(".session-head a")["href"].endswith(ref.session)


def test_a_rejected_edit_does_not_pass_for_one_that_was_made(home, memory, web):
    session = Transcript(home).prompt("tidy up").edit("a.py", "one", "two")
    call = session.call("Edit", {"file_path": "b.py", "old_string": "x", "new_string": "y"})
    session.result(call, "The user doesn't want to proceed with this tool use.", failed=True)
    page = parsed(web(memory).get(f"/session/{synced(memory, session)}"))
    assert ["not confirmed" in edit.text for edit in page.select(".is-edit")] == [False, True]


def test_commands_notes_and_documents_open_at_their_hits(home, memory, web):
    Path(home, ".bash_history").write_text("#1700000000\nfeed --walrus\n")
    Path(home, "docs").mkdir()
    Path(home, "docs", "zoo.md").write_text("# Zoo\n\nThe walrus is fed at noon.\n")
    memory.sync()
    memory.documents.index(Path(home, "docs"))
    memory.notes.save("zoo", "The walrus bites.")
    hits = memory.search("walrus").hits
    assert {hit.source for hit in hits} == {"bash", "doc", "note"}
    for hit in hits:
        page = parsed(web(memory).get(f"/session/{hit.ref}?q=walrus"))
        assert page.select_one(".turn.target .text mark").text == "walrus"
        assert "Resume" not in page.main.text


def test_a_star_takes_a_post(home, memory, web):
    ref, client = synced(memory, Transcript(home).prompt("keep this").reply("Kept.")), web(memory)
    assert client.get(f"/star/{ref}").status_code == 405
    page = parsed(client.post(f"/star/{ref}/1", data={"star": "on"}))
    assert [star["aria-pressed"] for star in page.select(".star")] == ["false", "true"]
    client.post(f"/star/{ref}/1", data={"star": "off"})
    assert memory.sets.get("starred") == []


def test_resuming_writes_only_on_a_post(home, memory, web):
    folder = Path(home, "orders")
    folder.mkdir()
    ref = synced(memory, Transcript(home, cwd=folder).prompt("add a cart").reply("Added."))
    client, address = web(memory), f"/resume/{ref}"
    assert (
        "codex" in parsed(client.get(address, params={"agent": "codex"})).select_one("select").text
    )
    assert not Path(home, ".codex").exists()
    assert "claude --resume" in client.post(address, data={"agent": "claude"}).text
    command = parsed(client.post(address, data={"agent": "codex"})).select_one("[data-copy]")
    written = re.search(r"codex resume (\S+)", command["data-copy"])[1]
    assert [*Path(home, ".codex").rglob(f"*{written}*")]
    assert "Cannot resume in" in client.post(address, data={"agent": "abacus"}).text


def test_resuming_tells_of_edits_that_the_checkout_lacks_and_leaves_it_alone(home, memory, web):
    file = Path(home, "my orders", "cart.py")
    file.parent.mkdir()
    file.write_text("total = 1\n")
    subprocess.run(["git", "init", "-q", file.parent], check=True)
    session = Transcript(home, cwd=file.parent).prompt("double it")
    ref = synced(memory, session.edit(str(file), "total = 1", "total = 2").reply("Doubled."))
    page = parsed(web(memory).post(f"/resume/{ref}", data={"agent": "codex"}))
    assert "cart.py" in page.select_one(".card ul").text
    applying = page.select("[data-copy]")[-1]["data-copy"]
    assert applying == f"cd '{file.parent}' && memspace resume {ref} --patch | git apply"
    assert file.read_text() == "total = 1\n"


def test_what_is_downloaded_is_what_was_reviewed(home, memory, web):
    session = Transcript(home).prompt("write to pat@example.com").reply("Sent.")
    ref, client = synced(memory, session), web(memory)
    review = parsed(client.get(f"/publish/{ref}"))
    assert "pat@example.com" in review.select_one(".findings").text
    fields = {"reviewed": review.select_one("[name=reviewed]")["value"], "format": "html"}
    file = client.post(f"/publish/{ref}", data=fields)
    assert file.headers["content-disposition"].endswith(f'{ref.session}.html"')
    assert "Sent." in file.text
    synced(memory, session.prompt("and to sam@example.com").reply("Sent."))
    again = client.post(f"/publish/{ref}", data=fields)
    assert "content-disposition" not in again.headers
    assert "has changed since" in again.text


def test_a_ref_that_is_gone_or_malformed_is_explained(home, memory, web):
    ref, client = synced(memory, Transcript(home).prompt("one").reply("Two.")), web(memory)
    for path, status, words in (
        (f"/session/{ref}/9", 404, "Search again"),
        (f"/part/{ref}/1/p9", 404, "no part"),
        ("/session/nonsense", 400, "is not a ref"),
    ):
        reply = client.get(path)
        assert (reply.status_code, words in reply.text) == (status, True)


def test_a_sleeping_device_is_read_from_its_copy(group, web):
    memory = group.laptop.memory
    (ref,) = (s.ref for s in memory.sessions().sessions if s.ref.device == "attic")
    page = parsed(web(memory).get(f"/session/{ref}"))
    assert "copy of attic" in page.select_one(".notice").text
    assert "Sorted by day." in page.text
    assert "Try again when it is back" in web(memory).get(f"/session/{ref}/9").text


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_reading_in_a_browser(home, memory, visit, axe, scheme, width):
    session = Transcript(home)
    for number in range(30):
        session.prompt(f"step {number}").reply("\n\n".join(HOSTILE))
    session.prompt("fix the **total**").edit("cart.py", "n = 1  # one", f"n = '{github_token()}'")
    helper = session.subagent("a1", "Count the pears").reply("Twelve pears.")
    session.reply("# Next\n```python\ndef f(): return len('a') + 1\n```").command("ls", "a listing")
    session.command("make", "a line\n" * 200 + "the walrus escaped", 2).prompt("thanks")
    ref = synced(memory, session, helper)
    hit = memory.search("walrus").hits[0].ref
    size = {"width": width, "height": 700}
    page = visit(memory, f"session/{hit}?q=walrus", color_scheme=scheme, viewport=size)
    assert 0 < page.locator("mark").bounding_box()["y"] < 700
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.click(".subagent > summary")
    page.get_by_text("Twelve pears.").wait_for()
    page.click(".is-command > summary")
    page.get_by_text("a listing").wait_for()
    assert axe(page) == []

    page.click(".turn.target > header .copy-turn")
    page.get_by_text("Copied").wait_for()
    assert "fix the **total**" in page.evaluate("navigator.clipboard.readText()")
    page.keyboard.press("s")
    page.wait_for_selector(".session-head .star[aria-pressed=true]")
    assert memory.sets.is_starred(ref)
    page.keyboard.press("k")
    assert page.inner_text(".turn:focus h2").endswith("#30")
    page.keyboard.press("j")
    assert page.inner_text(".turn:focus > header h2").endswith("#31")

    for key, heading in (("r", "Resume this session"), ("p", "Publish a snapshot")):
        page.goto(f"{page.root}session/{ref}")
        page.keyboard.press(key)
        page.get_by_role("heading", name=heading).wait_for()
        assert axe(page) == []
    with page.expect_download() as download:
        page.get_by_text("Download Markdown").click()
    assert "fix the **total**" in download.value.path().read_text()
