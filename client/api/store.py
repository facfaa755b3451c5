"""The Python API for the store, through which my devices exchange history while apart."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from memspace.node.copies.own_card import update_card
from memspace.node.copies.store.backends import StoreDown
from memspace.node.copies.store.settings import StoreSettings
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.locks import Busy
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.node.copies.store.exchange import Exchange, Fetched

Progress = Callable[[int, int], None]

NO_STORE = "No store is set. Name one on each of your devices with `memspace store set URL`."
_LONGEST_WAIT_SECONDS = 3600
_CHECK_SECONDS = 1


class StoredDevice(Struct, frozen=True, kw_only=True):
    name: str
    as_of: datetime | None = None
    """When it last wrote for this device."""
    problem: str | None = None


class StoreStatus(Struct, kw_only=True):
    url: str | None = None
    variables: list[str] = []
    """The names of those that were saved."""
    problem: str | None = None
    """With the store as a whole."""
    devices: list[StoredDevice] = []

    def problems(self) -> list[str]:
        each = (f"{one.name}: {one.problem}" for one in self.devices if one.problem)
        return [self.problem] if self.problem else list(each)


class Pushed(Struct, frozen=True, kw_only=True):
    name: str
    records: int = 0
    """New or changed."""
    bytes: int = 0
    mended: str | None = None
    """What was wrong with what this device had put there."""
    problem: str | None = None
    """Why nothing was written."""


class PushReport(Struct):
    devices: list[Pushed]
    store: StoreStatus
    note: str | None = None


class MyStore:
    def __init__(self, state: MeshState, history: LocalHistory) -> None:
        self._state = state
        self._history = history
        self._settings = StoreSettings(state.home)

    def set(self, url: str) -> str:
        """A folder, `file:///…` or `s3://…`, with this process's AWS variables. Returns its URL."""
        setting = self._settings.set(url, os.environ)
        self._history.audit.change("store", "set")
        return setting.url

    def turn_off(self) -> None:
        """Its keys are forgotten. What is in the store stays."""
        self._settings.clear()
        self._history.audit.change("store", "off")

    def check(self) -> StoreStatus:
        """Reads the heads, and adds what the last pull found."""
        try:
            with suppress(Busy), self.visit(_CHECK_SECONDS):
                pass
            return self._status()
        except StoreDown as error:
            return self._status(error)

    def push(self, progress: Progress | None = None) -> PushReport:
        """Write what is new for each of my devices. Raises if the store is down."""
        with self.visit() as exchange:
            if exchange is None:
                raise MemspaceError(NO_STORE)
            written = exchange.push(True, progress or _unwatched)
        devices = [
            Pushed(name=name, problem=each)
            if isinstance(each, str)
            else Pushed(name=name, records=each.records, bytes=each.size, mended=each.mended)
            for name, each in written.items()
        ]
        return PushReport(devices, self._status())

    def pull(self, progress: Progress | None = None) -> "tuple[dict[str, Fetched], StoreStatus]":
        """What came of each device, by fingerprint. A store that is down is no error."""
        try:
            with self.visit() as exchange:
                watch = progress or _unwatched
                fetched = exchange.pull(_LONGEST_WAIT_SECONDS, watch) if exchange else {}
            return fetched, self._status()
        except StoreDown as error:
            return {}, self._status(error)

    def may_hold(self, fingerprint: str) -> bool:
        """Whether it has history of that device's for this one. One that is down may."""
        try:
            with self.visit(_CHECK_SECONDS) as exchange:
                return bool(exchange and exchange.holds_history_of(fingerprint))
        except (StoreDown, Busy):
            return True

    def pass_on(self) -> None:
        """After a removal. If this fails, the next push does it."""
        with suppress(MemspaceError), self.visit(_CHECK_SECONDS) as exchange:
            if exchange:
                exchange.pull(_CHECK_SECONDS, _unwatched)
                exchange.push(False, _unwatched)

    def tell_tokens(self) -> None:
        """After a change to what they may read. If this fails, the next push does it."""
        if any(peer.store_only for peer in self._state.peers.kept()):
            with suppress(MemspaceError), self.visit(_CHECK_SECONDS) as exchange:
                if exchange:
                    update_card(self._state, self._history)
                    exchange.push_to_tokens()

    @contextmanager
    def visit(self, wait: float = _LONGEST_WAIT_SECONDS) -> "Iterator[Exchange | None]":
        """None if no store is set."""
        if self._settings.get() is None:
            yield None
            return
        from memspace.node.copies.store.exchange import visiting
        from memspace.node.copies.store.recording import OwnBoundary

        with visiting(OwnBoundary(self._state, self._history), wait) as exchange:
            yield exchange

    def _status(self, error: StoreDown | None = None) -> StoreStatus:
        status = StoreStatus(problem=str(error) if error else None)
        with suppress(StoreDown):
            if setting := self._settings.get():
                status.url, status.variables = setting.url, sorted(setting.variables)
                status.devices = self._devices()
        return status

    def _devices(self) -> list[StoredDevice]:
        from memspace.node.copies.store.exchange import heard_in

        heard, peers = heard_in(self._settings.folder), self._state.peers
        return [
            StoredDevice(
                name=peer.name,
                as_of=one.as_of,
                problem=one.problem and f"its history in the store {one.problem}",
            )
            for peer in [*peers.all(), *peers.kept()]
            if (one := heard.get(peer.fingerprint)) and (peer.member or one.problem)
        ]


def _unwatched(done: int, total: int) -> None:
    pass
