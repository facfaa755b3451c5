"""Discovery on a LAN of network namespaces."""

import json

import pytest

from memspace.node.system.running import listening_node
from support.namespaces import Lan
from support.nodes import PATIENCE, Network, eventually


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """Paired by a bare code. Desk's node was started by `pair`, and laptop runs none."""
    with Lan() as lan, Network(tmp_path_factory.mktemp("lan")) as network:
        desk, laptop = network.machine("desk", lan.host()), network.machine("laptop", lan.host())
        desk.transcript("orders").prompt("the quokka build fails").save()
        hidden = network.machine("hidden", desk.host)
        hidden.spawn("node", "run", "--listen", "127.0.0.1:0")
        host = desk.spawn("pair", "--json")
        code = json.loads(host.stdout.readline())["code"]
        eventually(lambda: listening_node(hidden.home))
        assert "Paired with desk" in laptop.run("pair", code).stdout
        assert host.wait(PATIENCE) == 0
        desk.run("share", "add", "orders", "--with", "laptop")
        yield desk, laptop


def test_nearby_lists_the_lan_but_no_node_that_keeps_to_loopback(machines):
    desk, laptop = machines
    assert laptop.json("device", "nearby") == [
        {
            "name": "desk",
            "key": desk.devices.fingerprint[:16],
            "addresses": [str(desk.address)],
            "paired": True,
            "pairing": False,
        }
    ]


def test_a_reader_without_a_node_finds_a_device_that_moved(machines):
    desk, laptop = machines
    desk.host.change_address()
    assert eventually(lambda: laptop.json("search", "quokka")["hits"])
    assert str(desk.address) in laptop.devices.paired()[0].addresses
    assert listening_node(laptop.home) is None


def test_a_node_follows_a_device_that_moved_without_being_asked(machines):
    desk, laptop = machines
    laptop.start()
    desk.host.change_address()
    eventually(lambda: str(desk.address) in laptop.devices.paired()[0].addresses)
    laptop.stop()
