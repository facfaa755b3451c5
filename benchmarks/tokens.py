"""Many short-lived hosts with one token: what they cost the store, and a device that reads them."""

import random
import shutil
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Bench, Device, Figures
from memspace.node.copies.store.backends import FolderStore

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.claude import Transcript

HOSTS = (50, 200)
TURNS = 10


def measure(bench: Bench) -> Figures:
    folder, figures, pushed, done = bench.folder / "tokens", {}, Counter[str](), 0
    desk = Device(folder / "desk", folder / "desk/state")
    desk.home.mkdir(parents=True)
    with desk.memory() as memory:
        memory.devices.store.set(str(folder / "store"))
        token = memory.tokens.create("ci").token
    for hosts in HOSTS:
        for number in range(done, hosts):
            host = Device(folder / "host", folder / "host/state")
            host.environment["MEMSPACE_TOKEN"] = token
            _write_session(host, number)
            with _counting(pushed), host.memory() as memory:
                memory.pull()
                memory.sync()
                memory.push()
            shutil.rmtree(host.home)
        done = hosts
        shutil.rmtree(desk.state / "copies", ignore_errors=True)
        with desk.memory() as memory:
            with _counting(Counter()) as reading:
                began = time.process_time()
                (pulled,) = memory.pull().devices
                seconds = time.process_time() - began
            assert pulled.received == hosts * TURNS, pulled
            with _counting(Counter()) as idle:
                memory.pull()
        size = sum(path.stat().st_size for path in (folder / "store").rglob("*") if path.is_file())
        figures |= {
            f"{hosts} hosts of {TURNS} turns: requests to pull and push": _describe(pushed),
            f"{hosts} hosts: in the store": f"{size / 1000:,.0f} kB",
            f"{hosts} hosts: a reader catches up": f"{seconds:.2f} s of CPU, {_describe(reading)}",
            f"{hosts} hosts: its next pull, with no news": _describe(idle),
        }
    return figures


def _write_session(host: Device, number: int) -> None:
    chance = random.Random(number)

    def words(count: int) -> str:
        return " ".join(f"word{chance.randrange(5000)}" for _ in range(count))

    (project := host.home / "orders").mkdir(parents=True)
    id_ = str(uuid.UUID(int=chance.getrandbits(128)))
    session = Transcript(host.home, id_, project, start=datetime.now(UTC))
    for _ in range(TURNS):
        session.prompt(words(20)).reply(words(150))
    session.save()


@contextmanager
def _counting(made: Counter[str]) -> Iterator[Counter[str]]:
    """As S3 would count them: deleting nothing is no request, and a listing has pages of 1,000."""

    def counted(name: str) -> Any:
        def call(store: FolderStore, *arguments: Any) -> Any:
            result = real(store, *arguments)
            made[name] += 1 + len(result) // 1000 if name == "list" else bool(arguments[0])
            return result

        real = getattr(FolderStore, name)
        return call

    names = ("get", "put", "list", "delete")
    with mock.patch.multiple(FolderStore, **{name: counted(name) for name in names}):
        yield made


def _describe(made: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(made.items()) if count)
