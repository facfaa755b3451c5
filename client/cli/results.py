"""`sets`, `star`, `copy` and `resume`: working on with what a search found."""

import click

from memspace.client.cli.completions import set_names
from memspace.client.cli.options import (
    given_refs,
    json_flag,
    no_sync_flag,
    open_memory,
    raw_option,
    wants_raw,
)
from memspace.client.cli.output import paint, print_json, print_table, say
from memspace.client.text import count


@click.group(epilog="Example: memspace search timeout --save slow; memspace show @slow")
def sets() -> None:
    """List and remove saved result sets."""


@sets.command("list", epilog="Example: memspace sets list")
@json_flag
def list_sets(as_json: bool) -> None:
    """List the saved sets."""
    sizes = open_memory().sets.sizes()
    if as_json:
        print_json([{"name": name, "refs": size} for name, size in sizes.items()])
    elif sizes:
        print_table(["set", "refs"], [(f"@{name}", size) for name, size in sizes.items()])
    else:
        print("No sets yet. Save a search with `memspace search QUERY --save NAME`.")


@sets.command(epilog="Example: memspace sets remove slow")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def remove(names: tuple[str, ...]) -> None:
    """Remove saved sets. The records that they name stay."""
    memory = open_memory()
    for name in names:
        memory.sets.remove(name)
        print(f"Removed @{name.removeprefix('@')}.")


@click.command(epilog="Example: memspace star 2")
@click.argument("refs", nargs=-1, required=True, metavar="REF...", shell_complete=set_names)
@click.option("--off", is_flag=True, help="Take the stars away.")
def star(refs: tuple[str, ...], off: bool) -> None:
    """Star records or sessions, to find them with --starred or @starred."""
    memory = open_memory()
    wanted = given_refs(memory, refs)
    for ref in () if off else wanted:
        memory.show(ref, limit=1)
    changed = memory.sets.star(wanted, not off)
    print(f"{'Unstarred' if off else 'Starred'} {count(len(changed), 'ref')}.")
    for session in dict.fromkeys(ref.at() for ref in wanted if off):
        if memory.sets.is_starred(session):
            say(f"The whole session is starred. Undo that with `memspace star --off {session}`.")


@click.command(epilog="Example: memspace copy --output")
@click.argument("refs", nargs=-1, metavar="[REF]...", shell_complete=set_names)
@click.option("--output", is_flag=True, help="What the command printed, rather than the command.")
@click.option("--print", "to_stdout", is_flag=True, help="Print it instead of copying it.")
@raw_option
@no_sync_flag
def copy(
    refs: tuple[str, ...], output: bool, to_stdout: bool, raw: bool | None, no_sync: bool
) -> None:
    """Copy the last command, its output, or any ref.

    Over ssh it asks your terminal to do the copying (OSC 52).
    """
    from memspace.client.text import clipboard

    memory = open_memory(sync=not no_sync)
    if not refs and not no_sync:
        memory.sync()  # a running node may be a moment behind the command that has just ended
    wanted = given_refs(memory, refs) if refs else [clipboard.last_command(memory)]
    text = "\n".join(
        clipboard.text_at(memory, r, output=output, raw=wants_raw(raw)) for r in wanted
    )
    if to_stdout:
        print(text)
    else:
        clipboard.copy(text)
        say(f"Copied {count(len(text.splitlines()), 'line')}.")


@click.command(epilog='Example: eval "$(memspace resume 1)"')
@click.argument("refs", nargs=-1, required=True, metavar="REF...", shell_complete=set_names)
@json_flag
@no_sync_flag
def resume(refs: tuple[str, ...], as_json: bool, no_sync: bool) -> None:
    """Print the command that reopens a session in its own tool."""
    from memspace.client.api.results import resumption

    memory = open_memory(sync=not no_sync)
    found = [resumption(memory.context, ref) for ref in given_refs(memory, refs)]
    if as_json:
        print_json(found)
        return
    for line in dict.fromkeys(r.command + f"  # on {r.device}" * (not r.here) for r in found):
        print(paint(line))
