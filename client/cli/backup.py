"""`backup` and `restore`."""

import click

from memspace.client.cli import options
from memspace.client.cli.options import expand_paths, open_memory, run_by_agent
from memspace.client.cli.output import paint, print_json, print_result, say
from memspace.client.text import count, listed


@click.command(epilog="Example: memspace backup ~/memspace.backup")
@click.argument("file", callback=expand_paths)
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@options.reading_flags
def backup(file: str, overwrite: bool, as_json: bool, no_sync: bool) -> None:
    """Save this device's archive, key and settings in one file.

    The node may go on running. The file holds raw history and is not encrypted.
    """
    from memspace.client import backups

    if not no_sync:
        open_memory(sync=True, whole=True)
    manifest = backups.backup(file, overwrite=overwrite)
    print_result(manifest, as_json, paint(f"Saved {count(manifest.records, 'record')} in {file}."))
    if manifest.kept:
        say(f"The kept history of {listed(manifest.kept)} is in it too.")
    if manifest.left_out:
        say(f"The kept copy of {listed(manifest.left_out)} is damaged, and was left out.")
    say("It holds raw history and this device's key, so keep it as private as they are.")


@click.command(epilog="Example: memspace restore memspace.backup")
@click.argument("file", callback=expand_paths)
@click.option("--replace", is_flag=True, help="Set aside the archive that is here.")
@click.option("--new-device", is_flag=True, help="Take the history, but not the key and pairings.")
@options.json_flag
def restore(file: str, replace: bool, new_device: bool, as_json: bool) -> None:
    """Put a backup in place, here or on a new machine.

    Stop the node, and agents that run `memspace mcp serve`, first.
    """
    from memspace.client import backups

    restored = backups.restore(file, replace=replace, new_device=new_device, agent=run_by_agent())
    if as_json:
        print_json(restored)
        return
    made = f"{restored.time.astimezone():%Y-%m-%d %H:%M}"
    print(f"Restored {count(restored.records, 'record')}, as of {made}.")
    if restored.set_aside:
        say(f"What was here is in {restored.set_aside}.")
    if restored.left_behind:
        say(
            f"The backup lacks {count(restored.left_behind, 'record')} of it. `memspace sync` "
            "finds those that their tools still have, but no notes or recorded output: keep that "
            "folder if you need them."
        )
    if restored.paired:
        say(
            f"This is now the device that {', '.join(restored.paired)} paired with. Check its "
            "grants with `memspace share list`, and do not run the old machine's node too."
        )
    if name := restored.member_as:
        say(
            f"If {name} went on working after {made}, your other devices' copies hold that work, "
            "and drop it once a node runs here. To keep it, first run `memspace device name NEW "
            f"--new-key` and `memspace device remove {name} --keep` here. Or remove it with --keep "
            "on another device, and `restore --new-device` into an empty home."
        )
    if restored.kept:
        say(f"The kept history of {listed(restored.kept)} is back too.")
    if restored.grants_withdrawn:
        say(
            "What was here could not tell what you have forgotten or kept back since, so all "
            "grants were withdrawn. Check, then `memspace share add` again."
        )
