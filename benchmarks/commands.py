"""Ctrl-R's engine with 500,000 commands and a node running, beside `fzf --filter` on the same list.

`python -m benchmarks.commands FOLDER [COUNT]` keeps the archive in FOLDER, for the next run.
"""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import psutil

from benchmarks.harness import (
    MEMSPACE,
    Bench,
    Device,
    Figures,
    milliseconds,
    p95,
    timings,
    wait_for,
)
from benchmarks.mesh import named_device, pair
from memspace.node.system.handover import SOCKETS

COMMANDS, STARTS, LIMIT = 500_000, 15, 50
TYPED = ("dock pru", "git reb main", "kubectl logs api", "pytest -k retry", "ssh prod", "zzqx none")
KEYS = [text[:end] for text in TYPED for end in range(1, len(text) + 1)]
_HABITS = ("git status", "ls", "git diff", "make test", "cd ..", "git pull", "docker ps")
_FORMS = (
    "git commit -m 'Fix the {0} in {1} {2}'",
    "git rebase -i origin/main~{2}",
    "git checkout -b {0}-{1}",
    "vim src/{0}/{1}.py",
    "pytest tests/test_{0}.py -k {1} --seed {2}",
    "kubectl -n {0} logs {1}-{2} --tail 100",
    "docker run --rm -it {0}/{1}:{2}",
    "docker image prune --filter label={0}",
    "ssh {0}-{2}.example.org",
    "curl -s https://{0}.example.org/v1/{1}/{2} | jq .",
    "cd ~/code/{0}/{1}",
)
_WORDS = "api prod retry cache orders login queue build index parser billing search web db".split()  # noqa: SIM905


def measure(bench: Bench) -> Figures:
    return measure_in(bench.folder / "commands", COMMANDS)


def archived(folder: Path, size: int) -> tuple[Device, list[str]]:
    desk, lines = Device(folder / "home", folder / "state"), list(_commands(size))
    if not desk.home.exists():
        desk.home.mkdir(parents=True)
        start = int(time.time()) - 200 * size
        entries = (f": {start + 200 * n}:0;{line}\n" for n, line in enumerate(lines))
        (desk.home / ".zsh_history").write_text("".join(entries))
    desk.run("sync")
    return desk, lines


@contextmanager
def silent_peer(desk: Device, folder: Path) -> Iterator[None]:
    """It is removed afterwards, since the desk's archive may be kept for another run."""
    laptop = named_device(folder / "laptop")
    with laptop.node() as other:
        pair(laptop, desk)
        desk.run("origins")
        other.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            other.send_signal(signal.SIGCONT)
            desk.run("device", "remove", "laptop", "--yes")
    shutil.rmtree(folder / "laptop")


def measure_in(folder: Path, size: int) -> Figures:
    desk, lines = archived(folder, size)
    distinct = "\n".join(dict.fromkeys(reversed(lines))).encode()
    figures = {"commands, and distinct ones": f"{size:,}, {len(set(lines)):,}"}
    (cold,) = timings(lambda _: desk.run("history", "dock", "pru", "--json"), [0])
    figures["no node: history dock pru"] = milliseconds(cold)
    with desk.node() as node:
        figures |= _served("alone", desk)
        workers = psutil.Process(node.pid).children()
        figures["the largest worker"] = f"{max(w.memory_info().rss for w in workers) >> 20} MB"
        with silent_peer(desk, folder):
            figures |= _served("a silent peer", desk)
    if fzf := shutil.which("fzf"):

        def filtered(text: str) -> None:
            subprocess.run([fzf, "--filter", text], input=distinct, stdout=subprocess.DEVNULL)

        figures["fzf --filter, a process for each key"] = spread(timings(filtered, KEYS[::3]))
    return figures


def _commands(size: int) -> Iterator[str]:
    random = Random(1)
    for _ in range(size):
        words = *random.sample(_WORDS, 2), random.randrange(2000)
        is_habit = random.random() < 0.35
        yield random.choice(_HABITS) if is_habit else random.choice(_FORMS).format(*words)


def _served(setting: str, desk: Device) -> Figures:
    def start() -> float:
        wait_for((desk.state / SOCKETS[0]).exists)
        started = time.perf_counter()
        with _server(desk) as server:
            _ask(server, 0, "")
            return time.perf_counter() - started

    wait_for((desk.state / SOCKETS[0]).exists)
    desk.run("history", "--json")
    time.sleep(2)  # for the worker's next look at the archive
    first, keys = [start() for _ in range(STARTS)], []
    with _server(desk) as server:
        _ask(server, 0, "")
        for number, text in enumerate(KEYS * 2, 1):
            started = time.perf_counter()
            _ask(server, number, text)
            keys.append(time.perf_counter() - started)
            time.sleep(0.12)  # as a person types, so that other devices are asked in between
    python = timings(lambda _: subprocess.run([sys.executable, "-c", "pass"]), range(STARTS))
    return {
        f"{setting}: from the start to the first answer": spread(first),
        f"{setting}: a keystroke": spread(keys),
        f"{setting}: python -c pass": spread(python),
    }


@contextmanager
def _server(desk: Device) -> Iterator[subprocess.Popen[bytes]]:
    command, pipe = [MEMSPACE, "history", "--serve"], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=desk.environment, cwd=desk.home
    ) as server:
        yield server


def _ask(server: Any, number: int, text: str) -> None:
    server.stdin.write(json.dumps({"id": number, "text": text, "limit": LIMIT}).encode() + b"\n")
    server.stdin.flush()
    while (reply := json.loads(server.stdout.readline()))["id"] != number:
        pass
    if text in TYPED and bool(reply["commands"]) != (text != TYPED[-1]):
        raise RuntimeError(f"{text!r} gave {reply}.")


def spread(seconds: list[float]) -> str:
    return f"{milliseconds(median(seconds))}, p95 {milliseconds(p95(seconds))}"


if __name__ == "__main__":
    measured = measure_in(Path(sys.argv[1]).resolve(), int((*sys.argv, COMMANDS)[2]))
    print(*(f"| {label} | {figure} |" for label, figure in measured.items()), sep="\n")
