"""atuin: one SQLite table for all shells, with directories and exit codes."""

import os
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.events import Skipped, Turn
from memspace.node.sources.kit.databases import database_file
from memspace.node.sources.kit.values import Json, as_count, as_exit_code, as_text, as_time
from memspace.node.sources.shells.entries import Entry, as_turn
from memspace.node.sources.shells.tables import Table, has_columns, read_table, session_of
from memspace.node.sources.source import Source, SourceFile
from memspace.node.system.paths import is_absolute

_DATABASE = "history.db"
_UNKNOWN = -1


def _turn_of(row: Json) -> Turn | Skipped | None:
    if row["deleted_at"] is not None:
        return None
    if not (isinstance(row["command"], str) and as_text(row["id"])):
        return Skipped("row that is no command")
    entry = Entry(row["command"], as_time(row["timestamp"]))
    if nanoseconds := as_count(row["duration"]):
        entry.duration_ms = nanoseconds // 10**6
    cwd = as_text(row["cwd"])
    directory = cwd if is_absolute(cwd) else None  # what it imported has "unknown"
    session = session_of(entry, as_text(row["session"]), directory, row["rowid"])
    exit_code = None if row["exit"] == _UNKNOWN else as_exit_code(row["exit"])
    turn = as_turn(entry, row["id"], session_id=session, cwd=directory, exit_code=exit_code)
    return turn if entry.text.strip() and not entry.is_off_the_record else None


def _find(root: Path) -> Iterator[SourceFile]:
    path = _configured(root) if root.suffix == ".toml" else root
    if path is not None:
        yield from database_file(os.path.realpath(path / _DATABASE if path.is_dir() else path))


def _configured(config: Path) -> Path | None:
    try:
        settings = tomllib.loads(config.read_text("utf-8-sig"))
    except (OSError, ValueError):  # atuin says so itself, at every prompt
        return None
    place = as_text(settings.get("db_path")) or as_text(settings.get("data_dir"))
    return Path(os.path.expanduser(os.path.expandvars(place))) if place else None


_TABLE = Table(
    columns=("command", "id", "timestamp", "duration", "exit", "cwd", "session", "deleted_at"),
    identifying=("id",),
    turn_of=_turn_of,
    is_open=lambda row: row["exit"] == _UNKNOWN and row["cwd"] != "unknown",
)

SOURCE = Source(
    version=1,
    find=_find,
    read=partial(read_table, _TABLE),
    recognises=lambda sample: has_columns(sample, "command", "exit", "session", "hostname"),
)
