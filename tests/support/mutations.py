"""Changes one value in a tool's file, which stays well-formed JSON Lines or SQLite."""

import json
import sqlite3
from contextlib import closing, suppress

import zstandard

from memspace.node.sources.common.databases import SQLITE_MAGIC

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DEEP = "\0deep"
_CELLS = (None, 0, -1, 1.5, 1e308, 2**63 - 1, -(2**63), "", "x", "[]", "{}", "null", b"\xff\0")
_VALUES = (
    *(None, True, False, 0, -1, 1.5, 2**63, -(2**63) - 1, 10**30, 10**400, 1e308, float("nan")),
    *(float("inf"), "", " ", "x", "\0", "/a\0b", "\ud83d", "9" * 30, "9" * 5000, "/" + "a" * 5000),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "http://[", "{", "[1]", _DEEP),
    *([], [None], [[]], ["x"], [{}], [1, 2], {}, {"": None}, {"type": []}, {"text": 1}),
)


def mutate(path, rng):
    """Returns what was done, for a failure's message."""
    data = path.read_bytes()
    if data.startswith(SQLITE_MAGIC):
        return _mutate_database(path, rng)
    data, change = _mutate_lines(data, rng)
    path.write_bytes(data)
    return change


def _mutate_lines(data, rng):
    if data.startswith(_ZSTD_MAGIC):
        reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
        data, change = _mutate_lines(reader.read(), rng)
        return zstandard.compress(data), change
    lines = [json.loads(line) for line in data.splitlines()]
    change = _mutate_within(lines, rng)
    return "".join(f"{_dump(line, rng)}\n" for line in lines).encode(), change


def _mutate_within(root, rng):
    holder, key, trail = rng.choice(list(_slots(root, ())))
    if isinstance(holder[key], str) and holder[key].startswith(("{", "[")) and rng.random() < 0.8:
        with suppress(ValueError):
            inner = [json.loads(holder[key])]
            change = _mutate_within(inner, rng)
            holder[key] = _dump(inner[0], rng) if inner else ""
            return trail, change
    if rng.random() < 0.1:
        del holder[key]
        return trail, "removed"
    holder[key] = rng.choice(_VALUES)
    return trail, ascii(holder[key])[:40]


def _slots(value, trail):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key, (*trail, key)
            yield from _slots(value[key], (*trail, key))


def _dump(value, rng):
    """The depths lie around those at which Python and the decoders give up."""
    depth = rng.choice([100, 400, 900, 950, 5000])
    opening, closer = rng.choice([("[", "]"), ('{"content":', "}")])
    return json.dumps(value).replace(json.dumps(_DEEP), f"{opening * depth}1{closer * depth}")


def _mutate_database(path, rng):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        cells = []
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            rows = db.execute(f"SELECT rowid, * FROM {table}")
            names = [column[0] for column in rows.description][1:]
            for rowid, *values in rows:
                cells += [(table, rowid, *cell) for cell in zip(names, values, strict=True)]
        weights = [len(cell[3]) // 20 + 1 if _is_json(cell[3]) else 1 for cell in cells]
        ((table, rowid, column, old),) = rng.choices(cells, weights)
        new = change = rng.choice(_CELLS)
        if _is_json(old) and rng.random() < 0.9:
            new, change = _mutate_lines(old.encode() if isinstance(old, str) else old, rng)
            new = new.decode() if isinstance(old, str) else new
        with suppress(sqlite3.IntegrityError):
            db.execute(f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?', (new, rowid))
    return table, rowid, column, change


def _is_json(cell):
    if isinstance(cell, bytes):
        return cell.startswith((_ZSTD_MAGIC, b"{"))
    return isinstance(cell, str) and cell.startswith(('{"', "[{"))
