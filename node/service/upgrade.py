"""Notices that memspace was upgraded under a running process, and when the new code is whole."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

log = logging.getLogger(__name__)

_PACKAGES = ("client", "node", "origin", "privacy", "proto")
_LOOK_SECONDS = 5.0
_SETTLE_SECONDS = 2.0
_TRIAL_SECONDS = 60
_TRIAL = """
import importlib.metadata, sys
import memspace.client.warm.worker, memspace.node.service.daemon
sys.exit(not importlib.metadata.files("memspace"))
"""
"""An installer writes the list of files last."""


class Installation:
    """Our own files, and the names and versions of the libraries beside them, as they are now."""

    def __init__(self) -> None:
        root = Path(__file__).parents[2]
        self._files = [str(file) for name in _PACKAGES for file in (root / name).rglob("*.py")]
        self._first = self.stamp()

    def has_changed(self) -> bool:
        return self.stamp() != self._first

    def stamp(self) -> list[object]:
        """Every served command waits for it."""
        found = [*map(_stamp_of, self._files)]
        for folder in sys.path:
            names = _distributions(folder, _stamp_of(folder))
            own = (name for name in names if name.startswith("memspace-"))
            found += [*names, *(_stamp_of(f"{folder}/{name}/RECORD") for name in own)]
        return found


def _stamp_of(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=64)
def _distributions(folder: str, _stamp: object) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(folder) if name.endswith(".dist-info"))
    return []


def await_upgrade(running: Installation, restart: Callable[[], None]) -> Generator[float]:
    """A chore. Code that cannot start is tried once, and left alone until it changes again."""
    tried = None
    while True:
        yield _LOOK_SECONDS
        if not running.has_changed() or (new := Installation()).stamp() == tried:
            continue
        yield _SETTLE_SECONDS
        if new.has_changed():
            continue
        tried = new.stamp()
        if not _starts():
            log.warning("The installation has changed and cannot start, so the node runs on.")
        elif not new.has_changed():
            restart()


def _starts() -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        trial = [sys.executable, "-P", "-c", _TRIAL]
        done = subprocess.run(trial, input=b"", capture_output=True, timeout=_TRIAL_SECONDS)
        return done.returncode == 0
    return False
