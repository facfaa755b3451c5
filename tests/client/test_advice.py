"""A refusal says what to do instead."""

import pytest

from support.claude import Transcript
from support.cli import run


def test_importing_an_export_points_to_backups(home):
    Transcript(home).prompt("mend the pool").save()
    (home / "history.jsonl").write_text(run("export").out)
    refusal = run("import", home / "history.jsonl")
    assert refusal.status == 1 and "`memspace backup` and `memspace restore`" in refusal.err


def test_the_name_last_is_reserved():
    assert "'last' is reserved" in run("search", "pool", "--save", "last").err


@pytest.mark.parametrize(
    ("command", "text"),
    [("note save flags", ["use", "--jsno"]), ("search", ["--force"])],
)
def test_text_that_looks_like_an_option_needs_two_dashes(command, text):
    refusal = run(*command.split(), *text)
    assert refusal.status == 2 and "No such option" in refusal.err and "put `--`" in refusal.err
    assert run(*command.split(), "--", *text).status != 2


def test_a_command_without_free_text_gets_no_such_hint():
    assert "put `--`" not in run("note", "list", "--force").err


def test_a_timeline_of_one_record(home):
    Transcript(home).prompt("mend the pool").save()
    assert "Only 1 record is" in run("search", "pool", "--format", "timeline", "-n", 1).out
