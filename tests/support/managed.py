"""A machine to set up: real shells, stand-ins for the service managers, and no other program."""

import shutil
import stat
import sys
from pathlib import Path

from support.service_managers import put_on_path

LOOPBACK = ("--listen", "127.0.0.1:0", "--no-discovery")
_PROGRAMS = ("bash", "zsh", "fish", "sh", "env", "test", "date", "tty", "cat", "mkdir", "uname")


def prepare(home, monkeypatch):
    """Returns the stand-ins' folder, which is all of PATH."""
    programs = {name: shutil.which(name) for name in _PROGRAMS}
    folder = put_on_path(home, monkeypatch)
    for name, path in programs.items():
        (folder / name).symlink_to(path)
    return folder


def install_program(folder, monkeypatch):
    """A `memspace` of the test's own, to upgrade or remove. It counts its runs in `runs`."""
    folder.mkdir()
    program = folder / "memspace"
    program.write_text(
        f'#!/bin/sh\necho >> "{folder}/runs"\nexec "{sys.executable}" -m memspace.client "$@"\n'
    )
    program.chmod(0o755)
    for module in ("setup.shells", "hosts.parts", "doctor.agents"):
        monkeypatch.setattr(f"memspace.client.{module}.own_command", lambda: [str(program)])
    return program


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def tree(folder: Path):
    """Every name, with its mode and bytes, but for the stand-ins' own."""
    return {
        str(path.relative_to(folder)): (
            stat.filemode(path.lstat().st_mode),
            path.read_bytes() if path.is_file() else None,
        )
        for path in folder.rglob("*")
        if "manager" not in path.relative_to(folder).parts
    }
