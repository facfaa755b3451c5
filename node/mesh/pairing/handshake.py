"""Both sides of pairing: the one that shows the code admits, and the one where it is typed joins.

They run SPAKE2 over the code, bound to both certificates, so that no one can stand in between.
"""

import hmac
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from queue import SimpleQueue
from typing import Literal

from spake2 import SPAKE2_A, SPAKE2_B

from memspace.node.mesh.calls.stub import Stub, require
from memspace.node.mesh.devices.certificates import accept, guest_identity
from memspace.node.mesh.devices.peers import Certificate, Peer
from memspace.node.mesh.devices.state import MeshState, NobodyNearby, PairingFailed
from memspace.node.mesh.discovery.lookup import certificates_at, nearby
from memspace.node.mesh.pairing import codes
from memspace.node.mesh.pairing.codes import Invite, looks_like_invite
from memspace.node.mesh.transports.direct import Channel
from memspace.node.mesh.transports.pipes import Route
from memspace.node.mesh.transports.race import HungUp
from memspace.node.mesh.wire.requests import PairStep
from memspace.node.system.address import Address, SshAddress
from memspace.origin.errors import BadInput, Refused, Unreachable
from memspace.privacy.redactor import Redactor

Side = Literal["joiner", "host"]

LONGEST_SECONDS = 20.0
MOST_GUESSES = 3
"""Each node that is tried gets one guess at the code, and any of them may be a false one."""

_CONNECT_SECONDS = 5.0
_LOOK_SECONDS = 4.0
_SAME_HOME = "If it is another machine, it shares or has copied this one's MEMSPACE_HOME."


class Handshake:
    def __init__(self, side: Side, code: str, joiner: str, host: str) -> None:
        """`joiner` and `host` are fingerprints, as this side sees them."""
        role = SPAKE2_A if side == "joiner" else SPAKE2_B
        self._spake = role(codes.normalise(code).encode(), idA=joiner.encode(), idB=host.encode())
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


def admit(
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
            _begin_anew(state, peer, state.window.is_for_mine())
            if address is not None:
                state.peers.learn_address(peer, address)
    except BaseException:
        state.window.note_failure(code)
        state.audit.change("failed pairing", actor="(stranger)")
        raise
    state.audit.change("pair", f"with {peer.name}, key {peer.fingerprint[:16]}")
    yield PairStep(proof=handshake.proof("host"), name=state.name)


def join(state: MeshState, code: str, at: Address | None = None) -> Peer:
    if not codes.normalise(code):
        raise BadInput("The code is empty. Run `memspace pair` on the other device to get one.")
    if looks_like_invite(code):
        invite = Invite.parse(code)
        host, addresses = _host_at([at] if at else invite.addresses, invite.key)
        return pair_with(state, invite.secret, host, addresses, given=True)
    if at is None:
        return _join_nearby(state, code)
    return pair_with(state, code, *_host_at([at]), given=True)


def _join_nearby(state: MeshState, code: str) -> Peer:
    failure: PairingFailed = NobodyNearby(
        "No device on this network is waiting to pair. Run `memspace pair` on the other one, and "
        "if it is waiting already, add --at HOST:PORT as it printed."
    )
    tried: set[str] = set()
    with closing(nearby(state, _LOOK_SECONDS)) as announcements:
        for key, announced, name in announcements:
            if name is None or key in tried:
                continue
            try:
                host, addresses = _host_at(announced, key, seconds=1.0)
                tried.add(key)  # only a node that holds the key that it names gets a guess
                return pair_with(state, code, host, addresses[:1], given=False)
            except PairingFailed as error:
                failure = error if key in tried else failure
            if len(tried) == MOST_GUESSES:
                raise PairingFailed(
                    f"{len(tried)} devices that wait to pair turned this code down. Check it, and "
                    "add --at HOST:PORT as the other device printed."
                )
    raise failure


def _host_at(
    addresses: Sequence[Address], key: str = "", seconds: float = _CONNECT_SECONDS
) -> tuple[Certificate, list[Address]]:
    """The node whose fingerprint starts with `key`, and the addresses at which it answers.

    It is unproven until the exchange, which is bound to its fingerprint, has succeeded.
    """
    answered = []

    def wanted(fingerprint: str) -> bool:
        answered.append(fingerprint)
        return fingerprint.startswith(key)

    shown = certificates_at(addresses, wanted, seconds)
    where = ", ".join(map(str, addresses))
    if answered and not shown:
        raise PairingFailed(
            f"The device at {where} is not the one that made this invite, so nothing was sent. "
            "Give the right address with --at HOST:PORT."
        )
    try:
        return accept(next(iter(shown.values()), "").encode()), list(shown)
    except ValueError:
        raise PairingFailed(
            f"No memspace node answers at {where}. Check the address and any firewall, "
            "and that `memspace pair` is waiting there."
        ) from None


def pair_with(
    state: MeshState,
    code: str,
    host: Certificate,
    addresses: Sequence[Address | SshAddress],
    *,
    given: bool,
    route: Route | None = None,
) -> Peer:
    """Addresses that were not `given` by a person may be replaced when the host moves."""
    address = addresses[0]
    ports = [address] if isinstance(address, Address) else []
    if host.fingerprint == state.identity.fingerprint:
        advice = "Type the code on the other one." if ports else _SAME_HOME
        raise PairingFailed(f"{address} is this device itself. {advice}")
    try:
        routes = [route] if route else []
        with closing(Channel(state.home, guest_identity(), host, ports, routes)) as channel:
            name = _exchange(state, Stub(channel, Redactor()), code, host)
    except HungUp:
        raise PairingFailed(
            f"{address} is not waiting to pair: its code was used, expired or never made. "
            "Run `memspace pair` there for a new one."
        ) from None
    except Refused:
        raise PairingFailed(
            f"Wrong code{codes.hint(code)}. Check what `memspace pair` shows on the other device."
        ) from None
    except Unreachable as error:
        raise PairingFailed(f"Pairing with {address} failed ({error}). Try again.") from None
    with state.database.transaction():
        peer = state.befriend(host, name)
        _begin_anew(state, peer, mine=False)
        for address in reversed(addresses):
            if given or isinstance(address, SshAddress):
                state.peers.add_address(peer, address)
            else:
                state.peers.moved(peer, address)
    state.audit.change("pair", f"with {peer.name}, key {peer.fingerprint[:16]}")
    return state.peers.named(peer.name)


def _begin_anew(state: MeshState, peer: Peer, mine: bool) -> None:
    state.peers.saw(peer)
    state.peers.set_wished(peer, mine)
    state.peers.keep_receipt(peer, None)  # or it would take this pairing for a rollback


def _exchange(state: MeshState, stub: Stub, code: str, host: Certificate) -> str:
    """Returns the name that the host goes by."""
    handshake = Handshake("joiner", code, state.identity.fingerprint, host.fingerprint)
    steps: SimpleQueue[PairStep | None] = SimpleQueue()
    steps.put(PairStep(certificate=state.identity.certificate.encode(), spake=handshake.opening))
    deadline = time.monotonic() + LONGEST_SECONDS
    with closing(stub.stream("Pair", iter(steps.get, None), PairStep, deadline)) as replies:
        try:
            require(handshake.receive(next(replies).spake))
            steps.put(PairStep(proof=handshake.proof("joiner"), name=state.name))
            answer = next(replies, PairStep())
        finally:
            steps.put(None)
    if not handshake.proves("host", answer.proof):
        raise Refused
    return answer.name or ""
