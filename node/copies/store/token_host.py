"""A short-lived host, which has a token and no pairing. It knows the group from the store alone."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from hashlib import sha256

import msgspec
from msgspec import Struct

from memspace.node.access.members import adopt_private, grant_to_member
from memspace.node.copies.folder import CopyFolder, delete_unpaired
from memspace.node.copies.store import heads
from memspace.node.copies.store.backends import aws_variables, store_url
from memspace.node.copies.store.heads import Folder, Head, Notice
from memspace.node.copies.store.recording import OwnBoundary
from memspace.node.copies.store.replaying import Replay
from memspace.node.copies.store.runs import MOST_RUN_BYTES
from memspace.node.copies.store.settings import Setting
from memspace.node.copies.store.token_text import TokenSecret
from memspace.node.copies.store.writing import Writer, Written
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices import certificates, statements
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.peers import Identity, Peer
from memspace.node.mesh.devices.roster import Roster
from memspace.node.mesh.devices.sealing import Unusable
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.devices.statements import Entry, Signed
from memspace.node.system.home import write_private
from memspace.node.system.locks import locked
from memspace.origin.errors import BadInput, MemspaceError

_WAIT_SECONDS = 3600
_SLACK = timedelta(days=1)
"""For a wrong clock, and for the container in which the want of a token was noticed."""
_OLDER = """SELECT count(*) FROM records r JOIN sessions s ON s.key = r.session
            WHERE r.time < ? AND s.source != 'doc'
              AND r.workspace NOT IN (SELECT value FROM json_each(?))"""


class _Heard(Struct):
    """Kept, so that a store cannot take this home back to before a removal or an erasure."""

    token: str
    counters: dict[str, int] = {}
    statements: list[Signed] = []


class TokenHost:
    """It takes over `state`, which then signs as this run. The token itself is never written."""

    def __init__(
        self,
        state: MeshState,
        history: LocalHistory,
        secret: TokenSecret,
        environment: Mapping[str, str],
    ) -> None:
        peers = [*state.peers.all(), *state.peers.kept()]
        if Group(state).held() or not all(peer.store_only for peer in peers):
            raise BadInput(
                f"MEMSPACE_TOKEN is set, but {state.name} is a device of its own, and a token is "
                "for hosts that are not. Nothing was sent or fetched. Unset MEMSPACE_TOKEN."
            )
        secret.require_in_force()
        self._state, self._history, self._secret = state, history, secret
        self._identity, self._creator = secret.identity, secret.creator.hex()
        self._folder = state.home.path / "token"
        self._store = Setting(store_url(secret.store), aws_variables(environment)).open()
        self._heads: dict[str, Head] = {}
        self._roster = Roster(self._creator, {})

    def locked(self) -> AbstractContextManager[None]:
        return locked(self._folder.with_suffix(".lock"), _WAIT_SECONDS)

    def allow_push(self, older: bool) -> None:
        """History from before the token marks a machine that somebody lives on, and no host.

        A home that has been let through once stays so, for later tokens of the same device too.
        """
        path, creator = self._folder.with_suffix(".allowed"), self._secret.creator
        if path.exists() and path.read_bytes() == creator:
            return
        before = int((self._secret.made - _SLACK).timestamp() * 1000)
        private = json.dumps([*self._history.sharing().refused()])
        if not older and (number := self._history.db.value(_OLDER, (before, private))):
            raise MemspaceError(
                "Nothing was sent: this machine has history from before the token in "
                f"MEMSPACE_TOKEN was made ({number:,} record{'s' * (number != 1)}), so it may be "
                "no short-lived host. Unset MEMSPACE_TOKEN, or send all of its history with "
                "`memspace push --older`."
            )
        write_private(path, creator)

    def learn(self) -> list[Peer]:
        """Read the members' heads, the creator's first. Returns the members."""
        heard = self._recall()
        entries = {signed.id: statements.trusted(signed) for signed in heard.statements}
        self._roster, asked = self._roster_of(entries), set[str]()
        while key := next((k for k in self._members() if k not in asked), None):
            asked.add(key)
            if head := self._head_of(key, heard.counters.get(key, 0)):
                self._heads[key], heard.counters[key] = head, head.counter
                new = (each for each in head.notice.statements if each.id not in entries)
                entries |= {e.signed.id: e for e in map(statements.verified, new) if e}
                self._roster = self._roster_of(entries)
        heard.statements = [entry.signed for entry in entries.values()]
        write_private(self._folder / "heard.json", msgspec.json.encode(heard))
        is_ended = any(head.notice.is_last for head in self._heads.values())
        if is_ended or self._identity.fingerprint not in self._roster.tokens:
            self._keep_only([])
            raise MemspaceError(
                "The token in MEMSPACE_TOKEN was revoked. "
                "Make another with `memspace token create`."
            )
        return self._admit({e.statement.signer: e.signed.certificate for e in entries.values()})

    def pull(self) -> tuple[Peer, Replay] | None:
        """After `learn`. None if the token's creator has left the group, and its grants with it."""
        if (creator := self._state.peers.reader(self._creator)) is None:
            return None
        copy = CopyFolder(self._state.home, self._creator)
        replay = Replay(self._store, self._identity, self._heads[self._creator])
        try:
            with copy.locked(_WAIT_SECONDS):
                replay.run(copy)
        except Unusable as error:
            raise MemspaceError(
                f"What {creator.name} has put in the store {error}. Pull again in a moment; "
                "if it lasts, run `memspace push` there."
            ) from None
        return creator, replay

    def push(self, member: Peer) -> Written:
        """After `learn`."""
        state = self._state
        state.sign_as(run := self._run_key())
        folder = Folder(member.fingerprint, self._identity.fingerprint, run.fingerprint[:32])
        notice = Notice(voucher=heads.vouch_for(folder, self._identity))
        key = self._roster.cards[member.fingerprint].sealing_key
        boundary = OwnBoundary(state, self._history)
        try:
            written = Writer(boundary, self._store, self._folder, folder, key).push(lambda: notice)
        except Unusable as error:
            raise MemspaceError(f"History for {member.name} {error}.") from None
        if sum(x.size for x in heads.contents(self._store, folder).values()) > MOST_RUN_BYTES:
            raise MemspaceError(
                f"This host's history is over the {MOST_RUN_BYTES >> 20} MB that one run of a "
                "token may send, so no device will read it. Use `memspace pair --mine` instead."
            )
        return written

    def _members(self) -> list[str]:
        """A relay-only hub is neither written to nor believed."""
        roster = self._roster
        return [key for key in [roster.me, *roster.members] if _decides(roster, key)]

    def _roster_of(self, entries: dict[str, Entry]) -> Roster:
        """As the creator sees it or, once that decides nothing, as a member does that still may."""
        by_id = {id_: entry.statement for id_, entry in entries.items()}
        roster = Roster(self._creator, by_id)
        removers = sorted(each.signer for each in roster.removals(self._creator).values())
        keys = [self._creator, *removers, *roster.members]
        viewer = next((key for key in keys if _decides(roster, key)), self._creator)
        return roster if viewer == self._creator else Roster(viewer, by_id)

    def _head_of(self, key: str, counter: int) -> Head | None:
        """Only the creator's is needed. The others' tell sooner of a change to the group."""
        try:
            head = heads.read_head(
                self._store, self._identity, Folder(self._identity.fingerprint, key)
            )
            if head is None:
                raise Unusable("has not arrived")
            if head.counter < counter:
                raise Unusable("is older than what was read before")
        except Unusable as error:
            if key != self._creator:
                return None
            raise MemspaceError(
                f"What this token needs from {self._secret.store} {error}. "
                "Run `memspace push` on the device that made the token, then try again. "
                "If that device has moved to another store, make another token."
            ) from None
        return head

    def _admit(self, pems: dict[str, bytes]) -> list[Peer]:
        """Private projects are learnt before any member is granted anything."""
        state, cards = self._state, self._roster.cards
        members = [key for key in self._members() if key in cards and cards[key].sealing_key]
        members = [key for key in members if not self._roster.is_relay_only(key)]
        self._keep_only(members)
        adopt_private(state.choices, (x for key in members for x in cards[key].private))
        for key in members:
            if not state.peers.reader(key):
                with state.database.transaction():
                    peer = state.befriend(certificates.accept(pems[key]), cards[key].name)
                    state.peers.set_store_only(peer)
                    grant_to_member(state.choices, key)
        return state.peers.kept()

    def _keep_only(self, members: list[str]) -> None:
        for peer in self._state.peers.kept():
            if peer.fingerprint not in members:
                self._state.unpair(peer)
        delete_unpaired(self._state)

    def _recall(self) -> _Heard:
        """What another token brought is not for this one's agents."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            heard = msgspec.json.decode((self._folder / "heard.json").read_bytes(), type=_Heard)
            if heard.token == self._identity.fingerprint:
                return heard
        self._keep_only([])
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(mode=0o700)
        self._state.rename(self._secret.name)
        return _Heard(self._identity.fingerprint)

    def _run_key(self) -> Identity:
        """A home that was copied, as from a cache, is another run, or two would share one head.

        No copy of a file keeps the time of its last change of status.
        """
        if not (path := self._folder / "run").exists():
            write_private(path, os.urandom(32))
        seed = path.read_bytes() + b"%d" % path.stat().st_ctime_ns
        return certificates.identity_from(sha256(seed).digest())


def _decides(roster: Roster, key: str) -> bool:
    return not (roster.removals(key) or roster.is_relay_only(key))
