"""My devices: the statements that this one holds, and what it does when they change."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from hashlib import sha256

from msgspec.structs import astuple, replace

from memspace.node.access.members import adopt_private, grant_to_member
from memspace.node.access.sharing import withdraw_all
from memspace.node.mesh.devices import statements
from memspace.node.mesh.devices.peers import Identity, Peer
from memspace.node.mesh.devices.receipts import Receipts
from memspace.node.mesh.devices.roster import MOST_MEMBERS, Roster
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.devices.statements import (
    Add,
    Card,
    Decision,
    Entry,
    RelayOnly,
    Signed,
    Token,
    Tombstone,
)
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.ref import name_from

MOST_STATEMENTS = 4096
"""Beyond this only removals are taken, so that no flood can keep one from getting round."""
_MOST_SENT = 600_000
"""Bytes of statements in one message. The rest go in the next."""
_MOST_ADDRESSES = 8

Entries = dict[str, Entry]


class GroupIsFull(MemspaceError):
    def __init__(self) -> None:
        super().__init__(
            f"A group holds {MOST_MEMBERS} devices at most. "
            "Remove one with `memspace device remove`."
        )


class Group:
    def __init__(self, state: MeshState) -> None:
        self._state = state
        self._database = state.database

    def roster(self) -> Roster:
        return self._roster_of(self._entries())

    def held(self) -> list[str]:
        return [id_ for (id_,) in self._database.rows("SELECT id FROM statements ORDER BY id")]

    def digest(self) -> str:
        return sha256("".join(self.held()).encode()).hexdigest()[:16]

    def lacked_by(self, held: Collection[str]) -> list[Signed]:
        """Removals first, and cards, which count only once their signer is added, last."""
        kinds, known = (RelayOnly, Tombstone, Add, Token, Card), set(held)
        lacked = [entry for id_, entry in self._entries().items() if id_ not in known]
        sent, room = [], _MOST_SENT
        for _, signed in sorted(lacked, key=lambda entry: kinds.index(type(entry.statement))):
            if (size := sum(map(len, astuple(signed)))) <= room:
                sent.append(signed)
                room -= size
        return sent

    def describe_self(self, card: Card) -> None:
        with self._database.transaction():
            entries, me = self._entries(), self._state.identity.fingerprint
            old = self._roster_of(entries).cards.get(me, Card())
            card = replace(card, signers=self._state.peers.clones.signers_after(old.signers))
            if replace(card, signer=me, counter=old.counter) != old:
                self._update(entries, _signed(self._state.identity, card, old.counter + 1))

    def take(self, offered: Iterable[Signed], sender: Peer) -> None:
        """What a member has sent, or a device that both sides have said is their own."""
        held = set(self.held())
        checked = (statements.verified(each) for each in offered if each.id not in held)
        new = {entry.signed.id: entry for entry in checked if entry}
        with self._database.transaction(durable=True):
            entries, peer = self._entries(), self._state.peers.by_fingerprint(sender.fingerprint)
            if peer is None or not peer.is_said_mine:
                return
            new = self._admissible(new, entries, peer)
            me = self._state.identity.fingerprint
            if (own := self._roster_of(entries | new).cards.get(me)) and any(
                entry.statement is own for id_, entry in new.items() if id_ not in entries
            ):
                self._state.peers.clones.note_card_from_elsewhere(own.signers)
            if peer.wished and (add := self._roster_of(entries | new).adding(peer.fingerprint)):
                new |= _signed(self._state.identity, add)
                self._require_room(self._roster_of(entries | new))
            is_on_trial = peer.relay_only and not peer.member
            if is_on_trial and not self._roster_of(entries | new).is_harmless(
                peer.fingerprint, self._roster_of(entries).standing()
            ):
                return
            self._update(entries, new)

    def remove(self, key: str, keep: bool) -> None:
        self._require_deciding("remove a device")
        with self._database.transaction(durable=True):
            entries = self._entries()
            tombstone = self._roster_of(entries).removing(key, keep)
            self._update(entries, _signed(self._state.identity, tombstone))

    def is_relay_only(self) -> bool:
        return self.roster().is_relay_only(self._state.identity.fingerprint)

    def give_up_reading(self) -> None:
        with self._database.transaction(durable=True):
            if not self.is_relay_only():
                limit = self.roster().giving_up_reading()
                self._update(self._entries(), _signed(self._state.identity, limit))

    def confirm(self, key: str) -> None:
        """Take in a device that a relay-only hub has introduced."""
        with self._database.transaction(durable=True):
            roster = self.roster()
            if key in roster.waiting and (add := roster.adding(key)):
                self._update(self._entries(), _signed(self._state.identity, add))

    def issue(self, token: Token) -> None:
        self._require_deciding("make a token")
        with self._database.transaction(durable=True):
            entries = self._entries()
            issued = self._roster_of(entries).issuing(token)
            self._update(entries, _signed(self._state.identity, issued))

    def introduce_own(self, new: Identity, name: str) -> None:
        """A key that this machine is about to take, so that it stays a member with no code."""
        old = self._state.identity
        with self._database.transaction(durable=True):
            entries = self._entries()
            added = self._roster_of(entries).adding(new.fingerprint)
            made = _signed(new, Add(subject=old.fingerprint)) | _signed(new, Card(name=name), 1)
            self._store(entries, entries | made | (_signed(old, added) if added else {}))

    def settle(self) -> None:
        """Act on the statements that are held, as after a change of key."""
        with self._database.transaction(durable=True):
            self._update(self._entries(), {})

    def _admissible(self, new: Entries, held: Entries, sender: Peer) -> Entries:
        """A device that is taken back does not bring the removals that it made while it was out."""
        admitted: Entries = {}
        before, merged = self._roster_of(held), self._roster_of(held | new)
        removable = {*before.members, *before.tokens}
        for id_, entry in new.items():
            statement, has_room = entry.statement, len(held) + len(admitted) < MOST_STATEMENTS
            if isinstance(statement, RelayOnly) and before.is_relay_only(statement.signer):
                continue  # a second could disown its earlier introductions, and so remove devices
            if isinstance(statement, Tombstone):
                if any(each.made_relay_only(id_, statement) for each in (before, merged)):
                    continue
                is_sound = statement.signer in merged.introducers and merged.stands(id_, statement)
                if not is_sound and (sender.relay_only or merged.is_relay_only(sender.fingerprint)):
                    continue  # or it could remove devices with a key that it has made up
                if statement.signer == sender.fingerprint and not merged.stands(id_, statement):
                    continue
                has_room |= statement.subject in removable
                removable.discard(statement.subject)
            if has_room:
                admitted[id_] = entry
        return admitted

    def _update(self, entries: Entries, new: Entries) -> None:
        """Private projects are learnt before any member is granted anything."""
        before, roster = self._roster_of(entries), self._roster_of(entries | new)
        kept = {id_: (entries | new)[id_] for id_ in roster.worth_keeping()}
        self._store(entries, kept)
        for key in before.waiting.keys() & roster.members:
            adopt_private(self._state.choices, roster.cards[key].private)
        members, tokens = roster.members, roster.tokens
        arrived = (kept[id_].statement for id_ in kept.keys() - entries.keys())
        lost = self._read_cards(
            [each for each in arrived if isinstance(each, Card)], before, roster
        )
        peers = self._state.peers
        for peer in [*peers.all(), *peers.kept()]:
            key = peer.fingerprint
            is_out = roster.removals(key).keys() - before.removals(key).keys()
            if key not in (*members, *tokens) and (peer.member or peer.store_only or is_out):
                self._drop(peer, roster)
        for token in tokens.values():
            if not peers.reader(token.subject):
                self._add_token(token)
        certificates = {e.statement.signer: e.signed.certificate for e in kept.values()}
        for key in members:
            known = peers.by_fingerprint(key)
            if not (known and known.member):
                self._add(certificates[key], roster)
            if not (known and known.member) or roster.cards[key] != before.cards.get(key):
                peers.set_own_addresses(key, _addresses_on(roster.cards[key]))
            self._set_role(key, roster)
        for key in roster.waiting.keys() - before.waiting.keys():
            self._state.home.add_news(
                f"{name_from(roster.cards[key].name, 'device')} waits to join your devices"
                f"{self._other(roster.waiting[key])}. See `memspace device confirm`."
            )
        # Last, since a grant that was just written again may be one that had been withdrawn.
        Receipts(self._state).check_own(lost)

    def _read_cards(self, cards: list[Card], before: Roster, roster: Roster) -> list[str]:
        """Returns the receipts of this device's own that a rollback has lost."""
        state, lost = self._state, []
        for card in cards:
            key, old = card.signer, before.cards.get(card.signer, Card())
            if key in before.cards and card is roster.cards[key] and card.signers != old.signers:
                state.peers.clones.note_card(key, card.signers)
            if key in roster.waiting or before.is_relay_only(key):
                continue
            if key != state.identity.fingerprint:
                adopt_private(state.choices, set(card.private) - set(old.private))
            elif unknown := Receipts(state).unknown(card.receipts):
                adopt_private(state.choices, card.private, own=True)
                lost += unknown
        return lost

    def _add(self, pem: bytes, roster: Roster) -> None:
        from memspace.node.mesh.devices.certificates import accept

        state, certificate = self._state, accept(pem)
        peer = state.befriend(certificate, roster.cards[certificate.fingerprint].name)
        if not roster.is_relay_only(peer.fingerprint):
            grant_to_member(state.choices, peer.fingerprint)
        state.peers.set_member(peer)
        by = self._other(roster.introducers[peer.fingerprint])
        state.audit.change("join", f"{peer.name}, key {peer.fingerprint[:16]}{by}")
        if by:
            state.home.add_news(f"{peer.name} has joined your devices{by}.")

    def _set_role(self, key: str, roster: Roster) -> None:
        state, is_hub, relay_only = self._state, roster.cards[key].hub, roster.is_relay_only(key)
        peer = state.peers.by_fingerprint(key)
        if peer is None or (peer.hub, peer.relay_only) == (is_hub, relay_only):
            return
        if relay_only != peer.relay_only:
            (withdraw_all if relay_only else grant_to_member)(state.choices, key)
            role = "only relays, and reads nothing" if relay_only else "is a full member again"
            state.audit.change("hub", f"{peer.name} {role}")
        state.peers.set_role(peer, is_hub, relay_only)

    def _add_token(self, token: Token) -> None:
        from memspace.node.mesh.devices.certificates import accept

        state, by = self._state, self._other(token.signer)
        peer = state.befriend(accept(token.certificate.encode()), token.name)
        state.peers.set_store_only(peer)
        state.audit.change("token", f"{peer.name}, key {peer.fingerprint[:16]}{by}")
        if by:
            state.home.add_news(f"The token {peer.name} may now send history to your devices{by}.")

    def _drop(self, peer: Peer, roster: Roster) -> None:
        state, keep = self._state, roster.is_kept(peer.fingerprint)
        if peer.kept and keep and not peer.store_only:
            return
        state.unpair(peer, keep)
        removers = [each.signer for each in roster.removals(peer.fingerprint).values()]
        if not removers:
            by = ", since a removed device had added it"
        else:
            is_own = state.identity.fingerprint in removers
            by = "" if is_own else self._other(removers[0])
        state.audit.change("unpair", f"{peer.name}, key {peer.fingerprint[:16]}{by}")
        if by:
            state.home.add_news(f"{peer.name} was removed from your devices{by}.")

    def _other(self, key: str) -> str:
        """Words for who did it, unless this device did."""
        if key == self._state.identity.fingerprint:
            return ""
        peer = self._state.peers.by_fingerprint(key)
        return f", through {peer.name if peer else f'key {key[:16]}'}"

    def _require_deciding(self, action: str) -> None:
        if self.is_relay_only():
            raise MemspaceError(f"A relay-only hub cannot {action}. Do it on another of yours.")

    def _require_room(self, roster: Roster) -> None:
        if sum(not roster.removals(key) for key in roster.introducers) > MOST_MEMBERS:
            raise GroupIsFull

    def _store(self, old: Entries, new: Entries) -> None:
        gone = [(id_,) for id_ in old.keys() - new.keys()]
        self._database.run_many("DELETE FROM statements WHERE id = ?", gone)
        added = [(id_, *astuple(new[id_].signed)) for id_ in new.keys() - old.keys()]
        self._database.run_many("INSERT INTO statements VALUES (?, ?, ?, ?)", added)

    def _entries(self) -> Entries:
        rows = self._database.rows("SELECT id, body, signature, certificate FROM statements")
        return {id_: statements.trusted(Signed(*signed)) for id_, *signed in rows}

    def _roster_of(self, entries: Entries) -> Roster:
        by_id = {id_: entry.statement for id_, entry in entries.items()}
        return Roster(self._state.identity.fingerprint, by_id)


def _signed(identity: Identity, statement: statements.Statement, counter: int = 0) -> Entries:
    if isinstance(statement, Decision):
        statement = replace(statement, nonce=os.urandom(8).hex())
    else:
        statement = replace(statement, counter=counter)
    entry = statements.sign(identity, statement)
    return {entry.signed.id: entry}


def _addresses_on(card: Card) -> list[Address]:
    addresses = []
    for text in card.addresses[:_MOST_ADDRESSES]:
        with suppress(BadInput):
            addresses.append(Address.parse(text))
    return addresses
