import json
import sqlite3
from contextlib import closing

import pytest

from memspace.node.sync.importing import job_for
from support.archiving import archive, archived, skipped, texts, tokens
from support.sources.opencode import Writer


@pytest.fixture
def writer(home):
    return Writer(home, "ses_9", "/work/orders").prompt("fix it").reply("fixed")


def execute(writer, sql):
    with closing(sqlite3.connect(writer.path)) as db:
        db.executescript(sql)


def test_the_tree_grows_and_its_migration_adds_nothing(writer, memory):
    writer.save_tree()
    assert texts(memory, "reply") == ["fixed"]
    fork = writer.command("make", "no rule", 2).save_tree().fork("ses_8").prompt("or so")
    fork.save_tree()
    from_tree = archived(memory), tokens(memory)
    assert sorted(r.status for r in from_tree[0]) == ["failure", "unknown"]
    writer.save()
    fork.save()
    assert (archived(memory), tokens(memory)) == from_tree


def test_an_export_is_recognised_and_read(writer, tmp_path):
    path = tmp_path / "export.json"
    path.write_text(json.dumps({"info": writer.info, "messages": writer.messages}))
    job = job_for(path)
    assert "fixed" in repr(list(job.entry.load().read(job.file, None)))


@pytest.mark.parametrize(
    ("version", "total", "output"),
    [("1.1.34", None, 20), ("1.19.5", None, 25), ("1.1.34", 132, 25), ("1.19.5", 127, 20)],
)
def test_reasoning_is_counted_once(writer, memory, version, total, output):
    writer.info["version"] = version
    writer.messages[-1]["info"]["tokens"]["total"] = total
    writer.save()
    assert tokens(memory) == (100, output, 7)


def test_a_fork_is_billed_once_even_after_its_original_is_deleted(writer, memory):
    fork = writer.save().fork("ses_8").save()
    archive(memory)
    execute(writer, "DELETE FROM session WHERE id = 'ses_9'")
    fork.compact("so far").prompt("or so").reply("so").save()
    assert sorted(texts(memory, "prompt")) == ["fix it", "or so"]
    assert tokens(memory)[0] == 300 and texts(memory, "summary") == ["so far"]


def test_a_fork_keeps_the_copies_whose_original_was_never_seen(writer, memory):
    writer.fork("ses_8").save()
    assert texts(memory, "prompt") == ["fix it"]


def test_sessions_begun_in_the_same_millisecond_stay_apart(writer, home, memory):
    writer.save()
    Writer(home, "ses_8", "/work/orders").prompt("fix it").reply("fixed").save()
    assert len(archived(memory)) == 2


def test_undo_and_redo_before_the_next_prompt(writer, memory):
    writer.prompt("wrong").reply("oh")
    for revert in ({"messageID": writer.messages[2]["info"]["id"]}, None):
        writer.info["revert"] = revert
        writer.save()
        assert [record.abandoned for record in archived(memory)] == [False, bool(revert)]


def test_only_typed_text_is_a_prompt(writer, memory):
    notice = "The following tool was executed by the user"
    writer.add("user", {"type": "text", "text": notice, "synthetic": True}).command("ls", "", None)
    writer.prompt('"say \\"hi\\" twice"').prompt('"a" or "b"').save()
    assert texts(memory, "prompt") == ["fix it", 'say "hi" twice', '"a" or "b"']
    assert (archived(memory)[1].title, archived(memory)[1].status) == ("ls", "unknown")


def test_a_bad_row_costs_only_itself_and_stays_counted(writer, home, memory):
    writer.prompt("more").reply("lost").save()
    execute(writer, "UPDATE part SET data = '{\"ty' WHERE data LIKE '%lost%'")
    assert texts(memory, "prompt") == ["fix it", "more"]
    Writer(home, "ses_8", "/work/orders").prompt("other").save()
    assert skipped(memory, "opencode") == {"damaged part": 1}


def test_a_reparse_neither_doubles_nor_brings_back_a_deleted_originals_turns(writer, memory):
    writer.prompt("a secret").reply("kept").save().fork("ses_8").prompt("or so").save()
    memory.privacy.forget(str(archived(memory)[1].ref))
    before = archived(memory), tokens(memory)
    execute(writer, "DELETE FROM session WHERE id = 'ses_9'")
    assert (archived(memory, reparse=True), tokens(memory)) == before


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_counts_once_when_its_original_is_in_another_store(order, writer, memory):
    fork = writer.fork("ses_8").prompt("or so")
    for save in (writer.save_tree, fork.save)[::order]:
        save()
        archive(memory)
    records = archived(memory, reparse=True)
    assert {(r.title, r.session_id) for r in records} == {("fix it", "ses_9"), ("or so", "ses_8")}
    assert len(records) == 2 and tokens(memory)[0] == 100
