"""`sources`, `parse` and `import`."""

import os
import sys

import click

from memspace.client.cli.options import (
    json_flag,
    no_sync_flag,
    open_memory,
    raw_option,
    wants_raw,
)
from memspace.client.cli.output import paint, print_json, say
from memspace.client.text import count
from memspace.origin.errors import MemspaceError

_source_option = click.option(
    "--as", "source", metavar="SOURCE", help="The tool that wrote it, if that cannot be told."
)


@click.command(epilog="Example: memspace sources")
@json_flag
@no_sync_flag
def sources(as_json: bool, no_sync: bool) -> None:
    """Show where each source was looked for, and what was found."""
    from memspace.node.sources.plugins import load_plugins

    found = open_memory(sync=not no_sync).status().sources
    if as_json:
        print_json(found)
    for source in () if as_json else sorted(found, key=lambda source: not source.records):
        held = f"{count(source.sessions, 'session')}, {count(source.records, 'record')}"
        summary = held if source.records or source.found else "not found"
        print(f"{paint(source.name, bold=True)}  {summary}")
        for place in source.places:
            if os.path.exists(place) or not source.found:
                print(paint(f"    {place}", dim=True))
        for reason, number in source.skipped.items():
            print(paint(f"    skipped: {reason} ×{number:,}", fg="yellow"))
    for problem in load_plugins()[1]:
        say(problem)


@click.command(epilog="Example: memspace parse rollout.jsonl | jq .title")
@click.argument("file")
@_source_option
@click.option("--decisions", is_flag=True, help="Print its decisions instead, always redacted.")
@raw_option
def parse(file: str, source: str | None, decisions: bool, raw: bool | None) -> None:
    """Print a file's records as JSON lines, without archiving them."""
    from memspace.client.api import parsing

    parsed = parsing.parse(file, source, raw=wants_raw(raw), decisions=decisions)
    for line in parsed.decisions if decisions else parsed.records:
        print_json(line)
    for reason, number in parsed.skipped.items():
        say(f"skipped: {reason} ×{number:,}")
    if all(part.kind == "unknown" for record in parsed.records for part in record.parts):
        raise MemspaceError(
            f"Read as {parsed.source}, {file} holds no records. "
            "Export or copy it again if it is damaged; else try another --as."
        )


@click.command("import", epilog="Example: memspace import chat.json --as vscode")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_source_option
@json_flag
def import_files(files: tuple[str, ...], source: str | None, as_json: bool) -> None:
    """Archive another tool's export or transcript.

    It does not read what `memspace export` prints. To move an archive, use `memspace backup` and
    `memspace restore`.
    """
    report = open_memory().import_files(*files, source=source)
    if as_json:
        print_json(report)
    else:
        print(f"{count(report.added, 'new record')}, {report.updated:,} updated.")
    if report.skipped:
        say(f"{report.skipped:,} lines or files were not understood; `memspace parse` says why.")
        if not report.added + report.updated:
            sys.exit(1)
