"""Which shells are in use, the file that each starts by, and our marked block in it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from memspace.client.hosts.settings import Unusable
from memspace.client.setup.scripts import quote, script_path
from memspace.node.system.home import Home
from memspace.node.terminal.shells import SHELLS

PLATFORM = sys.platform

_START, _END = "# >>> memspace >>>", "# <<< memspace <<<"
_BLOCK = re.compile(rf"^{_START}\r?\n(?:(?!{_START}).*\n)*?{_END}\r?(?:\n|\Z)".encode(), re.M)
_OWN_LINE = re.compile(rb"""^[^#\n]*\bmemspace["']? init (bash|zsh|fish)\b""", re.M)
_BASH_LOGIN = (".bash_profile", ".bash_login", ".profile")


def found_shells() -> list[str]:
    """The login shell, and any other that is installed and has settings."""
    login = os.path.basename(os.environ.get("SHELL", ""))
    return [
        shell
        for shell in SHELLS
        if login.startswith(shell) or (shutil.which(shell) and os.path.exists(_sign_of_use(shell)))
    ]


def startup_file(shell: str) -> Path:
    if shell == "zsh":
        return _zsh_folder() / ".zshrc"
    if shell == "fish":
        return _fish_folder() / "conf.d" / "memspace.fish"
    if PLATFORM != "darwin":
        return Path.home() / ".bashrc"
    choices = [Path.home() / name for name in _BASH_LOGIN]  # its terminals start login shells
    return next(filter(os.path.exists, choices), choices[0])


def hooked_by_hand(shell: str) -> Path | None:
    """The file in which the user loads `memspace init` themselves."""
    others = {"bash": [Path.home() / ".bashrc"], "fish": [_fish_folder() / "config.fish"]}
    for path in (startup_file(shell), *others.get(shell, ())):
        with suppress(OSError):
            if path.is_file() and _OWN_LINE.search(path.read_bytes()):
                return path
    return None


def block_for(home: Home, shell: str) -> bytes:
    """It names the script from $HOME, so that it suits a file shared between machines."""
    path = script_path(home, shell)
    word = quote(shell, str(path))
    if path.is_relative_to(Path.home()):
        word = f'"$HOME"/{quote(shell, path.relative_to(Path.home()).as_posix())}'
    load = f"if [ -r {word} ]; then . {word}; fi"
    if shell == "fish":
        load = f"if test -r {word}; source {word}; end"
    note = "# Records commands. `memspace setup --undo` removes this block."
    return os.fsencode(f"{_START}\n{note}\n{load}\n{_END}\n")


def find_block(path: Path, data: bytes | None) -> re.Match[bytes] | None:
    found = _BLOCK.search(data or b"")
    if not found and _START.encode() in (data or b"").splitlines():
        raise Unusable(path, f"the line `{_END}` that ends our block is missing")
    return found


def gap_after(data: bytes | None) -> int:
    """How many newlines leave one blank line before a block."""
    return 0 if not data else 1 if data.endswith(b"\n") else 2


def without_block(found: re.Match[bytes], gap: int) -> bytes:
    before, after = found.string[: found.start()], found.string[found.end() :]
    if gap and before.endswith(b"\n\n"):
        before = before[: -1 if after else -gap]
    return before + after


def _sign_of_use(shell: str) -> Path:
    return _fish_folder() if shell == "fish" else startup_file(shell)


def _fish_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "fish"


def _zsh_folder() -> Path:
    """~/.zshenv often sets ZDOTDIR without exporting it, and then only zsh can tell."""
    folder = os.environ.get("ZDOTDIR")
    with suppress(OSError, subprocess.SubprocessError):
        if not folder and b"ZDOTDIR" in (Path.home() / ".zshenv").read_bytes():
            command = ["zsh", "-c", r'printf "\0%s\0" "${ZDOTDIR-}"']
            said = subprocess.run(command, input=b"", capture_output=True, timeout=10).stdout
            folder = os.fsdecode(said.split(b"\0")[-2]) if said.count(b"\0") > 1 else None
    return Path(folder).absolute() if folder else Path.home()
