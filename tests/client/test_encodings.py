"""What a person pipes in or saves means the same in each encoding that their tools write."""

import pytest

from memspace.node.system import config
from memspace.node.system.text import decode
from support.claude import Transcript
from support.cli import run

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]
in_each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


def saved_as(encoding, text):
    return ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding)


@in_each_encoding
def test_a_piped_note_keeps_its_text(encoding):
    assert run("note", "save", "k", "-", input=saved_as(encoding, "café – 5 €\r\n")).status == 0
    assert run("note", "list", "--json").json()["notes"][0]["text"] == "café – 5 €"


@in_each_encoding
def test_piped_values_and_refs_are_found(home, encoding):
    Transcript(home).prompt("the word is größenwahn").reply("Noted.").save()
    value = saved_as(encoding, "größenwahn\r\n")
    [found] = run("secrets", "locate", "--json", input=value).json()
    shown = run("show", "-", input=saved_as(encoding, f"{found['ref']}\r\n"))
    assert "größenwahn" in shown.out


@in_each_encoding
def test_a_piped_error_is_looked_for_as_written(encoding):
    found = run("fix", "-", "--json", input=saved_as(encoding, "error: café not found\r\n")).json()
    assert found["failure"]["error"] == ["error: café not found"]


SETTINGS = '# é\r\n[exclude]\r\nfolders = ["~/privé €"]\r\n'


@in_each_encoding
def test_a_config_means_the_same_and_its_mistakes_keep_their_lines(memory, encoding):
    memory.home.config.write_bytes(saved_as(encoding, SETTINGS))
    for _ in ("decoded", "cached"):
        assert run("config", "show", "--json").json()["exclude"]["folders"] == ["~/privé €"]
    memory.home.config.write_bytes(saved_as(encoding, SETTINGS + 'commands = ["("]'))
    for _ in ("decoded", "cached"):
        assert "line 4, exclude.commands" in run("config", "show").err


def test_a_config_is_decoded_once_for_each_change_into_a_private_cache(memory, monkeypatch):
    decoded = []
    monkeypatch.setattr(config, "decode", lambda data: decoded.append(data) or decode(data))
    path, cache = memory.home.config, memory.home.path / "config.cache"
    for name in ("a", "a", "b", "b"):
        path.write_text(f'[exclude]\nfolders = ["~/{name}"]')
        assert config.read_config(path).exclude.folders == (f"~/{name}",)
    assert len(decoded) == 2 and not cache.stat().st_mode & 0o077
    for damage in (b"", b"[]", b"\xff", cache.read_bytes().replace(b"folders", b"f")):
        cache.write_bytes(damage)
        assert config.read_config(path).exclude.folders == ("~/b",)
    cache.unlink()
    cache.mkdir()  # so it cannot be written, whoever runs the test
    assert config.read_config(path).exclude.folders == ("~/b",)


@in_each_encoding
def test_a_file_of_queries_means_the_same(home, encoding):
    Transcript(home).prompt("the café opens").save()
    queries = home / "queries.toml"
    queries.write_bytes(saved_as(encoding, '[[query]]\ntext = "café"\nexpect_text = ["café"]'))
    assert run("eval", queries, "--json").json()["parts"][0]["overall"]["mrr"] == 1
