"""A hub, between devices that know no address of each other."""

import shutil
import socket
import threading
from contextlib import closing

import pytest

from memspace.client.doctor.connections import check_devices
from memspace.node.copies.folder import CopyFolder
from memspace.node.mesh.devices import statements
from memspace.node.mesh.devices.certificates import new_identity
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.roster import Roster
from memspace.node.mesh.devices.statements import Add, Card, RelayOnly, Tombstone
from memspace.node.mesh.server import attending, relaying
from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.transports.dialling import dial, grpc
from memspace.node.mesh.wire.relaying import ACCEPT, RELAY, frame, read_frame
from memspace.node.system.address import Address
from memspace.origin.errors import MemspaceError, NotFound
from support.cli import run
from support.nodes import PATIENCE, eventually, pair, soon


@pytest.fixture
def hub(network, monkeypatch):
    monkeypatch.setattr(attending, "_LOOK_SECONDS", 0.02)
    monkeypatch.setattr(attending, "GRACE_SECONDS", PATIENCE)
    monkeypatch.setattr("memspace.node.copies.own_card.own_addresses", lambda _: [])
    return network.machine("hub").serve()


def join(network, hub, name, serve=False):
    machine = network.machine(name)
    machine.transcript("orders").prompt(f"feed the quokka on {name}").save()
    machine.serve() if serve else machine.sync()
    pair(hub, machine, mine=True)
    if serve:
        eventually(lambda: name in hub.devices.hub.status().connected)
    return machine


def found(machine):
    return {hit.origin for hit in machine.memory.search("quokka").hits}


def states(machine):
    return {device.name: device.state for device in machine.memory.search("quokka").devices}


def names(machine):
    return [device.name for device in machine.devices.paired()]


def sent_by(hub, reader, *entries):
    """What a thief who holds the hub could send."""
    Group(reader.state).take([entry.signed for entry in entries], reader.state.peers.named("hub"))


def test_a_device_with_no_node_searches_through_the_hub_until_it_is_off(network, hub):
    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    desk.devices.tell_mine()
    assert found(laptop) == {"desk/orders", "laptop/orders"}
    checked = {device.name: device for device in laptop.devices.check()}
    assert (checked["desk"].route, checked["hub"].route) == ("through hub", "direct")
    hub.devices.hub.turn_off()
    assert states(laptop)["desk"] == "unreachable"


def test_device_list_and_doctor_give_the_route_and_why_the_others_failed(network, hub):
    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    desk.devices.tell_mine()
    with socket.socket() as closed, laptop.here():
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        laptop.devices.add_address("desk", place)
        listed, why = run("device", "list"), f"direct: no node answers at {place}"
        assert "through hub" in listed.out and f"desk: not {why}" in listed.err
        signs = [sign.message for sign in check_devices(laptop.home) if sign.subject == "desk"]
        assert "(through hub)" in signs[0] and f"Not {why}" in signs[0]
        laptop.devices.remove_address("desk", place)
        desk.stop()
        eventually(lambda: "desk" not in hub.devices.hub.status().connected)
        assert "desk: through hub: its node is not connected" in run("device", "list").err


def test_a_node_on_a_new_network_attends_anew_without_waiting_for_silence(
    network, hub, monkeypatch
):
    monkeypatch.setattr(attending, "_SILENT_SECONDS", 2 * PATIENCE)
    hub.devices.hub.turn_on()
    desk, attended = join(network, hub, "desk", serve=True), []
    attend = relaying.Relaying._attend
    monkeypatch.setattr(
        relaying.Relaying, "_attend", lambda own, end: attended.append(end.key) or attend(own, end)
    )
    monkeypatch.setattr(attending, "own_addresses", lambda _: [Address("192.0.2.7", 7477)])
    eventually(lambda: desk.devices.fingerprint in attended)


def test_the_hub_cannot_read_what_it_relays_and_is_asked_nothing(network, hub, monkeypatch):
    relayed, asked = [], []
    frames, respond = relaying.Relaying._frames, Service.respond

    def tapped(*arguments):
        for message in frames(*arguments):
            relayed.append(message)
            yield message

    def overheard(service, method, requests, caller):
        if service._state.name == "hub":
            asked.append(method.name)
        return respond(service, method, requests, caller)

    monkeypatch.setattr(relaying.Relaying, "_frames", tapped)
    monkeypatch.setattr(Service, "respond", overheard)
    hub.devices.hub.turn_on(relay_only=True)
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    for one, other in ((laptop, "desk"), (desk, "laptop")):
        one.devices.hub.confirm(one.devices.hub.find_waiting(other))
    assert "desk/orders" in found(laptop) and laptop.memory.pull().devices[0].received
    seen = b"".join(read_frame(message).data for message in relayed)
    assert len(seen) > 4000 and not any(word in seen for word in (b"quokka", b"orders", b"Search"))
    assert set(asked) <= {"Pair", "Peek", "Roster"}
    assert found(hub) == set() and not hub.devices.hub.copies()


def test_no_address_is_learnt_from_a_relayed_call(network, hub, monkeypatch):
    """Not even from a caller that gives its port."""
    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    desk.devices.tell_mine()
    told = "memspace.node.mesh.transports.direct.Channel._metadata"
    monkeypatch.setattr(told, lambda _: [("memspace-port", "7477")])
    assert states(laptop)["desk"] == "live"
    assert desk.state.peers.named("laptop").addresses == ()


def test_the_hub_cuts_off_a_removed_device_and_serves_no_guest(network, hub):
    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    desk.devices.tell_mine()
    assert states(laptop)["desk"] == "live"
    Group(hub.state).remove(laptop.devices.fingerprint, keep=False)
    assert states(laptop)["desk"] == "unreachable"
    pair(hub, guest := network.machine("guest"))
    with Streams(guest, hub) as streams:
        assert streams.relay(desk).code() == grpc.StatusCode.PERMISSION_DENIED


class Streams(closing):
    def __init__(self, machine, hub):
        super().__init__(self)
        certificate = machine.state.peers.named("hub").certificate
        self._channel = dial(machine.state.identity, certificate, [hub.address], soon())
        self._ended = threading.Event()

    def open(self, method, opening):
        def requests():
            yield opening
            self._ended.wait(PATIENCE)

        return self._channel.stream_stream(method.path)(requests(), PATIENCE)

    def relay(self, callee):
        return self.open(RELAY, frame(device=callee.devices.fingerprint))

    def close(self):
        self._ended.set()
        self._channel.close()


def test_one_device_cannot_use_up_the_hub(network, hub, monkeypatch):
    monkeypatch.setattr(relaying, "MOST_STREAMS", 4)
    hub.devices.hub.turn_on()
    desk = join(network, hub, "desk", serve=True)
    laptop, greedy = join(network, hub, "laptop"), join(network, hub, "greedy")
    desk.devices.tell_mine()
    with Streams(greedy, hub) as streams:
        calls = [streams.relay(desk) for _ in range(12)]
        eventually(lambda: sum(call.done() for call in calls) >= 8)
        assert grpc.StatusCode.RESOURCE_EXHAUSTED in {c.code() for c in calls if c.done()}
        assert states(laptop) == {"laptop": "live", "desk": "live", "hub": "live"}
        assert streams.open(ACCEPT, frame(slot="ab" * 16)).code() == grpc.StatusCode.NOT_FOUND
        assert streams.open(RELAY, b"\xff").code() == grpc.StatusCode.INVALID_ARGUMENT


def test_no_two_relayed_connections_queue_in_one(network, hub, monkeypatch):
    """Or one device's copying would hold up another's search on a slow uplink."""
    remote_ends, accept = [], relaying.Relaying._accept

    def noted(own, end, slot):
        if own._connections[slot].caller.key == laptop.devices.fingerprint:
            remote_ends.append(end.context.peer())
        return accept(own, end, slot)

    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    monkeypatch.setattr(relaying.Relaying, "_accept", noted)
    with Streams(laptop, hub) as streams:
        calls = [streams.relay(desk) for _ in range(3)]
        eventually(lambda: len(remote_ends) >= len(calls))
        assert len(set(remote_ends)) == len(remote_ends)


def test_devices_that_a_relay_only_hub_introduces_wait_to_be_confirmed(network, hub):
    hub.devices.hub.turn_on(relay_only=True)
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    assert states(laptop) == {"laptop": "live"} and found(hub) == set()
    assert not laptop.devices.hub.confirm(laptop.devices.hub.find_waiting("desk"))
    assert found(laptop) == {"laptop/orders"}
    desk.devices.hub.confirm(desk.devices.hub.find_waiting(laptop.devices.fingerprint[:16]))
    assert found(laptop) == {"desk/orders", "laptop/orders"}
    assert found(hub) == set() and not any(each.origins for each in hub.memory.pull().devices)
    with pytest.raises(MemspaceError, match="relay-only"):
        desk.devices.share_all("hub")
    with pytest.raises(MemspaceError, match="relay-only"):
        hub.devices.remove("desk")

    third = join(network, hub, "third")
    third.devices.hub.confirm(third.devices.hub.find_waiting("desk"))
    desk.devices.hub.confirm(desk.devices.hub.find_waiting("third"))
    for each in (third, laptop):
        each.devices.tell_mine()
    assert names(third) == ["desk", "hub", "laptop"] and names(laptop) == ["desk", "hub", "third"]


def join_relay_only(hub, machine):
    with hub.devices.pairing(seconds=PATIENCE, mine=True) as pairing:
        return machine.devices.hub.join_relay_only(pairing.code, str(hub.address))


@pytest.mark.parametrize("thief", ["hides its limit", "exempts a key of its own"])
def test_a_stolen_hub_gets_nothing_from_a_device_that_pairs_later(network, hub, monkeypatch, thief):
    desk, laptop = network.machine("desk").serve(), network.machine("laptop")
    desk.transcript("orders").prompt("feed the quokka").save()
    desk.sync()
    pair(desk, laptop, mine=True)
    hub.devices.hub.turn_on()
    if thief == "exempts a key of its own":
        key = hub.state.identity
        later = statements.sign(key, Add(subject=new_identity().fingerprint)).signed.id
        limit = RelayOnly(subject=key.fingerprint, heard=(later,))
        monkeypatch.setattr(Roster, "giving_up_reading", lambda _: limit)
        hub.devices.hub.turn_on(relay_only=True)
    with pytest.raises(MemspaceError, match="nothing was paired"):
        join_relay_only(hub, laptop)
    hub.devices.tell_mine()
    assert found(hub) == set() and names(desk) == ["laptop"] and names(laptop) == ["desk"]


def test_a_hub_that_proves_to_be_relay_only_is_so_for_all_my_devices(network, hub):
    desk, laptop = network.machine("desk").serve(), network.machine("laptop")
    pair(desk, laptop, mine=True)
    hub.devices.hub.turn_on(relay_only=True)
    joined = join_relay_only(hub, laptop)
    assert joined.mine and joined.hub and joined.relay_only and not hub.devices.mine.members()
    assert desk.state.peers.named("hub").relay_only


def test_turning_relay_only_leaves_no_copy_that_was_set_aside_or_under_way(network, hub):
    hub.devices.hub.turn_on()
    desk = join(network, hub, "desk", serve=True)
    hub.memory.pull()
    hub.stop()
    folder = CopyFolder(hub.home, desk.devices.fingerprint)
    shutil.copytree(folder.path, folder.spool)
    whole = shutil.copytree(folder.path, hub.folder / "whole")
    folder.give_up_damaged()
    turning = threading.Thread(target=hub.devices.hub.turn_on, args=(True,))
    with folder.locked(PATIENCE):
        turning.start()
        eventually(lambda: desk.state.peers.named("hub").relay_only)
        shutil.copytree(whole, folder.path)  # a transfer writes its last page
    turning.join()
    assert not [each for each in folder.path.parent.iterdir() if each.is_dir()]


def test_a_refused_device_leaves_the_hub(network, hub):
    hub.devices.hub.turn_on(relay_only=True)
    desk, _ = join(network, hub, "desk"), join(network, hub, "stranger")
    desk.devices.hub.refuse(desk.devices.hub.find_waiting("stranger"))
    assert names(hub) == ["desk"] and not desk.devices.hub.waiting()
    with pytest.raises(NotFound):
        desk.devices.hub.find_waiting("stranger")


def test_a_member_that_turns_relay_only_stays_so_whatever_its_thief_signs(network, hub):
    hub.devices.hub.turn_on()
    desk, laptop = join(network, hub, "desk", serve=True), join(network, hub, "laptop")
    hub.memory.pull()
    assert "desk/orders" in found(hub) and hub.devices.hub.copies() == ["desk"]
    hub.devices.hub.turn_on(relay_only=True)
    assert found(hub) == set() and not hub.devices.hub.copies()
    assert names(desk) == ["hub", "laptop"] and "desk/orders" in found(laptop)

    hub.devices.hub.turn_on()
    desk.devices.mine.add("hub")
    key, made_up, victim = hub.state.identity, new_identity(), laptop.devices.fingerprint
    forged = [
        statements.sign(key, Tombstone(subject=victim)),
        statements.sign(key, RelayOnly(subject=key.fingerprint, nonce="again")),
        statements.sign(key, Add(subject=made_up.fingerprint)),
        statements.sign(made_up, Card(name="laptop", counter=1)),
        statements.sign(made_up, Tombstone(subject=victim)),
    ]
    for entry in forged:
        sent_by(hub, desk, entry)
    sent_by(hub, desk, *forged)
    assert found(hub) == set() and names(desk) == ["hub", "laptop"]
    assert [each.fingerprint for each in desk.devices.hub.waiting()] == [made_up.fingerprint]

    desk.devices.remove("hub")
    pair(hub, desk, mine=True)
    eventually(lambda: "desk/orders" in found(hub))
    assert not hub.devices.hub.status().relay_only and not desk.devices.hub.waiting()
