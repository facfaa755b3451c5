"""Whether the owner can use this home, and nobody else."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from memspace.client.doctor.finding import SET_UP, Sign
from memspace.node.system.home import Home

_PRIVATE = ("*.db", "identity.pem", "spool", "shell")


def check(home: Home) -> Iterator[Sign]:
    if not os.path.lexists(home.path):
        yield _check_absent(home.path)
    elif not home.path.is_dir():
        yield Sign("fault", f"{home.path} is not a folder.", "Set MEMSPACE_HOME to one.")
    elif os.name == "posix" and (signs := list(_faults(home))):
        yield from signs
    else:
        yield Sign("ok", f"{home.path} is yours{' alone' * (os.name == 'posix')}.")


def _check_absent(path: Path) -> Sign:
    parent = next(filter(os.path.exists, path.parents))
    if parent.is_dir() and os.access(parent, os.W_OK | os.X_OK):
        return Sign("off", f"{path} does not exist yet.", SET_UP)
    return Sign("fault", f"{path} cannot be made.", "Set MEMSPACE_HOME to a folder of your own.")


def _faults(home: Home) -> Iterator[Sign]:
    private = sorted(path for pattern in _PRIVATE for path in home.path.glob(pattern))
    for path in (home.path, *private):
        status = path.stat()
        mode, wanted = stat.S_IMODE(status.st_mode), 0o700 if path.is_dir() else 0o600
        mend = partial(path.chmod, wanted)
        if status.st_uid != os.getuid():
            remedy = f'Run `sudo chown -R "$USER" {shlex.quote(str(home.path))}`.'
            yield Sign("fault", f"{path} belongs to another user.", remedy)
            return
        if mode & 0o077:
            yield Sign("fault", f"{path} is open to other users (mode {mode:o}).", mend=mend)
        elif mode & wanted != wanted:
            yield Sign("fault", f"{path} is closed to you (mode {mode:o}).", mend=mend)
        elif not os.access(path, os.W_OK):
            yield Sign("fault", f"{path} cannot be written.", "Check that its disk is writable.")
    with suppress(FileNotFoundError):
        if (mode := stat.S_IMODE(home.config.stat().st_mode)) & stat.S_IWOTH:
            mend = partial(home.config.chmod, mode & ~0o022)
            yield Sign("fault", f"Other users can change {home.config}.", mend=mend)
