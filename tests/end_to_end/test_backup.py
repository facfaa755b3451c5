"""Backing up a running node, and restoring here or on a new machine."""

import io
import os
import sys
import tarfile

import pytest

from memspace.client import Memory, as_json, backups
from support.claude import Transcript
from support.cli import run
from support.nodes import Network, pair


def titles(home=None):
    with Memory(home) as memory:
        return sorted(hit.title for hit in memory.search().hits)


@pytest.fixture
def backup(home, tmp_path):
    for name in ("kept", "regretted"):
        Transcript(home, name, cwd=f"/w/{name}").prompt(name).save()
    assert run("backup", tmp_path / "backup").status == 0
    return tmp_path / "backup"


def test_a_new_machine_takes_the_old_ones_place(tmp_path):
    with Network(tmp_path) as network:
        old, laptop, new = (network.machine(name) for name in ("desk", "laptop", "fresh"))
        old.transcript("orders").prompt("ibex").save()
        pair(old.start(), laptop)
        old.devices.share_all("laptop")
        (hit,) = laptop.json("search", "ibex")["hits"]
        old.run("backup", tmp_path / "backup")
        assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
        assert "already runs" in old.run("restore", tmp_path / "backup", status=1).stderr
        port = old.address.port
        old.stop()

        assert "laptop paired with" in new.run("restore", tmp_path / "backup").stderr
        new.start(port)
        assert laptop.json("search", "ibex")["hits"] == [hit]

        backups.restore(tmp_path / "backup", new_device=True, home=tmp_path / "third")
        with Memory(tmp_path / "third") as third:
            assert third.search("ibex").hits and not third.devices.paired()


def test_going_back_loses_nothing_and_undoes_no_erasure(backup, home, memory):
    memory.privacy.forget("regretted")
    memory.privacy.set_private("kept")
    Transcript(home, "later").prompt("later").save()
    memory.sync()
    memory.close()
    assert "--replace" in run("restore", backup).err and titles() == ["kept", "later"]

    report = run("restore", backup, "--replace", "--json").json()
    assert titles() == ["kept"] and titles(report["set_aside"]) == ["kept", "later"]
    assert report["left_behind"] == 1
    assert "private" in run("origins").out and titles() == ["kept", "later"]


def test_a_damaged_archive_is_named_left_alone_and_can_be_replaced(backup, memory):
    before = as_json(list(memory.export(raw=True)))
    memory.close()
    (memory.home.path / "archive.db").write_bytes(b"not a database" * 1000)
    failed = run("search", "kept")
    assert failed.status == 1 and "damaged" in failed.err
    assert run("restore", backup, "--replace").status == 0
    assert as_json(list(memory.export(raw=True))) == before


def test_a_cut_or_foreign_file_changes_nothing(backup, tmp_path):
    whole = backup.read_bytes()
    with tarfile.open(tmp_path / "foreign", "w") as tar:
        tar.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "zeroed").write_bytes(whole[:20_000] + bytes(40_000) + whole[60_000:])
    (tmp_path / "garbled").write_bytes(whole.replace(b"shown_title TEXT", b"shown_tytle TEXT"))
    for name in ("foreign", "cut", "zeroed", "garbled"):
        result = run("restore", tmp_path / name, "--replace")
        assert result.status == 1 and "Nothing was changed" in result.err
    assert titles() == ["kept", "regretted"] and not list(tmp_path.rglob("escaped"))
    assert "--overwrite" in run("backup", backup).err and backup.read_bytes() == whole


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf8_takes_a_backup(backup, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    assert backups.backup(folder / "backup").records == 2
    assert backups.restore(folder / "backup", replace=True).records == 2


def test_what_a_new_machine_forgot_of_its_own_home_is_not_the_backups(home, tmp_path):
    path = Transcript(home, cwd=home).prompt("asked at home").save()
    run("backup", tmp_path / "backup")
    path.unlink()
    Transcript(home, "new", cwd=home).prompt("one").prompt("a later one").save()
    with Memory(tmp_path / "new") as new:
        new.privacy.forget("home")
    assert backups.restore(tmp_path / "backup", home=tmp_path / "new").records == 1


def test_a_title_that_a_restore_carried_over_is_forgotten_with_its_workspace(backup, home, memory):
    path = Transcript(home, cwd="/w/diary").title("walrus plan").prompt("dear diary").save()
    memory.sync()
    memory.close()
    path.unlink()
    backups.restore(backup, replace=True)
    assert run("forget", "diary", "--yes").status == 0
    assert b"walrus plan" not in (memory.home.path / "archive.db").read_bytes()


def test_a_note_that_only_the_backup_has_is_forgotten_with_its_folder_and_no_other(home, tmp_path):
    folders = {name: home / name for name in ("diary", "shop")}
    for name, folder in folders.items():
        folder.mkdir()
        Transcript(home, name, cwd=folder).prompt(name).save()
    assert run("backup", tmp_path / "before").status == 0
    for name, folder in folders.items():
        with Memory(cwd=folder) as memory:
            memory.notes.save("early", f"walrus {name}")
    assert run("backup", tmp_path / "with-notes").status == 0
    backups.restore(tmp_path / "before", replace=True)
    with Memory(cwd=folders["diary"]) as memory:
        memory.notes.save("late", "one more")
        memory.privacy.forget("diary")
    backups.restore(tmp_path / "with-notes", replace=True)
    with Memory() as memory:
        assert [hit.ref.workspace for hit in memory.search("walrus").hits] == ["shop"]
