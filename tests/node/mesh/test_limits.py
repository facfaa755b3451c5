import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from memspace.node.local.reach import LocalReach
from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.server import limits
from memspace.node.mesh.server.limits import Budget, OverLimit
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.wire.protocol import METHODS, Method
from memspace.origin.errors import Unreachable
from memspace.origin.query import Query
from memspace.origin.reach import ListRequest, Search
from support.nodes import PATIENCE, eventually, pair, soon

WATCH = Method("Watch", "/grpc.health.v1.Health/Watch", None, None, False, True)


def search(mount):
    return mount.ask(Search(Query(text="quokka")), soon()).candidates


def join(network, desk, name):
    machine = network.machine(name)
    pair(desk, machine)
    desk.devices.share_all(name)
    return machine


def dial(machine, node):
    certificate = accept(node.state.identity.certificate.encode())
    return closing(Channel(machine.home, machine.state.identity, certificate, [node.address]))


def test_thirty_two_clients_of_one_peer_see_no_error(network, desk):
    mount = join(network, desk, "laptop").mount("desk")
    assert search(mount)
    with ThreadPoolExecutor(32) as clients:
        assert all(clients.map(lambda _: search(mount), range(320)))


def test_a_peer_at_its_limit_is_refused_and_starves_nobody(network, desk, monkeypatch, caplog):
    greedy, other = (join(network, desk, name).mount("desk") for name in ("greedy", "other"))
    assert search(greedy)
    release, working, listing = threading.Event(), [], LocalReach.ask

    def stuck(reach, request, deadline):
        if isinstance(request, ListRequest):
            working.append(1)
            release.wait(PATIENCE)
        return listing(reach, request, deadline)

    monkeypatch.setattr(LocalReach, "ask", stuck)
    with ThreadPoolExecutor(limits.OPEN_CALLS + 5) as clients, ExitStack() as stack:
        stack.callback(release.set)
        calls = [
            clients.submit(greedy.ask, ListRequest(), soon()) for _ in range(limits.OPEN_CALLS + 5)
        ]
        eventually(lambda: sum(call.done() for call in calls) == 5)
        assert all("too busy" in str(call.exception()) for call in calls if call.done())
        assert search(other) and len(working) == limits.WORKED_ON
    assert sum(call.exception() is None for call in calls) == limits.OPEN_CALLS
    assert search(greedy) and caplog.text.count("over its limit") == 1


def test_standing_streams_are_capped_and_leave_searches_answered(network, desk):
    peers = [join(network, desk, f"peer-{number}") for number in range(4)]
    with ExitStack() as stack:
        for peer in peers:
            channel = stack.enter_context(dial(peer, desk))
            for _ in range(limits.STANDING_CALLS):
                assert next(stack.enter_context(closing(channel.stream(WATCH, b"", soon()))))
        assert all(search(peer.mount("desk")) for peer in peers)
        with pytest.raises(Unreachable, match="too busy"):
            next(channel.stream(WATCH, b"", soon()))


def test_the_rate_is_each_peers_own_and_comes_back(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(limits, "time", clock)
    monkeypatch.setattr(limits, "BURST", 10)
    monkeypatch.setattr(limits, "CALLS_PER_SECOND", 4)
    budgets = {key: Budget(key) for key in "ab"}

    def served(key):
        for count in range(100):
            try:
                list(budgets[key].serve(METHODS["Search"].path, 1e9, (reply for reply in [b""])))
            except OverLimit:
                return count
        return None

    assert (served("a"), served("a"), served("b")) == (10, 0, 10)
    clock.now += 1
    assert served("a") == 4
    clock.now += 3600
    assert served("a") == 10


def test_a_reader_that_stalls_holds_no_turn():
    budget, path = Budget("a"), METHODS["Fetch"].path
    streams = [
        budget.serve(path, time.monotonic(), (page for page in [b"1", b"2"]))
        for _ in range(limits.OPEN_CALLS)
    ]
    assert {next(stream) for stream in streams} == {b"1"}
    assert all(list(stream) == [b"2"] for stream in streams)


def test_threads_come_with_calls_and_go_when_idle(monkeypatch):
    monkeypatch.setattr(limits, "POOL_SECONDS", 0.01)
    together = threading.Barrier(40)

    def meet():
        together.wait(PATIENCE)
        return threading.current_thread()

    with limits.CallThreads() as pool:
        used = [call.result() for call in [pool.submit(meet) for _ in range(40)]]
        eventually(lambda: not any(thread.is_alive() for thread in used))
        assert isinstance(pool.submit(int, "x").exception(), ValueError)


def test_steady_calls_do_not_keep_a_thread_for_good(monkeypatch):
    monkeypatch.setattr(limits, "POOL_SECONDS", 0.2)
    with limits.CallThreads() as pool:
        first = pool.submit(threading.current_thread).result()
        eventually(lambda: pool.submit(int).result() == 0 and not first.is_alive())
