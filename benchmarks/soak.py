"""One home under everything at once: a node, MCP servers, commands, writers and paired clients.

Each client is a device with a key of its own. Every actor pauses between steps, as people do.
"""

import json
import os
import random
import subprocess
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.harness import MEMSPACE, Bench, Device, Figures, milliseconds, p95, wait_for
from benchmarks.history import Author, claude_lines, write_history
from memspace.client import Memory
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node, node_is_running

SECONDS = 600
CLIENTS = 32
SERVERS = 3
MEGABYTES = 10
MEAN_PAUSE_SECONDS = 2.0
MOST_GROWTH = {"MB": 1.15, "handles": 1.25}
"""From the second quarter's median to the last's. The archive grows, and caches fill with it."""

Step = Callable[[random.Random], None]


class Tally:
    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []
        self.unreachable: list[str] = []

    def repeat(self, kind: str, step: Step, seed: int, end: float) -> None:
        rng = random.Random(seed)
        while time.monotonic() < end:
            time.sleep(rng.uniform(0, 2 * MEAN_PAUSE_SECONDS))
            started = time.monotonic()
            try:
                step(rng)
            except Exception as error:
                self.errors.append(f"{kind}: {error!r}"[-400:])
            self.seconds[kind].append(time.monotonic() - started)


class Agents:
    """Transcripts that grow, in writes that end in the middle of a line."""

    def __init__(self, home: Path) -> None:
        self.turns = 0
        self._author = Author(2)
        self._folder = home / ".claude/projects/-home-dev-code-orders"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._last_lines = {self._author.id(): None for _ in range(4)}

    def write(self, rng: random.Random) -> None:
        session, turn = rng.choice(list(self._last_lines)), self._author.turn()
        lines = claude_lines(
            self._author, session, "/home/dev/code/orders", datetime.now(UTC), [turn]
        )
        lines[0]["parentUuid"] = self._last_lines[session]
        self._last_lines[session] = lines[-1]["uuid"]
        data = "".join(json.dumps(line) + "\n" for line in lines).encode()
        cut = rng.randrange(len(data))
        with open(self._folder / f"{session}.jsonl", "ab", 0) as file:
            file.write(data[:cut])
            time.sleep(0.3)
            file.write(data[cut:])
        self.turns += 1


def measure(bench: Bench) -> Figures:
    desk = Device(bench.folder / "soak/home", bench.folder / "soak/state")
    truth = write_history(desk.home, MEGABYTES, seed=1)
    queries, agents, tally = truth["queries"], Agents(desk.home), Tally()
    log = bench.folder / "soak/node.log"
    with ExitStack() as stack:
        node = stack.enter_context(_node(desk, log))
        steps = [("transcript turns", agents.write), ("commands", partial(_command, desk, queries))]
        for _ in range(SERVERS):
            steps.append(("MCP calls", partial(_tool, stack.enter_context(_agent(desk)), queries)))
        for number in range(CLIENTS):
            client = stack.enter_context(_client(desk, bench.folder / f"soak/client-{number}"))
            steps.append(("client calls", partial(_ask, client, queries, tally)))
        servers = [p for p in psutil.Process().children() if p.cmdline()[-2:] == ["mcp", "serve"]]
        watched = {"node": node} | {f"MCP server {n}": p for n, p in enumerate(servers, 1)}
        samples = _run(steps, tally, watched)
        wait_for(lambda: _turns(desk) == truth["turns"] + agents.turns, seconds=60)
    said = log.read_text().splitlines()
    tally.errors += [line for line in said if any(w in line for w in ("Cannot", "Error", "locked"))]
    return _judge(tally, samples)


def _run(
    steps: list[tuple[str, Step]], tally: Tally, watched: dict[str, psutil.Process]
) -> dict[tuple[str, str], list[float]]:
    end = time.monotonic() + SECONDS
    for seed, (kind, step) in enumerate(steps):
        threading.Thread(target=tally.repeat, args=(kind, step, seed, end), name="soak").start()
    samples = defaultdict(list)
    while time.monotonic() < end:
        for name, process in watched.items():
            samples[name, "MB"].append(process.memory_info().rss / 1e6)
            samples[name, "handles"].append(process.num_fds())
        time.sleep(1)
    for thread in threading.enumerate():
        if thread.name == "soak":
            thread.join()
    return samples


def _judge(tally: Tally, samples: dict[tuple[str, str], list[float]]) -> Figures:
    figures = {
        kind: f"{len(taken):,} (median {milliseconds(median(taken))}, "
        f"p95 {milliseconds(p95(taken))})"
        for kind, taken in sorted(tally.seconds.items())
    }
    for (name, unit), values in samples.items():
        size = len(values) // 4
        quarters = [median(values[n * size : (n + 1) * size]) for n in range(4)]
        figures[f"{name}, {unit}, by quarter"] = ", ".join(f"{value:.0f}" for value in quarters)
        if quarters[3] > quarters[1] * MOST_GROWTH[unit]:
            tally.errors.append(f"{name}: its {unit} grew")
    figures["load average at the end"] = f"{os.getloadavg()[1]:.1f} on {os.cpu_count()} cores"
    figures["unreachable answers"] = _counted(tally.unreachable)
    figures["errors"] = _counted(tally.errors)
    if tally.errors:
        raise RuntimeError(json.dumps(figures, indent=1))
    return figures


def _counted(reasons: list[str]) -> str:
    return "; ".join(f"{n} × {reason}" for reason, n in Counter(reasons).most_common(9)) or "0"


def _command(desk: Device, queries: list[str], rng: random.Random) -> None:
    query = rng.choice(queries)
    reading = [["search", query], ["sessions"], ["status"], ["usage"], ["recall", query]]
    writing = [["sync"], ["note", "save", "soak", query], ["run", "--", "echo", query]]
    command = [MEMSPACE, *rng.choice(reading + writing)]
    done = subprocess.run(
        command, env=desk.environment, cwd=desk.home, input="", capture_output=True, text=True
    )
    if done.returncode or "memspace:" in done.stderr or "Traceback" in done.stderr:
        raise RuntimeError(command[1], done.stderr)


def _tool(call: Callable[..., None], queries: list[str], rng: random.Random) -> None:
    query = rng.choice(queries)
    match rng.randrange(10):
        case 0:
            call("memory_save", key=f"fact-{rng.randrange(9)}", text=query)
        case 1:
            call("memory_recall", query=query)
        case 2:
            call("memory_status")
        case _:
            call("memory_search", query=query)


def _ask(client: Memory, queries: list[str], tally: Tally, rng: random.Random) -> None:
    answer = client.search(rng.choice(queries)) if rng.random() < 0.9 else client.sessions()
    desk = answer.devices[1]
    if desk.state == "unreachable":
        tally.unreachable.append(str(desk.note))
    elif desk.state != "live" or not desk.origins:
        raise RuntimeError(desk)


def _turns(desk: Device) -> int:
    with desk.memory() as memory:
        return sum(record.source in ("claude", "codex") for record in memory.export())


@contextmanager
def _node(desk: Device, log: Path) -> Iterator[psutil.Process]:
    command = [MEMSPACE, "node", "run", "--listen", "127.0.0.1:0", "--no-discovery"]
    with log.open("w") as file, psutil.Popen(command, env=desk.environment, stderr=file) as node:
        try:
            wait_for(lambda: node_is_running(Home(desk.state)), seconds=120)
            yield node
        finally:
            node.terminate()


@contextmanager
def _agent(desk: Device) -> Iterator[Callable[..., None]]:
    project = desk.home / "code" / uuid.uuid4().hex
    project.mkdir(parents=True)
    server = StdioServerParameters(
        command=MEMSPACE, args=["mcp", "serve"], env=desk.environment, cwd=project
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as to:

        def call(tool: str, **arguments: str) -> None:
            result = portal.call(to.call_tool, tool, arguments)
            if result.is_error or "history may be missing" in result.content[0].text:
                raise RuntimeError(tool, result.content[0].text[-300:])

        yield call


@contextmanager
def _client(desk: Device, state: Path) -> Iterator[Memory]:
    with Memory(state) as client:
        client.devices.set_name(state.name)
        with Memory(desk.state) as host, host.devices.pairing() as pairing:
            client.devices.join(pairing.code, f"127.0.0.1:{listening_node(host.home).port}")
            pairing.wait()
            host.devices.share_all(state.name)
        yield client
