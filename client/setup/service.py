"""Makes the node a service, where this machine has a manager for one."""

import shutil
from functools import partial
from pathlib import Path

from memspace.client.node import NodeControl
from memspace.client.setup.journal import Service, read_journal, recorded, strike
from memspace.client.setup.step import Step
from memspace.node.mesh.devices.address import ALL_INTERFACES, Address
from memspace.node.service.installing import Plan
from memspace.node.service.managers import Manager, ManagerFailed, ask, manager_for
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node

_step = partial(Step, "service", "service", "Node")


def service_step(home: Home, listen: str | None, discovery: bool | None) -> Step:
    manager = manager_for(home)
    if manager and manager.installed():
        return _step("in_place")
    if manager is None or not _is_within_reach(manager):
        lack = (
            f"There is no {manager.name} user session" if manager else "There is no service manager"
        )
        problem = f"{lack} here. `memspace node start` runs the node until the next reboot."
        return _step("unavailable", problem=problem)
    plan = NodeControl(home).plan_install(listen, discovery)
    launch = manager.read(plan.text or "")
    where = str(launch.listen)
    if launch.listen.host == ALL_INTERFACES:
        where = f"port {launch.listen.port} of every network"
    changes = [
        f"Run it now and at each login, by {plan.path}",
        f"It listens on {where}{', announces itself' * launch.discovery} and answers only "
        "devices that you pair",
    ]
    return _step("planned", changes, plan.advice, action=partial(_install, home, plan))


def undo_step(home: Home, service: Service) -> Step:
    changes = ["Stop it and remove its service"]
    if service.listened:
        changes.append(f"Start it by itself on {service.listened}, as it ran before")
    return _step("planned", changes, action=partial(_undo, home))


def _is_within_reach(manager: Manager) -> bool:
    """A container, or a shell from `su`, may have systemctl and nothing for it to talk to."""
    if not shutil.which(manager.start[0]):
        return False
    try:
        if manager.name == "systemd":
            ask(["systemctl", "--user", "show", "--property=Version"])
    except ManagerFailed as error:
        return "Failed to connect" not in str(error)
    return True


def _install(home: Home, plan: Plan) -> None:
    home.create()
    journal, node, path = read_journal(home), listening_node(home), Path(plan.path)
    journal.service = Service()
    if node:
        journal.service = Service(str(Address(node.host, node.port)), node.discovery)
    journal.expect_folders([path, path.parent / "default.target.wants" / path.name])
    with recorded(home, journal):
        NodeControl(home).install(plan)


def _undo(home: Home) -> None:
    journal, control = read_journal(home), NodeControl(home)
    service, journal.service = journal.service, None
    removed = control.uninstall()
    strike(home, journal)
    if removed and service and service.listened:
        control.start(service.listened, service.discovery)
