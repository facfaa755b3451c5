"""A mount against peers that are gone, silent, or talk nonsense."""

import socket
import time
from contextlib import closing

import pytest

from memspace.node.access.viewer import Owner
from memspace.node.local.reach import LocalReach
from memspace.node.mesh.calls import stub
from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.server import paging
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.wire.protocol import HEALTH_CHECK
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput, Unreachable
from memspace.origin.query import Query
from memspace.origin.reach import Fetch, ListRequest, ListSessions, Search
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from memspace.proto import memspace_pb2 as wire
from support.fake_secrets import github_token
from support.nodes import soon

REF = "third/orders:claude/k3f9a2xq7m/1"
HIT = {"ref": REF, "origin": "third/other", "source": "claude", "status": "success"}
SESSION = {"ref": REF[:-2], "source": "claude"}
RECORD = {"ref": REF, "identity": "a1", "source": "claude", "status": "success"}


class Scripted:
    """A channel that gives set replies, and keeps the requests."""

    def __init__(self, *replies):
        self.replies = [r if isinstance(r, bytes) else r.SerializeToString() for r in replies]
        self.requests = []

    def call(self, method, request, deadline):
        return next(self.stream(method, request, deadline))

    def stream(self, method, request, deadline):
        self.requests.append(request)
        yield from self.replies


@pytest.fixture
def over(laptop):
    peers = laptop.state.peers
    return lambda channel: Mount(peers.named("desk"), peers, lambda _: Stub(channel, Redactor()))


def search_reply(hit=None, candidate=None, **fields):
    candidate = {"hit": HIT | (hit or {}), "identity": "a1"} | (candidate or {})
    return wire.SearchReply(**{"statistics": {}, "candidates": [candidate]} | fields)


def test_a_reply_is_cleaned_and_attributed_to_the_key_that_sent_it(over):
    spans = [{"start": 0, "end": 3}, {"start": 1, "end": 2}, {"start": 4, "end": 99}]
    hit = {"title": "a\nb\x1b]0;owned\x07", "snippet": "\x1b[2Jred text", "highlights": spans}
    reply = over(Scripted(search_reply(hit, note="x\n" * 999))).ask(Search(Query()), soon())
    hit = reply.candidates[0].hit
    assert (str(hit.ref), hit.origin) == (REF.replace("third", "desk"), "desk/orders")
    assert (hit.title, hit.snippet) == ("a b", "red text")
    assert [(h.start, h.end) for h in hit.highlights] == [(0, 3)]
    assert len(reply.note) <= 300 and "\n" not in reply.note


@pytest.mark.parametrize(
    "reply",
    [
        b"\xff\x00garbage",
        b"",
        search_reply({"ref": "\x1b[2J"}),
        search_reply({"ref": "claude/k3f9a2xq7m/1"}),
        search_reply({"status": "exploded"}),
        search_reply(candidate={"frequencies": [1, 2, 3]}),
        search_reply(statistics={"records": -1}),
        search_reply(origins=-4),
        search_reply({"snippet": "x" * 2000}),
    ],
    ids=range(9),
)
def test_nonsense_is_no_answer(over, reply, monkeypatch):
    monkeypatch.setattr(stub, "LARGEST_ANSWER", 1000)
    with pytest.raises(Unreachable, match=r"made no sense|too large"):
        over(Scripted(reply)).ask(Search(Query()), soon())


@pytest.mark.parametrize(
    "pages",
    [[], [{"records": [RECORD]}], [{"session": SESSION}, {}], [{}, {"records": [RECORD]}]],
)
def test_a_broken_stream_is_no_answer(over, pages):
    with pytest.raises(Unreachable):
        over(Scripted(*(wire.Page(**p) for p in pages))).ask(Fetch(ref=Ref.parse(REF)), soon())


def test_requests_hold_no_secret_and_no_third_devices_name(over):
    channel = Scripted(search_reply())
    reply = over(channel).ask(Search(Query(text=f"deploy {github_token()}")), soon())
    assert wire.Question.FromString(channel.requests[0]).query.text.split() == ["deploy"]
    assert "not sent" in reply.note

    channel = Scripted(wire.Listing())
    for query in (Query(text=github_token()), Query(regex=github_token())):
        reply = over(channel).ask(Search(query), soon())
        assert not reply.candidates and "not sent" in reply.note
    assert channel.requests == [b"", b""]

    channel = Scripted(wire.Page())
    over(channel).ask(Fetch(ref=Ref.parse(REF)), soon())
    assert b"third" not in channel.requests[0] and b"orders" not in channel.requests[0]


def test_a_long_session_arrives_whole_in_pages(desk, laptop, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_CHARACTERS", 2000)
    transcript = desk.transcript("long")
    for turn in range(60):
        transcript.prompt(f"turn {turn}")
        for step in range(8 if turn % 20 == 0 else 1):
            transcript.command(f"make {step}", "output " * 100)
    transcript.command("cat big.log", "a line of the log\n" * 300_000).save()
    desk.sync()
    desk.devices.share("laptop", ["long"])
    mount = laptop.mount("desk")
    ref = mount.ask(ListSessions(Query()), soon()).sessions[0].ref
    here = LocalReach(desk.history, "desk", desk.history.viewer(Owner()))
    for request in (Fetch(ref=ref), Fetch(ref=ref, skip=3, limit=20), Fetch(ref=ref, limit=0)):
        there, expected = mount.ask(request, soon()), here.ask(request, soon())
        assert [(r.ref, r.parts) for r in there.records] == [
            (r.ref, r.parts) for r in expected.records
        ]
        assert there.session == expected.session


def test_dead_addresses_are_passed_over(network, desk, laptop):
    peer, other = laptop.state.peers.named("desk"), network.machine("other").serve()
    with closing(socket.create_server(("127.0.0.1", 0))) as mute:
        laptop.state.peers.add_address(peer, Address(*mute.getsockname()))
        laptop.state.peers.add_address(peer, Address("localhost", other.address.port))
        assert laptop.mount("desk").ask(ListRequest(), soon()).origins == 0


def test_a_peer_that_restarts_is_live_at_once(desk, laptop):
    port = desk.address.port
    assert laptop.mount("desk").ask(ListRequest(), soon()).origins == 0
    desk.stop()
    with pytest.raises(Unreachable, match=f"no node answers at 127.0.0.1:{port}"):
        laptop.mount("desk").ask(ListRequest(), soon())
    desk.serve(port)
    assert laptop.mount("desk").ask(ListRequest(), soon()).origins == 0


def test_a_reinstalled_peer_needs_to_pair_again(network, desk, laptop):
    port = desk.address.port
    desk.stop()
    network.machine("desk").serve(port)
    with pytest.raises(Unreachable, match=r"another key.*pair again"):
        laptop.mount("desk").ask(ListRequest(), soon())


def test_a_hanging_peer_is_given_up_on(desk, laptop):
    port, mount = desk.address.port, laptop.mount("desk")
    desk.stop()
    with closing(socket.create_server(("127.0.0.1", port))):
        with pytest.raises(Unreachable, match="no answer in time"):
            mount.ask(ListRequest(), time.monotonic() + 0.1)
        with pytest.raises(Unreachable, match="no answer in time"):
            mount.ask(Fetch(ref=Ref.parse(REF)), time.monotonic() + 0.1)


def test_addresses_are_parsed_and_printed():
    for text, printed in {" Desk.local ": "desk.local:7477", "[::1]:9": "[::1]:9"}.items():
        assert str(Address.parse(text)) == printed
    assert Address.parse(":0", listening=True) == ("0.0.0.0", 0)
    for text in ("", "7477", ":80", "desk:0", "desk:99999", "desk:x", "a:1,b:2", "unix:/tmp/x"):
        with pytest.raises(BadInput, match="HOST:PORT"):
            Address.parse(text)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_channel_that_is_closed_as_a_call_starts_is_no_crash(desk, laptop, monkeypatch, streamed):
    peer = laptop.state.peers.named("desk")
    channel = Channel(laptop.home, laptop.state.identity, peer.certificate, [desk.address])
    channel.call(HEALTH_CHECK, b"", soon())
    monkeypatch.setattr(channel, "_metadata", lambda: channel.close() or [])
    with pytest.raises(Unreachable, match="closed"):
        list((channel.stream if streamed else channel.call)(HEALTH_CHECK, b"", soon()))
