"""Every source, and where it keeps its files. A module is imported only if its place exists.

Other packages add theirs by naming an `Entry` in the entry point group `memspace.sources`.
"""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.source import Source
from memspace.origin.ref import is_source_name

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")


class Entry(NamedTuple):
    name: str
    module: str
    """It holds `SOURCE`, or the name that follows a colon."""
    places: tuple[str, ...]
    """Written as in a shell: `${OVERRIDE:-~/.default}/folder`."""

    def load(self) -> Source:
        module, _, name = self.module.partition(":")
        source: Source = getattr(import_module(module, __package__), name or "SOURCE")
        return source

    def roots(self, state: Path) -> list[Path]:
        """`state` is what `${MEMSPACE_HOME}` stands for."""
        expanded = (expand_place(place, state) for place in self.places)
        return list(dict.fromkeys(Path(os.path.expanduser(p)).absolute() for p in expanded if p))

    def places_under(self, home: Path) -> list[str]:
        """The usual ones, for someone else's home folder and with no variable set."""
        usual = (_VARIABLE.sub(r"\2", place) for place in self.places)
        return [str(home.absolute() / place[2:]) for place in usual if place.startswith("~/")]


_DATA, _CONFIG = "${XDG_DATA_HOME:-~/.local/share}", "${XDG_CONFIG_HOME:-~/.config}"
_MACOS = "~/Library/Application Support"
_EDITOR_HOMES = (_CONFIG, _MACOS, "${APPDATA}", "${VSCODE_APPDATA}")
_VSCODE_CHATS = ("User/workspaceStorage", "User/globalStorage/emptyWindowChatSessions")
_HERMES_HOMES = ("${HERMES_HOME:-~/.hermes}", "${LOCALAPPDATA}/hermes")


def _entry(module: str, *places: str) -> Entry:
    return Entry(re.split("[.:]", module)[-1].lower(), f".{module}", places)


def _under(folders: Iterable[str], *names: str) -> list[str]:
    return [f"{folder}/{name}" for folder in folders for name in names]


CATALOG = (
    _entry("claude", "${CLAUDE_CONFIG_DIR:-~/.claude}"),
    _entry("codex", "${CODEX_HOME:-~/.codex}"),
    _entry(
        "cursor",
        *_under(_under(_EDITOR_HOMES, "Cursor/User"), "globalStorage", "workspaceStorage"),
        *_under(("~/.cursor", "${CURSOR_CONFIG_DIR}", "${CURSOR_HOME}"), "projects", "chats"),
    ),
    _entry(
        "vscode",
        *_under(_under(_EDITOR_HOMES, "Code", "Code - Insiders", "VSCodium"), *_VSCODE_CHATS),
        *_under(["${VSCODE_PORTABLE}/user-data"], *_VSCODE_CHATS),
    ),
    _entry(
        "zed",
        *_under((_DATA, "${FLATPAK_XDG_DATA_HOME}", "~/.var/app/dev.zed.Zed/data"), "zed/threads"),
        *_under((_MACOS, "${LOCALAPPDATA}"), "Zed/threads"),
    ),
    _entry("windsurf", "~/.windsurf/transcripts"),
    _entry(
        "goose",
        f"{_DATA}/goose/sessions",
        *_under(("${GOOSE_PATH_ROOT}", "${APPDATA}/Block/goose"), "data/sessions"),
    ),
    _entry("dsh", "${DSH_HOME:-~/.dsh}/sessions"),
    _entry("terminal", "${MEMSPACE_HOME}/spool"),
    _entry("copilot", "${COPILOT_HOME:-~/.copilot}/session-state"),
    # Hermes' home itself holds a whole installation, too much to watch.
    _entry("hermes", *_under(_HERMES_HOMES, "state.db", "state.db-wal", "profiles")),
    _entry("opencode", f"{_DATA}/opencode", "${OPENCODE_DB}", "${OPENCODE_DB}-wal"),
    _entry("otel", "${MEMSPACE_HOME}/otel"),
    _entry("gemini", "${GEMINI_CLI_HOME:-~}/.gemini/tmp"),
    _entry("qwen", "${QWEN_RUNTIME_DIR}/projects", "${QWEN_HOME:-~/.qwen}/projects"),
    _entry("pi", "${PI_CODING_AGENT_DIR:-~/.pi/agent}/sessions", "${PI_CODING_AGENT_SESSION_DIR}"),
    # Richest first, and after `terminal`: a command is stored by the first source that has it.
    _entry(
        "shells.tables:ATUIN",
        *(f"{_DATA}/atuin", "${ATUIN_DB_PATH}"),
        *_under(("${ATUIN_CONFIG_DIR}", f"{_CONFIG}/atuin"), "config.toml"),
    ),
    _entry("shells.bash", "~/.bash_history", "${HISTFILE}"),
    _entry(
        "shells.formats:ZSH",
        *("${ZDOTDIR:-~}/.zsh_history", "${ZDOTDIR:-~}/.zhistory"),
        *("~/.zsh_history", "~/.histfile", "${HISTFILE}"),
    ),
    _entry("shells.formats:FISH", f"{_DATA}/fish/fish_history"),
    _entry(
        "shells.formats:POWERSHELL",
        *_under((f"{_DATA}/powershell", "${APPDATA}/Microsoft/Windows/PowerShell"), "PSReadLine"),
    ),
    _entry("shells.tables:NUSHELL", *_under((_CONFIG, _MACOS, "${APPDATA}"), "nushell")),
)


def entry_of(name: str) -> Entry:
    return next(entry for entry in CATALOG if entry.name == name)


def expand_place(place: str, state: Path) -> str | None:
    """None when the place needs a variable that is not set."""
    for match in reversed(list(_VARIABLE.finditer(place))):
        value = str(state) if match[1] == "MEMSPACE_HOME" else os.environ.get(match[1]) or match[2]
        if not value:
            return None
        place = place[: match.start()] + value + place[match.end() :]
    return place


GROUP = "memspace.sources"


def all_sources() -> list[Entry]:
    return [*CATALOG, *load_plugins()[0]]


@cache
def load_plugins() -> tuple[list[Entry], list[str]]:
    """The entries, and a line about each plug-in that cannot be used."""
    entries: dict[str, Entry] = {}
    problems = []
    if _any_declared():
        from importlib.metadata import entry_points

        for point in entry_points(group=GROUP):
            try:
                entry = point.load()
                if not isinstance(entry, Entry) or not is_source_name(entry.name):
                    raise TypeError("it is not an Entry with a lower-case name")
                if entry.name in entries or any(entry.name == own.name for own in CATALOG):
                    raise ValueError(f"there is a source called {entry.name} already")
                entries[entry.name] = entry
            except Exception as error:
                problems.append(f"The plug-in {point.value} was left out: {error}")
    return list(entries.values()), problems


def _any_declared() -> bool:
    """A tenth of what importing `importlib.metadata` costs, which every search would pay."""
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    listing = os.path.join(folder, name, "entry_points.txt")
                    with suppress(OSError), open(listing, "rb") as file:
                        if GROUP.encode() in file.read():
                            return True
    return False
