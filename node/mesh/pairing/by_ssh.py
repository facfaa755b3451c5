"""Pairing through ssh. Whoever can log in could run `memspace pair` there, so no code is typed."""

import time
from collections.abc import Callable
from contextlib import closing

from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState, PairingFailed
from memspace.node.mesh.pairing.handshake import LONGEST_SECONDS, pair_with
from memspace.node.mesh.transports.pipes import Route
from memspace.node.mesh.transports.ssh_process import Failed, SshProcess, shared_login
from memspace.node.system.address import SshAddress

_UNATTENDED_SECONDS, _ATTENDED_SECONDS = 40.0, 300.0


def join_by_ssh(
    state: MeshState, address: SshAddress, mine: bool, tell: Callable[[str], None] | None
) -> Peer:
    flags = ["--pair", "--mine"] if mine else ["--pair"]
    deadline = time.monotonic() + (_ATTENDED_SECONDS if tell else _UNATTENDED_SECONDS)
    try:
        with closing(SshProcess(address, shared_login(address), flags=flags, tell=tell)) as ssh:
            greeting = ssh.greeting(deadline)
            if not (greeting and greeting.secret):
                raise PairingFailed(
                    f"{address} lets this key run one fixed command, which cannot pair. Pair with "
                    "another key, or before you restrict this one."
                )
            try:
                host = accept(greeting.certificate.encode())
            except ValueError:
                raise PairingFailed(f"What answers at {address} is not memspace.") from None
            route = Route(str(address), ssh.carry, patience=LONGEST_SECONDS)
            peer = pair_with(state, greeting.secret, host, [address], given=True, route=route)
    except Failed as failed:
        raise PairingFailed(f"Nothing was paired: {failed.failure.reason}.") from None
    state.peers.logins.keep_program(address, ssh.program)
    return peer
