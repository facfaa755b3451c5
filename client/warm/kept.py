"""What a worker keeps open between commands: the databases, the index, peers and the model."""

import gc
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memspace.client.cli.caller import Caller
from memspace.client.memory import Memory
from memspace.node.local.commands import drop_unused, is_reading
from memspace.node.system.allocator import release_freed_memory
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError
from memspace.origin.origin import Where
from memspace.origin.query import build_query
from memspace.origin.registry import Registry

_REHEARSED = "the test failed"
_COPIES_SECONDS = 30.0
"""How often the commands in offline copies are followed, while nothing changes here."""
_UNUSED_SECONDS = 600.0


class Kept:
    """None of it depends on who asks. Grants and the config are read anew at each use."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._memory: Memory | None = None
        self._files: dict[str, object] = {}
        self._rehearsed_at: object = None
        self._commands_at: object = None
        self._is_tidy = False

    @contextmanager
    def lent(self, agent: bool) -> Iterator[Memory]:
        self._is_tidy = False
        self._home.create()  # which also keeps other users out of it
        memory = self._open()
        try:
            yield memory.for_new_caller(agent)
        finally:
            if "vectors" in vars(memory.history):
                memory.history.vectors.forget_caller()

    def refresh(self) -> None:
        """Follows the index, so that no command pays for opening it, and no old one stays mapped.

        A failure is left for a command to meet, which can tell someone of it.
        """
        with suppress(MemspaceError, OSError):
            memory = self._open()
            memory.devices.drop_replaced_copies()
            index = memory.history.index
            position = (snapshot := index.last_commit()) and snapshot.position
            if position != self._rehearsed_at and position == index.goal():
                self._rehearsed_at, self._is_tidy = position, False
                Registry([memory.context.local()]).search(build_query(_REHEARSED), Where())
        if not self._is_tidy:
            self._is_tidy = True
            gc.collect()
            release_freed_memory()

    def ready_commands(self) -> bool:
        """Reads a few more of them, so that Ctrl-R need not. Returns whether any are left."""
        with suppress(MemspaceError, OSError):
            memory = self._open()
            moment = memory.history.index.goal(), time.monotonic() // _COPIES_SECONDS
            if moment != self._commands_at and not memory.context.is_importing:
                drop_unused(_UNUSED_SECONDS)
                found = memory.commands.find(limit=1, raw=True, wait=False)
                if is_reading(found.devices):
                    self._is_tidy = False
                    return True
                self._commands_at = moment
        return False

    def close(self) -> None:
        memory, self._memory, self._rehearsed_at = self._memory, None, None
        if memory:
            memory.close()

    def _open(self) -> Memory:
        """An open database would not notice that its file was replaced, removed or locked away."""
        if not self._files.items() <= (files := self._databases()).items():
            self.close()
        if self._memory is None:
            self._memory = Memory()
            files = self._databases()
        self._files = files
        return self._memory

    def _databases(self) -> dict[str, object]:
        with os.scandir(self._home.path) as entries:
            found = {each.name: each.stat() for each in entries if each.name.endswith(".db")}
        return {name: (status.st_ino, status.st_mode) for name, status in found.items()}


class Front(Caller):
    """A caller in another process."""

    def __init__(self, kept: Kept, seat: str) -> None:
        self._kept = kept
        self._seat = seat

    def seat(self) -> str:
        return self._seat

    @contextmanager
    def memory(self, agent: bool) -> Iterator[Memory]:
        with self._kept.lent(agent) as memory:
            yield memory
