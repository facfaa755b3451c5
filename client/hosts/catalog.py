"""Every coding agent that memspace can be installed in: its files, and the shapes it expects."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.catalog import expand_place
from memspace.origin.errors import BadInput


class Server(NamedTuple):
    """Where and how a host lists its MCP servers."""

    files: Sequence[str]
    """The first that exists is edited, else the first is made."""
    section: str = "mcpServers"
    defaults: Mapping[str, object] = {}
    variables: str = "env"
    one_list: bool = False
    """Whether `command` holds the arguments too."""
    flags: Sequence[str] = ()
    """For `memspace mcp serve`."""


class Hook(NamedTuple):
    """Where and how a host lists its session-start hooks."""

    file: str
    event: str = "SessionStart"
    grouped: bool = True
    """Whether each command stands in a group's `hooks` list. If not, the file has a `version`."""
    command: str = "command"
    defaults: Mapping[str, object] = {"type": "command"}
    powershell: bool = False
    """Whether that is what runs it on Windows."""
    reply: Sequence[str] = ()
    """The JSON keys that it takes context from. With none, it takes what is printed."""
    speaks_as: str = ""
    """The host that `--for` names, where two run the same file."""
    advice: str = ""


class Host(NamedTuple):
    """Its files are relative to its folder, unless they start with `~` or a variable."""

    name: str
    title: str
    overrides: Sequence[str]
    """The first whose variable is set is its folder."""
    server: Server
    hook: Hook | None
    folders: Sequence[str] = ()
    """Without an override, the first that exists, else the first. By default `~/.NAME`."""
    program: str = ""
    """By default its name."""
    skills: str = "skills"

    def folder(self) -> Path:
        usual = list(_paths(self.folders or (f"~/.{self.name}",)))
        return next(_paths(self.overrides), None) or next(filter(os.path.isdir, usual), usual[0])

    def path(self, place: str) -> Path:
        return next(_paths((place,))) if place.startswith(("~", "$")) else self.folder() / place

    def is_found(self) -> bool:
        """Skills and hooks alone are no sign of it, since other tools put those there."""
        servers = self.path(self.server.files[0])
        if shutil.which(self.program or self.name) or os.path.exists(servers):
            return True
        try:
            names = set(os.listdir(self.folder()))
        except OSError:
            return False
        return not names or not names <= {"skills", "hooks"}


NESTED_REPLY = "hookSpecificOutput"
_CONFIG = "${XDG_CONFIG_HOME:-~/.config}"
_APPLICATIONS = {
    "darwin": "~/Library/Application Support",
    "win32": "${APPDATA:-~/AppData/Roaming}",
}.get(sys.platform, _CONFIG)
_VSCODE = [f"{_APPLICATIONS}/{app}/User" for app in ("Code", "Code - Insiders", "VSCodium")]
_STDIO = {"type": "stdio"}
_TRUST = "Codex runs a new or changed hook only once you trust it: type /hooks there."

_SETTINGS = Server(["settings.json"])
_CLAUDE = Server(["${CLAUDE_CONFIG_DIR:-~}/.claude.json"], defaults=_STDIO)
_CODEX = Server(["config.toml"], "mcp_servers")
_CURSOR = Server(["mcp.json"], defaults=_STDIO, flags=["--roots"])
_COPILOT = Server(["mcp-config.json"], defaults={"type": "local", "tools": ["*"]})
_OPENCODE = Server(
    ["opencode.json", "opencode.jsonc"], "mcp", {"type": "local"}, "environment", one_list=True
)

_CODEX_HOOK = Hook("hooks.json", powershell=True, advice=_TRUST)
_QWEN_HOOK = Hook("settings.json", reply=[NESTED_REPLY])
_GEMINI_HOOK = Hook("settings.json", reply=[NESTED_REPLY], powershell=True)
_UNGROUPED = Hook("hooks.json", "sessionStart", grouped=False, powershell=True)
_CURSOR_HOOK = _UNGROUPED._replace(defaults={}, reply=["additional_context"])
_COPILOT_HOOK = _UNGROUPED._replace(
    file="hooks/memspace.json",
    command="powershell" if os.name == "nt" else "bash",
    reply=["additionalContext", NESTED_REPLY],  # one for the CLI, one for VS Code
    speaks_as="copilot",
)

_HOSTS = (
    Host("claude", "Claude Code", ["${CLAUDE_CONFIG_DIR}"], _CLAUDE, Hook("settings.json")),
    Host("codex", "Codex", ["${CODEX_HOME}"], _CODEX, _CODEX_HOOK),
    Host("gemini", "Gemini CLI", ["${GEMINI_CLI_HOME}/.gemini"], _SETTINGS, _GEMINI_HOOK),
    Host("cursor", "Cursor", ["${CURSOR_CONFIG_DIR}"], _CURSOR, _CURSOR_HOOK),
    Host(
        "vscode",
        "VS Code",
        ["${VSCODE_PORTABLE}/user-data/User", "${VSCODE_APPDATA}/Code/User"],
        Server(["mcp.json"], "servers", _STDIO, flags=["--roots"]),
        _COPILOT_HOOK._replace(file="~/.copilot/hooks/memspace.json"),
        folders=_VSCODE,
        program="code",
        skills="~/.copilot/skills",
    ),
    Host(
        "opencode", "OpenCode", ["${OPENCODE_CONFIG_DIR}"], _OPENCODE, None, [f"{_CONFIG}/opencode"]
    ),
    Host("qwen", "Qwen Code", ["${QWEN_HOME}"], _SETTINGS, _QWEN_HOOK),
    Host("copilot", "Copilot CLI", ["${COPILOT_HOME}"], _COPILOT, _COPILOT_HOOK),
)
HOSTS = {host.name: host for host in _HOSTS}


def host_named(name: str) -> Host:
    if name.lower() not in HOSTS:
        raise BadInput(f"{name[:80]!r} is not a host. Use {', '.join(HOSTS)}.")
    return HOSTS[name.lower()]


def found_hosts() -> list[str]:
    """Those whose program or folder is on this machine."""
    return [host.name for host in _HOSTS if host.is_found()]


def _paths(places: Sequence[str]) -> Iterator[Path]:
    for place in places:
        if expanded := expand_place(place, Path()):
            yield Path(os.path.expanduser(expanded)).absolute()
