"""A real sshd for one machine, with keys and settings of its own, and an `ssh` that knows them.

sshd = network.enter_context(Sshd.of(server))  # on loopback, or on the machine's host
sshd.admit(laptop)
laptop.run("pair", "ssh://server", "--mine")

ssh finds its settings by the password file, not by HOME, so a script on PATH passes them.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.nodes import COMMAND, eventually

_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
_TOOLS = {name: shutil.which(name, path=_PATH) for name in ("ssh", "sshd", "ssh-keygen")}
_OWN_RUN_FOLDER = 'mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"'


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def new_key(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([_TOOLS["ssh-keygen"], "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Sshd(ExitStack):
    def __init__(self, folder, name, environment, host=None, program=None):
        super().__init__()
        if missing := [name for name, path in _TOOLS.items() if path is None]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing} not installed")
        self.folder, self._name, self._prefix = folder, name, host.prefix if host else ()
        self.host = host.address if host else "127.0.0.1"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.public_key = new_key(self.folder / "key")
        self.authorized, self.log = self.folder / "authorized", self.folder / "log"
        self.program = program or folder / "bin/memspace"
        script(self.program, f'exec {shlex.join([COMMAND[0], "-P", *COMMAND[1:]])} "$@"')
        variables = environment | {"PATH": f"{folder}/bin:/usr/bin:/bin"}
        settings = {
            "ListenAddress": f"{self.host}:{self.port}",
            "HostKey": self.folder / "key",
            "AuthorizedKeysFile": self.authorized,
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in variables.items()),
            "PidFile": "none",
            "LogLevel": "VERBOSE",
            **dict.fromkeys(("StrictModes", "UsePAM", "PermitUserRC", "AllowTcpForwarding"), "no"),
            **dict.fromkeys(("PasswordAuthentication", "KbdInteractiveAuthentication"), "no"),
        }
        (self.folder / "config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
        self.start()

    @classmethod
    def of(cls, machine):
        """With memspace where pipx puts it, which is not on the PATH of a command over ssh."""
        folder, program = machine.folder.with_name("sshd"), machine.folder / ".local/bin/memspace"
        return cls(folder, machine.name, machine.environment, machine.host, program)

    def start(self):
        command = [_TOOLS["sshd"], "-D", "-f", self.folder / "config", "-E", self.log]
        if os.getuid() == 0 and not os.path.isdir("/run/sshd"):
            command = ["unshare", "--mount", "sh", "-c", _OWN_RUN_FOLDER, "sh", *command]
        elif os.getuid() and self._prefix:  # root in name only, it could not drop privileges
            ids = f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"
            command = ["unshare", "--user", *ids, *command]
        self.log.touch()
        started = self._count("Server listening")
        process = self.enter_context(subprocess.Popen([*self._prefix, *command]))
        self.callback(process.terminate)
        eventually(lambda: self._count("Server listening") > started or process.poll() is not None)
        assert process.poll() is None, self.log.read_text()

    def admit(self, client, *settings):
        """Its `ssh` then knows this machine by name."""
        self.let_in(client.folder, client.programs, *settings)

    def let_in(self, home, programs, *settings):
        folder = home / ".ssh"
        with self.authorized.open("a") as authorized:
            authorized.write(new_key(folder / "key"))
        (folder / "known_hosts").write_text(f"[{self.host}]:{self.port} {self.public_key}")
        lines = [
            *settings,
            *(f"UserKnownHostsFile {folder}/known_hosts", "GlobalKnownHostsFile none"),
            *(f"IdentityFile {folder}/key", "IdentitiesOnly yes", f"User {getpass.getuser()}"),
            *(f"Host {self._name}", f"HostName {self.host}", f"Port {self.port}"),
        ]
        (folder / "config").write_text("\n".join(lines) + "\n")
        script(programs / "ssh", f'exec {_TOOLS["ssh"]} -F {folder}/config "$@"')

    @property
    def connections(self):
        return self._count("Connection from")

    def _count(self, words):
        return self.log.read_text().count(words)


def processes_of(machine, word):
    """Those with the machine's HOME whose command line holds the word."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_its = f"HOME={machine.folder}\0".encode() in (process / "environ").read_bytes()
            if is_its and word.encode() in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found
