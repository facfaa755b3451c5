"""atuin and Nushell: SQLite tables, whose rows are completed when their commands end.

Nushell may be set to keep a command a line in `history.txt` instead.
"""

import os
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from memspace.node.sources.common import databases
from memspace.node.sources.events import Bookmark, Event, Skipped, Turn
from memspace.node.sources.kit.values import Json, as_count, as_exit_code, as_text, as_time
from memspace.node.sources.shells import entries
from memspace.node.sources.shells.entries import Entry, as_turn
from memspace.node.sources.shells.text_files import history_files, read_history
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.node.system.paths import is_absolute

_MOST_AWAITED = 200
"""A shell that is killed leaves its last row open for good."""
_UNGROUPED_ROWS = 200
_PAGE_ROWS = 2000
_ATUIN_MARKS = {"command", "exit", "session", "hostname"}
_ATUIN_UNKNOWN = -1
_NUSHELL_NEWLINE = b"<\\n>"


class _Table(msgspec.Struct):
    columns: Sequence[str]
    """The command's comes first."""
    identifying: Sequence[str]
    """Columns without content that tell a row from a later one in its place."""
    turn_of: Callable[[Json], Turn | Skipped | None]
    is_open: Callable[[Json], bool]


class _Seen(msgspec.Struct, array_like=True):
    last: int = -(2**63)
    fingerprint: str = ""
    awaited: list[int] = []


def _read_table(table: _Table, file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    seen = msgspec.msgpack.decode(bookmark, type=_Seen) if bookmark else _Seen()
    awaited: list[int] = []
    is_first = True
    while True:  # a page at a time, so that the shell is not kept waiting while they are stored
        with databases.open_database(file.path) as database:
            if table.columns[0] not in database.columns("history"):
                yield Skipped("database without a history table")
                return
            if _fingerprint(database, table, seen.last) != seen.fingerprint:
                seen, awaited = _Seen(), []
            again = ", ".join(map(str, seen.awaited if is_first else ()))
            wanted = f"WHERE rowid > ? OR rowid IN ({again}) ORDER BY rowid LIMIT {_PAGE_ROWS}"
            rows = list(database.select("history", ["rowid", *table.columns], wanted, seen.last))
            last = max(seen.last, rows[-1]["rowid"]) if rows else seen.last
            fingerprint = _fingerprint(database, table, last)
            (end,) = database.query("SELECT max(rowid) FROM history").fetchone()
        yield from filter(None, map(table.turn_of, rows))
        awaited += [row["rowid"] for row in rows if table.is_open(row)]
        seen, is_first = _Seen(last, fingerprint, awaited[-_MOST_AWAITED:]), False
        if len(rows) < _PAGE_ROWS:
            yield Bookmark(msgspec.msgpack.encode(seen))
            return
        unread = os.path.getsize(file.path) * (end - last) // max(end, 1)
        yield Bookmark(msgspec.msgpack.encode(seen), max(unread, 1))


def _fingerprint(database: databases.ForeignDatabase, table: _Table, rowid: int) -> str:
    """Row numbers are given out again after a deletion, and a rebuild renumbers them."""
    return repr(list(database.select("history", table.identifying, "WHERE rowid = ?", rowid)))


def _session_of(entry: Entry, session: object, cwd: str | None, rowid: int) -> str:
    """One per directory, since a session lies in one workspace and a shell moves about."""
    if session and cwd:
        group = str(session)
    elif entry.time:
        group = entries.day_session(entry.time)
    else:
        group = f"undated-{entries.machine_tag()}-{rowid // _UNGROUPED_ROWS}"
    return f"{group}-{_directory_tag(cwd)}" if cwd else group


@lru_cache(maxsize=1024)
def _directory_tag(cwd: str) -> str:
    return f"{entries.digest_of(cwd) % 16**8:08x}"


def _atuin_turn(row: Json) -> Turn | Skipped | None:
    if row["deleted_at"] is not None:
        return None
    if not (isinstance(row["command"], str) and as_text(row["id"])):
        return Skipped("row that is no command")
    entry = Entry(row["command"], as_time(row["timestamp"]))
    if nanoseconds := as_count(row["duration"]):
        entry.duration_ms = nanoseconds // 10**6
    cwd = as_text(row["cwd"])
    directory = cwd if is_absolute(cwd) else None  # what it imported has "unknown"
    session = _session_of(entry, as_text(row["session"]), directory, row["rowid"])
    exit_code = None if row["exit"] == _ATUIN_UNKNOWN else as_exit_code(row["exit"])
    turn = as_turn(entry, row["id"], session_id=session, cwd=directory, exit_code=exit_code)
    return turn if entry.text.strip() and not entry.is_off_the_record else None


def _find_atuin(root: Path) -> Iterator[SourceFile]:
    path = _configured(root) if root.suffix == ".toml" else root
    if path is not None:
        yield from databases.database_file(
            os.path.realpath(path / "history.db" if path.is_dir() else path)
        )


def _configured(config: Path) -> Path | None:
    try:
        settings = tomllib.loads(config.read_text("utf-8-sig"))
    except (OSError, ValueError):  # atuin says so itself, at every prompt
        return None
    place = as_text(settings.get("db_path")) or as_text(settings.get("data_dir"))
    return Path(os.path.expanduser(os.path.expandvars(place))) if place else None


_ATUIN_TABLE = _Table(
    columns=("command", "id", "timestamp", "duration", "exit", "cwd", "session", "deleted_at"),
    identifying=("id",),
    turn_of=_atuin_turn,
    is_open=lambda row: row["exit"] == _ATUIN_UNKNOWN and row["cwd"] != "unknown",
)

ATUIN = Source(
    version=1,
    find=_find_atuin,
    read=partial(_read_table, _ATUIN_TABLE),
    recognises=partial(databases.has_layout, {"history": _ATUIN_MARKS}),
)


def parse_nushell(data: bytes) -> Iterator[Entry]:
    for offset, line in entries.lines_of(data):
        yield Entry(line.replace(_NUSHELL_NEWLINE, b"\n").decode(errors="replace"), offset=offset)


def _nushell_turn(row: Json) -> Turn | Skipped | None:
    if not isinstance(row["command_line"], str):
        return Skipped("row that is no command")
    entry = Entry(row["command_line"], as_time(row["start_timestamp"]))
    if not entry.text.strip() or entry.is_off_the_record:
        return None
    if row["session_id"] is not None and entry.time is None:
        return None  # a shell saves the line first, and its start a moment later
    if isinstance(row["duration_ms"], int):
        entry.duration_ms = row["duration_ms"]
    cwd = as_text(row["cwd"]) or None
    # Ids start again from 1 when the history is cleared.
    mark = row["start_timestamp"] if entry.time else entries.digest_of(entry.text)
    session = _session_of(entry, row["session_id"], cwd, row["rowid"])
    exit_code = as_exit_code(row["exit_status"])
    return as_turn(entry, f"{row['rowid']}:{mark}", session, cwd=cwd, exit_code=exit_code)


def _find_nushell(root: Path) -> Iterator[SourceFile]:
    for file in history_files(root, "history.txt", "history.sqlite3"):
        yield from [file] if file.path.endswith(".txt") else databases.database_file(file.path)


def _read_nushell(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    with open(file.path, "rb") as opened:
        is_table = opened.read(len(databases.SQLITE_MAGIC)) == databases.SQLITE_MAGIC
    if is_table:
        yield from _read_table(_NUSHELL_TABLE, file, bookmark)
    elif file.path.endswith(".sqlite3"):
        yield Skipped("file that is no database")
    else:
        yield from read_history(parse_nushell, file, bookmark)


def _is_nushell(sample: Sample) -> bool:
    folder, name = os.path.split(sample.path)
    if name == "history.txt":
        return os.path.basename(folder) == "nushell" or _NUSHELL_NEWLINE in sample.head
    return databases.has_layout({"history": {"command_line", "start_timestamp"}}, sample)


_NUSHELL_TABLE = _Table(
    columns=("command_line", "start_timestamp", "session_id", "cwd", "duration_ms", "exit_status"),
    identifying=("start_timestamp", "session_id"),
    turn_of=_nushell_turn,
    is_open=lambda row: row["exit_status"] is None,
)

NUSHELL = Source(version=1, find=_find_nushell, read=_read_nushell, recognises=_is_nushell)
