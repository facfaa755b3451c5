"""What must not slow as history grows: forgetting at ten times the size, and pulling many projects.

Times are of the processor, in the processes that the user waits for.
"""

import json
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from unittest import mock

import psutil

from benchmarks.harness import Bench, Device, Figures, milliseconds, write_history
from benchmarks.mesh import named_device, pair, share
from memspace.client import Memory
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.wire.protocol import Method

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
        _write_turn(owner.home, number, session=number)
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
        _write_turn(owner.home, 0, session=count)
        owner.run("sync")
        note("pull of one new turn", lambda: memory.pull().devices[0].received == 1)
        _write_turn(owner.home, 0, session=count + 1)
        owner.run("sync")
        figures[f"bytes for one new turn, {count:,} workspaces"] = _bytes_of_pull(memory)
        memory.search("parser")
        note("remote search", lambda: memory.search("parser").devices[1].state == "live")
    with owner.memory() as memory:
        memory.search("parser", origins="owner")
        started = time.process_time()
        memory.search("parser", origins="owner")
        figures[f"local search, {count:,} workspaces"] = milliseconds(time.process_time() - started)
    return figures


def _bytes_of_pull(memory: Memory) -> str:
    """Of the messages of the change stream, without TLS."""
    sizes, stream = [0, 0], Channel.stream

    def counting(channel: Channel, method: Method, request: bytes, *rest: float) -> Iterator[bytes]:
        sizes[0] += len(request)
        for reply in stream(channel, method, request, *rest):
            sizes[1] += len(reply)
            yield reply

    with mock.patch.object(Channel, "stream", counting):
        if memory.pull().devices[0].received != 1:
            raise RuntimeError("The new turn did not arrive alone.")
    return f"{sizes[0]:,} out, {sizes[1]:,} back"


def _forget_first_hit(device: Device, query: str) -> float:
    ref = json.loads(device.run("search", query, "--json"))["hits"][0]["ref"]
    return _command_seconds(device, "forget", ref, "--yes")


def _command_seconds(device: Device, *arguments: str) -> float:
    before = sum(psutil.Process().cpu_times()[2:4])
    device.run(*arguments)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def _write_turn(home: Path, number: int, session: int) -> None:
    project, id_ = home / "code" / f"project{number}", str(uuid.UUID(int=session))
    project.mkdir(parents=True, exist_ok=True)
    line = {"type": "user", "cwd": str(project), "sessionId": id_, "uuid": id_}
    message = {"role": "user", "content": f"mend the parser of project {number}"}
    path = home / ".claude" / "projects" / project.name / f"{id_}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    turn = line | {"timestamp": "2026-03-02T09:00:00Z", "message": message}
    path.write_text(json.dumps(turn) + "\n")
