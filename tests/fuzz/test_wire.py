"""Every handler behind the real door, and every reply on its way to the screen."""

import json
from collections import defaultdict
from contextlib import suppress

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from memspace.client import Memory
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.statements import Card, RelayOnly, sign
from memspace.node.mesh.pairing.handshake import Handshake
from memspace.node.mesh.server.methods import Preview
from memspace.node.mesh.wire.protocol import METHODS, Malformed, to_message
from memspace.node.mesh.wire.relaying import frame, read_frame
from memspace.node.mesh.wire.requests import RosterStep
from memspace.origin.errors import BadInput, Refused
from memspace.proto import memspace_pb2 as wire
from support.cli import run
from support.fuzzing import bytes_near, changes, costly, distorted, varied_history
from support.nodes import pair, soon

COMMANDS = [
    ("search", "quokka build in March"),
    ("search", "quokka", "--from", "orders", "--sort", "oldest"),
    ("sessions",),
    ("origins",),
    ("usage",),
    ("history", "--agents"),
    ("digest", "--since", "2000-01-01"),
    ("recall", "quokka"),
    ("decisions",),
    ("why", "db.py"),
    ("fix", "ImportError: no module named quokka"),
    ("note", "list"),
    ("note", "history", "deploys"),
    ("pull",),
]


class Line:
    """Carries calls to a machine's door with no network, and lets `tamper` change each reply."""

    def __init__(self, machine):
        self.boundary = Preview(machine.state, machine.history, *machine.state.peers.all())
        self.requests = defaultdict(list)
        self.tamper = lambda reply: reply.SerializeToString()

    def call(self, method, request, deadline):
        return next(self.stream(method, request, deadline)) if method.name in METHODS else b""

    def stream(self, method, request, deadline):
        self.requests[method.name].append(request)
        for reply in list(self.boundary.stream(method, request, soon())):
            yield self.tamper(method.reply.FromString(reply))


@pytest.fixture
def lines(network, desk, laptop, monkeypatch):
    """The test runs as laptop, which reads desk and rogue."""
    rogue = network.machine("rogue")
    varied_history(rogue)
    pair(rogue.serve(), laptop)
    rogue.devices.share_all("laptop", copy=True)
    lines = {"desk": Line(desk), "rogue": Line(rogue)}
    monkeypatch.setattr(Mounts, "_stub", lambda m, peer: Stub(lines[peer.name], m._redactor()))
    monkeypatch.setattr("memspace.client.api.copies._TRIES", 1)
    monkeypatch.setenv("MEMSPACE_HOME", str(laptop.home.path))
    monkeypatch.chdir(laptop.transcript("orders").cwd)
    return lines


@pytest.fixture
def commands(lines):
    with Memory() as memory:
        session = memory.sessions(origins="rogue", sources="claude").sessions[0].ref
    return [*COMMANDS, ("show", session), ("show", session.at(1))]


@pytest.fixture
def requests(lines, commands, desk, laptop):
    """Those that real commands make."""
    for command in commands:
        assert run(*command).status == 0
    made = lines["desk"].requests
    made["Fetch"] = [
        wire.FetchRequest(ref=str(hit.ref), limit=5).SerializeToString()
        for hit in _desk_hits()
        if hit.source == "claude"
    ]
    made["Peek"] = [b""]
    identity, held = laptop.state.identity, ["ab" * 16]
    said = [Card(name="laptop", hub=True), RelayOnly(subject=identity.fingerprint)]
    signed = [sign(identity, statement).signed for statement in said]
    step = RosterStep(held=held, statements=signed, answers=True)
    made["Roster"] = [to_message(step, wire.RosterStep).SerializeToString()]
    desk.state.peers.set_wished(desk.state.peers.named("laptop"))  # or it would not be read
    assert made.keys() == METHODS.keys() - {"Pair"}
    return [(METHODS[name], data) for name in sorted(made) for data in made[name]]


def _desk_hits():
    with Memory() as memory:
        return memory.search("quokka", origins="desk").hits


@given(st.data(), changes)
def test_requests(lines, requests, data, random):
    """Any other exception would reach the peer as INTERNAL."""
    method, request = requests[data.draw(st.integers(0, 999)) % len(requests)]
    if random.random() < 0.2:
        request = data.draw(bytes_near(request) | st.binary())
    else:
        request = distorted(method.request.FromString(request), random).SerializeToString()
    with suppress(BadInput, DecodeError):
        assert list(lines["desk"].boundary.stream(method, request, soon()))


@given(bytes_near(frame(b"\x17\x03\x03 record", "ab" * 32, "cd" * 16)) | st.binary())
def test_frames(data):
    with suppress(Malformed):
        read = read_frame(data)
        assert read_frame(frame(read.data, read.device, read.slot)) == read


@costly
@given(st.data(), changes)
def test_pairing_steps_make_no_friend(desk, laptop, data, random):
    pem = laptop.state.identity.certificate.encode()
    opening = Handshake("joiner", "wrong", "a", "b").opening
    steps = [
        wire.PairStep(
            certificate=data.draw(bytes_near(pem) | st.just(pem)),
            spake=data.draw(
                bytes_near(opening) | st.binary(min_size=32, max_size=32).map(b"A".__add__)
            ),
        ),
        distorted(wire.PairStep(proof=b"1" * 32, name="x"), random),
    ]
    sent = (step.SerializeToString() for step in steps)
    with desk.devices.pairing(seconds=60), pytest.raises((BadInput, Refused)):
        list(Line(desk).boundary.stream(METHODS["Pair"], sent, soon()))
    assert len(desk.state.peers.all()) == 1


@costly
@given(st.integers(0, 999), st.booleans(), changes)
def test_a_bad_peer_spoils_only_its_own_answer(lines, commands, choice, as_json, random):
    def tamper(reply):
        data = (distorted(reply, random) if random.random() < 0.7 else reply).SerializeToString()
        return data[: random.randint(0, len(data))] if random.random() < 0.05 else data

    lines["rogue"].tamper = tamper
    command = commands[choice % len(commands)]
    result = run(*command, *["--json"] * as_json)
    assert "\x1b" not in result.out + result.err
    assert result.status == 0 or command[0] in ("show", "pull"), result.err
    if as_json and result.out:
        answer = json.loads(result.out, parse_constant=pytest.fail)
        if "devices" in answer and command[0] != "show":
            assert ("desk", "live") in [(d["name"], d["state"]) for d in answer["devices"]]
