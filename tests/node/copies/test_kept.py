"""The copy of a device that is gone."""

import pytest

from memspace.client import Memory
from memspace.node.service import daemon
from support.cli import run
from support.copies import cached, files_holding, shelf_of
from support.nodes import pair


def idle(*_):
    while True:
        yield 60


@pytest.fixture(autouse=True)
def no_following(monkeypatch):
    monkeypatch.setattr(daemon, "follow_peers", idle)


@pytest.fixture
def member(network, desk):
    """Holds a copy of desk, which is its own device and has died."""
    member = network.machine("member").serve()
    pair(desk, member, mine=True)
    member.memory.pull()
    member.stop()
    desk.stop()
    return member


@pytest.fixture
def kept(member):
    member.devices.remove("desk", keep=True)
    return member


def cli(machine, *arguments):
    with machine.here():
        return run(*arguments)


def titles(memory, query="quokka", **options):
    return sorted(hit.title for hit in memory.search(query, **options).hits)


def as_agent(machine):
    return Memory(machine.home.path, cwd=machine.folder, agent=True)


def test_a_kept_copy_answers_everything_and_is_not_exported(kept):
    memory = kept.memory
    answer = memory.search("axolotl", origins="desk")
    (hit,), (device,) = answer.hits, answer.devices
    assert (device.state, device.note) == ("cached", "removed, and its history is kept here")
    assert memory.show(hit.ref).records and len(memory.sessions().sessions) == 2
    assert [each.name for each in memory.origins().origins] == ["desk/orders", "desk/payroll"]
    assert not list(memory.export())
    assert "removed" in cli(kept, "device", "list").out
    assert "It was removed, and its history is kept here" in cli(kept, "doctor").out
    memory.workspaces.unmount("desk/payroll")
    assert titles(memory) == ["quokka build"]
    memory.workspaces.mount("desk/payroll")
    assert len(titles(memory)) == 2
    memory.devices.remove("desk")
    assert not titles(memory) and not files_holding(kept, "axolotl")


def test_it_is_never_passed_on(kept, network):
    other = network.machine("other")
    pair(kept.serve(), other, mine=True)
    other.memory.pull()
    assert not titles(other.memory) and not files_holding(other, "axolotl")


def test_a_private_folder_may_ask_it_and_agents_elsewhere_miss_that_project(kept):
    kept.transcript("payroll").prompt("sums").save()
    kept.sync()
    kept.memory.privacy.set_private("payroll")
    with Memory(kept.home.path, cwd=kept.folder / "code/payroll", agent=True) as inside:
        assert "quokka salaries" in titles(inside)
    with as_agent(kept) as outside:
        assert titles(outside) == ["quokka build"]


def test_silence_never_ends_the_copy_of_my_own(member, later):
    for days in (100, 1000):
        later(days)
        assert len(cached(member.memory)) == 2
    member.devices.remove("desk", keep=True)
    later(2000)
    assert len(titles(member.memory)) == 2


def test_a_device_that_is_paired_again_carries_on_from_its_copy(kept, desk):
    desk.transcript("orders").prompt("quokka again").save()
    pair(desk.serve(), kept, mine=True)
    (pulled,) = kept.memory.pull().devices
    assert (pulled.received, pulled.dropped) == (1, 0) and len(cached(kept.memory)) == 3


def test_a_doubted_copy_answers_its_owner_and_agents_once_they_say_so(kept, desk):
    shelf_of(kept, desk).doubt()
    assert "taken back" in kept.memory.search("quokka").devices[-1].note
    with as_agent(kept) as agent:
        agent.devices.remove("desk", keep=True)
        assert not titles(agent) and len(titles(kept.memory)) == 2
        kept.devices.remove("desk", keep=True)
        assert len(titles(agent)) == 2


@pytest.mark.parametrize("removed_first", [True, False])
def test_the_last_copy_is_not_deleted_for_damage(member, desk, removed_first):
    archive = shelf_of(member, desk).path / "archive.db"
    whole = archive.read_bytes()
    archive.write_bytes(b"x" * 100 + whole[100:])
    if not removed_first:
        assert not cached(member.memory)
    member.devices.remove("desk", keep=True)
    assert "cannot be read" in member.memory.search("quokka").devices[-1].note
    assert archive.read_bytes()[100:] == whole[100:]


@pytest.mark.parametrize("said_mine", ["never", "before", "afterwards"])
def test_a_guests_kept_copy_ends_with_its_lease_unless_it_was_mine(desk, laptop, later, said_mine):
    laptop.memory.pull()
    desk.stop()
    if said_mine == "before":
        laptop.devices.mine.add("desk")
    said = cli(laptop, "device", "remove", "desk", "--keep")
    assert ("lease ends" in said.out) == ("pair desk --mine" in said.err) == (said_mine != "before")
    assert len(titles(laptop.memory)) == 2
    if said_mine == "afterwards":
        assert not cli(laptop, "pair", "desk", "--mine").status
    for days in (100, 200):
        later(days)
        assert bool(titles(laptop.memory)) == (said_mine != "never")
    assert shelf_of(laptop, desk).path.exists() == (said_mine != "never")
