"""Every coding agent that memspace can be installed in: its files, and the shapes it expects."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.catalog import expand_place
from memspace.origin.errors import BadInput

_PUSH_SECONDS = 5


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
    eager: Mapping[str, object] = {}
    """What puts the tools in the first request. A value of the user's own stays."""
    patience: Mapping[str, object] = {}
    """The same, where the host has it only for all servers, at the top of the file."""
    permissions: str = ""
    """The file that lets it call the reading tools unasked, if it needs one."""


class Hook(NamedTuple):
    """Where and how a host lists its hooks. A `.js` file is a plugin, and ours alone."""

    file: str
    event: str = "SessionStart"
    pushes: Mapping[str, str] = {}
    """The other events that it takes context from, each with its matcher."""
    timeout: Mapping[str, int] = {"timeout": _PUSH_SECONDS}
    """Of those. The start's entry has none, since changing it would void Codex's trust."""
    grouped: bool = True
    """Whether each command stands in a group's `hooks` list. If not, the file has a `version`,
    and a command is told its event."""
    command: str = "command"
    defaults: Mapping[str, object] = {"type": "command"}
    powershell: bool = False
    """Whether that is what runs it on Windows."""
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
    hook: Hook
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


READING_TOOLS = tuple(
    f"memory_{name}" for name in ("search", "show", "status", "recall", "fix", "decisions", "why")
)
_CONFIG = "${XDG_CONFIG_HOME:-~/.config}"
_APPLICATIONS = {
    "darwin": "~/Library/Application Support",
    "win32": "${APPDATA:-~/AppData/Roaming}",
}.get(sys.platform, _CONFIG)
_VSCODE = [f"{_APPLICATIONS}/{app}/User" for app in ("Code", "Code - Insiders", "VSCodium")]
_STDIO = {"type": "stdio"}
_TRUST = "Codex runs a new or changed hook only once you trust it: type /hooks there."

_GEMINI = Server(["settings.json"], permissions="policies/memspace.toml")
_QWEN = Server(["settings.json"], eager={"alwaysLoadTools": True}, permissions="settings.json")
_CLAUDE = Server(
    ["${CLAUDE_CONFIG_DIR:-~}/.claude.json"],
    defaults=_STDIO,
    eager={"alwaysLoad": True},
    permissions="settings.json",
)
_CODEX = Server(
    ["config.toml"],
    "mcp_servers",
    eager={"omit_tools_from": ["deferred"]},
    patience={"mcp_optional_startup_grace_ms": 4000},
)
# Cursor's allow-list file would replace the list that the user keeps in the app.
_CURSOR = Server(["mcp.json"], defaults=_STDIO, flags=["--roots"])
_COPILOT = Server(["mcp-config.json"], defaults={"type": "local", "tools": ["*"]})
_OPENCODE = Server(
    ["opencode.json", "opencode.jsonc"], "mcp", {"type": "local"}, "environment", one_list=True
)

_MILLISECONDS = {"timeout": _PUSH_SECONDS * 1000}
"""Qwen Code has changed to seconds, but still reads 1,000 or more as milliseconds."""
# A failure that a pipe hides, and in Codex any failure, comes as `PostToolUse`.
_CODEX_PUSHES = {"UserPromptSubmit": "", "PostToolUse": "Bash", "SubagentStart": ""}
_CLAUDE_HOOK = Hook("settings.json", pushes={**_CODEX_PUSHES, "PostToolUseFailure": "Bash"})
_CODEX_HOOK = Hook("hooks.json", pushes=_CODEX_PUSHES, powershell=True, advice=_TRUST)
_QWEN_HOOK = Hook(
    "settings.json",
    pushes={  # it has `SubagentStart` too, but does not pass that on
        "UserPromptSubmit": "",
        "PostToolUse": "run_shell_command",
        "PostToolUseFailure": "run_shell_command",
    },
    timeout=_MILLISECONDS,
)
_GEMINI_HOOK = _QWEN_HOOK._replace(
    pushes={"BeforeAgent": "", "AfterTool": "run_shell_command"}, powershell=True
)
_UNGROUPED = Hook("hooks.json", "sessionStart", grouped=False, powershell=True)
_CURSOR_HOOK = _UNGROUPED._replace(pushes={"postToolUse": "Shell"}, defaults={})
_COPILOT_HOOK = _UNGROUPED._replace(
    file="hooks/memspace.json",
    pushes={"userPromptSubmitted": "", "postToolUse": "bash|powershell", "subagentStart": ""},
    timeout={"timeoutSec": _PUSH_SECONDS},
    command="powershell" if os.name == "nt" else "bash",
    speaks_as="copilot",
)

_HOSTS = (
    Host("claude", "Claude Code", ["${CLAUDE_CONFIG_DIR}"], _CLAUDE, _CLAUDE_HOOK),
    Host("codex", "Codex", ["${CODEX_HOME}"], _CODEX, _CODEX_HOOK),
    Host("gemini", "Gemini CLI", ["${GEMINI_CLI_HOME}/.gemini"], _GEMINI, _GEMINI_HOOK),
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
        "opencode",
        "OpenCode",
        ["${OPENCODE_CONFIG_DIR}"],
        _OPENCODE,
        Hook("plugins/memspace.js"),
        [f"{_CONFIG}/opencode"],
    ),
    Host("qwen", "Qwen Code", ["${QWEN_HOME}"], _QWEN, _QWEN_HOOK),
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
