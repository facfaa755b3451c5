"""What was forgotten stays out and nothing else does, through merges, restores and wrong clocks."""

import shutil
import time
from unittest import mock

import pytest

from memspace.client import Memory, backups
from support.desk import Desk

YEAR = 365 * 86400


@pytest.fixture
def desk(home):
    desk = Desk(home)
    desk.work(desk.folder("old"), "in old")
    desk.work(desk.folder("new"), "in new")
    return desk


@pytest.mark.parametrize(("forgotten", "kept"), [("old", "new"), ("new", "old")])
def test_a_merge_changes_nothing_of_what_was_forgotten(desk, forgotten, kept):
    desk.do("forget", forgotten, "--yes")
    desk.do("origin", "merge", "old", "new", "--yes")
    for folder in ("old", "new"):
        desk.session(folder, f"earlier in {folder}", day=1).title(f"about {folder}").save()
    desk.work(forgotten, "later")
    assert desk.titles() == {f"in {kept}", f"earlier in {kept}", "later"}
    assert f"about {forgotten}" not in desk.do("sessions")


def test_forget_takes_what_was_not_yet_synced(desk):
    with Memory() as memory:
        memory.sync()
        desk.work("old", "a moment ago")
        assert memory.privacy.forget("old")[0].records == 2
    assert desk.titles() == {"in new"}


@pytest.mark.parametrize("dated_ahead", [False, True])
def test_a_clock_that_was_ahead_costs_no_later_work(desk, dated_ahead):
    ahead = time.time() + YEAR
    if dated_ahead:
        desk.work("old", "under the wrong clock", day=int((ahead - 1767225600) // 86400) - 1)
    with mock.patch("time.time", lambda: ahead):
        desk.do("forget", "old", "--yes")
    desk.work("old", "earlier", day=1)
    desk.work("old", "later", day=101)
    assert desk.titles() == {"in new", "later"}
    with Memory(cwd=desk.home / "old") as memory:
        assert memory.notes.save("db", "postgres").text == "postgres"


def test_a_clock_that_is_behind_brings_nothing_back(desk):
    desk.do("forget", "old", "--yes")
    desk.work("old", "earlier", day=50)
    with mock.patch("time.time", lambda: 1e9):
        desk.do("sync", "--reparse")
    assert desk.titles() == {"in new"}


def test_the_next_sync_finishes_a_forget_that_was_killed(desk):
    killed = mock.patch("memspace.node.archive.forgetting.drop_records", side_effect=SystemExit)
    with Memory() as memory, killed, pytest.raises(SystemExit):
        memory.privacy.forget("old")
    assert desk.titles() == {"in new"}


def test_after_a_restore_old_refs_name_the_same_text_though_a_copy_is_read_first(desk, tmp_path):
    desk.do("backup", tmp_path / "backup")
    path = desk.session("new", "one").reply("1").prompt("two").reply("2").save()
    with Memory() as memory:
        memory.sync()
        copy = path.with_name("a-copy.jsonl")
        copy.write_text(path.read_text().replace(f'"{path.stem}"', '"a-copy"'))
        memory.sync()
        before = {record.ref: record.title for record in memory.export()}
    backups.restore(tmp_path / "backup", replace=True)
    with Memory() as memory:
        memory.sync()
        assert {ref: memory.show(ref).records[0].title for ref in before} == before
        assert len(list(memory.export())) == len(before)


def test_a_restore_erases_what_only_its_backup_holds_of_a_forgotten_folder(desk, tmp_path):
    desk.do("backup", tmp_path / "first")
    path = desk.session("old", "only in the second", day=1).save()
    desk.do("backup", tmp_path / "second")
    shutil.rmtree(path.parent)
    desk.do("restore", tmp_path / "first", "--replace")
    desk.do("forget", "old", "--yes")
    desk.do("restore", tmp_path / "second", "--replace")
    assert desk.titles() == {"in new"}
