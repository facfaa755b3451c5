"""A make-believe machine: a temporary home, on which ordinary commands are shown and run."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from memspace.node.system.home import Home
from memspace.node.system.running import listening_node, node_is_running
from memspace.origin.errors import MemspaceError

_PATIENCE_SECONDS = 60
# Nothing else is passed on, so that no tool's override can lead to real history.
_KEPT_VARIABLES = ("PATH", "PYTHONPATH", "LANG", "SYSTEMROOT", "TZ")


class Machine:
    def __init__(self, name: str, folder: Path, echo: Callable[[str], None]) -> None:
        self.name = name
        self.home = folder / name
        self._state = Home(self.home / "memspace")
        self._echo = echo
        self._environment = {key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ}
        self._environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.home))
        self._environment["MEMSPACE_HOME"] = str(self._state.path)

    def run(self, *arguments: str) -> str:
        with self.running(*arguments) as process:
            output, advice = process.communicate(timeout=_PATIENCE_SECONDS)
        if process.returncode:
            raise MemspaceError(f"The demo stopped, because that command failed: {advice.strip()}")
        print(output, end="", flush=True)
        return output

    @contextmanager
    def running(self, *arguments: str) -> Iterator["subprocess.Popen[str]"]:
        self._echo(f"{self.name}$ {shlex.join(['memspace', *arguments])}")
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "memspace.client", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.home,
            env=self._environment,
            encoding="utf-8",
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def node(self) -> Iterator[str]:
        """A running node, and its address."""
        with self.running("node", "run", "--listen", "127.0.0.1:0", "--no-discovery") as process:
            give_up = time.monotonic() + _PATIENCE_SECONDS
            while not (node_is_running(self._state) and (node := listening_node(self._state))):
                if process.poll() is not None or time.monotonic() > give_up:
                    process.terminate()
                    raise MemspaceError(
                        f"The demo's node did not start: {process.communicate()[1]}"
                    )
                time.sleep(0.05)
            yield f"{node.host}:{node.port}"
