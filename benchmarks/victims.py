"""The kinds of work that `survival` kills. Each method runs in a forked process of its own."""

import json
import os
import pkgutil
import random
import re
import shutil
import sqlite3
import string
import subprocess
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Device, wait_for
from memspace import node
from memspace.client import Memory
from memspace.node.archive.schema import MIGRATIONS
from memspace.node.local.settings import load_settings
from memspace.node.system.running import listening_node
from memspace.origin.answer import as_json

_RNG = random.Random(1)
WORDS = ["".join(_RNG.choices(string.ascii_lowercase, k=6)) for _ in range(400)]
PASSWORD = "q7" + "".join(_RNG.choices(string.ascii_letters, k=12)) + "Z4"
DOOMED = "zyxwalrusqj"
QUERIES = ("", *WORDS[:3], " ".join(WORDS[3:6]), PASSWORD, DOOMED)
_SESSIONS, _TURNS = 12, 16
_SCALED_DOWN = {
    "memspace.node.sync.storing._BATCH_BYTES": 20_000,
    "memspace.node.sync.workers._BUNDLE_BYTES": 50_000,
}
"""So that a small history takes many transactions."""


def warm_up() -> None:
    for module in pkgutil.walk_packages(node.__path__, "memspace.node."):
        if re.match(r"\w+\.\w+\.(archive|sync|index|copies|mesh|recall)\.", module.name):
            import_module(module.name)
    for name in ("sqlite_utils", "genai_prices.data", "memspace.node.sources.claude"):
        import_module(name)
    for name in ("privacy", "usage", "copies"):
        import_module(f"memspace.client.api.{name}")
    load_settings(Path(os.devnull))[1].redact(f"export DB_PASSWORD={PASSWORD}")
    for name, value in _SCALED_DOWN.items():
        mock.patch(name, value).start()


def write_sessions(home: Path, turns: int) -> None:
    """Every third forks the next. A password is repeated before the turn that gives it away."""
    for number in range(_SESSIONS):
        project = f"/home/dev/code/project{number // 3}"
        lines = _lines(number, 0, turns, None)
        if number % 3 == 0:
            lines = _lines(number + 1, 0, 4, None)
            lines += _lines(number, 4, turns, lines[-1]["uuid"])
        path = home / ".claude/projects" / project.replace("/", "-") / f"s{number:02}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        own = {"sessionId": path.stem, "cwd": project}
        path.write_text("".join(json.dumps(line | own) + "\n" for line in lines))


def _lines(session: int, first: int, end: int, parent: str | None) -> list[dict[str, Any]]:
    lines = []
    for turn in range(first, end):
        rng = random.Random(f"{session}/{turn}")
        special = {1: f"try {PASSWORD}", _TURNS - 2: f"export DB_PASSWORD={PASSWORD}"}
        prompt = f"{DOOMED * (session == 2)} {special.get(turn, rng.choice(WORDS))}"
        reply = [{"type": "text", "text": " ".join(rng.choices(WORDS, k=200))}]
        usage = {"input_tokens": 10, "output_tokens": 5}
        billed = {"id": f"msg_{session}_{turn}", "model": "claude-sonnet-4-5", "usage": usage}
        time = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=turn, minutes=session)
        for role, content in (("user", prompt), ("assistant", reply)):
            line = {"type": role, "uuid": f"{session}-{turn}-{role}", "parentUuid": parent}
            line |= {"timestamp": time.isoformat(), "message": {"role": role, "content": content}}
            if role == "assistant":
                line["message"] |= billed
                line["requestSessionId"] = f"s{session:02}"
            lines.append(line)
            parent = line["uuid"]
    return lines


class Victim(ExitStack):
    name: str

    def __init__(self, home: Path, state: Path) -> None:
        super().__init__()
        self.home, self.state = home, state
        write_sessions(home, _TURNS)

    def prepare(self) -> None:
        self.sync()

    def work(self) -> None:
        self.sync()

    def recover(self) -> None:
        self.sync()

    def sync(self) -> None:
        with Memory() as memory:
            memory.sync()

    def next_run(self) -> dict[str, object]:
        self.recover()
        return self.outcome()

    def outcome(self) -> dict[str, object]:
        files = _files(self.state)  # first, since a search would mend an index
        with Memory() as memory:
            hits = [memory.search(query, limit=20).hits for query in QUERIES]
            assert hits[0] and hits[1] and not hits[QUERIES.index(PASSWORD)]
            sessions = memory.sessions(limit=99).sessions
            assert sum(session.secrets for session in sessions) > len(sessions)
            return {
                "files": files,
                "hits": as_json(hits),
                "sessions": as_json(sessions),
                "records": as_json([memory.show(s.ref).records for s in sessions]),
                "raw records": as_json(list(memory.export(raw=True))),
                "usage": as_json(memory.usage().total),
                "tables": [_tables(path) for path in sorted(self.state.rglob("archive.db"))],
            }


class FirstSync(Victim):
    name = "a first sync, with workers"

    def prepare(self) -> None:
        Memory().close()

    def work(self) -> None:
        with mock.patch.multiple("memspace.node.sync.stages", _PARALLEL_BYTES=0, _STAGED_BYTES=0):
            self.sync()


class LaterSync(Victim):
    name = "a later sync that exposes a secret"

    def prepare(self) -> None:
        write_sessions(self.home, _TURNS // 2)
        self.sync()
        write_sessions(self.home, _TURNS)


class Indexing(Victim):
    name = "building the index"

    def prepare(self) -> None:
        self.sync()
        shutil.rmtree(self.state / "index")


class FirstMigration(Victim):
    name = "the first migration"

    def prepare(self) -> None:
        pass

    def work(self) -> None:
        Memory().close()

    def outcome(self) -> dict[str, object]:
        self.sync()
        return super().outcome()


class SecondMigration(Victim):
    name = "a migration that rewrites a full archive"

    def prepare(self) -> None:
        with mock.patch("memspace.node.archive.archive.MIGRATIONS", MIGRATIONS):
            self.sync()

    def __enter__(self) -> "SecondMigration":
        later = (*MIGRATIONS, _rewrite)
        self.enter_context(mock.patch("memspace.node.archive.archive.MIGRATIONS", later))
        return self

    def work(self) -> None:
        Memory().close()


def _rewrite(database: Any) -> None:
    """Half of it, or twice, would show."""
    database.execute("ALTER TABLE bodies RENAME TO old")
    database.execute("CREATE TABLE bodies (record INTEGER PRIMARY KEY, body BLOB NOT NULL)")
    for (record,) in database.execute("SELECT record FROM old").fetchall():
        database.execute("INSERT INTO bodies SELECT * FROM old WHERE record = ?", (record,))
        database.execute("UPDATE usage SET input = input + 1 WHERE record = ?", (record,))
    database.execute("DROP TABLE old")


class Transfer(Victim):
    name = "receiving a copy"

    def __enter__(self) -> "Transfer":
        self._owner = Device(self.home, self.home / "owner")
        self._owner.environment = os.environ | self._owner.environment
        self._node: subprocess.Popen[bytes] = self.enter_context(self._owner.node())
        return self

    def prepare(self) -> None:
        with Memory(self._owner.state) as owner, Memory() as memory:
            memory.devices.set_name("laptop")
            with owner.devices.pairing() as pairing:
                memory.devices.join(pairing.code, f"127.0.0.1:{listening_node(owner.home).port}")
                pairing.wait()
            owner.devices.share_all("laptop", copy=True)

    def work(self) -> None:
        with Memory() as memory:
            wait_for(lambda: memory.pull().devices[0].state == "live", seconds=30)

    recover = work

    def outcome(self) -> dict[str, object]:
        with Memory() as memory:
            (owner,) = memory.devices.paired()
            for address in owner.addresses:
                memory.devices.remove_address(owner.name, address)
            files = _files(self.state)
            assert memory.search().devices[1].state == "cached"
        return super().outcome() | {"files": files}


class Forgetting(Victim):
    name = "forget"

    def prepare(self) -> None:
        self.sync()
        with closing(sqlite3.connect(self.state / "archive.db")) as db:
            bodies = db.execute(
                """SELECT body FROM bodies b JOIN records r ON r.id = b.record
                   JOIN sessions s ON s.key = r.session WHERE s.id = 's02'"""
            ).fetchall()
        index = [path.read_bytes() for path in self.state.glob("index/*/*.term")]
        traces = [DOOMED.encode(), *(body[100:140] for (body,) in bodies), *index]
        (self.home / "traces").write_text("\n".join(trace.hex() for trace in traces))
        assert index and self._traces() > len(bodies) == _TURNS

    def work(self) -> None:
        with Memory() as memory:
            memory.privacy.forget(*(s.ref for s in self._doomed(memory)))

    def recover(self) -> None:
        """Killed before it took effect, it must be asked again. After, any sync finishes it."""
        with Memory() as memory:
            memory.sync()
            left = [session.records for session in self._doomed(memory)]
        assert left in ([], [_TURNS])
        if left:
            self.work()

    def outcome(self) -> dict[str, object]:
        assert not self._traces(), "what was forgotten is still in the files"
        return super().outcome()

    def _doomed(self, memory: Memory) -> list[Any]:
        return [s for s in memory.sessions(limit=99).sessions if s.session_id == "s02"]

    def _traces(self) -> int:
        data = b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())
        return sum(bytes.fromhex(t) in data for t in (self.home / "traces").read_text().split())


def _files(state: Path) -> list[str]:
    """Without what is named at random. Segments count only if the index does not list them."""
    names = []
    for path in state.rglob("*"):
        meta = path.with_name("meta.json")
        listed = meta.read_text().replace("-", "") if meta.exists() else ""
        if not (len(path.name) > 32 and path.name[:32] in listed) and "audit" not in path.parts:
            names.append(re.sub(r"[0-9a-f]{12,}", "*", str(path.relative_to(state))))
    return sorted(names)


def _tables(path: Path) -> dict[str, object]:
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        names = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone() for (name,) in names}


VICTIMS = (FirstSync, LaterSync, Forgetting, Transfer, Indexing, FirstMigration, SecondMigration)
