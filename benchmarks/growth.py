"""What must not slow as history grows: forgetting at ten times the size, and pulling many projects.

Times are of the processor, in the processes that the user waits for.
"""

import json
import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import Bench, Device, Figures, milliseconds, write_history
from benchmarks.mesh import named_device, pair, share

WORKSPACES = (100, 300, 1000, 3000)
_FORGETS = 5


def measure(bench: Bench) -> Figures:
    smaller = bench.folder / "a-tenth"
    write_history(smaller, bench.megabytes / 10)
    figures = {}
    for history, megabytes in ((smaller, bench.megabytes / 10), (bench.history, bench.megabytes)):
        figures |= forgetting(
            history, bench.folder / f"forgetting-{megabytes}", f"{megabytes:g} MB"
        )
    for count in WORKSPACES:
        figures |= pulling(bench.folder / f"workspaces-{count}", count)
    return figures


def forgetting(history: Path, folder: Path, size: str) -> Figures:
    owner, reader = Device(history, folder / "owner"), named_device(folder / "reader")
    queries = json.loads((history / "truth.json").read_text())["queries"]
    owner.run("sync")
    forgets, searches, remote = [], [], []
    for query in queries[:_FORGETS]:
        forgets.append(_forget_first_hit(owner, query))
        searches.append(_command_seconds(owner, "search", query, "--no-sync"))
    shutil.rmtree(owner.state / "index")
    without_index = _command_seconds(owner, "search", queries[0])
    owner.run("sync")
    with owner.node():
        pair(owner, reader)
        share(owner, copy=True)
        reader.run("pull")
        usual = _command_seconds(reader, "search", queries[0])
        for query in queries[_FORGETS : 2 * _FORGETS]:
            _forget_first_hit(owner, query)
            remote.append(_command_seconds(reader, "search", query))
            reader.run("pull")  # which waits for the copy to be cleaned
    return {
        f"`forget` one record, {size}": f"{milliseconds(median(forgets))}, "
        f"at most {milliseconds(max(forgets))}",
        f"the search after it, {size}": milliseconds(median(searches)),
        f"the same on a peer with a copy, {size}": f"{milliseconds(median(remote))}, "
        f"against {milliseconds(usual)} otherwise",
        f"a search that finds no index, {size}": milliseconds(without_index),
    }


def pulling(folder: Path, count: int) -> Figures:
    owner, reader = named_device(folder / "owner"), named_device(folder / "reader")
    for number in range(count):
        _write_turn(owner.home, number)
    owner.run("sync")
    figures = {}
    with owner.node() as node, reader.memory() as memory:
        pair(owner, reader)
        share(owner, copy=True)

        def note(label: str, action: Callable[[], bool]) -> None:
            serving = psutil.Process(node.pid)
            theirs, ours = sum(serving.cpu_times()[:2]), time.process_time()
            if not action():
                raise RuntimeError(f"{label} failed with {count} workspaces")
            theirs, ours = sum(serving.cpu_times()[:2]) - theirs, time.process_time() - ours
            figure = f"owner {milliseconds(theirs)}, reader {milliseconds(ours)}"
            figures[f"{label}, {count:,} workspaces"] = figure

        note("first pull", lambda: memory.pull().devices[0].received == count)
        note("pull with nothing new", lambda: memory.pull().devices[0].finished)
        memory.search("parser")
        note("remote search", lambda: memory.search("parser").devices[1].state == "live")
    with owner.memory() as memory:
        memory.search("parser", origins="owner")
        started = time.process_time()
        memory.search("parser", origins="owner")
        figures[f"local search, {count:,} workspaces"] = milliseconds(time.process_time() - started)
    return figures


def _forget_first_hit(device: Device, query: str) -> float:
    ref = json.loads(device.run("search", query, "--json"))["hits"][0]["ref"]
    return _command_seconds(device, "forget", ref, "--yes")


def _command_seconds(device: Device, *arguments: str) -> float:
    before = sum(psutil.Process().cpu_times()[2:4])
    device.run(*arguments)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def _write_turn(home: Path, number: int) -> None:
    project, session = home / "code" / f"project{number}", str(uuid.UUID(int=number))
    project.mkdir(parents=True)
    line = {"type": "user", "cwd": str(project), "sessionId": session, "uuid": session}
    message = {"role": "user", "content": f"mend the parser of project {number}"}
    path = home / ".claude" / "projects" / project.name / f"{session}.jsonl"
    path.parent.mkdir(parents=True)
    turn = line | {"timestamp": "2026-03-02T09:00:00Z", "message": message}
    path.write_text(json.dumps(turn) + "\n")
