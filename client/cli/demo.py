"""`demo`: two make-believe machines in temporary homes, with an invented history."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memspace.client.api.machine import Home, synced_node
from memspace.client.cli.output import paint
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from subprocess import Popen

_PATIENCE_SECONDS = 60
# Nothing else is passed on, so that no tool's override can lead to real history.
_KEPT_VARIABLES = ("PATH", "PYTHONPATH", "LANG", "SYSTEMROOT", "TZ")


@click.command(epilog="Example: memspace demo")
def demo() -> None:
    """Watch two nodes pair and answer one search.

    It runs in temporary folders and on loopback, with an invented history. Yours is not read.
    """
    from secrets import token_urlsafe
    from tempfile import TemporaryDirectory

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="memspace-demo-")))
        desk, laptop = (Machine(name, folder) for name in ("desk", "laptop"))
        token = "ghp" + "_" + token_urlsafe(54).replace("-", "").replace("_", "")[:36]
        desk.write_history(token)
        laptop.write_history(token)

        _narrate("Each machine runs a node, which archives its agents' history.")
        desk.run("device", "name", "desk")
        desk_node = stack.enter_context(ExitStack())
        address = desk_node.enter_context(desk.node())
        laptop.run("device", "name", "laptop")
        stack.enter_context(laptop.node())

        _narrate("They pair once, with a short code, and both say that the other is mine.")
        with desk.running("pair", "--mine") as pairing:
            assert pairing.stdout
            code = pairing.stdout.readline().strip()
            print(code)
            laptop.run("pair", code, "--mine", "--at", address)
            pairing.wait()

        _narrate("That is all: each reads the other's workspaces.")
        laptop.run("origins")

        _narrate("One search, one ranked list, from both machines.")
        found = laptop.run("search", "connection refused")
        ref = next((word for word in found.split() if word.startswith("desk/orders:")), None)
        if ref is None:
            raise MemspaceError("The desk did not answer. Is this machine very busy? Try again.")

        _narrate("The whole turn, fetched from the desk.")
        shown = laptop.run("show", ref.rpartition("/p")[0])
        if token in found + shown:
            raise MemspaceError("The demo's fake token crossed unmasked. Please report this.")
        _narrate(f"The desk's transcript holds a fake token, {token[:8]}…, which never left it.")

        _narrate("The laptop keeps a copy, which answers while the desk is off.")
        laptop.run("pull")
        desk_node.close()
        laptop.run("search", "connection refused", "--from", "desk")


def _narrate(text: str) -> None:
    print(f"\n{paint(f'# {text}', fg='green')}", flush=True)


class Machine:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.home = folder / name
        self._state = Home(self.home / "memspace")
        self._environment = {key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ}
        self._environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.home))
        self._environment["MEMSPACE_HOME"] = str(self._state.path)

    def write_history(self, token: str) -> None:
        import tomllib
        from string import Template

        now = datetime.now(UTC)
        values = {"home": self.home.as_posix(), "token": token}
        values["yesterday"] = (now - timedelta(hours=26)).isoformat()
        values["recently"] = (now - timedelta(hours=1)).isoformat()
        files = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))[self.name]
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True)
            (self.home / name).write_text(Template(text).substitute(values), "utf-8")

    def run(self, *arguments: str) -> str:
        with self.running(*arguments) as process:
            output, advice = process.communicate(timeout=_PATIENCE_SECONDS)
        if process.returncode:
            raise MemspaceError(f"The demo stopped, because that command failed: {advice.strip()}")
        print(output, end="", flush=True)
        return output

    @contextmanager
    def running(self, *arguments: str) -> Iterator["Popen[str]"]:
        import shlex
        import subprocess

        print(paint(f"{self.name}$ {shlex.join(['memspace', *arguments])}", bold=True), flush=True)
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
            while not (address := synced_node(self._state)):
                if process.poll() is not None or time.monotonic() > give_up:
                    process.terminate()
                    raise MemspaceError(
                        f"The demo's node did not start: {process.communicate()[1]}"
                    )
                time.sleep(0.05)
            yield str(address)
