"""Every coding agent that memspace can be installed in: its files, and the shapes it expects."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.catalog import expand_place
from memspace.origin.errors import BadInput


class Server(NamedTuple):
    """Where and how a host lists its MCP servers."""

    files: tuple[str, ...]
    """The first that exists is edited, else the first is made."""
    section: str = "mcpServers"
    defaults: Mapping[str, object] = {}
    variables: str = "env"
    one_list: bool = False
    """Whether `command` holds the arguments too."""
    flags: tuple[str, ...] = ()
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
    reply: tuple[str, ...] = ()
    """The JSON keys that it takes context from. With none, it takes what is printed."""
    speaks_as: str = ""
    """The host that `--for` names, where two run the same file."""
    advice: str = ""


class Host(NamedTuple):
    """Its files are relative to its folder, unless they start with `~` or a variable."""

    name: str
    title: str
    overrides: tuple[str, ...]
    """The first whose variable is set is its folder."""
    server: Server
    hook: Hook | None
    folders: tuple[str, ...] = ()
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
_SETTINGS_HOOK = Hook("settings.json", powershell=True, reply=(NESTED_REPLY,))
_COPILOT_HOOK = Hook(
    "hooks/memspace.json",
    "sessionStart",
    grouped=False,
    command="powershell" if os.name == "nt" else "bash",
    powershell=True,
    reply=("additionalContext", NESTED_REPLY),  # one for the CLI, one for VS Code
    speaks_as="copilot",
)

_HOSTS = (
    Host(
        "claude",
        "Claude Code",
        overrides=("${CLAUDE_CONFIG_DIR}",),
        server=Server(("${CLAUDE_CONFIG_DIR:-~}/.claude.json",), defaults={"type": "stdio"}),
        hook=Hook("settings.json"),
    ),
    Host(
        "codex",
        "Codex",
        overrides=("${CODEX_HOME}",),
        server=Server(("config.toml",), "mcp_servers"),
        hook=Hook(
            "hooks.json",
            powershell=True,
            advice="Codex runs a new or changed hook only once you trust it: type /hooks there.",
        ),
    ),
    Host(
        "gemini",
        "Gemini CLI",
        overrides=("${GEMINI_CLI_HOME}/.gemini",),
        server=Server(("settings.json",)),
        hook=_SETTINGS_HOOK,
    ),
    Host(
        "cursor",
        "Cursor",
        overrides=("${CURSOR_CONFIG_DIR}",),
        server=Server(("mcp.json",), defaults={"type": "stdio"}, flags=("--roots",)),
        hook=Hook(
            "hooks.json",
            "sessionStart",
            grouped=False,
            defaults={},
            powershell=True,
            reply=("additional_context",),
        ),
    ),
    Host(
        "vscode",
        "VS Code",
        program="code",
        overrides=("${VSCODE_PORTABLE}/user-data/User", "${VSCODE_APPDATA}/Code/User"),
        folders=tuple(
            f"{_APPLICATIONS}/{app}/User" for app in ("Code", "Code - Insiders", "VSCodium")
        ),
        server=Server(("mcp.json",), "servers", {"type": "stdio"}, flags=("--roots",)),
        hook=_COPILOT_HOOK._replace(file="~/.copilot/hooks/memspace.json"),
        skills="~/.copilot/skills",
    ),
    Host(
        "opencode",
        "OpenCode",
        overrides=("${OPENCODE_CONFIG_DIR}",),
        folders=(f"{_CONFIG}/opencode",),
        server=Server(
            ("opencode.json", "opencode.jsonc"),
            "mcp",
            {"type": "local"},
            variables="environment",
            one_list=True,
        ),
        hook=None,
    ),
    Host(
        "qwen",
        "Qwen Code",
        overrides=("${QWEN_HOME}",),
        server=Server(("settings.json",)),
        hook=_SETTINGS_HOOK._replace(powershell=False),
    ),
    Host(
        "copilot",
        "Copilot CLI",
        overrides=("${COPILOT_HOME}",),
        server=Server(("mcp-config.json",), defaults={"type": "local", "tools": ["*"]}),
        hook=_COPILOT_HOOK,
    ),
)
HOSTS = {host.name: host for host in _HOSTS}


def host_named(name: str) -> Host:
    if name.lower() not in HOSTS:
        raise BadInput(f"{name[:80]!r} is not a host. Use {', '.join(HOSTS)}.")
    return HOSTS[name.lower()]


def found_hosts() -> list[str]:
    """Those whose program or folder is on this machine."""
    return [host.name for host in _HOSTS if host.is_found()]


def _paths(places: tuple[str, ...]) -> Iterator[Path]:
    for place in places:
        if expanded := expand_place(place, Path()):
            yield Path(os.path.expanduser(expanded)).absolute()
