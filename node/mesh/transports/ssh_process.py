"""One run of the user's own `ssh`, with `memspace node stdio` at its far end."""

import atexit
import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from memspace.node.mesh.devices.logins import Failure
from memspace.node.mesh.transports import ssh_failures
from memspace.node.mesh.transports.pipes import READ_SIZE, shut, splice
from memspace.node.mesh.wire import greeting
from memspace.node.mesh.wire.greeting import Greeting
from memspace.node.system.address import SshAddress

_SETTINGS_SECONDS = 2.0
_END_SECONDS = 0.5
_KEPT_LINES, _LONGEST_LINE = 300, 1000

_OPTIONS = (
    *("-T", "-x", "-oClearAllForwardings=yes", "-oForwardAgent=no"),
    *("-oRemoteCommand=none", "-oPermitLocalCommand=no"),
    "-oControlMaster=no",  # a master would outlive us, and give the user's sessions our settings
    *("-oConnectTimeout=20", "-oServerAliveInterval=15", "-oServerAliveCountMax=3"),
)
_UNATTENDED = ("-oBatchMode=yes", "-oLogLevel=DEBUG1")
"""The log tells a host that is silent from a key that waits for a touch."""
_REMOTE = (
    'run() {{ p=$(command -v "$1") && echo "{mark}$p" && exec "$p" node stdio{flags}; }}; '
    '{known}run memspace; run "$HOME/.local/bin/memspace"; '
    'run "$("$SHELL" -lc "command -v memspace" </dev/null 2>/dev/null | tail -n 1)"; exit {status}'
)
"""It stands in single quotes, and holds nothing that fish or csh would read inside them."""


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def shared_login(address: SshAddress) -> str | None:
    """The socket of the user's master connection, if it is one that stays in the background.

    Any other master is a session of theirs, whose logout would wait for us.
    """
    command = ["ssh", "-G", *_destination(address)]
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command,
            input=b"",
            capture_output=True,
            timeout=_SETTINGS_SECONDS,
            start_new_session=True,
        )
        settings = dict(line.partition(" ")[::2] for line in os.fsdecode(done.stdout).splitlines())
        if settings.get("controlpersist", "no") != "no":
            return settings.get("controlpath")
    return None


class SshProcess:
    def __init__(
        self,
        address: SshAddress,
        master: str | None,
        program: str | None = None,
        *,
        only_shared: bool = False,
        flags: Sequence[str] = (),
        tell: Callable[[str], None] | None = None,
    ) -> None:
        """With `tell`, a person is at the terminal: ssh may prompt, and what it prints is told.

        With `only_shared`, it uses the master or fails, and so the host sees no login.
        """
        self.program = program
        self._address, self._tell = address, tell
        self._early, self._is_closed = b"", False
        self._log: deque[str] = deque(maxlen=_KEPT_LINES)
        script = _REMOTE.format(
            mark=greeting.PROGRAM_MARK,
            flags="".join(f" {flag}" for flag in flags),
            known=f'run "{program}"; ' if program else "",
            status=ssh_failures.NOT_FOUND,
        )
        command = [
            *("ssh", *_OPTIONS, *(["-oLogLevel=INFO"] if tell else _UNATTENDED)),
            *("-S", master.replace("%", "%%") if master else "none"),
            *(["-oProxyCommand=false"] if only_shared else []),
            *(*_destination(address), f"exec sh -c '{script}'"),
        ]
        self._socket, theirs = socket.socketpair()
        # A jump host's ssh does not inherit BatchMode, so it is left no terminal and no dialog.
        unattended = {} if tell else {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false"}
        try:
            with theirs:
                self._process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    cwd=os.sep,
                    env=os.environ | unattended,
                    start_new_session=not tell,
                )
        except OSError as error:
            self._socket.close()
            reason = f"ssh cannot be run ({error.strerror}): install OpenSSH's client"
            raise Failed(Failure("down", reason)) from None
        self._guard = None if tell else _guard(self._process.pid)
        atexit.register(self.close)
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def greeting(self, deadline: float, near: socket.socket | None = None) -> Greeting | None:
        """Raises Failed. None if the connection is no longer wanted, as when `near` has closed."""
        received, sockets = b"", [self._socket, *([near] if near else [])]
        with selectors.DefaultSelector() as selector, suppress(ConnectionError):
            for each in sockets:
                selector.register(each, selectors.EVENT_READ)
            while (found := greeting.find_greeting(received)) is None:
                if not (ready := selector.select(deadline - time.monotonic())):
                    raise Failed(ssh_failures.stalled(self._address, self._logged()))
                if near and ready[0][0].fileobj is near:
                    # It is held back, since a start-up file might read standard input.
                    self._early += (piece := near.recv(READ_SIZE))
                    if not piece:
                        return None
                    continue
                received += (piece := self._socket.recv(READ_SIZE))
                if not piece:
                    break
                if len(received) > greeting.MOST_BEFORE:
                    reason = f"the shell on {self._address.host} prints without end at login"
                    raise Failed(Failure("broken", reason))
            else:
                self.program = greeting.find_program(received)
                return found
        if self._is_closed:
            return None
        self._reader.join(_END_SECONDS)
        self.close()
        raise Failed(ssh_failures.ended(self._address, self._process.wait(), self._logged()))

    def carry(self, near: socket.socket) -> None:
        """After the greeting, and until either end closes."""
        far = self._socket
        far.sendall(self._early)
        splice(near, partial(far.recv, READ_SIZE), far.sendall, partial(shut, far))

    def close(self) -> None:
        """Its proxy ends with it."""
        self._is_closed = True
        shut(self._socket)
        if self._guard:
            with self._guard:
                self._guard.kill()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is None:
                with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                    (os.kill if self._tell else os.killpg)(self._process.pid, number)
                    self._process.wait(_END_SECONDS)
        self._socket.close()
        atexit.unregister(self.close)

    def _logged(self) -> str:
        return "".join(list(self._log))

    def _read_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as log:
            while line := log.readline(_LONGEST_LINE).decode(errors="replace"):
                self._log.append(line)
                if self._tell:
                    self._tell(line.rstrip())
        self._process.wait()


def _guard(group: int) -> "subprocess.Popen[bytes]":
    """It ends the group if this process dies first. While it logs in, ssh would not notice."""
    return subprocess.Popen(
        ["/bin/sh", "-c", f"read _; kill -s TERM -- -{group}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=os.sep,
        start_new_session=True,
    )


def _destination(address: SshAddress) -> list[str]:
    user = ["-l", address.user] if address.user else []
    return [*user, *(["-p", str(address.port)] if address.port else []), "--", address.host]
