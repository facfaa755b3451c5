"""What a paired device may read, as it is reported."""

from datetime import datetime

from msgspec import Struct


class SharedWorkspace(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    copy: bool
    docs: bool
    expires: datetime | None
    keep: bool = False


class Share(Struct, frozen=True, kw_only=True):
    device: str
    all: bool
    """Whether later workspaces are covered too."""
    copy: bool
    docs: bool
    expires: datetime | None
    keep: bool
    """With `copy`, `docs` and `expires`, the terms of `all`."""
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
