"""`pair`: two devices learn each other's keys from a short code, and choose what to share."""

import re
import signal
import sys
from typing import TYPE_CHECKING

import click

from memspace.client.api import machine
from memspace.client.cli.options import (
    finish_import,
    json_flag,
    open_memory,
    read_piped,
    run_by_agent,
)
from memspace.client.cli.output import paint, print_json, print_result, progress_bar, say
from memspace.client.cli.share import describe_share
from memspace.client.text import count
from memspace.origin.errors import BadInput, MemspaceError

if TYPE_CHECKING:
    from memspace.client.api.devices import Devices
    from memspace.client.api.pairing import Device, Pairing
    from memspace.client.memory import Memory

_SCRIPT_PATIENCE_SECONDS = 5.0
"""A script may have launched a node with settings of its own just before, so that is waited for."""
_LONGEST_INVITE = 10_000
_ALL = """\
`all` is every project here, later ones too: agents' sessions, notes, and commands with their
output. It includes your whole shell history, and whatever was done outside a project."""
_ALL_BUT_PRIVATE = """\
`all` is every project here that you have not kept back, later ones too: agents' sessions, notes,
and commands with their output. While anything is kept back, it leaves out the shell history that
has no folder, and whatever was done in your home folder itself."""
_EXTENTS = ("all", "some", "none")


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
    if code and invite:
        raise BadInput("--invite makes an invite. To use one, run `memspace pair INVITE`.")
    if at and not code and not invite:
        raise BadInput("--at goes with a code. Run `memspace pair` on the other device to get one.")
    if code and len(at) > 1:
        raise BadInput("Give one --at. Add more later with `memspace device address add`.")
    for address in at:
        machine.Address.parse(address)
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
    try:
        _start_node(devices)
    except MemspaceError as error:
        say(f"{error} Until a node runs here, {device.name} cannot read this device.")
    _offer_to_share(memory, device.name)


def _start_node(devices: "Devices", patience: float = 0) -> None:
    if address := devices.start_node(patience):
        say(f"Started this device's node on {address}. To keep it: memspace node install")


def _host(devices: "Devices", invite: bool, at: tuple[str, ...], as_json: bool) -> "Device":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the window is closed
    with devices.pairing(invite=invite, at=at) as pairing:
        print_result({"code": pairing.code}, as_json, paint(pairing.code, bold=True))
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
    if words == ("-",) and sys.stdin.isatty():
        say("Paste the invite, then press Enter and Ctrl-D.")
    code = read_piped()[:_LONGEST_INVITE] if words == ("-",) else " ".join(words)
    if not talking:
        return devices.join(code, at)
    if device := devices.join_nearby(code, at):
        return device
    say("No device on this network is waiting to pair. If it is on another, it shows its address.")
    return devices.join(code, click.prompt("Address (HOST:PORT)", err=True))


def _offer_to_share(memory: "Memory", device: str) -> None:
    """Enter alone shares nothing. A device that pairs again keeps what it has."""
    share = next(share for share in memory.devices.shares() if share.device == device)
    holds_back = memory.devices.holds_back(device)
    if not share.all and not share.workspaces:
        say(f"\n{_ALL_BUT_PRIVATE if holds_back else _ALL}")
        extent = click.prompt(
            f"What may {device} search here, secrets masked? (all, some, none)",
            default="none",
            value_proc=_extent,
            err=True,
        )
        chosen = _choose_workspaces(memory) if extent == "some" else []
        if extent == "all":
            share = memory.devices.share_all(device, copy=_may_copy(device))
        elif chosen:
            share = memory.devices.share(device, chosen, copy=_may_copy(device))
    if share.all and not (holds_back or share.withheld):  # a list would lack what is unarchived
        print(f"{device} can read every workspace, later ones too{' (may copy)' * share.copy}.")
    else:
        print(describe_share(share))
    say("To change that, use `memspace share add` and `memspace share remove`.")


def _extent(answer: str) -> str:
    typed = answer.strip().lower()
    for extent in _EXTENTS:
        if typed and extent.startswith(typed):
            return extent
    raise click.UsageError("Answer all, some or none.")


def _may_copy(device: str) -> bool:
    question = f"May {device} keep an offline copy, to search while this device is off?"
    return click.confirm(question, default=False, err=True)


def _choose_workspaces(memory: "Memory") -> list[str]:
    if not machine.synced_node(memory.home):
        say("Archiving this device's history first…")
    with progress_bar() as progress:
        memory.freshen(progress)
    finish_import(memory)
    offered = memory.workspaces.shareable()
    if not offered:
        say("This device has no workspace to share yet.")
        return []
    say(f"This device has {count(len(offered), 'workspace')}:")
    for number, workspace in enumerate(offered, 1):
        say(f"{number:>4}  {workspace.name}{'  (mixes all projects)' * workspace.mixed}")
    names = [workspace.name for workspace in offered]
    chosen: list[str] = click.prompt(
        "Names or numbers (Enter for none)",
        default="",
        show_default=False,
        value_proc=lambda answer: _picked(answer, names),
        err=True,
    )
    return chosen


def _picked(answer: str, names: list[str]) -> list[str]:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    choices = numbered | {name: name for name in names}
    words = re.findall(r"[^\s,]+", answer.lower())
    for word in words:
        if word not in choices:
            raise click.UsageError(f"{word[:80]!r} is not in the list.")
        if numbered.get(word, choices[word]) != choices[word]:
            own = names.index(word) + 1
            raise click.UsageError(
                f"{word} is a name and a number. Write {numbered[word]} or {own}."
            )
    return [choices[word] for word in words]
