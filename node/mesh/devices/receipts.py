"""Notices that this device was rolled back to before it took a grant away.

Each withdrawal gets a random receipt. Its reader sends the latest with every call, and the group
holds them all in this device's card. One that is unknown here was issued in a past that is lost.
"""

import hmac
import os
import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from memspace.node.access import viewer as viewers
from memspace.node.access.sharing import Sharing, withdraw_all
from memspace.node.archive.archive import Archive
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.database import StorageError

_TAG_LENGTH = 8
_MOST_ON_A_CARD = 512
_NARROWED, _REMOVED = "0", "1"
_RECEIPT = re.compile("[0-9a-f]{24}[01]")


class Receipts:
    def __init__(self, state: MeshState) -> None:
        self._state = state
        self._database = state.database

    def note_withdrawals(self, archive: Archive) -> None:
        """After any change to who may read what. A workspace that is gone was not withdrawn."""
        workspaces = archive.workspaces()
        existing = {workspace.id for workspace in workspaces}
        for peer in self._state.peers.all():
            Sharing(archive.choices, []).end_expired(peer.fingerprint)
            if (self.latest_for(peer.fingerprint) or "").endswith(_REMOVED):
                self._issue(peer.fingerprint, _NARROWED)  # so that its next removal gets a new one
            viewer, key = archive.viewer(viewers.Peer(peer.fingerprint)), (peer.fingerprint,)
            now = [viewer.workspaces, viewer.documents, viewer.copyable]
            stored = self._database.value("SELECT granted FROM peers WHERE fingerprint = ?", key)
            was = msgspec.json.decode(stored, type=list[frozenset[str]]) if stored else []
            if not was and peer.member:  # it was granted all, and has joined since the last look
                projects = frozenset(each.id for each in workspaces if not each.mixed)
                was = [projects - archive.sharing().refused()] * len(now)
            if was != now or not stored:
                with self._database.transaction():
                    if any((old - new) & existing for old, new in zip(was, now, strict=False)):
                        self._issue(peer.fingerprint, _NARROWED)
                    sql = "UPDATE peers SET granted = ? WHERE fingerprint = ?"
                    self._database.run(sql, (msgspec.json.encode(now), *key))

    def note_private(self) -> None:
        """Even if nobody could read the project: a receipt is what brings a lost card back."""
        self._issue(self._state.identity.fingerprint, _NARROWED)

    def latest(self) -> tuple[str, ...]:
        """In order. A removal has no reader left to hold one, unless that calls again."""
        for fingerprint in self._state.peers.removed():
            if not (self.latest_for(fingerprint) or "").endswith(_REMOVED):
                self._issue(fingerprint, _REMOVED)
        sql = f"SELECT receipt FROM receipts ORDER BY rowid DESC LIMIT {_MOST_ON_A_CARD}"
        return tuple(receipt for (receipt,) in reversed(self._database.rows(sql)))

    def unknown(self, receipts: Iterable[str]) -> list[str]:
        known = {receipt for (receipt,) in self._database.rows("SELECT receipt FROM receipts")}
        return [receipt for receipt in dict.fromkeys(receipts) if receipt not in known]

    def latest_for(self, fingerprint: str) -> str | None:
        sql = "SELECT receipt FROM receipts WHERE peer = ? ORDER BY rowid DESC LIMIT 1"
        receipt: str | None = self._database.value(sql, (fingerprint,))
        return receipt

    def exchange(self, fingerprint: str, presented: str | None) -> str | None:
        """Before a call is served. Returns a newer receipt for the caller, if there is one."""
        if peer := self._state.peers.by_fingerprint(fingerprint):
            self._check(peer, presented or "")
        elif fingerprint in self._state.peers.removed():
            with suppress(StorageError):
                self.latest()
        latest = self.latest_for(fingerprint)
        return None if latest == presented else latest

    def check_own(self, receipts: Iterable[str]) -> None:
        """Those on a card that this device's key has signed."""
        peers = {self._tag(peer.fingerprint): peer for peer in self._state.peers.all()}
        lost = self.unknown(receipts)
        for tag, receipt in {receipt[:_TAG_LENGTH]: receipt for receipt in lost}.items():
            if peer := peers.get(tag):
                self._check(peer, receipt)
        # The rest go on its next card too, which shows the group that they were heard.
        rest = [(receipt,) for receipt in self.unknown(lost)]
        self._database.run_many("INSERT INTO receipts VALUES ('', ?)", rest)

    def _check(self, peer: Peer, receipt: str) -> None:
        """What was taken is unknown, so all goes. A reader that lies harms only itself."""
        sql = "SELECT 1 FROM receipts WHERE peer = ? AND receipt = ?"
        if not _RECEIPT.fullmatch(receipt) or self._database.row(sql, (peer.fingerprint, receipt)):
            return
        state, is_removed = self._state, receipt.endswith(_REMOVED) and not peer.member
        with self._database.transaction(durable=True):
            withdraw_all(state.choices, peer.fingerprint)
            self._database.run("INSERT INTO receipts VALUES (?, ?)", (peer.fingerprint, receipt))
            if is_removed:
                state.unpair(peer)
        state.audit.change("rollback", f"{peer.name} may now read nothing", actor=peer.name)
        state.home.add_news(
            f"This device was put back to a time before it removed {peer.name}, so it has done "
            "that again."
            if is_removed
            else f"This device was put back to a time before it took something from {peer.name}, "
            f"which now reads nothing here. Check what is private, then `memspace share add`."
        )

    def _issue(self, fingerprint: str, kind: str) -> None:
        receipt = self._tag(fingerprint) + os.urandom(8).hex() + kind
        self._database.run("INSERT INTO receipts VALUES (?, ?)", (fingerprint, receipt))

    def _tag(self, fingerprint: str) -> str:
        """It tells this device whose receipt it is, and the group nothing of a guest."""
        key = self._state.identity.key.encode()
        return hmac.digest(key, fingerprint.encode(), "sha256").hex()[:_TAG_LENGTH]
