"""Puts text on the clipboard of the machine that the person is sitting at."""

import os
import shutil
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress

from memspace.client.api.context import Context
from memspace.client.text.transcript import record_lines
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.plain_text import plain
from memspace.origin.record import SHELLS
from memspace.origin.ref import Ref

_PATIENCE_SECONDS = 5
_TOOLS = (
    ("WAYLAND_DISPLAY", ["wl-copy"], "utf-8"),
    ("DISPLAY", ["xclip", "-selection", "clipboard"], "utf-8"),
    ("DISPLAY", ["xsel", "--clipboard", "--input"], "utf-8"),
    ("PATH", ["pbcopy"], "utf-8"),
    ("PATH", ["clip.exe"], "utf-16"),
)
"""Each with the variable that must be set for it to work."""


def text_at(context: Context, ref: Ref, *, output: bool = False, raw: bool = False) -> str:
    """A part's text, a shell command, or a transcript. With `output`, what the commands printed."""
    records = context.show(ref.at(ref.number) if output else ref, raw=raw).records
    parts = [part for record in records for part in record.parts]
    if output:
        texts = [part.text for part in parts if part.kind == "output"]
        if not texts:
            raise NotFound(
                "No output was recorded for it. `memspace run` and `memspace shell` record output."
            )
    elif ref.part is not None or ref.source in SHELLS:
        texts = [part.text for part in parts if ref.part or part.kind == "command"]
    else:
        texts = [line for record in records for _, line in record_lines(record)]
    return plain("\n".join(texts))


def copy_with_tool(text: str) -> bool:
    """False if there is no tool, or if over ssh it would fill the wrong machine's clipboard."""
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return False
    for variable, command, encoding in _TOOLS:
        if os.environ.get(variable) and shutil.which(command[0]):
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run(
                    command,
                    input=text.encode(encoding),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    timeout=_PATIENCE_SECONDS,
                    check=True,
                )
                return True
    return False


def copy(text: str) -> None:
    """With a clipboard tool, else by asking the terminal (OSC 52), which works over ssh."""
    if copy_with_tool(text):
        return
    terminal = next((stream for stream in (sys.stdout, sys.stderr) if stream.isatty()), None)
    if terminal is None:
        raise MemspaceError(
            "There is no clipboard or terminal here. Print it with --print instead."
        )
    terminal.write(f"\x1b]52;c;{b64encode(text.encode()).decode()}\a")
    terminal.flush()
