"""What each release stored still opens whole, and what was written against it still works."""

import json
import tarfile
from contextlib import closing
from unittest import mock

import pytest
import zstandard
from google.protobuf.json_format import MessageToDict

from memspace.client import Memory, as_json, backups
from memspace.node.mesh.server.methods import Preview
from memspace.node.mesh.wire.protocol import METHODS
from support.nodes import soon
from support.releases import RELEASES, ask_everything, install, own_boundary
from support.surface import surface

CHANGING = {"terms", "frequencies", "lengths", "statistics", "score"}
"""Digests and evidence for ranking, which may improve."""


@pytest.fixture(params=sorted(RELEASES.glob("v*")), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def opened(release, tmp_path, home, monkeypatch):
    monkeypatch.chdir(home)
    install(release, tmp_path / "state")
    with Memory() as memory:
        memory.sync()
        yield memory


def holds(new, old):
    """Whether `new` says all that `old` did."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old.keys() - CHANGING)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_whole(release, opened):
    stored = map(json.loads, (release / "records.jsonl").read_text("utf-8").splitlines())
    assert holds(json.loads(as_json(list(opened.export(raw=True)))), list(stored))
    (hit,) = opened.search("部署", within="@starred").hits
    assert "badge [REDACTED:badge]" in hit.title
    assert [w.name for w in opened.devices.shares()[0].workspaces] == ["global", "orders"]
    assert "private" in next(o.detail for o in opened.origins().origins if o.name == "desk/diary")


def test_its_archive_and_config_open_whole(release, opened):
    assert_whole(release, opened)


def test_its_backup_is_restored_whole(release, tmp_path, network):
    backup, old = tmp_path / "backup", network.machine("old")
    backup.write_bytes(zstandard.decompress((release / "backup.zst").read_bytes()))
    fingerprint = old.devices.fingerprint
    with tarfile.open(backup, "a") as tar:  # no key is committed, so it gets a new one
        tar.add(old.home.path / "identity.pem", "identity.pem")
    assert backups.restore(backup).paired == ["laptop"]
    with Memory() as memory:
        assert (memory.devices.name, memory.devices.fingerprint) == ("desk", fingerprint)
        logged = [entry.action for entry in memory.privacy.audit(actor="agent")]
        assert logged == ["Export", "Fetch"]
        assert_whole(release, memory)


def test_its_requests_get_the_answers_that_they_did(release, opened):
    state, boundary = own_boundary(opened)
    with closing(state):
        for name, request, replies in json.loads((release / "calls.json").read_text()):
            method = METHODS[name]
            now, then = (
                [MessageToDict(method.reply.FromString(reply)) for reply in messages]
                for messages in (
                    boundary.stream(method, bytes.fromhex(request), soon()),
                    map(bytes.fromhex, replies),
                )
            )
            if name == "Search":
                now, then = apart_from_ranking(*now), apart_from_ranking(*then)
            assert holds(now, then), name


def apart_from_ranking(reply):
    """Which part is quoted, and where a word's rarity is counted, may improve."""
    terms = [term["text"] for term in reply["statistics"].get("terms", ())]
    found = {
        each["identity"]: [
            *(each["hit"].get(key) for key in ("origin", "sessionId", "time", "title", "status")),
            each["hit"]["ref"].partition("/p")[0],
            [len(each.get(key, ())) for key in ("lengths", "frequencies")],
        ]
        for each in reply["candidates"]
    }
    return [reply["origins"], reply["statistics"].get("records"), terms, sorted(found.items())]


def test_its_replies_are_understood(release, opened):
    recorded = {
        name: replies for name, _, replies in json.loads((release / "calls.json").read_text())
    }

    def replaying(_boundary, method, _request, _deadline):
        yield from map(bytes.fromhex, recorded[method.name])

    with mock.patch.object(Preview, "stream", replaying):
        origins, answer, _, excerpt, tokens, notes = ask_everything(opened.seen_by("laptop"))
    assert "desk/orders" in [origin.name for origin in origins.origins] and tokens
    assert answer.hits[0].status == "failure" and len(excerpt.records) == 3
    assert [note.text for note in notes.notes] == ["helix"]


def test_no_name_that_it_offered_has_gone(release, opened):
    offered = set((release / "surface.txt").read_text().splitlines())
    assert sorted(offered - surface(opened)) == []
