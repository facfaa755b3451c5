"""What goes into the archive: `sync`, `status`, `sources`, `parse`, `import`, `index`, `embed`."""

import os
import sys

import click

from memspace.client.cli import options, output
from memspace.client.cli.options import expand_paths, open_memory, wants_raw
from memspace.client.cli.output import paint, print_json, print_result, say
from memspace.client.text import count
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.times import describe_age

_source_option = click.option(
    "--as", "source", metavar="SOURCE", help="The tool that wrote it, if that cannot be told."
)


@click.command(epilog="Example: memspace sync")
@click.option("--reparse", is_flag=True, help="Read every file again, changed or not.")
@options.json_flag
def sync(reparse: bool, as_json: bool) -> None:
    """Archive what is new.

    Reading commands do this by themselves, and a running node does it as files change.
    """
    memory = open_memory()
    with output.progress_bar() as progress:
        report = memory.sync(progress, reparse=reparse)
    updated = f", {report.updated:,} updated" if report.updated else ""
    text = f"{count(report.added, 'new record')}{updated}, from {count(report.files, 'file')}."
    print_result(report, as_json, text if report.added or report.updated else "Nothing new.")
    if report.skipped:
        say(f"{report.skipped:,} lines or files were not understood; see `memspace status`.")


@click.command(epilog="Example: memspace status --json")
@options.reading_flags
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
    semantic, sent = report.semantic, "no text leaves this machine for it"
    if semantic.endpoint:
        whose = "your and paired devices'" if semantic.sends_peer_queries else "your"
        verb = "are" if semantic.enabled else "will then be"
        sent = f"redacted history and {whose} queries {verb} sent to {semantic.endpoint}"
    embedded = f"{count(semantic.records, 'record')} embedded with {semantic.model}"
    state = embedded if semantic.enabled else "off (`memspace embed` turns it on)"
    print(paint(f"Semantic {state}; {sent}\n"))
    rows = [
        (s.name, f"{s.files:,}", f"{s.sessions:,}", f"{s.records:,}", _tally(s.skipped))
        for s in report.sources
        if s.files or s.records
    ]
    if rows:
        output.print_table(["source", "files", "sessions", "records", "not understood"], rows)
    else:
        say("No history was found. Use a coding agent on this machine, then run this again.")


def _tally(skipped: dict[str, int]) -> str:
    return ", ".join(f"{reason}: {number:,}" for reason, number in skipped.items())


@click.command(epilog="Example: memspace sources")
@options.reading_flags
def sources(as_json: bool, no_sync: bool) -> None:
    """Show where each source was looked for, and what was found."""
    from memspace.client.api.machine import plugin_problems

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
    for problem in plugin_problems():
        say(problem)


@click.command(epilog="Example: memspace parse rollout.jsonl | jq .title")
@click.argument("file", callback=expand_paths)
@_source_option
@click.option("--decisions", is_flag=True, help="Print its decisions instead, always redacted.")
@options.raw_option
def parse(file: str, source: str | None, decisions: bool, raw: bool | None) -> None:
    """Print a file's records as JSON lines, without archiving them."""
    from memspace.client.api import machine

    parsed = machine.parse(file, source, raw=wants_raw(raw), decisions=decisions)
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
@click.argument("files", nargs=-1, required=True, metavar="FILE...", callback=expand_paths)
@_source_option
@options.json_flag
def import_files(files: tuple[str, ...], source: str | None, as_json: bool) -> None:
    """Archive another tool's export or transcript.

    It does not read what `memspace export` prints. To move an archive, use `memspace backup` and
    `memspace restore`.
    """
    report = open_memory().import_files(*files, source=source)
    text = f"{count(report.added, 'new record')}, {report.updated:,} updated."
    print_result(report, as_json, text)
    if report.skipped:
        say(f"{report.skipped:,} lines or files were not understood; `memspace parse` says why.")
        if not report.added + report.updated:
            sys.exit(1)


@click.command("index", epilog="Example: memspace index docs README.md")
@click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False), callback=expand_paths
)
@click.option("--remove", is_flag=True, help="Take these roots out of the index.")
@click.option("--list", "listing", is_flag=True, help="Show the indexed roots.")
@options.json_flag
def _index(paths: tuple[str, ...], remove: bool, listing: bool, as_json: bool) -> None:
    """Make files and folders searchable, or bring them up to date.

    Only redacted text is stored. Credential files and whatever git ignores are skipped. Other
    devices see documents only after `memspace share add --docs`.
    """
    if bool(paths) == listing or (listing and remove):
        raise BadInput("Either name files or folders, as in `memspace index .`, or give --list.")
    memory = open_memory()
    documents = memory.documents
    if listing:
        output.print_listing(
            documents.roots(),
            as_json,
            "Nothing is indexed. Run `memspace index PATH`.",
            {
                "path": lambda root: root.path,
                "workspace": lambda root: root.workspace,
                "files": lambda root: root.files,
                "chunks": lambda root: root.chunks,
                "indexed": lambda root: root.indexed and describe_age(root.indexed),
            },
        )
        return
    reports = []
    for path in paths:
        reports.append(documents.remove(path) if remove else documents.index(path))
        if not as_json:
            print(reports[-1].describe(), flush=True)
    if as_json:
        print_json(reports)
    if remove:
        options.warn_if_store_is_behind(memory)


@click.command(epilog="Example: memspace embed")
@click.option("--off", is_flag=True, help="Delete the vectors, and stop making them.")
@options.reading_flags
def embed(off: bool, as_json: bool, no_sync: bool) -> None:
    """Turn semantic search on, and embed what has no vectors yet.

    The first run fetches a small model, unless the config names a folder or an endpoint. It can be
    interrupted, and goes on where it stopped. A running node then keeps the vectors fresh.
    """
    memory = open_memory(sync=not (no_sync or off), whole=True)
    if off:
        deleted = memory.delete_vectors()
        text = f"Semantic search is off{', and its vectors are deleted' * deleted}."
        print_result({"deleted": deleted}, as_json, text)
    else:
        report = memory.embed()
        text = paint(f"Embedded {count(report.records, 'record')} with {report.model}.")
        print_result(report, as_json, text if report.records else "Nothing new to embed.")
