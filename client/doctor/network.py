"""The node, its service, and each paired device."""

import os
from collections.abc import Iterator
from contextlib import closing

from memspace.client.api.devices import Devices
from memspace.client.api.pairing import CheckedDevice
from memspace.client.doctor.finding import Sign, counted
from memspace.client.node import NodeControl, NodeStatus
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import FILE_NAME
from memspace.node.service.control import ServiceState
from memspace.node.system.home import Home


def check_node(home: Home) -> Iterator[Sign]:
    status = NodeControl(home).status()
    yield _node_sign(status)
    if status.service:
        yield from _service_signs(status.service)


def check_devices(home: Home) -> Iterator[Sign]:
    checked = []
    if os.path.exists(home.path / FILE_NAME):
        with (
            closing(LocalHistory.open(home)) as history,
            closing(Devices(home, history)) as devices,
        ):
            checked = devices.check()
    for device in checked:
        yield _device_sign(device)._replace(subject=device.name)
    if not checked:
        yield Sign("off", "None is paired.", "Run `memspace pair` to add one.")


def _node_sign(status: NodeStatus) -> Sign:
    match status.state:
        case "running":
            return Sign("ok", f"It answers on {status.address}.")
        case "starting":
            return Sign("unchecked", "It is starting.")
        case "unresponsive":
            remedy = "Run `memspace node stop`, then `memspace node start`."
            return Sign("fault", f"It runs, but does not answer on {status.address}.", remedy)
    if status.service:
        remedy = "Run `memspace node start`. `memspace node logs` tells why it ended."
        return Sign("fault", "It is installed as a service, but does not run.", remedy)
    message = "Not running, so other devices cannot search this one."
    return Sign("off", message, "Run `memspace node install` or `memspace node start`.")


def _service_signs(service: ServiceState) -> Iterator[Sign]:
    if not service.problems:
        yield Sign("ok", f"Installed with {service.manager}.", subject="service")
    for problem in service.problems:
        cause, _, remedy = problem.rpartition(". ")
        yield Sign(
            "fault" if problem in service.fatal else "warning", f"{cause}.", remedy, "service"
        )


def _device_sign(device: CheckedDevice) -> Sign:
    """It gives the very reason that a search would."""
    if device.state == "live":
        shared = counted(device.origins, "origin") if device.origins else "nothing"
        message = f"It answers in {device.latency_ms:.0f} ms, and shares {shared} with this device."
        if device.note:
            return Sign("warning", f"{message} It notes: {device.note}.")
        return Sign("ok", message, None if device.origins else "Run `memspace share add` there.")
    message = f"{device.state.capitalize()}: {device.note}."
    if device.as_of:
        message += f" Its copy of {device.as_of.astimezone():%Y-%m-%d %H:%M} answers for it."
    if device.cause == "absent":
        return Sign("off", message, "It may be asleep. If not, run `memspace doctor` there.")
    if device.cause == "estranged":
        remedy = f"Run `memspace device remove {device.name}`, then `memspace pair`."
        return Sign("fault", message, remedy)
    return Sign("fault", message, "Run `memspace doctor` and `memspace node logs` there.")
