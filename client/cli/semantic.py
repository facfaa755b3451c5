"""`embed`."""

import click

from memspace.client.cli.options import json_flag, no_sync_flag, open_memory
from memspace.client.cli.output import paint, print_json
from memspace.client.text import count


@click.command(epilog="Example: memspace embed")
@click.option("--off", is_flag=True, help="Delete the vectors, and stop making them.")
@json_flag
@no_sync_flag
def embed(off: bool, as_json: bool, no_sync: bool) -> None:
    """Turn semantic search on, and embed what has no vectors yet.

    The first run fetches a small model, unless the config names a folder or an endpoint. It can be
    interrupted, and goes on where it stopped. A running node then keeps the vectors fresh.
    """
    memory = open_memory(sync=not (no_sync or off))
    if off:
        deleted = memory.delete_vectors()
        if as_json:
            print_json({"deleted": deleted})
        else:
            print(f"Semantic search is off{', and its vectors are deleted' * deleted}.")
        return
    report = memory.embed()
    if as_json:
        print_json(report)
    elif report.records:
        print(paint(f"Embedded {count(report.records, 'record')} with {report.model}."))
    else:
        print("Nothing new to embed.")
