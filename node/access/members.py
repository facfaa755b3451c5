"""What my own devices are granted, and how a project that is private on one is private on all."""

from collections.abc import Iterable

from memspace.node.access.choices import EVERYONE, HEARD, Choice, Choices
from memspace.node.access.projects import TRAVELLING, Mark
from memspace.node.access.sharing import Sharing, Terms


def grant_to_member(choices: Choices, device: str) -> None:
    """An ordinary grant, written once, so that the owner can narrow it. Exceptions stay."""
    Sharing(choices, []).share_all(device, [], Terms(copy=True, docs=True), "never")


def adopt_private(choices: Choices, projects: Iterable[Iterable[Mark]], own: bool = False) -> None:
    """For good: if another device could free a project here, so could its thief.

    Its `own`, which a rollback lost, this device goes on telling to newcomers.
    """
    held = {choice.mark for choice in choices.refusals(EVERYONE)}
    adopted = []
    for project in projects:
        marks = sorted(mark for mark in project if mark[0] in TRAVELLING)
        for mark in set(marks) - held:
            adopted.append(Choice("private", EVERYONE, *mark, HEARD * (not own) + marks[0][1]))
            held.add(mark)
    if adopted:
        choices.add(adopted)
