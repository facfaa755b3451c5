"""`sync` and `status`."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag, no_sync_flag, open_memory
from memspace.client.cli.output import paint, print_json, print_table, say
from memspace.client.cli.progress import progress_bar
from memspace.client.text import count

if TYPE_CHECKING:
    from memspace.node.local.status import SemanticStatus


@click.command(epilog="Example: memspace sync")
@click.option("--reparse", is_flag=True, help="Read every file again, changed or not.")
@json_flag
def sync(reparse: bool, as_json: bool) -> None:
    """Archive what is new.

    Reading commands do this by themselves, and a running node does it as files change.
    """
    memory = open_memory()
    with progress_bar() as progress:
        report = memory.sync(progress, reparse=reparse)
    if as_json:
        print_json(report)
    elif report.added or report.updated:
        updated = f", {report.updated:,} updated" if report.updated else ""
        print(f"{count(report.added, 'new record')}{updated}, from {count(report.files, 'file')}.")
    else:
        print("Nothing new.")
    if report.skipped:
        say(f"{report.skipped:,} lines or files were not understood; see `memspace status`.")


@click.command(epilog="Example: memspace status --json")
@json_flag
@no_sync_flag
def status(as_json: bool, no_sync: bool) -> None:
    """Show what is archived here, and what could not be read."""
    report = open_memory(sync=not no_sync).status()
    if as_json:
        print_json(report)
        return
    print(f"Device   {report.device} (node {'running' if report.node_running else 'not running'})")
    print(f"Home     {report.home}")
    print(
        f"Archive  {count(report.records, 'record')} in {count(report.sessions, 'session')}, "
        f"{(report.archive_bytes + report.index_bytes) / 1e6:,.1f} MB with the index"
    )
    print(f"Secrets  {report.secrets:,} masked")
    print(paint(f"Semantic {_describe(report.semantic)}\n"))
    present = [source for source in report.sources if source.files or source.records]
    if not present:
        say("No history found yet. Use a coding agent on this machine, then run this again.")
        return
    print_table(
        ["source", "files", "sessions", "records", "not understood"],
        [
            (
                *(source.name, f"{source.files:,}", f"{source.sessions:,}", f"{source.records:,}"),
                ", ".join(f"{reason}: {number:,}" for reason, number in source.skipped.items()),
            )
            for source in present
        ],
    )


def _describe(semantic: "SemanticStatus") -> str:
    sent = "no text leaves this machine for it"
    if semantic.endpoint:
        whose = "your and paired devices'" if semantic.sends_peer_queries else "your"
        verb = "are" if semantic.enabled else "will then be"
        sent = f"redacted history and {whose} queries {verb} sent to {semantic.endpoint}"
    if not semantic.enabled:
        return f"off (`memspace embed` turns it on); {sent}"
    return f"{count(semantic.records, 'record')} embedded with {semantic.model}; {sent}"
