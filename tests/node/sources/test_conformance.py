"""The same scenarios and laws for every agent, from its files to a real archive."""

import random
import shutil
from datetime import timedelta

import pytest

from memspace.client import Memory
from memspace.node.sources.common.databases import SQLITE_MAGIC
from memspace.node.sync.importing import job_for
from memspace.origin.answer import as_plain_data
from support.archiving import archive, archived, found
from support.codex import START, id_at
from support.sources import WRITERS

CWD = "/home/dev/code/orders"
FIRST, SECOND = id_at(START), id_at(START + timedelta(minutes=1))


def having(method):
    names = [name for name, writer in WRITERS.items() if hasattr(writer, method)]
    return pytest.mark.parametrize("source", names)


def begin(source, home):
    return WRITERS[source](home, FIRST, CWD).prompt("fix the walrus").reply("it is fixed")


def texts(records, kind):
    return sorted(part.text for record in records for part in record.parts if part.kind == kind)


def everything(memory):
    records = as_plain_data(archived(memory))
    return records, memory.history.db.row("SELECT sum(input), sum(output + cache_read) FROM usage")


def skipped(memory, source):
    return sum(sum(s.skipped.values()) for s in memory.status().sources if s.name == source)


def act(writer, rng):
    """One more random step of a session."""
    word = f"wörd{rng.randrange(10**6)}"
    steps = {
        "prompt": lambda: writer.prompt(f"ask {word}").reply(f"say {word}"),
        "command": lambda: writer.command(f"run {word}", f"out {word}", rng.choice([0, 2])),
        "edit": lambda: writer.edit(f"{CWD}/{word}.py", "old", "new"),
        "compact": lambda: writer.compact(f"summary {word}").prompt(word).reply("ok"),
        "unknown_line": lambda: writer.unknown_line(),
    }
    return steps[rng.choice([name for name in steps if hasattr(writer, name)])]()


@having("prompt")
def test_plain_turn(source, home, memory):
    writer = begin(source, home)
    writer.prompt("然后 Zoë 🚫").reply("done").save()
    first, second = archived(memory)
    assert (first.source, first.session_id, first.title) == (source, FIRST, "fix the walrus")
    assert texts([first], "reply") == ["it is fixed"] and texts([second], "prompt") == [
        "然后 Zoë 🚫"
    ]
    assert "cwd" in writer.LACKS or (first.cwd, first.ref.workspace) == (CWD, "orders")
    assert "usage" in writer.LACKS or memory.history.db.value("SELECT sum(output) FROM usage")
    assert found(memory, "walrus")[0].kind == "prompt" and not skipped(memory, source)
    assert job_for(writer.path).entry.name == source


@having("command")
def test_failed_command(source, home, memory):
    writer = begin(source, home).command("make test", "2 gnus failed", 2)
    writer.reply("they fail").save()
    (record,) = archived(memory)
    (command,) = (part for part in record.parts if part.kind == "command")
    assert command.text == "make test"
    assert "failure" in writer.LACKS or command.status == record.status == "failure"
    assert "exit code" in writer.LACKS or command.exit_code == 2
    assert "output" in writer.LACKS or found(memory, "gnus")[0].kind == "output"


@having("edit")
def test_edit(source, home, memory):
    writer = begin(source, home).edit(f"{CWD}/app/db.py", "POOL = 5", "POOL = 50")
    writer.reply("raised").save()
    (edit,) = (part for part in archived(memory)[0].parts if part.kind == "edit")
    assert edit.path == (f"{CWD}/app/db.py" if "cwd" in writer.LACKS else "app/db.py")
    assert "POOL = 50" in edit.text


@having("rewind")
def test_rewind(source, home, memory):
    writer = begin(source, home).prompt("wrong way").reply("going")
    writer.save()
    archive(memory)
    writer.rewind().prompt("right way").reply("gone").save()
    states = {record.title: record.abandoned for record in archived(memory)}
    assert states == {"fix the walrus": False, "wrong way": True, "right way": False}


@having("compact")
def test_compaction(source, home, memory):
    begin(source, home).compact("the story so far").prompt("go on").reply("going").save()
    records = archived(memory)
    assert texts(records, "prompt") == ["fix the walrus", "go on"]
    assert "the story so far" in " ".join(texts(records, "summary"))


@having("fork")
def test_fork(source, home, memory):
    parent = begin(source, home)
    parent.save()
    parent.fork(SECOND).prompt("try another way").reply("trying").save()
    sessions = [(record.title, record.session_id) for record in archived(memory)]
    assert sorted(sessions) == [("fix the walrus", FIRST), ("try another way", SECOND)]


@having("subagent")
def test_subagent(source, home, memory):
    parent = begin(source, home)
    child = parent.subagent(SECOND, "audit the tapirs").reply("no tapir is left")
    parent.save()
    child.save()
    records = archived(memory)
    (answer,) = (r for r in records if "no tapir is left" in texts([r], "reply"))
    assert answer.parent == next(r for r in records if r.session_id == FIRST).ref.session
    assert texts(records, "prompt") == ["fix the walrus"]


@having("unknown_line")
def test_unknown_line(source, home, memory):
    begin(source, home).unknown_line().prompt("still there?").reply("yes").save()
    records = archived(memory)
    assert len(texts(records, "unknown")) == skipped(memory, source) == 1
    assert len(texts(records, "prompt")) == 2


@having("prompt")
def test_syncing_as_it_grows_twice_or_afresh_gives_one_archive(source, home, memory, tmp_path):
    rng = random.Random(f"{source} grows")
    writer = begin(source, home)
    for _ in range(5):
        writer.save()
        archive(memory)
        act(writer, rng)
    writer.save()
    grown = everything(memory)
    again = archive(memory, reparse=True)
    assert (again.added, again.updated) == (0, 0) and everything(memory) == grown
    with Memory(tmp_path / "afresh") as afresh:
        assert everything(afresh) == grown


@having("prompt")
def test_a_file_synced_in_arbitrary_pieces_gives_the_same_archive(source, home, memory, tmp_path):
    rng = random.Random(source)
    writer = begin(source, home)
    for _ in range(6):
        act(writer, rng)
    writer.save()
    whole = writer.path.read_bytes()
    for cut in [*sorted(rng.sample(range(len(whole)), 5)), len(whole)]:
        writer.path.write_bytes(whole[:cut])
        archive(memory)
    with Memory(tmp_path / "whole") as at_once:
        assert everything(memory) == everything(at_once)


@having("prompt")
def test_no_mutation_crashes_a_sync_or_removes_a_record(source, home, memory):
    rng = random.Random(source)
    writer = begin(source, home)
    for _ in range(6):
        act(writer, rng)
    writer.save()
    whole, before = writer.path.read_bytes(), {record.identity for record in archived(memory)}
    scraps = [b"", b"null", b"[]", b"{}", b'"', b"\n", b"\0", b"-1e99", b"\xff", b"\\ud83d"]
    for _ in range(5):
        data = bytearray(whole)
        for _ in range(3):
            place, scrap = rng.randrange(len(data)), rng.choice(scraps)
            fixed_layout = whole.startswith(SQLITE_MAGIC)
            data[place : place + (len(scrap) if fixed_layout else rng.randrange(12))] = scrap
        writer.path.write_bytes(data)
        archive(memory)
    shutil.rmtree(writer.path.parent)
    assert before <= {record.identity for record in archived(memory)}
