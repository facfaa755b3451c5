"""`demo`."""

import click

from memspace.client.cli.output import paint
from memspace.origin.errors import MemspaceError


@click.command(epilog="Example: memspace demo")
def demo() -> None:
    """Watch two nodes pair and answer one search.

    It runs in temporary folders and on loopback, with an invented history. Yours is not read.
    """
    from contextlib import ExitStack
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from memspace.client.cli.demo import history
    from memspace.client.cli.demo.machine import Machine

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="memspace-demo-")))
        desk, laptop = (Machine(name, folder, _echo) for name in ("desk", "laptop"))
        token = history.fake_token()
        history.write_desk_history(desk.home, token)
        history.write_laptop_history(laptop.home)

        _narrate("Each machine runs a node, which archives its agents' history.")
        desk.run("device", "name", "desk")
        address = stack.enter_context(desk.node())
        laptop.run("device", "name", "laptop")
        stack.enter_context(laptop.node())

        _narrate("They pair once, with a short code. That shares nothing by itself.")
        with desk.running("pair") as pairing:
            assert pairing.stdout
            code = pairing.stdout.readline().strip()
            print(code)
            laptop.run("pair", code, "--at", address)
            pairing.wait()

        _narrate("The desk lets the laptop read one workspace.")
        desk.run("share", "add", "orders", "--with", "laptop")
        laptop.run("origins")

        _narrate("One search, one ranked list, from both machines.")
        found = laptop.run("search", "connection refused")
        ref = next((word for word in found.split() if word.startswith("desk/orders:")), None)
        if ref is None:
            raise MemspaceError("The desk did not answer. Is this machine very busy? Try again.")

        _narrate("The whole turn, fetched from the desk.")
        shown = laptop.run("show", ref.rpartition("/p")[0])
        if token in found + shown:
            raise MemspaceError("The demo's fake token crossed unmasked. Please report this.")
        _narrate(f"The desk's transcript holds a fake token, {token[:8]}…, which never left it.")


def _echo(command: str) -> None:
    print(paint(command, bold=True), flush=True)


def _narrate(text: str) -> None:
    print(f"\n{paint(f'# {text}', fg='green')}", flush=True)
