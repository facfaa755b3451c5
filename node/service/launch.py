"""How a node is launched: its command and variables, and what systemd and launchd need of them."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memspace.node.system.address import ALL_INTERFACES, DEFAULT_PORT, Address
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

NO_DISCOVERY, FOREGROUND = "--no-discovery", "--foreground"
HOME_VARIABLE = "MEMSPACE_HOME"

_MODULE = "memspace.node.service"
_OWN_PLACES = ("${XDG_DATA_HOME}", "${XDG_CONFIG_HOME}")
_VARIABLE = re.compile(r"(?<=\$\{)\w+")


class Launch(NamedTuple):
    """What a service manager is told to run."""

    command: list[str]
    variables: dict[str, str]

    @property
    def listen(self) -> Address:
        return listen_address(self.command[self.command.index(_MODULE) + 1])

    @property
    def discovery(self) -> bool:
        return NO_DISCOVERY not in self.command


def listen_address(listen: Address | str | None) -> Address:
    if isinstance(listen, str):
        return Address.parse(listen, listening=True)
    return listen or Address(ALL_INTERFACES, DEFAULT_PORT)


def node_command(listen: Address, discovery: bool) -> list[str]:
    """With -P, a folder called `memspace` in the working directory is not mistaken for us."""
    command = [sys.executable, "-P", "-m", _MODULE, str(listen)]
    return command if discovery else [*command, NO_DISCOVERY]


def node_variables(home: Home) -> dict[str, str]:
    """Those that say where history and our own files are. No other is copied: it may be secret."""
    from memspace.node.sources.catalog import all_sources

    variables = {}
    for place in (*_OWN_PLACES, *(place for entry in all_sources() for place in entry.places)):
        for match in _VARIABLE.finditer(place):
            if match[0] != HOME_VARIABLE and (value := os.environ.get(match[0])):
                begins_path = place.startswith(f"${{{match[0]}")
                absolute = os.path.abspath(os.path.expanduser(value))  # the node's folder differs
                variables[match[0]] = absolute if begins_path else value
    if home.config.parent == home.path:  # else naming the folder would move config.toml into it
        variables[HOME_VARIABLE] = str(home.path)
    return variables


Command = list[str]

PLATFORM = sys.platform
_PATIENCE_SECONDS = 45
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


class ManagerFailed(MemspaceError):
    """A service manager that is missing, out of reach or unwilling."""


class Manager(ABC):
    name: str
    path: Path
    register: list[Command]
    """These make the file count, from now on and at each login."""
    unregister: list[Command]
    """These also end the node. They fail, harmlessly, when nothing is registered."""
    start: Command
    is_registered: Command

    @abstractmethod
    def write(self, launch: Launch) -> str: ...

    @abstractmethod
    def read(self, text: str) -> Launch: ...

    def advice(self) -> list[str]:
        """What else must be so for the node to keep running."""
        return []

    def installed(self) -> Launch | None:
        """None when there is no file, or one that we did not write."""
        with suppress(OSError, ValueError):
            launch = self.read(self.path.read_text(encoding="utf-8"))
            return launch if _MODULE in launch.command[:-1] else None
        return None


class Systemd(Manager):
    name = "systemd"

    def __init__(self, suffix: str) -> None:
        unit, control = f"memspace{suffix}.service", ["systemctl", "--user"]
        self.path = Path.home() / ".config" / "systemd" / "user" / unit
        # Enabled by its path, it is found even if the manager's XDG_CONFIG_HOME is elsewhere.
        self.register = [[*control, "daemon-reload"], [*control, "enable", str(self.path)]]
        self.unregister = [[*control, "disable", "--now", unit]]
        self.start = [*control, "start", unit]
        self.is_registered = [*control, "is-enabled", unit]

    def write(self, launch: Launch) -> str:
        settings = (_quote(f"{name}={value}") for name, value in launch.variables.items())
        lines = [
            "# Written by `memspace node install`, which replaces it. Keep changes in a drop-in.",
            "[Unit]",
            "Description=memspace node",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(map(_quote, launch.command))}",
            *(f"Environment={setting}" for setting in settings),
            "Restart=on-failure",
            "RestartSec=5",
            "KillMode=mixed",
            "TimeoutStopSec=15",
            "NoNewPrivileges=yes",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def read(self, text: str) -> Launch:
        def words(key: str) -> list[str]:
            values = " ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE))
            return [json.loads(word).replace("%%", "%") for word in _QUOTED.findall(values)]

        return Launch(words("ExecStart"), dict(word.split("=", 1) for word in words("Environment")))

    def advice(self) -> list[str]:
        question = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
        with suppress(ManagerFailed):
            if ask(question) == "Linger=yes":
                return []
        return [
            "The node will stop when you log out, also from ssh. To keep it running, run "
            "`loginctl enable-linger`, or if that is refused, `sudo loginctl enable-linger $USER`."
        ]


class Launchd(Manager):
    name = "launchd"

    def __init__(self, suffix: str) -> None:
        self._label = f"memspace.node{suffix}"
        domain = f"gui/{os.getuid()}"
        service = f"{domain}/{self._label}"
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"
        self.register = [
            ["launchctl", "enable", service],
            ["launchctl", "bootstrap", domain, str(self.path)],
        ]
        self.unregister = [["launchctl", "bootout", service]]
        self.start = ["launchctl", "kickstart", service]
        self.is_registered = ["launchctl", "print", service]

    def write(self, launch: Launch) -> str:
        import plistlib

        agent = {
            "Label": self._label,
            "ProgramArguments": launch.command,
            "EnvironmentVariables": launch.variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},  # so that `node stop` holds
            "ProcessType": "Interactive",  # or macOS throttles it while a peer waits
            "ExitTimeOut": 15,
        }
        return plistlib.dumps(agent).decode()

    def read(self, text: str) -> Launch:
        import plistlib
        from xml.parsers.expat import ExpatError

        try:
            agent = plistlib.loads(text.encode())
            return Launch(agent["ProgramArguments"], agent.get("EnvironmentVariables", {}))
        except (ExpatError, KeyError, TypeError):
            raise ValueError("not an agent") from None


def manager_for(home: Home) -> Manager | None:
    """Every home has a service of its own. The usual home's has the plain name."""
    import platformdirs

    path = home.path.resolve()
    usual = path == platformdirs.user_data_path("memspace", appauthor=False).resolve()
    suffix = "" if usual else f"-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    if PLATFORM == "darwin":
        return Launchd(suffix)
    return Systemd(suffix) if PLATFORM == "linux" else None


def ask(command: Command) -> str:
    """What a manager's tool printed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except FileNotFoundError:
        raise ManagerFailed(f"This machine has no {command[0]}.") from None
    except subprocess.TimeoutExpired:
        raise ManagerFailed(f"`{shlex.join(command)}` gave no answer.") from None
    if done.returncode:
        said = " ".join(done.stderr.split()).rstrip(".") or f"exit status {done.returncode}"
        raise ManagerFailed(f"`{shlex.join(command)}` failed: {said}.")
    return done.stdout.strip()


def _quote(word: str) -> str:
    """systemd reads JSON's escapes, and gives `%` a meaning of its own."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
