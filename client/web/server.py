"""Listening on loopback, and opening the browser."""

import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import uvicorn

from memspace.client.memory import Memory
from memspace.client.web.app import application
from memspace.client.web.syncing import Syncer
from memspace.origin.errors import MemspaceError


class Server:
    """It listens from the start, so `url` may be used before `run` is called."""

    def __init__(self, memory: Memory, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise MemspaceError(
                f"Port {port} cannot be used: {cause}. Leave out --port to take a free one."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = token_hex(16)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{token}/"
        self.syncer = Syncer(memory)
        config = uvicorn.Config(
            application(memory, token, self.syncer),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)

    def stop_on_signals(self) -> None:
        """Being told to stop is how it ends well, but uvicorn would pass the signal on."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())

    def run(self) -> None:
        with self._socket, closing(self.syncer):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


@contextmanager
def opened_in_browser(url: str) -> Iterator[None]:
    """By way of a private file, since every user of the machine can read a command's arguments."""
    on_desktop = sys.platform in ("darwin", "win32")
    if not (on_desktop or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))):
        yield  # a text browser would take over the terminal
        return
    with TemporaryDirectory(prefix="memspace-web-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
