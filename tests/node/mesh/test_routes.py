"""Reaching a device whose port cannot be dialled."""

import socket
from contextlib import closing

import pytest

from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.transports.pipes import Route, shut, splice
from memspace.node.mesh.wire.protocol import HEALTH_CHECK
from memspace.origin.errors import Absent
from support.nodes import eventually, pair, soon


def tunnel(address, name="tunnel"):
    def carry(near):
        with socket.create_connection(address) as far:
            splice(near, lambda: far.recv(4096), far.sendall, lambda: shut(far))

    return Route(name, carry)


def broken(near):
    raise Absent("the login was refused")


def channel_to(desk, laptop, addresses, routes):
    certificate = laptop.state.peers.named("desk").certificate
    return closing(Channel(laptop.home, laptop.state.identity, certificate, addresses, routes))


def test_any_stream_of_bytes_carries_a_call(desk, laptop):
    with channel_to(desk, laptop, [], [Route("other", broken), tunnel(desk.address)]) as channel:
        assert channel.call(HEALTH_CHECK, b"", soon())
        assert channel.route()[0] == "tunnel"


def test_direct_is_preferred(desk, laptop):
    with channel_to(desk, laptop, [desk.address], [tunnel(desk.address)]) as channel:
        eventually(
            lambda: channel.call(HEALTH_CHECK, b"", soon()) and channel.route()[0] == "direct"
        )


def test_each_route_says_why_it_failed(desk, laptop):
    address = desk.address
    desk.stop()
    with (
        channel_to(desk, laptop, [address], [Route("tunnel", broken)]) as channel,
        pytest.raises(
            Absent, match=r"direct: no node answers at .*; tunnel: the login was refused"
        ),
    ):
        channel.call(HEALTH_CHECK, b"", soon())


def test_a_member_that_cannot_be_dialled_is_called_back(network, monkeypatch):
    monkeypatch.setattr("memspace.node.mesh.server.attending.GRACE_SECONDS", 0)
    monkeypatch.setattr("memspace.node.mesh.server.attending._LOOK_SECONDS", 0.05)
    desk, laptop = network.machine("desk"), network.machine("laptop")
    laptop.transcript("orders").prompt("feed the quokka").save()
    monkeypatch.setattr("memspace.node.mesh.devices.peers.Peers.learn_address", lambda *_: None)
    monkeypatch.setattr("memspace.node.copies.own_card.own_addresses", lambda _: [])
    pair(desk.serve(), laptop.serve(), mine=True)
    peer = desk.state.peers.named("laptop")
    eventually(lambda: desk.state.peers.attends(peer))
    answer = desk.memory.search("quokka")
    assert not peer.addresses and [hit.origin for hit in answer.hits] == ["laptop/orders"]
    assert [device.state for device in answer.devices] == ["live", "live"]
