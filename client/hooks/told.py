"""What each session has been told, so that nothing is pushed twice. It holds only digests."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from memspace.client.api.recall import Item
from memspace.client.hooks.events import Event
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import locked

_KEPT_SECONDS = 30 * 86400
"""Since a session's last push. Claude Code keeps a transcript as long."""
_MOST_DIGESTS = 2000
_LOCK = "lock"
_LOCK_SECONDS = 1.0
_START_OF_TEXT = 24
"""Characters, which no budget cuts. Several items may share a ref."""


class Told:
    def __init__(self, digests: list[str]) -> None:
        self.digests = digests

    def lacks(self, item: Item) -> bool:
        return _digest_of(item) not in self.digests

    def add(self, items: Iterable[Item]) -> None:
        self.digests = [*dict.fromkeys([*self.digests, *map(_digest_of, items)])][-_MOST_DIGESTS:]


@contextmanager
def told_to(event: Event, home: Home) -> Iterator[Told]:
    """Parallel hooks take turns. If what was added cannot be kept, it raises."""
    if not event.session_id or (event.kind == "subagent" and not event.agent_id):
        yield Told([])
        return
    folder = home.path / "pushed"
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / _digest(event.host, event.session_id, event.agent_id)
    with locked(folder / _LOCK, _LOCK_SECONDS):
        try:
            before = path.read_text("ascii", "replace").split()
        except FileNotFoundError:
            before = []
            _drop_expired(folder)
        told = Told(before)
        yield told
        if told.digests != before:
            write_private(path, "\n".join(told.digests).encode(), durable=False)


def _drop_expired(folder: os.PathLike[str]) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if entry.name != _LOCK and entry.stat().st_mtime < oldest:
                os.unlink(entry)


def _digest_of(item: Item) -> str:
    """Without the origin, since two devices may hold one record."""
    ref = item.ref
    return _digest(ref.source, ref.session, ref.number, ref.part, item.text[:_START_OF_TEXT])


def _digest(*values: object) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:20]
