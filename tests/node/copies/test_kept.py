"""The copy of a device that is gone."""

import pytest

from memspace.client import Memory, backups
from memspace.node.service import daemon
from memspace.origin.errors import MemspaceError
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


def target(memory, kind):
    ref = memory.search("wombat").hits[0].ref
    return {"record": ref, "session": ref.at(None), "workspace": ref.origin}[kind]


@pytest.mark.parametrize("kind", ["record", "session", "workspace"])
def test_what_is_forgotten_in_it_leaves_no_trace_and_is_not_written_again(kept, desk, kind):
    named = target(kept.memory, kind)
    with as_agent(kept) as agent, pytest.raises(MemspaceError, match="an agent may not"):
        agent.privacy.forget(named)
    assert "Erased 1 record" in cli(kept, "forget", str(named), "--yes").out
    assert titles(kept.memory) == ["quokka build"]
    assert not files_holding(kept, "wombat") and not files_holding(kept, "salaries")
    if kind == "workspace":
        assert not [path for path in files_holding(kept, "payroll") if "copies" in path.parts]
    kept.devices.remove("desk")
    pair(desk.serve(), kept, mine=True)
    kept.memory.pull()
    assert cached(kept.memory) == ["quokka build"] and not files_holding(kept, "wombat")


def test_one_bad_target_forgets_nothing(kept):
    with pytest.raises(MemspaceError, match="No origin"):
        kept.memory.privacy.forget("desk/orders", "desk/nothing")
    assert len(titles(kept.memory)) == 2


@pytest.mark.parametrize("new_device", [False, True])
def test_it_comes_back_from_a_backup_for_good(kept, tmp_path, later, new_device):
    kept.memory.privacy.forget("desk/payroll")
    assert backups.backup(tmp_path / "backup", home=kept.home.path).kept == ["desk"]
    restored = backups.restore(tmp_path / "backup", home=tmp_path / "new", new_device=new_device)
    later(500)
    with Memory(tmp_path / "new") as memory:
        assert restored.kept == ["desk"] and titles(memory) == ["quokka build"]


@pytest.mark.parametrize("since", ["nothing", "deleted", "damaged"])
def test_going_back_brings_it_back_without_what_was_forgotten(kept, desk, tmp_path, since):
    home, backup = kept.home.path, tmp_path / "backup"
    backups.backup(backup, home=home)
    kept.memory.privacy.forget(target(kept.memory, "session"))
    if since == "deleted":
        kept.devices.remove("desk")
    elif since == "damaged":
        (shelf_of(kept, desk).path / "archive.db").write_bytes(b"x" * 4096)
        with pytest.raises(MemspaceError, match="may hold a whole one"):
            backups.backup(backup, home=home, overwrite=True)
    kept.close_files()
    backups.restore(backup, home=home, replace=True)
    assert titles(kept.memory) == ["quokka build"] and not files_holding(kept, "wombat")


def test_a_backup_from_before_the_removal_does_not_cost_the_copy(member, tmp_path):
    backups.backup(tmp_path / "backup", home=member.home.path)
    member.devices.remove("desk", keep=True)
    member.close_files()
    backups.restore(tmp_path / "backup", home=member.home.path, replace=True)
    member.memory.pull()
    assert len(titles(member.memory)) == 2 and not member.devices.paired()


def test_an_old_backup_of_a_dead_member_says_how_to_keep_its_later_work(network, desk, tmp_path):
    member, new = network.machine("member").serve(), network.machine("new")
    pair(desk, member, mine=True)
    backups.backup(tmp_path / "backup", home=desk.home.path)
    desk.transcript("orders").prompt("quokka later").save()
    desk.sync()
    member.memory.pull()
    desk.stop()
    new.close_files()
    assert "device remove desk --keep" in cli(new, "restore", tmp_path / "backup").err
    assert not cli(new, "device", "name", "tower", "--new-key").status
    assert not cli(new, "device", "remove", "desk", "--keep").status
    new.serve().devices.tell_mine()
    assert [(each.name, each.state) for each in member.memory.pull().devices] == [("tower", "live")]
    assert titles(member.memory) == ["quokka build", "quokka later", "quokka salaries"]


def test_a_member_moves_to_a_new_machine(network, desk, tmp_path):
    member, new = network.machine("member"), network.machine("new")
    member.transcript("notes").prompt("quokka member").save()
    pair(desk, member.serve(), mine=True)
    desk.memory.pull()
    assert not cli(desk, "backup", tmp_path / "backup").status
    desk.stop()
    new.close_files()
    assert not cli(new, "restore", tmp_path / "backup").status
    new.serve().memory.pull()
    assert len(cached(new.memory)) == 3
    (device,) = member.devices.check()
    assert (device.name, device.mine, device.state, device.origins) == ("desk", True, "live", 2)
    assert str(new.address) in device.addresses
