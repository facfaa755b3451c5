"""What every benchmark needs: a seeded history, throw-away homes, and ways to time things."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import psutil

from memspace.client import Memory
from memspace.node.system.home import Home
from memspace.node.system.running import node_is_running

Figures = dict[str, str]
MEMSPACE = str(Path(sys.executable).with_name("memspace"))


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """Resident memory of the process and all its children together."""
    own_bytes: int
    """The same without mapped files, which the system can take back at any time."""


class Device:
    """A HOME and a MEMSPACE_HOME, with no tool's override in the environment."""

    def __init__(self, home: Path, state: Path) -> None:
        self.home, self.state = home, state
        self.environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "MEMSPACE_HOME": str(state),
        }

    def run(self, *arguments: str) -> str:
        command = [MEMSPACE, *arguments]
        return subprocess.check_output(command, env=self.environment, cwd=self.home, text=True)

    def cost(self, *arguments: str) -> Cost:
        return cost_of([MEMSPACE, *arguments], self.environment)

    @contextmanager
    def memory(self) -> Iterator[Memory]:
        with mock.patch.dict(os.environ, self.environment, clear=True), Memory() as memory:
            yield memory

    @contextmanager
    def node(self) -> Iterator[subprocess.Popen[bytes]]:
        command = [MEMSPACE, "node", "run", "--listen", "127.0.0.1:0", "--no-discovery"]
        with subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL) as node:
            try:
                wait_for(lambda: node_is_running(Home(self.state)))
                yield node
            finally:
                node.terminate()


class Bench:
    def __init__(self, folder: Path, megabytes: float, history: Path | None) -> None:
        self.folder = folder
        self.megabytes = megabytes
        self._history = history or folder / "history"

    @cached_property
    def history(self) -> Path:
        if not (self._history / "truth.json").exists():
            write_history(self._history, self.megabytes)
        return self._history

    @cached_property
    def truth(self) -> dict[str, Any]:
        return json.loads((self.history / "truth.json").read_text())

    @cached_property
    def synced(self) -> Device:
        """Has archived the whole history. Benchmarks share it, so leave it as it is."""
        device = Device(self.history, self.folder / "synced")
        device.run("sync")
        return device


def write_history(home: Path, megabytes: float, seed: int = 1) -> None:
    script = Path(__file__).with_name("history.py")
    command = [sys.executable, script, home, f"--megabytes={megabytes}", f"--seed={seed}"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def cost_of(command: list[str], environment: dict[str, str]) -> Cost:
    started, peak, own = time.perf_counter(), 0, 0
    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_info() for each in (process, *process.children(True))]
                peak = max(peak, sum(size.rss for size in sizes))
                own = max(own, sum(size.rss - getattr(size, "shared", 0) for size in sizes))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - started, peak, own)


def wait_for(condition: Callable[[], object], seconds: float = 900) -> None:
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError(condition)
        time.sleep(0.01)


def timings(action: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    seconds = []
    for item in inputs:
        started = time.perf_counter()
        action(item)
        seconds.append(time.perf_counter() - started)
    return seconds


def warm_timings(action: Callable[[Any], object], inputs: list[Any]) -> list[float]:
    timings(action, inputs)
    return timings(action, inputs)


def p95(seconds: list[float]) -> float:
    return statistics.quantiles(seconds, n=20)[-1]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
