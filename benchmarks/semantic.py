"""Embedding with the default model, and searching by meaning: 100 records for each megabyte.

Embedding 50,000 records takes far longer than a benchmark should. So throughput is measured on a
hundred ordinary turns, and the records that are searched draw their text from a pool, which
the cache embeds once. Each record still has rows of its own in the matrix, all of them compared.
"""

import json
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import gettempdir
from unittest import mock

from benchmarks.harness import Bench, Device, Figures, milliseconds, p95, timings, warm_timings
from benchmarks.history import Author, Turn, claude_lines
from memspace.node.semantic.embedders import DEFAULT_MODEL, CannotEmbed, fetch

TURNS_PER_SESSION = 25
POOL = 300


def measure(bench: Bench) -> Figures:
    try:
        with mock.patch.dict(os.environ, HF_HUB_CACHE=f"{gettempdir()}/memspace-test-models"):
            model = fetch(DEFAULT_MODEL, bench.folder)
    except CannotEmbed as error:
        return {"not measured": str(error)}
    author, records = Author(seed=1), max(100, round(bench.megabytes * 100))
    turns = [author.turn() for _ in range(min(100, records // 50))]
    with _device(bench.folder / "embedding", model, author, turns).memory() as memory:
        memory.sync()
        memory.history.vectors.opt_in()
        started = time.perf_counter()
        report = memory.embed()
        seconds = time.perf_counter() - started

    pool = author.rng.sample(author.sentences, min(POOL, records // 50))
    long = [f"{text} {author.prose(3)}"[:440].rpartition(" ")[0] for text in pool]
    pick = author.rng.choice
    turns = [Turn(pick(pool), [], f"{pick(long)}\n\n{pick(long)}") for _ in range(records)]
    device = _device(bench.folder / "semantic", model, author, turns)
    queries = [author.query() for _ in range(100)]
    with device.memory() as memory:
        memory.sync()
        memory.embed()
        vectors = memory.history.vectors.table().db.value("SELECT count(*) FROM pieces")
        warm = warm_timings(lambda query: memory.search(query, semantic=True), queries)
    whole = timings(lambda query: device.run("search", query, "--semantic", "--json"), queries[:3])
    return {
        "turns embedded per second": f"{report.records / seconds:.0f}",
        "pieces embedded per second": f"{report.texts / seconds:.0f}",
        "searched": f"{records:,} records, {vectors:,} vectors",
        "warm semantic search, median": milliseconds(median(warm)),
        "warm semantic search, p95": milliseconds(p95(warm)),
        "whole semantic search process": milliseconds(median(whole)),
    }


def _device(folder: Path, model: Path, author: Author, turns: list[Turn]) -> Device:
    device = Device(folder / "home", folder / "state")
    project = device.home / ".claude" / "projects" / "-home-dev-code-orders"
    project.mkdir(parents=True)
    device.state.mkdir()
    (device.state / "config.toml").write_text(f"[semantic]\nmodel = '{model}'\n")
    for first in range(0, len(turns), TURNS_PER_SESSION):
        session, start = author.id(), datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=first)
        told = turns[first : first + TURNS_PER_SESSION]
        lines = claude_lines(author, session, "/home/dev/code/orders", start, told)
        (project / f"{session}.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
    return device
