"""Ends leases by this machine's clock alone, whether or not the owner is ever heard from again."""

from contextlib import closing, suppress

from msgspec.structs import replace

from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.system.locks import Busy
from memspace.origin.errors import MemspaceError


def enforce(shelf: CopyFolder) -> Lease | None:
    """Drop what has expired. What cannot be dropped just now is outside `in_force()` anyway."""
    lease = shelf.lease()
    if lease is None or len(lease.in_force()) == len(lease.loans):
        return lease
    if not lease.in_force():
        shelf.delete()
        return None
    try:
        with suppress(Busy), shelf.locked(wait=0):
            _drop_expired(shelf)
    except (MemspaceError, OSError):
        shelf.delete()
    return shelf.lease()


def _drop_expired(shelf: CopyFolder) -> None:
    from memspace.node.copies.writer import CopyWriter

    if (lease := shelf.lease()) is None:
        return
    loans = lease.in_force()
    with closing(shelf.open()) as copy:
        scribe = CopyWriter(copy)
        scribe.keep_only(loans)
        scribe.settle()
        intact = len(scribe.places()) == len(loans)
    shelf.sign(replace(lease, loans=loans, finished=lease.finished and intact))
