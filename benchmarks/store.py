"""What a store costs: its size, and the requests of a push and a pull, with news and without."""

import sys
from pathlib import Path

from benchmarks.harness import Bench, Figures, size_of, write_history
from benchmarks.mesh import named_device
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.store import counting_requests

MEGABYTES = 5


def measure(bench: Bench) -> Figures:
    owner, reader = (named_device(bench.folder / name) for name in ("stored", "store-reader"))
    root, figures = bench.folder / "store", {}
    with owner.node(), owner.memory() as writing, reader.memory() as reading:
        port = listening_node(Home(owner.state)).port
        with writing.devices.pairing(mine=True) as pairing:
            reading.devices.join(pairing.code, f"127.0.0.1:{port}", mine=True)
    write_history(owner.home, MEGABYTES)
    owner.run("sync")
    for device in (owner, reader):
        device.run("store", "set", str(root))
    with owner.memory() as writing, reader.memory() as reading:
        for _ in range(2):
            for memory in (writing, reading):
                memory.pull()
                memory.push()
        text = sum(len(part.text) for record in writing.export() for part in record.parts)
        figures["store, one reader"] = (
            f"{size_of(root) / 1e6:.2f} MB for {text / 1e6:.1f} MB of text"
        )
        for news in ("idle", "one new note"):
            if news != "idle":
                writing.notes.save("benchmark", "One more record.")
            for name, action in (("push", writing.push), ("pull", reading.pull)):
                with counting_requests() as made:
                    action()
                kinds = ", ".join(f"{number} {kind}" for kind, number in sorted(made.items()))
                figures[f"requests for a {name}, {news}"] = f"{made.total()} ({kinds})"
    return figures
