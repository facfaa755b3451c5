"""Long imports: how soon the newest history is found, and what a shell's history costs."""

import json
import os
import random
import subprocess
import time
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.harness import MEMSPACE, Bench, Device, Figures, wait_for

_SHELL_LINES = (20_000, 200_000)
_COMMANDS = ("git commit -m 'fix {}'", "vim src/part_{}.py", "make test-{}", "ls", "git status")


def measure(bench: Bench) -> Figures:
    found, whole = first_search(bench)
    figures = {
        "first correct search of the last week": f"{found:.1f} s",
        "the first sync that it ran beside": f"{whole:.1f} s",
    }
    for lines in _SHELL_LINES:
        home = bench.folder / f"zsh-{lines}"
        write_zsh_history(home, lines)
        cost = Device(home, home / "state").cost("sync")
        figures[f"zsh history of {lines:,} lines"] = (
            f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e6:,.0f} MB"
        )
    return figures


def first_search(bench: Bench) -> tuple[float, float]:
    """The seconds until another process finds the week's oldest session, and until the end."""
    session, words = _oldest_of_last_week(bench.history)
    device = Device(bench.history, bench.folder / f"importing-{os.urandom(4).hex()}")
    started = time.perf_counter()
    command = [MEMSPACE, "sync"]
    with subprocess.Popen(command, env=device.environment, stdout=subprocess.DEVNULL) as sync:
        wait_for((device.state / "index" / "current").exists)
        with device.memory() as memory:
            while session not in {hit.session_id for hit in memory.search(words, limit=50).hits}:
                if sync.poll() is not None:
                    raise AssertionError(f"{words} was not found in {session}")
                time.sleep(0.05)
        found = time.perf_counter() - started
    return found, time.perf_counter() - started


def _oldest_of_last_week(home: Path) -> tuple[str, str]:
    """A Claude Code session, and the start of its first prompt as a phrase."""
    ends = {}
    for path in home.glob(".claude/projects/*/*.jsonl"):
        last_line = path.read_bytes().rstrip().rpartition(b"\n")[2]
        ends[path] = datetime.fromisoformat(json.loads(last_line)["timestamp"])
    since = max(ends.values()) - timedelta(days=7)
    path = min((path for path in ends if ends[path] >= since), key=ends.__getitem__)
    prompt = json.loads(path.read_bytes().partition(b"\n")[0])["message"]["content"]
    return path.stem, '"{}"'.format(" ".join(prompt.replace('"', " ").split()[:8]))


def write_zsh_history(home: Path, lines: int) -> None:
    rng = random.Random(1)
    home.mkdir(parents=True)
    with (home / ".zsh_history").open("w") as file:
        for line in range(lines):
            command = rng.choice(_COMMANDS).format(rng.randrange(lines))
            file.write(f": {1_700_000_000 + 300 * line}:0;{command}\n")
    os.utime(home / ".zsh_history", (time.time() - 60,) * 2)
