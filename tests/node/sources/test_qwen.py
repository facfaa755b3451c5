import pytest

from support.archiving import archive, archived, found
from support.sources.qwen import USAGE, Writer


@pytest.fixture
def chat(home):
    return Writer(home, "chat-1", "/home/dev/code/orders").prompt("one").reply("first")


def output_tokens(memory):
    archive(memory)
    return memory.history.db.value("SELECT sum(output) FROM usage")


def test_an_old_rewind_without_a_parent_spares_the_earlier_turns(chat, memory):
    chat.prompt("two").reply("second").last = None
    chat.system("rewind", truncatedCount=2).prompt("three").save()
    assert [record.abandoned for record in archived(memory)] == [False, True, False]


def test_telemetry_is_billed_only_where_nothing_else_records_the_call(chat, memory):
    chat.subagent("logged", "look around").reply("seen").save()
    chat.telemetry("chat-1#logged#0").telemetry("chat-1#unlogged#0").telemetry("compress-1").save()
    assert output_tokens(memory) == 2020


def test_reasoning_that_a_provider_counts_apart_is_added(chat, memory):
    chat.add("assistant", {"text": "more"}, usageMetadata={**USAGE, "totalTokenCount": 113}).save()
    assert output_tokens(memory) == 10 + 13


def test_only_typed_text_is_a_prompt(chat, memory):
    chat.add("user", {"text": "and hurry"}, subtype="mid_turn_user_message")
    chat.add("user", {"text": "the yak is shaved"}, subtype="notification", provenance="system")
    chat.add("user", {"text": "Review this diff"}, systemPayload={"displayText": "/review"}).save()
    prompts = [[p.text for p in r.parts if p.kind == "prompt"] for r in archived(memory)]
    assert prompts == [["one", "and hurry"], [], ["/review"]]
    assert found(memory, "yak")


def test_a_title_given_later_reaches_the_session(chat, memory):
    chat.prompt("two").save()
    archive(memory)
    chat.system("custom_title", customTitle="Counting").save()
    assert archived(memory)[0].session_title == "Counting"
