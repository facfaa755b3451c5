"""One visit to the store for this device's group: read the heads, then pull, push, or both."""

import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memspace.node.archive.changes import count_records
from memspace.node.copies.folder import CopyFolder, delete_unpaired
from memspace.node.copies.own_card import update_card
from memspace.node.copies.store import heads
from memspace.node.copies.store.backends import Store
from memspace.node.copies.store.heads import Folder, Head, Notice
from memspace.node.copies.store.recording import OwnBoundary
from memspace.node.copies.store.replaying import DamagedObject, Replay
from memspace.node.copies.store.runs import Runs, clear_tokens_part
from memspace.node.copies.store.settings import StoreSettings
from memspace.node.copies.store.writing import Writer, Written, sent_in
from memspace.node.copies.with_copy import describe
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.receipts import Receipts
from memspace.node.mesh.devices.sealing import Unusable
from memspace.node.mesh.devices.statements import Token
from memspace.node.mesh.server.boundary import GrantWithdrawn
from memspace.node.system.database import Damaged, StorageError
from memspace.node.system.home import write_private
from memspace.origin.errors import Refused, StillImporting
from memspace.origin.origin import Workspace

Progress = Callable[[int, int], None]
"""Told how much is done, of how much. It may raise to stop the work."""

_HEARD = "heard.json"


class Heard(Struct, kw_only=True):
    """What this device remembers of another's heads, outside the copy."""

    counter: int = 0
    as_of: datetime | None = None
    wants_above: int = 0
    damaged: str | None = None
    head_problem: str | None = None
    replay_problem: str | None = None
    is_told: bool = False
    """It was removed, and has had its last head."""
    is_drained: bool = False
    """It was removed, and nothing more is taken from it."""
    is_cleared: bool = False

    @property
    def problem(self) -> str | None:
        """Words that complete "its history in the store ..."."""
        return self.head_problem or self.replay_problem


class Fetched(Struct):
    received: int = 0
    dropped: int = 0


class Exchange:
    """Each method may raise StoreDown. Make one with `visiting`."""

    def __init__(self, boundary: OwnBoundary, settings: StoreSettings, store: Store) -> None:
        self.boundary, self.folder, self.store = boundary, settings.folder, store
        self._settings, self._is_behind = settings, False
        self._state = state = boundary.state
        self._me, self._group = state.identity.fingerprint, Group(state)
        self._heads: dict[str, Head | None] = {}
        self.heard = heard_in(self.folder)
        self._saved = msgspec.json.encode(self.heard)

    def read_heads(self) -> None:
        """Before all else, so that no removed device is written to or read."""
        while peer := next((p for p in self._writers() if p.fingerprint not in self._heads), None):
            self._heads[peer.fingerprint] = head = self._read_head(peer)
            if head and peer.member:
                self._take_notice(peer, head)
        delete_unpaired(self._state)
        self.save()  # or after a killed replay an older head could undo it

    def save(self) -> None:
        if (heard := msgspec.json.encode(self.heard)) != self._saved:
            write_private(self.folder / _HEARD, heard)
            self._saved = heard

    def pull(self, wait: float, progress: Progress) -> dict[str, Fetched]:
        """By fingerprint. `wait` is for each copy's lock, which raises Busy."""
        fetched, only_relays = {}, self._group.is_relay_only()
        for peer in self._writers():
            key, copy = peer.fingerprint, CopyFolder(self._state.home, peer.fingerprint)
            heard = self.heard[key]
            if (head := self._heads.get(key)) and not (peer.relay_only or only_relays):
                with copy.locked(wait):
                    fetched[key] = self._replay(peer, head, copy, progress)
            if peer.kept and not heard.problem and (head or copy.has_lease()):
                heard.is_drained = True
        for peer, token in self._tokens():
            fetched[peer.fingerprint] = self._read_runs(peer, token, wait, progress)
        self._part_with_removed()
        if any(each.received or each.dropped for each in fetched.values()):
            update_card(self._state, self.boundary.history)
        return fetched

    def push(
        self, thorough: bool, progress: Progress, only: Container[str] | None = None
    ) -> dict[str, Written | str]:
        """By the readers' names: what was written, or why nothing was. `only` these members."""
        withdrawal = self._settings.withdrawal()
        update_card(self._state, self.boundary.history)
        self._part_with_removed()
        readers = [peer for peer in self._state.peers.all() if peer.member]
        readers = [peer for peer in readers if only is None or peer.fingerprint in only]
        each, done = max(1, count_records(self.boundary.history.db)), 0

        def advance(records: int) -> None:
            nonlocal done
            progress(min(done := done + records, each * len(readers)), each * len(readers))

        written = {peer.name: self._push_to(peer, thorough, advance) for peer in readers}
        written |= self.push_to_tokens(thorough, advance)
        if not self._is_behind:
            self._settings.settle_withdrawal(withdrawal)
        return written

    def push_to_tokens(
        self, thorough: bool = False, advance: Callable[[int], None] = lambda _: None
    ) -> dict[str, Written | str]:
        """Every member writes to each, so that its hosts hear of a removal from any."""
        tokens = [peer for peer, _ in self._tokens() if peer.store_only]
        return {peer.name: self._push_to(peer, thorough, advance) for peer in tokens}

    def shut_out_tokens(self) -> None:
        """Until the next push here. A host can do nothing without the head of its token's maker."""
        for peer, token in self._tokens():
            if token.signer == self._me and (writer := self._writer_for(peer.fingerprint)):
                writer.clear()

    def holds_history_of(self, key: str) -> bool:
        """Or may, if its head cannot be read."""
        if key in self._group.roster().all_tokens:
            return bool(self.store.list(Folder(self._me, key).path))
        head = self._heads.get(key)
        return bool(head.recordings if head else key in self.heard and self.heard[key].problem)

    def _writers(self) -> list[Peer]:
        """A device that is removed with `keep` is read once more: the rest may be nowhere else."""
        members = [peer for peer in self._state.peers.all() if peer.member]
        for peer in members:
            heard = self.heard.setdefault(peer.fingerprint, Heard())
            heard.is_told = heard.is_drained = heard.is_cleared = False
        tokens = self._group.roster().all_tokens
        return members + [peer for peer in self._undrained() if peer.fingerprint not in tokens]

    def _tokens(self) -> list[tuple[Peer, Token]]:
        tokens = {} if self._group.is_relay_only() else self._group.roster().all_tokens
        peers = [peer for peer in self._state.peers.kept() if peer.store_only] + self._undrained()
        return [(peer, tokens[peer.fingerprint]) for peer in peers if peer.fingerprint in tokens]

    def _undrained(self) -> list[Peer]:
        return [
            peer
            for peer in self._state.peers.kept()
            if self._group.roster().is_kept(peer.fingerprint)
            and not self.heard.setdefault(peer.fingerprint, Heard()).is_drained
        ]

    def _read_runs(self, peer: Peer, token: Token, wait: float, progress: Progress) -> Fetched:
        """A copy that fails is left as it is: its runs may be nowhere else."""
        heard = self.heard.setdefault(peer.fingerprint, Heard())
        copy = CopyFolder(self._state.home, peer.fingerprint)
        runs = Runs(self.store, self._state.identity, token, copy, progress)
        try:
            with copy.locked(wait):
                heard.replay_problem = runs.pull()
            heard.is_drained = not peer.store_only  # whatever is amiss, or a thief could go on
        except StorageError as error:
            heard.replay_problem = f"was not all read. {error}".removesuffix(".")
        return Fetched(runs.received, runs.dropped)

    def _read_head(self, peer: Peer) -> Head | None:
        heard, folder = self.heard[peer.fingerprint], Folder(self._me, peer.fingerprint)
        try:
            head = heads.read_head(self.store, self._state.identity, folder)
            if (head.counter if head else 0) < heard.counter:
                raise Unusable("has been rolled back" if head else "is no longer there")
        except Unusable as error:
            heard.head_problem = str(error)
            heard.wants_above = max(heard.wants_above, heard.counter)
            return None
        heard.head_problem = None
        if head is None or head.counter > heard.counter:
            heard.replay_problem = None
        if head:
            heard.counter, heard.as_of = head.counter, head.as_of
        return head

    def _take_notice(self, peer: Peer, head: Head) -> None:
        state, notice, held = self._state, head.notice, set(self._group.held())
        if any(each.id not in held for each in notice.statements):
            self._group.take(notice.statements, peer)
        Receipts(state).exchange(peer.fingerprint, notice.receipt_held)
        is_latest = head.counter > CopyFolder(state.home, peer.fingerprint).heard_live()
        if is_latest and notice.receipt_given not in (None, state.peers.receipt(peer)):
            state.peers.keep_receipt(peer, notice.receipt_given)
        if self._has_removed_us(peer):
            self.heard[peer.fingerprint].head_problem = "ends, since it has removed this device"

    def _has_removed_us(self, peer: Peer) -> bool:
        head = self._heads.get(peer.fingerprint)
        return bool(head and head.notice.is_last and self._group.roster().removals(self._me))

    def _replay(self, peer: Peer, head: Head, copy: CopyFolder, progress: Progress) -> Fetched:
        heard, before = self.heard[peer.fingerprint], copy.lease()
        last = head.recordings[-1] if head.recordings else None
        if peer.kept and last is None:  # or a thief could empty what was to be kept
            return Fetched()
        if copy.is_unordered():
            copy.note_live(head.counter, orders_all=True)
        if head.counter <= copy.heard_live():
            has_it = before and last and before.terms == last.terms and before.counter >= last.end
            if last and (not has_it or copy.is_doubted()):
                heard.wants_above = max(heard.wants_above, copy.heard_live())
            heard.replay_problem = None
            return Fetched()
        replay = Replay(self.store, self._state.identity, head, progress)
        try:
            try:
                replay.run(copy)
            except Damaged:  # the copy, which has been given up
                replay.run(copy)
            heard.damaged = heard.replay_problem = None
        except Unusable as error:
            heard.replay_problem = str(error)
            heard.damaged = error.name if isinstance(error, DamagedObject) else None
        finally:
            copy.set_mine(True)
        if not peer.kept:
            self._relist(peer, describe(before), describe(copy.lease()))
        return Fetched(replay.received, replay.dropped)

    def _relist(self, peer: Peer, before: list[Workspace], after: list[Workspace]) -> None:
        """What the device was last heard to share decides which selectors name it."""
        peers, gone = self._state.peers, {each.id for each in before} - {each.id for each in after}
        if before != after and (listed := {each.id: each for each in peers.listing(peer)}):
            for each in after:
                listed[each.id] = replace(
                    listed.get(each.id, each), name=each.name, project=each.project
                )
            peers.keep_listing(peer, [each for each in listed.values() if each.id not in gone])

    def _push_to(self, peer: Peer, thorough: bool, advance: Callable[[int], None]) -> Written | str:
        key, head = peer.fingerprint, self._heads.get(peer.fingerprint)
        if self._has_removed_us(peer):
            return "it has removed this device"
        if (writer := self._writer_for(key)) is None:
            return "it has yet to tell its sealing key: run `memspace pull` while it is awake"
        try:
            heard = head.notice if head else None
            return writer.push(partial(self._notice, peer), heard, thorough, advance)
        except StillImporting:
            problem = "this device is still importing its history: push when that is done"
        except (GrantWithdrawn, Refused):
            problem = "what it may read changed meanwhile: push again"
        except Unusable as error:
            problem = f"history {error}"
        self._is_behind = True
        return problem

    def _writer_for(self, reader: str) -> Writer | None:
        folder, roster = Folder(reader, self._me), self._group.roster()
        card = roster.cards.get(reader) or roster.all_tokens.get(reader)
        earlier = [] if card else sent_in(self.folder).values()
        key = (
            card.sealing_key if card else next((x.key for x in earlier if x.folder == folder), b"")
        )
        return Writer(self.boundary, self.store, self.folder, folder, key) if key else None

    def _notice(self, peer: Peer) -> Notice:
        heard = self.heard.setdefault(peer.fingerprint, Heard())
        token = self._group.roster().tokens.get(peer.fingerprint)
        if token and token.expires and token.expires <= datetime.now(UTC):
            return Notice()
        return Notice(
            statements=self._group.lacked_by(()),
            receipt_given=Receipts(self._state).latest_for(peer.fingerprint),
            receipt_held=self._state.peers.receipt(peer),
            wants_above=heard.wants_above,
            damaged=heard.damaged,
        )

    def _part_with_removed(self) -> None:
        """The last head comes first, so that the device does not fill its folder again."""
        state, roster = self._state, self._group.roster()
        ours = {*self.heard, *roster.cards, *roster.all_tokens}
        removed = [key for key in state.peers.removed() if key in ours]
        waiting = {peer.fingerprint for peer in self._undrained()}
        for key in removed:
            heard = self.heard.setdefault(key, Heard())
            if not heard.is_told and (writer := self._writer_for(key)):
                others = set(self._group.held()) - roster.removals(key).keys()
                notice = Notice(
                    statements=self._group.lacked_by(others),
                    is_last=True,
                    receipt_given=Receipts(state).latest_for(key),
                )
                with suppress(Unusable):
                    writer.end(notice)
            heard.is_told = True
            if not heard.is_cleared and key not in waiting:
                heads.clear(self.store, Folder(self._me, key))
                clear_tokens_part(self.store, roster, key)
                for other in set(removed) - {key}:
                    heads.clear(self.store, Folder(key, other))
                    heads.clear(self.store, Folder(other, key))
                shutil.rmtree(CopyFolder(state.home, key).spool, ignore_errors=True)
                heard.is_cleared = heard.is_drained = True
                heard.head_problem = heard.replay_problem = None


def heard_in(folder: Path) -> dict[str, Heard]:
    try:
        return msgspec.json.decode((folder / _HEARD).read_bytes(), type=dict[str, Heard])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


@contextmanager
def visiting(boundary: OwnBoundary, wait: float) -> Iterator[Exchange | None]:
    """None if no store is set. Raises Busy if another visit lasts longer than `wait`."""
    settings = StoreSettings(boundary.state.home)
    if settings.get() is None:
        yield None
        return
    with settings.locked(wait):
        if (setting := settings.get()) is None:
            yield None
            return
        exchange = Exchange(boundary, settings, setting.open())
        try:
            exchange.read_heads()
            yield exchange
        finally:
            exchange.save()
