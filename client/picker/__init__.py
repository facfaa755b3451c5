"""`memspace history --pick`, which Ctrl-R runs. It loads no framework: a person is waiting."""

import os
import sys
from collections.abc import Callable

from memspace.client.picker.server import Failure, Server

QUERY_VARIABLE = "MEMSPACE_QUERY"
"""The shell's line. As an argument, every user of the machine could read it."""
CANCELLED = 130


def pick(words: list[str], serve: Callable[[], object]) -> int:
    """Prints the chosen command. `serve` is run in a child, to answer on its standard streams."""
    line = os.environ.pop(QUERY_VARIABLE, None)
    try:
        if os.name != "posix" or not os.isatty(2):
            raise Failure("--pick needs a Unix terminal. `memspace history` prints a list.")
        server = Server(serve)  # first, so that it starts while the rest is imported
        from memspace.client.picker.choosing import choose

        text = choose(server, line or " ".join(words))
    except KeyboardInterrupt:
        return CANCELLED
    except (Failure, OSError) as error:
        below_the_prompt = "\r\n" * (line is not None)
        print(f"{below_the_prompt}memspace: {error}", file=sys.stderr, flush=True)
        return 1
    if text is None:
        return CANCELLED
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
    return 0
