"""`hook`."""

import os
from functools import partial

import click

from memspace.client.cli.caller import Caller


@click.command(
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    epilog='Example: {"hooks": {"Stop": [{"hooks": [{"type": "command", '
    '"command": "memspace hook"}]}]}}',
)
@click.option("--recall", is_flag=True, help="Also print the recall packet, at a session's start.")
@click.option("--push", is_flag=True, help="Also print what bears on a prompt or a failed command.")
@click.option("--for", "host", default="", metavar="HOST", help="Print it as this host expects.")
@click.option("--event", default="", metavar="NAME", help="The host's event, if its JSON has none.")
@click.option("--home", metavar="PATH", help="Use this as MEMSPACE_HOME.")
@click.pass_context
def hook(
    context: click.Context, recall: bool, push: bool, host: str, event: str, home: str | None
) -> None:
    """Start a sync in the background, for an agent's own hooks.

    It returns at once, prints nothing and never fails. With a node running there is nothing to do.

    With --recall or --push it reads the hook's JSON from standard input and prints what the agent
    should be told, or nothing if that takes more than a few seconds.
    """
    if home:
        os.environ["MEMSPACE_HOME"] = home
    try:
        if recall or push:
            from memspace.client.hooks import answer

            caller = context.ensure_object(Caller)
            memory = partial(caller.memory, agent=True)
            text = answer(host.lower(), event, recall, lambda: context.with_resource(memory()))
            print(text, end="", flush=True)  # closing may take all the time that is left
        else:
            from memspace.client import request_sync

            request_sync()
    except Exception as error:
        if recall or push:
            from memspace.client.cli.output import say

            say(f"memspace: nothing was recalled: {error}")
