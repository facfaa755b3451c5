"""Hands this process's command to a free worker, and waits for its end.

All that it imports is paid for by every command: `socket` and `signal` would double its cost.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

from memspace.client.api.seat import seat_name
from memspace.node.system import handover

SERVED = (
    *("decisions", "digest", "filter", "fix", "history", "hook", "note", "origins", "recall"),
    *("search", "sessions", "sets", "show", "sources", "star", "status", "sync", "usage", "why"),
)
"""They are short, start no program on the terminal, and need no file that the shell opened."""
_READING_INPUT = ("-", "--global", "--serve")
"""Only the terminal's foreground job may read from it, and a worker is no part of that job."""
_GREETING_SECONDS = 0.15
_LOST = (
    "memspace: the node's worker ended before this command did. Nothing stored was lost: "
    "run the command again."
)


def hand_over(arguments: list[str]) -> tuple[int, str] | None:
    """The exit status and the text to page, or None if nothing of the command has run."""
    if not (handover.IS_SUPPORTED and sys.stdin and sys.stdout and sys.stderr):
        return None
    if not arguments or arguments[0] not in SERVED:
        return None
    if os.isatty(0) and any(word.strip() in _READING_INPUT for word in arguments):
        return None
    try:
        folder = os.open(".", os.O_RDONLY)
    except OSError:
        return None
    try:
        for name in handover.SOCKETS:
            if connection := _start(name, arguments, folder):
                return _wait(connection)
        return None
    finally:
        os.close(folder)


def _start(name: str, arguments: list[str], folder: int) -> _socket.socket | None:
    """No stream is sent before the greeting: in a frozen worker's queue, it would never close."""
    connection = None
    try:
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(_GREETING_SECONDS)
        os.chdir(_home())  # a socket's whole path may be only a hundred bytes long
        try:
            connection.connect(name)
        finally:
            os.fchdir(folder)
        if handover.is_own(connection) and handover.setting() == handover.receive(connection):
            connection.settimeout(None)
            files = b"".join(each.to_bytes(4, sys.byteorder) for each in (0, 1, 2, folder))
            connection.sendmsg([b"f"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
            handover.send(connection, _request(arguments))
            if connection.recv(1) == handover.STARTED:
                return connection
    except (OSError, ValueError, EOFError):
        pass
    if connection:
        connection.close()
    return None


def _home() -> str:
    """Where `Home` would be. The worker makes sure of that."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    data = os.environ.get("XDG_DATA_HOME", "").strip() or usual
    return os.path.expanduser(os.environ.get("MEMSPACE_HOME") or f"{data}/memspace")


def _request(arguments: list[str]) -> dict[str, object]:
    umask = os.umask(0o077)
    os.umask(umask)
    streams = [
        (each.encoding, each.errors, each.line_buffering, getattr(each, "write_through", False))
        for each in (sys.stdin, sys.stdout, sys.stderr)
    ]
    return {
        "arguments": arguments,
        "variables": dict(os.environ),
        "umask": umask,
        "streams": streams,
        "seat": seat_name(),
    }


def _wait(connection: _socket.socket) -> tuple[int, str]:
    """Any other signal ends this process, and the worker takes that for the command's end."""

    def tell(word: bytes) -> None:
        try:
            connection.send(word)
        except OSError:  # the command has just ended
            return

    def interrupt(*_: object) -> None:
        _signal.signal(_signal.SIGINT, _signal.default_int_handler)  # a second does not wait
        tell(handover.INTERRUPT)

    def pause(*_: object) -> None:
        tell(handover.PAUSE)
        _signal.signal(_signal.SIGTSTP, _signal.SIG_DFL)
        _signal.raise_signal(_signal.SIGTSTP)
        _signal.signal(_signal.SIGTSTP, pause)
        tell(handover.RESUME)

    before = {
        number: _signal.signal(number, handler)
        for number, handler in ((_signal.SIGINT, interrupt), (_signal.SIGTSTP, pause))
        if _signal.getsignal(number) != _signal.SIG_IGN
    }
    try:
        to_page = handover.receive(connection)
        return handover.receive(connection), to_page
    except KeyboardInterrupt:
        return 130, ""
    except OSError:
        print(_LOST, file=sys.stderr)
        return 1, ""
    finally:
        for number, handler in before.items():
            _signal.signal(number, handler)
        connection.close()
