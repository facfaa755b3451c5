"""Bringing this device's offline copies of other devices up to date."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import Literal

from msgspec import Struct

from memspace.client.api.group import MyDevices
from memspace.client.api.store import MyStore, Progress, StoreStatus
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
    state: Literal["live", "unreachable", "refused", "store"] = "live"
    """`store` is for a token, or on its host: neither side is ever called."""
    origins: int = 0
    """How many of its origins the copy holds. 0 means that there is no copy."""
    received: int = 0
    """Records, new or changed."""
    dropped: int = 0
    """Records that were erased or taken back, or that had to be fetched anew."""
    finished: bool = True
    as_of: datetime | None = None
    note: str | None = None
    from_store: bool = False
    """Whether some of what changed came through the store."""


class PullReport(Struct):
    devices: list[Pulled]
    store: StoreStatus | None = None
    """None if no store is set."""


def pull(home: Home, history: LocalHistory, progress: Progress | None = None) -> PullReport:
    if not (home.path / FILE_NAME).exists():
        return PullReport([])
    with (
        closing(MeshState(home)) as state,
        ThreadPoolExecutor(_AT_ONCE) as pool,
        closing(Mounts(state, lambda: history.redactor)) as mounts,
    ):
        mine, private = MyDevices(state, history, mounts), history.sharing().refused()
        mine.tell()
        owners = [] if state.hub_mode == "relay-only" else mounts.with_history()
        live = {mount.peer.fingerprint: mount for mount in owners}
        pulled = dict(zip(live, pool.map(partial(_pull_one, home), live.values()), strict=True))
        fetched, store = (my_store := MyStore(state, history)).pull(progress)
        if history.sharing().refused() - private:  # as another of my devices has just told
            my_store.take_back()
            store.pending = my_store.pending()
        for peer in [*state.peers.all(), *state.peers.kept()]:
            key = peer.fingerprint
            if (more := fetched.get(key)) is not None:
                unasked = Pulled(name=peer.name, state="unreachable", note="not called")
                if peer.store_only:
                    unasked = Pulled(name=peer.name, state="store")
                report = pulled.setdefault(key, unasked)
                report.received += more.received
                report.dropped += more.dropped
                report.from_store = bool(more.received or more.dropped)
        for key, report in pulled.items():
            if lease := CopyFolder(home, key).drop_expired():
                report.origins = len(lease.in_force())
                report.finished, report.as_of = lease.finished, lease.as_of
        if any(x.received or x.dropped for x in pulled.values()):
            mine.tell()  # which copies this device holds
        return PullReport(list(pulled.values()), store if store.url or store.problem else None)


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
