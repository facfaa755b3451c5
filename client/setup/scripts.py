"""The file that a hooked shell loads: the hook and completions, with no Python to wait for.

It does nothing once memspace is gone, since no sync would empty the spool. When memspace or the
settings are newer than it is, it has itself written anew.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from memspace.client.hosts.parts import HOME_VARIABLE, own_command
from memspace.node.system.config import ConfigError, read_config
from memspace.node.system.home import Home, write_private
from memspace.node.terminal import shells
from memspace.node.terminal.spool import Spool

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


def script_path(home: Home, shell: str) -> Path:
    return home.path / "shell" / f"init.{shell}"


def spool_folder(home: Home) -> Path:
    return home.path / "spool"


def is_recording(home: Home) -> bool:
    with suppress(ConfigError):
        return "terminal" not in read_config(home.config).exclude.sources
    return True


def script(home: Home, shell: str) -> bytes:
    guard = (_FISH if shell == "fish" else _POSIX).format(
        shell=shell.upper(),
        program=quote(shell, own_command()[0]),
        outdated=(" -o " if shell == "fish" else " || ").join(_signs_of_age(home, shell)),
        refresh=" ".join(quote(shell, word) for word in _refresh_command(home, shell)),
    )
    return os.fsencode(_HEADING + guard + _body(home, shell) + "end\n" * (shell == "fish"))


def write_script(home: Home, shell: str) -> None:
    path = script_path(home, shell)
    home.create()
    for folder in (path.parent, spool_folder(home)):
        folder.mkdir(0o700, exist_ok=True)
    write_private(path, script(home, shell))


def refresh(home: Home, shell: str) -> str:
    """Write the script anew. Returns what the shell that asked should run in its place."""
    with suppress(OSError):
        write_script(home, shell)
    return _body(home, shell)


def quote(shell: str, text: str) -> str:
    if shell != "fish":
        return shlex.quote(text)
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _body(home: Home, shell: str) -> str:
    hook = shells.hook(shell, Spool(spool_folder(home))) if is_recording(home) else ""
    return _CAN_COMPLETE[shell].format(_completions(shell).strip()) + hook


def _completions(shell: str) -> str:
    from click import Command
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    made = completer(Command("memspace"), {}, "memspace", "_MEMSPACE_COMPLETE")
    return made.source_template % made.source_vars()  # `source` would warn of an old bash


def _signs_of_age(home: Home, shell: str) -> list[str]:
    source = Path(shells.__file__).with_name(f"hook.{shell}")
    own, program, hook, config = (
        quote(shell, str(path))
        for path in (script_path(home, shell), own_command()[0], source, home.config)
    )
    needed = [hook] if is_recording(home) else [hook, config]
    return [
        *(f"{path} -nt {own}" for path in (program, hook, config)),
        *(f"! -e {path}" for path in needed),
    ]


def _refresh_command(home: Home, shell: str) -> list[str]:
    named = home.path if home.config.parent == home.path else ""
    return [
        "command",
        "env",
        f"{HOME_VARIABLE}={named}",
        *own_command(),
        "setup",
        "--refresh",
        shell,
    ]
