"""Dials all of a device's routes at once, since one behind a NAT fails only by silence."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from memspace.node.mesh.devices.peers import Certificate, Identity
from memspace.node.mesh.transports.dialling import dial, grpc, pinned_channel
from memspace.node.mesh.transports.pipes import Pipe, Route
from memspace.node.mesh.wire.protocol import SERVICE
from memspace.node.system.address import Address
from memspace.origin.errors import Absent, MemspaceError, NeedsPairing, Silent, Unreachable

DIRECT = "direct"
SILENCE = "no answer in time"

_PROBE = f"/{SERVICE.full_name}/Probe"
"""No node has this method. That it says so proves the connection, and leaves no audit entry."""
_PROBE_SECONDS = 4.0
_PREFERENCE_SECONDS = 0.02
"""How long a better route is waited for. If it comes later, the next call takes it."""


class HungUp(NeedsPairing):
    """It proved who it is and then dropped the connection: how TLS turns a stranger away."""


def why_unavailable(error: grpc.RpcError, where: str) -> MemspaceError:
    details = (error.details() or "").lower()
    if "certificate_verify_failed" in details:
        return NeedsPairing(
            f"another key answers at {where}: if it was reinstalled, remove it and pair again"
        )
    if any(sign in details for sign in ("socket closed", "reset by peer", "broken pipe")):
        return HungUp("it hung up: if that goes on, it has forgotten us, so pair again")
    return Absent(f"no node answers at {where}")


class Attempt:
    def __init__(self, route: Route | None) -> None:
        self.route = route
        self.name = route.name if route else DIRECT
        self.rank = 1 + route.relayed if route else 0
        self.channel: grpc.Channel | None = None
        """Once it is proven."""
        self.failure: MemspaceError | None = None
        self.probe: Any = None

    @property
    def is_pending(self) -> bool:
        return self.channel is None and self.failure is None


class Race:
    """It goes on after a caller has given up, so that the next one finds a connection."""

    def __init__(
        self,
        identity: Identity,
        peer: Certificate,
        addresses: Sequence[Address],
        routes: Sequence[Route],
    ) -> None:
        self._identity, self._peer, self._addresses = identity, peer, addresses
        self._changed = threading.Condition()
        self.began = time.monotonic()
        self.patience = max((route.patience for route in routes), default=0.0)
        direct = [None] if addresses or not routes else []
        self.attempts = sorted(map(Attempt, [*direct, *routes]), key=lambda each: each.rank)
        for attempt in self.attempts:
            threading.Thread(target=self._try, args=(attempt,), daemon=True).start()

    @property
    def best(self) -> Attempt | None:
        return next((each for each in self.attempts if each.channel), None)

    @property
    def is_lost(self) -> bool:
        return all(each.failure for each in self.attempts)

    def winner(self, deadline: float) -> tuple[Attempt, grpc.Channel]:
        with self._changed:
            self._changed.wait_for(lambda: self.best or self.is_lost, deadline - time.monotonic())
            self.await_better(_PREFERENCE_SECONDS)
            if (best := self.best) and best.channel:
                self._give_up(best)
                return best, best.channel
            raise self._failure()

    def await_better(self, seconds: float) -> None:
        """Until no route that is better than the best so far is still being tried."""

        def is_settled() -> bool:
            best = self.best
            return not any(e.is_pending and best and e.rank < best.rank for e in self.attempts)

        with self._changed:
            self._changed.wait_for(is_settled, seconds)

    def failures(self) -> dict[str, str]:
        """Why each route that is better than the one in use, or each of all, gave no connection."""
        best = self.best
        return {
            each.name: str(each.failure or SILENCE)
            for each in self.attempts
            if best is None or each.rank < best.rank
        }

    def close(self) -> None:
        with self._changed:
            self._give_up(None)

    def _give_up(self, best: Attempt | None) -> None:
        """On all but the better ones. A channel that is let go closes when its last call ends."""
        for each in self.attempts:
            if best is None or (each is not best and each.rank >= best.rank):
                each.channel, each.failure = None, each.failure or Absent("it was not needed")
                if each.probe:
                    each.probe.cancel()
        self._changed.notify_all()

    def _failure(self) -> MemspaceError:
        errors = [each.failure or Silent(SILENCE) for each in self.attempts]
        route = self.attempts[0].route
        if len(errors) == 1 and not (route and route.relayed):  # whose reasons name no place
            return errors[0]
        if hung_up := next((each for each in errors if isinstance(each, HungUp)), None):
            return hung_up
        # Another key at a private address is no fault: that address is on another network too.
        kind = Silent if any(isinstance(each, Silent) for each in errors) else Absent
        joined: Unreachable = kind(
            "; ".join(f"{name}: {why}" for name, why in self.failures().items())
        )
        if any(isinstance(each, Unreachable) and each.cause == "login" for each in errors):
            joined.cause = "login"
        return joined

    def _try(self, attempt: Attempt) -> None:
        channel, failure = None, None
        try:
            if attempt.route and not self._await_turn(attempt, attempt.route.delay):
                return
            channel = self._connect(attempt)
        except MemspaceError as error:
            failure = error.with_traceback(None)
        except OSError as error:
            failure = Absent(error.strerror or "it cannot be dialled")
        with self._changed:
            if attempt.is_pending:
                attempt.channel, attempt.failure = channel, failure
            elif channel:
                channel.close()
            attempt.probe = None
            self._changed.notify_all()

    def _await_turn(self, attempt: Attempt, seconds: float) -> bool:
        """Whether it is still needed."""
        better = [each for each in self.attempts if each.rank < attempt.rank]
        with self._changed:
            self._changed.wait_for(lambda: all(each.failure for each in better), seconds)
            return attempt.is_pending

    def _connect(self, attempt: Attempt) -> grpc.Channel:
        route, pipe = attempt.route, None
        seconds = max(_PROBE_SECONDS, route.patience if route else 0)
        if route:
            pipe = Pipe(route)
            channel = pinned_channel(self._identity, self._peer, pipe.target, seconds + 1)
        else:
            channel = dial(self._identity, self._peer, self._addresses, self.began + seconds)
        rpc: Any = channel.unary_unary(_PROBE)
        probe = attempt.probe = rpc.future(b"", seconds)
        if not attempt.is_pending:
            probe.cancel()
        if probe.code() in (grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.OK):
            if route:
                route.tell(None)
            return channel
        failure = pipe.failure if pipe else None
        channel.close()
        if pipe:
            pipe.unlink()
        if failure is None and probe.code() == grpc.StatusCode.UNAVAILABLE:
            where = "its end" if route else ", ".join(map(str, self._addresses))
            failure = why_unavailable(probe, where)
        failure = failure or Silent(SILENCE)
        if route and pipe and not pipe.failure and attempt.is_pending:
            route.tell(failure)
        raise failure
