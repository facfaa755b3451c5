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
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.locks import Busy
from memspace.node.system.running import node_is_running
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
    pending: str | None = None
    """That it still offers what was erased or withdrawn here."""
    devices: list[StoredDevice] = []

    def problems(self) -> list[str]:
        each = (f"{one.name}: {one.problem}" for one in self.devices if one.problem)
        found = [self.problem] if self.problem else list(each)
        return [*found, self.pending] if self.pending else found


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
        setting = self._settings.prepare(url, os.environ)
        if setting.url != self.url():
            self._leave()
        self._settings.save(setting)
        self._history.audit.change("store", "set")
        return setting.url

    def turn_off(self) -> None:
        """Its keys are forgotten. What is in the store for my devices stays."""
        self._leave()
        self._settings.clear()
        self._history.audit.change("store", "off")

    def url(self) -> str | None:
        with suppress(StoreDown):
            return setting.url if (setting := self._settings.get()) else None
        return None

    def tokens(self) -> list[str]:
        """The names of those that were made here, and are not revoked."""
        state = self._state
        tokens, me = Group(state).roster().tokens, state.identity.fingerprint
        made = {key for key, token in tokens.items() if token.signer == me}
        return [peer.name for peer in state.peers.kept() if peer.fingerprint in made]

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
        """After a removal. If this fails, the next push does it, and `pending` says so."""
        with suppress(MemspaceError):
            if self._settings.get():
                self._settings.note_withdrawal()
            with self.visit(_CHECK_SECONDS) as exchange:
                if exchange:
                    exchange.pull(_CHECK_SECONDS, _unwatched)
                    exchange.push(False, _unwatched)

    def take_back(self, reader: str | None = None) -> None:
        """After an erasure, or a change to what any reader, or this one, may read.

        It starts no member's share: the owner may have more to keep back before the first push.
        If this fails, the next push does it, and `pending` says so.
        """
        with suppress(MemspaceError):
            if self._settings.get() is None:
                return
            from memspace.node.copies.store.writing import readers_of_history

            readers = readers_of_history(self._settings.folder)
            has_tokens = any(peer.store_only for peer in self._state.peers.kept())
            if not (reader in readers if reader else readers or has_tokens):
                return
            self._settings.note_withdrawal()
            with self.visit(_CHECK_SECONDS) as exchange:
                if exchange and node_is_running(self._state.home):  # it spares us a long upload
                    update_card(self._state, self._history)
                    exchange.push_to_tokens()
                elif exchange:
                    exchange.push(False, _unwatched, only=readers)

    def pending(self) -> str | None:
        """A warning, while the store still offers what was erased or withdrawn here."""
        with suppress(StoreDown):
            if self._settings.get() and self._settings.withdrawal():
                is_tried = node_is_running(self._state.home)
                step = "The node tries each minute." if is_tried else "Run `memspace push`."
                return f"The store has yet to get the last erasure, grant or removal. {step}"
        return None

    def _leave(self) -> None:
        """Or hosts would read on there, whatever is erased or revoked, and push to nobody."""
        if self.tokens():
            with suppress(StoreDown), self.visit() as exchange:
                if exchange:
                    exchange.shut_out_tokens()
                    exchange.pull(_LONGEST_WAIT_SECONDS, _unwatched)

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
        status = StoreStatus(problem=str(error) if error else None, pending=self.pending())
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
