"""Hands the node to the service manager, checks on it, and takes it back."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from memspace.node.mesh.devices.address import Address
from memspace.node.service.control import await_managed, start_node, stop_node
from memspace.node.service.launch import (
    HOME_VARIABLE,
    Launch,
    listen_address,
    node_command,
    node_variables,
)
from memspace.node.service.log_file import log_mark
from memspace.node.service.managers import Command, Manager, ManagerFailed, ask, manager_for
from memspace.node.system.home import Home, write_private
from memspace.node.system.running import RunningNode, listening_node
from memspace.origin.errors import MemspaceError

_WITHOUT = "`memspace node start` runs the node without a service manager."


class Plan(Struct, frozen=True):
    """All that installing or uninstalling would do. Making one changes nothing."""

    manager: str
    path: str
    text: str | None
    """The file's new content, or None if it is to be removed."""
    commands: list[Command]
    advice: list[str] = []


class ServiceState(Struct, frozen=True):
    manager: str
    path: str
    problems: list[str]
    """Each names its remedy."""
    fatal: list[str] = []
    """Those of the problems that can keep the node from starting."""


def plan_install(
    home: Home, listen: Address | str | None = None, discovery: bool | None = None
) -> Plan:
    """What is not given stays as it is, so that installing never opens a node wider by itself."""
    manager = _manager(home)
    installed, node = manager.installed(), listening_node(home)
    if installed is None and manager.path.exists():
        raise MemspaceError(f"{manager.path} was not written by memspace. Move it away first.")
    if not listen and installed:
        listen = installed.listen
    elif not listen and node:
        listen = Address(node.host, node.port)
    if discovery is None:
        discovery = all(current.discovery for current in (installed, node) if current)
    command = node_command(listen_address(listen), discovery)
    text = manager.write(Launch(command, node_variables(home)))
    commands = [*(manager.unregister if installed else ()), *manager.register, manager.start]
    return Plan(manager.name, str(manager.path), text, commands, manager.advice())


def install(home: Home, plan: Plan) -> RunningNode:
    """Returns once the service's node listens. On a failure, all is put back as it was."""
    manager, node = _manager(home), listening_node(home)
    before = manager.path.read_text(encoding="utf-8") if manager.installed() else None
    try:
        _replace(home, manager, plan.text)
        since = log_mark(home)
        _register(manager)
        ask(manager.start)
        return await_managed(home, since)
    except (MemspaceError, OSError) as error:
        with suppress(MemspaceError, OSError):
            _replace(home, manager, before)
            if before:
                _register(manager)
        if node:
            with suppress(MemspaceError):
                start_node(home, Address(node.host, node.port), node.discovery)
        hint = f" {_WITHOUT}" if isinstance(error, ManagerFailed) else ""
        raise MemspaceError(f"Nothing was installed. {error}{hint}") from None


def plan_uninstall(home: Home) -> Plan | None:
    """None when nothing is installed."""
    manager = manager_for(home)
    if manager is None or manager.installed() is None:
        return None
    return Plan(manager.name, str(manager.path), None, manager.unregister)


def uninstall(home: Home) -> Plan | None:
    """Ends the node and removes the service. History, pairings and grants stay."""
    if plan := plan_uninstall(home):
        _replace(home, _manager(home), None)
    return plan


def check(home: Home) -> ServiceState | None:
    """None when nothing is installed."""
    manager = manager_for(home)
    if manager is None or (launch := manager.installed()) is None:
        return None
    faults = []
    if not os.access(launch.command[0], os.X_OK):
        faults.append(f"The service runs {launch.command[0]}, which is gone.")
    try:
        ask(manager.is_registered)
    except ManagerFailed as error:
        faults.append(f"The service may not start at login: {error}")
    fatal, ours = len(faults), node_variables(home)
    stale = [n for n in ours if n != HOME_VARIABLE and launch.variables.get(n) != ours[n]]
    if stale:
        faults.append(f"The service does not have this shell's {' and '.join(stale)}.")
    problems = [f"{fault} Run `memspace node install` again." for fault in faults]
    return ServiceState(
        manager.name, str(manager.path), problems + manager.advice(), problems[:fatal]
    )


def _manager(home: Home) -> Manager:
    manager = manager_for(home)
    if manager is None:
        raise MemspaceError(f"A service needs systemd or launchd. {_WITHOUT}")
    return manager


def _replace(home: Home, manager: Manager, text: str | None) -> None:
    """Leaves no node running, and the file with this text."""
    stop_node(home)
    for command in manager.unregister if manager.installed() else ():
        with suppress(ManagerFailed):
            ask(command)
    _put(manager.path, text)


def _put(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, text.encode())


def _register(manager: Manager) -> None:
    for command in manager.register:
        ask(command)
