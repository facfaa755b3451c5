"""Runs `memspace` as a person or a script would, and tells whether a worker ran the command."""

import fcntl
import os
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from typing import NamedTuple

import psutil

from memspace.node.system.handover import SOCKETS
from support.nodes import COMMAND, PATIENCE, eventually

FRONT = """if True:
    import sys
    from memspace.client import __main__ as program
    from memspace.client.warm import front
    front._GREETING_SECONDS = 30
    def hand_over(arguments):
        return front.hand_over(arguments) or sys.exit("no worker took the command")
    program.hand_over = hand_over
    program.main()"""
SERVED = [sys.executable, "-c", FRONT]
"""It fails rather than run the command by itself, and waits for a worker on a busy machine."""
ALONE = [sys.executable, "-c", "from memspace.client.cli.main import main; main()"]
USUAL = COMMAND


class Outcome(NamedTuple):
    status: int
    out: bytes
    err: bytes = b""


def wait_for_worker(machine, number=0):
    eventually((machine.home.path / SOCKETS[number]).exists)


def workers_of(machine):
    children = psutil.Process(machine.process.pid).children()
    return [child for child in children if {*child.cmdline()} & {*SOCKETS}]


def start(machine, program, *arguments, variables=None, **options):
    if program is SERVED:
        eventually(lambda: any((machine.home.path / name).exists() for name in SOCKETS))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = machine.environment | {"PAGER": "cat"} | (variables or {})
    usual = {"env": environment, "cwd": machine.folder}
    return subprocess.Popen([*program, *arguments], **pipes | usual | options)


def piped(machine, program, *arguments, input=b"", **options):
    with start(machine, program, *arguments, **options) as process:
        out, err = process.communicate(input, timeout=PATIENCE)
    return Outcome(process.returncode, out, err)


def on_terminal(machine, program, *arguments, size=(200, 60), **options):
    """In a session of its own, whose controlling terminal has these rows and columns."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
    session = {
        "start_new_session": True,
        "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    }
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with start(machine, program, *arguments, **streams | session | options) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that nobody has the terminal open
            while piece := os.read(ours, 1 << 16):
                shown += piece
    os.close(ours)
    return Outcome(process.returncode, shown)
