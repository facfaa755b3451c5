"""What can be installed in a host: the MCP server, the session-start hook and the skill.

Each part turns a file's bytes into those with it and those without it. None is no file.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from memspace.client.hosts.catalog import Hook, Host
from memspace.client.hosts.files import Unusable
from memspace.client.hosts.jsonc import Keys
from memspace.client.hosts.settings import Settings
from memspace.node.service.launch import HOME_VARIABLE

NAME = "memspace"
Kind = Literal["server", "hook", "skill"]

_CALLS_OUR_HOOK = re.compile(r"""\bmemspace(?:\.exe|\.client)?["']? hook --recall\b""")
# One word with nothing for a shell to expand, as `shlex.join` or `windows_line` quotes it.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`]*")+"""
_HOOK_AS_WRITTEN = re.compile(
    rf"""(?:& )?(?=["']?(?:\w:)?/)(?P<program>{_WORD})(?P<module> -P -m memspace\.client)?"""
    rf" hook --recall --for \w+(?: --home {_WORD})?"
)
_OUR_SKILL = b"<!-- memspace updates and removes this file"


def own_command() -> list[str]:
    """It does not depend on PATH, which an editor started from the desktop does not share."""
    folder = os.path.dirname(sys.executable)
    script = shutil.which(os.path.join(folder, f"{NAME}.exe" if os.name == "nt" else NAME))
    return [script] if script else [sys.executable, "-P", "-m", "memspace.client"]


@dataclass
class _Part:
    kind: ClassVar[Kind]
    host: Host
    path: Path
    variables: Mapping[str, str]


class ServerEntry(_Part):
    kind = "server"

    def describe(self) -> str:
        words = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*words, shlex.join(self._command())])

    def is_in(self, data: bytes | None) -> bool:
        return Settings(self.path, data).get(self.host.server.section, NAME, "command") is not None

    def added_to(self, data: bytes | None) -> bytes | None:
        """An entry that is there keeps whatever else the user gave it."""
        settings, shape = Settings(self.path, data), self.host.server
        keys = shape.section, NAME
        words = self._command()
        launch = {"command": words} if shape.one_list else {"command": words[0], "args": words[1:]}
        if settings.get(*keys) is None:
            variables = {shape.variables: dict(self.variables)} if self.variables else {}
            settings.put(keys, {**shape.defaults, **launch, **variables})
            return settings.data()
        if settings.get(*keys, "command") is None:
            raise Unusable(self.path, f"it has a server called {NAME} that runs no command")
        for key, value in launch.items():
            settings.put((*keys, key), value)
        for name, value in self.variables.items():
            settings.put((*keys, shape.variables, name), value)
        if HOME_VARIABLE not in self.variables:
            settings.drop((*keys, shape.variables, HOME_VARIABLE))
        return settings.data()

    def taken_from(self, data: bytes | None) -> bytes | None:
        settings = Settings(self.path, data)
        if self.is_in(data):
            settings.drop((self.host.server.section, NAME))
        return settings.data()

    def _command(self) -> list[str]:
        return [*own_command(), "mcp", "serve", *self.host.server.flags]


class HookEntry(_Part):
    kind = "hook"

    @property
    def shape(self) -> Hook:
        assert self.host.hook
        return self.host.hook

    def describe(self) -> str:
        host, home = self.shape.speaks_as or self.host.name, self.variables.get(HOME_VARIABLE)
        words = [*own_command(), "hook", "--recall", "--for", host]
        words += ["--home", home] if home else []
        return windows_line(words, self.shape.powershell) if os.name == "nt" else shlex.join(words)

    def is_in(self, data: bytes | None) -> bool:
        return any(self._callers(Settings(self.path, data)))

    def is_edited(self, data: bytes | None) -> bool:
        """A command of the user's own calls our hook. It is neither updated nor removed."""
        return not all(map(_is_as_written, self._callers(Settings(self.path, data)).values()))

    def added_to(self, data: bytes | None) -> bytes | None:
        settings, shape = Settings(self.path, data), self.shape
        if callers := self._callers(settings):
            if ours := [keys for keys, line in callers.items() if _is_as_written(line)]:
                settings.put((*ours[0], shape.command), self.describe())
            return settings.data()
        entry: object = {**shape.defaults, shape.command: self.describe()}
        if shape.grouped:
            entry = {"hooks": [entry]}
        elif settings.get("version") is None:
            settings.put(("version",), 1)
        settings.put(("hooks", shape.event, len(settings.get("hooks", shape.event) or ())), entry)
        return settings.data()

    def taken_from(self, data: bytes | None) -> bytes | None:
        settings = Settings(self.path, data)
        ours = [keys for keys, line in self._callers(settings).items() if _is_as_written(line)]
        for keys in reversed(ours):
            alone = self.shape.grouped and len(settings.get(*keys[:-1])) == 1
            settings.drop(keys[:-2] if alone else keys)
            if settings.get() == {"version": 1}:
                settings.drop(("version",))
        return settings.data()

    def _callers(self, settings: Settings) -> dict[Keys, str]:
        """The commands that call our hook, by their places."""
        places = _items(settings, ("hooks", self.shape.event))
        if self.shape.grouped:
            places = [keys for group in places for keys in _items(settings, (*group, "hooks"))]
        lines = {keys: str(settings.get(*keys, self.shape.command)) for keys in places}
        return {keys: line for keys, line in lines.items() if _CALLS_OUR_HOOK.search(line)}


class Skill(_Part):
    kind = "skill"

    def describe(self) -> str:
        return ""

    def is_in(self, data: bytes | None) -> bool:
        return data is not None

    def added_to(self, data: bytes | None) -> bytes | None:
        if data is None or _OUR_SKILL in data:
            return Path(__file__).with_name("SKILL.md").read_bytes()
        return data

    def taken_from(self, data: bytes | None) -> bytes | None:
        return None if data and _OUR_SKILL in data else data


Part = ServerEntry | HookEntry | Skill
PARTS: dict[Kind, type[Part]] = {"server": ServerEntry, "hook": HookEntry, "skill": Skill}


def windows_line(words: list[str], powershell: bool) -> str:
    """Git Bash, cmd and PowerShell all take forward slashes."""

    def quoted(word: str) -> str:
        if re.fullmatch(r"[\w:/.-]+", word):
            return word
        return "'{}'".format(word.replace("'", "''")) if powershell else f'"{word}"'

    return "& " * powershell + " ".join(quoted(word.replace("\\", "/")) for word in words)


def _is_as_written(line: str) -> bool:
    """By `HookEntry.describe`, wherever memspace and its home were at the time."""
    if not (found := _HOOK_AS_WRITTEN.fullmatch(line)):
        return False
    program = found["program"].rstrip("\"'").removesuffix(".exe")
    return bool(found["module"]) or program.endswith(f"/{NAME}")


def _items(settings: Settings, keys: Keys) -> list[Keys]:
    settings.get(*keys, 0)  # refuses what is not a list
    return [(*keys, index) for index in range(len(settings.get(*keys) or ()))]
