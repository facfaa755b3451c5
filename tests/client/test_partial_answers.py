"""An answer that lacks something says what, and why, in every interface."""

import sqlite3
from contextlib import closing

import anyio
import pytest
from mcp import Client

from memspace.client import Memory
from memspace.client.mcp.server import build_server
from memspace.node.system import database
from support.claude import Transcript
from support.cli import run


def call(tool, cwd=None, **arguments):
    async def ask():
        async with Client(build_server(memory)) as client:
            return await client.call_tool(tool, arguments)

    with Memory(agent=True, cwd=cwd) as memory:
        result = anyio.run(ask)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


@pytest.fixture(params=["reindexed", "forgotten here", "forgotten there", "silent"])
def spoilt(request, desk, laptop):
    """On the laptop: a set, and its one member that cannot be read."""
    desk.devices.share("laptop", ["orders"])
    laptop.transcript("blog").prompt("quokka survives").save()
    laptop.transcript("shop").prompt("quokka regretted").save()
    laptop.put("code/blog/notes.md", "quokka in a document")
    with laptop.here():
        run("index", laptop.folder / "code/blog/notes.md")
        hits = run("search", "quokka", "--save", "s", "--json").json()["hits"]
        words = {"reindexed": "document", "forgotten here": "regretted"}
        word = words.get(request.param, "build")
        [gone] = [hit["ref"].rpartition("/p")[0] for hit in hits if word in hit["snippet"]]
        if request.param == "reindexed":
            laptop.put("code/blog/notes.md", "something else entirely")
            run("index", laptop.folder / "code/blog/notes.md")
        elif request.param == "forgotten here":
            run("forget", gone, "--yes")
        elif request.param == "forgotten there":
            with desk.here():
                run("forget", gone, "--yes")
        else:
            desk.stop()
        yield "@last" if request.param == "forgotten here" else "@s", gone


def test_a_set_with_a_missing_member_gives_the_others_and_names_it(spoilt, tmp_path):
    name, gone = spoilt
    for command in ("show", "show --format md", "copy --print", "publish -y -o -"):
        result = run(*command.split(), name)
        assert result.status == 0 and "survives" in result.out and gone in result.err, command
    for command in ("resume", "star"):
        result = run(command, name)
        assert result.status == 0 and result.out and gone in result.err, command
    assert run("resume", name, "--json").json()
    assert run("show", gone).status == run("filter", gone).status == 1
    assert run("publish", name, gone, "-y", "-o", tmp_path / "out.md").status == 1
    with Memory() as memory:
        memory.sets.keep_last_for_terminal()
        members = "\n".join(map(str, memory.sets.get(name)))
        memory.sets.save("all", members.split())
    assert gone in run("show", "-", input=members.encode()).err
    for command in ("show", "publish", "filter"):
        [missing] = run(command, "@all", "--json").json()["missing"]
        assert missing["ref"].startswith(gone) and missing["reason"]
    filtered = run("filter", "@all", "survives")
    assert "survives" in filtered.out and filtered.err.count("Nothing found") == 1
    for reply in (
        call("memory_show", ref="@all"),
        call("memory_search", query="survives", within="@all"),
    ):
        assert "survives" in reply and f"Left out, 1 ref: Nothing found at {gone}" in reply


def test_a_set_with_nothing_left_fails(home):
    Transcript(home).prompt("quokka").prompt("quokka again").save()
    run("search", "quokka")
    run("forget", "orders", "--yes")
    result = run("show", "@last")
    assert result.status == 1 and result.err.count("Nothing found") == 2


LISTINGS = ("search x", "search --format timeline", "sessions", "origins", "usage", "status")
LISTINGS += ("digest --since 2000-01-01",)
LISTINGS += ("export", "sources", "secrets", "recall", "decisions", "why a.py", "fix refused")
TOOLS = {
    "memory_search": {"query": "x"},
    "memory_status": {},
    "memory_recall": {},
    "memory_fix": {"error": "refused"},
}


def test_once_the_only_workspace_is_forgotten_every_reading_says_so(home):
    assert "Nothing is archived here yet" in run("search", "x").err
    Transcript(home).prompt("quokka").save()
    assert "Nothing is archived" not in run("search", "x").err
    run("forget", "orders", "--yes")
    for command in LISTINGS:
        result = run(*command.split())
        assert result.status == 0 and result.err.count("has been forgotten") == 1, command
        assert " yet" not in result.err and "memspace sources" not in result.out, command
    assert "has been forgotten" in run("search", "x", "--no-sync", "--json").err
    for tool, arguments in TOOLS.items():
        assert "has been forgotten" in call(tool, **arguments), tool


def test_another_programs_write_holds_up_no_reading(home, memory, monkeypatch):
    monkeypatch.setattr("memspace.client.memory._BRIEF_WAIT_SECONDS", 0.01)
    monkeypatch.setattr("memspace.client.api.context._WRITE_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(database, "BUSY_SECONDS", 3600)  # so that to wait is never to end
    (home / ".bash_history").write_text("#1700000000\nmake walrus\n#1700000001\nls\n")
    Transcript(home, "old").prompt("quokka").save()
    [hit] = run("search", "quokka", "--save", "s", "--json").json()["hits"]
    Transcript(home, "new", "/w/new").prompt("quokka, newer").save()
    others = ("show @s", "filter @s", "resume @s", "copy --print", "copy @s --print")
    others += ("publish @s --json", "share list", "search --here", f"backup {home}/kept")
    with closing(sqlite3.connect(memory.home.path / "archive.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        for command in (*LISTINGS, *others):
            result = run(*command.split())
            assert result.status == 0 and "not synced first" in result.err, (command, result)
        for tool, arguments in (TOOLS | {"memory_show": {"ref": hit["ref"]}}).items():
            assert "The newest history may be missing" in call(tool, **arguments), tool
    assert len(run("search", "quokka", "--json").json()["hits"]) == 2


def test_a_device_that_was_not_asked_is_named_wherever_devices_are(desk, laptop, monkeypatch):
    desk.devices.share_all("laptop")
    laptop.transcript("diary").prompt("quokka dreams").save()
    folder, said = laptop.folder / "code/diary", "desk: skipped (not asked from a private"
    monkeypatch.chdir(folder)
    with laptop.here():
        run("origin", "private", "diary")
        forms = [f"search quokka --format {form}" for form in ("text", "refs", "md", "timeline")]
        for command in (*forms, "decisions quokka --all", "fix refused"):
            result = run(*command.split())
            assert said in result.out + result.err, command
        reply = call("memory_search", folder, query="quokka")
        assert said in reply and "origin=NAME" in reply
        assert "desk: live" in call("memory_search", folder, query="quokka", origin="desk")
