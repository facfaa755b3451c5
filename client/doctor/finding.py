"""What a check reports."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

State = Literal["ok", "off", "unchecked", "warning", "fault", "fixed"]
SET_UP = "Run `memspace setup`."


class Finding(Struct, frozen=True):
    check: str
    subject: str
    """The shell, agent, source or device; else the check's name."""
    state: State
    """`off` is not set up, or asleep. `unchecked` had to wait for another fault to be mended."""
    message: str
    remedy: str | None = None
    fixable: bool = False


class Sign(NamedTuple):
    """A finding as a check makes it."""

    state: State
    message: str
    remedy: str | None = None
    subject: str | None = None
    mend: Callable[[], object] | None = None
    """Only what loses nothing, opens no port and overrides no choice of the user's."""

    def found_by(self, check: str) -> Finding:
        subject, fixable = self.subject or check, self.mend is not None
        remedy = "Run `memspace doctor --fix`." if fixable else self.remedy
        return Finding(check, subject, self.state, self.message, remedy, fixable)
