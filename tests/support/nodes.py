"""Machines for tests: each has its own HOME and MEMSPACE_HOME, and talks on loopback only,
unless it is given a host of `support.namespaces`.

with Network(tmp_path) as network:
    desk, laptop = network.machine("desk"), network.machine("laptop")
    desk.transcript("orders").prompt("fix the build").save()
    desk.start()             # a real node process; or desk.serve(), in this process and quick
    pair(desk, laptop)
    desk.devices.share_all("laptop")
    laptop.json("search", "build")
"""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from unittest import mock

from memspace.client import Memory
from memspace.client.api.devices import Devices
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.service.control import stop_node
from memspace.node.service.daemon import serving
from memspace.node.system.address import Address
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node, node_is_running
from support.claude import Transcript

COMMAND = [sys.executable, "-m", "memspace.client"]
PATIENCE = 60
"""Only ever used up by a test that is about to fail."""


def soon():
    """A deadline that a busy machine can meet."""
    return time.monotonic() + PATIENCE / 4


def eventually(check):
    """The first true result of `check`."""
    give_up = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < give_up, f"never true: {check}"
        time.sleep(0.02)
    return result


class Machine:
    def __init__(self, folder, name, host=None):
        self.name = name
        self.host = host
        self.folder = folder / "home"
        self.folder.mkdir(parents=True)
        self.home = Home(folder / "state")
        self.programs = folder / "bin"
        """First on its PATH."""
        self.log = folder / "node.log"
        self.process = None
        self._resources = ExitStack()
        self._node = ExitStack()
        if name:
            self.devices.set_name(name)

    @property
    def environment(self):
        """Only what a process needs, so that no override can point at real history."""
        kept = {k: v for k, v in os.environ.items() if k in ("PATH", "TMPDIR", "SYSTEMROOT")}
        folder, state = str(self.folder), str(self.home.path)
        own = {"HOME": folder, "USERPROFILE": folder, "MEMSPACE_HOME": state, "LANG": "C.UTF-8"}
        return kept | own | {"PATH": f"{self.programs}{os.pathsep}{kept['PATH']}"}

    @cached_property
    def history(self):
        return self._resources.enter_context(closing(LocalHistory.open(self.home)))

    @cached_property
    def devices(self):
        return self._resources.enter_context(closing(Devices(self.home, self.history)))

    @cached_property
    def memory(self):
        return self._resources.enter_context(Memory(self.home.path, cwd=self.folder))

    @cached_property
    def state(self):
        return self._resources.enter_context(closing(MeshState(self.home)))

    @property
    def address(self):
        node = listening_node(self.home)
        return Address(self.host.address if self.host else node.host, node.port)

    def transcript(self, workspace, session_id=None, **options):
        """A new Claude Code session in a project's folder. It still has to be saved."""
        project = self.folder / "code" / workspace
        project.mkdir(parents=True, exist_ok=True)
        return Transcript(self.folder, session_id or str(uuid.uuid4()), project, **options)

    def put(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    @contextmanager
    def here(self):
        """This process, with this machine's environment."""
        with mock.patch.dict(os.environ, self.environment, clear=True):
            yield

    def sync(self):
        with self.here():
            self.history.sync(PATIENCE)

    def mount(self, name):
        return next(mount for mount in self.devices.mounts() if mount.device == name)

    def spawn(self, *arguments, **options):
        """Start a command, which ends with the network at the latest."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*(self.host.prefix if self.host else ()), *COMMAND, *map(str, arguments)],
            **{"env": self.environment, "cwd": self.folder, "encoding": "utf-8"} | pipes | options,
        )
        self._resources.enter_context(process)
        self._resources.callback(process.kill)
        return process

    def run(self, *arguments, status=0):
        process = self.spawn(*arguments)
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == status and "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, port=0, wait=True):
        """A real node process. It watches the sources. Only on a host does it announce itself."""
        if self.host:
            options = ["--listen", f":{port}"] if port else []
        else:
            options = ["--listen", f"127.0.0.1:{port}", "--no-discovery"]
        with self.log.open("a") as log:
            self.process = self.spawn("node", "run", *options, stderr=log)
        return self.wait_until_synced() if wait else self

    def wait_until_synced(self):
        eventually(lambda: node_is_running(self.home) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def serve(self, port=0):
        """A node in this process, with real TLS. It syncs once; call `sync` for more."""
        with self.here():
            listen = Address("127.0.0.1", port)
            self._node.enter_context(serving(self.home, listen, discovery=False)).sync()
        return self

    def stop(self):
        """Returns the exit status of the node process, if there was one."""
        self._node.close()
        process, self.process = self.process, None
        if process is None:
            return None
        process.terminate()
        return process.wait(PATIENCE)

    def save_disk(self):
        """A snapshot of its state, as of a virtual machine."""
        with self._shut_down():
            return shutil.copytree(self.home.path, self.home.path.with_name(uuid.uuid4().hex))

    def boot_from(self, saved):
        with self._shut_down():
            shutil.rmtree(self.home.path)
            shutil.copytree(saved, self.home.path)

    def close_files(self):
        self._resources.close()
        for name in ("history", "devices", "memory", "state"):
            vars(self).pop(name, None)

    @contextmanager
    def _shut_down(self):
        node, is_process = listening_node(self.home), self.process
        self.stop()
        self.close_files()
        yield
        if node:
            (self.start if is_process else self.serve)(node.port)

    def close(self):
        self._node.close()
        self._resources.close()
        stop_node(self.home)  # one that a command left running in the background


class Network(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder / "machines"
        self._count = 0

    def machine(self, name, host=None):
        """With a host, its commands run there. Its `devices` and `serve` stay in this process."""
        self._count += 1
        folder = self._folder / f"{self._count}-{name}"
        return self.enter_context(closing(Machine(folder, name, host)))


def pair(host, joiner, mine=False):
    """The real exchange, through the Python API. The host's node must be up."""
    with host.devices.pairing(seconds=PATIENCE, mine=mine) as pairing:
        joiner.devices.join(pairing.code, str(host.address), mine=mine)
        return pairing.wait()
