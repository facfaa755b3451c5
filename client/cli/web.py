"""`web`."""

from contextlib import nullcontext

import click

from memspace.client.cli.options import open_memory
from memspace.client.cli.output import print_result, say


@click.command(epilog="Example: memspace web --port 8400 --no-open")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--no-open", is_flag=True, help="Only print the address.")
@click.option("--json", "as_json", is_flag=True, help="Print the address as JSON.")
def web(port: int, no_open: bool, as_json: bool) -> None:
    """Search and read in your web browser.

    The page is served to this machine only, until Ctrl-C. Its address is the key to your history,
    and is new each time.
    """
    from memspace.client.web.server import Server, opened_in_browser

    memory = open_memory()
    # With its own `@last`: a search on the page must not change what `memspace show 1` shows.
    server = Server(memory.for_new_caller(memory.context.agent), port)
    server.stop_on_signals()
    server.syncer.keep_fresh()
    print_result({"url": server.url}, as_json, server.url)
    if not as_json:
        say("Keep this address to yourself. Ctrl-C stops the page.")
    with nullcontext() if no_open else opened_in_browser(server.url):
        server.run()
