"""How far back an unfinished import has reached. The archive keeps it, so any process can tell."""

import time

from memspace.node.system.database import Database
from memspace.origin.answer import MAY_BE_MISSING

BEHIND = f"the index is catching up, so some {MAY_BE_MISSING}"
_UNFINISHED = "the first sync has not finished"
_HOUR = 3600


def complete_since(db: Database) -> int | None:
    """All history after this many seconds since 1970 can be searched. None if all of it can."""
    since: int | None = db.value("SELECT complete_since FROM counters")
    return since


def set_complete_since(db: Database, seconds: float | None) -> None:
    """Rounded up to an hour, so that it does not date the end of some private session."""
    since = None if seconds is None else (int(seconds) // _HOUR + 1) * _HOUR
    db.run("UPDATE counters SET complete_since = ?", (since,))


def missing_note(db: Database) -> str | None:
    """What the owner's answer may lack."""
    if (since := complete_since(db)) is None:
        return None
    if since > time.time():
        return f"{_UNFINISHED}, so some {MAY_BE_MISSING}"
    moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(since))
    return f"{_UNFINISHED}: this reaches back to {moment}, and older {MAY_BE_MISSING}"
