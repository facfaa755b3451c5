"""Whether a file is still as it was when it was indexed."""

import os
import stat
from collections.abc import Iterable
from functools import cache
from hashlib import sha256

from memspace.node.system.database import Database
from memspace.origin.answer import Hit

LARGEST_FILE = 2**20


def stamp_of(status: os.stat_result) -> str:
    """With the time of the last change of any kind, since tools put the mtime back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def digest_of(data: bytes) -> bytes:
    return sha256(data).digest()


def read_file(path: str | bytes) -> bytes:
    """Up to one byte over the limit. What has become a link or a pipe since is not read."""
    flags = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK"))
    with open(path, "rb", opener=lambda name, mode: os.open(name, mode | flags)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError("not a regular file")
        return file.read(LARGEST_FILE + 1)


def mark_outdated(db: Database, hits: Iterable[Hit]) -> None:
    """A stat for each file among the hits, and a read of one that was touched."""
    has_changed = cache(lambda session: _has_changed(db, session))
    for hit in hits:
        hit.outdated = has_changed(hit.ref.session)


def _has_changed(db: Database, session: str) -> bool:
    row = db.row("SELECT path, stamp, digest FROM documents WHERE session = ?", (session,))
    if row is None:  # in an offline copy, which cannot know
        return False
    path, stamp, digest = row
    try:
        return bool(stamp_of(os.lstat(path)) != stamp and digest_of(read_file(path)) != digest)
    except OSError:
        return True
