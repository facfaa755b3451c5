"""Bringing this device's offline copies of other devices up to date."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from typing import Literal

from msgspec import Struct

from memspace.client.api.group import MyDevices
from memspace.node.copies.folder import CopyFolder
from memspace.node.copies.pulling import FIRST_PAGE_SECONDS, Pull
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.calls.mount import Mount, Mounts
from memspace.node.mesh.calls.resuming import resuming
from memspace.node.mesh.devices import clones
from memspace.node.mesh.devices.state import FILE_NAME, MeshState
from memspace.node.mesh.wire.chunks import BrokenOff
from memspace.node.system.database import Damaged
from memspace.node.system.home import Home
from memspace.origin.errors import Refused, Unreachable

_LONGEST_WAIT_SECONDS = 3600
_TRIES = 3
_AT_ONCE = 32


class Pulled(Struct, kw_only=True):
    """How it went with one device, and what is held of it now."""

    name: str
    state: Literal["live", "unreachable", "refused"] = "live"
    origins: int = 0
    """How many of its origins the copy holds. 0 means that there is no copy."""
    received: int = 0
    """Records, new or changed."""
    dropped: int = 0
    """Records that were erased or taken back, or that had to be fetched anew."""
    finished: bool = True
    as_of: datetime | None = None
    note: str | None = None


class PullReport(Struct):
    devices: list[Pulled]


def pull(home: Home, history: LocalHistory) -> PullReport:
    if not (home.path / FILE_NAME).exists():
        return PullReport([])
    with (
        closing(MeshState(home)) as state,
        ThreadPoolExecutor(_AT_ONCE) as pool,
        closing(Mounts(state, lambda: history.redactor)) as mounts,
    ):
        mine = MyDevices(state, history, mounts)
        mine.tell()
        owners = [] if state.hub_mode == "relay-only" else mounts.with_history()
        pulled = list(pool.map(lambda mount: _pull_one(home, mount), owners))
        if any(each.received or each.dropped for each in pulled):
            mine.tell()  # which copies this device holds
        return PullReport(pulled)


def _pull_one(home: Home, mount: Mount) -> Pulled:
    folder, report = CopyFolder(home, mount.peer.fingerprint), Pulled(name=mount.device)
    try:
        with folder.locked(_LONGEST_WAIT_SECONDS):
            _transfer(mount, folder, report)
    except (Refused, Unreachable) as error:
        report.state = "refused" if isinstance(error, Refused) else "unreachable"
        report.note = str(error)
    if report.state == "live" and mount.has_clone(time.monotonic() + FIRST_PAGE_SECONDS):
        report.note = clones.NOTE
    if lease := folder.drop_expired():
        report.origins = len(lease.in_force())
        report.finished, report.as_of = lease.finished, lease.as_of
    return report


def _transfer(mount: Mount, folder: CopyFolder, report: Pulled) -> None:
    """It outlasts a bad link. A stream that its owner ended, or a damaged copy, is tried anew."""
    attempts: list[Pull] = []

    def attempt() -> None:
        attempts[:] = [latest := Pull(mount, folder)]
        try:
            latest.run()
        finally:
            report.received += latest.received
            report.dropped += latest.dropped

    for tries_left in reversed(range(_TRIES)):
        try:
            resuming(attempt, lambda: report.received)
            return
        except BrokenOff:
            raise
        except (Unreachable, Damaged) as error:
            if not tries_left or not (attempts[0].answered or isinstance(error, Damaged)):
                raise
