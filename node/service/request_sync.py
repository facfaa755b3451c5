"""Asks for a sync without waiting for it. However many ask, one runs and at most one waits."""

import subprocess
import sys
from contextlib import ExitStack, closing

from memspace.node.system.home import Home
from memspace.node.system.locks import is_locked, locked
from memspace.node.system.running import node_is_running

_QUEUE = "sync-requested.lock"


def request_sync() -> "subprocess.Popen[bytes] | None":
    """Returns the process that syncs, if one had to be started."""
    home = Home()
    if node_is_running(home) or is_locked(home.path / _QUEUE):
        return None
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _sync_when_free() -> None:
    from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
    from memspace.node.local.history import LocalHistory

    home = Home()
    with ExitStack() as stack:
        with locked(home.create() / _QUEUE, wait=0.2):
            history = stack.enter_context(closing(LocalHistory.open(home)))
            with history.writing(LONGEST_WAIT_SECONDS):
                pass  # leave the queue before looking at the files, so no later request is lost
        history.sync()


if __name__ == "__main__":
    _sync_when_free()
