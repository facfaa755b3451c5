"""One real server, started once, and the SDK's client talking to it over stdio."""

import re
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import ListRootsResult, Root

from memspace.client.hosts.parts import own_command
from support.claude import Transcript
from support.fake_secrets import github_token

TOKEN = github_token()
BUDGET = 16_000
LOG = "\n".join(f"walrus line {number:05} of a long log" for number in range(1500))
FIRST_ARGUMENTS = {
    "search": ["query", "limit"],
    "show": ["ref"],
    "status": [],
    "recall": ["query"],
    "save": ["key", "text"],
    "forget": ["key"],
    "index": ["path"],
    "fix": ["error"],
    "decisions": ["query"],
    "why": ["path"],
}
REF = re.compile(r"\S+:claude/\S+")


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    home = tmp_path_factory.mktemp("agent")
    (home / "orders").mkdir()
    session = Transcript(home, "first", home / "orders").prompt(f"deploy with {TOKEN}")
    session.command("cat notes", "cut \ud83d", 1).save()
    flood = Transcript(home, "flood", home / "logs")
    for number in range(80):
        log = LOG if number < 10 else LOG[:400].replace("long", f"l{number:03}")
        flood.prompt(f"read log {number}").command("cat log", log)
    flood.save()
    with connected(home, home / "orders") as agent:
        yield agent


@contextmanager
def connected(home, cwd, *flags, **options):
    program, *arguments = own_command()
    server = StdioServerParameters(
        command=program,
        args=[*arguments, "mcp", "serve", *flags],
        env={"HOME": str(home), "USERPROFILE": str(home), "MEMSPACE_HOME": str(home / "state")},
        cwd=cwd,
    )
    connection = Client(stdio_client(server, sys.__stderr__), **options)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(connection) as client,
    ):

        def call(tool, refused=False, **arguments):
            for _ in range(20):  # on a busy machine, the server answers before its sync ends
                result = portal.call(partial(client.call_tool, tool, arguments))
                (text,) = (block.text for block in result.content)
                if "still under way" not in text:
                    break
            assert (result.is_error, len(text) < BUDGET) == (refused, True), text[:500]
            return text

        yield SimpleNamespace(call=call, home=home, tools=portal.call(client.list_tools))


def test_the_tool_list_is_light(agent):
    names = {tool.name for tool in agent.tools.tools}
    assert names == {f"memory_{name}" for name in FIRST_ARGUMENTS}
    for tool in agent.tools.tools:
        expected = FIRST_ARGUMENTS[tool.name.removeprefix("memory_")]
        assert list(tool.input_schema["properties"])[: len(expected)] == expected
        assert set(tool.input_schema.get("required", ())) <= set(expected)
    assert len(agent.tools.model_dump_json(by_alias=True, exclude_none=True)) < 8000


def test_replies_are_redacted_and_say_who_answered(agent):
    found = agent.call("memory_search", query="deploy")
    shown = agent.call("memory_show", ref=REF.search(found)[0], context=1)
    for reply in (found, shown):
        assert "deploy with [REDACTED:" in reply
        assert TOKEN[4:10] not in reply
        assert ": live" in reply
    assert "cut \ufffd" in shown
    assert agent.call("memory_search", query="", regex=TOKEN[:8]).startswith("No hits.")


def test_the_working_directory_is_the_project(agent):
    assert "/orders (current)" in agent.call("memory_status")
    assert agent.call("memory_search", query="walrus", here=True).startswith("No hits.")
    assert len(REF.findall(agent.call("memory_search", query="", status="failure"))) == 1


def test_a_flood_of_hits_fits_the_budget_and_says_what_was_left_out(agent):
    assert len(REF.findall(agent.call("memory_search", query="walrus", limit=10))) == 10
    reply = agent.call("memory_search", query="walrus", limit=80)
    left_out = int(re.search(r"(\d+) more hits did not fit", reply)[1])
    assert len(REF.findall(reply)) + left_out == 80


def test_a_long_part_is_read_page_by_page_with_nothing_lost(agent):
    ref = REF.search(agent.call("memory_search", query="01499"))[0]
    pages = [agent.call("memory_show", ref=ref)]
    while more := re.search(r"call again with offset=(\d+)", pages[-1]):
        pages.append(agent.call("memory_show", ref=ref, offset=int(more[1])))
    assert len(pages) > 1
    assert re.findall(r"walrus line \d+ of a long log", "".join(pages)) == LOG.splitlines()


def test_a_refusal_is_an_error_that_says_what_to_do(agent):
    refusals = [
        ("is not a ref", "memory_show", {"ref": "nonsense" * 5000}),
        ("Search again", "memory_show", {"ref": "claude/aaaaaaaaaa/1"}),
        ("RE2", "memory_search", {"query": "x", "regex": "("}),
        ("yesterday", "memory_search", {"query": "x", "since": "soon"}),
        ("No origin matches", "memory_search", {"query": "x", "origin": "nowhere"}),
        ("secret", "memory_save", {"key": "deploy", "text": f"use {TOKEN}"}),
        ("absent", "memory_forget", {"key": "absent"}),
        ("200", "memory_recall", {"budget": 1}),
        ("limit", "memory_search", {"query": "x", "limit": 0}),
    ]
    for advice, tool, arguments in refusals:
        assert advice in agent.call(tool, refused=True, **arguments)


def test_a_turn_written_after_the_server_started_is_found(agent):
    Transcript(agent.home, "later", agent.home / "orders").prompt("okapi").save()
    assert "prompt: okapi" in agent.call("memory_search", query="okapi")


def test_hits_are_read_page_by_page_with_none_lost_or_repeated(agent):
    pages = [agent.call("memory_search", query="walrus", limit=15)]
    while more := re.search(r"call again with offset=(\d+)", pages[-1]):
        pages.append(agent.call("memory_search", query="walrus", limit=15, offset=int(more[1])))
    refs = REF.findall("\n".join(pages))
    assert len(refs) == len(set(refs)) == 80
    assert agent.call("memory_search", query="walrus", offset=80).startswith("No more hits.")


def test_the_asking_session_can_be_left_out(agent):
    session = Transcript(agent.home, "now", agent.home / "orders", datetime.now(UTC))
    session.prompt("find the numbat").call("mcp__memspace__memory_search", {"query": "numbat"})
    session.save()
    assert "find the numbat" in agent.call("memory_search", query="numbat")
    assert agent.call("memory_search", query="numbat", this_session=False).startswith("No hits.")
    assert "numbat" not in agent.call("memory_recall")


def test_a_null_is_a_default_and_an_unknown_argument_is_pointed_out(agent):
    reply = agent.call("memory_search", query="deploy", since=None, project="orders")
    assert "deploy with" in reply
    assert reply.endswith("no such argument: project.")


def test_notes_are_saved_recalled_within_the_budget_and_forgotten(agent):
    for number in range(24):
        kind = ("instruction", "fact", "task")[number % 3]
        agent.call("memory_save", key=f"note-{number}", text="many words " * 100, kind=kind)
    agent.call("memory_save", key="db", text="Postgres")
    packet = agent.call("memory_recall", query="postgres deploy")
    assert ("Postgres" in packet, "did not fit" in packet, len(packet) < 9000) == (True,) * 3
    assert len(agent.call("memory_recall", budget=3500, all_projects=True)) > len(packet)
    agent.call("memory_forget", key="db")
    assert "Postgres" not in agent.call("memory_recall", query="postgres")


def test_a_server_started_in_the_home_folder_takes_the_editors_root_as_its_project(agent):
    async def roots(_):
        return ListRootsResult(roots=[Root(uri=(agent.home / "orders").as_uri())])

    with connected(
        agent.home, agent.home, "--roots", list_roots_callback=roots, mode="legacy"
    ) as editor:
        assert "Current project: orders" in editor.call("memory_status")
