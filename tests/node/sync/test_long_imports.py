import itertools
import os
import random
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from memspace.client import Memory, publishing
from memspace.client.cli import options
from memspace.node.archive import backfill
from memspace.node.archive import commands as settling
from memspace.node.archive.writer import Writer
from memspace.node.index.index import Index
from memspace.node.service.daemon import serving
from memspace.node.sources.common import chats
from memspace.node.sources.kit import json_lines
from memspace.node.sources.shells import tables, text_files
from memspace.node.sources.shells.formats import ZSH
from memspace.node.sync import stages, storing
from memspace.node.system.address import Address
from memspace.origin.errors import MemspaceError
from support.claude import Transcript
from support.cli import run
from support.codex import Rollout
from support.fake_secrets import github_token, random_text
from support.nodes import Network, pair
from support.shell_histories import FORMATS, TEXT_FORMATS, History, commands
from support.sources import hermes

FIRST = datetime(2025, 1, 1, 9, 30, tzinfo=UTC)


class Killed(BaseException):
    pass


@pytest.fixture
def staged(monkeypatch):
    monkeypatch.setattr(stages, "_STAGED_BYTES", 0)


@pytest.fixture
def months(home):
    """The files' own times say nothing, as in a copied home folder."""
    for month in (3, 0, 5, 1, 4, 2):
        start = FIRST + timedelta(days=30 * month)
        Transcript(home, f"s{month}", start=start).prompt(f"zebra {month}").reply("ok").save()


@pytest.fixture
def stored(monkeypatch):
    """The turns that reach the archive. The sync dies at the count in `stored.dies_at`."""

    class Stored(list):
        dies_at = None

    def store(writer, source, turn, *rest, store=Writer.store):
        turns.append(turn)
        if len(turns) == turns.dies_at:
            raise Killed
        return store(writer, source, turn, *rest)

    turns = Stored()
    monkeypatch.setattr(Writer, "store", store)
    monkeypatch.setattr(storing, "_BATCH_BYTES", 1)
    return turns


def sessions_found(memory):
    return sorted(hit.session_id for hit in memory.search("zebra").hits)


def note_of(memory):
    return memory.search("zebra").devices[0].note


def test_the_newest_history_is_found_first_and_searches_say_how_far_back(memory, months, staged):
    assert not memory.context.sync_newest()
    assert sessions_found(memory) == ["s5"]
    since = (FIRST + timedelta(days=120, minutes=30)).astimezone()
    assert f"reaches back to {since:%Y-%m-%d %H:%M}" in note_of(memory)
    memory.sync()
    assert len(sessions_found(memory)) == 6 and note_of(memory) is None


def test_sessions_and_usage_say_that_the_import_is_unfinished(memory, months, staged):
    def notes():
        return {answer.devices[0].note for answer in (memory.sessions(), memory.usage())}

    memory.context.sync_newest()
    assert notes() == {note_of(memory)} != {None}
    memory.sync()
    assert notes() == {None}


def test_no_hits_in_part_of_the_history_is_not_put_down_to_the_words(memory, months, staged):
    memory.context.sync_newest()
    assert run("search", "numbat", "--no-sync").out.startswith("No hits so far. Try again")
    assert run("search", "numbat").out.startswith("No hits. Try other words")


@pytest.fixture
def importing(memory, home, months, staged):
    """Another process has stored the newest history, and holds the lock for a moment more."""
    old = Transcript(home, "old", cwd=str(home / "diary"), start=FIRST - timedelta(days=30))
    old.prompt(f"zebra {github_token()}").reply("ok").save()
    memory.context.sync_newest()
    assert "diary" not in [workspace.name for workspace in memory.history.workspaces()]
    with memory.history.writing(0) as lock:
        yield lock


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("origin private diary", "diary is private"),
        ("origin rename diary journal", "diary is now journal"),
        ("forget diary --yes", "Erased 1 record"),
        ("secrets", "github"),
        ("export", "zebra 0"),
        ("backup saved", "Saved 7 records"),
    ],
)
def test_what_needs_the_whole_history_waits_for_the_import(
    importing, command, said, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(options, "say", lambda text: "Waiting" in text and importing.close())
    assert said in run(*command.split()).out


def test_an_export_from_python_finishes_the_import(importing, memory):
    importing.close()
    assert "diary" in {record.ref.workspace for record in memory.export()}


def test_a_workspace_that_is_there_is_made_private_without_waiting(importing, memory):
    name = memory.search("zebra").hits[0].ref.workspace
    assert f"{name} is private" in run("origin", "private", name).out


def test_another_process_searches_meanwhile_and_builds_nothing(memory, months, staged, monkeypatch):
    monkeypatch.delattr(Index, "snapshot_in_memory")
    seen = []
    with Memory() as other:

        def search(*_):
            other.freshen()
            seen.append(sessions_found(other))
            assert "first sync" in note_of(other)

        memory.sync(search)
    assert seen[:2] == [[], ["s5"]] and len(seen[-1]) > 2
    assert all(found == [f"s{n}" for n in range(6 - len(found), 6)] for found in seen)


@pytest.fixture
def repeated(home, months, staged):
    """A value in the newest history that only the oldest shows to be a secret."""
    value = random_text(20)
    new = Transcript(home, "new", start=FIRST + timedelta(days=151))
    new.prompt(f"quagga {value}").command(f"login {value}", "error: denied", exit_code=1).save()
    old = Transcript(home, "old", start=FIRST - timedelta(days=9))
    old.prompt(f"DB_PASSWORD={value}").save()
    return value


def test_an_agent_gets_no_text_until_every_secret_is_known(memory, repeated):
    memory.context.sync_newest()
    ref = memory.search("quagga").hits[0].ref
    with Memory(agent=True) as agent:
        for answer in (agent.search("quagga"), agent.search(repeated), agent.sessions()):
            assert "try again" in answer.devices[0].note and repeated not in str(answer)
        assert repeated not in agent.recall("quagga", all_projects=True).text()
        with pytest.raises(MemspaceError, match="first sync has not finished"):
            agent.show(ref)
        with pytest.raises(MemspaceError, match="first sync has not finished"):
            agent.lessons.fix()
        assert agent.status().records and agent.origins().origins
        memory.sync()
        assert "[REDACTED:repeated-secret]" in agent.search("quagga").hits[0].title


def test_a_peer_gets_no_text_until_every_secret_is_known(tmp_path, staged):
    value = random_text(20)
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        desk.transcript("api", "new", start=FIRST).prompt(f"quagga {value}").save()
        old = desk.transcript("api", "old", start=FIRST - timedelta(days=90))
        old.prompt(f"DB_PASSWORD={value}").save()
        with desk.here():
            assert not desk.memory.context.sync_newest()
        laptop.serve()
        pair(laptop, desk)
        node = network.enter_context(serving(desk.home, Address("127.0.0.1", 0), discovery=False))
        laptop.devices.add_address("desk", str(node.address))
        desk.devices.share_all("laptop", copy=True)
        for answer in (laptop.memory.pull(), laptop.memory.search("quagga")):
            assert "first sync has not finished" in answer.devices[-1].note
        assert not answer.hits
        desk.sync()
        assert laptop.memory.pull().devices[0].received == 2
        assert value not in str(laptop.memory.search("quagga").hits[0])


def test_publishing_waits_until_every_secret_is_known(memory, repeated):
    memory.context.sync_newest()
    ref = memory.search("quagga").hits[0].ref
    assert repeated not in publishing.draft(memory, [str(ref.at())]).text


def test_a_secret_in_older_history_leaves_the_index_with_its_stage(memory, home, months, staged):
    value = random_text(20)
    Transcript(home, "new", start=FIRST + timedelta(days=151)).prompt(f"try {value}").save()
    old = Transcript(home, "old", start=FIRST + timedelta(days=121))
    old.prompt(f"DB_PASSWORD={value}").save()
    memory.context.sync_newest()
    assert memory.search(value).hits
    memory.context.sync_newest()
    assert backfill.complete_since(memory.history.db) and not memory.search(value).hits
    searcher = memory.history.index.last_commit().searcher
    assert not searcher.terms_with_prefix("prompt", value.lower()[:12])


@pytest.mark.parametrize("seed", range(3))
def test_the_archive_does_not_depend_on_the_order(memory, home, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for number in range(6):
        start, cwd = FIRST + timedelta(days=rng.randrange(300)), f"/w/{number % 3}/api"
        claude = Transcript(home, f"s{number}", cwd, start)
        codex = Rollout(home, f"t{number}", cwd, start=start)
        for session in (claude, codex):
            session.prompt("one").command("ls /w/1/api", "a").reply("ok")
            if number % 2:
                session.compact("so far")
            session.prompt("two").reply("ok").save()
            fork = session.fork(f"{rng.choice('az')}{number}").prompt("three").reply("ok")
            if session is claude:
                fork.lines[-1]["timestamp"] = f"2025-12-0{number + 1}T00:00:00.000Z"
                for line in fork.lines if number > 2 else ():  # an unmarked copy
                    line.pop("requestSessionId", None)
                    line.pop("session_id", None)
            fork.save()
    History(home, "zsh timed").run("make", "ls")
    History(home, "atuin timed").run("make")
    for path in sorted(home.rglob("*.db")):
        os.utime(path, (FIRST.timestamp(),) * 2)
    memory.sync()
    monkeypatch.setattr(stages, "_STAGED_BYTES", 0)
    with Memory(tmp_path / "staged") as other:
        other.history.db.run("UPDATE counters SET salt = ?", salt_of(memory))
        assert not other.context.sync_newest()
        other.sync()
        assert list(other.export()) == list(memory.export())
        assert other.usage().total == memory.usage().total


def salt_of(memory):
    return memory.history.db.row("SELECT salt FROM counters")


def test_setup_hands_the_older_history_to_another_process(memory, months, staged):
    result = run("setup", "--yes", "--skip", "service", "--skip", "shells", "--skip", "agents")
    assert "in the background" in result.out and "$ memspace search zebra" in result.out
    give_up = time.monotonic() + 60
    while backfill.complete_since(memory.history.db) and time.monotonic() < give_up:
        time.sleep(0.05)
    with memory.history.writing(60):
        assert len(sessions_found(memory)) == 6


@pytest.mark.parametrize("by_name", [False, True])
def test_a_killed_import_of_a_transcript_goes_on(memory, home, stored, monkeypatch, by_name):
    monkeypatch.setattr(json_lines, "_BOOKMARK_BYTES", 3000)
    session = Transcript(home)
    for number in range(60):
        session.prompt(f"turn {number}").reply("ok")
    path, stored.dies_at = session.save(), 50
    sync = (lambda: memory.import_files(path)) if by_name else memory.sync
    with pytest.raises(Killed):
        sync()
    sync()
    assert len(stored) < 70
    assert [r.parts[0].text for r in memory.export()] == [f"turn {n}" for n in range(60)]


@pytest.mark.parametrize("form", FORMATS)
def test_a_killed_import_of_commands_goes_on(memory, home, stored, monkeypatch, form):
    monkeypatch.setattr(text_files, "_FEWEST_BETWEEN_BOOKMARKS", 10)
    monkeypatch.setattr(text_files, "_CHECKED_ENTRIES", 8)
    monkeypatch.setattr(tables, "_PAGE_ROWS", 10)
    monkeypatch.setattr(settling, "_AT_ONCE", 7)
    typed = [f"make {number % 13}" for number in range(100)]
    History(home, form).run(*typed)
    stored.dies_at = 85
    with pytest.raises(Killed):
        memory.sync()
    memory.sync()
    assert len(stored) < 115
    assert sorted(commands(memory)) == sorted(typed)


@pytest.mark.parametrize("form", TEXT_FORMATS)
def test_commands_are_whole_wherever_a_block_ends(memory, home, monkeypatch, form):
    monkeypatch.setattr(text_files, "_BLOCK_BYTES", 23)
    typed = [f"echo '{number}" + "\nmore" * (number % 9) + "'" for number in range(40)]
    History(home, form).run(*typed)
    assert sorted(commands(memory)) == sorted(typed)


def test_a_shell_history_is_never_held_whole(memory, home, monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(text_files, "LONGEST_HISTORY_LINE", 2000)
    path = History(home, "zsh timed").run(*(f"make {number}" for number in range(4000))).path
    (file,) = ZSH.find(path)
    next(ZSH.read(file, None))
    tracemalloc.start()
    try:
        assert sum(1 for _ in ZSH.read(file, None)) > 4000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4000 * 130


def test_a_killed_import_of_a_database_goes_on(memory, home, stored, monkeypatch):
    monkeypatch.setattr(chats, "_FEWEST_BETWEEN_BOOKMARKS", 3)
    clock = itertools.count(1_780_000_000, 10)
    for number in range(30):
        session = hermes.Writer(home, f"s{number:02}", "/w/api", clock)
        session.prompt(f"turn {number}").reply("ok").save()
    stored.dies_at = 26
    with pytest.raises(Killed):
        memory.sync()
    memory.sync()
    assert len(stored) < 36
    assert len({record.parts[0].text for record in memory.export()}) == 30
