"""Terminal capture, as the commands `init`, `run`, `pipe` and `shell` offer it.

None of it opens the archive, so none of it can wait for the archive's lock.
"""

import os
import re
import select
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from memspace.node.system.home import Home
from memspace.node.terminal import relay, shells
from memspace.node.terminal.screen import Screen
from memspace.node.terminal.spool import LINE, Entry, Spool, is_excluded, site_of, spool_of
from memspace.origin.errors import BadInput, MemspaceError

# Other programs' marks, such as a remote shell's, do not bound a command that the hook knows.
_MARK = re.compile(rb"\x1b\]133;([CDQZ]);(?:\d{1,3};)?memspace=([\w-]{0,80})\x07")
_UNFINISHED = re.compile(rb"\x1b(?:\][\w;=-]*)?\Z")
_LONGEST_MARK = 110
_ANSWER_SECONDS, _LOOK_SECONDS = 2, 0.005
_NO_OPERATOR = re.compile(
    r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[<>]&|(?<=\|)&|&>|[;&\s]+\Z""", re.DOTALL
)


def hook_for(home: Home, shell: str, output: bool = False, keys: bool = False) -> str:
    shell, spool = shells.kind_of(shell), spool_of(home)
    recording = shells.restart(shell, home) * output + shells.hook(shell, spool) if spool else ""
    return recording + shells.binding(shell, home) * keys


def run(home: Home, command: Sequence[str]) -> int:
    """Run and record a command. Returns its status as a shell would report it."""
    _need_posix("run")
    from memspace.node.terminal.proxy import Proxy, run_piped

    recording = _Recording(home, shlex.join(command), ";&|\n")
    environment = {name: value for name, value in os.environ.items() if name != "MEMSPACE_TYPED"}
    proxy = None
    has_terminal = all(map(os.isatty, (0, 1, 2))) and relay.in_foreground(0)
    # Lines pasted after this one may be the shell's, and keys once relayed cannot be put back.
    if has_terminal and not select.select([0], [], [], 0)[0]:
        with suppress(OSError):
            proxy = Proxy(recording.screen)
    if proxy:
        status = proxy.run(command, environment)
    else:
        status = run_piped(command, environment, recording.screen.feed)
    recording.save(status)
    return status


def pipe(home: Home, command: str | None = None) -> None:
    """Copy standard input to standard output, and record it as the output of `command`."""
    text = command or os.environ.get("MEMSPACE_TYPED") or "memspace pipe"
    recording = _Recording(home, text, ";&\n" if command else "")
    # Ctrl-C reaches the writer too, and its last words are wanted.
    interrupts = [] if os.isatty(0) else [signal.SIGINT]
    endings = [number for number in relay.passed_on() if number not in interrupts]
    leaving = relay.handling(endings, lambda number: sys.exit(128 + number))
    with relay.handling(interrupts, lambda _: None), leaving:
        try:
            while data := os.read(0, relay.CHUNK):
                recording.screen.feed(data)
                if not relay.write_all(1, data):
                    break
        finally:
            recording.save(None)


def shell(home: Home, program: str | None = None, login: bool = False) -> int:
    """Run a shell whose commands are recorded with their output. Returns its status."""
    _need_posix("shell")
    from tempfile import TemporaryDirectory

    from memspace.node.terminal.proxy import Proxy

    program = program or os.environ.get("SHELL") or "bash"
    shells.kind_of(program)
    if not shutil.which(program):
        raise BadInput(f"There is no {program!r} here. Install it, or name another shell.")
    if not (os.isatty(0) and os.isatty(1)):
        raise BadInput("`memspace shell` needs a terminal. In a script, use `memspace run`.")
    if (spool := spool_of(home)) is None:
        raise MemspaceError(f"{home.config} excludes the source `terminal`. Take that out first.")
    try:
        proxy = Proxy(Splitter(spool))
        scratch = TemporaryDirectory(prefix="memspace-")
    except OSError as error:  # under `init --output`, to fail would lock the owner out
        print(f"memspace: output is not recorded: {error.strerror}.", file=sys.stderr)
        os.execvpe(program, [program], os.environ | {"MEMSPACE_TTY": os.ttyname(0)})
    with scratch as folder:
        command, variables = shells.hooked(program, spool, Path(folder), login)
        return proxy.run(command, os.environ | variables | {"MEMSPACE_TTY": proxy.terminal})


def output_so_far(spool: Spool, line: str) -> str:
    """Of the line that is running, in a recording shell. The question follows that output through
    the terminal, so the answer lacks none of it."""
    terminal = os.environ.get("MEMSPACE_TTY", "")
    with suppress(OSError):
        if terminal and terminal in (os.ttyname(each) for each in (0, 1, 2) if os.isatty(each)):
            with open(os.open(terminal, os.O_WRONLY | os.O_NOCTTY), "wb") as stream:
                stream.write(f"\x1b]133;Q;memspace={line}\a".encode())
            give_up = time.monotonic() + _ANSWER_SECONDS
            while time.monotonic() < give_up:
                if (output := spool.take_shown(line)) is not None:
                    return output
                time.sleep(_LOOK_SECONDS)
    return ""


class _Recording:
    """One command, in the session of the hooked shell that it runs under, if there is one."""

    def __init__(self, home: Home, command: str, operators: str) -> None:
        """A typed line with any of the `operators` holds more than this, so the hook records it."""
        self._spool = spool_of(home)
        self.screen = Screen()
        self._began = time.monotonic()
        hooked = LINE.fullmatch(os.environ.get("MEMSPACE_LINE", ""))
        shell = hooked[1] if hooked else f"run-{os.getpid()}-{os.urandom(6).hex()}"
        line = f"{shell}-{int.from_bytes(os.urandom(8))}"
        cwd = _directory()
        main = os.fsencode(site_of(os.fsdecode(cwd))[1])
        self._entry = Entry(line, os.fsencode(command), cwd, time.time(), 0, repository=main)
        typed = _NO_OPERATOR.sub("", os.environ.get("MEMSPACE_TYPED", ""))
        if self._spool and hooked and (typed or int(hooked[2]) == os.getppid()):
            is_all = typed and set(typed).isdisjoint(operators)
            excluded = is_excluded(home, os.fsencode(command).decode(errors="replace"))
            if is_all or excluded:
                with suppress(OSError):
                    self._spool.tell(hooked[0], excluded)

    def save(self, exit_code: int | None) -> None:
        seconds, output = time.monotonic() - self._began, self.screen.text()
        entry = self._entry._replace(seconds=seconds, exit_code=exit_code, output=output)
        try:
            if self._spool:
                self._spool.add(entry)
        except OSError as error:
            advice = f"Check {error.filename or 'the disk that memspace keeps its files on'}"
            problem = f"memspace: not recorded: {error.strerror}. {advice}.\n"
            relay.write_all(2, os.fsencode(problem))


class Splitter(Screen):
    """Splits a recording shell's stream into commands, at the OSC 133 marks that its hook prints.

    C starts a command's output, Z ends it early, and D says that its entry is written. Q asks
    for the output so far.
    """

    def __init__(self, spool: Spool) -> None:
        super().__init__()
        self._spool = spool
        self._half_mark = b""
        self._line = ""
        self._listening = False

    def feed(self, data: bytes) -> None:
        data = self._half_mark + data
        position = 0
        for mark in _MARK.finditer(data):
            if self._listening:
                super().feed(data[position : mark.start()])
            position = mark.end()
            self._on_mark(mark[1], mark[2].decode())
        found = _UNFINISHED.search(data, max(position, len(data) - _LONGEST_MARK))
        self._half_mark = found[0] if found else b""
        if self._listening:
            super().feed(data[position : found.start() if found else None])

    def _on_mark(self, kind: bytes, line: str) -> None:
        if kind == b"Q":
            if line == self._line and LINE.fullmatch(line):
                self._spool.show(line, deepcopy(self.page).text())  # reading a page turns it
            return
        self._listening = kind == b"C"
        if kind == b"D":  # if the lines differ, it was a shell, which recorded its own commands
            self._spool.add_output(line, self.text() if line == self._line else "")
        if kind == b"D" or (kind == b"C" and line != self._line):  # bash marks each pasted line
            self._line = line if self._listening else ""
            self.start_over(self.page.width)


def _directory() -> bytes:
    """As the shell names it, so that an exclusion of a path through a link holds."""
    named = os.environ.get("PWD", "")
    with suppress(OSError):
        if os.path.isabs(named) and os.path.samefile(named, "."):
            return os.fsencode(named)
    with suppress(OSError):
        return os.getcwdb()
    return os.fsencode(named)


def _need_posix(name: str) -> None:
    if os.name != "posix":
        raise MemspaceError(f"`memspace {name}` needs Linux, macOS or WSL. Use `memspace pipe`.")
