"""What one device may read here, told by workspace name."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import asdict

from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import Sharing, Terms
from memspace.node.mesh.devices.peers import Peer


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
    unidentified: list[str]
    """Those of them whose folders were gone before any sync, and may be a private project's."""

    def advice(self) -> str | None:
        if not self.unidentified:
            return None
        return (
            f"The folder of {', '.join(self.unidentified)} was gone before any sync, so it may "
            f"have held private work. If not: memspace share add {' '.join(self.unidentified)} "
            f"--with {self.device}{' --copy' * self.copy}{' --docs' * self.docs}"
        )


def share_of(peer: Peer, sharing: Sharing, workspaces: Sequence[LocalWorkspace]) -> Share:
    now, device = datetime.now(UTC), peer.fingerprint
    readable, blanket = sharing.readable(device, now), sharing.blanket(device, now)
    withheld = [w for w in workspaces if blanket and w.id not in readable]
    refused = sharing.refused() | sharing.refused(device)
    return Share(
        device=peer.name,
        all=blanket is not None,
        **asdict(blanket or Terms()),
        workspaces=[
            SharedWorkspace(name=w.name, **asdict(readable[w.id]))
            for w in workspaces
            if w.id in readable
        ],
        withheld=[w.name for w in withheld],
        unidentified=[w.name for w in withheld if not w.seen and w.id not in refused],
    )
