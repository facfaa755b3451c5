"""Runs a command and relays what it shows: from a terminal of its own, or through pipes."""

import fcntl
import os
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from memspace.node.terminal import relay
from memspace.node.terminal.screen import Screen

_MOST_BUFFERED = 2**20
"""What a terminal or a pipe may still hold when its command has ended."""
_LOOK_SECONDS = 0.2
"""`fg` sends no signal to a job that is running."""


class Proxy:
    def __init__(self, screen: Screen) -> None:
        """The screen is told that keys were pressed, but never which."""
        self._screen = screen
        self._master, self._slave = os.openpty()
        self.terminal = os.ttyname(self._slave)
        self._modes = termios.tcgetattr(0)
        self._raw = False
        self._connected = True
        self._keys = b""

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        termios.tcsetattr(self._slave, termios.TCSANOW, self._modes)
        self._resize()
        passed_on = relay.passed_on()
        watched = [*passed_on, signal.SIGCHLD, signal.SIGWINCH, signal.SIGCONT, signal.SIGTSTP]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
        if (leader := os.fork()) == 0:
            os.close(self._master)
            _lead(self._slave, command, environment, mask)
        os.set_blocking(self._master, False)
        with relay.signal_pipe(watched) as signals:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            try:
                while (status := self._step(leader, signals)) is None:
                    pass
                left = _MOST_BUFFERED
                while left > 0 and (size := self._show()):
                    left -= size
            finally:
                self._restore()
                os.close(self._master)
                os.close(self._slave)
        return status

    def _step(self, leader: int, signals: int) -> int | None:
        if self._connected and not self._raw and relay.in_foreground(0):
            tty.setraw(0, termios.TCSADRAIN)
            self._raw = True
            self._resize()
        readers = [signals, self._master, *([0] if self._raw and not self._keys else [])]
        writers = [self._master] if self._keys else []
        timeout = None if self._raw else _LOOK_SECONDS
        readable, writable, _ = select.select(readers, writers, [], timeout)
        if not readable and not os.isatty(0):
            return self._hang_up(leader, signals)
        if signals in readable:
            return self._on_signals(leader, os.read(signals, 64))
        if self._master in readable:
            self._show()
        if writable:
            with suppress(BlockingIOError):
                self._keys = self._keys[os.write(self._master, self._keys) :]
        if 0 in readable:
            self._read_keys(leader)
        return None

    def _hang_up(self, leader: int, signals: int) -> int:
        """As the real terminal has. A shell can miss the signal, but not the end of its input."""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), self._master)
        while (status := self._on_signals(leader, os.read(signals, 64))) is None:
            pass
        return status

    def _show(self) -> int:
        """A terminal gives up 4 KB at a time, so what has piled up is taken together."""
        data = b""
        with suppress(OSError):
            while len(data) < relay.CHUNK and (more := os.read(self._master, relay.CHUNK)):
                data += more
        self._screen.feed(data)  # first, so that a command is in the spool by the next prompt
        relay.write_all(1, data)
        return len(data)

    def _read_keys(self, leader: int) -> None:
        try:
            self._keys = os.read(0, relay.CHUNK)
        except BlockingIOError:
            return
        except OSError:
            self._keys = b""
        if self._keys:
            self._screen.typing(self._may_echo())
        else:
            self._connected = self._raw = False
            os.kill(leader, signal.SIGHUP)

    def _may_echo(self) -> bool:
        """A program that takes keys one by one, as a line editor does, may show them itself."""
        try:
            modes = termios.tcgetattr(self._master)[tty.LFLAG]
        except termios.error:
            return True
        return bool(modes & termios.ECHO or not modes & termios.ICANON)

    def _on_signals(self, leader: int, numbers: bytes) -> int | None:
        for number in numbers:
            if number == signal.SIGWINCH:
                self._resize()
            elif number == signal.SIGCONT:  # whoever had the terminal meanwhile has reset it
                self._raw = False
            elif number != signal.SIGCHLD:
                os.kill(leader, number)
        changed, status = os.waitpid(leader, os.WNOHANG | os.WUNTRACED)
        if changed and os.WIFSTOPPED(status):
            self._suspend()
            os.kill(leader, signal.SIGCONT)
        elif changed:
            return relay.as_shell_status(os.waitstatus_to_exitcode(status))
        return None

    def _suspend(self) -> None:
        """Stop as the command did. Where no shell could resume us, the kernel drops the signal."""
        self._show()
        self._restore()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.killpg(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)

    def _resize(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)
            self._screen.page.width = os.get_terminal_size(0).columns

    def _restore(self) -> None:
        if self._raw:
            self._raw = False
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, self._modes)


def _lead(
    terminal: int, command: Sequence[str], environment: Mapping[str, str], mask: set[int]
) -> NoReturn:
    """Be the new session's leader, since Ctrl-Z does not stop a command that leads its own."""
    status = 126
    try:
        os.login_tty(terminal)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        if (child := os.fork()) == 0:
            status = _become(command, environment, mask)
        else:
            with relay.handling([*relay.passed_on(), signal.SIGTSTP], lambda n: _send(child, n)):
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                while os.WIFSTOPPED(result := os.waitpid(child, os.WUNTRACED)[1]):
                    os.kill(os.getpid(), signal.SIGSTOP)
                    os.killpg(child, signal.SIGCONT)
                status = relay.as_shell_status(os.waitstatus_to_exitcode(result))
                os.tcsetpgrp(0, os.getpgrp())  # or our end would hang up on what it left running
                os._exit(status)
    finally:
        os._exit(status)


def _send(child: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(child, number)


def _become(command: Sequence[str], environment: Mapping[str, str], mask: set[int]) -> int:
    os.setpgid(0, 0)
    os.tcsetpgrp(0, os.getpid())
    for number in (*relay.passed_on(), signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        status, message = relay.cannot_run(command[0], error)
        os.write(2, message)
        return status


def run_piped(
    command: Sequence[str], environment: Mapping[str, str], seen: Callable[[bytes], None]
) -> int:
    """The command's input and its process group stay ours."""
    # Two pipes would lose the order of the streams, which matters only where they meet.
    pipes = {target: os.pipe() for target in ((1,) if os.path.sameopenfile(1, 2) else (1, 2))}
    targets = {reading: target for target, (reading, _) in pipes.items()}
    out, err = pipes[1][1], pipes[max(pipes)][1]
    with relay.signal_pipe([*relay.passed_on(), signal.SIGCHLD]) as signals:
        try:
            child = subprocess.Popen(
                command, env=environment, stdout=out, stderr=err, close_fds=False
            )
        except OSError as error:
            status, message = relay.cannot_run(command[0], error)
            os.write(err, message)
            child = None
        for descriptor in {out, err}:
            os.close(descriptor)
        while child and child.poll() is None:
            for ready in select.select([signals, *targets], [], [])[0]:
                if ready == signals:
                    _pass_on(os.read(signals, 64), child)
                else:
                    _copy(ready, targets, seen)
        _drain(targets, seen)
    return relay.as_shell_status(child.returncode) if child else status


def _copy(pipe: int, targets: dict[int, int], seen: Callable[[bytes], None]) -> int:
    data = os.read(pipe, relay.CHUNK)
    if not (data and relay.write_all(targets[pipe], data)):
        os.close(pipe)  # so the command learns that its reader has gone
        del targets[pipe]
    seen(data)
    return len(data)


def _drain(targets: dict[int, int], seen: Callable[[bytes], None]) -> None:
    for pipe in list(targets):
        left = _MOST_BUFFERED
        while pipe in targets and left > 0 and select.select([pipe], [], [], 0)[0]:
            left -= _copy(pipe, targets, seen)
    for pipe, target in targets.items():
        # The command left a process behind, which should neither hold us up nor lose its output.
        with suppress(OSError):
            subprocess.Popen(["cat"], stdin=pipe, stdout=target, stderr=subprocess.DEVNULL)
        os.close(pipe)


def _pass_on(numbers: bytes, child: subprocess.Popen[bytes]) -> None:
    for number in numbers:
        from_keyboard = number in (signal.SIGINT, signal.SIGQUIT) and _keyboard_reaches_us()
        if number != signal.SIGCHLD and not from_keyboard:
            child.send_signal(number)


def _keyboard_reaches_us() -> bool:
    """Then Ctrl-C has reached the command too, and a second one often means "at once"."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return relay.in_foreground(terminal.fileno())
    except OSError:
        return False
