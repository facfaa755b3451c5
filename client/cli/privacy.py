"""`redact`, `secrets`, `audit` and `forget`."""

import sys
from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import (
    given_refs,
    json_flag,
    no_sync_flag,
    open_memory,
    piped_bytes,
    read_piped,
)
from memspace.client.cli.output import paint, print_json, print_table, say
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
    from memspace.node.system.config import load_settings
    from memspace.node.system.home import Home

    _, redactor = load_settings(Home().config)
    data = piped_bytes()
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(data[:2], "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    sys.stdout.buffer.write(redactor.redact(data.decode(encoding, errors)).encode(encoding, errors))


@click.group(invoke_without_command=True, epilog="Example: memspace secrets")
@json_flag
@no_sync_flag
@click.pass_context
def secrets(context: click.Context, as_json: bool, no_sync: bool) -> None:
    """List the sessions that hold secrets, as a list to rotate from."""
    if context.invoked_subcommand:
        return
    privacy = open_memory(sync=not no_sync).privacy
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
@json_flag
@no_sync_flag
@click.pass_context
def locate(context: click.Context, as_json: bool, no_sync: bool) -> None:
    """List the local records that hold a value, read from standard input."""
    if context.args:  # click's own error would repeat the value
        raise BadInput("Arguments end up in shell history. Give the value on standard input.")
    if sys.stdin.isatty():
        value = click.prompt("Value (not shown)", hide_input=True, err=True)
    else:
        value = read_piped()
    privacy = open_memory(sync=not no_sync).privacy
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
@json_flag
def audit(actor: str | None, since: str | None, limit: int, as_json: bool) -> None:
    """Show who read what here, and every pairing, grant and erasure."""
    entries = open_memory().privacy.audit(actor=actor, since=since, limit=limit)
    if as_json:
        print_json(entries)
    elif entries:
        print_table(
            ["time", "who", "what", "records", "masks", "origins"],
            [
                (
                    f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}",
                    entry.actor,
                    f"{entry.action} {entry.detail}",
                    entry.records or "",
                    entry.masks or "",
                    ", ".join(entry.origins),
                )
                for entry in entries
            ],
        )
    else:
        print("Nothing has been logged yet.")


@click.command(epilog="Example: memspace forget desk/orders:claude/k3f9a2xq7m/4")
@click.argument("targets", nargs=-1, required=True, metavar="REF|WORKSPACE...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_flag
@no_sync_flag
def forget(targets: tuple[str, ...], yes: bool, as_json: bool, no_sync: bool) -> None:
    """Erase a local record, session or workspace for good.

    A session goes with its subagents, and a part with its whole record. No later sync brings them
    back, though the tool's own files are left as they are.
    """
    from memspace.client.api.sets import is_mention

    memory = open_memory(sync=not no_sync)
    _refuse_ambiguous(memory, [target.strip() for target in targets if is_mention(target)])
    named = [
        str(ref)
        for target in targets
        for ref in (
            given_refs(memory, [target]) if target == "-" or is_mention(target) else [target]
        )
    ]
    for erasure in memory.privacy.would_forget(*named):
        size = count(erasure.records, "record")
        if erasure.sessions:
            size += f" in {count(erasure.sessions, 'session')}"
        say("\n  ".join([f"The {erasure.kind} {erasure.target}, {size}:", *erasure.titles]))
    if not yes:
        if not sys.stdin.isatty():
            raise BadInput("Nothing was erased. Add --yes to go ahead.")
        if not click.confirm("Erase for good?", err=True):
            raise click.exceptions.Exit(1)
    erasures = memory.privacy.forget(*named)
    if as_json:
        print_json(erasures)
    else:
        print(f"Erased {count(sum(erasure.records for erasure in erasures), 'record')}.")


def _refuse_ambiguous(memory: "Memory", mentions: list[str]) -> None:
    for workspace in memory.history.workspaces():
        if (name := workspace.name) in mentions:
            raise BadInput(
                f"{name} is both a hit's number and a workspace. Write @last.{name} for the hit, "
                f"or {memory.devices.name}/{name} for the workspace."
            )
