"""Transfers and searches through a relay that is slow, far away, drops, or dies."""

import random
import time
from contextlib import closing

import pytest

from memspace.node.mesh.calls import resuming
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.transports import direct, watchdog
from memspace.node.mesh.wire import chunks
from memspace.node.mesh.wire.requests import ChangesRequest
from memspace.origin.errors import Unreachable
from memspace.privacy.redactor import Redactor
from support.copies import cut_off, files_holding
from support.fake_secrets import github_token
from support.link import Link
from support.nodes import pair, soon


def prose(size, seed=0):
    """It compresses to about a third, like real history."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("bcdfghlmnprstaeiou", k=6)) for _ in range(800)]
    return "\n".join(" ".join(chance.choices(words, k=10)) for _ in range(size // 70))


@pytest.fixture
def desk(network):
    return network.machine("desk").serve()


@pytest.fixture
def laptop(network, desk):
    laptop = network.machine("laptop")
    pair(desk, laptop)
    desk.devices.share_all("laptop", copy=True)
    return laptop


@pytest.fixture
def link(desk, laptop):
    with closing(Link(desk.address.port)) as link:
        laptop.devices.add_address("desk", f"127.0.0.1:{link.port}")
        laptop.devices.remove_address("desk", str(desk.address))
        yield link


def work(desk, turns, size):
    session = desk.transcript("orders")
    for turn in range(turns):
        session.prompt(f"quokka {turn}").reply(prose(size, turn))
    session.save()
    desk.sync()


def pulled(laptop):
    (device,) = laptop.memory.pull().devices
    return device


def test_a_megabyte_crosses_a_slow_link_in_one_connection(desk, laptop, link):
    work(desk, 100, 10_000)
    link.rate, link.round_trip = 24_000, 0.3
    device = pulled(laptop)
    assert (device.state, device.finished, device.received) == ("live", True, 100)
    assert 24_000 * watchdog.LONGEST_PAUSE_SECONDS < link.sent[1] < 500_000
    assert link.connections == 1


def test_a_pull_outlasts_a_link_that_keeps_dropping(desk, laptop, link):
    work(desk, 60, 10_000)
    link.rate, link.drops_after, link.down_for = 500_000, 60_000, 0.3
    device = pulled(laptop)
    assert (device.state, device.finished, device.received) == ("live", True, 60)
    assert link.drops > 3


def test_a_pull_outlasts_the_longest_stream(desk, laptop, link, monkeypatch):
    monkeypatch.setattr(direct, "LONGEST_STREAM_SECONDS", 0.8)
    work(desk, 60, 10_000)
    link.rate = 80_000
    device = pulled(laptop)
    assert (device.state, device.finished, device.received) == ("live", True, 60)
    assert link.connections > 3


@pytest.mark.parametrize("parts", [1, 3])
def test_a_record_longer_than_any_connection_is_shown_and_copied(desk, laptop, link, parts):
    secret, session = github_token(), desk.transcript("orders").prompt("quokka")
    for part in range(parts):
        session.reply(f"{prose(2_100_000 // parts, part)} {secret} the end")
    session.save()
    desk.sync()
    ref = laptop.memory.sessions().sessions[0].ref
    (whole,) = laptop.memory.show(ref).records
    size = link.sent[1]
    assert sum(len(part.text) for part in whole.parts) > 2_000_000

    link.rate, link.drops_after = 2_000_000, link.sent[1] // 5
    assert laptop.memory.show(ref).records == [whole]
    assert pulled(laptop).finished
    assert link.drops >= 8 and link.sent[1] < 4 * size
    with cut_off():
        assert laptop.memory.show(ref).records[0].parts == whole.parts
    assert not files_holding(laptop, secret)


def test_an_offer_may_take_longer_than_the_wait_for_its_start(desk, laptop, link, monkeypatch):
    monkeypatch.setattr(chunks, "STREAM_CHUNK", 200)
    for number in range(40):
        desk.transcript(f"project-{number}").prompt("quokka").save()
    desk.sync()
    with closing(Mounts(laptop.state, Redactor)) as mounts:
        (mount,) = mounts.live()
        mount.peek(soon())
        link.rate, before = 1000, link.sent[1]
        with closing(mount.changes(ChangesRequest(), time.monotonic() + 1)) as pages:
            assert len(next(pages).offer.loans) == 40
        assert link.sent[1] - before > link.rate
    with closing(Mounts(laptop.state, Redactor)) as mounts:
        link.rate, (mount,) = float("inf"), mounts.live()
        mount.peek(soon())
        link.rate = 1000
        with pytest.raises(Unreachable):  # a search waits for this one
            next(mount.changes(ChangesRequest(offer_only=True), time.monotonic() + 1))


def test_a_device_that_dies_is_given_up_and_what_came_is_kept(desk, laptop, link, monkeypatch):
    monkeypatch.setattr(watchdog, "LONGEST_PAUSE_SECONDS", 1.0)
    monkeypatch.setattr(resuming, "LONGEST_GAP_SECONDS", 0.5)
    work(desk, 60, 10_000)
    link.dies_after = 100_000
    first = pulled(laptop)
    assert (first.state, first.finished) == ("unreachable", False) and 0 < first.received < 60
    link.dies_after = float("inf")
    assert pulled(laptop).received == 60 - first.received


def test_a_link_that_never_carries_a_record_is_given_up(desk, laptop, link, monkeypatch):
    monkeypatch.setattr(resuming, "LONGEST_GAP_SECONDS", 0.6)
    work(desk, 1, 100_000)
    link.rate, link.drops_after = 100_000, 8000
    device = pulled(laptop)
    assert (device.state, device.received) == ("unreachable", 0) and 1 < link.drops < 10


@pytest.mark.parametrize("rate", [250_000, 50_000])
def test_a_long_answer_gives_the_hits_that_arrive_in_time(desk, laptop, link, rate):
    work(desk, 220, 600)
    assert pulled(laptop).finished
    every = laptop.memory.search("quokka", limit=200)
    assert len(every.hits) == 200 and every.devices[1].note is None
    link.rate, link.round_trip = rate, 0.3
    answer = laptop.memory.search("quokka", limit=200)
    far = answer.devices[1]
    assert far.state == "live" and answer.hits
    assert {hit.ref for hit in answer.hits[:5]} <= {hit.ref for hit in every.hits}
    if rate < 100_000 or len(answer.hits) < 200:
        assert len(answer.hits) < 200 and f"only its first {len(answer.hits)} " in far.note
    with cut_off():  # the part that arrived did not read as the end of the grant
        assert len(laptop.memory.search("quokka", limit=200).hits) == 200


@pytest.mark.parametrize("limit", [10, 200])
def test_a_device_is_heard_even_if_connecting_took_most_of_the_time(desk, laptop, link, limit):
    work(desk, 30, 600)
    link.rate, link.round_trip = 250_000, 0.4
    answer = laptop.memory.search("quokka", limit=limit)
    assert answer.devices[1].state == "live" and answer.hits
