import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memspace.node.mesh.devices.state import PairingFailed
from memspace.node.mesh.pairing import codes
from memspace.node.mesh.pairing.codes import Invite, looks_like_invite
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput

PLACES = ["192.168.1.20", "[fd00::20]:9", "desk.example:65535", "[fe80::1%eth0]"]
SAMPLE = Invite("ab" * 16, "cd" * 16, tuple(map(Address.parse, PLACES)))
TEXT = str(SAMPLE)


@pytest.mark.parametrize("width", [1, 7, 72])
@pytest.mark.parametrize("line_break", ["\n", "\r\n> ", " \\\n  ", "-\n"])
def test_an_invite_survives_the_mail(width, line_break):
    wrapped = line_break.join(textwrap.wrap(TEXT, width))
    assert Invite.parse(f"\ufeff“{wrapped.upper()}”.\n") == SAMPLE


def test_any_slip_is_reported_as_damage():
    for place in range(len(TEXT)):
        before, after = TEXT[:place], TEXT[place + 1 :]
        slips = {before + letter + after for letter in ("", "a", "7", "0", "é", TEXT[place] * 2)}
        for damaged in slips - {TEXT} | {before}:
            assert looks_like_invite(damaged) or len(damaged) < len("memspace")
            with pytest.raises(BadInput, match="damaged or incomplete"):
                Invite.parse(damaged)


@given(st.binary(max_size=80))
def test_nonsense_with_a_good_checksum_is_damage_too(body):
    with pytest.raises(BadInput, match="damaged"):
        Invite.parse(codes._wrap(b"\x01" + body))


@pytest.mark.parametrize(
    "addresses", [(), (Address("\x1b[2J", 1),), (Address("desk", 0),), (Address("desk", 1),) * 9]
)
def test_its_addresses_are_checked(addresses):
    with pytest.raises(BadInput, match="damaged"):
        Invite.parse(str(SAMPLE._replace(addresses=addresses)))


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(BadInput, match="Upgrade memspace here"):
        Invite.parse(codes._wrap(b"\x02anything"))


def test_no_code_looks_like_an_invite():
    assert not any(looks_like_invite("-".join([word] * codes.LENGTH)) for word in codes.words())


def test_an_invite_needs_no_address_and_works_once(network, desk):
    other = network.machine("other").serve()
    joiner = network.machine("joiner")
    with desk.devices.pairing(invite=True, at=[str(other.address), str(desk.address)]) as pairing:
        assert not desk.state.window.awaits_words()
        assert joiner.devices.join(pairing.code).addresses == [str(desk.address)]
        assert pairing.wait().name == "joiner"
        with pytest.raises(PairingFailed, match="not waiting to pair"):
            network.machine("late").devices.join(pairing.code)


def test_nothing_is_sent_to_a_device_with_another_key(network, desk):
    other = network.machine("other").serve()
    with desk.devices.pairing(invite=True) as pairing, other.devices.pairing():
        with pytest.raises(PairingFailed, match="not the one that made this invite"):
            network.machine("joiner").devices.join(pairing.code, str(other.address))
        assert other.state.database.value("SELECT tries FROM pairing_window") == 0
