"""What only a server in this process can be made to meet."""

import anyio
from mcp import Client

from memspace.client import Memory
from memspace.client.api.sets import ResultSets
from memspace.client.mcp.server import build_server
from support.claude import Transcript
from support.fake_secrets import github_token


def call(memory, tool, **arguments):
    async def ask():
        async with Client(build_server(memory)) as client:
            return await client.call_tool(tool, arguments)

    return anyio.run(ask)


def test_a_crash_is_named_and_its_text_is_neither_sent_nor_logged(memory, monkeypatch, caplog):
    token = github_token()

    def crash(*_, **__):
        raise KeyError(token)

    monkeypatch.setattr(memory, "freshen", lambda: None)
    monkeypatch.setattr(memory, "search", crash)
    result = call(memory, "memory_search", query="x")
    assert token not in caplog.text + result.content[0].text
    assert result.is_error and "KeyError" in result.content[0].text


def test_a_search_saves_its_own_hits_whatever_ran_beside_it(memory, home, monkeypatch):
    Transcript(home, "one", home / "orders").prompt("quokka").save()
    memory.sync()
    remember = ResultSets.remember
    monkeypatch.setattr(memory, "freshen", lambda: None)
    monkeypatch.setattr(ResultSets, "remember", lambda sets, _: remember(sets, []))
    call(memory, "memory_search", query="quokka", save="kept")
    assert len(memory.sets.get("kept")) == 1


def test_paging_says_where_it_must_stop_and_a_hit_is_shown_by_its_number(memory, home, monkeypatch):
    session = Transcript(home, "one", home / "orders")
    for number in range(1001):
        session.prompt(f"quokka {number}")
    session.save()
    memory.sync()
    monkeypatch.setattr(memory, "freshen", lambda: None)
    for offset in (990, 1000):
        reply = call(memory, "memory_search", query="quokka", offset=offset).content[0].text
        assert "Only the first 1,000 hits can be paged" in reply
    shown = call(memory, "memory_show", ref=1)
    assert not shown.is_error and "quokka" in shown.content[0].text


def test_an_agent_can_ask_what_was_decided_and_why_a_file_changed(home):
    token, folder = github_token(), home / "orders"
    folder.mkdir()
    session = Transcript(home, "one", folder).prompt(f"Use Postgres instead of MySQL. Key: {token}")
    session.edit(str(folder / "db.py"), "mysql", "postgres").reply("Done.").save()
    with Memory(cwd=folder, agent=True) as memory:
        memory.freshen()
        decided, why, untouched, elsewhere = (
            call(memory, f"memory_{tool}", **arguments).content[0].text
            for tool, arguments in [
                ("decisions", {}),
                ("why", {"path": "db.py"}),
                ("why", {"path": "api.py"}),
                ("decisions", {"query": "redis"}),
            ]
        )
    said = 'the user said "Use Postgres instead of MySQL."'
    assert f"- {said}" in decided and f"- after {said}" in why and 'edited "db.py"' in why
    assert token not in decided + why and "[REDACTED" in why
    assert untouched.startswith('No recorded edit of "api.py"') and "No decisions" in elsewhere


def test_a_question_that_was_asked_before_finds_its_answer_first(memory, home):
    question, answer = "Why does the quokka import time out?", "It loads all of the CSV at once."
    Transcript(home, "one", home / "orders").prompt(question).reply(answer).save()
    for name in ("two", "three"):
        Transcript(home, name, home / "orders").prompt(question).save()
    memory.sync()
    text = call(memory, "memory_search", query=question).content[0].text
    assert text.split("\n\n")[1].endswith(f"> reply: {answer}") and "\n3. " in text
    assert text.count(question) == 1
    assert answer in call(memory, "memory_search", query=question, limit=1).content[0].text
    assert answer in call(memory, "memory_show", ref=1).content[0].text
