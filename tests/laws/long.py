"""The long runs, and the proof that the machines find faults: `make laws [STEPS=N] [SEED=N]`."""

import os
import re

import pytest
from laws import group_machine
from laws.machine import explore
from laws.world import scratch, templates

from memspace.node.access import projects, viewer
from memspace.node.archive.touches import Touches
from memspace.node.backup import backups
from memspace.node.copies.copy import CopyWriter
from memspace.node.mesh.devices import group
from memspace.node.mesh.devices.roster import Roster

STEPS = int(os.environ.get("LAWS_STEPS", "10000"))
SEED = int(os.environ.get("LAWS_SEED", "0"))
MOST_STEPS_TO_A_FAULT = 5000


@pytest.fixture
def template(home):
    with templates() as folder:
        yield folder


def test_the_laws_hold(template):
    print(f"\nThe laws held for {explore(template, STEPS, SEED):,} steps, with seed {SEED}.")


def refusals_do_not_follow_a_move(patch):
    def only_folders(folder, ask_git=True):
        return {mark for mark in marks_on_disk(folder, False) if mark[0] == "folder"}

    marks_on_disk = projects.marks_on_disk
    patch.setattr(projects, "marks_on_disk", only_folders)


def touches_are_ignored(patch):
    patch.setattr(Touches, "store", lambda *_, **__: None)


def a_restore_drops_the_presents_refusals(patch):
    def replace_refusals(ours, theirs):
        ours.remove(ours.select("private") + ours.select("except"))
        adopt(ours, theirs)

    adopt = backups.adopt_refusals
    patch.setattr(backups, "adopt_refusals", replace_refusals)


def queries_leave_a_private_workspace(patch):
    patch.setattr(viewer, "may_leave", lambda *_: True)


def a_copy_keeps_an_erased_record(patch):
    patch.setattr(CopyWriter, "_take_back", lambda *_: 0)


@pytest.mark.parametrize(
    ("plant", "laws"),
    [
        (refusals_do_not_follow_a_move, "127"),
        (touches_are_ignored, "1"),
        (a_restore_drops_the_presents_refusals, "1"),
        (queries_leave_a_private_workspace, "7"),
        (a_copy_keeps_an_erased_record, "36"),
    ],
)
def test_a_planted_fault_is_found(template, monkeypatch, plant, laws):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=f"^law [{laws}]") as failure:
        explore(template, MOST_STEPS_TO_A_FAULT)
    steps = re.match(r"At step \d+", failure.value.__notes__[-1])[0]
    print(f"\n{plant.__name__}: {steps}, {str(failure.value).splitlines()[0]}")


def test_the_groups_laws_hold(home):
    """A step here is several devices' work, so fewer are taken."""
    with scratch() as folder:
        steps = group_machine.explore(folder, STEPS // 5, SEED)
    print(f"\nThe group's laws held for {steps:,} steps, with seed {SEED}.")


def a_removed_device_brings_another_in(patch):
    patch.setattr(Roster, "_made_under", lambda *_: [])


def private_stays_on_one_device(patch):
    patch.setattr(group, "adopt_private", lambda *_, **__: None)


def a_lost_card_is_counted_past(patch):
    patch.setattr(Roster, "_shows_rollback", lambda *_: False)


def keep_does_not_travel(patch):
    patch.setattr(Roster, "is_kept", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "laws"),
    [
        (a_removed_device_brings_another_in, "C"),
        (private_stays_on_one_device, "A"),
        (a_lost_card_is_counted_past, "A"),
        (keep_does_not_travel, "D"),
    ],
)
def test_a_fault_planted_in_the_group_is_found(home, monkeypatch, plant, laws):
    plant(monkeypatch)
    with scratch() as folder, pytest.raises(AssertionError, match=f"^law [{laws}]") as failure:
        group_machine.explore(folder, MOST_STEPS_TO_A_FAULT // 5)
    steps = re.match(r"At step \d+", failure.value.__notes__[-1])[0]
    print(f"\n{plant.__name__}: {steps}, {str(failure.value).splitlines()[0]}")
