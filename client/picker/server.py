"""The child process that answers the picker, a line of JSON at a time."""

import os
import sys
from collections.abc import Callable

_CHUNK = 2**20


class Failure(Exception):
    """Its text is for the person."""


class Server:
    """It ends when its input does. It is forked, which saves starting Python again."""

    def __init__(self, serve: Callable[[], object]) -> None:
        (its_input, self.requests), (self.replies, its_output) = os.pipe(), os.pipe()
        # A terminal, as ours is, since it unmasks for no other. On ours, its words would be
        # drawn over, and be gone with the screen.
        self.complaints, its_errors = os.openpty()
        theirs = (its_input, its_output, its_errors)
        ours = (self.requests, self.replies, self.complaints)
        if os.fork() == 0:
            os.setpgid(0, 0)  # Ctrl-C at the prompt is not for a sync that it is finishing
            for number, descriptor in enumerate(theirs):
                os.dup2(descriptor, number)
            for descriptor in (*theirs, *ours):
                os.close(descriptor)
            try:
                serve()
            except Exception as error:
                print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
            finally:
                os._exit(0)
        for descriptor in theirs:
            os.close(descriptor)
        for descriptor in ours:
            os.set_blocking(descriptor, False)
        self.unsent = self._unread = self._said = b""

    def send(self, line: str = "") -> None:
        """As much as it takes now, so that a stuck child never holds up a key."""
        self.unsent += line.encode()
        try:
            self.unsent = self.unsent[os.write(self.requests, self.unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.unsent = b""

    def receive(self) -> list[bytes] | None:
        """The lines that are whole. None once it has ended."""
        if not (data := os.read(self.replies, _CHUNK)):
            return None
        *lines, self._unread = (self._unread + data).split(b"\n")
        return lines

    def last_words(self) -> str:
        """The last line on its standard error."""
        try:
            while data := os.read(self.complaints, _CHUNK):
                self._said = (self._said + data)[-4096:]
        except OSError:  # there is no more, for now or for good
            pass
        return self._said.decode(errors="replace").strip().rpartition("\n")[2]
