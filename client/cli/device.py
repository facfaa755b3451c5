"""`device` and `pull`: this device's name, the paired ones, and their offline copies."""

import sys
from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import (
    device_names,
    json_flag,
    open_memory,
    warn_if_store_is_behind,
)
from memspace.client.cli.output import print_json, print_listing, print_table, progress_bar, say
from memspace.client.text import count, listed
from memspace.origin.errors import BadInput
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.client.api.copies import Pulled
    from memspace.client.api.devices import Devices
    from memspace.client.api.group import Member, Removal
    from memspace.client.api.pairing import CheckedDevice, DeviceAddress
    from memspace.client.memory import Memory

_device_argument = click.argument("device_name", metavar="DEVICE", shell_complete=device_names)


@click.group(epilog="Example: memspace device list")
def device() -> None:
    """Name this device; list, find, rename and remove others."""


@device.command(epilog="Example: memspace device name laptop")
@click.argument("name", required=False)
@click.option("--new-key", is_flag=True, help="Become a device of its own, on a cloned machine.")
def name(name: str | None, new_key: bool) -> None:
    """Print or set this device's name (default: the host's).

    Devices that are paired already go on using the old one.
    """
    memory = open_memory()
    if new_key:
        _take_new_key(memory, name)
    else:
        print(memory.devices.name if name is None else memory.devices.set_name(name))


def _take_new_key(memory: "Memory", name: str | None) -> None:
    from memspace.client.node import NodeControl

    devices = memory.devices
    if name is None or name.strip().lower() == devices.name:
        raise BadInput("Give it a name of its own too: `memspace device name NAME --new-key`.")
    was_running = NodeControl(memory.home).stop()
    try:
        guests = devices.mine.take_new_key(name)
    finally:
        if was_running:
            devices.start_node()
    print(f"This device is {devices.name} (key {devices.fingerprint[:16]}).")
    if guests:
        say(f"To use {listed(guests)} from here, pair again: the old key stays with the original.")


@device.command("list", epilog="Example: memspace device list --json")
@json_flag
def list_devices(as_json: bool) -> None:
    """Call every paired device. Show how each answered, and who holds a copy of whom."""
    devices = (memory := open_memory()).devices
    for problem in () if memory.home.stands_alone else devices.store.check().problems():
        say(problem)
    checked = devices.check()
    members = devices.mine.members() if checked else []
    if as_json:
        print_json([_with_copies(one, members) for one in checked])
        return
    print_listing(
        checked,
        False,
        "No device is paired. Run `memspace pair`.",
        {
            "name": lambda one: one.name,
            "whose": lambda one: one.whose,
            "state": lambda one: one.state + _role(one),
            "route": lambda one: one.route or "-",
            "latency": lambda one: "-" if one.latency_ms is None else f"{one.latency_ms:.1f} ms",
            "last seen": lambda one: describe_age(one.last_seen) if one.last_seen else "never",
            "origins": lambda one: one.origins if one.state in ("live", "cached") else "-",
            "key": lambda one: one.fingerprint[:16],
            "addresses": lambda one: ", ".join(one.addresses) or "none yet",
        },
    )
    if members:
        print()
        rows = ([each.name + " (here)" * each.here, _holders(each)] for each in members)
        print_table(["history of", "is copied on"], rows)
    for one in checked:
        for remark in one.remarks():
            say(f"{one.name}: {remark}")
    for invited in devices.mine.invited() if checked else ():
        say(f"{invited}: joins your devices after `memspace pair {devices.name} --mine` there")
    if checked:
        say_waiting(devices)


def _role(device: "CheckedDevice") -> str:
    return " (relay-only)" if device.relay_only else " (hub)" * device.hub


def say_waiting(devices: "Devices") -> None:
    for one in devices.hub.waiting():
        say(
            f"{one.name} (key {one.fingerprint[:16]}) reads nothing here yet, since "
            f"{one.introduced_by} only relays. {one.advice(devices.fingerprint)}"
        )


@device.command(epilog="Example: memspace device confirm 3f9a2c7e51b08d46")
@click.argument("word", metavar="[KEY|NAME]", required=False)
@click.option("--refuse", is_flag=True, help="It is not mine: remove it from the hub.")
def confirm(word: str | None, refuse: bool) -> None:
    """Take in a device that a relay-only hub has introduced.

    Do so on the new device, and on any one of the others. Take the key from the other device's own
    screen, since whoever holds the hub can offer a device under any name. With no argument, list
    the devices that wait.
    """
    devices = open_memory().devices
    hub, own = devices.hub, devices.fingerprint[:16]
    if word is None:
        devices.tell_mine()
        print(f"This device is {devices.name} (key {own}).")
        say_waiting(devices)
        if not hub.waiting():
            say("No device waits to be confirmed.")
        return
    found = hub.find_waiting(word)
    named = f"{found.name} (key {found.fingerprint[:16]})"
    if refuse:
        hub.refuse(found)
        print(f"Refused {named}.")
        return
    if sys.stdin.isatty() and word.strip().lower() == found.name:
        question = f"Does `memspace device confirm` there show the key {found.fingerprint[:16]}?"
        click.confirm(question, abort=True, err=True)
    is_mutual = hub.confirm(found)
    print(f"{named} is one of your devices.")
    if not is_mutual:
        say(f"Unless you have, run this on {found.name}: memspace device confirm {own}")
        say("Each can search the other while that one's node runs.")


def _with_copies(device: "CheckedDevice", members: list["Member"]) -> dict[str, object]:
    from msgspec.structs import asdict

    copies = next((each.copies for each in members if each.name == device.name), [])
    of_this = (c.as_of for m in members if m.here for c in m.copies if c.device == device.name)
    return asdict(device) | {"copies": copies, "copy_of_this": next(of_this, None)}


def _holders(member: "Member") -> str:
    held = [f"{copy.device} ({describe_age(copy.as_of)})" for copy in member.copies]
    if member.is_on_one_machine:
        return f"{held[0]} and nowhere else" if held else "no other machine"
    return ", ".join(held) or "nothing is archived there yet" * (not member.kept) or "no machine"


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


@device.command(epilog="Example: memspace device remove old-laptop --keep")
@_device_argument
@click.option("--keep", is_flag=True, help="Keep the copies of its history.")
@click.option("--yes", "-y", is_flag=True, help="Delete the copies without asking.")
def remove(device_name: str, keep: bool, yes: bool) -> None:
    """Unpair a device, or revoke a token: on all of your devices, if it is yours.

    Its grants end. The copies of its history are deleted, unless you keep them.
    """
    memory = open_memory()
    mine = memory.devices.mine
    removal = mine.would_remove(device_name)
    if removal.copies and not keep and not yes:
        keep = _wants_to_keep(removal)
    keep = keep and (removal.mine or bool(removal.copies))
    untold = mine.remove(device_name, keep)
    print(f"Removed {removal.name}{' from all your devices' * removal.mine}.")
    if keep and removal.lease_ends:
        print(f"Its copy stays until its lease ends on {removal.lease_ends.astimezone():%Y-%m-%d}.")
        say(f"If it was your own, keep it for good with `memspace pair {removal.name} --mine`.")
    elif keep and removal.copies:
        print(f"Its history stays on {listed(removal.copies)}.")
    elif keep:
        say("No device is known to hold a copy of its history. Any that does will keep it.")
    if removal.introduced:
        say(f"It introduced {listed(removal.introduced)}. Remove any that you do not know.")
    if removal.tokens:
        say(
            f"Tokens that it made: {listed(removal.tokens)}. If it was stolen, remove those too, "
            "since their hosts believe it."
        )
    if untold:
        say(
            f"Not told yet: {listed(untold)}. Each hears of it from the first device that it "
            "meets, or from the store."
        )
    warn_if_store_is_behind(memory)


def _wants_to_keep(removal: "Removal") -> bool:
    loss = (
        f"{removal.name}'s history is copied on {listed(removal.copies)}. "
        f"If {removal.name} is gone, it is nowhere else."
    )
    if not sys.stdin.isatty():
        raise BadInput(f"{loss} Add --keep to keep it, or --yes to delete it.")
    say(loss)
    answers = click.Choice(["keep", "delete", "cancel"], case_sensitive=False)
    answer = click.prompt("What should become of it?", type=answers, default="keep", err=True)
    if answer == "cancel":
        raise click.exceptions.Exit(1)
    return bool(answer == "keep")


@device.group(epilog="Example: memspace device address add server 127.0.0.1:7478")
def address() -> None:
    """Say where a device is when it is off the LAN."""


@address.command("add", epilog="Example: memspace device address add desk 100.64.0.7")
@_device_argument
@click.argument("place", metavar="HOST[:PORT]")
@json_flag
def add_address(device_name: str, place: str, as_json: bool) -> None:
    """Add an address. All are dialled together, and the first with the device's key is used.

    One that reads ssh://[USER@]HOST[:PORT] goes through your ssh, when no other answers.
    """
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

    It asks each device, then reads the store if one is set. A running node does this by itself.
    A device or a store that does not answer is named, and is no error.
    """
    with progress_bar("Pulling") as progress:
        report = (memory := open_memory()).pull(progress)
    if as_json:
        print_json(report)
        return
    for device in report.devices:
        print(f"{device.name}: {_describe(device)}")
        if device.state == "live" and device.note:
            say(f"{device.name}: {device.note}")
    for problem in report.store.problems() if report.store else ():
        say(problem)
    if report.store and not report.store.problem:
        silent = {one.name for one in report.store.devices if not (one.as_of or one.problem)}
        if away := [x.name for x in report.devices if x.name in silent and x.state != "live"]:
            say(
                f"The store has nothing from {listed(away)} yet. "
                "Set the same one there, and run `memspace push`."
            )
    if not report.devices and not (report.store and report.store.problem):
        if memory.devices.paired():
            say("Nothing is copied to or from a relay-only hub.")
        else:
            say("No device is paired. Pair one with `memspace pair`.")
    elif any(device.state == "live" and not device.origins for device in report.devices):
        say("A device allows a copy with `memspace share add WORKSPACE --with DEVICE --copy`.")


def _describe(device: "Pulled") -> str:
    facts = [] if device.state in ("live", "store") else [f"{device.state} ({device.note})"]
    through = " through the store" * device.from_store
    if device.received:
        facts.append(f"{count(device.received, 'record')} received" + through)
    if device.dropped:
        facts.append(f"{count(device.dropped, 'record')} dropped")
    if device.as_of is None:
        return ", ".join([*facts, "no copy"])
    facts.append(
        f"{'copy' if device.finished else 'unfinished copy'} of {count(device.origins, 'origin')}"
    )
    age = f"as of {device.as_of.astimezone():%Y-%m-%d %H:%M}"
    return ", ".join([*facts, "up to date" if device.state == "live" else age])
