"""A node that starts calls each peer once, which is how they learn where it listens now."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.calls.mounts import Mounts
from memspace.node.mesh.devices.state import MeshState
from memspace.origin.errors import MemspaceError, Refused
from memspace.origin.reach import ListRequest
from memspace.origin.registry import DEADLINE_SECONDS
from memspace.privacy.redactor import Redactor

_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 300.0


@contextmanager
def greeting(state: MeshState, redactor: Callable[[], Redactor]) -> Iterator[None]:
    """In the background. A peer that is asleep is tried again, less and less often."""
    stop = threading.Event()

    def greet_all(waiting: set[str]) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while waiting:
            with closing(Mounts(state, redactor)) as mounts, ThreadPoolExecutor(32) as pool:
                due = [mount for mount in mounts.live() if mount.peer.fingerprint in waiting]
                heard = zip(due, pool.map(_greet, due), strict=True)
                waiting = {mount.peer.fingerprint for mount, done in heard if not done}
            if stop.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    everyone = {peer.fingerprint for peer in state.peers.all()}
    thread = threading.Thread(target=greet_all, args=(everyone,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _greet(mount: Mount) -> bool:
    """Whether it heard us."""
    try:
        mount.ask(ListRequest(), time.monotonic() + DEADLINE_SECONDS)
    except MemspaceError as error:
        return isinstance(error, Refused)
    return True
