"""What one device may read here, told by workspace name."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from memspace.node.access.choices import ALL, Grant, covered
from memspace.node.archive.workspaces import LocalWorkspace


class SharedWorkspace(Struct, frozen=True, kw_only=True):
    name: str
    copy: bool
    docs: bool
    expires: datetime | None


class Share(Struct, frozen=True, kw_only=True):
    device: str
    all: bool
    """Whether later workspaces are covered too."""
    copy: bool
    docs: bool
    expires: datetime | None
    """With `copy` and `docs`, the terms of `all`."""
    workspaces: list[SharedWorkspace]
    withheld: list[str]
    """The workspaces that `all` leaves out."""


def share_of(device: str, grants: Sequence[Grant], workspaces: Sequence[LocalWorkspace]) -> Share:
    workspaces = sorted(workspaces, key=lambda workspace: workspace.name)
    opened = covered(grants, workspaces)
    blanket = next((grant for grant in grants if grant.workspace == ALL), None)
    return Share(
        device=device,
        all=blanket is not None,
        copy=blanket.copy if blanket else False,
        docs=blanket.docs if blanket else False,
        expires=blanket.expires if blanket else None,
        workspaces=[
            SharedWorkspace(
                name=workspace.name, copy=grant.copy, docs=grant.docs, expires=grant.expires
            )
            for workspace in workspaces
            if (grant := opened.get(workspace.id))
        ],
        withheld=[w.name for w in workspaces if blanket and w.id not in opened],
    )
