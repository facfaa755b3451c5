"""The recall packet, decisions and fixes, asked of four nodes on loopback."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from benchmarks.harness import Bench, Figures, milliseconds, p95, warm_timings
from benchmarks.mesh import deal, named_device, pair
from memspace.client import Memory

NODES = 4
PROJECT = "/home/dev/code/orders"
QUESTIONS = 100


def measure(bench: Bench) -> Figures:
    queries = bench.truth["queries"][:QUESTIONS]
    own = Bench(bench.folder / "recall", bench.megabytes, bench.history)
    reader = named_device(own.folder / "reader")
    with ExitStack() as stack:
        for owner in deal(own, NODES):
            stack.enter_context(owner.node())
            pair(owner, reader)
        stack.enter_context(reader.memory())  # for its environment
        memory = stack.enter_context(Memory(cwd=PROJECT))
        failures = memory.search(status="failure", limit=QUESTIONS).hits
        if not memory.recall().prompts or not failures:
            raise RuntimeError("The nodes recall nothing. Give a larger history.")
        return {
            f"warm {name}, {NODES} nodes, p95": _timed(ask, inputs)
            for name, ask, inputs in (
                ("recall", memory.recall, [""] * len(queries)),
                ("recall with a query", memory.recall, queries),
                ("decisions", memory.lessons.decisions, [""] * len(queries)),
                ("fix", memory.lessons.fix, [hit.ref for hit in failures]),
            )
        }


def _timed(ask: Callable[[Any], Any], inputs: list[Any]) -> str:
    states: list[str] = []
    seconds = warm_timings(lambda each: states.extend(d.state for d in ask(each).devices), inputs)
    missed = sum(state != "live" for state in states)
    return milliseconds(p95(seconds)) + f", {missed} replies missed" * bool(missed)
