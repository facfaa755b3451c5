import pytest

from support.archiving import archive, archived, texts, tokens
from support.sources.copilot import Writer


@pytest.fixture
def writer(home):
    return Writer(home, "one", "/work/orders").prompt("fix it")


def leave(writer, total):
    return writer.add("session.shutdown", modelMetrics={"gpt-5": {"usage": {"inputTokens": total}}})


def test_totals_at_an_exit_do_not_add_to_usage_records(writer, memory):
    leave(writer.reply("fixed"), 107).save()
    assert tokens(memory) == (100, 20, 7)


def test_running_totals_count_once_where_there_is_nothing_else(writer, memory):
    for total in (500, 500, 500, 800):
        leave(writer.prompt("go on"), total).save()
        assert tokens(memory)[0] == total


def test_work_that_ends_after_the_next_prompt_joins_its_own_turn(writer, memory):
    child = writer.subagent("two", "audit")
    call_id = writer.call("bash", {"command": "make"})
    writer.prompt("meanwhile").save()
    archive(memory)
    child.reply("audited").save()
    assert [r.title for r in archived(memory) if r.parts[-1].text == "audited"] == ["audit"]
    writer.result(call_id, "no rule\n<exited with exit code 2>").save()
    assert [r.title for r in archived(memory) if r.status == "failure"] == ["fix it → make"]
    assert texts(memory, "output") == ["no rule"]


def test_a_typed_command_is_a_turn_and_injected_text_is_not(writer, memory):
    writer.add("user.message", content="How to write PDFs", source="skill-pdf")
    writer.add(
        "tool.user_requested", toolCallId="c", toolName="local_shell", arguments={"command": "ls x"}
    )
    writer.add("tool.execution_complete", toolCallId="c", success=False, error={"message": "no x"})
    writer.save()
    assert [(r.title, r.status) for r in archived(memory)][1:] == [("ls x", "failure")]
    assert texts(memory, "prompt") == ["fix it"] and texts(memory, "output") == ["no x"]


def test_a_name_that_the_person_gave_is_the_title(writer, memory):
    writer.save()
    archive(memory)
    writer.path.with_name("workspace.yaml").write_text("name: 'Pool: size'\nuser_named: true\n")
    assert archived(memory)[0].session_title == "Pool: size"
