"""`sets`, `star` and `copy`: working on with what a search found."""

import click

from memspace.client.cli import options
from memspace.client.cli.options import open_memory, wants_raw, warn_if_not_synced
from memspace.client.cli.output import print_listing, say, warn_of_missing
from memspace.client.text import count

_SYNC_WAIT_SECONDS = 5


@click.group(epilog="Example: memspace search timeout --save slow; memspace show @slow")
def sets() -> None:
    """List and remove saved result sets."""


@sets.command("list", epilog="Example: memspace sets list")
@options.json_flag
def list_sets(as_json: bool) -> None:
    """List the saved sets."""
    print_listing(
        [{"name": name, "refs": size} for name, size in open_memory().sets.sizes().items()],
        as_json,
        "No sets yet. Save a search with `memspace search QUERY --save NAME`.",
        {"set": lambda each: f"@{each['name']}", "refs": lambda each: each["refs"]},
    )


@sets.command(epilog="Example: memspace sets remove slow")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def remove(names: tuple[str, ...]) -> None:
    """Remove saved sets. The records that they name stay."""
    memory = open_memory()
    for name in names:
        memory.sets.remove(name)
        print(f"Removed @{name.removeprefix('@')}.")


@click.command(epilog="Example: memspace star 2")
@options.refs_argument
@click.option("--off", is_flag=True, help="Take the stars away.")
def star(refs: tuple[str, ...], off: bool) -> None:
    """Star records or sessions, to find them with --starred or @starred."""
    memory = open_memory()
    found, missing = memory.sets.read_each(refs, lambda ref: off or memory.show(ref, limit=1))
    warn_of_missing(missing)
    changed = memory.sets.star(found, not off)
    print(f"{'Unstarred' if off else 'Starred'} {count(len(changed), 'ref')}.")
    for session in dict.fromkeys(ref.at() for ref in found if off):
        if memory.sets.is_starred(session):
            say(f"The whole session is starred. Undo that with `memspace star --off {session}`.")


@click.command(epilog="Example: memspace copy --output")
@click.argument("refs", nargs=-1, metavar="[REF]...", shell_complete=options.set_names)
@click.option("--output", is_flag=True, help="What the command printed, rather than the command.")
@click.option("--print", "to_stdout", is_flag=True, help="Print it instead of copying it.")
@options.raw_option
@options.no_sync_flag
def copy(
    refs: tuple[str, ...], output: bool, to_stdout: bool, raw: bool | None, no_sync: bool
) -> None:
    """Copy the last command, its output, or any ref.

    Over ssh it asks your terminal to do the copying (OSC 52).
    """
    from memspace.client.api import clipboard
    from memspace.client.api.results import last_command
    from memspace.origin.record import SHELLS
    from memspace.privacy.spans import MASK

    memory = open_memory(sync=bool(refs) and not no_sync)
    if not refs and not no_sync:  # even beside a node, which may be a moment behind
        warn_if_not_synced(memory.context.try_sync(_SYNC_WAIT_SECONDS))
    texts, missing = memory.sets.read_each(
        refs or last_command(memory.context, SHELLS),
        lambda ref: clipboard.text_at(memory.context, ref, output=output, raw=wants_raw(raw)),
    )
    warn_of_missing(missing)
    text = "\n".join(texts.values())
    if to_stdout:
        print(text)
    else:
        clipboard.copy(text)
        say(f"Copied {count(len(text.splitlines()), 'line')}.")
    if masks := len(MASK.findall(text)):
        say(f"It holds {count(masks, 'mask')}: replace [REDACTED:…] before you use it.")
