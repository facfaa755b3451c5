"""The real model, and each way in which a model or an endpoint can fail."""

import sys
import threading

import pytest

from memspace.node.semantic import embedders as endpoints
from support.cli import run, run_process
from support.fake_secrets import random_text

KEY = random_text(24)


def refusal(memory):
    result = run("search", "car", "--semantic")
    assert result.status == 1 and not result.out
    assert not list(memory.home.path.glob("vectors*"))
    return result.err


@pytest.fixture
def keyed(memory, archive, endpoint, monkeypatch):
    archive("my car broke")
    endpoint.configure(memory.home, more='api_key_variable = "EMBED_KEY"')
    monkeypatch.setenv("EMBED_KEY", KEY)
    return endpoint


def test_the_default_model_needs_no_config(memory, archive, real_model, home):
    archive("the database refuses connections", "rename the login button", "my puppy is ill")
    hits = run_process("search", "sick dog", "--semantic", "--json").json()["hits"]
    assert hits[0]["title"] == "my puppy is ill"
    assert "3 records embedded with Xenova/all-MiniLM-L6-v2; no text leaves" in run("status").out
    assert not list(home.rglob("*onnxruntime*")), "its telemetry left a device id"

    memory.home.config.write_text(f"[semantic]\nmodel = '{real_model}'")
    assert memory.embed().records == 0, "the same weights keep their vectors"
    found = memory.search("postgres is down", semantic=True).hits
    assert found[0].title == "the database refuses connections"


def test_a_missing_or_broken_model_changes_nothing(memory, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    memory.home.config.write_text(f"[semantic]\nmodel = '{folder}'")
    assert "There is no model in" in refusal(memory)
    folder.mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (folder / name).write_text("{}")
    assert "cannot be run" in refusal(memory)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "memspace[semantic]" in refusal(memory)


def test_a_model_that_cannot_be_fetched_changes_nothing(memory, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = run_process("embed")
    assert result.status == 1 and "Cannot fetch Xenova/all-MiniLM-L6-v2" in result.err
    assert not memory.history.has_vectors


def test_the_key_goes_to_the_endpoint(memory, keyed):
    assert memory.embed().texts == 1
    assert keyed.keys == {f"Bearer {KEY}"} and keyed.paths == {"/v1/embeddings"}


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ((401, {}, f"wrong key {KEY}"), "HTTP status 401"),
        ((302, {"Location": "/elsewhere"}, ""), "HTTP status 302"),
        ((200, {}, f"<html>{KEY}"), "a vector for each text"),
        ((200, {}, '{"data": []}'), "a vector for each text"),
        ((200, {}, '{"data": [{"embedding": []}]}'), "a vector for each text"),
    ],
    ids=["refusal", "redirect", "page", "no rows", "empty row"],
)
def test_what_a_failing_endpoint_says_is_neither_shown_nor_followed(memory, keyed, fault, told):
    keyed.fault = fault
    message = refusal(memory)
    assert told in message and KEY not in message
    assert keyed.paths == {"/v1/embeddings"}


def test_a_silent_or_dead_endpoint_changes_nothing(memory, keyed, monkeypatch):
    monkeypatch.setattr(endpoints, "TIMEOUT_SECONDS", 0.05)
    release = threading.Event()
    keyed.on_request = lambda: release.wait(30)
    assert "did not answer within" in refusal(memory)
    release.set()
    keyed.close()
    monkeypatch.setattr(endpoints, "TIMEOUT_SECONDS", 20)
    assert "cannot be reached" in refusal(memory)
    monkeypatch.delenv("EMBED_KEY")
    assert "holds no key" in refusal(memory)


def test_an_endpoint_that_dies_later_leaves_the_vectors_and_an_agents_keywords(memory, keyed):
    memory.embed()
    keyed.close()
    answer = memory.seen_by("agent").search("car", semantic=True)
    assert len(answer.hits) == 1 and "only keywords" in answer.devices[0].note
    assert run("search", "car", "--semantic").status == 1
    assert memory.status().semantic.records == 1


def test_a_key_is_never_sent_in_the_clear(memory, keyed, monkeypatch):
    monkeypatch.setattr(endpoints, "is_loopback", lambda url: False)
    assert "unencrypted" in refusal(memory)
    assert keyed.keys == set()


def test_a_key_in_the_address_is_not_shown(memory, endpoint):
    endpoint.url = endpoint.url.replace("//", f"//me:{KEY}@") + f"?key={KEY}"
    endpoint.configure(memory.home)
    assert KEY not in refusal(memory) + run("status").out + run("status", "--json").out
