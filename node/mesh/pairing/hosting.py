"""Pairing, on the device that shows the code."""

import time
from collections.abc import Iterator

from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.identity import Certificate
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.pairing.handshake import LONGEST_SECONDS, Handshake
from memspace.node.mesh.server.boundary import AuthorisedCall
from memspace.node.mesh.wire.requests import PairStep
from memspace.origin.errors import BadInput, Refused


def host(state: MeshState, caller: AuthorisedCall, steps: Iterator[PairStep]) -> Iterator[PairStep]:
    """The try is spent before anything is read, so few strangers can wait here, and not long."""
    if caller.call.deadline > time.monotonic() + 2 * LONGEST_SECONDS:
        raise BadInput("pairing needs a deadline")
    code = state.window.spend_try()
    if code is None:
        raise Refused
    try:
        hello = next(steps, PairStep())
        joiner = _certificate(hello, state)
        handshake = Handshake("host", code, joiner.fingerprint, state.identity.fingerprint)
        if not handshake.receive(hello.spake):
            raise BadInput("not a SPAKE2 message")
        yield PairStep(spake=handshake.opening)

        answer = next(steps, PairStep())
        if not handshake.proves("joiner", answer.proof):
            raise Refused
        with state.database.transaction():
            peer = state.befriend(joiner, answer.name or "")
            if not state.window.use(code, peer.fingerprint):
                raise Refused
            if caller.call.node_address is not None:
                state.peers.learn_address(peer, caller.call.node_address)
    except BaseException:
        state.window.note_failure(code)
        state.audit.change("failed pairing", actor="(stranger)")
        raise
    state.audit.change("pair", f"with {peer.name}, key {peer.fingerprint[:16]}")
    yield PairStep(proof=handshake.proof("host"), name=state.name)


def _certificate(hello: PairStep, state: MeshState) -> Certificate:
    try:
        certificate = accept(hello.certificate)
    except ValueError:
        raise BadInput("not a memspace certificate") from None
    if certificate.fingerprint == state.identity.fingerprint:
        raise BadInput("our own certificate")
    return certificate
