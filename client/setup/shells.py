"""Hooks a shell: a marked block in its start-up file loads a script from our own folder.

The script holds the hook and completions, so there is no Python to wait for. It does nothing once
memspace is gone, since no sync would empty the spool. When memspace or the settings are newer than
it is, it has itself written anew.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from click import Command
from click.shell_completion import get_completion_class
from msgspec import Struct

from memspace.client.hosts.files import Edits, Unusable, is_linked, read
from memspace.client.hosts.parts import own_command
from memspace.node.service.launch import HOME_VARIABLE
from memspace.node.system.config import ConfigError, read_config
from memspace.node.system.home import Home, write_private
from memspace.node.terminal import shells
from memspace.node.terminal.spool import Spool

_START, _END = "# >>> memspace >>>", "# <<< memspace <<<"
_BLOCK = re.compile(rf"^{_START}\r?\n(?:(?!{_START}).*\n)*?{_END}\r?(?:\n|\Z)".encode(), re.M)
_OWN_LINE = re.compile(rb"""^[^#\n]*\bmemspace["']? init (bash|zsh|fish)\b""", re.M)
_OTHER_SEARCH = re.compile(
    rb"^[^#\n]*?\b(?:(atuin|mcfly) init\b(?!.*--disable-ctrl-r)"
    rb"|(fzf)(?: --(?:bash|zsh|fish)|\.(?:bash|zsh)|.*key.bindings)"
    rb"|plugins=.*\b(fzf|atuin)\b)",
    re.M,
)
_BASH_LOGIN = (".bash_profile", ".bash_login", ".profile")
_HEADING = "# Written by memspace, which replaces it.\n"
_POSIX = """\
[ -n "${{{shell}_VERSION-}}" ] || return 0
[[ $- == *i* && -x {program} ]] || return 0
if [[ {outdated} ]]; then
    eval "$({refresh} 2>/dev/null)"
    return 0
fi
"""
_FISH = """\
if not status is-interactive; or not test -x {program}
else if command test {outdated}
    {refresh} 2>/dev/null | source
else
"""
_CAN_COMPLETE = {
    "bash": "if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then\n{}\nfi\n",
    "zsh": "if (( ${{+functions[compdef]}} )); then\n{}\nfi\n",
    "fish": "{}\n",
}
HookState = Literal["installed", "by_hand", "outdated", "broken", "elsewhere", "missing"]
"""`broken` records nothing. `elsewhere` is a block that does not load this home's script."""
Extra = Literal["keys", "take-keys", "output"]
"""What every shell's script does beside recording commands. Each is an empty file beside them."""


class Block(Struct):
    """One that was added to a start-up file."""

    path: str
    new_file: bool
    gap: int
    """How many newlines were put before it."""


def found_shells() -> list[str]:
    """The login shell, and any other that is installed and has settings."""
    login = os.path.basename(os.environ.get("SHELL", ""))
    signs = {shell: startup_file(shell) for shell in shells.SHELLS} | {"fish": _fish_folder()}
    used = [shell for shell, sign in signs.items() if shutil.which(shell) and os.path.exists(sign)]
    return [shell for shell in shells.SHELLS if login.startswith(shell) or shell in used]


def startup_file(shell: str) -> Path:
    if shell == "zsh":
        return _zsh_folder() / ".zshrc"
    if shell == "fish":
        return _fish_folder() / "conf.d" / "memspace.fish"
    if sys.platform != "darwin":
        return Path.home() / ".bashrc"
    choices = [Path.home() / name for name in _BASH_LOGIN]  # its terminals start login shells
    return next(filter(os.path.exists, choices), choices[0])


def hook_of(home: Home, shell: str) -> tuple[HookState, Path]:
    path = startup_file(shell)
    found = _find_block(path, read(path))
    if found is None:
        by_hand = _hooked_by_hand(shell)
        return ("by_hand", by_hand) if by_hand else ("missing", path)
    loading = _block(home, shell).splitlines()[-2]
    if loading not in found[0].splitlines():
        return "elsewhere", path
    written = read(script_path(home, shell))
    if written is None or not _spool(home).is_dir():
        return "broken", path
    wanted = _script(home, shell)
    if written == wanted:
        return "installed", path
    same_program = written.split(b"\n")[:3] == wanted.split(b"\n")[:3]
    return "outdated" if same_program else "broken", path


def add_block(edits: Edits, home: Home, shell: str, path: Path) -> Block | None:
    """After one blank line, unless the file has a block."""
    if _find_block(path, data := edits.current(path)):
        return None
    gap = 0 if not data else 1 if data.endswith(b"\n") else 2
    edits.stage(path, (data or b"") + b"\n" * gap + _block(home, shell))
    return Block(str(path), data is None, gap)


def remove_block(edits: Edits, block: Block) -> None:
    path = Path(block.path)
    if found := _find_block(path, edits.current(path)):
        before, after = found.string[: found.start()], found.string[found.end() :]
        if block.gap and before.endswith(b"\n\n"):
            before = before[: -1 if after else -block.gap]
        only_ours = block.new_file and not before + after and not is_linked(path)
        edits.stage(path, None if only_ours else before + after)


def script_path(home: Home, shell: str) -> Path:
    return home.path / "shell" / f"init.{shell}"


def extras(home: Home) -> set[Extra]:
    return {extra for extra in get_args(Extra) if os.path.exists(home.path / "shell" / extra)}


def set_extras(home: Home, wanted: set[Extra]) -> None:
    for extra in extras(home) - wanted:
        (home.path / "shell" / extra).unlink()
    for extra in wanted - extras(home):
        write_private(home.path / "shell" / extra, b"")
    for shell in with_scripts(home):
        write_script(home, shell)


def with_scripts(home: Home) -> list[str]:
    return [shell for shell in shells.SHELLS if os.path.exists(script_path(home, shell))]


def other_search(shell: str) -> str | None:
    """The tool that the start-up files give Ctrl-R to. The script looks at the key itself too."""
    found = _find_in_settings(shell, _OTHER_SEARCH)
    return next(filter(None, found[1].groups())).decode() if found else None


def is_recording(home: Home) -> bool:
    with suppress(ConfigError):
        return "terminal" not in read_config(home.config).exclude.sources
    return True


def write_script(home: Home, shell: str) -> None:
    path = script_path(home, shell)
    home.create()
    for folder in (path.parent, _spool(home)):
        folder.mkdir(0o700, exist_ok=True)
    write_private(path, _script(home, shell))


def refresh(home: Home, shell: str) -> str:
    """Write the script anew. Returns what the shell that asked should run in its place."""
    with suppress(OSError):
        write_script(home, shell)
    return _body(home, shell)


def _hooked_by_hand(shell: str) -> Path | None:
    """The file in which the user loads `memspace init` themselves."""
    found = _find_in_settings(shell, _OWN_LINE)
    return found[0] if found else None


def _find_in_settings(shell: str, line: re.Pattern[bytes]) -> tuple[Path, re.Match[bytes]] | None:
    others = {"bash": [Path.home() / ".bashrc"], "fish": [_fish_folder() / "config.fish"]}
    for path in (startup_file(shell), *others.get(shell, ())):
        with suppress(OSError):
            if path.is_file() and (found := line.search(path.read_bytes())):
                return path, found
    return None


def _block(home: Home, shell: str) -> bytes:
    """It names the script from $HOME, so that it suits a file shared between machines."""
    path = script_path(home, shell)
    word = shells.quote(shell, str(path))
    if path.is_relative_to(Path.home()):
        word = f'"$HOME"/{shells.quote(shell, path.relative_to(Path.home()).as_posix())}'
    load = f"if [ -r {word} ]; then . {word}; fi"
    if shell == "fish":
        load = f"if test -r {word}; source {word}; end"
    note = "# Records commands. `memspace setup --undo` removes this block."
    return os.fsencode(f"{_START}\n{note}\n{load}\n{_END}\n")


def _find_block(path: Path, data: bytes | None) -> re.Match[bytes] | None:
    found = _BLOCK.search(data or b"")
    if not found and _START.encode() in (data or b"").splitlines():
        raise Unusable(path, f"the line `{_END}` that ends our block is missing")
    return found


def _script(home: Home, shell: str) -> bytes:
    source = Path(shells.__file__).with_name(f"hook.{shell}")
    paths = script_path(home, shell), own_command()[0], source, home.config
    own, program, hook, config = (shells.quote(shell, str(path)) for path in paths)
    signs_of_age = [f"{path} -nt {own}" for path in (program, hook, config)]
    signs_of_age += [f"! -e {path}" for path in ([hook] if is_recording(home) else [hook, config])]
    named = f"{HOME_VARIABLE}={home.path if home.config.parent == home.path else ''}"
    command = ["command", "env", named, *own_command(), "setup", "--refresh", shell]
    guard = (_FISH if shell == "fish" else _POSIX).format(
        shell=shell.upper(),
        program=program,
        outdated=(" -o " if shell == "fish" else " || ").join(signs_of_age),
        refresh=" ".join(shells.quote(shell, word) for word in command),
    )
    return os.fsencode(_HEADING + guard + _body(home, shell) + "end\n" * (shell == "fish"))


def _body(home: Home, shell: str) -> str:
    completer = get_completion_class(shell)
    assert completer
    made = completer(Command("memspace"), {}, "memspace", "_MEMSPACE_COMPLETE")
    completions = made.source_template % made.source_vars()  # `source` would warn of an old bash
    body, chosen = _CAN_COMPLETE[shell].format(completions.strip()), extras(home)
    if is_recording(home):
        body += shells.restart(shell, home) * ("output" in chosen)
        body += shells.hook(shell, Spool(_spool(home)))
    if "keys" in chosen:
        body += shells.binding(shell, home, take="take-keys" in chosen)
    return body


def _spool(home: Home) -> Path:
    return home.path / "spool"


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
