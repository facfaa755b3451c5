"""Who is asking, and what they may see. Every read of an archive takes a `Viewer`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from memspace.node.access.choices import EVERYONE, Choices
from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import Sharing
from memspace.origin.errors import StillImporting


class Owner(Struct, frozen=True):
    raw: bool = False


class Agent(Struct, frozen=True):
    workspace: str
    """The id of the one that it works in: it sees no other private project."""
    raw: bool = False


class Peer(Struct, frozen=True):
    fingerprint: str


class Embedder(Struct, frozen=True):
    is_endpoint: bool


Who = Owner | Agent | Peer | Embedder


class Viewer(Struct, frozen=True):
    """`Viewer()` sees nothing."""

    workspaces: frozenset[str] = frozenset()
    """Ids. A record is visible only if its workspace and all that it worked in are among them."""
    documents: frozenset[str] = frozenset()
    """Those whose indexed documents are visible too."""
    copyable: frozenset[str] = frozenset()
    """Those that a peer may keep an offline copy of."""
    text: Literal["peer", "masked", "raw"] = "peer"
    """A peer gets masks, stubs for what is not the owner's own text, and `~`."""
    must_wait: bool = False
    """During a long import, all but the owner get names and counts, and no text."""

    def require_text(self) -> None:
        if self.must_wait:
            raise StillImporting

    def only(self, workspaces: Iterable[str]) -> "Viewer":
        kept = self.workspaces.intersection(workspaces)
        return replace(
            self, workspaces=kept, documents=self.documents & kept, copyable=self.copyable & kept
        )

    def is_within(self, other: "Viewer") -> bool:
        return self.workspaces <= other.workspaces and self.documents <= other.documents


NOBODY = Viewer()


def viewer_for(
    who: Who, choices: Choices, workspaces: Sequence[LocalWorkspace], now: datetime, importing: bool
) -> Viewer:
    ids = frozenset(w.id for w in workspaces)
    if isinstance(who, Owner):
        return Viewer(ids, ids, text="raw" if who.raw else "masked")
    sharing = Sharing(choices, workspaces)
    match who:
        case Peer():
            readable = sharing.readable(who.fingerprint, now)
            documents = frozenset(id_ for id_, terms in readable.items() if terms.docs)
            copyable = frozenset(id_ for id_, terms in readable.items() if terms.copy)
            return Viewer(frozenset(readable), documents, copyable, must_wait=importing)
        case Agent():
            private = sharing.refused()
            ids -= private - (
                sharing.same_project(who.workspace) if who.workspace in private else set()
            )
        case Embedder(is_endpoint=True):
            ids -= sharing.refused()
        case Embedder():
            importing = False
    is_raw = isinstance(who, Agent) and who.raw
    return Viewer(ids, ids, text="raw" if is_raw else "masked", must_wait=importing)


def may_leave(
    involved: Iterable[LocalWorkspace],
    choices: Choices,
    workspaces: Sequence[LocalWorkspace],
    to: str = EVERYONE,
) -> bool:
    """Whether a query, a note or an error from these places may be told to a device, or at all."""
    subjects = [each for each in {EVERYONE, to} if choices.refusals(each)]
    if not subjects:
        return True
    places = list(involved)
    ids = {workspace.id for workspace in places}
    sharing = Sharing(choices, [*(w for w in workspaces if w.id not in ids), *places])
    return all(ids.isdisjoint(sharing.refused(subject)) for subject in subjects)
