"""Gives up on a stream that has fallen silent. gRPC itself can only limit a call's whole time."""

import math
import threading
import time
from typing import Any

LONGEST_PAUSE_SECONDS = 15.0


class Watched:
    """A call's messages. The time that the reader spends between two of them does not count."""

    def __init__(self, call: Any, first_by: float) -> None:
        self.call = call
        self._due = first_by
        self._ended = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def next(self) -> bytes | None:
        if self._due == math.inf:
            self._due = time.monotonic() + LONGEST_PAUSE_SECONDS
        try:
            return next(self.call, None)
        except BaseException:
            self.close()
            raise
        finally:
            self._due = math.inf

    def close(self) -> None:
        self._ended.set()
        self.call.cancel()

    def _watch(self) -> None:
        while (left := self._due - time.monotonic()) > 0:
            if self._ended.wait(min(left, LONGEST_PAUSE_SECONDS)):
                return
        self.call.cancel()
