"""This device's node as a process: start it, stop it, look at it, or make it a service."""

import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from memspace.node.service import control
from memspace.node.service.control import Plan, ServiceState, answers
from memspace.node.service.launch import listen_address
from memspace.node.service.process import log_path, read_log, run_node
from memspace.node.system import running
from memspace.node.system.address import Address
from memspace.node.system.home import Home
from memspace.node.system.running import RunningNode


class NodeStatus(Struct, frozen=True, kw_only=True):
    state: Literal["running", "starting", "unresponsive", "stopped"]
    pid: int | None = None
    address: str | None = None
    discovery: bool = False
    synced: bool = False
    """Whether it has archived what there is, and follows the sources."""
    log: str
    service: ServiceState | None = None


class NodeControl:
    """It opens no database, so it works when the node cannot."""

    def __init__(self, home: Home | str | os.PathLike[str] | None = None) -> None:
        self.home = home if isinstance(home, Home) else Home(home)

    def run(
        self, listen: str | None = None, discovery: bool = True, restarts: bool = False
    ) -> None:
        """In this process, until SIGTERM or Ctrl-C. With `restarts`, an upgrade replaces it."""
        run_node(self.home, listen_address(listen), discovery, restarts=restarts)

    def serve_stdio(self, pairing: bool = False, mine: bool = False) -> None:
        """Take one connection on standard input and output, which are closed afterwards."""
        from memspace.node.service.stdio import serve_stdio

        serve_stdio(self.home, pairing, mine)

    def start(self, listen: str | None = None, discovery: bool = True) -> RunningNode:
        """Returns once a node listens. One that already does is left alone."""
        return control.start_node(self.home, listen, discovery)

    def stop(self) -> int | None:
        """Returns the process that it ended, if a node ran."""
        return control.stop_node(self.home)

    def status(self) -> NodeStatus:
        node, log = running.listening_node(self.home), str(log_path(self.home))
        service = self.check_service()
        if node is None:
            starting = running.is_claimed(self.home)
            return NodeStatus(state="starting" if starting else "stopped", log=log, service=service)
        return NodeStatus(
            state="running" if answers(node) else "unresponsive",
            pid=node.pid,
            address=str(Address(node.host, node.port)),
            discovery=node.discovery,
            synced=running.node_is_running(self.home),
            log=log,
            service=service,
        )

    def logs(self, lines: int = 50, follow: bool = False) -> Iterator[str]:
        return read_log(self.home, lines, follow)

    def plan_install(self, listen: str | None = None, discovery: bool | None = None) -> Plan:
        """Changes nothing. A setting that is not given stays as the service or the node has it."""
        return control.plan_install(self.home, listen, discovery)

    def install(self, plan: Plan | None = None) -> RunningNode:
        """Returns once the service's node listens. On a failure, all is put back as it was."""
        return control.install(self.home, plan or self.plan_install())

    def check_service(self) -> ServiceState | None:
        """None when no service is installed."""
        return control.check(self.home)

    def plan_uninstall(self) -> Plan | None:
        return control.plan_uninstall(self.home)

    def uninstall(self) -> Plan | None:
        """Returns what it did, or None when no service was installed."""
        return control.uninstall(self.home)
