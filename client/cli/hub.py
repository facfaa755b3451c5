"""`hub`: this node relays between my devices that cannot dial each other."""

import sys

import click

from memspace.client.api import machine
from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, say
from memspace.client.text import listed
from memspace.origin.errors import BadInput

_STAYS = (
    "Your devices grant this one nothing. To end that, remove it on one of them, run "
    "`memspace hub on` here, and pair again."
)


@click.group(epilog="Example: memspace hub on --relay-only")
def hub() -> None:
    """Relay between your devices, from a machine that all can dial."""


@hub.command(epilog="Example: memspace hub on --relay-only")
@click.option("--relay-only", is_flag=True, help="Hold and read no history: for a rented server.")
@click.option("--yes", "-y", is_flag=True, help="Delete the copies held here without asking.")
def on(relay_only: bool, yes: bool) -> None:
    """Make this device a hub. It cannot read what it relays.

    Pair each of your devices with it, with --mine. A hub is one of your devices, and copies their
    history. With --relay-only it gets none, cannot remove a device, and each device that it
    introduces waits for `memspace device confirm`. Give `pair` that flag too, on each device.
    """
    memory = open_memory()
    own = memory.devices.hub
    if relay_only and not yes and (copies := own.copies()):
        loss = f"This deletes the copies of {listed(copies)} that this device holds."
        if not sys.stdin.isatty():
            raise BadInput(f"{loss} Add --yes, once `memspace device list` shows them elsewhere.")
        click.confirm(f"{loss} Go on?", abort=True, err=True)
    untold = own.turn_on(relay_only)
    status = own.status()
    print(f"{memory.devices.name} is a {'relay-only ' * status.relay_only}hub.")
    if status.relay_only and not relay_only:
        say(_STAYS)
    if not machine.listening_node(memory.home):
        say("It relays once its node runs: memspace node install")
    if not any(device.mine for device in memory.devices.paired()):
        say("Pair each of your devices with it: memspace pair --mine --invite --at HOST:PORT")
    _say_untold(untold)


@hub.command(epilog="Example: memspace hub off")
def off() -> None:
    """Stop relaying, and cut the connections that run through this device."""
    devices = open_memory().devices
    untold = devices.hub.turn_off()
    print(f"{devices.name} is not a hub.")
    if devices.hub.status().relay_only:
        say(_STAYS)
    _say_untold(untold)


@hub.command(epilog="Example: memspace hub status")
@json_flag
def status(as_json: bool) -> None:
    """Show whether this device is a hub, and who is connected."""
    devices = open_memory().devices
    found = devices.hub.status()
    if as_json:
        print_json(found)
    elif found.on:
        connected = listed(found.connected) if found.connected else "none"
        print(f"{devices.name} is a {'relay-only ' * found.relay_only}hub. Connected: {connected}.")
    else:
        print(f"{devices.name} is not a hub.")


def _say_untold(untold: list[str]) -> None:
    if untold:
        say(f"Not told yet: {listed(untold)}. Each hears of it when it next calls.")
