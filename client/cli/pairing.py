"""`memspace pair`: two devices learn each other's keys from a short code."""

import signal
import sys
from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag, open_memory, run_by_agent
from memspace.client.cli.output import paint, print_json, say
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput, MemspaceError

if TYPE_CHECKING:
    from memspace.client.api.devices import Devices
    from memspace.client.api.pairing import Device, Pairing

_SCRIPT_PATIENCE_SECONDS = 5.0
"""A script may have launched a node with settings of its own just before, so that is waited for."""
_LONGEST_INVITE = 10_000


@click.command(epilog="Example: memspace pair otter-maple-rocket-violin")
@click.argument("code", nargs=-1)
@click.option(
    "--at",
    multiple=True,
    metavar="HOST:PORT",
    help="Where the device that shows the code can be dialled. With --invite, it repeats.",
)
@click.option("--invite", is_flag=True, help="Print a long code that works off the LAN.")
@json_flag
def pair(code: tuple[str, ...], at: tuple[str, ...], invite: bool, as_json: bool) -> None:
    """Pair with another device, then choose what it may read.

    Without CODE, print one and wait for the other device, starting this one's node if need be. With
    CODE, find the device that shows it. CODE may be an invite, or - to read one from standard
    input. A code works once, for ten minutes, and dies after three wrong tries.

    Questions are asked only at a terminal. Otherwise, pairing shares nothing.
    """
    _refuse_misuse(code, at, invite)
    talking = sys.stdin.isatty() and sys.stderr.isatty() and not as_json and not run_by_agent()
    memory = open_memory()
    devices = memory.devices
    if code:
        device = _join(devices, code, at[0] if at else None, talking)
        if as_json:
            print_json(device)
    else:
        _start_node(devices, patience=0 if talking else _SCRIPT_PATIENCE_SECONDS)
        device = _host(devices, invite, at, as_json)
    report = say if as_json else print
    report(f"Paired with {device.name} (key {device.fingerprint[:16]}).")
    say(f"This device is {devices.name} (key {devices.fingerprint[:16]}).")
    if not talking:
        say(f"To let it read this device: memspace share add --all --with {device.name}")
        return
    from memspace.client.cli.offering import offer_to_share

    try:
        _start_node(devices)
    except MemspaceError as error:
        say(f"{error} Until a node runs here, {device.name} cannot read this device.")
    offer_to_share(memory, device.name)


def _refuse_misuse(code: tuple[str, ...], at: tuple[str, ...], invite: bool) -> None:
    if code and invite:
        raise BadInput("--invite makes an invite. To use one, run `memspace pair INVITE`.")
    if at and not code and not invite:
        raise BadInput("--at goes with a code. Run `memspace pair` on the other device to get one.")
    if code and len(at) > 1:
        raise BadInput("Give one --at. Add more later with `memspace device address add`.")
    for address in at:
        Address.parse(address)


def _start_node(devices: "Devices", patience: float = 0) -> None:
    if address := devices.start_node(patience):
        say(f"Started this device's node on {address}. To keep it: memspace node install")


def _host(devices: "Devices", invite: bool, at: tuple[str, ...], as_json: bool) -> "Device":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the window is closed
    with devices.pairing(invite=invite, at=at) as pairing:
        if as_json:
            print_json({"code": pairing.code})
        else:
            print(paint(pairing.code, bold=True), flush=True)
        say(_directions(pairing, invite))
        return pairing.wait()


def _directions(pairing: "Pairing", invite: bool) -> str:
    first, *others = pairing.addresses[:4]
    places = f"--at {first}" + (f" (or {', '.join(map(str, others))})" if others else "")
    if invite:
        where = ", ".join(map(str, pairing.addresses))
        lines = [f"On the other device, run `memspace pair` with this invite. It dials {where}."]
    elif pairing.announced:
        lines = ["On the other device, run:", f"  memspace pair {pairing.code}"]
        lines.append(f"If it is on another network, add {places}")
    else:
        lines = ["On the other device, run:", f"  memspace pair {pairing.code} {places}"]
    if first.is_loopback:
        lines.append("That is a loopback address: another machine needs a tunnel to reach it.")
    return "\n".join([*lines, "Waiting, for ten minutes at most. Ctrl-C cancels."])


def _join(devices: "Devices", words: tuple[str, ...], at: str | None, talking: bool) -> "Device":
    from memspace.node.mesh.devices.state import NobodyNearby

    code = _read_code() if words == ("-",) else " ".join(words)
    try:
        return devices.join(code, at)
    except NobodyNearby:
        if not talking:
            raise
    say("No device on this network is waiting to pair. If it is on another, it shows its address.")
    return devices.join(code, click.prompt("Address (HOST:PORT)", err=True))


def _read_code() -> str:
    if sys.stdin.isatty():
        say("Paste the invite, then press Enter and Ctrl-D.")
    return sys.stdin.buffer.read(_LONGEST_INVITE).decode(errors="ignore")
