import random

import msgspec
import pytest
from msgspec.structs import replace

from memspace.node.mesh.devices import certificates, statements
from memspace.node.mesh.devices.roster import MOST_MEMBERS, Roster
from memspace.node.mesh.devices.statements import Add, Card, Token, Tombstone


class Statements(dict):
    def paired(self, *pairs):
        for one, other in pairs:
            for signer, subject in ((one, other), (other, one)):
                self[f"card {signer}"] = Card(signer=signer, counter=1, name=signer)
                if add := Roster(signer, self).adding(subject):
                    self.put(replace(add, signer=signer))
            if add := Roster(one, self).adding(other):
                self.put(replace(add, signer=one))
        return self

    def removed(self, by, subject, keep=False):
        return self.put(replace(Roster(by, self).removing(subject, keep), signer=by))

    def issued(self, by, subject):
        token = Token(signer=by, subject=subject, name=subject, certificate="", sealing_key=b"")
        self.put(Roster(by, self).issuing(token))
        return self

    def tokens(self, me):
        return "".join(sorted(Roster(me, self).tokens))

    def put(self, statement):
        self[id_ := f"{random.Random(repr(statement)).getrandbits(64):x}"] = statement
        return id_

    def members(self, me):
        return "".join(sorted(Roster(me, self).members))

    def copy(self):
        return Statements(self)


@pytest.fixture
def chain():
    return Statements().paired("ab", "bc", "cd")


def test_a_chain_of_pairings_is_one_group(chain):
    assert [chain.members(me) for me in "ad"] == ["bcd", "abc"]


def test_two_groups_merge_by_one_pairing(chain):
    assert chain.paired("xy").members("a") == "bcd"
    assert chain.paired("yc").members("x") == "abcdy"


def test_a_stranger_that_calls_a_member_its_own_is_none(chain):
    chain["card x"] = Card(signer="x")
    chain.put(Add(signer="x", subject="a"))
    assert chain.members("a") == "bcd" and "card x" not in Roster("a", chain).worth_keeping()


def test_earlier_introductions_outlive_a_removal_and_later_ones_die(chain):
    thief = chain.copy().paired("bx")
    chain.removed("a", "b")
    assert thief.members("d") == "abcx"
    assert Statements(chain | thief).members("d") == "ac"


def test_an_introduction_counts_only_if_every_remover_had_heard_of_it(chain):
    later = chain.copy().paired("bx")
    later.removed("c", "b")
    chain.removed("a", "b")
    assert later.members("d") == "acx" and Statements(chain | later).members("d") == "ac"


def test_a_removed_device_brings_neither_itself_nor_another_back(chain):
    gone = chain.removed("a", "d"), chain.removed("a", "b")
    chain.paired("bx")
    for signer in "bx":
        for subject in "bd":
            chain.put(Add(signer=signer, subject=subject, lifts=gone))
            chain.put(Add(signer=signer, subject=subject, lifts=gone, after=tuple(chain)))
    assert [chain.members(me) for me in "ac"] == ["c", "a"]


def test_a_new_pairing_takes_it_back_without_its_thiefs_devices(chain):
    chain.removed("a", "b")
    chain.paired("bx", "cb", "by")
    assert chain.members("a") == "bcdy"
    chain.removed("d", "b")
    assert chain.members("a") == "cdy"


def test_a_removal_is_final_though_its_signer_is_removed_unaware(chain):
    other = chain.copy()
    chain.removed("a", "d")
    other.removed("c", "a")
    assert Statements(chain | other).members("b") == "c"


def test_a_kept_history_ends_only_by_a_removal_that_knew_it_was_kept(chain):
    other = chain.copy()
    chain.removed("a", "d", keep=True)
    other.removed("b", "d")
    both = Statements(chain | other)
    assert Roster("c", both).is_kept("d")
    both.removed("b", "d")
    assert not Roster("c", both).is_kept("d")


def test_the_highest_counter_wins_in_any_order():
    cards = {str(n): Card(signer="b", counter=n, name=f"b{n}") for n in (3, 10, 2)}
    held = Statements(cards).paired("ab")
    assert Roster("a", held).cards["b"].name == "b10"
    assert Roster("a", held).worth_keeping().isdisjoint({"2", "3"})


def test_a_flood_of_adds_does_not_push_out_the_nearest(chain):
    chain.paired(*(("d", f"x{n}") for n in range(40)))
    members = Roster("a", chain).members
    assert len(members) == MOST_MEMBERS - 1 and members[:3] == ["b", "c", "d"]


def test_only_the_signers_own_unaltered_words_verify():
    me, other = certificates.new_identity(), certificates.new_identity()
    statement, signed = statements.sign(me, Tombstone(subject="b"))
    assert statements.verified(signed).statement == statement
    claimed = msgspec.json.encode(statement)
    forgeries = [
        replace(signed, body=signed.body.replace(b'"b"', b'"c"')),
        replace(signed, body=signed.body.replace(b"tombstone", b"add")),
        replace(signed, body=signed.body.replace(b"tombstone", b"later")),
        replace(signed, signature=b""),
        replace(signed, certificate=b"\xff"),
        replace(signed, body=b"[" * 100_000),
        statements.Signed(
            claimed, certificates.sign(other, "tombstone", claimed), other.certificate.encode()
        ),
    ]
    assert not any(map(statements.verified, forgeries))


def test_a_token_is_known_to_every_member_and_any_may_revoke_it(chain):
    chain.issued("a", "t").issued("x", "u")
    assert (chain.tokens("d"), chain.members("d")) == ("t", "abc")
    chain.removed("d", "t")
    assert chain.tokens("a") == ""


def test_a_token_adds_nobody_and_makes_no_token(chain):
    chain.issued("a", "t").paired("tx").issued("t", "u")
    assert (chain.members("a"), chain.tokens("a")) == ("bcd", "t")


def test_a_members_key_is_never_a_token(chain):
    assert chain.issued("a", "c").tokens("d") == ""


def test_earlier_tokens_outlive_their_makers_removal_and_later_ones_die(chain):
    thief = chain.issued("b", "t").copy().issued("b", "u")
    chain.removed("a", "b")
    merged = Statements(chain | thief)
    assert (thief.tokens("d"), merged.tokens("d")) == ("tu", "t")
    merged.paired("ab").issued("b", "v")
    assert merged.tokens("d") == merged.tokens("b") == "tv"


def test_a_token_with_another_keys_certificate_is_refused():
    maker, own, other = (certificates.new_identity() for _ in range(3))
    token = Token(subject=own.fingerprint, name="ci", certificate=own.certificate, sealing_key=b"")
    assert statements.verified(statements.sign(maker, token).signed)
    for wrong in (other.certificate, "nonsense"):
        forged = statements.sign(maker, replace(token, certificate=wrong))
        assert statements.verified(forged.signed) is None
