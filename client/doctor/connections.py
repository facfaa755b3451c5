"""What memspace is connected to: shells, the node and paired devices."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from memspace.client.api.devices import Devices
from memspace.client.api.group import Member
from memspace.client.api.pairing import CheckedDevice
from memspace.client.api.store import StoreStatus
from memspace.client.doctor.finding import SET_UP, Sign, State
from memspace.client.hosts.files import Unusable, explain
from memspace.client.node import NodeControl, NodeStatus
from memspace.client.setup.shells import found_shells, hook_of, is_recording, write_script
from memspace.client.text import count, listed
from memspace.node.copies.folder import LEASE_ENDS
from memspace.node.copies.kept import KEPT
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.clones import CURE
from memspace.node.mesh.devices.state import FILE_NAME, MeshState
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node
from memspace.node.terminal.shells import SHELLS
from memspace.origin.times import describe_age
from memspace.privacy.redactor import RULES_VERSION


def check_shells(home: Home) -> Iterator[Sign]:
    found = found_shells()
    for shell in SHELLS:
        try:
            sign = _shell_sign(home, shell)
        except Unusable as error:
            cause = explain(error).rpartition(". ")[0]
            sign = Sign("fault", f"{cause}.", "Mend the file, then run `memspace setup`.")
        if shell in found or sign.state != "off":
            yield sign._replace(subject=shell)


def _shell_sign(home: Home, shell: str) -> Sign:
    state, path = hook_of(home, shell)
    rewrite = partial(write_script, home, shell)
    match state:
        case "missing":
            return Sign("off", "Commands are not recorded.", SET_UP)
        case "elsewhere":
            remedy = "To record into this one, delete the block and run `memspace setup`."
            message = f"The block in {path} was edited, or is for another MEMSPACE_HOME."
            return Sign("warning", message, remedy)
        case "broken":
            return Sign("fault", f"The hook that {path} loads is gone or stale.", mend=rewrite)
        case "outdated":
            return Sign("warning", f"The hook that {path} loads is out of date.", mend=rewrite)
    if not is_recording(home):
        return Sign("off", "It is hooked, but the settings exclude the source `terminal`.")
    return Sign("ok", f"Hooked in {path}.")


def check_node(home: Home) -> Iterator[Sign]:
    status = NodeControl(home).status()
    if (node := listening_node(home)) and node.rules < RULES_VERSION:
        message = f"Process {node.pid} is an older memspace, with older rules for secrets."
        yield Sign("fault", message, "Run `memspace node stop`, then `memspace node start`.")
    else:
        yield _node_sign(status)
    if service := status.service:
        if not service.problems:
            yield Sign("ok", f"Installed with {service.manager}.", subject="service")
        for problem in service.problems:
            cause, _, remedy = problem.rpartition(". ")
            state: State = "fault" if problem in service.fatal else "warning"
            yield Sign(state, f"{cause}.", remedy, "service")


def check_devices(home: Home) -> Iterator[Sign]:
    checked, shares, members, only_relays = [], [], [], False
    if os.path.exists(home.path / FILE_NAME):
        with closing(LocalHistory.open(home)) as history, closing(Devices(home, history)) as paired:
            yield from _store_signs(paired.store.check())
            checked, shares = paired.check(), paired.shares()
            members, state = paired.mine.members() if checked else [], paired.state
            only_relays = bool(checked) and paired.hub.status().relay_only
            for one in paired.hub.waiting() if checked else ():
                message = f"It waits to be confirmed, since {one.introduced_by} only relays."
                yield Sign("warning", message, one.advice(paired.fingerprint), one.name)
            if checked and state.peers.clones.has_clone(state.identity.fingerprint):
                yield Sign("fault", "Another machine uses this one's key.", CURE, state.name)
            yield from _node_login_signs(state)
    mine = {device.name for device in checked if device.mine and not device.relay_only}
    for device in checked:
        sign = _device_sign(device)._replace(subject=device.name)
        yield sign._replace(remedy=None) if only_relays and sign.state == "ok" else sign
    yield from _group_signs(members)
    for share in shares:
        if not share.all and not share.workspaces and share.device in mine:
            remedy = f"To undo that: `memspace share add --all --with {share.device} --copy`."
            yield Sign("warning", "It is yours, but may read nothing here.", remedy, share.device)
        if advice := share.advice():
            reason, _, remedy = advice.partition(". ")
            yield Sign("warning", f"Not shared with it. {reason}.", remedy, share.device)
    if not checked:
        yield Sign("off", "None is paired.", "Run `memspace pair` to add one.")


def _node_login_signs(state: MeshState) -> Iterator[Sign]:
    """A service often lacks the ssh agent that a shell has."""
    for peer in state.peers.all() if listening_node(state.home) else ():
        for reason in filter(None, map(state.peers.logins.refusal_of_node, peer.logins)):
            remedy = "Name a key for it in ~/.ssh/config (IdentityFile, IdentityAgent); restart it."
            yield Sign("warning", f"This device's node cannot log in: {reason}.", remedy, peer.name)


def _store_signs(status: StoreStatus) -> Iterator[Sign]:
    if status.problem:
        cause, _, remedy = status.problem.partition(". ")
        yield Sign("fault", f"{cause}.", remedy, "store")
    elif status.url and not status.problems():
        yield Sign("ok", f"{status.url} answers.", subject="store")
    if status.pending:
        cause, _, remedy = status.pending.partition(". ")
        yield Sign("warning", f"{cause}.", remedy, "store")
    for device in [] if status.problem else status.devices:
        if device.problem:
            remedy = f"If it lasts, run `memspace push` on {device.name}, then `memspace pull`."
            yield Sign("warning", f"{device.name}: {device.problem}.", remedy, "store")


def _group_signs(members: list[Member]) -> Iterator[Sign]:
    for member in members:
        held = [f"{copy.device} ({describe_age(copy.as_of)})" for copy in member.copies]
        if member.is_on_one_machine and member.kept:
            message = f"{member.name}'s history is left on {held[0]} alone."
            yield Sign("warning", message, "Run `memspace backup FILE` there.", "copies")
        elif member.is_on_one_machine:
            remedy = f"Have a node run on {member.name} and another device at once, for a while."
            yield Sign(
                "warning", f"{member.name}'s history is on no other machine.", remedy, "copies"
            )
        elif held:
            yield Sign("ok", f"{member.name}'s history is on {listed(held)}.", subject="copies")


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


def _device_sign(device: CheckedDevice) -> Sign:
    """It gives the very reason that a search would."""
    if device.clone_note:
        return Sign("fault", "Two machines use its key, and take turns to answer.", CURE)
    if device.token and device.state == "cached":
        return Sign("ok", f"Its copy of {count(device.origins, 'origin')} came through the store.")
    if device.token:
        return Sign("warning", f"It uses a token, and {device.note}.")
    if device.kept:
        is_plain = device.state == "cached" and device.note == KEPT
        return Sign("ok" if is_plain else "warning", f"It was {device.note}.")
    if device.state == "live":
        shared = count(device.origins, "origin") if device.origins else "nothing"
        role = "only relays" if device.relay_only else f"shares {shared} with this device"
        route = "" if device.route in (None, "direct") else f" ({device.route})"
        message = f"It answers in {device.latency_ms:.0f} ms{route}, and {role}."
        message += "".join(f" Not {name}: {why}." for name, why in device.failed_routes.items())
        if device.note:
            return Sign("warning", f"{message} It notes: {device.note}.")
        return Sign(
            "ok",
            message,
            None if device.origins or device.relay_only else "Run `memspace share add` there.",
        )
    message = f"{device.state.capitalize()}: {device.note}."
    if device.as_of:
        message += f" Its copy of {device.as_of.astimezone():%Y-%m-%d %H:%M} answers for it."
    if device.cause == "absent" and LEASE_ENDS in message:
        remedy = "Wake it. Its owner can allow more with `share add --copy --keep`."
        return Sign("warning", message, remedy)
    if device.cause == "absent":
        return Sign("off", message, "It may be asleep. If not, run `memspace doctor` there.")
    if device.cause == "login":
        return Sign("fault", message, "Mend that, then run `memspace doctor` again.")
    if device.cause == "estranged" and device.mine:  # removing it would do so on all of mine
        return Sign("fault", message, "Run `memspace pair --mine` there, and give its code here.")
    if device.cause == "estranged":
        remedy = f"Run `memspace device remove {device.name}`, then `memspace pair`."
        return Sign("fault", message, remedy)
    return Sign("fault", message, "Run `memspace doctor` and `memspace node logs` there.")
