"""Other programs' SQLite files: read-only, WAL and all, and only the columns that are asked for."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from memspace.node.sources.kit.values import Fields
from memspace.node.sources.source import Sample, SourceFile

SQLITE_MAGIC = b"SQLite format 3\0"

Layout = dict[str, set[str]]
"""Tables, and columns of theirs, that tell one tool's database from another's."""

_BUSY_SECONDS = 2.0


def database_file(path: str | os.PathLike[str]) -> Iterator[SourceFile]:
    """The file, if it exists. Recent rows are in its WAL, so a change there counts."""
    if os.path.isfile(path):
        yield SourceFile(os.fspath(path), journals=(f"{path}-wal",))


class ForeignDatabase:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.query = connection.execute
        """For what `select` cannot say, such as totals. Every column must exist."""
        self._columns: dict[str, set[str]] = {}

    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""
        if table not in self._columns:
            rows = self.query("SELECT name FROM pragma_table_info(?)", (table,))
            self._columns[table] = {name for (name,) in rows}
        return self._columns[table]

    def has(self, layout: Layout) -> bool:
        return all(columns <= self.columns(table) for table, columns in layout.items())

    def select(
        self, table: str, columns: Sequence[str], rest: str = "", *parameters: object
    ) -> Iterator[Fields]:
        """Tools add columns over time, so one that the table lacks is None in every row."""
        if not self.columns(table):
            return
        present = self.columns(table) | {"rowid"}
        chosen = ", ".join(f'"{column}"' if column in present else "NULL" for column in columns)
        for row in self.query(f'SELECT {chosen} FROM "{table}" {rest}', parameters):
            yield Fields(zip(columns, row, strict=True))


@contextmanager
def open_database(path: str) -> Iterator[ForeignDatabase]:
    """One consistent view. A locked file raises OSError, so that it is tried again later."""
    uri = f"{Path(path).absolute().as_uri()}?mode=ro"
    if not os.access(os.path.dirname(path) or ".", os.W_OK) and not os.path.exists(f"{path}-wal"):
        uri += "&immutable=1"  # SQLite could not make its shared memory here, nor could a writer
    try:
        opened = sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True, isolation_level=None)
        with closing(opened):
            opened.text_factory = lambda data: data.decode("utf-8", "replace")
            opened.execute("PRAGMA trusted_schema = OFF")
            opened.execute("BEGIN")
            yield ForeignDatabase(opened)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_ERROR:
            raise
        raise OSError(0, error.sqlite_errorname) from None


def read_rows(
    path: str, table: str, columns: Sequence[str], rest: str, *parameters: object
) -> list[Fields]:
    """In a transaction of their own, since a long one may keep the tool from saving."""
    with open_database(path) as db:
        return list(db.select(table, columns, rest, *parameters))


def is_database(path: str) -> bool:
    with open(path, "rb") as file:
        return path.endswith((".db", ".vscdb")) or file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def has_layout(layout: Layout, sample: Sample) -> bool:
    if not sample.head.startswith(SQLITE_MAGIC):
        return False
    with open_database(sample.path) as db:
        return db.has(layout)
