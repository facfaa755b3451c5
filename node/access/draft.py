"""Choices to try a change on, so that its effect can be told before it is made."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from memspace.node.access.choices import Choice, Choices, Kind

_OF_SHARING: tuple[Kind, ...] = ("share", "exempt", "private", "except", "exclude")


class Draft(Choices):
    """A copy, in memory, of those that `Sharing` goes by. It writes nothing."""

    def __init__(self, real: Choices) -> None:
        super().__init__(real.path.parent)
        with real.reading():
            self._rows = {each[:4]: each for kind in _OF_SHARING for each in real.select(kind)}

    def select(
        self, kind: Kind, subject: str | None = None, target_kind: str | None = None
    ) -> list[Choice]:
        return [
            each
            for each in self._rows.values()
            if each.kind == kind
            and subject in (None, each.subject)
            and target_kind in (None, each.target_kind)
        ]

    def add(self, choices: Iterable[Choice]) -> None:
        self._rows.update({choice[:4]: choice for choice in choices})

    def remove(self, choices: Iterable[Choice]) -> None:
        for choice in list(choices):
            self._rows.pop(choice[:4], None)

    @contextmanager
    def changing(self) -> Iterator[None]:
        yield

    reading = changing
