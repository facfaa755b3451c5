"""Many devices on loopback: searching them, copying from one, and what an idle node costs.

The history is dealt out evenly, so every figure is over the same records as the local search.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import Bench, Device, Figures, milliseconds, p95, size_of, warm_timings
from memspace.client import Memory
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node

NODES = (1, 4, 16, 32)
IDLE_SECONDS = 30
IDLE_PEERS = 4


def measure(bench: Bench) -> Figures:
    queries = bench.truth["queries"]
    with bench.synced.memory() as memory:
        local = p95(warm_timings(memory.search, queries))
    figures = {"warm search, local, p95": milliseconds(local)}
    for count in NODES:
        reader = named_device(bench.folder / f"reader-of-{count}")
        with ExitStack() as stack:
            owners = deal(bench, count)
            for owner in owners:
                stack.enter_context(owner.node())
                pair(owner, reader)
            figures |= _searching(reader, queries, count, local)
            if count == 1:
                figures |= _on_the_wire(owners[0], reader, queries)
                figures |= _copying(owners[0], reader, queries)
            if count == IDLE_PEERS:
                figures |= _idling(owners, reader)
    return figures


def _searching(reader: Device, queries: list[str], count: int, local: float) -> Figures:
    with reader.memory() as memory:
        states: list[str] = []

        def search(query: str) -> None:
            states.extend(device.state for device in memory.search(query).devices)

        seconds = p95(warm_timings(search, queries))
    missed = sum(state != "live" for state in states)
    figure = f"{milliseconds(seconds)} ({seconds / local:.1f}× local)"
    label = f"warm search, {count} node{'s' * (count > 1)}, p95"
    return {label: f"{figure}, {missed} replies missed" if missed else figure}


def _on_the_wire(owner: Device, reader: Device, queries: list[str]) -> Figures:
    with _counting_relay(_port(owner)) as (port, counts), reader.memory() as memory:
        (peer,) = memory.devices.paired()
        memory.devices.add_address(peer.name, f"127.0.0.1:{port}")
        for address in peer.addresses:
            memory.devices.remove_address(peer.name, address)
        memory.search(queries[0])
        up, down = counts
        for query in queries:
            memory.search(query)
        up, down = (counts[0] - up) / len(queries), (counts[1] - down) / len(queries)
        memory.devices.add_address(peer.name, f"127.0.0.1:{_port(owner)}")
        memory.devices.remove_address(peer.name, f"127.0.0.1:{port}")
    return {"bytes for a search, each node, with TLS": f"{up:,.0f} out, {down:,.0f} back"}


def _copying(owner: Device, reader: Device, queries: list[str]) -> Figures:
    share(owner, copy=True)
    with reader.memory() as memory:
        started = time.perf_counter()
        (pulled,) = memory.pull().devices
        seconds = time.perf_counter() - started
        (address,) = memory.devices.paired()[0].addresses
        memory.devices.remove_address(pulled.name, address)
        if not pulled.finished or memory.search().devices[1].state != "cached":
            raise RuntimeError(f"The copy does not answer: {pulled}")
        cached = warm_timings(memory.search, queries)
    with owner.memory() as memory:
        text = sum(len(part.text) for record in memory.export() for part in record.parts)
    rates = f"{pulled.received / seconds:,.0f} records/s, {text / seconds / 1e6:.1f} MB of text/s"
    return {
        "first copy, until it is indexed": f"{seconds:.1f} s ({rates})",
        "disk for the copy": f"{size_of(reader.state / 'copies') / 1e6:.0f} MB",
        "search from the copy, median": milliseconds(median(cached)),
    }


def _idling(owners: list[Device], reader: Device) -> Figures:
    for owner in owners:
        share(owner, copy=True)
    reader.run("pull")
    with reader.node() as keeping:
        serving = listening_node(Home(owners[0].state))
        nodes = {
            "that has served searches and a copy": psutil.Process(serving.pid),
            f"that keeps {len(owners)} copies": psutil.Process(keeping.pid),
        }
        time.sleep(IDLE_SECONDS / 4)
        before = {label: sum(node.cpu_times()[:2]) for label, node in nodes.items()}
        time.sleep(IDLE_SECONDS)
        return {
            f"idle node {label}": f"{node.memory_info().rss / 1e6:.0f} MB, "
            f"{(sum(node.cpu_times()[:2]) - before[label]) / IDLE_SECONDS:.2%} of a core"
            for label, node in nodes.items()
        }


def deal(bench: Bench, count: int, name: str = "node") -> list[Device]:
    owners = [named_device(bench.folder / f"{name}-{number}-of-{count}") for number in range(count)]
    for number, path in enumerate(sorted(bench.history.rglob("*.jsonl"))):
        target = owners[number % count].home / path.relative_to(bench.history)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, target)
        except OSError:
            target.write_bytes(path.read_bytes())
    for owner in owners:
        owner.run("sync")  # so that the node's memory is not that of a first sync
    return owners


def named_device(folder: Path) -> Device:
    (folder / "home").mkdir(parents=True)
    device = Device(folder / "home", folder / "state")
    with Memory(device.state) as memory:
        memory.devices.set_name(folder.name)
    return device


def pair(owner: Device, reader: Device) -> None:
    with (
        Memory(owner.state) as host,
        Memory(reader.state) as joiner,
        host.devices.pairing() as pairing,
    ):
        joiner.devices.join(pairing.code, f"127.0.0.1:{_port(owner)}")
        pairing.wait()
    share(owner, copy=False)


def share(owner: Device, copy: bool) -> None:
    with Memory(owner.state) as memory:
        memory.devices.share_all(memory.devices.paired()[0].name, copy=copy)


def _port(owner: Device) -> int:
    return listening_node(Home(owner.state)).port


@contextmanager
def _counting_relay(target: int) -> Iterator[tuple[int, list[int]]]:
    """Takes one connection. Yields its port, and the bytes so far in each direction."""
    counts = [0, 0]

    def pump(source: socket.socket, sink: socket.socket, direction: int) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                counts[direction] += len(data)
                sink.sendall(data)

    def relay() -> None:
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", target)) as far:
            threading.Thread(target=pump, args=(far, near, 1), daemon=True).start()
            pump(near, far, 0)

    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield listener.getsockname()[1], counts
