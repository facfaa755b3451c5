"""`memspace index`: documents and code, searched along with the history."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, print_table
from memspace.origin.errors import BadInput
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.node.documents.indexing import Root


@click.command("index", epilog="Example: memspace index docs README.md")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--remove", is_flag=True, help="Take these roots out of the index.")
@click.option("--list", "listing", is_flag=True, help="Show the indexed roots.")
@json_flag
def _index(paths: tuple[str, ...], remove: bool, listing: bool, as_json: bool) -> None:
    """Make files and folders searchable, or bring them up to date.

    Only redacted text is stored. Credential files and whatever git ignores are skipped. Other
    devices see documents only after `memspace share add --docs`.
    """
    if bool(paths) == listing or (listing and remove):
        raise BadInput("Either name files or folders, as in `memspace index .`, or give --list.")
    documents = open_memory().documents
    if listing:
        _print_roots(documents.roots(), as_json)
        return
    reports = []
    for path in paths:
        reports.append(documents.remove(path) if remove else documents.index(path))
        if not as_json:
            print(reports[-1].describe(), flush=True)
    if as_json:
        print_json(reports)


def _print_roots(roots: "list[Root]", as_json: bool) -> None:
    if as_json:
        print_json(roots)
    elif not roots:
        print("Nothing is indexed. Run `memspace index PATH`.")
    else:
        print_table(
            ["path", "workspace", "files", "chunks", "indexed"],
            (
                [r.path, r.workspace, r.files, r.chunks, r.indexed and describe_age(r.indexed)]
                for r in roots
            ),
        )
