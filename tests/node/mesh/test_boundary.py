import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from grpc_health.v1 import health_pb2

from memspace.node.local.reach import LocalReach
from memspace.node.mesh.devices.certificates import accept, guest_identity
from memspace.node.mesh.server.boundary import Boundary, Call, GrantWithdrawn
from memspace.node.mesh.transports import direct as channel_module
from memspace.node.mesh.transports.dialling import LARGEST_REQUEST
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.wire.protocol import METHODS, Method
from memspace.origin.errors import Refused, Unreachable
from memspace.origin.query import Query
from memspace.origin.reach import Listing, ListRequest, Search
from memspace.privacy.redactor import Redactor
from memspace.proto import memspace_pb2 as wire
from support.fake_secrets import github_token
from support.nodes import soon

HEALTH = Method("Check", "/grpc.health.v1.Health/Check", None, None, False, False)
GUARDED = [*(method for method in METHODS.values() if method.name != "Pair"), HEALTH]


def dial(machine, node, identity=None):
    certificate = accept(node.state.identity.certificate.encode())
    identity = identity or machine.state.identity
    return closing(Channel(machine.home, identity, certificate, [node.address]))


def test_strangers_guests_and_removed_devices_get_nothing_from_any_method(network, desk, laptop):
    stranger = network.machine("stranger")
    desk.devices.share_all("laptop")
    desk.devices.remove("laptop")
    callers = [
        (stranger, None, Unreachable),
        (stranger, guest_identity(), Refused),
        (laptop, None, Refused),
    ]
    with desk.devices.pairing():
        for machine, identity, outcome in callers:
            with dial(machine, desk, identity) as channel:
                for method in GUARDED:
                    with pytest.raises(outcome):
                        next(channel.stream(method, b"", soon()))


def test_a_peer_can_check_health(desk, laptop):
    with dial(laptop, desk) as channel:
        reply = health_pb2.HealthCheckResponse.FromString(channel.call(HEALTH, b"", soon()))
    assert reply.status == reply.SERVING


def test_a_handler_that_forgets_to_redact_leaks_nothing(desk, laptop, monkeypatch):
    monkeypatch.setattr(LocalReach, "ask", lambda *_: Listing(note=github_token()))
    assert laptop.mount("desk").ask(ListRequest(), soon()).note.startswith("[REDACTED:")


@pytest.mark.parametrize("broken", [(LocalReach, "ask"), (Redactor, "find_each")])
def test_a_failure_sends_and_logs_none_of_its_text(desk, laptop, monkeypatch, caplog, broken):
    def fail(*_):
        raise KeyError(github_token())

    monkeypatch.setattr(*broken, fail)
    with dial(laptop, desk) as channel, pytest.raises(Unreachable, match="failed") as failure:
        channel.call(METHODS["ListWorkspaces"], b"", soon())
    assert failure.value.__context__.details() == "failed"
    assert "KeyError" in caplog.text and github_token() not in caplog.text


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\xff\xff\xff",
        b"",
        wire.Question(query={"limit": 10**6}, selection={}).SerializeToString(),
        wire.Question(query={"limit": 1, "kinds": ["nonsense"]}, selection={}).SerializeToString(),
        wire.Question(
            query={"limit": 1, "regex": "("}, selection={"everything": True}
        ).SerializeToString(),
        wire.Question(query={"text": "a" * LARGEST_REQUEST}).SerializeToString(),
    ],
    ids=["noise", "empty", "limit", "kind", "regex", "huge"],
)
def test_a_bad_request_costs_only_itself(desk, laptop, request_bytes, caplog):
    desk.devices.share_all("laptop")
    with (
        dial(laptop, desk) as channel,
        pytest.raises(Unreachable, match=r"could not use|too large"),
    ):
        channel.call(METHODS["Search"], request_bytes, soon())
    assert laptop.mount("desk").ask(Search(Query(text="quokka")), soon()).candidates
    assert not caplog.text


@pytest.mark.parametrize(("ours", "side"), [(0, "here"), (2, "there")])
def test_another_version_says_which_side_to_upgrade(desk, laptop, monkeypatch, ours, side):
    monkeypatch.setattr(channel_module, "VERSION", ours)
    with pytest.raises(Unreachable, match=f"upgrade memspace {side}"):
        laptop.mount("desk").ask(ListRequest(), soon())


def test_a_stream_ends_when_its_grant_or_its_pairing_does(desk, laptop):
    boundary = Boundary(desk.state, desk.history)
    call = Call(METHODS["Fetch"].path, laptop.devices.fingerprint, time.monotonic())
    for take_back, outcome in (
        (desk.devices.unshare_all, GrantWithdrawn),
        (desk.devices.remove, Refused),
    ):
        desk.devices.share_all("laptop")
        replies = boundary.serve(call, lambda _: [wire.Page(origins=1)] * 3)
        assert next(replies) == next(replies)
        take_back("laptop")
        with pytest.raises(outcome):
            next(replies)


def test_a_stream_ends_when_its_grant_runs_out(desk, laptop):
    desk.devices.share_all("laptop", expires="1h")
    call = Call(METHODS["Fetch"].path, laptop.devices.fingerprint, time.monotonic())
    replies = Boundary(desk.state, desk.history).serve(call, lambda _: [wire.Page(origins=1)] * 4)
    assert next(replies) == next(replies) == next(replies)
    later = mock.Mock(now=lambda _: datetime.now(UTC) + timedelta(hours=2))
    with (
        mock.patch("memspace.node.mesh.server.boundary.datetime", later),
        mock.patch("memspace.node.archive.archive.datetime", later),
        pytest.raises(GrantWithdrawn),
    ):
        next(replies)
