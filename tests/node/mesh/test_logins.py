"""ssh addresses, and the pauses after a failed login. tests/end_to_end/test_ssh.py has an sshd."""

import time

import pytest

from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.logins import Failure
from memspace.node.mesh.devices.statements import Card
from memspace.node.mesh.transports.ssh_failures import ended, stalled
from memspace.node.system.address import SshAddress
from memspace.origin.errors import BadInput
from support.nodes import pair

SERVER = SshAddress("server")


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("ssh://Build_Box", ("Build_Box", None, None)),
        (" SSH://me@example.test@host:2222/", ("host", "me@example.test", 2222)),
        ("ssh://[fd00::1]:22", ("fd00::1", None, 22)),
    ],
)
def test_an_address_keeps_what_was_written(text, address):
    assert SshAddress.parse(text) == address


@pytest.mark.parametrize(
    "rest",
    [
        *("", "-oProxyCommand=id", "-l@host", "me@-host", "a;id", "$(id)@host", "`id`", "a b"),
        *("a\nb", "%h", "a'b", "host:0", "host:65536", "host/path", "me:swordfish@host"),
    ],
)
def test_what_ssh_or_a_shell_would_read_is_no_address(rest):
    with pytest.raises(BadInput, match="not an ssh address") as raised:
        SshAddress.parse(f"ssh://{rest}")
    assert "swordfish" not in str(raised.value)


def test_an_ssh_address_neither_leaves_nor_arrives_in_a_card(network):
    desk, laptop = network.machine("desk").serve(), network.machine("laptop")
    pair(desk, laptop, mine=True)
    desk.devices.add_address("laptop", "ssh://me@private-name")
    Group(desk.state).describe_self(Card(name="desk", addresses=("ssh://elsewhere",)))
    laptop.devices.tell_mine()
    assert Group(laptop.state).roster().cards[desk.devices.fingerprint].addresses
    assert not laptop.state.peers.named("desk").logins
    assert "private-name" not in str(Group(laptop.state).roster().cards)
    assert desk.devices.remove_address("laptop", "ssh://me@private-name") == []


def test_pauses_grow_and_count_for_one_agent(network, monkeypatch):
    logins, now, tries = network.machine("laptop").state.peers.logins, time.time(), []
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    for minute in range(24 * 60):
        monkeypatch.setattr(time, "time", lambda minute=minute: now + 60 * minute)
        if logins.hold(SERVER) is None:
            assert not tries or logins.hold(SERVER), "two callers got the one try"
            logins.note_failure(SERVER, Failure("refused", "no"), by_node=True)
            tries.append(minute)
    assert tries == [0, 10, 30, 70, 150, 310, 630, 990, 1350]
    monkeypatch.setenv("SSH_AUTH_SOCK", "/agent")
    assert logins.hold(SERVER) is None
    logins.note_success(SERVER)
    assert logins.refusal_of_node(SERVER) == "no"


def test_a_key_that_waits_for_a_touch_counts_as_a_refusal():
    assert stalled(SERVER, "debug1: Server accepts key: id ED25519-SK\n").kind == "refused"
    assert stalled(SERVER, "debug1: Connecting to server\n").kind == "silent"


def test_a_bad_name_and_an_unknown_failure_are_put_in_words():
    log = "debug1: Reading\nssh: Could not resolve hostname server: Name or service not known\n"
    assert ended(SERVER, 255, log).reason.startswith("ssh cannot look up server")
    assert ended(SERVER, 255, "Bad owner\x1b[2J\ndebug1: x\n").reason == "ssh failed: Bad owner"
