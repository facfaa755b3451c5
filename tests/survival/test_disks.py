"""A disk that is really full or read-only: a small tmpfs, in a private mount namespace."""

import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from memspace.client import Memory
from memspace.node.system.database import StorageError
from support.claude import Transcript
from support.cli import run

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


def test_full_and_read_only_disks(home):
    """Runs this file as a script, since only a new process can enter the namespace."""
    try:
        subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "disk", home], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot mount a tmpfs: {error}")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [*UNSHARE, sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def archive(name, turns):
    session = Transcript(Path.home(), name)
    for turn in range(turns):
        session.prompt(f"{name} {turn}").reply(random.Random(turn).randbytes(2000).hex())
    return session.save()


def found(word):
    return len(run("search", word, "--limit=99", "--json").json()["hits"])


def refused(advice, *arguments):
    result = run(*arguments)
    assert (result.status, result.err.count("\n")) == (1, 1) and advice in result.err, result


def still_reads(advice):
    for command in (["search", "zebra"], ["sessions"], ["export"]):
        result = run(*command)
        assert result.status == 0 and "zebra" in result.out, result
        assert result.err.count("\n") == 1 and advice in result.err, result


def fill(state, leaving):
    with suppress(OSError):
        (state / "filler").write_bytes(bytes(2**23))
    os.truncate(state / "filler", (state / "filler").stat().st_size - leaving)


def a_disk_that_fills_at_any_point_of_a_sync(state):
    for kilobytes in (0, 16, 40, 100, 200, 280):
        archive(f"walrus{kilobytes}", 80)
        fill(state, kilobytes * 1024)
        refused("free some space", "sync")
        still_reads("free some space")
        (state / "filler").unlink()
        assert (found("zebra"), found(f"walrus{kilobytes}")) == (3, 80)


def a_small_file_without_room(state):
    ref = run("search", "zebra", "--json").json()["hits"][0]["ref"]
    fill(state, 0)
    refused("Free some space", "star", ref)
    assert not list(state.glob("sets/.*"))
    (state / "filler").unlink()


def a_forget_with_little_room(state):
    """It needs no room for a second archive. With none, it says so and a sync finishes it."""
    outcomes = []
    for left, kilobytes in ((79, 1200), (78, 400), (77, 250)):
        ref = run("search", "walrus0", "--json").json()["hits"][0]["ref"]
        fill(state, kilobytes * 1024)
        result = run("forget", ref, "--yes")
        assert result.status == 0 or "free some space" in result.err, result
        outcomes.append(result.status)
        (state / "filler").unlink()
        assert (run("sync").status, found("walrus0")) == (0, left)
    assert (outcomes[0], outcomes[-1]) == (0, 1), outcomes


def a_read_only_home(state):
    archive("heron", 2)
    mount("--bind", state, state)
    mount("-o", "remount,bind,ro", state)
    for command in (["sync"], ["note", "save", "key", "text"], ["device", "name", "desk"]):
        refused("writable", *command)
    still_reads("writable")
    with Memory() as memory:  # such as an MCP server, which outlives the trouble
        with pytest.raises(StorageError):
            memory.sync()
        mount("-o", "remount,bind,rw", state)
        assert run("sync").status == 0
        assert len(memory.search("heron").hits) == 2
        memory.notes.save("key", "text")


if __name__ == "__main__":
    folder = Path(os.environ["MEMSPACE_HOME"])
    folder.mkdir()
    mount("-t", "tmpfs", "-o", "size=8m,mode=700", "disk", folder)
    only_copy = archive("zebra", 3)
    assert run("device", "name", "laptop").status == run("sync").status == 0
    only_copy.unlink()
    a_disk_that_fills_at_any_point_of_a_sync(folder)
    a_small_file_without_room(folder)
    a_forget_with_little_room(folder)
    a_read_only_home(folder)
