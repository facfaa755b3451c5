"""Whether a node runs on a home, told by locks that die with its process."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import Busy, is_locked, locked
from memspace.origin.errors import MemspaceError

_CLAIM = "node.lock"
_CAUGHT_UP = "node.synced"
_SIGNED = "node.owner"
_CARD = "node.json"
_PATIENCE_SECONDS = 0.5

_claimed_here: set[Path] = set()


class RunningNode(msgspec.Struct, frozen=True):
    pid: int
    host: str
    port: int
    discovery: bool = False
    rules: int = 0
    """The version of its built-in rules for secrets."""


def node_is_running(home: Home) -> bool:
    """Whether a node keeps the archive fresh. One that is still on its first sync does not."""
    return is_locked(home.path / _CAUGHT_UP)


def is_claimed(home: Home) -> bool:
    """Whether a node lives, be it starting, listening or stopping."""
    return is_locked(home.path / _CLAIM)


def claimant(home: Home) -> int | None:
    """The node's process, on the kernel's word: a number kept in a file may be another's by now."""
    if home.path in _claimed_here:
        raise MemspaceError("The node runs inside this very process. End it where it was begun.")
    if sys.platform == "win32":
        node = listening_node(home)
        return node.pid if node else None
    pid = _lock_holder(home.path / _SIGNED)
    if pid is not None and pid <= 0:
        raise MemspaceError("The node runs in another container or machine. Stop it there.")
    return pid


def listening_node(home: Home) -> RunningNode | None:
    """The node that takes calls on this home, whether or not it has synced yet."""
    if not is_claimed(home):
        return None
    try:
        return msgspec.json.decode((home.path / _CARD).read_bytes(), type=RunningNode)
    except (OSError, msgspec.DecodeError):
        return None


@contextmanager
def claim(home: Home) -> Iterator[None]:
    """Be this home's one node."""
    card = home.create() / _CARD
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(home.path / _CLAIM, wait=_PATIENCE_SECONDS))
        except Busy:
            other = listening_node(home)
            which = f" (process {other.pid}, port {other.port})" if other else ""
            raise Busy(
                f"A node already runs on {home.path}{which}. Run `memspace node stop` first."
            ) from None
        card.unlink(missing_ok=True)
        stack.enter_context(_signed(home))
        stack.callback(card.unlink, missing_ok=True)
        yield


def announce(home: Home, host: str, port: int, discovery: bool = False, rules: int = 0) -> None:
    """Tell other processes where the node that holds the claim listens."""
    node = RunningNode(os.getpid(), host, port, discovery, rules)
    write_private(home.path / _CARD, msgspec.json.encode(node))


def attended_socket(home: Home, fingerprint: str) -> Path | None:
    """With no node: of the `node stdio` through which that device waits to be called back."""
    with suppress(OSError):
        path = Path(os.fsdecode(_attended_file(home, fingerprint).read_bytes()))
        return path if path.is_socket() else None
    return None


def note_attended(home: Home, fingerprint: str, socket: Path, is_attended: bool) -> None:
    if is_attended:
        write_private(_attended_file(home, fingerprint), os.fsencode(socket), durable=False)
    elif attended_socket(home, fingerprint) in (socket, None):  # or a newer one has taken over
        _attended_file(home, fingerprint).unlink(missing_ok=True)


def _attended_file(home: Home, fingerprint: str) -> Path:
    return home.path / f"attended-{fingerprint[:16]}"


def caught_up(home: Home) -> AbstractContextManager[None]:
    """While this is held, reading commands leave syncing to the node."""
    return locked(home.path / _CAUGHT_UP, wait=10 * _PATIENCE_SECONDS)


@contextmanager
def _signed(home: Home) -> Iterator[None]:
    """A POSIX lock, the one kind whose holder the kernel will name.

    Its holder loses it by opening and closing the file again, so it cannot be the claim itself.
    """
    descriptor = os.open(home.path / _SIGNED, os.O_RDWR | os.O_CREAT, 0o600)
    _claimed_here.add(home.path)
    try:
        if sys.platform != "win32":
            os.lockf(descriptor, os.F_LOCK, 0)
        yield
    finally:
        _claimed_here.discard(home.path)
        os.close(descriptor)


def _lock_holder(path: Path) -> int | None:
    import fcntl

    # `struct flock`: Linux begins it with the type and ends it with the pid, the BSDs do not.
    layout, kind, pid = ("hhqqi4x", 0, 4) if sys.platform == "linux" else ("qqihh8x", 3, 2)
    question = [fcntl.F_WRLCK if place == kind else 0 for place in range(5)]
    try:
        with path.open("rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *question))
    except FileNotFoundError:
        return None
    fields: tuple[int, ...] = struct.unpack(layout, answer)
    return None if fields[kind] == fcntl.F_UNLCK else fields[pid]
