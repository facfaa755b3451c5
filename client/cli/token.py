"""`token`: keys for short-lived hosts, such as dev containers and CI jobs."""

import click

from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, print_listing, say
from memspace.client.text import listed
from memspace.origin.times import describe_age


@click.group(epilog="Example: memspace token create ci --read orders")
def token() -> None:
    """Let dev containers and CI jobs use your memory.

    Revoke a token with `memspace device remove NAME`, on any of your devices.
    """


@token.command(epilog="Example: memspace token create ci --read orders --expires 7d")
@click.argument("name")
@click.option("--read", multiple=True, metavar="WORKSPACE", help="Its hosts may recall this one.")
@click.option("--expires", metavar="TIME", help="12h, 7d, a date or never. Default: 30d.")
@json_flag
def create(name: str, read: tuple[str, ...], expires: str | None, as_json: bool) -> None:
    """Print a new token, once. It needs a store.

    With it in MEMSPACE_TOKEN, a host runs `memspace pull` at its start and `memspace push` at its
    end. Its history appears on your devices as NAME/WORKSPACE.
    """
    made = open_memory(sync=bool(read), whole=True).tokens.create(name, read=read, expires=expires)
    if as_json:
        print_json(made)
    else:
        print(made.token)
        end = f"until {made.expires.astimezone():%Y-%m-%d %H:%M}" if made.expires else "for good"
        say(
            f"{made.name} reads {listed(made.reads) if made.reads else 'nothing'}, and lasts {end}."
        )
        say("Put it in MEMSPACE_TOKEN on the host, as a secret. It is not shown again.")
    if made.note:
        say(made.note)


@token.command("list", epilog="Example: memspace token list --json")
@json_flag
def list_tokens(as_json: bool) -> None:
    """List the tokens that any of your devices has made."""
    print_listing(
        open_memory().tokens.all(),
        as_json,
        "There is no token. Make one with `memspace token create NAME`.",
        {
            "name": lambda one: one.name,
            "state": lambda one: one.state,
            "made on": lambda one: one.created_by,
            "expires": lambda one: (
                f"{one.expires.astimezone():%Y-%m-%d %H:%M}" if one.expires else "never"
            ),
            "last push": lambda one: describe_age(one.last_push) if one.last_push else "never",
            "reads": lambda one: (
                f"see {one.created_by}" if one.reads is None else ", ".join(one.reads) or "nothing"
            ),
        },
    )
