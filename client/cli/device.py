"""`device` and `pull`: this device's name, the paired ones, and their offline copies."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import device_names, json_flag, open_memory
from memspace.client.cli.output import print_json, print_listing, say
from memspace.client.text import count
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.client.api.copies import Pulled
    from memspace.client.api.devices import DeviceAddress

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
    print_listing(
        checked,
        as_json,
        "No device is paired. Run `memspace pair`.",
        {
            "name": lambda one: one.name,
            "state": lambda one: one.state,
            "latency": lambda one: "-" if one.latency_ms is None else f"{one.latency_ms:.1f} ms",
            "last seen": lambda one: describe_age(one.last_seen) if one.last_seen else "never",
            "origins": lambda one: one.origins if one.state in ("live", "cached") else "-",
            "key": lambda one: one.fingerprint[:16],
            "addresses": lambda one: ", ".join(one.addresses) or "none yet",
        },
    )
    for one in checked:
        if one.note and not as_json:
            say(f"{one.name}: {one.note}")


@device.command(epilog="Example: memspace device nearby")
@json_flag
def nearby(as_json: bool) -> None:
    """List the nodes on this network, paired or not.

    This is what they say of themselves: only pairing proves a key.
    """
    print_listing(
        open_memory().devices.nearby(),
        as_json,
        "No other node announces itself here. Off the LAN, use `memspace pair --invite`.",
        {
            "name": lambda one: one.name or "-",
            "state": lambda one: (
                "waiting to pair" if one.pairing else "not " * (not one.paired) + "paired"
            ),
            "key": lambda one: one.key,
            "addresses": lambda one: ", ".join(one.addresses),
        },
    )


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
    print_listing(
        addresses,
        as_json,
        "No address is known. Add one with `memspace device address add DEVICE HOST:PORT`.",
        {
            "device": lambda one: one.device,
            "address": lambda one: one.address,
            "kind": lambda one: "learned" if one.learned else "given",
        },
    )


@click.command(epilog="Example: memspace pull --json")
@json_flag
def pull(as_json: bool) -> None:
    """Bring offline copies up to date now.

    A running node does this by itself. A device that does not answer is named, and is no error.
    """
    report = open_memory().pull()
    if as_json:
        print_json(report)
        return
    for device in report.devices:
        print(f"{device.name}: {_describe(device)}")
    if not report.devices:
        say("No device is paired. Pair one with `memspace pair`.")
    elif any(device.state == "live" and not device.origins for device in report.devices):
        say("A device allows a copy with `memspace share add WORKSPACE --with DEVICE --copy`.")


def _describe(device: "Pulled") -> str:
    facts = [] if device.state == "live" else [f"{device.state} ({device.note})"]
    if device.received:
        facts.append(f"{count(device.received, 'record')} received")
    if device.dropped:
        facts.append(f"{count(device.dropped, 'record')} dropped")
    if device.as_of is None:
        return ", ".join([*facts, "no copy"])
    facts.append(
        f"{'copy' if device.finished else 'unfinished copy'} of {count(device.origins, 'origin')}"
    )
    age = f"as of {device.as_of.astimezone():%Y-%m-%d %H:%M}"
    return ", ".join([*facts, "up to date" if device.state == "live" else age])
