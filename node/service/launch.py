"""The command and the variables that make a new process this home's node."""

import os
import re
import sys
from typing import NamedTuple

from memspace.node.system.address import ALL_INTERFACES, DEFAULT_PORT, Address
from memspace.node.system.home import Home

NO_DISCOVERY = "--no-discovery"
HOME_VARIABLE = "MEMSPACE_HOME"

_MODULE = "memspace.node.service"
_OWN_PLACES = ("${XDG_DATA_HOME}", "${XDG_CONFIG_HOME}")
_VARIABLE = re.compile(r"(?<=\$\{)\w+")


class Launch(NamedTuple):
    """What a service manager is told to run."""

    command: list[str]
    variables: dict[str, str]

    @property
    def listen(self) -> Address:
        return listen_address(self.command[self.command.index(_MODULE) + 1])

    @property
    def discovery(self) -> bool:
        return NO_DISCOVERY not in self.command

    @property
    def is_ours(self) -> bool:
        return _MODULE in self.command[:-1]


def listen_address(listen: Address | str | None) -> Address:
    if isinstance(listen, str):
        return Address.parse(listen, listening=True)
    return listen or Address(ALL_INTERFACES, DEFAULT_PORT)


def node_command(listen: Address, discovery: bool) -> list[str]:
    """With -P, a folder called `memspace` in the working directory is not mistaken for us."""
    command = [sys.executable, "-P", "-m", _MODULE, str(listen)]
    return command if discovery else [*command, NO_DISCOVERY]


def node_variables(home: Home) -> dict[str, str]:
    """Those that say where history and our own files are. No other is copied: it may be secret."""
    from memspace.node.sources.plugins import all_sources

    variables = {}
    for place in (*_OWN_PLACES, *(place for entry in all_sources() for place in entry.places)):
        for match in _VARIABLE.finditer(place):
            if match[0] != HOME_VARIABLE and (value := os.environ.get(match[0])):
                begins_path = place.startswith(f"${{{match[0]}")
                absolute = os.path.abspath(os.path.expanduser(value))  # the node's folder differs
                variables[match[0]] = absolute if begins_path else value
    if home.config.parent == home.path:  # else naming the folder would move config.toml into it
        variables[HOME_VARIABLE] = str(home.path)
    return variables
