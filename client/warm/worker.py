"""A process of the node's that runs the commands that fronts hand it, one at a time.

It is given its socket's name, and ends when its standard input does, after any command under way.
"""

import gc
import os
import select
import signal
import socket
import sys
import time
import traceback
from contextlib import ExitStack, closing, suppress
from importlib import import_module

import click

from memspace.client.cli.main import INTERRUPTED, cli, run
from memspace.client.warm.front import SERVED
from memspace.client.warm.kept import Front, Kept
from memspace.client.warm.request import Request, drop_streams, following, standing_in
from memspace.node.service.upgrade import Installation
from memspace.node.system import handover
from memspace.node.system.home import Home

_TICK_SECONDS = 1.0
_REQUEST_SECONDS = 1.0
_SPARE_SECONDS = 60.0
"""How long any worker but the first waits for a command."""
_SET_BY_FIRST_CALLER = "huggingface_hub"
"""It reads its variables once, as it is imported."""


class Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        self._node = os.dup(0)
        self._installation = Installation()
        self._setting = handover.setting()
        self._home = Home()
        self._kept = Kept(self._home)
        self._listener: socket.socket | None = None
        self._is_spent = False

    def work(self) -> None:
        for name in SERVED:
            cli.get_command(click.Context(cli), name)
        import_module("memspace.client.hooks.pushing")
        import_module("memspace.client.cli.history_serving")
        gc.freeze()
        gc.set_threshold(50_000)
        with closing(self._kept):
            self._kept.refresh()
            if self._name == handover.SOCKETS[0]:
                self._kept.ready_commands()
            signal.signal(signal.SIGTERM, lambda *_: None)  # a command must not end with the node
            self._listen()
            drop_streams()  # which tells the node that it is ready
            while front := self._next_front():
                with front:
                    self._attend(front)

    def _listen(self) -> None:
        """Not once the node has gone, since the name may be another node's worker's by then."""
        if self._listener or self._is_spent or select.select([self._node], [], [], 0)[0]:
            return
        os.chdir(self._home.path)  # a socket's whole path may be only a hundred bytes long
        with suppress(FileNotFoundError):
            os.unlink(self._name)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self._name)
        self._listener.listen(0)  # so that only one front waits for a worker that is frozen

    def _next_front(self) -> socket.socket | None:
        """While it attends to one, it does not listen, so that no other waits for it."""
        since, is_spare = time.monotonic(), self._name != handover.SOCKETS[0]
        if (listener := self._listener) is None:
            return None
        with listener:
            awaited = [self._node, listener.fileno()]
            pause = _TICK_SECONDS
            while not (ready := select.select(awaited, [], [], pause)[0]):
                if is_spare and time.monotonic() - since > _SPARE_SECONDS:
                    return None
                pause = 0 if not is_spare and self._kept.ready_commands() else _TICK_SECONDS
                if pause:
                    self._kept.refresh()
            if self._node in ready:
                return None
            self._listener = None
            (self._home.path / self._name).unlink(missing_ok=True)
            return listener.accept()[0]

    def _attend(self, front: socket.socket) -> None:
        self._is_spent = handover.setting() != self._setting
        with suppress(OSError):  # the front has gone, or will run the command by itself
            if not self._is_spent and handover.is_own(front) and (outcome := self._serve(front)):
                handover.send(front, outcome[1])
                self._listen()  # before the front ends, since the next may follow at once
                handover.send(front, outcome[0])
        self._listen()

    def _serve(self, front: socket.socket) -> tuple[int, str] | None:
        front.settimeout(_REQUEST_SECONDS)
        handover.send(front, self._setting)
        with ExitStack() as stack:
            files = socket.recv_fds(front, 1, 4)[1]
            for file in files:
                os.set_inheritable(file, False)
                stack.callback(os.close, file)
            request = Request(**handover.receive(front))
            # Looking at every file takes longer than most hooks. The node restarts soon anyway.
            if request.arguments[0] != "hook" and self._installation.has_changed():
                self._is_spent = True
                return None
            stack.enter_context(standing_in(request, files))
            if vars(Home()) != vars(self._home):
                return None
            front.settimeout(None)
            front.sendall(handover.STARTED)
            caller = Front(self._kept, request.seat)
            return self._run(front, request.arguments, caller), caller.to_page

    def _run(self, front: socket.socket, arguments: list[str], caller: Front) -> int:
        """One that was cut short may have left anything half done, so it is this process's last."""
        self._is_spent = True
        try:
            with following(front):
                status = run(arguments, caller)
        except KeyboardInterrupt:
            return INTERRUPTED
        except Exception:
            traceback.print_exc()
            return 1
        self._is_spent = status == INTERRUPTED or _SET_BY_FIRST_CALLER in sys.modules
        return status


if __name__ == "__main__":
    os.umask(0o077)
    Worker(sys.argv[1]).work()
