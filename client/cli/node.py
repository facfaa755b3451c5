"""`memspace node`: the process that lets other devices read this one."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from memspace.client.api.machine import Address
from memspace.client.cli.options import dry_run_flag, json_flag
from memspace.client.cli.output import paint, print_json, say
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.client.node import NodeControl, NodeStatus

_listen_option = click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to take calls (0.0.0.0:7477). Port 0 picks a free one.",
)
_no_discovery_flag = click.option(
    "--no-discovery", is_flag=True, help="Do not announce this node on the network."
)


@click.group(epilog="Example: memspace node install")
def node() -> None:
    """Run the node, which answers your other devices."""


@node.command(epilog="Example: memspace node run --listen 127.0.0.1:7477 --no-discovery")
@_listen_option
@_no_discovery_flag
def run(listen: str | None, no_discovery: bool) -> None:
    """Run the node in the foreground until SIGTERM or Ctrl-C.

    It answers paired devices, archives new history as it is written, and keeps offline copies.
    """
    _control().run(listen, discovery=not no_discovery, restarts=True)


@node.command(epilog="Example: memspace node start")
@_listen_option
@_no_discovery_flag
@json_flag
def start(listen: str | None, no_discovery: bool, as_json: bool) -> None:
    """Start the node in the background, unless it runs already.

    With no option, it starts as it last ran.
    """
    control = _control()
    started = control.start(listen, discovery=not no_discovery)
    if as_json:
        print_json(control.status())
    else:
        print(f"The node listens on {Address(started.host, started.port)} (process {started.pid}).")


@node.command(epilog="Example: memspace node stop")
def stop() -> None:
    """Stop the node. An installed service starts it again at the next login."""
    pid = _control().stop()
    print(f"Stopped the node (process {pid})." if pid else "No node was running.")


@node.command(epilog="Example: memspace node status --check")
@click.option("--check", is_flag=True, help="Exit with 1 unless the node answers.")
@json_flag
def status(check: bool, as_json: bool) -> int:
    """Say whether the node runs and answers, and how its service stands."""
    found = _control().status()
    if as_json:
        print_json(found)
    else:
        print(paint(_describe(found)))
        if found.service:
            print(paint(f"Installed as a {found.service.manager} service: {found.service.path}"))
            for problem in found.service.problems:
                say(problem)
    return int(check and found.state != "running")


@node.command(epilog="Example: memspace node logs --follow")
@click.option(
    "-n", "--lines", default=50, show_default=True, type=click.IntRange(0), help="How many."
)
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines, until Ctrl-C.")
def logs(lines: int, follow: bool) -> None:
    """Print the end of the node's log."""
    line = None
    for line in _control().logs(lines, follow):
        print(paint(line), flush=True)
    if line is None and lines:
        say("The node has logged nothing yet. `memspace node status` shows whether it runs.")


@node.command(epilog="Example: memspace node install --dry-run")
@_listen_option
@click.option(
    "--discovery/--no-discovery", default=None, help="Whether to announce it on the network."
)
@dry_run_flag
def install(listen: str | None, discovery: bool | None, dry_run: bool) -> None:
    """Run the node now and at every login, by systemd or launchd.

    A setting that is not given stays as the service, or else the running node, has it.
    """
    control = _control()
    plan = control.plan_install(listen, discovery)
    if dry_run:
        _print_plan(plan.path, plan.text, plan.commands)
    else:
        started = control.install(plan)
        where = Address(started.host, started.port)
        print(paint(f"Installed {plan.path}. The node listens on {where}."))
    for advice in plan.advice:
        say(advice)


@node.command(epilog="Example: memspace node uninstall")
@dry_run_flag
def uninstall(dry_run: bool) -> None:
    """Stop the node and remove its service. History and pairings stay."""
    plan = _control().plan_uninstall() if dry_run else _control().uninstall()
    if plan is None:
        print("No service is installed.")
    elif dry_run:
        _print_plan(plan.path, plan.text, plan.commands)
    else:
        print(paint(f"Removed {plan.path}. The node is stopped."))


@node.command(epilog="Example: memspace pair ssh://server --mine")
@click.option("--pair", "pairing", is_flag=True, help="Let the caller pair, with no code.")
@click.option("--mine", is_flag=True, help="With --pair: the caller is my own device.")
def stdio(pairing: bool, mine: bool) -> None:
    """Answer a device on standard input and output. Its memspace runs this through ssh.

    It passes the calls to the node. With none running, it answers by itself and opens no port.
    """
    if mine and not pairing:
        raise BadInput("--mine goes with --pair.")
    if sys.stdin.isatty():
        raise BadInput("This is not for a terminal. Run `memspace pair ssh://HOST` elsewhere.")
    _control().serve_stdio(pairing, mine)


def _control() -> "NodeControl":
    from memspace.client.node import NodeControl

    return NodeControl()


def _describe(found: "NodeStatus") -> str:
    which = f"{found.address} (process {found.pid})"
    match found.state:
        case "stopped":
            return "The node is stopped. Start it with `memspace node start`."
        case "starting":
            return "The node is starting."
        case "unresponsive":
            return f"The node does not answer on {which}. Stop it and start it again."
    discovery = "on" if found.discovery else "off"
    behind = "" if found.synced else " It has not archived everything yet."
    return f"The node is running on {which}, with discovery {discovery}.{behind}"


def _print_plan(path: object, text: str | None, commands: Iterable[Sequence[str]]) -> None:
    import shlex

    print(paint(f"Would remove {path}." if text is None else f"Would write {path}:\n\n{text}"))
    for command in commands:
        print(paint(f"Would run: {shlex.join(command)}"))
