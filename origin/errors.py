"""Failures that a person can act on. Each message names the cause and the next step."""

import errno
from typing import Literal

Cause = Literal["absent", "estranged", "login", "other"]
"""Why a device did not answer, for programs: the words for people may change."""

_REMEDIES = {
    errno.ENOENT: "Check the path",
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space",
    errno.EROFS: "Make it writable",
}


def explained(error: Exception) -> str:
    """Its text, with the next step where the system's words lack one."""
    if not isinstance(error, OSError) or error.errno not in _REMEDIES:
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror}. {_REMEDIES[error.errno]}, and try again."


def loggable(error: BaseException) -> str:
    """The text of an expected failure. Any other's could quote a transcript."""
    return str(error) if isinstance(error, MemspaceError | OSError) else place_of(error)


def place_of(error: BaseException) -> str:
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"


class MemspaceError(Exception):
    """The base of every expected failure; its text is fit to show as it is."""


class BadInput(MemspaceError, ValueError):
    """A ref, time, pattern, name or option that is not well formed."""


class NotFound(MemspaceError, LookupError):
    """A ref, origin or device that nothing answers to."""


class Unreachable(MemspaceError):
    """A device that gave no usable answer in time."""

    cause: Cause = "other"


class Absent(Unreachable):
    """Nobody was there, as when it sleeps."""

    cause = "absent"


class Silent(Absent):
    """It did not answer in time: the one failure that costs the caller its whole deadline."""


class NotAsked(Unreachable):
    """A question from a private workspace was not put to it."""


class StillImporting(Unreachable):
    """Older history may yet show that a value in the newer is a secret."""

    def __init__(self) -> None:
        super().__init__(
            "the first sync has not finished, so not every secret is known: try again in a minute"
        )


class NeedsPairing(Unreachable):
    """Something answered, but not the device that knew us. They must pair again."""

    cause = "estranged"


class Refused(MemspaceError):
    """A device that answered, but will not serve us."""

    cause: Cause = "estranged"
