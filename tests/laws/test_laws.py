"""A short run of the state machine. `make laws` makes a long one."""

from laws.machine import explore
from laws.world import templates


def test_the_laws_hold():
    with templates() as template:
        explore(template, steps=160)
