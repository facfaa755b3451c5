"""A SQLite file with numbered migrations, a connection per thread, and errors that advise."""

import os
import sqlite3
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memspace.node.system import shared_files
from memspace.node.system.locks import locked
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    import sqlite_utils

Parameters = Sequence[object] | Mapping[str, object]

BUSY_SECONDS = 30.0


class Connection(sqlite3.Connection):
    """Hold `lock` to use it: closing it in the middle of another thread's statement is a crash."""

    obstacle: sqlite3.Error | None = None
    """Why it can only read."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.lock = threading.RLock()
        self.held = ExitStack()

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self.lock:
            return self.execute(sql, parameters).fetchall()

    def close(self) -> None:
        with self.lock:
            super().close()
            self.held.close()


class ConnectionCloser:
    """Closes a connection when its thread drops this. Left alone, it would wait for the GC."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def __del__(self) -> None:
        self.connection.close()


def connect(place: Path | str) -> Connection:
    """A string is a URI."""
    connection = sqlite3.connect(
        place,
        uri=isinstance(place, str),
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
    )
    try:
        if isinstance(place, Path):
            connection.held.enter_context(shared_files.in_use(place))
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA journal_size_limit = 4000000")
    except BaseException:
        connection.close()
        raise
    return connection


Migration = Callable[["sqlite_utils.Database"], None]

COLUMNS = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type = 'table'"""
_PAGE_BYTES = 16384
"""Records fill only four fifths of a page of the usual size."""


def migrate(path: Path, steps: Sequence[Migration], busy_seconds: float) -> None:
    with _without_numpy():
        import sqlite_utils  # slow to import, so only when there is a schema to change

    migrations = sqlite_utils.Migrations(path.stem)
    for number, step in enumerate(steps, 1):
        migrations(name=f"{number:03}")(_stamped(step, number))
    with closing(sqlite_utils.Database(path)) as database:
        database.execute(f"PRAGMA busy_timeout = {busy_seconds * 1000:.0f}")
        database.execute("PRAGMA secure_delete = ON")
        database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        migrations.apply(database)
        database.enable_wal()  # last, so that a draft is whole without a log


@contextmanager
def _without_numpy() -> Iterator[None]:
    """sqlite-utils loads it if it can, for column types, and a first sync would carry its 12 MB.

    Another thread could be importing it meanwhile, so then it is left alone.
    """
    hidden = "numpy" not in sys.modules and threading.active_count() == 1
    if hidden:
        sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["numpy"]


def folder_of(database: "sqlite_utils.Database") -> Path | None:
    """For a migration: where the file lies, unless it is only being made."""
    path = Path(database.execute("PRAGMA database_list").fetchone()[2])
    return path.parent if path.suffix == ".db" else None


def columns_after(steps: Sequence[Migration]) -> set[tuple[str, str]]:
    """What `COLUMNS` finds in an intact file."""
    import sqlite_utils

    with closing(sqlite_utils.Database(memory=True)) as database:
        for step in steps:
            step(database)
        return set(database.execute(COLUMNS))


def _stamped(step: Migration, number: int) -> Migration:
    def stamped(database: "sqlite_utils.Database") -> None:
        step(database)
        database.execute(f"PRAGMA user_version = {number}")

    return stamped


_OLDEST_SQLITE = (3, 34)
"""The first to allow several recursive terms in one query."""
_SMALLEST_PAGE = 512
_COMPANIONS = ("-journal", "-wal", "-shm")
_FAILURES = (sqlite3.Error, UnicodeDecodeError)
"""The second comes of an error message that quotes a garbled schema."""
_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)


class StorageError(MemspaceError):
    """A database that cannot be read or written as it is."""


class Damaged(StorageError):
    """One that trying again will not mend."""


class Database:
    def __init__(self, path: Path, migrations: Sequence[Migration]) -> None:
        """The file's version is the number of migrations applied to it."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StorageError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and memspace needs 3.34 or "
                "later. Install it with another Python: `uv tool install --managed-python .`"
            )
        self.path = path
        self._migrations = migrations
        self._local = threading.local()
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        try:
            with self._advice():
                if not path.exists():
                    self._create()
                if self._version(len(migrations)) < len(migrations):
                    with self._migrating():
                        migrate(path, migrations, BUSY_SECONDS)
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        try:
            return self._connection.rows(sql, parameters)
        except _FAILURES as error:
            raise self._explain(error) from None

    def row(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0] if rows else None

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, parameters: Parameters = ()) -> None:
        self.rows(sql, parameters)

    def insert(self, sql: str, parameters: Parameters) -> int:
        """The new row's id."""
        try:
            with (connection := self._connection).lock:
                return connection.execute(sql, parameters).lastrowid or 0
        except _FAILURES as error:
            raise self._explain(error) from None

    def run_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        try:
            with (connection := self._connection).lock:
                connection.executemany(sql, rows)
        except _FAILURES as error:
            raise self._explain(error) from None

    @contextmanager
    def transaction(self, write: bool = True, durable: bool = False) -> Iterator[None]:
        """All or nothing, or for reading one consistent view. An inner one joins the outer.

        An ordinary one may be lost to a power cut; a `durable` one may not.
        """
        with self._advice():
            nested = self._connection.in_transaction
        if nested:
            yield
            return
        if durable:
            self.run("PRAGMA synchronous = FULL")
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        connection = self._connection
        try:
            yield
            self.run("COMMIT")
        finally:
            with connection.lock:
                connection.rollback()
                if durable:
                    connection.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Within it, this thread waits no longer for another program's write to end."""
        self.run(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        try:
            yield
        finally:
            self.run(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")

    @contextmanager
    def caching(self, size: int) -> Iterator[None]:
        """Within it, this thread keeps up to so many bytes of pages in memory."""
        usual = self.value("PRAGMA cache_size")
        self.run(f"PRAGMA cache_size = -{size >> 10}")
        try:
            yield
        finally:
            self.run(f"PRAGMA cache_size = {usual}")

    def revision(self) -> object:
        """Differs after any commit. Compare it within one thread."""
        return self.value("PRAGMA data_version"), self._connection, self._connection.total_changes

    def is_intact(self) -> bool:
        """Reads the whole file. SQLite's own check takes any name for a column's."""
        return self.value("PRAGMA integrity_check(1)") == "ok" and not self._lacks_columns()

    def close(self) -> None:
        for connection in list(self._connections):
            connection.close()
        self._local = threading.local()

    @property
    def _connection(self) -> Connection:
        closer: ConnectionCloser | None = getattr(self._local, "closer", None)
        if not closer or (closer.connection.obstacle and not closer.connection.in_transaction):
            closer = self._local.closer = ConnectionCloser(self._connect())
        return closer.connection

    def _connect(self) -> Connection:
        """On a full or read-only disk SQLite cannot make its log, which even reading needs.

        While no log holds anything, the file is read alone. That takes no lock and sees no change,
        so such a connection serves one statement or transaction.
        """
        self._require_contents()
        try:
            connection = connect(self.path)
        except sqlite3.OperationalError as error:
            log = Path(f"{self.path}-wal")
            if _code(error) not in _FULL + _UNWRITABLE or (log.exists() and log.stat().st_size):
                raise
            connection = connect(f"{self.path.absolute().as_uri()}?mode=ro&immutable=1")
            connection.obstacle = error.with_traceback(None)
        self._connections.add(connection)
        return connection

    def _require_contents(self) -> None:
        """SQLite would take it for a new database, and delete its log."""
        try:
            size = self.path.stat().st_size
        except OSError as error:
            raise StorageError(f"Cannot open {self.path}: {error.strerror}. Try again.") from None
        if size < _SMALLEST_PAGE:
            raise damage(self.path, "it is cut short" if size else "it is empty")

    def _version(self, newest: int) -> int:
        version: int = self.value("PRAGMA user_version")
        if version < 1:
            raise damage(self.path, "it holds no tables of memspace's")
        if version > newest:
            raise StorageError(
                f"{self.path} was written by a newer memspace (format {version}; this one reads up "
                f"to {newest}). It was left untouched: upgrade memspace to open it."
            )
        return version

    def _lacks_columns(self) -> bool:
        """Any that its migrations made. That tells a garbled name from a mistake in a query."""
        try:
            ((version,),) = self._connection.rows("PRAGMA user_version")
            present = self._connection.rows(COLUMNS)
        except _FAILURES as error:
            return _is_garbled(error)
        if version > len(self._migrations):  # a newer memspace has migrated it meanwhile
            return False
        return not columns_after(self._migrations[:version]).issubset(present)

    def _create(self) -> None:
        """It appears whole or not at all, so an empty file is damage, never a killed first run."""
        draft = self.path.with_suffix(".draft")
        with self._migrating():
            if self.path.exists():
                return
            _delete(draft, ("", *_COMPANIONS))
            try:
                os.close(os.open(draft, os.O_CREAT | os.O_RDONLY, 0o600))
                migrate(draft, self._migrations, BUSY_SECONDS)
                if not self.path.exists():  # a restore does not take this lock
                    _delete(self.path, _COMPANIONS)  # or SQLite would replay an old file's log
                    draft.replace(self.path)
            finally:
                _delete(draft, ("", *_COMPANIONS))

    def _migrating(self) -> AbstractContextManager[None]:
        return locked(self.path.with_suffix(".migrating"), wait=600)

    @contextmanager
    def _advice(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explain(error) from None
        except OSError as error:
            raise StorageError(
                f"Cannot open {self.path}: {error.strerror}. Check the folder's permissions."
            ) from None

    def _explain(self, error: Exception) -> Exception:
        if _code(error) == sqlite3.SQLITE_READONLY and hasattr(self._local, "closer"):
            error = self._local.closer.connection.obstacle or error
        if _is_garbled(error):
            return damage(self.path, "a text in it is garbled")  # the error quotes raw history
        match _code(error):
            case code if code in _FULL:
                advice = "The disk may be full: free some space and try again"
            case code if code in _UNWRITABLE:
                advice = "Make it and its folder writable, and try again"
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return damage(self.path, str(error).partition(" (")[0])
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                advice = "Another program is writing to it: try again when that is done"
            case sqlite3.SQLITE_ERROR if self.path.exists() and self._lacks_columns():
                return damage(self.path, "the name of a table or a column in it is garbled")
            case _:
                return error
        return StorageError(f"{self.path}: {error}. {advice}. Nothing stored was lost.")


def damage(name: Path | str, sign: str) -> Damaged:
    return Damaged(
        f"{name}: {sign}. It is damaged: put back a backup, or move it aside to start afresh, "
        "with nothing shared."
    )


def _is_garbled(error: Exception) -> bool:
    return isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _delete(path: Path, endings: Sequence[str]) -> None:
    for ending in endings:
        Path(f"{path}{ending}").unlink(missing_ok=True)
