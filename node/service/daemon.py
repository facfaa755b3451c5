"""The running node: it answers peers, keeps the archive fresh, and does its chores."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from memspace.node.copies.following import follow_peers
from memspace.node.copies.store.chore import visiting_store
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.discovery.lookup import announce
from memspace.node.mesh.server.server import Server
from memspace.node.service.upgrade import Installation, await_upgrade
from memspace.node.service.watcher import changes
from memspace.node.service.workers import keep_workers
from memspace.node.sources.otel.spool import Spool
from memspace.node.sync.plan import source_roots
from memspace.node.system import running
from memspace.node.system.address import Address, listening_address
from memspace.node.system.allocator import release_freed_memory
from memspace.node.system.config import Config, ConfigError
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy
from memspace.origin.errors import loggable
from memspace.privacy.redactor import RULES_VERSION

log = logging.getLogger(__name__)

Chore = Generator[float]
"""It works a little at a time, and yields the seconds until it wants to go on."""

_RETRY_SECONDS = 5.0
_TRIM_SECONDS = 5.0
_CONFIG_SECONDS = 2.0
_EMBED_SECONDS, _EMBED_RETRY_SECONDS = 1.0, 60.0
_SLICE_SECONDS, _BETWEEN_SLICES_SECONDS = 2.0, 0.1
"""Of embedding. Between two slices, a person's own command can take over."""


class Node:
    def __init__(self, home: Home, history: LocalHistory, listen: Address) -> None:
        self.address = listen
        self.synced = threading.Event()
        self._home = home
        self._history = history
        self._roots: tuple[Config, list[Path]] | None = None

    def keep_fresh(self) -> NoReturn:
        """Sync now and after every change to the sources, until the thread is interrupted.

        While syncing fails, reading commands do their own, and so show the cause to a person.
        """
        while True:
            try:
                self.sync()
                changed = changes(self._watched, ignoring=self._home.path)
                with running.caught_up(self._home), closing(changed):
                    for _ in changed:
                        self.sync()
            except Exception as error:
                self.synced.clear()
                log.error("Cannot sync: %s", loggable(error))
                time.sleep(_RETRY_SECONDS)

    def sync(self) -> None:
        """Waits for any other writer, who may have missed the latest change."""
        while True:
            with suppress(Busy):
                self._history.sync(_RETRY_SECONDS)
                self.synced.set()
                return

    def _watched(self) -> list[Path]:
        """Asked at every tick of the watcher, and changed only by the config."""
        config = self._history.config
        if self._roots is None or self._roots[0] is not config:
            self._roots = config, [*source_roots(self._history), self._home.config]
        return self._roots[1]


@contextmanager
def serving(home: Home, listen: Address, discovery: bool = True) -> Iterator[Node]:
    """Be this home's node, and take calls until the block ends."""
    with ExitStack() as stack:
        stack.enter_context(running.claim(home))
        history = stack.enter_context(closing(LocalHistory.open(home)))
        state = stack.enter_context(closing(MeshState(home)))
        node = Node(home, history, listen)
        server = Server(state, history, node.synced.is_set)
        address = node.address = server.start(listen)
        stack.callback(server.stop)
        state.remember_node(address, discovery)  # for the commands that run while no node does
        state.peers.logins.forget_node()
        running.announce(home, *address, discovery, RULES_VERSION)

        receive = _repeated("receive OpenTelemetry", partial(_receive, history), _CONFIG_SECONDS)
        next(receive)  # an agent may send as soon as the node is up
        copy = _repeated("keep the offline copies", partial(follow_peers, state, history))
        attend = _repeated("attend hubs", partial(server.attendance.keep, address))
        stack.enter_context(in_background(receive, copy, attend, _repeated("free memory", trim)))
        # These two wait on the network, and must not hold up the others, nor a silent one the stop.
        embed = _repeated("embed", partial(_embed, history), _EMBED_RETRY_SECONDS)
        stack.enter_context(in_background(embed, patience=_RETRY_SECONDS))
        stack.enter_context(visiting_store(state, history, node.synced.is_set))
        if discovery:
            be_found = _repeated("announce this node", partial(announce, state, address))
            stack.enter_context(in_background(be_found))
        yield node


@contextmanager
def serving_commands(
    home: Home, installation: Installation, restart: Callable[[], None] | None
) -> Iterator[None]:
    """Keep workers until the block ends. `restart` is called once an upgrade is complete."""
    chores = [_repeated("keep a worker", partial(keep_workers, home, installation))]
    if restart:
        chores += [_repeated("look for an upgrade", partial(await_upgrade, installation, restart))]
    with in_background(*chores, patience=_RETRY_SECONDS):
        yield


@contextmanager
def in_background(*chores: Chore, patience: float | None = None) -> Iterator[None]:
    """They share a thread, since waking threads is much of what an idle node does."""
    stop, due = threading.Event(), dict.fromkeys(chores, 0.0)

    def work() -> None:
        while not stop.wait(min(due.values()) - time.monotonic()):
            chore = min(due, key=due.__getitem__)
            due[chore] = next(chore) + time.monotonic()
        for chore in chores:
            chore.close()

    thread = threading.Thread(target=work, name="memspace-chores", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(patience)


def _repeated(aim: str, begin: Callable[[], Chore], retry_seconds: float = _RETRY_SECONDS) -> Chore:
    """A chore's troubles never stop the node, and one that goes on is logged once."""
    complaint = None
    while True:
        try:
            with closing(begin()) as chore:
                for seconds in chore:
                    complaint = None
                    yield seconds
        except Exception as error:
            if loggable(error) != complaint:
                log.error("Cannot %s: %s", aim, complaint := loggable(error))
            yield retry_seconds


def _embed(history: LocalHistory) -> Chore:
    """It also loads the model and the vectors, which a peer's query would have no time for."""
    remaining = 0
    with suppress(Busy):
        if history.has_vectors and (table := (vectors := history.vectors).usable()):
            vectors.threads = 1
            vectors.embedder(table.generation)
            remaining = vectors.fill(table, seconds=_SLICE_SECONDS).remaining
            vectors.matrix(table)
    yield _BETWEEN_SLICES_SECONDS if remaining else _EMBED_SECONDS


def _receive(history: LocalHistory) -> Chore:
    """Listens for as long as the config asks for it."""

    def wanted(otherwise: str | None) -> str | None:
        with suppress(ConfigError):  # syncing reports it
            config = history.config
            # No sync would ever empty the spool of an excluded source.
            return None if "otel" in config.exclude.sources else config.otel.listen
        return otherwise

    while (listen := wanted(None)) is None:
        yield _CONFIG_SECONDS
    from memspace.node.service.otlp import receiving

    with receiving(listening_address(listen), Spool(history.folder / "otel")):
        while wanted(listen) == listen:
            yield _CONFIG_SECONDS


def trim() -> Chore:
    yield _TRIM_SECONDS
    release_freed_memory()
