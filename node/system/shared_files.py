"""Opens a database's file beside SQLite.

A process that closes a file loses all its locks on it, SQLite's included. So what is opened here is
closed only with the process's last connection to that file.
"""

import io
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.RLock()
_users: Counter[tuple[int, int]] = Counter()
_opened: dict[tuple[int, int], io.FileIO] = {}


@contextmanager
def in_use(path: Path) -> Iterator[tuple[int, int]]:
    """Around the life of a connection. Yields the file's device and inode."""
    status = path.stat()
    key = status.st_dev, status.st_ino
    with _lock:
        _users[key] += 1
    try:
        yield key
    finally:
        with _lock:
            _users[key] -= 1
            if not _users[key]:
                del _users[key]
                if file := _opened.pop(key, None):
                    file.close()


@contextmanager
def opened(path: Path) -> Iterator[io.FileIO]:
    """Threads share it, so use it only under SQLite's write lock."""
    with in_use(path) as key:
        with _lock:
            if key not in _opened:
                _opened[key] = io.FileIO(path, "r+")
        yield _opened[key]
