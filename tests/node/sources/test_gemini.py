import json

import pytest

from memspace.node.sync.importing import job_for
from support.archiving import archive, archived
from support.sources.gemini import Writer

CWD = "/home/dev/code/billing api"


@pytest.fixture
def chat(home):
    return Writer(home, "chat-1", CWD).prompt("one").reply("first")


def told(memory):
    return [(part.kind, part.text) for record in archived(memory) for part in record.parts]


def states(memory):
    return [(record.title, record.abandoned) for record in archived(memory)]


def save_as_document(chat, indent=2):
    """As older versions did: the last state of each message, in a folder named by a hash."""
    messages = list({line["id"]: line for line in chat.lines if "id" in line}.values())
    path = chat.project.with_name(chat.header["projectHash"]) / "chats/session-1.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**chat.header, "messages": messages}, indent=indent))
    return path


def test_a_message_written_three_times_is_stored_and_billed_once(chat, memory):
    chat.command("make", "Exit Code: 9\nbuilt", 0).save()
    assert told(memory)[2:] == [("command", "make"), ("output", "Exit Code: 9\nbuilt")]
    assert archived(memory)[0].parts[2].exit_code == 0
    usage = memory.history.db.row("SELECT sum(input), sum(output), sum(cache_read) FROM usage")
    assert usage == (120, 20, 80)


@pytest.mark.parametrize("stepwise", [False, True])
def test_rewinding_to_a_compressions_copy_undoes_the_original(chat, memory, stepwise):
    chat.prompt("two").reply("second").prompt("three").reply("third").save()
    if stepwise:
        archive(memory)
    chat.compact("so far", kept=2).rewind().rewind().prompt("four").save()
    assert states(memory) == [("one", False), ("two", True), ("three", True), ("four", False)]
    assert ("reply", "a copied reply") not in told(memory)


def test_a_compression_that_never_ended_costs_no_later_turn(chat, memory):
    chat.compact("so far").lines.pop()
    chat.prompt("two").save()
    assert states(memory) == [("one", False), ("two", False)]


def test_replacing_all_messages_adds_only_the_new_ones(chat, memory):
    chat.save()
    archive(memory)
    written = len(chat.lines)
    chat.prompt("two").reply("second")
    chat.lines[written:] = [{"$set": {"messages": [m for m in chat.lines if "id" in m]}}]
    chat.save()
    assert [text for _, text in told(memory)] == ["one", "first", "two", "second"]


def test_only_typed_text_is_a_prompt(chat, memory):
    chat.prompt("Please continue.").prompt("Review this diff", displayContent="/review")
    texts = ("explain @a.py", "\n--- Content from referenced files ---", "print(1)")
    chat.add("user", [{"text": text} for text in texts])
    chat.prompt(
        "I ran the following shell command:\n```sh\nls x\n```\n\n"
        "This produced the following result:\n```\nCommand exited with code 2.\nno x\n```"
    ).save()
    prompts = [text for kind, text in told(memory) if kind == "prompt"]
    assert prompts == ["one", "/review", "explain @a.py"]
    command, output = archived(memory)[-1].parts
    assert (command.text, command.exit_code, output.text) == ("ls x", 2, "no x")


@pytest.mark.parametrize("cwd", [CWD, "C:\\Users\\dev\\api"])
def test_an_old_documents_directory_is_found_by_its_hash(home, memory, cwd):
    chat = Writer(home, "chat-1", cwd).prompt("one").edit(f"{cwd}/app/db.py", "a", "b")
    save_as_document(chat)
    assert archived(memory)[0].cwd == cwd


def test_a_turn_cut_from_a_document_is_abandoned_even_across_a_torn_write(chat, memory):
    kept = list(chat.lines)
    path = save_as_document(chat.prompt("two"))
    archive(memory)
    path.write_text(path.read_text()[:200])
    assert states(memory) == [("one", False), ("two", False)]
    chat.lines = kept
    save_as_document(chat.prompt("three"))
    assert states(memory) == [("one", False), ("two", True), ("three", False)]


def test_a_document_resumed_as_lines_is_one_session(chat, memory):
    save_as_document(chat)
    chat.prompt("two").save()
    assert [(r.session_id, r.title) for r in archived(memory)] == [
        ("chat-1", "one"),
        ("chat-1", "two"),
    ]


def test_a_result_is_kept_whatever_its_status_is_called(chat, memory):
    chat.command("make", "no rule", 2).lines.pop()
    chat.lines[-1]["toolCalls"][0]["status"] = "finished"
    chat.save()
    assert told(memory)[-1] == ("output", "no rule") and archived(memory)[0].status == "failure"


def test_a_document_with_sorted_keys_is_recognised(chat):
    path = save_as_document(chat)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert job_for(path).entry.name == "gemini"
