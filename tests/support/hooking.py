"""Runs a hook as an agent does."""

import json
import os
import tempfile

from support.cli import run


def hook(machine, told, host="claude", *flags, project="orders", session="s1"):
    """Through the command, in this process."""
    told = {"session_id": session, "cwd": str(machine.folder / "code" / project)} | told
    with tempfile.TemporaryFile() as file, machine.here():
        file.write(json.dumps(told).encode())
        file.seek(0)
        kept = os.dup(0)
        os.dup2(file.fileno(), 0)
        try:
            done = run("hook", *(flags or ["--push"]), "--for", host)
        finally:
            os.dup2(kept, 0)
            os.close(kept)
    assert (done.status, done.err) == (0, "")
    return done.out
