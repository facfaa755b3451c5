"""Tells terminals and scripts apart, since each has an `@last` of its own."""

import os


def seat_name() -> str:
    """The controlling terminal's session, so that pipes and `$(…)` share it; else the parent."""
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK))
    except (OSError, AttributeError):
        return f"parent-{os.getppid()}"
    return f"terminal-{os.getsid(0)}"
