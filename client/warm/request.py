"""Puts this process in a front's place for one command: its streams, variables, folder, signals."""

import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memspace.node.system import handover

_GRACE_SECONDS = 0.25
"""For a command whose front was killed, as a picker does at each key. Then it is killed too."""


class Request(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]
    umask: int
    streams: list[tuple[str, str, bool, bool]]
    """Each one's encoding, errors, line_buffering and write_through."""
    seat: str


@contextmanager
def standing_in(request: Request, files: Sequence[int]) -> Iterator[None]:
    """`files` are the three streams and the folder. Afterwards it is left in the root folder."""
    variables, streams = dict(os.environ), (sys.stdin, sys.stdout, sys.stderr)
    umask = os.umask(request.umask)
    try:
        os.fchdir(files[3])
        _set_variables(request.variables)
        for number in range(3):
            os.dup2(files[number], number)
        sys.stdin, sys.stdout, sys.stderr = (
            _stream(number, *settings) for number, settings in enumerate(request.streams)
        )
        yield
    finally:
        drop_streams()
        for stream in {sys.stdin, sys.stdout, sys.stderr}.difference(streams):
            stream.close()  # or what it still holds would be written for the next caller
        sys.stdin, sys.stdout, sys.stderr = streams
        _set_variables(variables)
        os.umask(umask)
        os.chdir("/")


@contextmanager
def following(front: socket.socket) -> Iterator[None]:
    """Within it, Ctrl-C, Ctrl-Z and the front's death act on the main thread as they would have."""
    done, resumed, main = threading.Event(), threading.Event(), threading.get_ident()

    def interrupt(*_: object) -> None:
        if not done.is_set():
            raise KeyboardInterrupt

    def listen() -> None:
        with suppress(OSError):
            while word := front.recv(1):
                if word == handover.INTERRUPT:
                    signal.pthread_kill(main, signal.SIGINT)
                elif word == handover.PAUSE:
                    resumed.clear()
                    signal.pthread_kill(main, signal.SIGUSR1)
                else:
                    resumed.set()
        if not done.is_set():
            drop_streams()
        resumed.set()
        if not done.wait(_GRACE_SECONDS):
            os._exit(0)

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGUSR1, lambda *_: resumed.wait())
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        done.set()
        with suppress(OSError):
            front.shutdown(socket.SHUT_RD)
        listener.join()


def _stream(
    number: int, encoding: str, errors: str, line_buffering: bool, write_through: bool
) -> io.TextIOWrapper:
    """As Python makes it at its start."""
    raw = io.FileIO(number, "w" if number else "r", closefd=False)
    buffered = io.BufferedWriter(raw) if number else io.BufferedReader(raw)
    return io.TextIOWrapper(
        buffered, encoding, errors, "\n", line_buffering or write_through, write_through
    )


def drop_streams() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in range(3):
        os.dup2(nothing, number)
    os.close(nothing)


def _set_variables(wanted: Mapping[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - os.environ.items())
    time.tzset()
