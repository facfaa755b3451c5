"""A device that is known to be down gets a short wait, and is still tried."""

import socket
import time
from contextlib import closing

import pytest

from memspace.node.mesh.devices.outages import SHORTEST_WAIT_SECONDS
from memspace.node.mesh.transports.direct import Channel
from memspace.origin import registry
from memspace.origin.errors import Silent


@pytest.fixture
def outages(laptop):
    return laptop.state.peers.outages


@pytest.fixture
def peer(laptop):
    return laptop.state.peers.named("desk")


@pytest.mark.parametrize(("pulled", "state"), [(True, "cached"), (False, "unreachable")])
def test_a_silent_device_is_only_pinged_until_it_is_back(desk, memory, monkeypatch, pulled, state):
    memory.origins()
    if pulled:
        memory.pull()
    port, calls, call = desk.address.port, [], Channel.call
    desk.stop()

    def spy(self, method, request, deadline):
        if self._home is memory.home:
            calls.append(method.name)
        return call(self, method, request, deadline)

    monkeypatch.setattr(Channel, "call", spy)
    with closing(socket.create_server(("127.0.0.1", port))), monkeypatch.context() as patch:
        patch.setattr(registry, "DEADLINE_SECONDS", 0.6)
        for origins in ((), (), "desk/orders"):
            answer = memory.search("quokka", origins=origins)
            assert (answer.devices[-1].state, bool(answer.hits)) == (state, pulled)
            assert answer.devices[-1].note == "no answer in time"
    assert calls == ["Search", "Check", "Check"]

    desk.serve(port)
    monkeypatch.setattr(
        "memspace.node.mesh.devices.outages.SHORTEST_WAIT_SECONDS", 1.2
    )  # for a busy machine
    assert [memory.search().devices[1].state for _ in range(2)] == ["live", "live"]
    assert calls[3:] == ["Check", "Search", "Search"]


def test_the_whole_deadline_is_given_now_and_then(outages, peer, monkeypatch):
    start, full_tries = time.time(), []
    for second in range(0, 2000, 10):
        monkeypatch.setattr(time, "time", lambda second=second: start + second)
        if outages.short_wait(peer) is None:
            full_tries.append(second)
            outages.begin(peer, Silent("no answer"))
    assert full_tries == [0, 30, 60, 120, 240, 480, 960, 1560]


def test_a_slow_link_earns_a_longer_wait(outages, peer):
    outages.begin(peer, Silent("no answer"))
    outages.note_latency(peer, 0.6)
    assert 0.6 < outages.short_wait(peer) < registry.DEADLINE_SECONDS
    outages.note_latency(peer, 0.01)
    assert outages.short_wait(peer) == SHORTEST_WAIT_SECONDS
