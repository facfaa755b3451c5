"""Searching one device through a real sshd on loopback, against dialling its port."""

import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.harness import Bench, Device, Figures, milliseconds, timings, warm_timings
from benchmarks.mesh import named_device, pair

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.sshd import Sshd

_COLD_RUNS = 7


def measure(bench: Bench) -> Figures:
    queries, reader = bench.truth["queries"], named_device(bench.folder / "ssh-reader")
    owner = Device(bench.history, named_device(bench.folder / "ssh-owner").state)
    owner.run("sync")

    def warm() -> float:
        with reader.memory() as memory:

            def search(query: str) -> None:
                if (device := memory.search(query).devices[-1]).state != "live":
                    raise RuntimeError(f"No live answer: {device}")

            return median(warm_timings(search, queries))

    def cold() -> float:
        return median(timings(lambda query: reader.run("search", query), queries[:_COLD_RUNS]))

    with ExitStack() as stack:
        sshd = stack.enter_context(Sshd(bench.folder / "sshd", "owner", owner.environment))
        programs = bench.folder / "ssh-programs"
        sshd.let_in(reader.home, programs)
        reader.environment["PATH"] = f"{programs}:{reader.environment['PATH']}"
        with owner.node():
            pair(owner, reader)
            direct = warm(), cold()
            with reader.memory() as memory:
                (peer,) = memory.devices.paired()
                memory.devices.add_address(peer.name, "ssh://owner")
                for address in peer.addresses:
                    memory.devices.remove_address(peer.name, address)
            to_node = warm(), cold()
        alone = warm(), cold()
    return {
        f"{kind} search, {way}, median": (
            f"{milliseconds(seconds[column])} ({seconds[column] / direct[column]:.1f}× direct)"
        )
        for column, kind in enumerate(("warm", "cold"))
        for way, seconds in {"direct": direct, "ssh": to_node, "ssh with no node": alone}.items()
    }
