"""Who is reading, and how far they may see."""

from typing import Literal, NamedTuple

DOCUMENT = "doc"
"""The source of the records that a peer needs a grant of documents for."""

Audience = Literal["raw", "local", "peer"]
"""`raw` is the owner at a terminal. `local` is redacted. `peer` also gets stubs and `~`."""


class Scope(NamedTuple):
    workspaces: frozenset[str]
    """Ids. A record is visible only if its workspace and all that it touched are among them."""
    audience: Audience = "local"
    documents: frozenset[str] = frozenset()
    """For a peer, those of the workspaces whose documents it may read too."""

    @property
    def undisclosed(self) -> frozenset[str]:
        """The workspaces that are read without their documents."""
        return self.workspaces - self.documents if self.audience == "peer" else frozenset()

    def is_within(self, other: "Scope") -> bool:
        return self.workspaces <= other.workspaces and self.documents <= other.documents
