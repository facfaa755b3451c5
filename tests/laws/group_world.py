"""Real homes, each with its own clock, whose calls meet each other's boundary in this process."""

import shutil
import uuid
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

from laws.world import AtOnce, moment, set_clock

from memspace.client import backups
from memspace.client.api import copies, group
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.receipts import Receipts
from memspace.node.mesh.server.boundary import Boundary, Call
from memspace.node.mesh.server.methods import Service
from memspace.origin import registry
from memspace.origin.errors import Unreachable
from support.nodes import PATIENCE, Network


class _Line:
    """What TLS and the server do around the boundary: unknown keys fail, and receipts travel."""

    def __init__(self, world, caller, peer):
        self._world, self._caller, self._peer = world, caller, peer

    def call(self, method, request, deadline):
        (reply,) = self.stream(method, request, deadline)
        return reply

    def stream(self, method, request, deadline):
        world, caller, name = self._world, self._caller, self._peer.name
        state = world.machines[name].memory.devices.state
        if name in world.asleep or caller.identity.certificate not in state.peers.certificates():
            raise Unreachable("no answer")
        key, (boundary, service) = caller.identity.fingerprint, world.node(name)
        with world.on(name):
            if receipt := Receipts(state).exchange(key, caller.peers.receipt(self._peer)):
                caller.peers.keep_receipt(self._peer, receipt)
            call = Call(method.path, key, deadline + PATIENCE)
            replies = list(boundary.serve(call, partial(service.respond, method, [request])))
        yield from replies


class GroupWorld(ExitStack):
    def __init__(self, folder, names):
        super().__init__()
        self.asleep = set()
        self.minutes = 0
        self.skews = dict.fromkeys(names, 0)
        self._current = names[0]
        self._nodes = {}
        in_turn = lambda _: nullcontext(SimpleNamespace(map=map))  # noqa: E731
        for owner, name, value in [
            (registry, "DEADLINE_SECONDS", PATIENCE),
            (registry, "threading", SimpleNamespace(Thread=AtOnce)),
            (group, "ThreadPoolExecutor", in_turn),
            (copies, "ThreadPoolExecutor", in_turn),
            (Mounts, "_stub", lambda mounts, peer: self._stub(mounts, peer)),
        ]:
            self.enter_context(mock.patch.object(owner, name, value))
        set_clock(self, self.now)
        network = self.enter_context(Network(folder))
        self.machines = {name: network.machine(name) for name in names}

    def now(self):
        return moment(self.minutes + self.skews[self._current])

    @contextmanager
    def on(self, name):
        with mock.patch.object(self, "_current", name), self.machines[name].here():
            yield self.machines[name].memory

    def sleeping(self, names):
        return mock.patch.object(self, "asleep", set(names))

    def node(self, name):
        if name not in self._nodes:
            memory = self.machines[name].memory
            parts = memory.devices.state, memory.history
            self._nodes[name] = Boundary(*parts), Service(*parts, caught_up=lambda: True)
        return self._nodes[name]

    def pair(self, host, joiner, mine):
        """All that follows the exchange of the code."""
        for name, other in ((host, joiner), (joiner, host)):
            pem = self.machines[other].memory.devices.state.identity.certificate
            with self.on(name) as memory:
                state = memory.devices.state
                if mine:
                    memory.devices.mine.prepare()
                peer = state.befriend(accept(pem.encode()), other)
                state.peers.set_wished(peer, mine)
                state.peers.keep_receipt(peer, None)
        if mine:
            with self.on(joiner) as memory:
                memory.devices.mine.add(host)
            with self.on(host) as memory:
                memory.devices.tell_mine()

    def snapshot(self, name):
        return self._stopped(name).save_disk()

    def roll_back(self, name, snapshot):
        self._stopped(name).boot_from(snapshot)
        shutil.rmtree(snapshot)

    def backup(self, name):
        home = self.machines[name].home.path
        with self.on(name):
            backups.backup(path := home.with_name(uuid.uuid4().hex), home=home)
        return path

    def restore(self, name, path):
        with self.on(name):
            backups.restore(path, replace=True, home=self._stopped(name).home.path)

    def _stopped(self, name):
        self._nodes.pop(name, None)
        self.machines[name].close_files()
        return self.machines[name]

    def _stub(self, mounts, peer):
        return Stub(_Line(self, mounts._state, peer), mounts._redactor())
