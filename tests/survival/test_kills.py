"""A few of the kills that the survival benchmark deals, and moments that it rarely hits."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.claude import Transcript


@pytest.mark.skipif(sys.platform != "linux", reason="it reads another process's CPU clock")
def test_the_run_after_a_kill_ends_as_an_unbroken_one(tmp_path):
    command = [sys.executable, "-m", "benchmarks.survival", tmp_path / "kills", "10", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sum(int(figure.split()[0]) for figure in json.loads(done.stdout).values()) == 10


def test_a_forget_killed_before_it_removed_the_old_index_is_finished(memory, home, tmp_path):
    Transcript(home).prompt("walrus").prompt("zebra").save()
    memory.sync()
    index = tmp_path / "state/index"
    old = index / (index / "current").read_text()
    shutil.copytree(old, tmp_path / "old")
    memory.privacy.forget(memory.search("walrus").hits[0].ref)
    clean = set(index.rglob("*"))
    shutil.copytree(tmp_path / "old", index / "earlier")
    shutil.copytree(tmp_path / "old", old / "scratch")
    for path in (tmp_path / "old").glob("*.term"):
        shutil.copy(path, old)
    (index / ".current.4242").write_text("a draft")
    (index / (index / "current").read_text() / ".tmpAb12Cd").write_text("tantivy's draft")
    memory.sync()
    assert set(index.rglob("*")) == clean
