"""Rids a database's files of what was deleted from it, without writing it all again.

`secure_delete` zeroes a row where it lies, and each page that is freed. But when rows move between
pages, copies stay between a page's pointers and its rows, which SQLite never reads or clears:
https://www.sqlite.org/fileformat2.html#b_tree_pages
"""

import io
import os
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from memspace.node.system import shared_files
from memspace.node.system.database import Database, StorageError, connect

_ATTEMPTS = 5
_SHRUNK_AT = 0.25
"""With this share of its pages free, giving them back costs about what deleting did."""
_MOST_PAGES = 2**25
"""Below it, no page that starts with another's number can pass for a page of a tree."""
_HEADER_BY_TYPE = {2: 12, 5: 12, 10: 8, 13: 8}
_LOCK_PAGE = 2**30
"""The offset of a page that holds nothing, and that Windows lets nobody read."""


def clear_traces(db: Database) -> bool:
    """False if another program keeps the log in use. Safe to cut short and repeat."""
    pages = db.value("PRAGMA page_count")
    is_known = pages < _MOST_PAGES and not db.value("PRAGMA auto_vacuum")
    if not is_known or db.value("PRAGMA freelist_count") > _SHRUNK_AT * pages:
        db.run("VACUUM")
        return _empty_log(db)
    try:
        for _ in range(_ATTEMPTS):
            if not _empty_log(db):
                break
            if _clear_pages(db.path):
                return True
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"Cannot clear the unused space in {db.path}: {error}.") from None
    return False


def _empty_log(db: Database) -> bool:
    return not db.value("PRAGMA wal_checkpoint(TRUNCATE)")


def _clear_pages(path: Path) -> bool:
    """False if someone has written to the log since it was emptied."""
    with shared_files.opened(path) as file, closing(connect(path)) as connection:
        # With this lock held and nothing in the log, nobody else writes to the file.
        connection.execute("BEGIN IMMEDIATE")
        if os.path.getsize(f"{os.path.realpath(path)}-wal"):
            return False
        size, pages, version = (
            connection.rows(f"PRAGMA {name}")[0][0]
            for name in ("page_size", "page_count", "user_version")
        )
        for page in range(size, pages * size, size):  # the first holds only the schema
            if page != _LOCK_PAGE:
                clear_page(file, page, size)
        os.fsync(file.fileno())
        # Any commit makes the other connections drop the pages that they have cached.
        connection.execute(f"PRAGMA user_version = {version}")
        connection.execute("COMMIT")
    return True


def clear_page(file: io.FileIO | io.BytesIO, offset: int, size: int) -> None:
    file.seek(offset)
    page = file.read(size)
    if len(page) == size and (header := _HEADER_BY_TYPE.get(page[0])):
        cells, first = struct.unpack_from(">HH", page, 3)
        start, end = header + 2 * cells, first or 65536
        if start < end <= size and page[start:end] != (zeros := bytes(end - start)):
            pointers = struct.unpack_from(f">{cells}H", page, header)
            if min(pointers, default=end) >= end:  # else it is damaged
                file.seek(offset + start)
                file.write(zeros)
