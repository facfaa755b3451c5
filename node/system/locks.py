"""A lock between processes and threads that dies with its holder, and waiting for another."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from memspace.origin.errors import MemspaceError

T = TypeVar("T")

_POLL_SECONDS = 0.02


class Busy(MemspaceError):
    """Someone else holds the lock."""


def wait_until(check: Callable[[], T], seconds: float) -> T:
    """The first true result of `check`, or its last."""
    give_up = time.monotonic() + seconds
    while not (result := check()) and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)
    return result


@contextmanager
def locked(path: Path, wait: float = 0.0) -> Iterator[None]:
    """Hold the lock, waiting up to `wait` seconds for it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not wait_until(lambda: _try_lock(descriptor), wait):
            raise Busy(f"Another memspace process holds {path}. Try again when it is done.")
        yield
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    """Looking takes the lock for an instant, so whoever wants to keep it should wait a little."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _try_lock(descriptor, shared=True)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, shared: bool = False) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
