"""`pair`: two devices learn each other's keys from a short code."""

import signal
import sys
from typing import TYPE_CHECKING

import click

from memspace.client.api import machine
from memspace.client.cli.device import say_waiting
from memspace.client.cli.options import (
    json_flag,
    open_memory,
    read_piped,
    run_by_agent,
)
from memspace.client.cli.output import paint, print_json, print_result, say
from memspace.client.cli.pair_questions import ask_if_mine, offer_to_share
from memspace.client.text import listed
from memspace.origin.errors import BadInput, MemspaceError

if TYPE_CHECKING:
    from memspace.client.api.devices import Devices
    from memspace.client.api.pairing import Device, Pairing
    from memspace.client.memory import Memory

_SCRIPT_PATIENCE_SECONDS = 5.0
"""A script may have launched a node with settings of its own just before, so that is waited for."""
_LONGEST_INVITE = 10_000


@click.command(epilog="Example: memspace pair otter-maple-rocket-violin --mine")
@click.argument("code", nargs=-1)
@click.option("--mine", is_flag=True, help="It is my own device. Say so on both.")
@click.option(
    "--at",
    multiple=True,
    metavar="HOST:PORT",
    help="Where the device that shows the code can be dialled. With --invite, it repeats.",
)
@click.option("--invite", is_flag=True, help="Print a long code that works off the LAN.")
@click.option("--relay-only", is_flag=True, help="As --mine, for a hub that must read nothing.")
@json_flag
def pair(
    code: tuple[str, ...],
    mine: bool,
    at: tuple[str, ...],
    invite: bool,
    relay_only: bool,
    as_json: bool,
) -> None:
    """Pair with another device: one of your own, or someone else's.

    Without CODE, print one and wait for the other device, starting this one's node if need be. With
    CODE, find the device that shows it. CODE may be an invite, or - to read one from standard
    input. A code works once, for ten minutes, and dies after three wrong tries.

    CODE may also be ssh://[USER@]HOST[:PORT]. Your ssh login then stands in for the code, and for
    --mine on the other side, which needs memspace installed but no node and no open port.

    Your own devices all read and copy each other's history, but for what is private. For one that
    is paired already, give its name as CODE, with --mine.

    Questions are asked only at a terminal. Otherwise, pairing shares nothing without --mine.
    """
    if code and invite:
        raise BadInput("--invite makes an invite. To use one, run `memspace pair INVITE`.")
    if at and not code and not invite:
        raise BadInput("--at goes with a code. Run `memspace pair` on the other device to get one.")
    if relay_only and not code:
        raise BadInput("--relay-only goes with a hub's code. On the hub: `memspace pair --mine`.")
    if code and len(at) > 1:
        raise BadInput("Give one --at. Add more later with `memspace device address add`.")
    login = code[0] if code and machine.is_ssh(code[0]) else None
    if login and (at or len(code) > 1):
        raise BadInput("An ssh address is all that it takes: give no code and no --at with it.")
    if login_at := next(filter(machine.is_ssh, at), None):
        raise BadInput(f"ssh needs no code. Run `memspace pair {login_at[:80]}`.")
    for address in at:
        machine.Address.parse(address)
    talking = sys.stdin.isatty() and sys.stderr.isatty() and not as_json and not run_by_agent()
    memory = open_memory()
    devices, report = memory.devices, say if as_json else print
    if mine and (name := " ".join(code).strip().lower()) in devices.kept_copies():
        devices.mine.claim_kept(name)
        report(f"{name} was your own, so silence does not end its copy.")
        return
    if device := _paired_already(devices, code):
        if relay_only:
            raise BadInput("--relay-only needs a new code. On the hub: `memspace pair --mine`.")
        if mine:
            devices.mine.add(device.name)
        elif not talking:
            raise BadInput(f"{device.name} is paired already. If it is your own, add --mine.")
    else:
        tell = _from_ssh if talking else None
        if relay_only:
            device = devices.hub.join_relay_only(_read(code), at[0] if at else None, tell)
            mine = True
        elif login:
            device = devices.join(login, mine=mine, tell=tell)
        elif code:
            device = _join(devices, code, at[0] if at else None, talking, mine)
        else:
            if not mine and devices.hub.status().relay_only:
                raise BadInput("A relay-only hub serves only your own devices. Add --mine.")
            _start_node(devices, patience=0 if talking else _SCRIPT_PATIENCE_SECONDS)
            device = _host(devices, invite, at, as_json, mine)
        report(f"Paired with {device.name} (key {device.fingerprint[:16]}).")
        say(f"This device is {devices.name} (key {devices.fingerprint[:16]}).")
    if talking:
        try:
            _start_node(devices)
        except MemspaceError as error:
            say(f"{error} Until a node runs here, {device.name} cannot read this device.")
        if not mine and not device.mine and (mine := ask_if_mine(memory, device.name)):
            if login:  # the login speaks for the other side too
                devices.join(login, mine=True, tell=_from_ssh)
            else:
                devices.mine.add(device.name)
    device = _paired_already(devices, (device.name,)) or device
    if code and as_json:
        print_json(device)
    if login and not relay_only:
        _advise_on_login(devices, device)
    if mine or device.mine:
        report(_describe_group(memory, device))
        say_waiting(devices)
    elif talking:
        offer_to_share(memory, device.name)
    else:
        say(f"To let it read this device: memspace share add --all --with {device.name}")


def _advise_on_login(devices: "Devices", device: "Device") -> None:
    """The login that paired may have had a password, which a search cannot give."""
    from memspace.client.api.pairing import obstacle_to

    if obstacle := obstacle_to(devices.state, devices.mounts(), device.name):
        say(f"Searches cannot reach {device.name} yet: {obstacle}.")
    elif not device.mine:
        say(f"To read it, run there: memspace share add --all --with {devices.name}")


def _from_ssh(line: str) -> None:
    say(f"  {line}")


def _paired_already(devices: "Devices", code: tuple[str, ...]) -> "Device | None":
    name = " ".join(code).strip().lower()
    return next((device for device in devices.paired() if device.name == name), None)


def _describe_group(memory: "Memory", device: "Device") -> str:
    if not device.mine:
        return (
            f"{device.name} joins your devices once you say so there too: by its question, or with "
            f"`memspace pair {memory.devices.name} --mine`. Until then, this shares nothing."
        )
    if memory.devices.hub.status().relay_only:
        return f"{device.name} can be reached through this hub, which reads none of its history."
    names = [member.name for member in memory.devices.mine.members() if not member.kept]
    text = (
        f"Your devices are {listed(sorted(names))}. Each searches and copies the others' history."
    )
    if device.relay_only:
        text = f"{device.name} relays for your devices, and reads nothing."
        if len(names) == 1 and not memory.devices.hub.waiting():
            text += " Pair your next device with it in the same way."
    if not machine.listening_node(memory.home):
        text += " The others can read this one once its node runs: memspace node install"
    return text


def _start_node(devices: "Devices", patience: float = 0) -> None:
    if address := devices.start_node(patience):
        say(f"Started this device's node on {address}. To keep it: memspace node install")


def _host(
    devices: "Devices", invite: bool, at: tuple[str, ...], as_json: bool, mine: bool
) -> "Device":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the window is closed
    with devices.pairing(invite=invite, at=at, mine=mine) as pairing:
        print_result({"code": pairing.code}, as_json, paint(pairing.code, bold=True))
        flag = " --relay-only" if devices.hub.status().relay_only else " --mine" * mine
        say(_directions(pairing, invite, flag))
        device = pairing.wait()
    devices.tell_mine()
    return device


def _directions(pairing: "Pairing", invite: bool, flag: str) -> str:
    first, *others = pairing.addresses[:4]
    places = f"--at {first}" + (f" (or {', '.join(map(str, others))})" if others else "")
    if invite:
        where = ", ".join(map(str, pairing.addresses))
        lines = [
            f"On the other device, run `memspace pair{flag}` with this invite. It dials {where}."
        ]
    elif pairing.announced:
        lines = ["On the other device, run:", f"  memspace pair {pairing.code}{flag}"]
        lines.append(f"If it is on another network, add {places}")
    else:
        lines = ["On the other device, run:", f"  memspace pair {pairing.code}{flag} {places}"]
    if first.is_loopback:
        lines.append("That is a loopback address. From another machine: memspace pair ssh://HOST")
    return "\n".join([*lines, "Waiting, for ten minutes at most. Ctrl-C cancels."])


def _read(words: tuple[str, ...]) -> str:
    if words == ("-",) and sys.stdin.isatty():
        say("Paste the invite, then press Enter and Ctrl-D.")
    return read_piped()[:_LONGEST_INVITE] if words == ("-",) else " ".join(words)


def _join(
    devices: "Devices", words: tuple[str, ...], at: str | None, talking: bool, mine: bool
) -> "Device":
    code = _read(words)
    if not talking:
        return devices.join(code, at, mine=mine)
    if device := devices.join_nearby(code, at, mine):
        return device
    say("No device on this network is waiting to pair. If it is on another, it shows its address.")
    return devices.join(code, click.prompt("Address (HOST:PORT)", err=True), mine=mine)
