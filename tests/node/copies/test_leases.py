"""A copy ends with its grant, its pairing, or a long silence."""

import errno
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pytest
from msgspec.structs import replace

from memspace.client.doctor.connections import check_devices
from memspace.node.copies import folder as folders
from memspace.node.copies import following
from memspace.origin.errors import BadInput
from support.cli import run
from support.copies import cached, cut_off, files_holding, shelf_of
from support.nodes import eventually


@pytest.mark.parametrize("call", ["pull", "search", "sessions", "origins"])
def test_being_refused_deletes_the_copy(desk, laptop, memory, call):
    memory.pull()
    desk.devices.remove("laptop")
    assert getattr(memory, call)().devices[-1].state == "refused"
    assert not shelf_of(laptop, desk).path.exists()


@pytest.mark.parametrize("call", ["pull", "search"])
def test_losing_every_grant_deletes_the_copy(desk, laptop, memory, call):
    memory.pull()
    desk.devices.share_all("laptop")
    getattr(memory, call)()
    assert not shelf_of(laptop, desk).path.exists()


def test_removing_the_owner_deletes_the_copy(desk, laptop, memory):
    memory.pull()
    memory.devices.remove("desk")
    assert not shelf_of(laptop, desk).path.exists()


def test_a_grant_expires_with_no_contact(desk, laptop, memory, later):
    both = desk.transcript("orders").prompt("crossing")
    both.edit(desk.folder / "code/payroll/pay.py", "narwhal", "b").save()
    desk.sync()
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    desk.devices.share("laptop", ["payroll"], copy=True, expires=tomorrow)
    memory.pull()
    later(days=2, only_the_date=True)
    assert cached(memory) == ["quokka build"]
    later(days=4)
    assert cached(memory) == ["quokka build"]
    assert not files_holding(laptop, "wombat") and not files_holding(laptop, "narwhal")

    desk.devices.share("laptop", ["payroll"], copy=True, expires="never")
    memory.pull()
    assert cached(memory) == ["crossing", "quokka build", "quokka salaries"]


def test_ninety_days_without_contact_end_it_and_a_search_is_contact(desk, laptop, memory, later):
    memory.pull()
    folder = shelf_of(laptop, desk)
    folder.write_lease(replace(folder.lease(), contact=datetime.now(UTC) - timedelta(days=80)))
    memory.search()
    later(days=89)
    assert len(cached(memory)) == 2
    assert "lease ends on" in note(memory)
    desk.stop()
    (sign,) = check_devices(laptop.home)
    assert sign.state == "warning" and "lease ends on" in sign.message
    later(days=91)
    assert not cached(memory) and folder.path.exists()
    later(days=180)
    assert not cached(memory) and not folder.path.exists()


def test_a_node_keeps_its_copies_by_itself(desk, laptop, memory, monkeypatch, later):
    monkeypatch.setattr(following, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(following, "_SECONDS_PER_PEER", 0)
    folder, stray = shelf_of(laptop, desk), laptop.home.path / "copies" / ("0" * 64)
    stray.mkdir(parents=True)
    laptop.serve()
    eventually(lambda: folder.lease() and not stray.exists())
    desk.transcript("new").prompt("a pangolin").save()
    desk.sync()
    eventually(lambda: len(folder.lease().workspaces) == 3 and folder.lease().finished)

    desk.transcript("new").prompt("an okapi").save()
    desk.sync()
    memory.pull()
    assert cached(memory, "okapi pangolin") == ["a pangolin", "an okapi"]

    desk.stop()
    later(days=91)
    eventually(lambda: (folder.path / "silence.json").exists())
    later(days=182)
    eventually(lambda: not folder.path.exists())


def note(memory):
    with cut_off():
        return memory.search().devices[-1].note


def test_one_reading_of_the_clock_hides_a_copy_but_does_not_delete_it(memory, later):
    memory.pull()
    later(days=100, only_the_date=True)
    assert not cached(memory) and not cached(memory)
    later(days=0)
    assert len(cached(memory)) == 2 and "lease" not in note(memory)


def test_a_pull_under_a_clock_that_is_behind_gives_a_whole_lease(memory, later):
    later(days=-200, only_the_date=True)
    memory.pull()
    later(days=0)
    assert len(cached(memory)) == 2


def test_an_owner_can_let_a_workspace_outlast_silence(desk, laptop, memory, later):
    memory.pull()
    with pytest.raises(BadInput, match="--copy"):
        desk.devices.share("laptop", ["orders"], keep=True)
    with desk.here():
        said = run("share", "add", "orders", "--with", "laptop", "--copy", "--keep")
    assert "orders (may copy, for good)" in said.out
    memory.search()
    for days in (200, 400):
        later(days=days)
        assert cached(memory) == ["quokka build"]
    assert not files_holding(laptop, "wombat")


def test_a_storage_error_deletes_nothing(desk, laptop, memory, monkeypatch):
    memory.pull()
    folder = shelf_of(laptop, desk)
    folder.write_lease(replace(folder.lease(), settled=False))
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(folders, "write_private", side_effect=full):
        assert folder.drop_expired()
    with mock.patch.object(Path, "read_bytes", side_effect=full), cut_off():
        memory.pull()
    assert len(cached(memory)) == 2
    with mock.patch.object(Path, "touch", side_effect=full):
        folder.doubt()
    assert folder.lease() and not cached(memory)
