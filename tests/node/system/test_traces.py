"""What was deleted leaves a database's files, and nothing else in them changes."""

import io
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from memspace.node.system import traces
from memspace.node.system.database import Database

ALL = "SELECT id, text FROM rows"


def _tables(database):
    database.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, text TEXT)")
    database.execute("CREATE INDEX rows_by_text ON rows (text)")


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path / "rows.db", [_tables])) as opened:
        yield opened


def revise(db, chance, rows, versions):
    """Rows grow, shrink and go, so that pages are split and joined."""
    with db.transaction():
        for version in versions:
            id_ = chance.randrange(1500)
            if chance.random() < 0.15:
                rows.pop(id_, None)
                db.run("DELETE FROM rows WHERE id = ?", (id_,))
            else:
                rows[id_] = f"<{version:06}>" * chance.choices([3, 40, 3000], [20, 20, 1])[0]
                db.run("REPLACE INTO rows VALUES (?, ?)", (id_, rows[id_]))


def deleted_on_disk(db, rows):
    data = b"".join(path.read_bytes() for path in db.path.parent.glob("rows.db*"))
    return {*re.findall(rb"<\d{6}>", data)} - {text[:8].encode() for text in rows.values()}


@pytest.mark.parametrize("seed", range(3))
def test_no_deleted_row_stays_though_sqlite_leaves_copies(db, seed, monkeypatch):
    monkeypatch.setattr(traces, "_SHRUNK_AT", 1)
    chance, rows, left_by_sqlite = random.Random(seed), {}, set()
    with closing(Database(db.path, [_tables])) as other:
        for round_ in range(4):
            revise(db, chance, rows, range(round_ * 3000, (round_ + 1) * 3000))
            db.run("PRAGMA wal_checkpoint(TRUNCATE)")
            left_by_sqlite |= deleted_on_disk(db, rows)
            assert dict(other.rows(ALL)) == rows  # which caches the pages as they are
            size = db.path.stat().st_size
            assert traces.clear_traces(db)
            assert not deleted_on_disk(db, rows) and db.path.stat().st_size == size
            other.run("UPDATE rows SET text = replace(text, '<', '[') WHERE id % 20 = 0")
            other.run("UPDATE rows SET text = replace(text, '[', '<') WHERE id % 20 = 0")
            other.run("PRAGMA wal_checkpoint(TRUNCATE)")
            assert not deleted_on_disk(db, rows)
            assert db.is_intact() and dict(db.rows(ALL)) == rows
    assert left_by_sqlite


def test_a_file_that_is_mostly_free_shrinks(db):
    revise(db, random.Random(1), {}, range(2000))
    db.run("DELETE FROM rows")
    assert traces.clear_traces(db)
    assert not deleted_on_disk(db, {}) and db.path.stat().st_size < 200_000


def test_a_reader_of_the_log_is_reported(db):
    db.run("INSERT INTO rows VALUES (1, '<000001>')")
    with closing(sqlite3.connect(db.path, isolation_level=None)) as reader, db.waiting(0):
        reader.execute("BEGIN")
        reader.execute(ALL).fetchall()
        db.run("DELETE FROM rows")
        assert not traces.clear_traces(db)
    assert traces.clear_traces(db) and not deleted_on_disk(db, {})


@pytest.mark.parametrize(("first_cell", "zeroed"), [(400, 390), (450, 0), (600, 0)])
def test_a_page_whose_header_is_damaged_is_left_alone(first_cell, zeroed):
    header = bytes([13, 0, 0, 0, 1]) + first_cell.to_bytes(2) + b"\0" + (400).to_bytes(2)
    file = io.BytesIO(header.ljust(512, b"x"))
    traces.clear_page(file, 0, 512)
    assert file.getvalue() == (header + bytes(zeroed)).ljust(512, b"x")


@pytest.mark.skipif(sys.platform == "win32", reason="closing a file drops no other lock there")
def test_other_processes_still_see_that_the_database_is_open(db):
    db.run("INSERT INTO rows VALUES (1, 'kept')")
    with closing(Database(db.path, [_tables])) as other:
        assert traces.clear_traces(other)
    visit = (
        "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute(sys.argv[2]); c.close()"
    )
    subprocess.run([sys.executable, "-c", visit, db.path, ALL], check=True)
    assert db.path.with_name("rows.db-wal").exists()  # the last to close would have deleted it
