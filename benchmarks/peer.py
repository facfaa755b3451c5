"""memspace beside agentsview, on the same history. The peer runs with no network but loopback."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks import local
from benchmarks.harness import Bench, Figures, cost_of, p95, size_of, timings, warm_timings

REQUIREMENT = "agentsview==0.46.1"
QUIET = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
ROUNDS = 3
"""The two take turns, because a shared machine's speed drifts from minute to minute."""


def measure(bench: Bench) -> Figures:
    tools = bench.folder / "peer-tools"
    venv.create(tools, with_pip=True)
    subprocess.run([tools / "bin/pip", "install", "--quiet", REQUIREMENT], check=True)
    theirs, ours = [], []
    for _ in range(ROUNDS):
        with TemporaryDirectory(dir=bench.folder) as home:
            theirs.append(_measure_in_a_namespace(bench, tools, Path(home)))
        ours.append(local.sample(bench))
    return {label: _compared(label, ours, theirs) for label in theirs[0]}


def _compared(label: str, ours: list[dict[str, float]], theirs: list[dict[str, float]]) -> str:
    mine, its = ([sample[label] for sample in samples] for samples in (ours, theirs))
    ratios = [peer / own for peer, own in zip(its, mine, strict=True)]
    return (
        f"{local.shown(label, median(mine))} against {local.shown(label, median(its))} "
        f"(peer ÷ memspace: {median(its) / median(mine):.2f}; "
        f"by round, {min(ratios):.2f} to {max(ratios):.2f})"
    )


def _measure_in_a_namespace(bench: Bench, tools: Path, home: Path) -> dict[str, float]:
    for path in bench.history.rglob("*.json*"):
        (target := home / path.relative_to(bench.history)).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(path.read_bytes())
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    # Its own process namespace too, so that no daemon outlives the benchmark.
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    script = 'ip link set lo up && "$@"; exit $?'  # the shell stays, to reap the daemon
    inside = [sys.executable, "-m", "benchmarks.peer", tools / "bin/agentsview"]
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "HOME": str(home), **QUIET}
    printed = subprocess.check_output(
        [*unshare, "sh", "-c", script, "sh", *inside], env=environment
    )
    return json.loads(printed)


def _sample(program: str) -> dict[str, float]:
    home = Path.home()
    truth = json.loads((home / "truth.json").read_text())
    alone, before = {**os.environ, "AGENTSVIEW_NO_DAEMON": "1"}, size_of(home)
    opener = build_opener(ProxyHandler({}))

    def run(*arguments: str, environment: dict[str, str] | None = None) -> None:
        subprocess.run(
            [program, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True
        )

    def search(query: str) -> bytes:
        parameters = urlencode({"q": query, "sort": "relevance", "limit": 10})
        with opener.open(f"http://127.0.0.1:8080/api/v1/search?{parameters}", timeout=60) as reply:
            return reply.read()

    first = cost_of([program, "sync"], alone)
    disk = size_of(home) - before
    idle = timings(lambda _: run("sync", environment=alone), range(5))
    run("daemon", "start")
    try:
        queries = truth["queries"]
        warm = warm_timings(search, queries)
        whole = timings(lambda q: run("session", "search", q, "--fts", "--json"), queries[:21])
        found = sum(word["session"].encode() in search(word["word"]) for word in truth["planted"])
    finally:
        run("daemon", "stop")
    return {
        local.FIRST_SYNC: first.seconds,
        local.IDLE_SYNC: median(idle),
        local.IDLE_SYNC_SERVED: median(idle),
        local.WARM_P95: p95(warm),
        local.WHOLE_SERVED: median(whole),
        local.FOUND: found,
        local.DISK: disk,
        local.PEAK: first.peak_bytes,
    }


if __name__ == "__main__":
    print(json.dumps(_sample(sys.argv[1])))
