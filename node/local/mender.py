"""A process of its own, node or no node, for mending that no reader should wait for.

It is started with a history's folder and the settings' path.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from memspace.node.system.locks import Busy, is_locked, locked

_LOCK = "mending.lock"
_LOOK_SECONDS = 0.2


def start_mender(module: str, folder: Path, config_path: Path) -> None:
    """Unless one is at work. If none can be started, the next sync or pull does the mending."""
    import subprocess

    with suppress(OSError):
        if not is_locked(folder / _LOCK):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, folder, config_path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            threading.Thread(target=process.wait, daemon=True).start()


def run_mender(mend: Callable[[Path, Path], None]) -> None:
    folder, config_path = map(Path, sys.argv[1:])
    with suppress(Busy), locked(folder / _LOCK, _LOOK_SECONDS):
        mend(folder, config_path)
