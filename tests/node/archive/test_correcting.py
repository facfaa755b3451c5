"""An archive of the first format is corrected, and each stored part keeps its number."""

import pytest

from memspace.client import Memory
from memspace.node.archive.aligning import union
from memspace.node.archive.blobs import pack_body, unpack_body
from memspace.node.archive.correcting import correct
from memspace.node.archive.preparing import scan
from memspace.origin.record import Part
from support.archiving import archived
from support.claude import REJECTED, SAID, STOP, Transcript

TSC, ERROR = "npx tsc | tail", "a.ts(4,9): error TS2304: Cannot find name 'x'."


@pytest.fixture
def chat(memory, home):
    """Its records are stored as the first format's parser read them."""
    chat = Transcript(home).plan("# Plan: Trim the logs").queue("enqueue", "keep a week")
    chat.command(TSC, ERROR).beside("and the cache").queue("remove").ask({"Zip them?": "Never"})
    chat.tool("Bash", {"command": "rm a"}, REJECTED + SAID + "not that one", failed=True)
    chat.tool("Bash", {"command": "rm b"}, REJECTED + STOP, failed=True).reply("Trimmed.").save()
    (record,) = archived(memory)
    asked = [part for part in record.parts if part.tool == "AskUserQuestion"]
    db = memory.history.db
    body = unpack_body(db.value("SELECT body FROM bodies"))
    body.parts = [
        Part("prompt", chat.lines[0]["message"]["content"]),
        *(Part("command", TSC, status="success"), Part("output", ERROR)),
        *(Part("context", "and the cache"), *asked),
        *(
            Part("command", "rm a", status="failure"),
            Part("output", REJECTED + SAID + "not that one"),
        ),
        *(Part("command", "rm b", status="failure"), Part("output", REJECTED + STOP)),
        Part("reply", "Trimmed."),
    ]
    db.run("UPDATE bodies SET body = ?", (pack_body(body),))
    db.run("UPDATE records SET light = ?", (scan(body, memory.history.redactor).light,))
    db.run("UPDATE counters SET needs_upgrade = 1, from_v1 = 2")
    db.run("UPDATE files SET reading = ''")
    return chat


def corrected():
    with Memory() as memory:
        memory.sync()
        (record,) = memory.export()
        assert memory.sessions().sessions[0].title == "Plan: Trim the logs"
        assert not memory.search("proceed").hits
    return [(p.kind, p.tool or p.text, p.status) for p in record.parts]


def expected(beside):
    return [
        ("summary", "# Plan: Trim the logs", None),
        *(("command", TSC, "failure"), ("output", ERROR, None), (beside, "and the cache", None)),
        *(("tool_call", "AskUserQuestion", "success"), ("tool_result", "AskUserQuestion", None)),
        *(("command", "rm a", "unknown"), ("prompt", "not that one", None)),
        *(("command", "rm b", "unknown"), ("context", "[not run]", None)),
        *(("reply", "Trimmed.", None), ("prompt", "Never", None)),
    ]


def test_without_its_transcript(chat):
    chat.path.unlink()
    assert corrected() == expected("context")


@pytest.mark.parametrize("rewritten", [False, True])
def test_with_its_transcript_and_as_that_grows(chat, memory, rewritten):
    memory.history.db.run("UPDATE files SET rewritten = ?", (rewritten,))
    parts = [*expected("prompt"), ("prompt", "keep a week", None)]
    assert corrected() == parts
    chat.command("ls", "b").save()
    assert corrected() == [*parts, ("command", "ls", "success"), ("output", "b", None)]


def test_a_forgotten_turn_stays_forgotten(chat, memory):
    memory.privacy.forget(next(memory.export()).ref)
    with Memory() as reopened:
        assert archived(reopened) == []


def test_tokens_of_thought_become_one_part_and_are_not_stored_twice():
    parts = [
        Part("thinking", "Well"),
        Part("thinking", ","),
        Part("thinking", " so"),
        Part("reply", "Ten"),
    ]
    correct("goose", parts)
    told = [Part("thinking", "Well,\n so"), Part("reply", "Ten")]
    assert parts[0].text == "Well, so"
    assert union(parts, told) == [told[0], Part("context", ""), Part("context", ""), told[1]]


@pytest.mark.parametrize(
    ("source", "text", "part"),
    [
        (
            "codex",
            "<codex_delegation><input>Add it.</input></codex_delegation>",
            Part("summary", "Add it."),
        ),
        ("vscode", "@agent Try Again", Part("context", "@agent Try Again")),
        (
            "gemini",
            "User steering update:\n<user_input>\nstop\n</user_input>",
            Part("prompt", "stop"),
        ),
        ("pi", "@agent Try Again", Part("prompt", "@agent Try Again")),
    ],
)
def test_other_tools_prompts(source, text, part):
    correct(source, parts := [Part("prompt", text)])
    assert parts == [part]
