"""`hook`."""

import os
import sys
import threading
from contextlib import suppress

import click

_RECALL_SECONDS = 5.0


@click.command(
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    epilog='Example: {"hooks": {"Stop": [{"hooks": [{"type": "command", '
    '"command": "memspace hook"}]}]}}',
)
@click.option("--recall", is_flag=True, help="Also print the recall packet, at a session's start.")
@click.option("--for", "host", default="", metavar="HOST", help="Print it as this host expects.")
@click.option("--home", metavar="PATH", help="Use this as MEMSPACE_HOME.")
def hook(recall: bool, host: str, home: str | None) -> None:
    """Start a sync in the background, for an agent's own hooks.

    It returns at once, prints nothing and never fails. With a node running there is nothing to do.

    With --recall it reads the hook's JSON from standard input and prints that project's packet, or
    nothing if there is none within five seconds.
    """
    with suppress(Exception):
        if home:
            os.environ["MEMSPACE_HOME"] = home
        if recall:
            _print_packet(host.lower())
        else:
            from memspace.client import request_sync

            request_sync()


def _print_packet(host: str) -> None:
    replies: list[str] = []

    def work() -> None:
        try:
            from memspace.client.hooks import session_start

            replies.append(session_start(host))
        except Exception as error:
            from memspace.client.cli.output import say

            say(f"memspace: nothing was recalled: {error}")

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(_RECALL_SECONDS)
    try:
        sys.stdout.write("".join(replies))
        sys.stdout.flush()
    finally:
        os._exit(0)  # an orderly exit would wait for whatever is stuck
