"""Gives a writer's recordings to `Pull`, so that they meet every check that a live call's do."""

import shutil
from collections.abc import Callable, Generator, Iterator
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.copies.pulling import Pull, Replayed, require_spare_disk
from memspace.node.copies.store.backends import Store
from memspace.node.copies.store.heads import Head, Recording
from memspace.node.copies.store.recording import LENGTH
from memspace.node.mesh.calls.stub import Stub
from memspace.node.mesh.devices.peers import Identity
from memspace.node.mesh.devices.sealing import Unusable, sealing_key, unseal
from memspace.node.mesh.wire.chunks import LARGEST_REPLY
from memspace.node.mesh.wire.protocol import Method
from memspace.node.mesh.wire.requests import ChangePage, ChangesRequest
from memspace.node.system.home import write_private
from memspace.origin.errors import Unreachable
from memspace.privacy.redactor import Redactor


class DamagedObject(Unusable):
    def __init__(self, name: str) -> None:
        super().__init__("has an object that is damaged or half synced")
        self.name = name


def needed(head: Head, counter: int, terms: str | None) -> list[Recording]:
    """The shortest way to the head's end, for a copy that holds all up to `counter`.

    Under other terms, a grant that was withdrawn and restored between two pushes would leave a
    hole, so that copy starts from the base.
    """
    last = head.recordings[-1]
    for at, held in ((counter, terms), (0, None)):
        chosen = []
        while fitting := [
            each
            for each in head.recordings
            if each.start <= at < each.end
            and (not each.start or held in (each.terms_before, each.terms))
        ]:
            chosen.append(best := min(fitting, key=lambda x: (not x.start, -x.end, x.size)))
            at, held = best.end, best.terms
        if at >= last.end and held == last.terms:
            return chosen
    raise Unusable("has a head whose recordings do not join up")


class Replay:
    """One head. Use it under the copy's lock, once the head is known not to be an old one."""

    def __init__(
        self,
        store: Store,
        reader: Identity,
        head: Head,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """`progress` is told of bytes, once fetched and once applied. It may raise to stop."""
        self._store, self._head, self._progress = store, head, progress
        self._key = sealing_key(reader)
        self._done = self._total = 0
        self.received = self.dropped = 0

    def run(self, copy: CopyFolder) -> None:
        """All that is needed is fetched and checked before the copy is touched."""
        head, lease, spool = self._head, copy.lease(), copy.spool
        if not head.recordings:
            copy.delete()
            return
        as_of = min(head.as_of, datetime.now(UTC))
        recordings = needed(head, *((lease.counter, lease.terms) if lease else (0, None)))
        if lease and not lease.finished and not recordings:
            recordings = needed(head, 0, None)
        try:
            self.fetch(recordings, spool)
        except Unusable:
            if lease and head.taken_back > lease.counter:
                copy.doubt(heard_live=False)
            raise
        for number, each in enumerate(recordings, 1):
            if copy.is_unordered() or (each.start and not copy.has_lease()):
                raise Unusable("was overtaken by news from the device itself")
            replayed = Replayed(
                counter=each.end,
                as_of=as_of if number == len(recordings) else min(each.as_of, as_of),
                is_doubted=any(later.takes_back for later in recordings[number:]),
            )
            pull = Pull(self.source(each, spool), copy, replayed=replayed)
            try:
                pull.run()
            except Unreachable as error:
                raise Unusable(f"cannot be used: {error}") from None
            finally:
                self.received += pull.received
                self.dropped += pull.dropped
        if lease and not recordings:
            _renew(copy, lease, as_of)
        shutil.rmtree(spool, ignore_errors=True)

    def fetch(self, recordings: list[Recording], spool: Path) -> None:
        """Still sealed. What an earlier try has left there is not fetched again."""
        wanted = {name: size for each in recordings for name, size in each.objects.items()}
        self._total = 2 * sum(wanted.values())
        for path in spool.glob("*"):
            if path.name not in wanted:
                path.unlink()
        for name, size in wanted.items():
            if not (path := spool / name).exists() or _name_of(path.read_bytes()) != name:
                data = self._store.get(f"{self._head.folder.path}/{name}")
                if data is None:
                    raise Unusable("has not all arrived")
                if _name_of(data) != name:
                    raise DamagedObject(name)
                spool.mkdir(mode=0o700, parents=True, exist_ok=True)
                require_spare_disk(spool)
                write_private(path, data, durable=False)
            self._advance(size)

    def source(self, recording: Recording, spool: Path) -> "RecordedCall":
        """Of one that has been fetched."""
        return RecordedCall(self._replies(recording, spool))

    def _replies(self, recording: Recording, spool: Path) -> Generator[bytes]:
        pending = bytearray()
        for name, size in recording.objects.items():
            pending += unseal((spool / name).read_bytes(), self._key, self._head.folder.path)
            while len(pending) >= LENGTH.size:
                if (end := LENGTH.size + LENGTH.unpack_from(pending)[0]) > LARGEST_REPLY:
                    raise Unreachable("its reply is too large")
                if len(pending) < end:
                    break
                yield bytes(pending[LENGTH.size : end])
                del pending[:end]
                self._advance(0)
            self._advance(size)
        if pending:
            raise Unreachable("it ends within a reply")

    def _advance(self, size: int) -> None:
        self._done += size
        self._progress(self._done, self._total)


class RecordedCall:
    """Answers one `Changes` call, whatever it asks."""

    def __init__(self, replies: Generator[bytes]) -> None:
        self._replies = replies

    def changes(self, request: ChangesRequest, deadline: float) -> Generator[ChangePage]:
        return Stub(self, Redactor()).stream("Changes", ChangesRequest(), ChangePage, deadline)

    def relist(self, deadline: float) -> None:
        """There is nobody to ask."""

    def call(self, method: Method, request: bytes, deadline: float) -> bytes:
        raise Unreachable("a store answers no questions")

    def stream(
        self, method: Method, requests: bytes | Iterator[bytes], deadline: float
    ) -> Generator[bytes]:
        return self._replies


def _renew(copy: CopyFolder, lease: Lease, as_of: datetime) -> None:
    if as_of > lease.as_of:
        copy.write_lease(replace(lease, as_of=as_of, contact=max(lease.contact, as_of)))
    if not copy.is_unordered():
        copy.trust()


def _name_of(data: bytes) -> str:
    return sha256(data).hexdigest()
