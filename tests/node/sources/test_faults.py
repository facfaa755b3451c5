"""What one wrong value may cost, between a tool's file and the archive."""

import random
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from memspace.node.archive.preparing import PreparedTurn
from memspace.node.archive.writer import Writer
from memspace.node.sources.events import ModelCall, Rewound, Session, Skipped, Turn
from memspace.node.sources.source import Source, SourceFile
from memspace.node.sync.importing import job_for
from memspace.node.sync.plan import Job, plan
from memspace.node.sync.reading import FileReader
from memspace.node.sync.storing import Storer
from memspace.origin.record import Part
from support.archiving import archive, archived
from support.codex import START, id_at
from support.mutations import mutate
from support.sources import WRITERS

FIRST, SECOND = id_at(START), id_at(START + timedelta(minutes=1))
CASES = 25


def read(memory, job):
    return list(FileReader(memory.history.exclusions(), memory.history.redactor).read(job))


def store(memory, job, outcomes):
    db = memory.history.db
    with memory.history.writing(0):
        list(Storer(db, Writer(memory.history)).batches([(job, outcomes)]))


@pytest.mark.parametrize("source", WRITERS)
def test_a_wrong_value_costs_neither_the_file_nor_the_sync(source, home, memory):
    rng = random.Random(source)
    writer = WRITERS[source](home, FIRST, "/w/api").prompt("one").reply("ok")
    writer.command("make", "out", 2).edit("/w/api/a.py", "old", "new")
    writer.prompt("two").reply("ok").prompt("three").reply("ok").save()
    whole, job = writer.path.read_bytes(), job_for(writer.path)
    archive(memory)
    for _ in range(CASES):
        writer.path.write_bytes(whole)
        change = mutate(writer.path, rng)
        outcomes = read(memory, job)
        assert not any(o.reason.startswith("file") for o in outcomes if type(o) is Skipped), change
        if writer.path.suffix in (".jsonl", ".zst", ".zstd"):
            assert sum(type(outcome) is PreparedTurn for outcome in outcomes) >= 2, change
        store(memory, job, outcomes)
    parts = [part for record in memory.export(raw=True) for part in record.parts]
    assert parts and not any("damaged in the archive" in part.text for part in parts)


def turn(**fields):
    return Turn(**{"session_id": "s", "key": "bad", "parts": [Part("prompt", "bad")]} | fields)


def test_an_event_that_cannot_be_stored_costs_only_itself(home, memory):
    wrong = [
        *(Session(id=7), Session(id="s", title=["x"]), Rewound(["\ud83d"])),
        *(
            turn(session_id=None),
            turn(branch=5),
            turn(parts=[Part("command", "ls", exit_code="1")]),
        ),
        turn(parts=[Part("shout", "hey")]),
        turn(calls=[ModelCall(id="c", input=2**63)]),
        turn(time=datetime.fromisoformat("2026-05-01T10:00")),
    ]
    source = Source(1, list, lambda *_: iter([*wrong, turn(parts=[Part("prompt", "good")])]))
    entry = SimpleNamespace(name="plugin", load=lambda: source)
    job = Job(entry, SourceFile(str(home)), 0, "", "", None, False)
    outcomes = read(memory, job)
    store(memory, job, outcomes)
    assert sum(type(outcome) is Skipped for outcome in outcomes) == len(wrong)
    assert [record.title for record in memory.export()] == ["good"]


def exclude(memory, folder):
    memory.home.config.parent.mkdir(exist_ok=True)
    memory.home.config.write_text(f"[exclude]\nfolders = ['{folder}']")


def test_an_excluded_session_does_not_make_its_database_be_read_again(home, memory):
    exclude(memory, "/w/secret")
    hidden = WRITERS["zed"](home, FIRST, "/w/secret").prompt("hidden").reply("ok").save()
    kept = WRITERS["zed"](home, SECOND, "/w/api").prompt("one").reply("ok").save()
    archive(memory)
    kept.prompt("two").reply("ok").save()
    hidden.prompt("hidden too").reply("ok").save()
    (job,) = plan(memory.history)
    assert sum(type(outcome) is PreparedTurn for outcome in read(memory, job)) == 1
    assert [record.title for record in archived(memory)] == ["one", "two"]


@pytest.mark.parametrize("source", [s for s in WRITERS if "cwd" not in WRITERS[s].LACKS])
def test_an_excluded_session_stays_out_as_it_grows_until_it_is_let_in(source, home, memory):
    exclude(memory, "/w/secret")
    writer = WRITERS[source](home, FIRST, "/w/secret")
    for word in ("one", "two", "three"):
        writer.prompt(word).reply("ok").save()
        assert not archived(memory) and not memory.history.db.rows("SELECT * FROM sessions")
    exclude(memory, "/w/another")
    assert len(archived(memory)) == 3


@pytest.mark.parametrize("source", ["claude", "gemini", "pi", "qwen"])
def test_a_time_that_is_spelled_anew_makes_no_second_record(source, home, memory):
    writer = WRITERS[source](home, FIRST, "/w/api").prompt("one").reply("ok")
    writer.save()
    archive(memory)
    writer.path.write_text(writer.path.read_text().replace('Z"', '+00:00"'))
    assert len(archived(memory)) == 1


@pytest.mark.parametrize(
    "line", ['{"kind": 0, "v": 7}', '{"kind": 2, "k": ["requests"], "i": 0, "v": "x"}']
)
def test_a_damaged_edit_does_not_empty_a_vscode_chat(line, home, memory):
    writer = WRITERS["vscode"](home, FIRST, "/w/api").prompt("one").reply("ok").save()
    writer.path.write_text(f"{writer.path.read_text()}{line}\n")
    assert [record.title for record in archived(memory)] == ["one"]
