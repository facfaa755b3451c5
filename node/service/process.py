"""The node's process: its signals, its clean end, and a log that holds no history or queries."""

import io
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from logging.handlers import RotatingFileHandler
from pathlib import Path

from memspace.node.service.launch import FOREGROUND, node_command
from memspace.node.service.upgrade import Installation
from memspace.node.system import handover
from memspace.node.system.address import Address
from memspace.node.system.home import Home
from memspace.origin.errors import loggable

log = logging.getLogger(__name__)

LARGEST_FILE = 1 << 20
FATAL = "Cannot go on: "
_POLL_SECONDS = 0.2
_OPEN_FILES = 10_240
_ENDINGS = [getattr(signal, n) for n in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, n)]


def run_node(
    home: Home, listen: Address, discovery: bool, background: bool = False, restarts: bool = False
) -> None:
    """Returns after SIGTERM, Ctrl-C or a hang-up. Call it from the main thread.

    If it `restarts`, a node on the new code takes over this very process after an upgrade, so that
    neither a service manager nor a shell sees it end.
    """
    installation, upgraded = Installation(), threading.Event()
    _set_up_log(home, background)
    _allow_more_files()
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            for number in _ENDINGS:
                if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    signal.signal(number, _end)
            from memspace.node.service.daemon import serving, serving_commands

            node = stack.enter_context(serving(home, listen, discovery))
            if handover.IS_SUPPORTED:
                restart = _arrange_restart(upgraded) if restarts else None
                stack.enter_context(serving_commands(home, installation, restart))
            log.info("Listening on %s.%s", node.address, "" if background else " Stop with Ctrl-C.")
            if background:
                stack.callback(log.info, "Stopping.")
                # Nobody reads it from here on, and nothing bounds its size.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            node.keep_fresh()
    except Exception as error:
        if background:
            log.error("%s%s", FATAL, loggable(error))
        raise
    if upgraded.is_set():
        log.info("Restarting, since memspace was upgraded.")
        command = [*node_command(node.address, discovery), *([] if background else [FOREGROUND])]
        os.execv(command[0], command)


def _end(*_: object) -> None:
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_DFL)  # a second one need not wait for the first
    raise KeyboardInterrupt


def _arrange_restart(upgraded: threading.Event) -> Callable[[], None]:
    """Returns what any thread may call to end the node for a restart, unless it is ending."""

    def end(*_: object) -> None:
        if signal.getsignal(signal.SIGINT) is _end:
            upgraded.set()
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGUSR1, end)
    return partial(signal.pthread_kill, threading.get_ident(), signal.SIGUSR1)


def _allow_more_files() -> None:
    """Every call's thread opens the databases, and macOS starts a process with 256 files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _set_up_log(home: Home, background: bool) -> None:
    logging.basicConfig(
        format="%(asctime)s %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%S%z",
        handlers=[log_handler(home), *([] if background else [logging.StreamHandler()])],
    )
    logging.getLogger("memspace").setLevel(logging.INFO)
    threading.excepthook = lambda ended: log.error(
        "A thread failed: %s", ended.exc_value and loggable(ended.exc_value)
    )


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="backslashreplace")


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
    while follow:
        time.sleep(_POLL_SECONDS)
        if (now := _complete(path)) != known:
            since = now if now.startswith(known) else _complete(older) + now
            yield from _lines(since[len(known) :] if since.startswith(known) else now)
            known = now


def _complete(path: Path) -> bytes:
    """Without a line that is still being written."""
    with suppress(FileNotFoundError):
        data = path.read_bytes()
        return data[: data.rfind(b"\n") + 1]
    return b""


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").splitlines()
