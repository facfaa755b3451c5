"""A first copy over a link of 1 Mbit/s with a round trip of 300 ms."""

import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.harness import Bench, Figures, write_history
from benchmarks.mesh import named_device, pair, share
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.link import Link

RATE, ROUND_TRIP = 125_000, 0.3
MEGABYTES = 5
_ROUND_TRIPS = 3
"""TCP, TLS and the call."""


def measure(bench: Bench) -> Figures:
    owner, reader = (named_device(bench.folder / name) for name in ("far-owner", "far-reader"))
    write_history(owner.home, MEGABYTES)
    owner.run("sync")
    with owner.node():
        pair(owner, reader)
        share(owner, copy=True)
        port = listening_node(Home(owner.state)).port
        with closing(Link(port, RATE, ROUND_TRIP)) as link, reader.memory() as memory:
            (peer,) = memory.devices.paired()
            memory.devices.add_address(peer.name, f"127.0.0.1:{link.port}")
            for address in peer.addresses:
                memory.devices.remove_address(peer.name, address)
            started = time.perf_counter()
            (pulled,) = memory.pull().devices
            seconds = time.perf_counter() - started
    if pulled.state != "live" or not pulled.finished:
        raise RuntimeError(f"The copy is unfinished: {pulled}")
    with owner.memory() as memory:
        text = sum(len(part.text) for record in memory.export() for part in record.parts)
    floor = link.sent[1] / RATE + _ROUND_TRIPS * ROUND_TRIP
    return {
        "first copy at 1 Mbit/s and 300 ms, bytes with TLS": (
            f"{link.sent[1] / 1e6:.2f} MB for {text / 1e6:.1f} MB of text"
        ),
        "the same, until indexed": f"{seconds:.1f} s ({seconds / floor:.2f}× the link's floor)",
    }
