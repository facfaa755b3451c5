"""What stands in the archive for a forgotten name, id or path, so that it is known again."""

from collections.abc import Callable
from hashlib import sha256

from memspace.node.system.database import Database

ERASED = "#"
"""Before each digest. No path starts with it."""
UNNAMED = "forgotten-"


def digester(db: Database) -> Callable[[str], str]:
    salt = db.value("SELECT salt FROM counters")
    return lambda text: _digest(f"{salt}\0{text}")


def unnamed(db: Database, name: str) -> str:
    """What a workspace is called once it is forgotten."""
    return UNNAMED + digester(db)(name)[1:9]


def session_digest(id_: str) -> str:
    """It tells no more than the session's key, which is a digest of the same id."""
    return _digest(id_)


def _digest(text: str) -> str:
    return ERASED + sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
