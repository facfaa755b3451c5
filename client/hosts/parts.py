"""What can be installed in a host: the MCP server, leave to read, the hooks and the skill.

Each part turns a file's bytes into those with it and those without it. None is no file.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from memspace.client.hosts.catalog import READING_TOOLS, Hook, Host
from memspace.client.hosts.files import Unusable
from memspace.client.hosts.jsonc import Keys
from memspace.client.hosts.settings import Settings
from memspace.node.service.launch import HOME_VARIABLE

NAME = "memspace"
Kind = Literal["server", "permission", "hook", "skill"]

_CALLS_OUR_HOOK = re.compile(r"""\bmemspace(?:\.exe|\.client)?["']? hook --(?:recall|push)\b""")
# One word with nothing for a shell to expand, as `shlex.join` or `windows_line` quotes it.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`]*")+"""
_HOOK_AS_WRITTEN = re.compile(
    rf"""(?:& )?(?=["']?(?:\w:)?/)(?P<program>{_WORD})(?P<module> -P -m memspace\.client)?"""
    rf" hook --(?:recall|push) --for \w+(?: --home {_WORD})?(?: --event \w+)?"
)
_OUR_FILE = "memspace updates and removes this file"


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

    def describe(self) -> str:
        return ""

    def runs_ours(self, data: bytes | None) -> bool:
        """Whether each command in it is this memspace's, with this home."""
        return True

    def unmarked(self, data: bytes | None) -> list[str]:
        """What adding would put there that looks just like the user's own.

        A plan notes it, and hands it to `taken_from` as `added`.
        """
        return []

    def _hook(self, flag: str) -> list[str]:
        host, home = self.host.hook.speaks_as or self.host.name, self.variables.get(HOME_VARIABLE)
        return [*own_command(), "hook", flag, "--for", host, *(["--home", home] if home else [])]


class ServerEntry(_Part):
    kind = "server"

    def describe(self) -> str:
        words = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*words, shlex.join(self._command())])

    def is_in(self, data: bytes | None) -> bool:
        return Settings(self.path, data).get(self.host.server.section, NAME, "command") is not None

    def runs_ours(self, data: bytes | None) -> bool:
        return self._with_command(data) == data

    def added_to(self, data: bytes | None) -> bytes | None:
        """An entry that is there keeps whatever else the user gave it."""
        settings, shape = Settings(self.path, self._with_command(data)), self.host.server
        for key, value in shape.eager.items():
            if settings.get(shape.section, NAME, key) is None:
                settings.put((shape.section, NAME, key), value)
        for key in self.unmarked(data):
            settings.put((key,), shape.patience[key])
        return settings.data()

    def unmarked(self, data: bytes | None) -> list[str]:
        patience = self.host.server.patience
        return [key for key in patience if Settings(self.path, data).get(key) is None]

    def _with_command(self, data: bytes | None) -> bytes | None:
        settings, shape = Settings(self.path, data), self.host.server
        keys = shape.section, NAME
        words = self._command()
        launch = {"command": words} if shape.one_list else {"command": words[0], "args": words[1:]}
        if settings.get(*keys) is None:
            variables = {shape.variables: dict(self.variables)} if self.variables else {}
            settings.put(keys, {**shape.defaults, **launch, **shape.eager, **variables})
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

    def taken_from(self, data: bytes | None, added: Collection[str] = ()) -> bytes | None:
        settings = Settings(self.path, data)
        if self.is_in(data):
            settings.drop((self.host.server.section, NAME))
        for key, value in self.host.server.patience.items():
            if key in added and settings.get(key) == value:
                settings.drop((key,))
        return settings.data()

    def _command(self) -> list[str]:
        return [*own_command(), "mcp", "serve", *self.host.server.flags]


class AllowRules(_Part):
    """One rule for each reading tool."""

    kind = "permission"

    def unmarked(self, data: bytes | None) -> list[str]:
        there = self._rules(Settings(self.path, data)).values()
        return [rule for tool in READING_TOOLS if (rule := f"mcp__{NAME}__{tool}") not in there]

    def is_in(self, data: bytes | None) -> bool:
        return len(self.unmarked(data)) < len(READING_TOOLS)

    def added_to(self, data: bytes | None) -> bytes | None:
        settings = Settings(self.path, data)
        for rule in self.unmarked(data):
            settings.put(("permissions", "allow", len(self._rules(settings))), rule)
        return settings.data()

    def taken_from(self, data: bytes | None, added: Collection[str] = ()) -> bytes | None:
        settings = Settings(self.path, data)
        for keys, rule in reversed(self._rules(settings).items()):
            if rule in added:
                settings.drop(keys)
        return settings.data()

    def _rules(self, settings: Settings) -> dict[Keys, str]:
        places = _items(settings, ("permissions", "allow"))
        return {keys: str(settings.get(*keys)) for keys in places}


class HookEntry(_Part):
    kind = "hook"

    @property
    def shape(self) -> Hook:
        return self.host.hook

    def describe(self) -> str:
        return self._line(self.shape.event)

    def is_in(self, data: bytes | None) -> bool:
        return any(self._all_callers(Settings(self.path, data)))

    def is_edited(self, data: bytes | None) -> bool:
        """A command of the user's own calls our hook. It is neither updated nor removed."""
        return not all(map(_is_as_written, self._all_callers(Settings(self.path, data)).values()))

    def runs_ours(self, data: bytes | None) -> bool:
        callers = self._all_callers(Settings(self.path, data)).items()
        return all(ran == self._line(str(keys[1])) for keys, ran in callers if _is_as_written(ran))

    def added_to(self, data: bytes | None) -> bytes | None:
        settings, shape = Settings(self.path, data), self.shape
        for event in self._events():
            if not (callers := self._callers(settings, event)):
                if not shape.grouped and settings.get("version") is None:
                    settings.put(("version",), 1)
                end = len(settings.get("hooks", event) or ())
                settings.put(("hooks", event, end), self._entry(event))
            elif ours := [keys for keys, line in callers.items() if _is_as_written(line)]:
                settings.put((*ours[0], shape.command), self._line(event))
        return settings.data()

    def taken_from(self, data: bytes | None, added: Collection[str] = ()) -> bytes | None:
        settings = Settings(self.path, data)
        ours = [keys for keys, line in self._all_callers(settings).items() if _is_as_written(line)]
        for keys in reversed(ours):
            alone = self.shape.grouped and len(settings.get(*keys[:-1])) == 1
            settings.drop(keys[:-2] if alone else keys)
            if settings.get() == {"version": 1}:
                settings.drop(("version",))
        return settings.data()

    def _events(self) -> list[str]:
        return [self.shape.event, *self.shape.pushes]

    def _line(self, event: str) -> str:
        words = self._hook("--recall")
        if event in self.shape.pushes:
            words = self._hook("--push") + ["--event", event] * (not self.shape.grouped)
        return windows_line(words, self.shape.powershell) if os.name == "nt" else shlex.join(words)

    def _entry(self, event: str) -> dict[str, object]:
        shape = self.shape
        entry = {**shape.defaults, shape.command: self._line(event)}
        entry |= shape.timeout if event in shape.pushes else {}
        matcher = {"matcher": shape.pushes[event]} if shape.pushes.get(event) else {}
        return {**matcher, "hooks": [entry]} if shape.grouped else {**entry, **matcher}

    def _all_callers(self, settings: Settings) -> dict[Keys, str]:
        each = (self._callers(settings, event) for event in self._events())
        return {keys: line for callers in each for keys, line in callers.items()}

    def _callers(self, settings: Settings, event: str) -> dict[Keys, str]:
        """The commands that call our hook, by their places."""
        places = _items(settings, ("hooks", event))
        if self.shape.grouped:
            places = [keys for group in places for keys in _items(settings, (*group, "hooks"))]
        lines = {keys: str(settings.get(*keys, self.shape.command)) for keys in places}
        return {keys: line for keys, line in lines.items() if calls_our_hook(line)}


class OwnFile(_Part):
    """A whole file. It is the user's once they delete the line that says that it is ours."""

    def text(self) -> bytes:
        raise NotImplementedError

    def is_in(self, data: bytes | None) -> bool:
        return data is not None

    def added_to(self, data: bytes | None) -> bytes | None:
        return self.text() if self.taken_from(data) is None else data

    def taken_from(self, data: bytes | None, added: Collection[str] = ()) -> bytes | None:
        return None if data and _OUR_FILE.encode() in data else data


class Skill(OwnFile):
    kind = "skill"

    def text(self) -> bytes:
        return Path(__file__).with_name("SKILL.md").read_bytes()


class Policy(OwnFile):
    """Gemini's `"trust": true` would allow the writing tools too."""

    kind = "permission"

    def text(self) -> bytes:
        rules = (
            f'[[rule]]\nmcpName = "{NAME}"\ntoolName = "{tool}"\ndecision = "allow"\npriority = 1\n'
            for tool in READING_TOOLS
        )
        heading = f"# {_OUR_FILE}. Delete this line to keep your own edits.\n"
        return "\n".join([heading, *rules]).encode()


class Plugin(OwnFile):
    kind = "hook"

    def describe(self) -> str:
        return shlex.join(self._hook("--recall"))

    def runs_ours(self, data: bytes | None) -> bool:
        return self._commands() in (data or b"")

    def text(self) -> bytes:
        template = Path(__file__).with_name("opencode.js").read_bytes()
        return template.replace(b"COMMANDS = {}", self._commands())

    def _commands(self) -> bytes:
        commands = {name: self._hook(f"--{name}") for name in ("recall", "push")}
        return f"COMMANDS = {json.dumps(commands)}".encode()


Part = ServerEntry | AllowRules | HookEntry | OwnFile


def part_at(kind: Kind, host: Host, path: Path, variables: Mapping[str, str]) -> Part:
    parts: dict[Kind, type[Part]] = {
        "server": ServerEntry,
        "permission": Policy if path.suffix == ".toml" else AllowRules,
        "hook": Plugin if path.suffix == ".js" else HookEntry,
        "skill": Skill,
    }
    return parts[kind](host, path, variables)


def calls_our_hook(line: str) -> bool:
    return bool(_CALLS_OUR_HOOK.search(line))


def windows_line(words: list[str], powershell: bool) -> str:
    """Git Bash, cmd and PowerShell all take forward slashes."""

    def quoted(word: str) -> str:
        if re.fullmatch(r"[\w:/.-]+", word):
            return word
        return "'{}'".format(word.replace("'", "''")) if powershell else f'"{word}"'

    return "& " * powershell + " ".join(quoted(word.replace("\\", "/")) for word in words)


def _is_as_written(line: str) -> bool:
    """By `HookEntry`, wherever memspace and its home were at the time."""
    if not (found := _HOOK_AS_WRITTEN.fullmatch(line)):
        return False
    program = found["program"].rstrip("\"'").removesuffix(".exe")
    return bool(found["module"]) or program.endswith(f"/{NAME}")


def _items(settings: Settings, keys: Keys) -> list[Keys]:
    settings.get(*keys, 0)  # refuses what is not a list
    return [(*keys, index) for index in range(len(settings.get(*keys) or ()))]
