"""One machine: the first sync, the disk it takes, and searching it."""

import json
import os
import subprocess
import sys
import time
from statistics import median

import psutil

from benchmarks.harness import (
    MEMSPACE,
    Bench,
    Device,
    Figures,
    milliseconds,
    p95,
    size_of,
    timings,
    wait_for,
    warm_timings,
)
from memspace.node.system.handover import SOCKETS

FIRST_SYNC = "first sync"
PEAK = "peak memory in it, all processes"
DISK = "disk"
IDLE_SYNC = "sync with nothing new"
WARM_P95 = "warm search, p95"
WORKER = "memory of the node's worker"
FOUND = "planted words found"
IDLE_SYNC_SERVED = "sync with nothing new, node running"
WHOLE_SERVED = "whole search process, node running"


def measure(bench: Bench) -> Figures:
    figures = {label: shown(label, value) for label, value in sample(bench).items()}
    figures[FOUND] += f" of {len(bench.truth['planted'])}"
    return figures | _cost_of_other_sources(bench)


def sample(bench: Bench) -> dict[str, float]:
    device = bench.synced = Device(bench.history, bench.folder / f"local-{os.urandom(4).hex()}")
    first = device.cost("sync")
    queries, planted = bench.truth["queries"], bench.truth["planted"]
    with device.memory() as memory:
        warm = warm_timings(memory.search, queries)
        found = sum(
            [hit.session_id for hit in memory.search(word["word"]).hits] == [word["session"]]
            for word in planted
        )
    idle = timings(lambda _: device.run("sync"), range(11))
    alone = _whole_search(device, queries)
    with device.node() as node:
        wait_for((device.state / SOCKETS[0]).exists)
        served = _whole_search(device, queries)
        idle_served = timings(lambda _: device.run("sync"), range(11))
        workers = sum(child.memory_info().rss for child in psutil.Process(node.pid).children())
    python = timings(lambda _: subprocess.run([sys.executable, "-c", "pass"]), range(21))
    return {
        FIRST_SYNC: first.seconds,
        PEAK: first.peak_bytes,
        DISK: size_of(device.state),
        IDLE_SYNC: median(idle),
        "warm search, median": median(warm),
        WARM_P95: p95(warm),
        FOUND: found,
        IDLE_SYNC_SERVED: median(idle_served),
        WHOLE_SERVED: served,
        "python -c pass": median(python),
        WORKER: workers,
        "mcp serve, to its tool list": median(_time_to_tools(device) for _ in range(5)),
        "whole search process, syncing first": alone,
    }


def shown(label: str, value: float) -> str:
    if label in (PEAK, DISK, WORKER):
        return f"{value / 1e6:,.0f} MB"
    if label == FOUND:
        return f"{value:,.0f}"
    return f"{value:.1f} s" if value >= 2 else milliseconds(value)


def _whole_search(device: Device, queries: list[str]) -> float:
    return median(timings(lambda query: device.run("search", query, "--json"), queries[:21]))


def _time_to_tools(device: Device) -> float:
    host = {"name": "benchmark", "version": "1"}
    greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": host}
    messages = [
        {"id": 1, "method": "initialize", "params": greeting},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = time.perf_counter()
    with subprocess.Popen([MEMSPACE, "mcp", "serve"], env=device.environment, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert "result" in json.loads(server.stdout.readline())
        return time.perf_counter() - started


def _cost_of_other_sources(bench: Bench) -> Figures:
    """Looking for the sources that this history lacks is all that they add to a search."""
    from memspace.node.sync.plan import enabled_sources

    with bench.synced.memory() as memory:
        history = memory.history
        absent = [e for e in enabled_sources(history) if e.name not in ("claude", "codex")]

        def look(_: int) -> None:
            for entry in absent:
                any(map(os.path.exists, entry.roots(history.folder)))

        seconds = median(timings(look, range(21)))
    help_ = median(timings(lambda _: bench.synced.run("--help"), range(21)))
    return {
        f"of that, looking for {len(absent)} unused sources": milliseconds(seconds),
        "memspace --help": milliseconds(help_),
    }
