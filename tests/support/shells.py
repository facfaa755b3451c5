"""Real interactive shells on a pty, typed at as a person would.

with Shell("zsh", home) as shell:
    assert "hi" in shell.type("echo hi")
"""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

SHELLS = ("bash", "zsh", "fish")
PROMPT = "ready>"
PATIENCE = 30

_FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
# The prompt ends in a count, which tells a new prompt from one that is drawn again.
_PREAMBLES = {
    "bash": "prompts=0; PS1='ready>$((++prompts))<'",
    "zsh": 'prompts=0; count() { PS1="ready>$((++prompts))<" }; precmd_functions+=(count)',
    "fish": """set -g fish_greeting; set -g prompts 0; set -g fish_autosuggestion_enabled 0
function count_prompts --on-event fish_prompt; set -g prompts (math $prompts + 1); end
function fish_prompt; echo -n "ready>$prompts<"; end""",
}


def init_line(shell, options=""):
    command = f"memspace init {shell} {options}"
    return f"{command} | source" if shell == "fish" else f'eval "$({command})"'


def prepare(shell, home, rc):
    path = home / _FILES[shell]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{_PREAMBLES[shell]}\n{init_line(shell) if rc is None else rc}\n")
    (home / ".zshenv").write_text("unsetopt global_rcs\n")
    # Without this, fish sets about reading every manual page.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)


class Shell:
    def __init__(self, shell, home, rc=None, command=None, environment=None):
        """`rc` is its start-up file, by default just the hook; `command` is what starts it."""
        prepare(shell, home, rc)
        environment = dict(environment or os.environ, TERM="xterm", HOME=str(home))
        environment["PATH"] = f"{os.path.dirname(sys.executable)}:{environment['PATH']}"
        self.terminal, slave = os.openpty()
        self.resize(24, 80)
        self.process = subprocess.Popen(
            command or [shell],
            cwd=home,
            env=environment,
            preexec_fn=lambda: os.login_tty(slave),
            close_fds=False,
        )
        os.close(slave)
        self._unread = b""
        self._prompts = 0
        self.greeting = self.prompt()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.terminal)
        self.process.send_signal(signal.SIGHUP)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def send(self, keys):
        os.write(self.terminal, os.fsencode(keys))

    def expect(self, pattern):
        """What was shown, up to and including the pattern; of much, only the end."""
        give_up = time.monotonic() + PATIENCE
        searched = 0
        while not (found := re.compile(os.fsencode(pattern)).search(self._unread, searched)):
            assert select.select([self.terminal], [], [], max(give_up - time.monotonic(), 0))[0], (
                f"never shown: {pattern!r} in {self._unread[-2000:]!r}"
            )
            self._unread = self._unread[-(2**16) :]
            searched = max(len(self._unread) - 200, 0)
            data = os.read(self.terminal, 2**16)
            self._unread += data
            if b"\x1b[0c" in data:  # fish 4 waits to hear what kind of terminal this is
                self.send("\x1b[?6c")
        shown, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return os.fsdecode(shown)

    def prompt(self):
        self._prompts += 1
        return self.expect(f"{PROMPT}{self._prompts}<")

    def type(self, line):
        self.send(f"{line}\r")
        return self.prompt()

    def resize(self, rows, columns):
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def captured(memory):
    """Each terminal record as (command, exit code, output), oldest first."""
    return [
        (r.parts[0].text, r.parts[0].exit_code, "".join(part.text for part in r.parts[1:]))
        for r in terminal_records(memory)
    ]


def terminal_records(memory):
    memory.sync()
    records = (record for record in memory.export(raw=True) if record.source == "terminal")
    return sorted(records, key=lambda record: record.time)
