"""Keeps a process ready to run commands, and starts a spare while all of them are busy.

They are processes of their own, since a command takes over the streams, variables and folder.
"""

import logging
import os
import select
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from memspace.node.service.launch import HOME_VARIABLE
from memspace.node.service.upgrade import Installation
from memspace.node.system.handover import SOCKETS
from memspace.node.system.home import Home

log = logging.getLogger(__name__)

_MODULE = "memspace.client.warm.worker"
_LOOK_SECONDS = 1.0
_LONGEST_REST_SECONDS = 600.0
_END_SECONDS = 1.0


class _Worker:
    def __init__(self, home: Home, socket: Path) -> None:
        variables = {name: value for name, value in os.environ.items() if name != HOME_VARIABLE}
        if home.config.parent == home.path:
            variables[HOME_VARIABLE] = str(home.path)
        socket.unlink(missing_ok=True)
        self._socket = socket
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", _MODULE, socket.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=home.path.anchor,
            env=variables,
            start_new_session=True,  # the node's terminal may be a caller's too
        )

    def is_busy(self) -> bool:
        """It closes its standard output once it has first listened."""
        output = self.process.stdout
        return bool(output and select.select([output], [], [], 0)[0]) and not self._socket.exists()

    def end(self) -> None:
        """One that runs a command finishes it first."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=_END_SECONDS)
        self._socket.unlink(missing_ok=True)


def keep_workers(home: Home, installation: Installation) -> Generator[float]:
    """A chore. While there is no worker, commands run by themselves."""
    workers: dict[str, _Worker] = {}
    rest = _LOOK_SECONDS
    try:
        while True:
            for name, worker in list(workers.items()):
                if (status := worker.process.poll()) is not None:
                    workers.pop(name).end()
                    rest = min(2 * rest, _LONGEST_REST_SECONDS) if status > 0 else _LOOK_SECONDS
                    if status > 0:
                        log.warning("A worker failed, so commands run by themselves for a while.")
                        yield rest
            busy = [worker.is_busy() for worker in workers.values()]
            unused = [name for name in SOCKETS if name not in workers]
            if unused and (all(busy) or unused[0] == SOCKETS[0]) and not installation.has_changed():
                workers[unused[0]] = _Worker(home, home.path / unused[0])
            yield _LOOK_SECONDS
    finally:
        for worker in workers.values():
            worker.end()
