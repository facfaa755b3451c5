"""An Origin is a workspace on a device, named the same way whether it is here or there.

Selectors say which to read: `desk/orders`, `desk`, `orders`, `desk/*` or `*/orders`.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from memspace.origin.errors import BadInput
from memspace.origin.ref import NAME

OriginKind = Literal["local", "remote"]


class Origin(Struct, frozen=True):
    name: str
    kind: OriginKind
    current: bool
    """Whether it is the project that the asker stands in."""
    detail: str


class Workspace(Struct, frozen=True, kw_only=True):
    """What a device tells about one of its workspaces."""

    id: str
    name: str
    project: str
    """The git remote, else the name: equal for every checkout of a project."""
    records: int = 0
    last: datetime | None = None
    former_projects: tuple[str, ...] = ()
    """What the asker remembers it as, from before a rename. It is never sent."""

    def describe(self) -> str:
        facts = [f"{self.records:,} record{'s' * (self.records != 1)}"]
        if self.last:
            facts.append(f"last {self.last.astimezone():%Y-%m-%d}")
        if self.project != self.name:
            facts.append(self.project)
        return ", ".join(facts)


_SELECTOR = re.compile(rf"({NAME}|\*)(?:/({NAME}|\*))?")


class Selector(NamedTuple):
    """None stands for any."""

    text: str
    device: str | None
    workspace: str | None

    @classmethod
    def parse(cls, text: str, known: Mapping[str, Sequence[Workspace]]) -> Self:
        """`known` gives each device's workspaces, to tell what a single word names."""
        match = _SELECTOR.fullmatch(text.strip().lower())
        if match is None:
            raise BadInput(
                f"{text[:80]!r} is not an origin. Write DEVICE/WORKSPACE, DEVICE or WORKSPACE; "
                "`memspace origins` lists them."
            )
        first, second = (None if word == "*" else word for word in match.groups())
        if match[2] is not None:
            return cls(text, first, second)
        if first not in known:
            return cls(text, None, first)
        selector = cls(text, first, None)
        for workspaces in known.values():
            selector.refuse_ambiguity(workspaces)
        return selector

    def refuse_ambiguity(self, workspaces: Sequence[Workspace]) -> None:
        word = self.device
        if "/" not in self.text and any(workspace.name == word for workspace in workspaces):
            raise BadInput(
                f"{word!r} names both a device and a workspace. Write '{word}/*' or '*/{word}'."
            )

    def reaches(self, device: str) -> bool:
        return self.device in (None, device)

    def matches(self, device: str, workspace: Workspace) -> bool:
        return self.reaches(device) and self.workspace in (None, workspace.name)


class Where(NamedTuple):
    """The origins that a question is about. With nothing set, all of them."""

    selectors: Sequence[str] = ()
    projects: Sequence[str] = ()
    """Only the workspaces of these projects."""
    quoted_folder: str = ""
    """A local one that the question holds text from, wherever it is asked."""
    quoted_workspaces: Sequence[str] = ()
    """Likewise, by name."""
    tell_only_mine: bool = False
    """Its words go to no guest, whose offline copy may answer instead."""
