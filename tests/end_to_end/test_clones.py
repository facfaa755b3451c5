"""Two live machines with one key are named, and so is a node with older rules for secrets."""

import pytest

from memspace.client.doctor.connections import check_devices, check_node
from memspace.node.archive import changes
from memspace.node.mesh.devices.clones import CURE
from memspace.node.service import daemon
from memspace.node.system.database import StorageError
from memspace.privacy import redactor
from support.cli import run
from support.nodes import Network, pair


def idle(*_):
    while True:
        yield 60


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "follow_peers", idle)
    with Network(tmp_path) as network:
        yield network


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    desk.transcript("orders").prompt("zebra").save()
    return desk.serve()


def cures(machine):
    with machine.here():
        return [sign.remedy for sign in check_devices(machine.home) if sign.state == "fault"]


def cli(machine, *arguments):
    with machine.here():
        result = run(*arguments)
    return result.out + result.err


def test_a_guest_notices_two_machines_that_take_turns(network, desk):
    laptop, clone = network.machine("laptop"), network.machine("clone")
    pair(desk, laptop)
    desk.devices.share_all("laptop", copy=True)
    clone.boot_from(desk.save_disk())
    port = desk.address.port
    assert CURE not in cli(laptop, "pull")
    desk.stop()
    clone.serve(port)
    assert CURE not in cli(laptop, "pull") and not cures(laptop)
    clone.stop()
    desk.serve(port)
    assert CURE in cli(laptop, "pull") and CURE in cli(laptop, "device", "list")
    assert cures(laptop) == [CURE]


def test_my_devices_and_both_clones_notice_from_the_cards(network, desk):
    laptop, clone = network.machine("laptop").serve(), network.machine("clone")
    pair(desk, laptop, mine=True)
    desk.devices.tell_mine()
    clone.boot_from(desk.save_disk())
    clone.serve()
    for machine in [clone, clone, desk, desk] * 4:
        machine.devices.tell_mine()
    assert [cures(machine) for machine in (desk, clone, laptop)] == [[CURE]] * 3
    clone.stop()
    cli(clone, "device", "name", "tower", "--new-key")
    clone.close_files()
    for machine in (clone.serve(), desk, desk):
        machine.devices.tell_mine()
    assert [cures(machine) for machine in (desk, clone, laptop)] == [[]] * 3


def test_rollbacks_are_silent(network, desk):
    laptop = network.machine("laptop").serve()
    pair(desk, laptop, mine=True)
    saved = desk.save_disk()
    for number in range(4):
        desk.devices.set_name(f"desk{number}")
        for _ in range(2):
            desk.devices.tell_mine()
        assert not cures(laptop) and not cures(desk)
        desk.boot_from(saved)


def test_rules_never_go_back(network, monkeypatch):
    desk = network.machine("desk")
    desk.transcript("orders").prompt("zebra").save()
    with monkeypatch.context() as newer:
        newer.setattr(redactor, "RULES_VERSION", redactor.RULES_VERSION + 1)
        desk.home.config.write_text("[redaction]\nallow = ['newer']\n")
        desk.sync()
    masked = changes.counters(desk.history.db)
    desk.home.config.write_text("")
    desk.close_files()
    desk.transcript("orders").prompt("zebra again").save()
    with pytest.raises(StorageError, match="newer memspace"):
        desk.sync()
    said = cli(desk, "search", "zebra")
    assert "zebra" in said and "newer memspace" in said
    assert changes.counters(desk.history.db) == masked


def test_doctor_names_a_node_with_older_rules(desk, monkeypatch):
    assert [sign.state for sign in check_node(desk.home)] == ["ok"]
    desk.stop()
    monkeypatch.setattr(daemon, "RULES_VERSION", redactor.RULES_VERSION - 1)
    (sign,) = check_node(desk.serve().home)
    assert sign.state == "fault" and "older" in sign.message
