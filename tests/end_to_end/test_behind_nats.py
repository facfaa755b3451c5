"""Real nodes, each behind a NAT of its own, brought together by the commands that they advise."""

import json
import re
import time

import pytest

from support.namespaces import Lan
from support.nodes import PATIENCE, Network, eventually
from support.three_devices import write_history


@pytest.fixture
def lan():
    with Lan() as lan:
        yield lan


@pytest.fixture
def network(lan, tmp_path):
    with Network(tmp_path) as network:
        yield network


def started(network, **hosts):
    machines = [network.machine(name, host) for name, host in hosts.items()]
    for machine in machines:
        if machine.name != "hub":
            write_history(machine, "orders", f"the quokka deploy fails on {machine.name}")
        machine.start(wait=False)
    return [machine.wait_until_synced() for machine in machines]


def pair_with(host, joiner, flag="--mine"):
    waiting = host.spawn("pair", "--mine", "--json")
    code = json.loads(waiting.stdout.readline())["code"]
    joined = joiner.run("pair", code, flag, "--at", host.address)
    assert waiting.wait(PATIENCE) == 0, waiting.stderr.read()
    return joined


def reads_live(reader, owner):
    answer = reader.json("search", "quokka")
    is_live = (owner.name, "live") in [(each["name"], each["state"]) for each in answer["devices"]]
    return is_live and f"{owner.name}/orders" in [hit["origin"] for hit in answer["hits"]]


def follow_advice(machine, printed):
    return machine.run("device", "confirm", re.search(r"device confirm (\w{16})", printed)[1])


def test_two_devices_meet_at_a_relay_only_hub_and_one_moves(lan, network):
    hosts = {"hub": lan.host(), "desk": lan.host_behind_nat(), "laptop": lan.host_behind_nat()}
    hub, desk, laptop = started(network, **hosts)
    hub.run("hub", "on", "--relay-only")
    pair_with(hub, desk, "--relay-only")
    advice = pair_with(hub, laptop, "--relay-only").stderr
    assert not reads_live(laptop, desk)
    follow_advice(laptop, follow_advice(desk, advice).stderr)
    eventually(lambda: reads_live(laptop, desk) and reads_live(desk, laptop))
    (seen,) = (each for each in laptop.json("device", "list") if each["name"] == "desk")
    assert seen["route"] == "through hub" and list(seen["failed_routes"]) == ["direct"]

    began = time.monotonic()
    desk.host.change_network()
    eventually(lambda: reads_live(laptop, desk))
    print(f"Back after {time.monotonic() - began:.1f} s on another network.")
    eventually(lambda: reads_live(desk, laptop))

    began = time.monotonic()
    desk.host.router.change_address()  # which the desk cannot see
    eventually(lambda: reads_live(laptop, desk))
    print(f"Back after {time.monotonic() - began:.1f} s with another public address.")

    laptop.stop()
    eventually(lambda: reads_live(laptop, desk))
    assert not hub.json("search", "quokka")["hits"]
    hub.run("hub", "off")
    assert not reads_live(laptop, desk)
    assert hub.stop() == 0 and desk.stop() == 0
    assert not any(b"quokka" in f.read_bytes() for f in hub.home.path.rglob("*") if f.is_file())
    assert "Traceback" not in "".join(each.log.read_text() for each in (hub, desk, laptop))


def test_a_device_behind_a_nat_is_called_back_with_no_hub(lan, network):
    server, laptop = started(network, server=lan.host(), laptop=lan.host_behind_nat())
    pair_with(server, laptop)
    eventually(lambda: reads_live(server, laptop))
    assert server.json("device", "list")[0]["route"] == "called back"
    assert "(called back)" in server.spawn("doctor").communicate(timeout=PATIENCE)[0]
