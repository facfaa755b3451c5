"""What my own devices are granted, and how a project that is private on one is private on all."""

from collections.abc import Iterable

from memspace.node.access.choices import EVERYONE, HEARD, Choice, Choices
from memspace.node.access.projects import TRAVELLING, Mark
from memspace.node.access.sharing import Sharing, Terms


def grant_to_member(choices: Choices, device: str) -> None:
    """An ordinary grant, written once, so that the owner can narrow it. Exceptions stay."""
    Sharing(choices, []).share_all(device, [], Terms(copy=True, docs=True), "never")


def adopt_private(choices: Choices, projects: Iterable[Iterable[Mark]]) -> None:
    """For good: if another device could free a project here, so could its thief."""
    for project in projects:
        held = {choice.mark for choice in choices.refusals(EVERYONE)}
        if marks := sorted(mark for mark in project if mark[0] in TRAVELLING):
            heard = (Choice("private", EVERYONE, *mark, HEARD + marks[0][1]) for mark in marks)
            choices.add(choice for choice in heard if choice.mark not in held)
