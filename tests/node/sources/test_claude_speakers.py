"""Who said what in a Claude Code transcript."""

import json

import pytest

from memspace.node.sources.claude import SOURCE
from memspace.node.sources.events import Bookmark, Turn
from memspace.node.sources.source import SourceFile
from memspace.origin.record import status_of
from support.claude import REJECTED, SAID, STOP, Transcript


def read(chat, turns=None, bookmark=None):
    turns = {} if turns is None else turns
    for event in SOURCE.read(SourceFile(str(chat.save())), bookmark):
        if isinstance(event, Turn):
            turns[event.key] = list(event.parts)
        elif isinstance(event, Bookmark):
            bookmark = event.value
    return turns, bookmark


def shapes(chat):
    """The same whether the file is read whole, or after each line."""
    lines, turns, bookmark = chat.lines, {}, None
    for count in range(1, len(lines) + 1):
        chat.lines = lines[:count]
        turns, bookmark = read(chat, turns, bookmark)
    assert turns == read(chat)[0]
    return [[(part.kind, part.text) for part in parts] for parts in turns.values()]


def prompts(chat):
    return [[text for kind, text in turn if kind == "prompt"] for turn in shapes(chat)]


@pytest.fixture
def chat(tmp_path):
    return Transcript(tmp_path).prompt("Sort the list")


def test_a_queued_message_stands_where_it_was_typed(chat):
    chat.reply("On it.").queue("enqueue", "oats first").command("ls", "a").queue("remove")
    kinds = [kind for kind, _ in shapes(chat.reply("Done."))[0]]
    assert kinds == ["prompt", "reply", "prompt", "command", "output", "reply"]


def test_a_queued_message_is_a_prompt_once_and_the_tools_own_never(chat):
    chat.queue("enqueue", "<agent-notification>\n<summary>x</summary>\n</agent-notification>")
    chat.queue("enqueue", json.dumps({"task_id": "b1"})).queue("enqueue")
    chat.queue("enqueue", "drop rye").queue("popAll", "drop rye")
    chat.queue("enqueue", "oats first").command("ls").queue("remove")
    chat.add("attachment", attachment={"type": "queued_command", "prompt": "oats first"})
    chat.queue("enqueue", "add spelt").queue("enqueue", "add corn").reply("Sorted.")
    chat.queue("dequeue").user("add spelt").reply("Added.")
    chat.queue("dequeue").user("add corn").reply("Added.")
    assert prompts(chat) == [["Sort the list", "oats first"], ["add spelt"], ["add corn"]]


def test_queued_messages_may_be_repeated_together_or_with_their_paste(chat):
    chat.queue("enqueue", "one").queue("enqueue", "two").reply("Sorted.").queue("dequeue")
    chat.user("one\ntwo").queue("enqueue", "see [Pasted text #1 +2 lines]").reply("Both.")
    chat.queue("dequeue").user("see a\nb")
    assert prompts(chat) == [["Sort the list"], ["one\ntwo"], ["see a\nb"]]


def test_what_a_timer_queued_is_no_prompt(chat):
    chat.reply("Sorted.").queue("enqueue", "check the build").queue("dequeue")
    assert prompts(chat.user("check the build", isMeta=True)) == [["Sort the list"]]


def test_words_that_were_queued_may_be_typed_again(chat):
    chat.queue("enqueue", "go on").command("ls").queue("remove").reply("Stuck.").user("go on")
    assert prompts(chat) == [["Sort the list", "go on"], ["go on"]]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("skip the barn", "prompt"),
        ("<system-reminder>Be brief.</system-reminder>", "context"),
        ("[Request interrupted by user for tool use]", "context"),
        ("Tool loaded.", "context"),
    ],
)
def test_text_beside_a_result(chat, text, kind):
    assert shapes(chat.command("ls", "a").beside(text))[0][-1] == (kind, text)


@pytest.mark.parametrize(
    ("error", "after"),
    [
        (REJECTED + SAID + "only logs\nplease", ("prompt", "only logs\nplease")),
        (
            REJECTED + "The user provided the following reason for the rejection:  no",
            ("prompt", "no"),
        ),
        (REJECTED + SAID + "no\n\n<system-reminder>Mind.</system-reminder>", ("prompt", "no")),
        (REJECTED + STOP, ("context", "[not run]")),
        (REJECTED + SAID + "The user wants to clarify these questions.", ("context", "[not run]")),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", ("context", "[not run]")),
    ],
)
def test_a_rejected_call_neither_ran_nor_failed(chat, error, after):
    chat.tool("Bash", {"command": "rm -r tmp"}, error, failed=True)
    assert shapes(chat)[0][1:] == [("command", "rm -r tmp"), after]
    (parts,) = read(chat)[0].values()
    assert (parts[1].status, parts[1].exit_code, status_of(parts)) == ("unknown", None, "unknown")


def test_output_that_quotes_a_rejection_is_output(chat):
    chat.command("cat log", REJECTED + SAID + "no").command("./check", REJECTED + SAID + "no", 1)
    assert prompts(chat) == [["Sort the list"]]


@pytest.mark.parametrize("detailed", [True, False])
def test_each_answer_is_a_prompt_after_the_result(chat, detailed):
    answers = {"Which store?": "SQLite", 'Call it "db"?': 'no, "store"'}
    chat.ask(answers).reply("Noted.")
    if detailed:
        chat.lines[-2]["toolUseResult"] = {"answers": answers}
    _, call, result, *rest = shapes(chat)[0]
    assert "Which store?" in call[1]
    assert result[0] == "tool_result"
    assert rest == [("prompt", "SQLite"), ("prompt", 'no, "store"'), ("reply", "Noted.")]


@pytest.mark.parametrize("marked", [True, False])
def test_a_plan_is_a_summary_without_its_fixed_words(tmp_path, marked):
    plan = "# Plan: Cache the tides\n\n" + "- Use a dict.\n" * 2000 + "Done."
    assert shapes(Transcript(tmp_path).plan(plan, marked)) == [[("summary", plan)]]


def test_a_person_may_paste_a_plan_or_comment_on_one(chat):
    chat.prompt("Implement the following plan:\n\n# Mine").plan("# Theirs")
    chat.lines[-1]["message"]["content"] += "\n\nUser feedback on this plan: skip the docs"
    assert prompts(chat)[1:] == [["Implement the following plan:\n\n# Mine"], ["skip the docs"]]


def test_what_the_tool_says_in_a_persons_place_is_no_prompt(chat):
    chat.notify("make is done").user("Stop hook feedback:\nrun the linter")
    chat.user('<teammate-message teammate_id="a">\nTake the parser.\n</teammate-message>')
    assert shapes(chat)[1:] == [
        [("summary", "make is done")],
        [("summary", "Stop hook feedback:\nrun the linter")],
        [("summary", "Take the parser.")],
    ]
