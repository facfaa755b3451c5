"""What `memspace mcp install` gives the real agents, with nobody there to approve anything."""

import pytest
from agents.rig import PACKAGES


@pytest.mark.parametrize("host", PACKAGES)
def test_a_new_session_gets_the_packet(network, agent, host):
    laptop = network.machine("laptop")
    laptop.run("note", "save", "editor", "I use helix", "--global")
    laptop.run("mcp", "install", host, "--hook")
    assert "I use helix" in agent(laptop, host, "Hello.").sent(0)
