"""The node's log: two files of bounded size that hold no history and no queries."""

import io
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from memspace.node.system.home import Home

LARGEST_FILE = 1 << 20
FATAL = "Cannot go on: "
_POLL_SECONDS = 0.2


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        return open(
            self.baseFilename,
            "a",
            encoding="utf-8",
            errors="backslashreplace",
            opener=lambda name, flags: os.open(name, flags, 0o600),
        )


def log_path(home: Home) -> Path:
    return home.path / "node.log"


def log_handler(home: Home) -> logging.Handler:
    home.create()
    return _PrivateFile(log_path(home), maxBytes=LARGEST_FILE, backupCount=1)


def log_mark(home: Home) -> str:
    """The last line and its place, which changes whenever a line is added."""
    data = _complete(log_path(home))
    return f"{len(data)} {''.join(_lines(data[-4096:])[-1:])}"


def read_log(home: Home, lines: int, follow: bool = False) -> Iterator[str]:
    """The last lines. With `follow`, also each new one, for ever."""
    path = log_path(home)
    older = path.with_name(f"{path.name}.1")
    known = _complete(path)
    past = _lines(_complete(older) + known)
    yield from past[max(0, len(past) - lines) :]
    stamp = None
    while follow:
        time.sleep(_POLL_SECONDS)
        before, stamp = stamp, _stamp(path)
        if stamp != before:
            now = _complete(path)
            since = now if now.startswith(known) else _complete(older) + now
            yield from _lines(since[len(known) :] if since.startswith(known) else now)
            known = now


def _complete(path: Path) -> bytes:
    """Without a line that is still being written."""
    with suppress(FileNotFoundError):
        data = path.read_bytes()
        return data[: data.rfind(b"\n") + 1]
    return b""


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").splitlines()
