"""Devices that a release paired join a group with no new code."""

from compatibility.choices import words_in
from compatibility.test_choices import install

from support.cli import run
from support.nodes import Network


def test_a_stored_pairing_joins_by_name_and_keeps_its_choices(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = both = [network.machine(name) for name in ("desk", "laptop")]
        for machine in both:
            machine.boot_from(install(machine.name, tmp_path / f"released-{machine.name}"))
            for stored in machine.devices.addresses():  # whatever listens there today is not ours
                machine.devices.remove_address(stored.device, stored.address)
            machine.serve()
        for machine, other in (both, both[::-1]):
            machine.devices.add_address(other.name, str(other.address))
        before = words_in(laptop.memory.search(limit=200, origins="desk").hits)
        guests = [share for share in desk.devices.shares() if share.device != "laptop"]

        with desk.here():
            assert "once you say so there" in run("pair", "laptop", "--mine").out
        with laptop.here():
            assert "Your devices are desk and laptop" in run("pair", "desk", "--mine").out

        assert [(each.name, each.mine) for each in laptop.devices.paired()] == [("desk", True)]
        assert [share for share in desk.devices.shares() if share.device != "laptop"] == guests
        assert before and words_in(laptop.memory.search(limit=200, origins="desk").hits) == before
        assert laptop.devices.shares()[0].all
