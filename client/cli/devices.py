"""`memspace device`: this device's name, and the devices that it is paired with."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.completions import device_names
from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from memspace.client.api.pairing import CheckedDevice, DeviceAddress, NearbyDevice

_device_argument = click.argument("device_name", metavar="DEVICE", shell_complete=device_names)


@click.group(epilog="Example: memspace device list")
def device() -> None:
    """Name this device; list, find, rename and remove others."""


@device.command(epilog="Example: memspace device name laptop")
@click.argument("name", required=False)
def name(name: str | None) -> None:
    """Print or set this device's name (default: the host's).

    Devices that are paired already go on using the old one.
    """
    devices = open_memory().devices
    print(devices.name if name is None else devices.set_name(name))


@device.command("list", epilog="Example: memspace device list --json")
@json_flag
def list_devices(as_json: bool) -> None:
    """Call every paired device, and show how each answered."""
    checked = open_memory().devices.check()
    if as_json:
        print_json(checked)
    elif not checked:
        print("No device is paired. Run `memspace pair`.")
    else:
        headings = ["name", "state", "latency", "last seen", "origins", "key", "addresses"]
        print_table(headings, map(_checked_row, checked))
        for one in checked:
            if one.note:
                say(f"{one.name}: {one.note}")


@device.command(epilog="Example: memspace device nearby")
@json_flag
def nearby(as_json: bool) -> None:
    """List the nodes on this network, paired or not.

    This is what they say of themselves: only pairing proves a key.
    """
    found = open_memory().devices.nearby()
    if as_json:
        print_json(found)
    elif not found:
        print("No other node announces itself here. Off the LAN, use `memspace pair --invite`.")
    else:
        print_table(["name", "state", "key", "addresses"], map(_nearby_row, found))


@device.command(epilog="Example: memspace device rename laptop-2 work-laptop")
@_device_argument
@click.argument("new_name", metavar="NAME")
def rename(device_name: str, new_name: str) -> None:
    """Change what this device calls a paired one. Its grants and old refs go on working."""
    print(f"Renamed to {open_memory().devices.rename(device_name, new_name).name}.")


@device.command(epilog="Example: memspace device remove old-laptop")
@_device_argument
def remove(device_name: str) -> None:
    """Unpair a device. Its grants end, and the copy of its history here is deleted."""
    print(f"Removed {open_memory().devices.remove(device_name).name}.")


@device.group(epilog="Example: memspace device address add server 127.0.0.1:7478")
def address() -> None:
    """Say where a device is when it is off the LAN."""


@address.command("add", epilog="Example: memspace device address add desk 100.64.0.7")
@_device_argument
@click.argument("place", metavar="HOST[:PORT]")
@json_flag
def add_address(device_name: str, place: str, as_json: bool) -> None:
    """Add an address. All are dialled together, and the first with the device's key is used."""
    _print_addresses(open_memory().devices.add_address(device_name, place), as_json)


@address.command("remove", epilog="Example: memspace device address remove desk 100.64.0.7")
@_device_argument
@click.argument("place", metavar="HOST[:PORT]")
@json_flag
def remove_address(device_name: str, place: str, as_json: bool) -> None:
    """Remove an address."""
    _print_addresses(open_memory().devices.remove_address(device_name, place), as_json)


@address.command("list", epilog="Example: memspace device address list desk")
@click.argument("device_name", metavar="[DEVICE]", required=False)
@json_flag
def list_addresses(device_name: str | None, as_json: bool) -> None:
    """List the addresses of one device, or of all."""
    _print_addresses(open_memory().devices.addresses(device_name), as_json)


def _print_addresses(addresses: list["DeviceAddress"], as_json: bool) -> None:
    if as_json:
        print_json(addresses)
    elif not addresses:
        print("No address is known. Add one with `memspace device address add DEVICE HOST:PORT`.")
    else:
        rows = [(a.device, a.address, "learned" if a.learned else "given") for a in addresses]
        print_table(["device", "address", "kind"], rows)


def _checked_row(one: "CheckedDevice") -> list[object]:
    from memspace.origin.times import describe_age

    return [
        one.name,
        one.state,
        "-" if one.latency_ms is None else f"{one.latency_ms:.1f} ms",
        describe_age(one.last_seen) if one.last_seen else "never",
        one.origins if one.state in ("live", "cached") else "-",
        one.fingerprint[:16],
        ", ".join(one.addresses) or "none yet",
    ]


def _nearby_row(one: "NearbyDevice") -> list[object]:
    state = "waiting to pair" if one.pairing else "paired" if one.paired else "not paired"
    return [one.name or "-", state, one.key, ", ".join(one.addresses)]
