"""How long an owner has certainly been silent, whatever the date is said to be.

The monotonic clock cannot be set. It starts again with the machine and may stop while that sleeps,
so what it counts is never more than what has passed.
"""

import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from memspace.node.system.home import write_private

_NOTED_EVERY_SECONDS = 600


class _Count(msgspec.Struct):
    since: datetime
    seconds: float
    reading: float


def count_silence(path: Path, contact: datetime) -> timedelta:
    """It is counted from the first call after each contact, in the file at `path`."""
    reading, count = time.monotonic(), None
    with suppress(OSError, msgspec.DecodeError):
        count = msgspec.json.decode(path.read_bytes(), type=_Count)
    if count and count.since == contact:
        passed = reading - count.reading if reading >= count.reading else reading
        seconds, is_due = count.seconds + passed, passed > _NOTED_EVERY_SECONDS
    else:
        seconds, is_due = 0, True
    if is_due:
        with suppress(OSError):
            write_private(path, msgspec.json.encode(_Count(contact, seconds, reading)))
    return timedelta(seconds=seconds)
