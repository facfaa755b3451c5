"""`history`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options
from memspace.client.cli.output import paint, print_json, say, warn_of_silence
from memspace.client.text import count
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.origin.commands import Command


@click.command(epilog="Example: memspace history dock pru")
@click.argument("query", nargs=-1, metavar="[FRAGMENT]...")
@options.where_options
@click.option("--folder", is_flag=True, help="Only what was run in this folder.")
@click.option("--device", is_flag=True, help="Only what was run on this device.")
@click.option("--agents", is_flag=True, help="Also the commands that agents ran.")
@click.option(
    "--status",
    metavar="STATUS",
    shell_complete=options.one_of("success", "failure"),
    help="Only runs that ended in `success` or `failure`.",
)
@click.option("--exit-code", type=int, metavar="N", help="Only runs that exited with N.")
@click.option("--min-duration", metavar="TIME", help="Only runs that took this long.")
@click.option("--regex", metavar="RE", help="Only commands that match (RE2).")
@click.option("--exclude", multiple=True, metavar="WORDS", help="Leave out what holds this.")
@click.option("--limit", "-n", default=20, metavar="N", help="How many commands (20).")
@click.option("--pick", is_flag=True, help="Choose one on screen, as Ctrl-R does. Give it first.")
@click.option("--serve", is_flag=True, hidden=True)
@options.viewer_option
@options.reading_flags
def history(
    query: tuple[str, ...],
    serve: bool,
    viewer: str | None,
    as_json: bool,
    no_sync: bool,
    **filters: Any,
) -> None:
    """List the commands that you typed, on every device.

    Each comes once, and holds every FRAGMENT, in any order and case. With none, the newest come
    first.
    """
    if filters.pop("pick"):  # given first, it never gets here
        raise BadInput("--pick goes first, with only fragments: `memspace history --pick dock`.")
    flags = {"project": "here", "folder": "folder", "device": "device"}
    scopes = [scope for scope, flag in flags.items() if filters.pop(flag)]
    if len(scopes) > 1:
        raise BadInput("Give only one of --here, --folder and --device.")
    memory = options.open_memory(not no_sync, viewer)
    raw = options.wants_raw(None, sys.stderr if serve else None) and not viewer
    if serve:
        from memspace.client.cli.history_serving import Server

        if not no_sync:
            memory.commands.catch_up()
        Server(memory.commands, raw).serve()
        return
    scope = scopes[0] if scopes else "all"
    found = memory.commands.find(" ".join(query), scope=scope, raw=raw, **filters)
    memory.sets.remember(command.ref for command in found.commands)
    if as_json:
        print_json(found)
        return
    for number, command in enumerate(found.commands, 1):
        _print_command(number, command)
    if not found.commands:
        say(_nothing(bool(query or scopes), filters))
    elif found.more or found.total > len(found.commands):
        say("More commands match. Add a fragment, or raise --limit.")
    warn_of_silence(found.devices)


def _nothing(is_narrowed: bool, filters: dict[str, Any]) -> str:
    given = {name for name, value in filters.items() if value not in (None, ())}
    if not (is_narrowed or given - {"agents", "limit"}):
        return "No commands. `memspace setup` records those that you type."
    hint = " `--agents` adds those that agents ran."
    return "No command matches." + hint * (not filters["agents"] and not filters["sources"])


def _print_command(number: int, command: "Command") -> None:
    from memspace.client.picker.text import spelt_out

    text = spelt_out(command.text).replace("\n", "\n     ")
    print(f"{paint(f'{number:>3}', dim=True)}  {text}")
    facts = [
        count(command.count, "time") if command.count > 1 else "",
        f"{command.time.astimezone():%Y-%m-%d %H:%M}" if command.time else "",
        f"exit {command.exit_code}" if command.exit_code is not None else "",
        " ".join((command.cwd or "").split()),
        str(command.ref),
    ]
    warning = paint("  a secret in it is masked", fg="yellow") if command.masked else ""
    print(f"     {paint('  '.join(filter(None, facts)), dim=True)}{warning}")
