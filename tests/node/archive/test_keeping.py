"""The archive is often the only copy, and a ref names the same record for good."""

import shutil
from datetime import timedelta

import pytest

from memspace.node.archive.changes import counters
from support.claude import START, Transcript
from support.codex import Rollout, id_at

LATER = START + timedelta(days=1)


def titles(memory):
    memory.sync()
    return {record.ref: record.title for record in memory.export()}


def texts(memory):
    memory.sync()
    return [[part.text for part in record.parts] for record in memory.export()]


def tokens_billed(memory):
    return memory.history.db.value("SELECT sum(output) FROM usage")


def test_a_deleted_session_is_still_found_and_read_after_a_rebuild(memory, home):
    Transcript(home).prompt("zebra").reply("stripes").save()
    memory.sync()
    shutil.rmtree(home / ".claude")
    shutil.rmtree(memory.home.path / "index")
    memory.sync()
    (hit,) = memory.search("zebra").hits
    assert memory.show(hit.ref.at(1)).records[0].parts[1].text == "stripes"


def test_an_overwritten_file_adds_to_its_session_and_old_refs_hold(memory, home):
    session = Transcript(home)
    for number in range(40):
        session.prompt(f"turn {number}").reply("done")
    session.save()
    before = titles(memory)
    Transcript(home, start=LATER).prompt("fresh start").save()
    assert titles(memory) == before | {next(iter(before)).at(41): "fresh start"}
    assert len(before) == 40


def test_a_turn_that_its_file_lost_half_of_stays_whole(memory, home):
    session = Transcript(home).prompt("build it").command("make", "no rule", 2).reply("sorry")
    session.save()
    whole = texts(memory)
    del session.lines[2:]
    session.save()
    assert texts(memory) == whole
    assert next(memory.export()).status == "failure"
    session.reply("again").save()
    assert texts(memory) == [[*whole[0], "again"]]


def test_an_older_copy_of_a_file_in_another_folder_takes_nothing_away(memory, home):
    session = Transcript(home).prompt("build it")
    older = session.save().read_bytes()
    session.command("make", "no rule", 2).save()
    memory.sync()
    before = list(memory.export())
    backup = home / ".claude/projects/restored" / session.path.name
    backup.parent.mkdir()
    backup.write_bytes(older)
    memory.sync()
    assert list(memory.export()) == before


def test_an_open_turn_grows_under_its_ref_and_takes_the_next_change_number(memory, home):
    session = Transcript(home).prompt("run it")
    call = session.call("Bash", {"command": "pytest"})
    session.save()
    before, sequence = titles(memory), counters(memory.history.db).sequence
    session.result(call, "Exit code 1\nzebra failed", failed=True).save()
    assert titles(memory) == before
    assert counters(memory.history.db).sequence == sequence + 1
    assert [hit.status for hit in memory.search("zebra run").hits] == ["failure"]


def claude_family(home):
    parent = Transcript(home, "parent").prompt("zebra").reply("a").prompt("second").reply("b")
    return parent, *(parent.fork(name).prompt(name).reply("c") for name in ("left", "right"))


def codex_family(home):
    parent = Rollout(home, "parent", "/w/api").prompt("zebra").reply("a", output=5)
    parent.prompt("second").reply("b", output=5)
    forks = (parent.fork(name).prompt(name).reply("c", output=5) for name in ("left", "right"))
    return parent, *forks


@pytest.mark.parametrize("family", [claude_family, codex_family])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)], ids=str)
def test_a_copied_turn_is_stored_found_and_billed_once_in_any_order(memory, home, family, order):
    sessions, seen = family(home), {}
    for place in order:
        sessions[place].save()
        seen |= titles(memory)
    assert {record.title: record.session_id for record in memory.export()} == {
        "zebra": "parent",
        "second": "parent",
        "left": "left",
        "right": "right",
    }
    assert [hit.session_id for hit in memory.search("zebra").hits] == ["parent"]
    assert tokens_billed(memory) == 4 * 5
    assert {ref: memory.show(ref).records[0].title for ref in seen} == seen


def test_a_turn_that_moves_to_its_original_session_keeps_its_old_ref(memory, home):
    parent = Transcript(home, "parent").prompt("hello").reply("hi").prompt("zebra")
    fork = parent.fork("fork")
    fork.prompt("own").reply("done").title("okapi plans").save()
    old_ref = next(ref for ref, title in titles(memory).items() if title == "zebra")
    assert memory.show(old_ref).session.session_id == "fork"  # nothing marks it as a copy
    parent.reply("stripes").save()
    memory.sync()
    assert [hit.session_id for hit in memory.search("zebra").hits] == ["parent"]
    assert memory.show(old_ref).records[0].title == "zebra"
    assert [hit.session_id for hit in memory.search("okapi").hits] == ["fork"]


def test_unrelated_sessions_that_say_the_same_stay_apart(memory, home):
    for name in ("one", "two"):
        Transcript(home, name).prompt("run the tests").reply("ok").save()
        Rollout(home, name, "/w/api").prompt("run the tests").reply("ok").save()
    memory.sync()
    assert len({hit.ref for hit in memory.search("run the tests").hits}) == 4


def test_running_totals_are_not_added_up(memory, home):
    rollout = Rollout(home, "s", "/w/api").prompt("count")
    for total, last in ((500, 500), (500, 500), (500, 500), (800, 300)):
        info = {"total_token_usage": {"output_tokens": total}}
        rollout.event("token_count", info=info | {"last_token_usage": {"output_tokens": last}})
        rollout.save()
        memory.sync()
    assert tokens_billed(memory) == 800


@pytest.mark.parametrize("start", [Transcript, lambda home: Rollout(home, "s", "/w/api")])
def test_a_rewound_turn_stays_marked_and_ranks_lower(memory, home, start):
    session = start(home).prompt("hello").reply("hi").prompt("zebra one").reply("ok")
    session.save()
    before = titles(memory)
    session.rewind().prompt("zebra two").reply("ok").save()
    assert titles(memory).items() > before.items()
    kept, undone = memory.search("zebra").hits
    assert (kept.title, kept.abandoned) == ("zebra two", False)
    assert (undone.title, undone.abandoned) == ("zebra one", True)
    assert undone.score < kept.score


def test_a_subagent_is_a_session_that_names_its_parent(memory, home):
    parent = Transcript(home).prompt("look around")
    parent.subagent("a1", "list the files").command("ls", "zebra.py").save()
    parent.save()
    memory.sync()
    by_parent = {session.parent: session for session in memory.sessions().sessions}
    child = by_parent[by_parent[None].ref.session]
    assert memory.search("zebra").hits[0].ref.at() == child.ref


def test_a_stale_copy_with_the_same_times_takes_neither_text_nor_tokens(memory, home):
    session = Transcript(home).prompt("one").reply("first").reply("second")
    for line in session.lines:
        line["timestamp"] = session.lines[0]["timestamp"]
    session.save()
    before = texts(memory), tokens_billed(memory)
    session.path = home / ".claude/projects/-old" / session.path.name
    session.lines.pop()
    session.lines[-1]["message"]["usage"]["output_tokens"] = 1
    session.save()
    assert (texts(memory), tokens_billed(memory)) == before


def test_a_stale_parent_takes_nothing_from_its_forks_copy(memory, home):
    parent = Transcript(home, "parent").prompt("one").reply("first").reply("second")
    parent.fork("fork").save()
    before = texts(memory)
    parent.lines.pop()
    parent.save()
    assert texts(memory) == before == [["one", "first", "second"]]


@pytest.mark.parametrize("fork", ["a", "z"])
def test_a_forks_answer_to_an_unanswered_prompt_is_kept_and_billed(memory, home, fork):
    parent = Transcript(home, "parent").prompt("one").reply("first").prompt("two")
    parent.save()
    parent.fork(fork).reply("second").save()
    assert sorted(texts(memory)) == [["one", "first"], ["two", "second"]]
    assert memory.history.db.value("SELECT count(*) FROM usage") == 2


def test_an_output_outlives_its_side_file(memory, home):
    whole, session = "a long line\n" * 500, Transcript(home).prompt("one")
    session.command("make", "<persisted-output>\nFull output saved to: /x/out.txt\n")
    session.lines[-1]["toolUseResult"] = {
        "stdout": whole[:2000],
        "persistedOutputPath": "/x/out.txt",
    }
    side = session.save().with_suffix("") / "tool-results/out.txt"
    side.parent.mkdir(parents=True)
    side.write_text(whole)
    before = texts(memory)
    side.unlink()
    memory.sync(reparse=True)
    assert texts(memory) == before and len(before[0][-1]) > 5000


def test_a_rewind_whose_file_was_caught_half_written_still_counts(memory, home):
    first = Rollout(home, id_at(START), "/w").prompt("one").prompt("two")
    second = first.rewind_into_new_file().prompt("three")
    first.save()
    second.save()
    whole = second.path.read_bytes()
    second.path.write_bytes(whole[:100])
    memory.sync()
    second.path.write_bytes(whole)
    memory.sync()
    assert [record.title for record in memory.export() if record.abandoned] == ["two"]
