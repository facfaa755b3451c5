"""The index is a cache: whatever happens to it, the archive alone brings it back."""

import shutil
from pathlib import Path

import pytest

from memspace.client import Memory
from memspace.node.index import index as indexing
from memspace.node.index import segments
from memspace.node.local.reach import LocalReach
from memspace.node.system.database import StorageError
from memspace.origin.query import Query
from memspace.origin.reach import Search
from support.claude import Transcript


def archive(home, *prompts):
    """Archives a session and deletes its file."""
    session = Transcript(home, prompts[0])
    for prompt in prompts:
        session.prompt(f"striped zebra {prompt}")
    session.save()
    with Memory() as memory:
        memory.sync()
    session.path.unlink()


def hits():
    with Memory() as memory:
        answer = memory.search('"striped zebra"')
    assert answer.devices[0].note is None
    return sorted(hit.title.split()[-1] for hit in answer.hits)


@pytest.fixture
def index(tmp_path):
    return tmp_path / "state/index"


@pytest.mark.parametrize(
    "files", ["*", "current", "meta.json", "*.term", "*.idx", "*.pos", "*.fast", "*.store"]
)
def test_truncated_files_are_rebuilt(home, index, files):
    archive(home, "one", "two")
    damaged = [path for path in index.rglob(files) if path.is_file()]
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert hits() == ["one", "two"]


def test_a_turn_that_grows_is_counted_once_and_the_index_is_not_rebuilt(memory, home, index):
    session, builds = Transcript(home).prompt("zebra"), set()
    for _ in range(3):
        session.reply("more").save()
        memory.sync()
        builds.add((index / "current").read_text())
    ballot = LocalReach(memory.history, "desk", memory.context.viewer()).ask(
        Search(Query(text="zebra")), 0
    )
    assert (len(ballot.candidates), ballot.statistics.records, len(builds)) == (1, 1, 1)
    assert memory.history.index.last_commit().searcher.num_docs == 1


def test_a_sync_goes_on_over_a_missing_or_emptied_index(home, index):
    archive(home, "one")
    shutil.rmtree(index)
    archive(home, "two")
    for path in index.glob("*/*.idx"):
        path.write_bytes(b"")
    archive(home, "three")
    assert hits() == ["one", "three", "two"]
    assert len([path for path in index.iterdir() if path.is_dir()]) == 1


def test_an_index_that_is_behind_says_so_until_it_can_catch_up(home, index, tmp_path):
    archive(home, "one")
    shutil.copytree(index, tmp_path / "older")
    archive(home, "two")
    shutil.rmtree(index)
    shutil.copytree(tmp_path / "older", index)
    with Memory() as memory, memory.history.writing(wait=0):
        answer = memory.search("zebra")
        assert len(answer.hits) == 1
        assert "may be missing" in answer.devices[0].note
    assert hits() == ["one", "two"]


def test_an_index_that_is_ahead_of_a_restored_archive_starts_over(home, index):
    archive(home, "one")
    path = index.with_name("archive.db")
    backup = path.read_bytes()
    archive(home, "two")
    path.write_bytes(backup)
    archive(home, "three", "four")
    assert hits() == ["four", "one", "three"]


@pytest.fixture
def as_on_windows(monkeypatch):
    """No file is deleted while it is mapped."""
    maps, delete = Path("/proc/self/maps"), segments.remove
    if not maps.exists():
        pytest.skip("needs /proc")

    def delete_unless_mapped(paths):
        delete([path for path in paths if str(path) not in maps.read_text()])

    monkeypatch.setattr(segments, "remove", delete_unless_mapped)


def dictionaries(index):
    return set(index.rglob("*.term"))


def test_an_idle_reader_lets_go_of_the_files_that_forget_replaces(home, index, as_on_windows):
    archive(home, "one", "two")
    old = dictionaries(index)
    with Memory() as idle, Memory() as memory:
        memory.privacy.forget(idle.search("one").hits[0].ref)
        assert len(dictionaries(index)) == 1 and dictionaries(index) != old
        assert not idle.search("one").hits and idle.search("two").hits


def test_forget_says_when_an_old_file_stays(memory, home, index, as_on_windows, monkeypatch):
    monkeypatch.setattr(indexing, "_LOOK_SECONDS", 0.05)
    archive(home, "one", "two")
    held, old = memory.history.index.snapshot(), dictionaries(index)
    with pytest.raises(StorageError, match="erased, but traces stay"):
        memory.privacy.forget(memory.search("one").hits[0].ref)
    assert not memory.search("one").hits and len(dictionaries(index)) == 2
    memory.notes.save("other", "changes go on")
    assert old <= dictionaries(index)
    del held
    memory.sync()
    assert not old & dictionaries(index)
