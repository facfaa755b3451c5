import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memspace.node.system.database import Database, StorageError
from support.cli import run


def first(database):
    database.execute("CREATE TABLE notes (text TEXT)")


def second(database):
    database.execute("ALTER TABLE notes ADD COLUMN author TEXT")


def test_an_older_file_is_migrated_with_its_rows(tmp_path):
    with closing(Database(tmp_path / "a.db", [first])) as old:
        old.run("INSERT INTO notes VALUES ('kept')")
    with closing(Database(tmp_path / "a.db", [first, second])) as new:
        assert new.rows("SELECT text, author FROM notes") == [("kept", None)]
        assert new.value("PRAGMA user_version") == 2


def test_a_migration_that_is_cut_short_can_run_again(tmp_path):
    def interrupted(database):
        second(database)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Database(tmp_path / "a.db", [first, interrupted])
    with closing(Database(tmp_path / "a.db", [first, second])) as database:
        assert database.rows("SELECT author FROM notes") == []


@pytest.mark.parametrize("moment", ["sqlite3.connect", "os.rename"])
def test_a_first_run_that_is_killed_needs_no_clean_up(tmp_path, moment):
    script = f"""if True:
        import os, pathlib, sys
        from memspace.node.system.database import Database
        sys.addaudithook(lambda event, _: event == {moment!r} and os._exit(9))
        Database(pathlib.Path("a.db"), [lambda db: db.execute("CREATE TABLE notes (text)")])"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    with closing(Database(tmp_path / "a.db", [first])) as database:
        assert database.rows("SELECT text FROM notes") == []
    assert {path.name for path in tmp_path.glob("a.*")} == {"a.db", "a.migrating"}


def test_the_log_of_a_file_that_was_moved_aside_does_not_enter_the_new_one(tmp_path):
    path, log = tmp_path / "a.db", tmp_path / "a.db-wal"
    with closing(Database(path, [first])) as old:
        old.run("INSERT INTO notes VALUES ('old')")
        left = log.read_bytes()
    path.rename(tmp_path / "aside")
    log.write_bytes(left)
    with closing(Database(path, [first])) as new:
        assert new.rows("SELECT * FROM notes") == []


def test_a_file_moved_aside_while_in_use_leaves_no_empty_one(tmp_path):
    with closing(Database(tmp_path / "a.db", [first])) as database, ThreadPoolExecutor() as pool:
        database.path.rename(tmp_path / "aside")
        with pytest.raises(StorageError):
            pool.submit(database.rows, "SELECT * FROM notes").result()
        assert not database.path.exists()


@pytest.mark.parametrize("sql", ["SELECT txet FROM notes", "SELECT * FROM nodes", "SELEC 1"])
def test_a_mistake_in_a_query_is_not_called_damage(tmp_path, sql):
    database = Database(tmp_path / "a.db", [first, second])
    with closing(database), pytest.raises(sqlite3.OperationalError):
        database.rows(sql)


def test_a_mistake_in_a_migration_is_not_called_damage(tmp_path):
    with pytest.raises(sqlite3.OperationalError):
        Database(tmp_path / "a.db", [second])
    Database(tmp_path / "a.db", [first]).close()
    with pytest.raises(sqlite3.OperationalError):
        Database(tmp_path / "a.db", [first, first])


@pytest.mark.filterwarnings("error")
def test_a_threads_connection_is_closed_when_it_ends(tmp_path):
    with closing(Database(tmp_path / "a.db", [first])) as database:
        with ThreadPoolExecutor() as pool:
            theirs = pool.submit(lambda: database._connection).result()
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            theirs.execute("SELECT 1")


def test_closing_waits_for_another_threads_statement(tmp_path):
    database, begun = Database(tmp_path / "a.db", [first]), threading.Event()

    def count():
        database._connection.create_function("begun", 0, begun.set)
        return database.rows(
            """WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 50000)
               SELECT i, begun() FROM n"""
        )

    with ThreadPoolExecutor() as pool:
        counting = pool.submit(count)
        begun.wait(10)
        database.close()
    assert len(counting.result()) == 50_000


def test_an_old_sqlite_is_named_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(StorageError, match=r"needs 3\.34"):
        Database(tmp_path / "a.db", [first])
    assert not (tmp_path / "a.db").exists()


def test_a_transaction_is_all_or_nothing(tmp_path):
    with closing(Database(tmp_path / "a.db", [first])) as database:
        with pytest.raises(KeyError), database.transaction():
            with database.transaction():
                database.run("INSERT INTO notes VALUES ('inner')")
            raise KeyError
        assert database.rows("SELECT * FROM notes") == []


def test_an_archive_from_a_newer_version_is_refused_and_left_as_it_was(tmp_path):
    run("sync")
    state = tmp_path / "state"
    with closing(sqlite3.connect(state / "archive.db")) as connection:
        connection.execute("PRAGMA user_version = 999")

    def files():
        return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}

    before = files()
    for command in ("sync", "search", "status"):
        result = run(command)
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
        assert "upgrade memspace" in result.err
    assert files() == before


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    path = tmp_path / "a.db"
    path.write_text("not a database " * 100)
    with pytest.raises(StorageError, match=r"a\.db.*move it aside"):
        Database(path, [first])
    assert path.read_text() == "not a database " * 100


def test_other_users_cannot_read_the_archive(tmp_path):
    state = tmp_path / "state"
    state.mkdir(mode=0o755)
    run("sync")
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert stat.S_IMODE((state / "archive.db").stat().st_mode) == 0o600


def test_a_larger_cache_is_given_up_after_a_failure(tmp_path):
    with closing(Database(tmp_path / "notes.db", [first])) as db:
        usual = db.value("PRAGMA cache_size")
        with pytest.raises(sqlite3.OperationalError), db.caching(2**23), db.transaction():
            assert db.value("PRAGMA cache_size") == -8192
            db.run("SELECT nothing_such()")
        assert db.value("PRAGMA cache_size") == usual
