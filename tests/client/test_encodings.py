"""What a person pipes in or saves means the same in each encoding that their tools write."""

import pytest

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
