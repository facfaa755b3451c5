"""Short runs of the state machines. `make laws` makes long ones."""

from laws import group_machine
from laws.machine import explore
from laws.world import scratch, templates


def test_the_laws_hold():
    with templates() as template:
        explore(template, steps=160)


def test_the_groups_laws_hold():
    with scratch() as folder:
        group_machine.explore(folder, steps=48)
