"""A copy ends with its grant, its pairing, or a long silence."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from memspace.node.copies import folder as folders
from memspace.node.copies import following
from support.copies import cached, files_holding, shelf_of
from support.nodes import eventually


@pytest.fixture
def later(monkeypatch):
    """Moves the clock that leases are read by."""

    def move(**delta):
        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(**delta)

        monkeypatch.setattr(folders, "datetime", Clock)

    return move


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
    later(days=2)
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
    later(days=91)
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
    eventually(lambda: not folder.path.exists())
