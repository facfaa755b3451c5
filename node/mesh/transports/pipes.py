"""Lets gRPC run over any stream of bytes. TLS is end to end, so what carries it reads nothing."""

import os
import shutil
import socket
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from memspace.origin.errors import Absent, MemspaceError

READ_SIZE = 1 << 16
_ACCEPT_SECONDS = 10.0
_LONGEST_FOLDER = 80
"""A socket's path may have little more than 100 bytes."""


class Route(NamedTuple):
    """A way to a device other than dialling its port."""

    name: str
    """For people: `through hub`, `ssh://desk`."""
    carry: Callable[[socket.socket], None]
    """Joins the socket to the device's port until either closes. Raises Unreachable to say why."""
    patience: float = 0.0
    """Seconds that connecting may take, where that is more than a question's deadline."""
    relayed: bool = False
    """Any route that is not is preferred."""
    delay: float = 0.0
    """Seconds that the better routes get first, where trying this one has a cost."""
    tell: Callable[[MemspaceError | None], None] = lambda _failure: None
    """Hears how TLS fared, unless the route itself failed or was not needed."""


class Pipe:
    """A private Unix socket that takes one connection, and has a route carry it."""

    def __init__(self, route: Route) -> None:
        self.failure: MemspaceError | None = None
        """Set before gRPC sees the connection close."""
        folder = socket_folder()
        path = os.path.join(folder, "pipe")
        listener = socket.create_server(path, family=socket.AF_UNIX)
        self.target = f"unix:{quote(path)}"
        self.unlink = weakref.finalize(self, shutil.rmtree, folder, True)
        """Also at exit, since a route that lost the race may never be connected to."""
        threading.Thread(target=self._serve, args=(route, listener), daemon=True).start()

    def _serve(self, route: Route, listener: socket.socket) -> None:
        try:
            with listener:
                listener.settimeout(_ACCEPT_SECONDS)
                near, _ = listener.accept()
        except OSError:
            return
        finally:
            self.unlink()
        with near:
            try:
                route.carry(near)
            except MemspaceError as error:
                self.failure = error
            except OSError as error:
                self.failure = Absent(error.strerror or "the connection broke")
            shut(near)


def socket_folder() -> str:
    """A new one, which is private."""
    is_short = len(os.fsencode(tempfile.gettempdir())) + 20 < _LONGEST_FOLDER
    return tempfile.mkdtemp(prefix="memspace-", dir=None if is_short else "/tmp")


def splice(
    near: socket.socket,
    read: Callable[[], bytes],
    write: Callable[[bytes], object],
    close: Callable[[], object],
) -> None:
    """Copies both ways until `read` gives nothing. `close` ends the far side, when `near` ends."""

    def send() -> None:
        with suppress(OSError, ValueError):  # ValueError: a file that was closed meanwhile
            while data := near.recv(READ_SIZE):
                write(data)
        with suppress(OSError):
            close()

    threading.Thread(target=send, daemon=True).start()
    with suppress(OSError):
        while data := read():
            near.sendall(data)


def shut(connection: socket.socket) -> None:
    """Unlike closing, it wakes a thread that is reading."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
