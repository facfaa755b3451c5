"""`redact`, `secrets`, `audit` and `forget`."""

import sys
from typing import TYPE_CHECKING

import click

from memspace.client.api import machine
from memspace.client.cli import options
from memspace.client.cli.options import open_memory, own_workspaces, read_piped
from memspace.client.cli.output import paint, print_json, print_listing, print_result, say
from memspace.client.text import count
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.client.api.privacy import Privacy
    from memspace.client.memory import Memory


@click.command(epilog="Example: kubectl logs api | memspace redact > api.log")
def redact() -> None:
    """Mask the secrets in standard input.

    The input is read to its end first, since a key spans lines. All other bytes pass through
    unchanged.
    """
    sys.stdout.buffer.write(machine.redact(options.piped_bytes()))


@click.group(invoke_without_command=True, epilog="Example: memspace secrets")
@options.reading_flags
@click.pass_context
def secrets(context: click.Context, as_json: bool, no_sync: bool) -> None:
    """List the sessions that hold secrets, as a list to rotate from."""
    if context.invoked_subcommand:
        return
    privacy = open_memory(sync=not no_sync, whole=True).privacy
    found = privacy.secrets()
    extent = _warn_of_unsearched(privacy)
    if as_json:
        print_json(found)
        return
    for entry in found:
        ended = f"{entry.session.ended.astimezone():%Y-%m-%d}" if entry.session.ended else ""
        print(f"{paint(entry.session.ref, fg='cyan')}  {paint(ended, dim=True)}")
        print(f"    {paint(entry.session.title)}")
        kinds = ", ".join(f"{kind} ×{number:,}" for kind, number in entry.kinds.items())
        print(f"    {paint(kinds, fg='magenta')}")
    if found:
        say("They are masked for peers and agents, but an agent's model has seen its own session.")
    else:
        print(f"No secrets found{extent}.")


@secrets.command(
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    epilog="Example: pbpaste | memspace secrets locate",
)
@options.reading_flags
@click.pass_context
def locate(context: click.Context, as_json: bool, no_sync: bool) -> None:
    """List the local records that hold a value, read from standard input."""
    if context.args:  # click's own error would repeat the value
        raise BadInput("Arguments end up in shell history. Give the value on standard input.")
    if sys.stdin.isatty():
        value = click.prompt("Value (not shown)", hide_input=True, err=True)
    else:
        value = read_piped()
    privacy = open_memory(sync=not no_sync, whole=True).privacy
    sightings = privacy.locate(value)
    extent = _warn_of_unsearched(privacy)
    if as_json:
        print_json(sightings)
        return
    for sighting in sightings:
        state = "masked" if sighting.masked else paint("NOT MASKED", fg="red")
        print(f"{paint(sighting.ref, fg='cyan')}  {state}")
    if not sightings:
        print(f"No local record holds it{extent}.")
    elif not all(sighting.masked for sighting in sightings):
        say("Erase those with `memspace forget`, or add a pattern to [redaction] in config.toml.")


def _warn_of_unsearched(privacy: "Privacy") -> str:
    """Returns the words that keep an empty answer from reading as an all-clear."""
    if not privacy.hides_workspaces:
        return ""
    say(
        "Private workspaces are hidden from an agent, and were not searched. "
        "Ask the user to run this in their own terminal."
    )
    return " in the workspaces that were searched"


@click.command(epilog="Example: memspace audit --actor laptop --since 2d")
@click.option("--actor", metavar="NAME", help="Only this device, `agent` or `owner`.")
@click.option("--since", metavar="TIME", help="From this time: 2h, yesterday, 2026-05-01.")
@click.option(
    "--limit", "-n", type=click.IntRange(1), default=50, metavar="N", help="How many entries (50)."
)
@options.json_flag
def audit(actor: str | None, since: str | None, limit: int, as_json: bool) -> None:
    """Show who read what here, and every pairing, grant and erasure."""
    print_listing(
        open_memory().privacy.audit(actor=actor, since=since, limit=limit),
        as_json,
        "Nothing has been logged yet.",
        {
            "time": lambda entry: f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}",
            "who": lambda entry: entry.actor,
            "what": lambda entry: f"{entry.action} {entry.detail}",
            "records": lambda entry: entry.records or "",
            "masks": lambda entry: entry.masks or "",
            "tokens": lambda entry: entry.tokens or "",
            "origins": lambda entry: ", ".join(entry.refs or entry.origins),
        },
    )


@click.command(epilog="Example: memspace forget desk/orders:claude/k3f9a2xq7m/4")
@click.argument("targets", nargs=-1, required=True, metavar="REF|WORKSPACE...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.reading_flags
def forget(targets: tuple[str, ...], yes: bool, as_json: bool, no_sync: bool) -> None:
    """Erase a record, session or workspace for good: a local one, or one in a kept copy.

    A session goes with its subagents, and a part with its whole record. No later sync brings them
    back, though the tool's own files are left as they are.
    """
    memory = open_memory(sync=not no_sync, whole=True)
    named = [name for target in targets for name in _spelled_out(memory, target.strip())]
    for erasure in memory.privacy.would_forget(*named):
        say("\n  ".join([f"The {erasure.kind} {erasure.target}, {erasure.size}:", *erasure.titles]))
    if not yes:
        if not sys.stdin.isatty():
            raise BadInput("Nothing was erased. Add --yes to go ahead.")
        if not click.confirm("Erase for good?", err=True):
            raise click.exceptions.Exit(1)
    erasures = memory.privacy.forget(*named)
    erased = count(sum(erasure.records for erasure in erasures), "record")
    print_result(erasures, as_json, f"Erased {erased}.")
    options.warn_if_store_is_behind(memory)
    for warning in memory.privacy.after_forget(erasures):
        say(warning)


def _spelled_out(memory: "Memory", target: str) -> list[str]:
    from memspace.client.api.sets import is_mention

    if target != "-" and not is_mention(target):
        return [target]
    if target in own_workspaces(memory):
        raise BadInput(
            f"{target} is both a hit's number and a workspace. Write @last.{target} for the hit, "
            f"or {memory.devices.name}/{target} for the workspace."
        )
    return [str(ref) for ref in memory.sets.resolve_some(target)]
