"""SPAKE2 over a short code, bound to both certificates, so that no one can stand in between."""

import hmac
import time
from collections.abc import Iterator
from typing import Literal

from spake2 import SPAKE2_A, SPAKE2_B

from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.pairing.codes import normalise
from memspace.node.mesh.wire.requests import PairStep
from memspace.node.system.address import Address
from memspace.origin.errors import BadInput, Refused

Side = Literal["joiner", "host"]

LONGEST_SECONDS = 20.0


class Handshake:
    def __init__(self, side: Side, code: str, joiner: str, host: str) -> None:
        """`joiner` and `host` are fingerprints, as this side sees them."""
        role = SPAKE2_A if side == "joiner" else SPAKE2_B
        self._spake = role(normalise(code).encode(), idA=joiner.encode(), idB=host.encode())
        self._key = b""
        self.opening: bytes = self._spake.start()

    def receive(self, opening: bytes) -> bool:
        """Whether the other side's opening was well formed."""
        try:
            self._key = self._spake.finish(opening)
        except Exception:  # spake2 raises its own errors, ValueError and AssertionError alike
            return False
        return True

    def proof(self, side: Side) -> bytes:
        if not self._key:
            raise RuntimeError("no key has been agreed")
        return hmac.digest(self._key, side.encode(), "sha256")

    def proves(self, side: Side, proof: bytes) -> bool:
        return hmac.compare_digest(self.proof(side), proof)


def host(
    state: MeshState, steps: Iterator[PairStep], deadline: float, address: Address | None
) -> Iterator[PairStep]:
    """The side that shows the code. `address` is where the joiner's own node seems to listen.

    The try is spent before anything is read, so few strangers can wait here, and not long.
    """
    if deadline > time.monotonic() + 2 * LONGEST_SECONDS:
        raise BadInput("pairing needs a deadline")
    code = state.window.spend_try()
    if code is None:
        raise Refused
    try:
        hello = next(steps, PairStep())
        joiner = accept(hello.certificate)
        if joiner.fingerprint == state.identity.fingerprint:
            raise BadInput("our own certificate")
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
            if address is not None:
                state.peers.learn_address(peer, address)
    except BaseException:
        state.window.note_failure(code)
        state.audit.change("failed pairing", actor="(stranger)")
        raise
    state.audit.change("pair", f"with {peer.name}, key {peer.fingerprint[:16]}")
    yield PairStep(proof=handshake.proof("host"), name=state.name)
