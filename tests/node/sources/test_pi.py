import pytest

from support.archiving import archive, archived
from support.sources.pi import Writer


@pytest.fixture
def chat(home):
    return Writer(home, "m-chat", "/home/dev/code/orders").prompt("one").reply("first")


def test_returning_to_a_dead_branch_revives_it(chat, memory):
    left = chat.prompt("two").reply("second").last
    chat.rewind().prompt("three").reply("third").save()
    assert [record.abandoned for record in archived(memory)] == [False, True, False]
    chat.last = left
    chat.prompt("four").save()
    assert [record.abandoned for record in archived(memory)] == [False, False, True, False]


@pytest.mark.parametrize("fork_id", ["a-read-first", "z-read-last"])
def test_a_fork_neither_changes_nor_undoes_nor_bills_its_parents_turns(chat, memory, fork_id):
    chat.prompt("two").reply("second").save()
    fork = chat.fork(fork_id).save()
    archive(memory)
    fork.compact("so far").last = chat.before_prompts[-1]
    fork.prompt("three").save()
    assert {r.title: (r.session_id, r.abandoned) for r in archived(memory)} == {
        "one": ("m-chat", False),
        "two": ("m-chat", False),
        "so far": (fork_id, True),
        "three": (fork_id, False),
    }
    assert memory.history.db.value("SELECT sum(output) FROM usage") == 20


def test_the_first_format_has_no_ids(chat, memory):
    chat.message("user", content="two").reply("second")
    for line in chat.lines[1:]:
        del line["id"], line["parentId"]
    chat.save()
    assert [(r.title, r.abandoned) for r in archived(memory)] == [("one", False), ("two", False)]


def test_a_skill_is_context_and_a_typed_command_is_a_turn(chat, memory):
    chat.prompt('<skill name="tidy" location="/s/SKILL.md">\nBe tidy.\n</skill>\n\nthe attic')
    chat.message("bashExecution", command="ls x", output="no x", exitCode=2).save()
    _, skill, command = archived(memory)
    assert [(part.kind, part.text[:9]) for part in skill.parts] == [
        ("prompt", "the attic"),
        ("context", "<skill na"),
    ]
    assert (command.title, command.status, command.parts[0].exit_code) == ("ls x", "failure", 2)
