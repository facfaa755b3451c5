"""The script that hooks a shell, and how to start a shell with it."""

import os
import shlex
import sys
from pathlib import Path

from memspace.node.system.home import Home
from memspace.node.terminal.spool import Spool
from memspace.origin.errors import BadInput

SHELLS = ("bash", "zsh", "fish")

# `bash -ic COMMAND`, which editors run to learn the environment, must get to its command.
_RESTART = {
    "bash": """if [[ -t 0 && -t 1 && -z ${BASH_EXECUTION_STRING-} && ${MEMSPACE_TTY-} != "$(tty)" ]]
then exec MEMSPACE shell "$BASH" $(shopt -q login_shell && echo --login); fi
""",
    "zsh": """if [[ -t 0 && -t 1 && -z ${ZSH_EXECUTION_STRING-} && ${MEMSPACE_TTY-} != "$TTY" ]]
then exec MEMSPACE shell "${commands[zsh]:-zsh}" $([[ -o login ]] && echo --login); fi
""",
    "fish": """function _memspace_restart --on-event fish_prompt
    functions -e _memspace_restart
    if isatty 0; and isatty 1; and not set -q _memspace_marks
        exec MEMSPACE shell (status fish-path) (status is-login; and echo --login)
    end
end
""",
}
_BASH_START = "[[ ! -r ~/.bashrc ]] || . ~/.bashrc\n"
_BASH_LOGIN = """[[ ! -r /etc/profile ]] || . /etc/profile
if [[ -r ~/.bash_profile ]]; then . ~/.bash_profile
elif [[ -r ~/.bash_login ]]; then . ~/.bash_login
elif [[ -r ~/.profile ]]; then . ~/.profile
fi
"""


def hook(shell: str, spool: Spool) -> str:
    script = Path(__file__).with_name(f"hook.{shell}").read_text()
    return _if_interactive(shell, _set(shell, "_memspace_spool", str(spool.folder)) + script)


def restart(shell: str, home: Home) -> str:
    """Starts the shell again as one that records output. It goes before the hook."""
    return _if_interactive(shell, _calling(shell, home, _RESTART[shell]))


def binding(shell: str, home: Home, take: bool = True) -> str:
    """Binds Ctrl-R. Without `take`, only if it is still the shell's own search."""
    script = _calling(shell, home, Path(__file__).with_name(f"keys.{shell}").read_text())
    return _if_interactive(shell, _set(shell, "_memspace_take_key", "1" * take) + script)


def _calling(shell: str, home: Home, script: str) -> str:
    """With this memspace and this home in place of MEMSPACE, whatever PATH comes to be."""
    named = [f"MEMSPACE_HOME={home.path}"] if home.config.parent == home.path else []
    words = ["env", *named, sys.executable, "-P", "-m", "memspace.client"]
    return script.replace("MEMSPACE ", "".join(f"{quote(shell, word)} " for word in words))


def _if_interactive(shell: str, script: str) -> str:
    if shell == "fish":
        return f"if status is-interactive\n{script}end\n"
    return f"if [[ $- == *i* ]]; then\n{script}fi\n"


def _set(shell: str, name: str, value: str) -> str:
    value = quote(shell, value)
    return f"set -g {name} {value}\n" if shell == "fish" else f"{name}={value}\n"


def kind_of(program: str) -> str:
    for shell in SHELLS:
        if os.path.basename(program).startswith(shell):
            return shell
    raise BadInput(f"Cannot record {program!r}. Name bash, zsh or fish: `memspace shell bash`.")


def hooked(
    program: str, spool: Spool, scratch: Path, login: bool
) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables that make a shell load its usual files, and the hook too."""
    shell = kind_of(program)
    script = hook(shell, spool)
    options = ["--login"] if login else []
    if shell == "fish":
        return [program, *options, "--init-command", script], {}
    if shell == "bash":  # as a true login shell it would ignore --rcfile
        start = _BASH_LOGIN if login else _BASH_START
        (scratch / "bashrc").write_bytes(os.fsencode(start + script))
        return [program, "--rcfile", str(scratch / "bashrc")], {}
    own = os.environ.get("ZDOTDIR")
    start = f"ZDOTDIR={shlex.quote(own)}\n" if own else "unset ZDOTDIR\n"
    start += '[[ ! -r ${ZDOTDIR:-$HOME}/.zshenv ]] || . "${ZDOTDIR:-$HOME}/.zshenv"\n'
    (scratch / ".zshenv").write_bytes(os.fsencode(start + script))
    return [program, *options], {"ZDOTDIR": str(scratch)}


def quote(shell: str, text: str) -> str:
    if shell != "fish":
        return shlex.quote(text)
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
