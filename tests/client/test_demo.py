"""`memspace demo`, with its real nodes on loopback."""

import re
import tempfile

from support.claude import Transcript
from support.cli import run


def test_two_invented_machines_answer_one_search_and_leave_nothing(home, tmp_path, monkeypatch):
    Transcript(home).prompt("connection refused by the quokka").save()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    result = run("demo")

    assert result.status == 0, result.err
    assert "desk/orders:claude/" in result.out and "laptop/billing:codex/" in result.out
    assert "GITHUB_TOKEN=[REDACTED:" in result.out and not re.search(r"ghp_\w{36}", result.out)
    assert "quokka" not in result.out
    assert not list(scratch.iterdir())
