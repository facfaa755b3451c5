"""Takes a transfer up again after each break, for as long as it gets further."""

import time
from collections.abc import Callable
from typing import TypeVar

from memspace.node.mesh.wire.chunks import BrokenOff
from memspace.origin.errors import Absent, NeedsPairing, Silent

T = TypeVar("T")

LONGEST_GAP_SECONDS = 10.0
"""How long a link may stay down, or carry nothing new, before the transfer is given up."""
_PAUSE_SECONDS = 0.25
_MOST_BREAKS = 1000
"""With nothing stored in between. A reply that changes each time only seems to get further."""


def resuming(attempt: Callable[[], T], stored: Callable[[], int] = lambda: 0) -> T:
    """A device that never began to answer is not asked again. `stored` counts what is kept."""
    give_up, breaks, most = 0.0, 0, stored()
    while True:
        try:
            return attempt()
        except BrokenOff as error:
            breaks, most = (1, now) if (now := stored()) > most else (breaks + 1, most)
            if breaks == 1 or (error.advanced and breaks < _MOST_BREAKS):
                give_up = time.monotonic() + LONGEST_GAP_SECONDS
            elif time.monotonic() >= give_up:
                raise
        except (Absent, Silent, NeedsPairing):  # a drop in the handshake looks like a refusal
            if time.monotonic() >= give_up:
                raise
        time.sleep(_PAUSE_SECONDS)
