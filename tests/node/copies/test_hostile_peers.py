"""A peer that misbehaves spoils only its own answer, and its own copy."""

import shutil
import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

from memspace.node.copies import pulling
from memspace.node.mesh.calls import stub
from memspace.node.mesh.server.boundary import Boundary
from memspace.node.system.address import Address
from memspace.node.system.database import StorageError
from memspace.proto import memspace_pb2 as wire
from support.copies import cached, cut_off, shelf_of
from support.nodes import pair

ESCAPES = "\x1b]0;owned\x07\x1b[2J"
REF = "desk/orders:claude/k3f9a2xq7m/1"
OFFERED = {"workspace": "w1", "name": "orders", "project": "orders", "cursor": "00"}
RECORD = {"ref": REF, "identity": "a1", "source": "claude", "status": "success"}
PLACE = {"workspace": "w1", "cursor": "01"}


def offer(*offered):
    return wire.ChangePage(offer={"terms": "t", "more": True, "loans": offered or [OFFERED]})


def page(record=(), extras=(), **fields):
    record = (
        RECORD
        | {"title": "planted", "parts": [{"kind": "prompt", "text": "quokka"}]}
        | dict(record)
    )
    whole = {"records": [record], "annexes": [{"record": "a1"} | dict(extras)], "place": PLACE}
    return wire.ChangePage(**whole | fields)


@pytest.fixture
def rogue(network, laptop, monkeypatch):
    """A real node, which answers every call with its `replies`."""
    rogue = network.machine("rogue").serve()
    pair(rogue, laptop)
    serve = Boundary.serve

    def scripted(boundary, call, handler):
        if boundary._state.name != "rogue":
            yield from serve(boundary, call, handler)
            return
        if call.path.endswith("ListWorkspaces"):
            yield wire.Listing(workspaces=[{"id": "w1", "name": "orders"}]).SerializeToString()
            return
        yield from (r if isinstance(r, bytes) else r.SerializeToString() for r in rogue.replies)

    monkeypatch.setattr(Boundary, "serve", scripted)
    return rogue


def states(answer):
    return {device.name: device.state for device in answer.devices if device.name != "laptop"}


NONSENSE = [
    [],
    [b"\xff\x00garbage"],
    [page()],
    [offer(OFFERED, OFFERED)],
    [offer(OFFERED | {"workspace": "../../escape"})],
    [offer(OFFERED | {"name": "../escape"})],
    [offer(OFFERED | {"name": ESCAPES})],
    [offer(), b"\xff\x00garbage"],
    [offer(), offer()],
    [offer(), wire.ChangePage()],
    [offer(), page(place=None)],
    [offer(), page(place=PLACE | {"workspace": "w2"})],
    [offer(), page(annexes=[])],
    [offer(), page(extras={"touched": ["w2"]})],
    [offer(), page(extras={"aliases": [REF[:-2]]})],
    [offer(), page(extras={"usage": [{"call": "c", "input": 2**62}]})],
    [offer(), page({"ref": REF[:-2]})],
    [offer(), page({"source": "codex"})],
    [offer(), page({"secrets": 2**62})],
    [offer(), page({"parts": [{"kind": "prompt", "text": "x" * 30_000}]})],
    [offer(), *[page(place=None, annexes=[])] * 99, page()],
]


def test_nonsense_in_the_change_stream_stores_nothing(rogue, memory, monkeypatch):
    monkeypatch.setattr(pulling, "MOST_HELD", 20_000)
    monkeypatch.setattr("memspace.client.api.copies._TRIES", 1)
    for rogue.replies in NONSENSE:
        assert states(memory.pull()) == {"desk": "live", "rogue": "unreachable"}, rogue.replies
        assert cached(memory, "quokka") == ["quokka build", "quokka salaries"]
    rogue.replies = [offer(), page()]
    assert states(memory.pull())["rogue"] == "live" and "planted" in cached(memory, "quokka")


def test_a_copy_is_cleaned_and_attributed_to_the_key_that_sent_it(rogue, desk, laptop, memory):
    dirty = {"title": f"a\n{ESCAPES}b", "parts": [{"kind": "prompt", "text": f"{ESCAPES}emu"}]}
    theirs = desk.history.workspace("orders").id
    offered = OFFERED | {"workspace": theirs, "project": f"{ESCAPES}p\nq"}
    rogue.replies = [offer(offered), page(dirty, place=PLACE | {"workspace": theirs})]
    memory.pull()
    with cut_off():
        (hit,) = memory.search("emu").hits
        (record,) = memory.show(hit.ref).records
        details = [origin.detail for origin in memory.origins().origins]
    assert (hit.origin, record.title, record.parts[0].text) == ("rogue/orders", "a b", "emu")
    assert details[-1] == "1 record, p q"
    assert cached(memory, origins="desk") == ["quokka build", "quokka salaries"]


def test_a_bad_answer_to_a_search_spoils_only_itself(rogue, memory, monkeypatch):
    monkeypatch.setattr(stub, "LARGEST_ANSWER", 50_000)
    hit = {"ref": REF, "origin": "desk/orders", "source": "claude", "status": "success"}

    def search_reply(**fields):
        return wire.SearchReply(statistics={}, candidates=[{"hit": hit | fields, "identity": "a1"}])

    for rogue.replies in (
        [],
        [b"\xffgarbage"],
        [search_reply(snippet="x" * 60_000)],
        [search_reply(ref="\x1b")],
    ):
        answer = memory.search("quokka")
        assert states(answer) == {"desk": "live", "rogue": "unreachable"} and len(answer.hits) == 2
    rogue.replies = [search_reply(title=f"{ESCAPES}hello")]
    last = memory.search("quokka").hits[-1]
    assert (last.origin, last.title) == ("rogue/orders", "hello")


def test_no_peer_fills_the_disk(desk, laptop, memory, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=pulling.SPARE_DISK - 1)
    )
    with pytest.raises(StorageError, match="nearly full"):
        memory.pull()
    assert not shelf_of(laptop, desk).lease().finished


def test_devices_with_one_name_and_one_transcript_give_one_hit(network, desk, laptop, memory):
    twin = network.machine("desk")
    shutil.copytree(desk.folder / ".claude", twin.folder / ".claude")
    pair(twin.serve(), laptop)
    twin.devices.share_all("laptop", copy=True)
    assert [(d.name, d.received) for d in memory.pull().devices] == [("desk", 2), ("desk-2", 2)]
    assert len(memory.search("axolotl").hits) == len(cached(memory, "axolotl")) == 1


def test_one_reinstalled_peer_of_three_is_told_to_pair_again(network, desk, laptop, memory):
    second, third = network.machine("second").serve(), network.machine("third").serve()
    pair(second, laptop)
    pair(third, laptop)
    port = third.address.port
    third.stop()
    network.machine("third").serve(port)
    for answer in (memory.search("quokka"), memory.pull()):
        assert states(answer) == {"desk": "live", "second": "live", "third": "unreachable"}
        assert "pair again" in answer.devices[-1].note


def test_a_dead_first_address_costs_neither_a_search_nor_a_pull(laptop, memory):
    with closing(socket.create_server(("127.0.0.1", 0))) as mute:
        peers = laptop.state.peers
        peers.add_address(peers.named("desk"), Address(*mute.getsockname()))
        assert states(memory.search()) == states(memory.pull()) == {"desk": "live"}
