"""Five real nodes on a LAN of network namespaces become one group, with four codes."""

import json

from support.namespaces import Lan
from support.nodes import PATIENCE, Network, eventually
from support.three_devices import origins_found, pair_by_code

NAMES = ("desk", "laptop", "server", "tablet", "tower")
EVERYTHING = {f"{name}/of-{name}" for name in NAMES}


def join(host, joiner):
    waiting = host.spawn("pair", "--mine", "--json")
    said = joiner.run("pair", json.loads(waiting.stdout.readline())["code"], "--mine")
    assert waiting.wait(PATIENCE) == 0
    return said.stdout


def copied_on(machine):
    members = machine.devices.mine.members()
    return {each.name for each in members for copy in each.copies if copy.device == machine.name}


def test_five_devices_join_with_four_codes(tmp_path):
    with Lan() as lan, Network(tmp_path) as network:
        machines = [network.machine(name, lan.host()) for name in (*NAMES, "guest")]
        desk, laptop, server, tablet, tower, guest = machines
        mine = machines[:-1]
        for machine in machines:
            machine.transcript(f"of-{machine.name}").prompt("quokka").save()
        for machine in (desk, tower):
            machine.transcript("diary").prompt("quokka").save()
        for machine in [machine.start(wait=False) for machine in machines]:
            machine.wait_until_synced()
        desk.run("origin", "private", "diary")
        pair_by_code(desk, guest)
        desk.run("share", "add", "of-desk", "--with", "guest")
        guest.run("share", "add", "--all", "--with", "desk", "--copy")

        join(desk, laptop)
        join(laptop, server)
        join(server, tablet)
        eventually(lambda: {"desk", "laptop"} <= copied_on(tablet))
        assert [desk.stop(), laptop.stop()] == [0, 0]
        assert "desk, laptop, server, tablet and tower" in join(tablet, tower)
        eventually(lambda: origins_found(tablet, "quokka") == EVERYTHING)

        desk.start()
        laptop.start()
        for machine in mine:
            eventually(lambda m=machine: copied_on(m) == set(NAMES) - {m.name})
        besides = {"desk": {"desk/diary", "guest/of-guest"}, "tower": {"tower/diary"}}
        for machine in mine:
            assert origins_found(machine, "quokka") == EVERYTHING | besides.get(machine.name, set())
        assert origins_found(guest, "quokka") == {"guest/of-guest", "desk/of-desk"}
        assert [device["name"] for device in guest.json("device", "list")] == ["desk"]

        assert [machine.stop() for machine in machines] == [0] * len(machines)
        for machine in mine:
            assert origins_found(machine, "quokka") == EVERYTHING | besides.get(machine.name, set())
