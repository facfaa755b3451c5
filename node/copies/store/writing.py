"""Keeps one reader's folder current and small: objects first, then the head, then deletions."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memspace.node.archive import changes
from memspace.node.copies.store import heads
from memspace.node.copies.store.backends import Store
from memspace.node.copies.store.heads import Folder, Head, Notice, Recording
from memspace.node.copies.store.recording import OwnBoundary, Progress, Reached, Recorded, record
from memspace.node.mesh.devices import statements
from memspace.node.mesh.devices.statements import Card
from memspace.node.system.home import write_private

SENT = "sent"
MOST_IN_A_RUN = 32
"""So many increments become one."""
_MOST_RECORDINGS = 160
_HEADS_KNOWN = 64
_LONGEST_JUMP = 2**42
"""Or one reader could use up the counter, which all the others depend on."""
_DAY = timedelta(days=1)
_NEVER = datetime.fromtimestamp(0, UTC)


class Sent(Struct, kw_only=True):
    """The writer's own account of a folder, whose head it cannot open."""

    folder: Folder
    key: bytes
    counter: int = 0
    as_of: datetime = _NEVER
    recordings: list[Recording] = []
    reached: Reached = Reached()
    end: int = 0
    """Of the recording that leads there."""
    taken_back: int = 0
    run_start: int = 0
    run_reached: Reached = Reached()
    """Where the increments that have not been merged begin."""
    digest: str | None = None
    notice: str = ""
    scrubs: int = 0
    """The archive's count of them, which a secret that is masked late raises."""
    erased_since: datetime | None = None
    """Since when the base has held text that was edited out of a document."""
    heads: list[str] = []
    """Digests of the last ones, the latest last."""
    is_done: bool = False
    """Whether that head is in the store, with nothing beside what it lists."""


class Written(NamedTuple):
    records: int = 0
    size: int = 0
    mended: str | None = None
    """What was wrong with the folder."""


def sent_in(state_folder: Path) -> dict[Path, Sent]:
    found = {path: _load(path) for path in sorted((state_folder / SENT).glob("*.json"))}
    return {path: sent for path, sent in found.items() if sent}


def readers_of_history(state_folder: Path) -> set[str]:
    """Those for whom the store holds some of this device's, or may after a push that was cut."""
    accounts = sent_in(state_folder).values()
    return {sent.folder.reader for sent in accounts if sent.recordings or not sent.is_done}


class Writer:
    """Use it under a lock on `state_folder`, which is private and for this store alone."""

    def __init__(
        self, boundary: OwnBoundary, store: Store, state_folder: Path, folder: Folder, key: bytes
    ) -> None:
        self._boundary, self._store, self._folder, self._key = boundary, store, folder, key
        self._state = boundary.state
        self._path = state_folder / SENT / f"{_digest(folder.path.encode())}.json"
        sent = _load(self._path)
        self._sent = sent if sent and sent.key == key else Sent(folder=folder, key=key)
        self._records = self._size = 0

    def push(
        self,
        notice: Callable[[], Notice],
        heard: Notice | None = None,
        thorough: bool = True,
        progress: Progress = lambda _: None,
    ) -> Written:
        """`heard` is the reader's latest. Unless `thorough`, no news means no request at all."""
        sent, heard, reader = self._sent, heard or Notice(), self._folder.reader
        if heard.wants_above > self._state.store_counter + _LONGEST_JUMP:
            heard = replace(heard, wants_above=0)
        is_due = (
            not sent.is_done
            or heard.wants_above >= sent.counter
            or abs(datetime.now(UTC) - sent.as_of) > _DAY
            or (sent.digest, sent.notice) != (self._boundary.digest(reader), _gist(notice()))
        )
        if not is_due and not thorough and not self._lists(heard.damaged):
            return Written()
        fault = self._inspect(heard)
        if not is_due and not fault:
            return Written()
        if heard.wants_above > self._state.store_counter:  # this device has lost some of its past
            sent.recordings, sent.reached = [], Reached()
        used = heard.wants_above, sent.counter, sent.end
        counter, now = self._state.raise_store_counter(max(used)), datetime.now(UTC)
        digest = self._boundary.digest(reader)
        self._record(now, progress)
        sent.digest = digest
        self._publish(counter, now, notice())
        return Written(self._records, self._size, fault)

    def end(self, notice: Notice) -> None:
        """For a reader that was removed: a last head, and none of its objects."""
        self._sent.recordings, self._sent.reached = [], Reached()
        self._publish(self._state.raise_store_counter(), datetime.now(UTC), notice)
        self._path.unlink()

    def clear(self) -> None:
        """The next push starts the folder over."""
        self._path.unlink(missing_ok=True)
        heads.clear(self._store, self._folder)

    def _lists(self, name: str | None) -> bool:
        return any(name in each.objects for each in self._sent.recordings)

    def _inspect(self, heard: Notice) -> str | None:
        """Gives up the recordings that cannot be built on. Returns what was wrong."""
        sent, store, fault = self._sent, self._store, None
        if not sent.heads:
            return None
        head = store.get(self._folder.head)
        if head is not None and _digest(head) not in sent.heads:
            sent.recordings, sent.reached = [], Reached()
            return "its head was damaged, or written by an earlier or other self of this device"
        if sent.is_done and (head is None or _digest(head) != sent.heads[-1]):
            fault = "its head was gone" if head is None else "it had been rolled back"
        sizes = {name: each.size for name, each in heads.contents(store, self._folder).items()}
        if heard.damaged and self._lists(heard.damaged):
            data = store.get(f"{self._folder.path}/{heard.damaged}") or b""
            if sha256(data).hexdigest() != heard.damaged:
                sizes.pop(heard.damaged, None)
        if not all(each.objects.items() <= sizes.items() for each in sent.recordings):
            sent.recordings = []
            return fault or "objects were missing or damaged"
        return fault

    def _record(self, now: datetime, progress: Progress) -> None:
        """An increment, and beside it a base or a merged run, for the readers that are behind."""
        sent, db = self._sent, self._boundary.history.db

        def since(reached: Reached) -> Recorded:
            made = record(self._boundary, self._store, self._folder, self._key, reached, progress)
            self._size += sum(made.objects.values())
            return made

        scrubs, step = changes.counters(db).scrubs, since(sent.reached)
        self._records = step.records
        if not step.reached.workspaces:
            sent.recordings, sent.reached = [], step.reached
            return
        if not step.objects:
            sent.scrubs = scrubs  # whatever was scrubbed, this reader never had it
        if step.erases:
            sent.erased_since = sent.erased_since or now
        bases = sum(each.size for each in sent.recordings if not each.start)
        rest = sum(each.size for each in sent.recordings if each.start)
        needs_base = (
            step.withdraws
            or scrubs != sent.scrubs
            or step.erases_history
            or abs(now - (sent.erased_since or now)) > _DAY
            or not bases
            or (bool(step.objects) and rest > bases)
            or len(sent.recordings) >= _MOST_RECORDINGS
        )
        run = [each for each in sent.recordings if each.start >= sent.run_start]
        made, kept = [(sent.end, sent.reached, step)], sent.recordings
        if not sent.reached.workspaces:
            made, kept, needs_base = [(0, Reached(), step)], [], True
        else:
            if step.objects and not needs_base and len(run) + 1 >= MOST_IN_A_RUN:
                made.append((sent.run_start, sent.run_reached, merged := since(sent.run_reached)))
                kept = [each for each in kept if each not in run]
                needs_base = merged.reached.terms != step.reached.terms
            if needs_base:
                made, kept = [made[0], (0, Reached(), base := since(Reached()))], []
                if base.reached.terms != step.reached.terms:
                    del made[0]
        if made[0][2].objects:  # else a reader that is up to date needs no new base
            # Raised again, so that a live offer which bears it is later than all that was read.
            sent.end = self._state.raise_store_counter()
        if step.withdraws or step.erases:
            sent.taken_back = sent.end
        sent.recordings = kept + [
            Recording(
                start=start,
                end=sent.end,
                as_of=now,
                terms_before=before.terms,
                terms=each.reached.terms,
                takes_back=each.withdraws or each.erases,
                objects=each.objects,
            )
            for start, before, each in made
            if each.objects
        ]
        sent.reached = made[0][2].reached
        if needs_base or len(made) > 1:
            sent.run_start, sent.run_reached = sent.end, sent.reached
        if needs_base:
            sent.scrubs, sent.erased_since = scrubs, None

    def _publish(self, counter: int, now: datetime, notice: Notice) -> None:
        """The account is saved first, so that a head which it does not know is not this home's."""
        sent, folder = self._sent, self._folder
        head = Head(
            folder=folder,
            counter=counter,
            as_of=now,
            recordings=sent.recordings,
            notice=notice,
            taken_back=sent.taken_back,
        )
        sealed = heads.seal_head(head, self._state.identity, self._key)
        sent.counter, sent.as_of, sent.notice, sent.is_done = counter, now, _gist(notice), False
        sent.heads = [*sent.heads, _digest(sealed)][-_HEADS_KNOWN:]
        self._save()
        self._store.put(folder.head, sealed)
        listed = {name for each in sent.recordings for name in each.objects}
        heads.clear(self._store, folder, keeping={"head", *listed})
        sent.is_done = True
        self._save()

    def _save(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self._path, msgspec.json.encode(self._sent))


def _load(path: Path) -> Sent | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Sent)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _gist(notice: Notice) -> str:
    """Without the ages of copies on cards, which move all day in an idle group."""
    said = []
    for signed in notice.statements:
        statement = statements.trusted(signed).statement
        if isinstance(statement, Card):
            statement = replace(
                statement, counter=0, copies=dict.fromkeys(statement.copies, _NEVER)
            )
        said.append(msgspec.json.encode(statement, order="deterministic"))
    return _digest(msgspec.msgpack.encode([sorted(said), replace(notice, statements=[])]))


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]
