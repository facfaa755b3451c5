"""Swaps rosters with one of my devices, so that each has what the other has heard."""

import time

from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.requests import RosterStep

_CALL_SECONDS = 3.0
_MOST_ROUNDS = 8


def swap_rosters(state: MeshState, mount: Mount, seconds: float = _CALL_SECONDS) -> bool:
    """Whether it counts this device as its own too. If not, it was told no statement."""
    group, step = Group(state), RosterStep(held=Group(state).held())
    for _ in range(_MOST_ROUNDS):
        reply = mount.swap(step, time.monotonic() + seconds)
        if not reply.is_mine:
            return False
        group.take(reply.statements, mount.peer)
        if not state.peers.by_fingerprint(mount.peer.fingerprint):  # removed meanwhile
            break
        if step.answers:
            state.peers.set_wished(mount.peer, False)
        held, lacked = group.held(), group.lacked_by(reply.held)
        has_news = held != step.held or lacked != step.statements
        if (step.answers or not mount.peer.wished) and not (
            has_news and (lacked or set(reply.held).difference(held))
        ):
            break
        step = RosterStep(held=held, statements=lacked, answers=True)
    return True
