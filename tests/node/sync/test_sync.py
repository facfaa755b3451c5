import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from memspace.client import Memory
from memspace.node.sources.kit import json_lines
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER
from memspace.node.sync import reading, stages, workers
from support.claude import Transcript
from support.codex import Rollout
from support.fake_secrets import github_token, random_text

KILLED_MID_BATCH = """
import os, signal
from memspace.client import Memory
from memspace.node.archive.writer import Writer
from memspace.node.sync import storing

def store_and_die(writer, *arguments, store=Writer.store):
    store(writer, *arguments)
    if writer.added == 14:
        os.kill(os.getpid(), signal.SIGKILL)

storing._BATCH_BYTES, Writer.store = 3000, store_and_die
Memory().sync()
"""


@pytest.fixture
def history(home):
    for number in range(4):
        claude = Transcript(home, f"s{number}", f"/w/p{number % 2}")
        codex = Rollout(home, f"s{number}", f"/w/p{number % 2}")
        for session in (claude, codex):
            for turn in range(3):
                session.prompt(f"zebra {number} {turn}").command("env", github_token(turn), turn)
                session.reply("done")
            session.fork(f"fork{number}").prompt("zebra again").reply("ok").save()
            session.rewind().prompt("zebra instead").save()


def contents(memory):
    usage = memory.history.db.rows("SELECT * FROM usage")
    hits = sorted((str(hit.ref), hit.snippet) for hit in memory.search("zebra", limit=99).hits)
    return list(memory.export(raw=True)), list(memory.export()), usage, hits


@pytest.fixture
def unbroken(history, tmp_path):
    with Memory(tmp_path / "unbroken") as memory:
        assert memory.sync().added == 40
        return contents(memory)


@pytest.fixture
def bytes_parsed(monkeypatch):
    sizes = []

    def counted(file, sized_lines=json_lines.sized_lines):
        for line, size in sized_lines(file):
            sizes.append(size)
            yield line, size

    monkeypatch.setattr(json_lines, "sized_lines", counted)
    return sizes


def test_unchanged_files_are_not_read_again(memory, history, bytes_parsed):
    steps = []
    assert memory.sync(lambda done, total: steps.append((done, total))).files == 16
    assert steps[-1] == (sum(bytes_parsed),) * 2
    bytes_parsed.clear()
    assert (memory.sync().files, bytes_parsed) == (0, [])


@pytest.mark.parametrize("start", [Transcript, lambda home: Rollout(home, "s", "/w/api")])
def test_an_append_costs_only_the_open_turn(memory, home, bytes_parsed, start):
    session = start(home)
    for number in range(100):
        session.prompt(f"turn {number}").reply("words " * 200)
    session.save()
    memory.sync()
    bytes_parsed.clear()
    session.prompt("zebra").save()
    report = memory.sync()
    assert (report.added, report.updated) == (1, 0)
    assert 0 < sum(bytes_parsed) < session.path.stat().st_size / 30


def test_a_huge_file_is_never_held_whole_and_its_images_are_left_out(memory, home):
    image = {"type": "image", "source": {"type": "base64", "data": random_text(1000) * 400}}
    session = Transcript(home).prompt("warm up").reply("ok")
    session.save()
    memory.sync()
    for number in range(40):
        session.prompt(f"look {number}").tool("Read", {"file_path": "a.png"}, [image])
    size = session.save().stat().st_size
    tracemalloc.start()
    try:
        memory.sync()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 4
    assert [record.parts[-1].text for record in memory.export()][1:] == [IMAGE_MARKER] * 40


def test_a_sync_killed_midway_needs_no_clean_up(memory, unbroken):
    killed = subprocess.run([sys.executable, "-c", KILLED_MID_BATCH], timeout=60)
    assert killed.returncode == -signal.SIGKILL
    assert 0 < len(memory.search("zebra", limit=99).hits) < 14
    memory.sync()
    assert contents(memory) == unbroken


@pytest.mark.parametrize("workers_live", [True, False])
def test_workers_give_the_same_archive_even_if_they_die(
    memory, unbroken, monkeypatch, workers_live
):
    monkeypatch.setattr(stages, "_PARALLEL_BYTES", 0)
    monkeypatch.setattr(workers, "_BUNDLE_BYTES", 20_000)
    monkeypatch.setattr(workers, "_MOST_WORKERS", 2)
    if workers_live:
        monkeypatch.delattr(reading.FileReader, "read")  # so this process can read nothing
    else:
        monkeypatch.setattr(sys, "executable", "false")
    memory.sync()
    assert contents(memory) == unbroken


def test_syncs_at_the_same_time_take_turns(memory, unbroken):
    with Memory() as other, ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(Memory.sync, [memory, other]))
    assert sorted(report.added for report in reports) == [0, 40]
    assert contents(memory) == unbroken


def test_each_tools_own_override_is_honoured(memory, home, tmp_path, monkeypatch):
    Transcript(home).prompt("ignored").save()
    Transcript(tmp_path).prompt("claude").save()
    Rollout(tmp_path, "s", "/w/api").prompt("codex").save()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / ".codex"))
    memory.sync()
    assert {record.title for record in memory.export()} == {"claude", "codex"}
