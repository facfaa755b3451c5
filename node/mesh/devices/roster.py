"""Who is one of my devices, worked out from the statements alone: no order, and no clock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from memspace.node.mesh.devices.statements import (
    Add,
    Card,
    Decision,
    RelayOnly,
    Statement,
    Token,
    Tombstone,
)

MOST_MEMBERS = 32


class Roster:
    def __init__(self, me: str, statements: Mapping[str, Statement]) -> None:
        """The statements are by id."""
        self._me = me
        self._statements = statements
        self._adds = {id_: each for id_, each in statements.items() if isinstance(each, Add)}
        self._tombstones: dict[str, dict[str, Tombstone]] = defaultdict(dict)
        self._limits: dict[str, dict[str, RelayOnly]] = defaultdict(dict)
        self._card_ids: dict[str, str] = {}
        self.cards: dict[str, Card] = {}
        for id_, each in sorted(statements.items()):
            if isinstance(each, Tombstone):
                self._tombstones[each.subject][id_] = each
            elif isinstance(each, RelayOnly) and each.subject == each.signer:
                self._limits[each.subject][id_] = each
            elif (
                isinstance(each, Card) and each.counter >= self.cards.get(each.signer, each).counter
            ):
                self.cards[each.signer], self._card_ids[each.signer] = each, id_
        self._follow_adds()
        if void := {id_ for id_, add in self._adds.items() if self._is_disowned(id_, add)}:
            self._adds = {id_: add for id_, add in self._adds.items() if id_ not in void}
            self._follow_adds()

    @property
    def me(self) -> str:
        return self._me

    @property
    def members(self) -> list[str]:
        """Besides this device."""
        reached = (key for key in self.introducers if key != self._me and key in self.cards)
        return [key for key in reached if not self.removals(key)][: MOST_MEMBERS - 1]

    @property
    def tokens(self) -> dict[str, Token]:
        """By key: those that are not revoked, whether or not they have expired."""
        return {key: token for key, token in self.all_tokens.items() if not self.removals(key)}

    @property
    def all_tokens(self) -> dict[str, Token]:
        return {token.subject: token for token in self._counted_tokens().values()}

    @property
    def waiting(self) -> dict[str, str]:
        """The keys that only a relay-only hub has added, each with that hub."""
        members = self.members
        return {
            add.subject: add.signer
            for add in self._unconfirmed_adds().values()
            if add.subject in self.cards and add.subject not in (self._me, *members)
            if self.removals(add.subject).keys() <= set(add.lifts)
        }

    def is_relay_only(self, key: str) -> bool:
        return any(not self._lifters[id_] for id_ in self._limits_of(key))

    def is_harmless(self, key: str, accepted: set[str]) -> bool:
        """Whether it is relay-only, and exempts from that no decision but those accepted already.

        A thief could exempt the add of a key of its own, and send that add later.
        """
        return any(
            not self._lifters[id_] and accepted.issuperset(limit.heard)
            for id_, limit in self._limits_of(key).items()
        )

    def standing(self) -> set[str]:
        decisions = self._statements.items()
        return {id_ for id_, e in decisions if isinstance(e, Decision) and self.stands(id_, e)}

    def made_relay_only(self, id_: str, decision: Decision) -> bool:
        """Whether its signer had given up deciding, for all that anyone can tell."""
        return not isinstance(decision, RelayOnly) and any(
            id_ not in limit.heard and self._lifters[limit_id].isdisjoint(decision.after)
            for limit_id, limit in self._limits_of(decision.signer).items()
        )

    def removals(self, key: str) -> dict[str, Tombstone]:
        """Its tombstones that no new pairing has lifted."""
        return {id_: each for id_, each in self._tombstones[key].items() if not self._lifters[id_]}

    def is_kept(self, key: str) -> bool:
        """A removal without `keep` ends only those that its remover knew of."""
        removals = self.removals(key)
        ended = {id_ for each in removals.values() if not each.keep for id_ in each.after}
        return any(each.keep and id_ not in ended for id_, each in removals.items())

    def stands(self, id_: str, decision: Decision) -> bool:
        """Whether it was made before each removal of its signer, or after the return from it."""
        return decision.signer == self._me or not (
            self._made_under(id_, decision) or self.made_relay_only(id_, decision)
        )

    def worth_keeping(self) -> set[str]:
        """A removal is final, even if its signer is removed later."""
        known = {*self.introducers, *self.waiting}
        cards = (
            id_
            for id_, each in self._statements.items()
            if isinstance(each, Card) and each.signer in known
            if id_ == self._card_ids[each.signer] or self._shows_rollback(each)
        )
        return {
            *self._counted,
            *self._counted_tokens(),
            *self._unconfirmed_adds(),
            *(id_ for key in known for id_ in self._limits_of(key)),
            *cards,
            *(id_ for each in self._tombstones.values() for id_ in each),
        }

    def adding(self, subject: str) -> Add | None:
        """What this device must sign to take a key in. None if it has."""
        lifts, limits = [*self._tombstones[subject]], self._limits_of(subject)
        starts_over = self.removals(subject) and not self.cards.get(subject, Card()).relay_only
        lifts += [id_ for id_ in limits if starts_over or self._lifters[id_]]
        wanted = Add(subject=subject, lifts=_ids(lifts), after=self._returns())
        for add in self._adds.values():
            is_same = (add.signer, add.subject) == (self._me, subject)
            if is_same and (add.lifts, add.after) == (wanted.lifts, wanted.after):
                return None
        return wanted

    def issuing(self, token: Token) -> Token:
        return replace(token, after=self._returns())

    def giving_up_reading(self) -> RelayOnly:
        me, decisions = self._me, self._statements.items()
        own = (id_ for id_, each in decisions if isinstance(each, Decision) and each.signer == me)
        return RelayOnly(subject=me, heard=_ids(own), after=self._returns())

    def removing(self, subject: str, keep: bool) -> Tombstone:
        heard = (
            id_
            for id_, each in self._statements.items()
            if isinstance(each, Decision) and each.signer == subject and self.stands(id_, each)
        )
        after = _ids([*self._returns(), *self.removals(subject)])
        return Tombstone(subject=subject, keep=keep, heard=_ids(heard), after=after)

    def _counted_tokens(self) -> dict[str, Token]:
        """By id. They stand and fall with their signer as its adds do."""
        return {
            id_: each
            for id_, each in sorted(self._statements.items())
            if isinstance(each, Token) and each.subject not in self.introducers
            if each.signer in self.introducers and self.stands(id_, each)
            if not self._is_disowned(id_, each)
        }

    def _limits_of(self, key: str) -> dict[str, RelayOnly]:
        """One that a removed key has signed would undo its earlier introductions."""
        limits = self._limits[key].items()
        return {id_: each for id_, each in limits if self.stands(id_, each)}

    def _unconfirmed_adds(self) -> dict[str, Add]:
        hubs = {key for key in self.members if self.is_relay_only(key)}
        return {
            id_: add
            for id_, add in self._adds.items()
            if add.signer in hubs and id_ not in self._counted and not self._made_under(id_, add)
        }

    def _returns(self) -> tuple[str, ...]:
        return _ids(id_ for id_, add in self._adds.items() if add.subject == self._me and add.lifts)

    def _shows_rollback(self, older: Card) -> bool:
        """A device that was rolled back can count past its lost cards before it hears of them."""
        return not set(older.receipts[-1:]).issubset(self.cards[older.signer].receipts)

    def _made_under(self, id_: str, decision: Decision) -> list[str]:
        """The removals of its signer that were in force, for all that anyone can tell."""
        return [
            tombstone
            for tombstone, removal in self._tombstones[decision.signer].items()
            if id_ not in removal.heard and self._lifters[tombstone].isdisjoint(decision.after)
            if not self._answers(decision, removal)
        ]

    def _answers(self, decision: Decision, removal: Tombstone) -> bool:
        """Two devices that removed each other pair again: neither's add could wait for the other's.

        So a removed key may take back its own removal of its remover, and nothing else.
        """
        if not isinstance(decision, Add) or not decision.lifts:
            return False
        in_force = self.removals(decision.subject)
        return (
            decision.subject == removal.signer
            and decision.subject in self.introducers
            and all(
                in_force[id_].signer == decision.signer for id_ in in_force.keys() & decision.lifts
            )
        )

    def _is_disowned(self, id_: str, decision: Decision) -> bool:
        """Once it is taken back, this device disowns what a thief may have added with its key."""
        return decision.signer == self._me and any(
            self._lifters[tombstone] for tombstone in self._made_under(id_, decision)
        )

    def _follow_adds(self) -> None:
        """Outward from this device, so that no removed key can vouch for its own return."""
        self.introducers = {self._me: self._me}
        """Each key that a chain of adds reaches, with who added it. The nearest come first."""
        self._counted: set[str] = set()
        self._lifters: dict[str, set[str]] = defaultdict(set)
        while found := [
            (id_, add)
            for id_, add in sorted(self._adds.items())
            if id_ not in self._counted and add.signer in self.introducers and self.stands(id_, add)
        ]:
            for id_, add in found:
                self._counted.add(id_)
                self.introducers.setdefault(add.subject, add.signer)
                ended = {*self._tombstones[add.subject], *self._limits[add.subject]}
                for lifted in ended.intersection(add.lifts):
                    self._lifters[lifted].add(id_)


def _ids(ids: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(ids))
