import shutil
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from unittest import mock

import pytest

from memspace.node.access import sharing
from memspace.node.archive import archive
from memspace.node.copies.own_card import update_card
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.statements import Card, sign
from memspace.node.service import daemon
from support.cli import run
from support.nodes import Network, eventually, pair


def idle(*_):
    while True:
        yield 60


@pytest.fixture
def machines(tmp_path, monkeypatch):
    """Each has a workspace of its own name, and a node that asks nothing by itself."""
    monkeypatch.setattr(daemon, "follow_peers", idle)
    with Network(tmp_path) as network:

        def make(*names):
            made = [network.machine(name) for name in names]
            for machine in made:
                machine.transcript(f"of-{machine.name}").prompt(f"zebra {machine.name}").save()
                machine.serve()
            return made

        make.network = network
        yield make


def join(*machines):
    for host, joiner in pairwise(machines):
        pair(host, joiner, mine=True)
        host.devices.tell_mine()


def finds(machine):
    return sorted(
        hit.ref.workspace.removeprefix("of-") for hit in machine.memory.search("zebra").hits
    )


def paired(machine):
    return [device.name for device in machine.devices.paired()]


def cli(machine, *arguments, **options):
    with machine.here():
        return run(*arguments, **options)


def test_one_code_each_makes_all_read_and_copy_all(machines):
    desk, laptop, server = all_ = machines("desk", "laptop", "server")
    join(*all_)
    for machine in all_:
        assert finds(machine) == ["desk", "laptop", "server"]
        machine.memory.pull()
    assert server.home.take_news() == ["desk has joined your devices, through laptop."]
    desk.stop()
    assert finds(server) == ["desk", "laptop", "server"]
    held = {m.name: sorted(c.device for c in m.copies) for m in laptop.devices.mine.members()}
    assert held["desk"] == ["laptop", "server"] and held["laptop"] == ["desk", "server"]


def test_a_sleeper_hears_of_a_newcomer_from_any_member(machines):
    desk, laptop, server = machines("desk", "laptop", "server")
    join(desk, laptop)
    desk.stop()
    join(laptop, server)
    desk.serve()
    assert "desk" not in finds(server)
    desk.memory.pull()
    server.memory.pull()
    assert finds(server) == finds(desk) == ["desk", "laptop", "server"]


def test_running_nodes_introduce_and_copy_by_themselves(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop, server = (network.machine(name) for name in ("desk", "laptop", "server"))
        desk.transcript("api").prompt("zebra").save()
        pair(desk.serve(), laptop.serve(), mine=True)
        pair(laptop, server.serve(), mine=True)
        eventually(lambda: any(m.copies for m in server.devices.mine.members() if m.name == "desk"))
        assert "server" in eventually(lambda: len(paired(desk)) == 2 and paired(desk))


@pytest.mark.parametrize("side", [0, 1])
def test_mine_on_one_side_only_is_a_plain_pairing(machines, monkeypatch, side):
    monkeypatch.setattr("memspace.client.api.pairing._JOIN_SECONDS", 0)
    desk, laptop, guest = machines("desk", "laptop", "guest")
    join(desk, laptop)
    host, joiner = (desk, guest) if side else (guest, desk)
    with host.devices.pairing(mine=host is desk) as pairing:
        joiner.devices.join(pairing.code, str(host.address), mine=joiner is desk)
    for machine in (desk, guest, laptop):
        machine.memory.pull()
    assert finds(guest) == ["guest"] and not Group(guest.state).held()
    assert finds(desk) == ["desk", "laptop"] and paired(laptop) == ["desk"]


def test_a_guest_is_never_passed_on(machines):
    desk, laptop, guest = machines("desk", "laptop", "guest")
    pair(desk, guest)
    desk.devices.share_all("guest")
    guest.devices.share_all("desk", copy=True)
    join(desk, laptop)
    desk.devices.unshare_all("guest")
    desk.memory.pull()
    laptop.memory.pull()
    assert finds(desk) == ["desk", "guest", "laptop"] and finds(laptop) == ["desk", "laptop"]
    told = b"".join(each.body for each in Group(laptop.state).lacked_by([]))
    assert b"guest" not in told and guest.devices.fingerprint[:8].encode() not in told


def test_paired_devices_join_without_a_code_and_keep_their_exceptions(machines):
    desk, laptop = machines("desk", "laptop")
    desk.transcript("payroll").prompt("zebra").save()
    desk.sync()
    pair(desk, laptop)
    desk.devices.share_all("laptop", excepting="payroll")
    assert "once you say so there" in cli(desk, "pair", "laptop", "--mine").out
    assert finds(desk) == ["desk", "payroll"]
    assert "memspace pair desk --mine" in cli(desk, "device", "list").err
    assert "Your devices are desk and laptop" in cli(laptop, "pair", "desk", "--mine").out
    assert finds(desk) == ["desk", "laptop", "payroll"] and finds(laptop) == ["desk", "laptop"]


def test_a_members_grant_is_written_once(machines):
    desk, laptop, server = machines("desk", "laptop", "server")
    join(desk, laptop)
    desk.devices.unshare_all("laptop")
    join(laptop, server)
    assert finds(laptop) == ["laptop", "server"]


def test_a_removal_reaches_all_and_undoes_what_the_thief_did_meanwhile(machines):
    desk, laptop, server, thief = machines("desk", "laptop", "server", "thief")
    join(desk, laptop, server)
    port = server.address.port
    server.stop()
    said = cli(desk, "device", "remove", "laptop")
    assert "It introduced server" in said.err and "Not told yet: server" in said.err
    server.serve(port)
    join(laptop, thief)
    laptop.devices.tell_mine()
    assert paired(server) == ["desk", "laptop", "thief"]
    server.memory.pull()
    assert paired(server) == ["desk"] and paired(desk) == ["server"]
    assert {*finds(laptop), *finds(thief)} == {"laptop", "thief"}


def test_a_device_that_is_paired_again_returns_everywhere_without_its_removals(machines):
    desk, laptop, _ = all_ = machines("desk", "laptop", "server")
    join(*all_)
    desk.devices.remove("laptop")
    laptop.devices.remove("desk")
    join(desk, laptop)
    assert [finds(machine) for machine in all_] == [["desk", "laptop", "server"]] * 3


def test_removing_asks_before_it_deletes_any_members_copy(machines):
    desk, laptop, server = all_ = machines("desk", "laptop", "server")
    join(*all_)
    server.memory.pull()
    laptop.stop()
    refused = cli(desk, "device", "remove", "laptop")
    assert refused.status and "on server" in refused.err
    assert "--keep" in refused.err and "laptop" in paired(desk)
    cli(desk, "device", "remove", "laptop", "--yes")
    assert finds(server) == ["desk", "server"]


def git(folder, *arguments):
    author = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", *author, "-C", folder, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("known_by", ["name", "remote", "commit"])
def test_a_project_that_is_private_on_one_is_private_on_all(machines, known_by):
    desk, laptop, server = machines("desk", "laptop", "server")
    other_name = "diary" if known_by == "name" else "journal"
    desk.transcript("diary").prompt("zebra").save()
    here, there = desk.folder / "code/diary", laptop.folder / "code" / other_name
    if known_by != "name":
        git(here, "init", "--template=")
        if known_by == "remote":
            git(here, "remote", "add", "origin", "https://example.com/me/diary")
        else:
            git(here, "commit", "--allow-empty", "--message", "first")
        shutil.copytree(here, there)
    laptop.transcript(other_name).prompt("zebra").save()
    desk.sync()
    laptop.sync()
    desk.memory.privacy.set_private("diary")
    join(server, laptop)
    assert other_name in finds(server)
    join(desk, laptop)
    assert finds(server) == ["desk", "laptop", "server"]
    assert not any(b"diary" in each.body for each in Group(server.state).lacked_by([]))
    desk.memory.privacy.set_private("diary", False)
    assert finds(server) == ["desk", "diary", "laptop", "server"]
    laptop.memory.privacy.set_private(other_name, False)
    laptop.devices.tell_mine()
    assert len(finds(server)) == 5


def test_another_devices_private_project_keeps_shell_history_back_only_once_it_is_here(machines):
    desk, laptop = machines("desk", "laptop")
    laptop.put(".bash_history", "echo zebra\n")
    laptop.sync()
    join(desk, laptop)
    desk.memory.privacy.set_private("of-desk")
    assert finds(desk) == ["desk", "laptop", "unplaced"]
    laptop.transcript("of-desk").prompt("zebra").save()
    laptop.sync()
    assert finds(desk) == ["desk", "laptop"]


@pytest.mark.parametrize("withdrawal", ["unshare_all", "remove"])
def test_a_reader_tells_an_owner_that_was_rolled_back_what_it_had_withdrawn(machines, withdrawal):
    desk, guest, other = machines("desk", "guest", "other")
    for reader in (guest, other):
        pair(desk, reader)
        desk.devices.share_all(reader.name)
    assert finds(guest) == ["desk", "guest"]
    saved = desk.save_disk()
    getattr(desk.devices, withdrawal)("guest")
    assert finds(guest) == ["guest"]
    desk.boot_from(saved)
    assert finds(guest) == ["guest"] and finds(other) == ["desk", "other"]
    assert ("guest" in paired(desk)) == (withdrawal != "remove")
    assert "was put back" in desk.home.take_news()[0]
    if withdrawal == "remove":
        pair(desk, guest)
    desk.devices.share_all("guest")
    assert finds(guest) == ["desk", "guest"]


def test_the_group_tells_a_member_that_was_rolled_back(machines):
    desk, laptop, server, guest = machines("desk", "laptop", "server", "guest")
    join(desk, laptop, server)
    pair(desk, guest)
    desk.devices.share_all("guest")
    saved = desk.save_disk()
    desk.devices.unshare_all("guest")
    desk.devices.remove("server")
    desk.memory.privacy.set_private("of-desk")
    desk.boot_from(saved)
    laptop.memory.pull()
    assert paired(desk) == ["guest", "laptop"] and desk.history.sharing().refused()
    desk.memory.privacy.set_private("of-desk", False)
    assert finds(guest) == ["guest"]


def test_a_clock_that_is_set_back_revives_no_grant(machines):
    desk, guest = machines("desk", "guest")
    pair(desk, guest)
    desk.devices.share_all("guest", expires="1h")
    later = mock.Mock(wraps=datetime, now=lambda tz: datetime.now(UTC) + timedelta(hours=2))
    with ExitStack() as clocks:
        for module in (sharing, archive):
            clocks.enter_context(mock.patch.object(module, "datetime", later))
        assert finds(guest) == ["guest"]
    assert finds(guest) == ["guest"]


def test_a_clone_takes_a_key_of_its_own_and_stays_a_member(machines):
    desk, laptop, guest = machines("desk", "laptop", "guest")
    join(desk, laptop)
    pair(desk, guest)
    clone = machines.network.machine("clone")
    clone.boot_from(desk.save_disk())
    assert "guest" in cli(clone, "device", "name", "tower", "--new-key").err
    clone.close_files()
    clone.serve().devices.tell_mine()
    desk.devices.tell_mine()
    assert paired(laptop) == ["desk", "tower"] and paired(desk) == ["guest", "laptop", "tower"]
    assert {device.state for device in clone.devices.check() + laptop.devices.check()} == {"live"}


def test_a_member_that_was_rolled_back_is_told_however_many_cards_it_makes_first(machines):
    desk, laptop, server, guest = machines("desk", "laptop", "server", "guest")
    join(desk, laptop)
    pair(desk, guest)
    desk.devices.share_all("guest")
    desk.transcript("diary").prompt("zebra").save()
    desk.sync()
    saved = desk.save_disk()
    desk.devices.unshare_all("guest")
    desk.memory.privacy.set_private("diary")
    desk.boot_from(saved)
    for number in range(9):
        desk.devices.set_name(f"desk-{number}")
        update_card(desk.state, desk.history)
    laptop.memory.pull()
    assert finds(guest) == ["guest"]
    server.transcript("diary").prompt("zebra").save()
    server.sync()
    join(desk, server)
    assert "diary" not in finds(laptop)


def test_a_rollback_is_noticed_after_a_second_removal_too(machines):
    desk, guest = machines("desk", "guest")
    for _ in range(2):
        pair(desk, guest)
        desk.devices.share_all("guest")
        assert finds(guest) == ["desk", "guest"]
        saved = desk.save_disk()
        desk.devices.remove("guest")
        assert finds(guest) == ["guest"]
    desk.boot_from(saved)
    assert finds(guest) == ["guest"]


def test_a_rollback_to_before_a_member_joined_does_not_grant_it_anew(machines):
    desk, laptop, server = machines("desk", "laptop", "server")
    join(desk, laptop)
    saved = desk.save_disk()
    join(laptop, server)
    server.stop()
    desk.devices.unshare_all("server")
    desk.boot_from(saved)
    desk.memory.pull()
    assert {share.device: share.all for share in desk.devices.shares()} == {
        "laptop": True,
        "server": False,
    }


def test_a_device_that_is_taken_back_drops_what_its_thief_added(machines):
    desk, laptop, thief = machines("desk", "laptop", "thief")
    join(desk, laptop)
    desk.devices.remove("laptop")
    join(laptop, thief)
    join(desk, laptop)
    assert paired(laptop) == ["desk"] and finds(thief) == ["thief"]
    assert finds(desk) == finds(laptop) == ["desk", "laptop"]


def test_a_card_whose_times_have_no_zone_is_not_taken(machines):
    desk, laptop = machines("desk", "laptop")
    join(desk, laptop)
    copies = {desk.devices.fingerprint: datetime.now(UTC).replace(tzinfo=None)}
    entry = sign(laptop.state.identity, Card(counter=99, name="laptop", copies=copies))
    laptop.stop()
    Group(desk.state).take([entry.signed], desk.state.peers.named("laptop"))
    assert "no other machine" in cli(desk, "device", "list").out


def test_two_that_removed_each_other_pair_again_and_take_a_third_in(machines):
    desk, laptop, _ = all_ = machines("desk", "laptop", "server")
    join(desk, laptop)
    desk.devices.remove("laptop")
    laptop.devices.remove("desk")
    join(*all_)
    for machine in all_:
        machine.memory.pull()
    assert [finds(machine) for machine in all_] == [["desk", "laptop", "server"]] * 3


def test_a_device_that_was_removed_is_not_told_that_it_has_joined(machines):
    desk, laptop = machines("desk", "laptop")
    join(desk, laptop)
    desk.devices.remove("laptop")
    said = cli(laptop, "pair", "desk", "--mine")
    assert said.status and "has removed this device" in said.err
    assert "device remove desk" not in cli(laptop, "doctor").out
