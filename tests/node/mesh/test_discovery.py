"""mDNS on loopback. tests/end_to_end/test_finding_devices.py has it on a LAN."""

import time
from contextlib import ExitStack, closing

import pytest

from memspace.node.mesh.devices.state import NobodyNearby, PairingFailed
from memspace.node.mesh.discovery import lookup
from memspace.node.mesh.discovery.lookup import announce, find_again, follow, may_look_for
from memspace.node.mesh.discovery.mdns import Announcement, Mdns, links
from memspace.node.mesh.pairing import handshake
from memspace.node.service.daemon import _repeated, in_background
from memspace.node.system.address import Address
from memspace.origin.reach import ListRequest
from support.nodes import PATIENCE, eventually, soon

LOOPBACK = Address("127.0.0.1", 1)


def key(machine):
    return machine.devices.fingerprint[:16]


def on_loopback(machine):
    machine.state.remember_node(LOOPBACK, discovery=True)
    return machine


def announcing(state, address):
    state.remember_node(address, discovery=True)
    return in_background(_repeated("announce", lambda: announce(state, address)))


def heard(listener, machine):
    with closing(lookup.nearby(listener.state, PATIENCE)) as announcements:
        return next(one for one in announcements if one.key == key(machine))


def waiting(monkeypatch, *announcements):
    """Loopback is shared with other tests, whose open windows must not be tried."""
    monkeypatch.setattr(handshake, "nearby", lambda *_: (one for one in announcements))


def test_a_name_is_announced_only_while_a_code_is_shown(network, desk):
    listener = on_loopback(network.machine("listener"))
    with announcing(desk.state, desk.address):
        assert heard(listener, desk) == Announcement(key(desk), (desk.address,), None)
        with desk.devices.pairing():
            eventually(lambda: heard(listener, desk).name == "desk")
        eventually(lambda: heard(listener, desk).name is None)


def test_a_node_learns_where_a_peer_went(desk, laptop):
    desk.stop()
    desk.serve()
    with announcing(laptop.state, LOOPBACK), announcing(desk.state, desk.address):
        eventually(lambda: str(desk.address) in laptop.devices.paired()[0].addresses)
    assert laptop.mount("desk").ask(ListRequest(), soon()).origins == 0


def test_a_forged_announcement_changes_nothing(network, desk, laptop):
    other = network.machine("other").serve()
    peer = laptop.state.peers.named("desk")
    # The real key answers at the alias, as it would through a forger's relay.
    alias = Address("localhost", desk.address.port)
    for address in (other.address, alias):
        assert follow(laptop.state, peer, Announcement(key(desk), (address,))) is None
    desk.stop()
    assert follow(laptop.state, peer, Announcement(key(desk), (other.address,))) is None
    assert laptop.state.peers.named("desk").addresses == peer.addresses


def test_malformed_announcements_are_dropped_or_tamed(network):
    listener = on_loopback(network.machine("listener"))
    own = key(network.machine("forger"))
    beyond = Address("192.0.2.1", 1)
    with closing(Mdns(links(LOOPBACK.host))) as mdns:
        mdns.announce(Announcement(f"{own}\x1b[2J", (LOOPBACK,)))
        mdns.announce(Announcement(own, (beyond, LOOPBACK), "\x1b[2Jdesk"))
        found = list(lookup.nearby(listener.state, 1.5))
    assert [one for one in found if own in one.key] == [Announcement(own, (LOOPBACK,), None)]


def test_no_look_up_for_a_tunnel_or_without_discovery(laptop, monkeypatch):
    monkeypatch.setattr(lookup, "nearby", lambda *_: pytest.fail("it looked"))
    tunnelled = laptop.state.peers.named("desk")
    on_lan = tunnelled._replace(addresses=(Address("192.0.2.1", 1),))
    assert may_look_for(laptop.state, on_lan)
    assert find_again(laptop.state, tunnelled) is None
    laptop.serve().stop()
    assert find_again(laptop.state, on_lan) is None


def test_an_address_on_no_interface_is_no_error(network, caplog):
    with announcing(network.machine("lost").state, Address("192.0.2.1", 1)):
        time.sleep(0.1)
    assert not caplog.records


def test_a_code_is_tried_on_each_waiting_node_up_to_a_cap(network, monkeypatch):
    joiner = on_loopback(network.machine("joiner"))
    hosts = [network.machine(f"host-{n}").serve() for n in range(handshake.MOST_GUESSES + 1)]
    claims = [Announcement(key(host), (host.address,), host.name) for host in hosts]
    with ExitStack() as stack:
        code = [stack.enter_context(host.devices.pairing()).code for host in hosts][-1]
        waiting(monkeypatch, claims[-1]._replace(name=None))
        with pytest.raises(NobodyNearby, match="--at"):
            joiner.devices.join(code)

        waiting(monkeypatch, claims[0], *claims)
        with pytest.raises(PairingFailed, match="3 devices"):
            joiner.devices.join(code)
        tries = [host.state.database.value("SELECT tries FROM pairing_window") for host in hosts]
        assert tries == [1, 1, 1, 0]

        impostor = claims[-1]._replace(addresses=claims[0].addresses)
        waiting(monkeypatch, impostor, *claims[1:])
        assert joiner.devices.join(code).name == hosts[-1].name
    assert [address.learned for address in joiner.devices.addresses()] == [True]
