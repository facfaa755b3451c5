"""Makes this process the node: its log, its signals and its clean end."""

import logging
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress

from memspace.node.mesh.devices.address import Address
from memspace.node.service.log_file import FATAL, log_handler
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240
_ENDINGS = [getattr(signal, n) for n in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, n)]


def run_node(home: Home, listen: Address, discovery: bool, background: bool = False) -> None:
    """Returns after SIGTERM, Ctrl-C or a hang-up. Call it from the main thread."""
    _set_up_log(home, background)
    _allow_more_files()
    try:
        with suppress(KeyboardInterrupt):
            for number in _ENDINGS:
                if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    signal.signal(number, _end)
            _serve(home, listen, discovery, background)
    except Exception as error:
        if background:
            log.error("%s%s", FATAL, _told(error))
        raise


def _serve(home: Home, listen: Address, discovery: bool, background: bool) -> None:
    from memspace.node.service.daemon import serving

    with serving(home, listen, discovery) as node:
        try:
            log.info("Listening on %s.%s", node.address, "" if background else " Stop with Ctrl-C.")
            if background:  # nobody reads it from now on, and nothing bounds its size
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            node.keep_fresh()
        finally:
            if background:
                log.info("Stopping.")


def _end(*_: object) -> None:
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_DFL)  # a second one need not wait for the first
    raise KeyboardInterrupt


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
    threading.excepthook = lambda ended: log.error("A thread failed: %s", _told(ended.exc_value))


def _told(error: BaseException | None) -> str:
    """Any other exception's text could quote a transcript."""
    if error is None or isinstance(error, MemspaceError | OSError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
