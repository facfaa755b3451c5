"""Two real homes, desk and laptop, with real folders and repositories, and a clock that is set.

Their calls meet each other's boundary in this process, so that a step takes no connection.
"""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

from memspace.client import Memory, backups
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.methods import Preview
from memspace.origin import registry
from memspace.origin.errors import Unreachable
from support.nodes import PATIENCE, Network, pair

START = datetime(2026, 6, 1, 0, 0, tzinfo=UTC)
REPOSITORIES = {"api": "https://example.com/team/api", "site": None, "tool": None}
"""Each with its remote. Without one, only the first commit tells that two clones are related."""


def moment(minutes):
    return START + timedelta(minutes=minutes)


def git(folder, *arguments):
    author = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", *author, "-C", folder, *arguments], check=True, capture_output=True)


@contextmanager
def scratch():
    """A folder, in memory if there is room for that."""
    fast = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with TemporaryDirectory(prefix="memspace-laws-", dir=fast) as folder:
        yield Path(folder).resolve()


@contextmanager
def templates():
    """A folder with what every world starts from."""
    with scratch() as folder:
        for name, remote in REPOSITORIES.items():
            git(folder, "init", "--template=", name)
            git(folder / name, "commit", "--allow-empty", "--message", name)
            if remote:
                git(folder / name, "remote", "add", "origin", remote)
        with Network(folder) as network:
            desk, laptop = network.machine("desk"), network.machine("laptop")
            laptop.transcript("elsewhere").prompt("the laptop's own").save()
            laptop.sync()
            pair(desk.serve(), laptop)
        for machine in (desk, laptop):
            shutil.copytree(machine.home.path, folder / machine.name)
        yield folder


class AtOnce:
    """In place of a thread for each call, which would open every database anew."""

    def __init__(self, target, **_):
        self.start = target

    def join(self):
        pass


class World(ExitStack):
    def __init__(self, template, minutes):
        """`minutes()` tells the time."""
        super().__init__()
        self._template = template
        self.folder = Path(self.enter_context(TemporaryDirectory(dir=template)))
        self.home = self.folder / "home"
        self.code = self.home / "code"
        self.code.mkdir(parents=True)
        self.heard = []
        """Each request that laptop got."""
        self._is_connected = True
        self.enter_context(mock.patch.dict(os.environ, HOME=str(self.home)))
        self.enter_context(mock.patch.object(registry, "DEADLINE_SECONDS", PATIENCE))
        self.enter_context(mock.patch.object(registry, "threading", SimpleNamespace(Thread=AtOnce)))
        self.enter_context(mock.patch.object(Mounts, "_stub", lambda _, peer: self._stub(peer)))
        set_clock(self, lambda: moment(minutes()))
        self._open = {}
        self.callback(lambda: [opened.close() for _, _, opened in self._open.values()])
        for device in ("desk", "laptop"):
            shutil.copytree(template / device, self.folder / device)
            self._start(device)

    @property
    def desk(self):
        return self._open["desk"][0]

    @property
    def laptop(self):
        return self._open["laptop"][0]

    def desk_in(self, folder, agent=False):
        return self.desk.varied(cwd=str(self.code / folder), agent=agent)

    def clone(self, repository, folder):
        shutil.copytree(self._template / repository, self.code / folder)

    def backup(self, number):
        backups.backup(self.folder / f"backup-{number}", home=self.folder / "desk")

    def restore(self, number):
        self._open["desk"][2].close()
        backups.restore(self.folder / f"backup-{number}", replace=True, home=self.folder / "desk")
        self._start("desk")

    def is_hidden(self, workspace, from_everyone):
        history = self.desk.history
        subject = () if from_everyone else (self.desk.devices.fingerprint_of("laptop"),)
        return history.workspace(workspace).id in history.sharing().refused(*subject)

    @contextmanager
    def apart(self):
        with mock.patch.object(self, "_is_connected", False):
            yield

    def _start(self, device):
        opened = ExitStack()
        memory = opened.enter_context(Memory(self.folder / device, cwd=self.folder))
        state = opened.enter_context(closing(MeshState(memory.home)))
        boundary = Preview(state, memory.history, *state.peers.all())
        if device == "laptop":
            boundary.stream = self._overheard(boundary.stream)
        self._open[device] = memory, boundary, opened

    def _overheard(self, stream):
        def overhearing(method, request, deadline):
            self.heard.append(request)
            return stream(method, request, deadline)

        return overhearing

    def _stub(self, peer):
        if not self._is_connected:
            raise Unreachable("cut off")
        memory, boundary, _ = self._open[peer.name]
        return Stub(boundary, memory.history.redactor)


def set_clock(stack, now):
    class AnyDatetime(type):
        def __instancecheck__(cls, value):
            return isinstance(value, datetime)

    class Clock(datetime, metaclass=AnyDatetime):
        def __new__(cls, *arguments, **options):
            return datetime(*arguments, **options)  # noqa: DTZ001

        @classmethod
        def now(cls, tz=None):
            return now().astimezone(tz)

    stack.enter_context(mock.patch.object(time, "time", lambda: now().timestamp()))
    for module in _clock_readers():
        stack.enter_context(mock.patch.object(module, "datetime", Clock))


@cache
def _clock_readers():
    """Also those that are imported only when they are needed."""
    found = []
    for package in ("memspace.node", "memspace.client.api"):
        for module in walk_packages(import_module(package).__path__, f"{package}."):
            if "datetime.now(" in Path(find_spec(module.name).origin).read_text("utf-8"):
                found.append(import_module(module.name))
    return [module for module in found if module.datetime is datetime]
