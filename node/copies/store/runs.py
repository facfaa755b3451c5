"""A member's side of a token: reads what each run has pushed, and clears it from the store.

What it knows of each run lies in the copy's own database, and is committed with the run's records.
"""

import re
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import astuple, replace

from memspace.node.copies.copy import CopyWriter
from memspace.node.copies.folder import CopyFolder, Lease
from memspace.node.copies.pulling import checked_batches, checked_offer, require_spare_disk
from memspace.node.copies.store import folding, heads
from memspace.node.copies.store.backends import Store, Stored
from memspace.node.copies.store.folding import Batch, Fold
from memspace.node.copies.store.heads import Folder, Head, Recording, read_head
from memspace.node.copies.store.replaying import Replay, needed
from memspace.node.mesh.calls.stub import require
from memspace.node.mesh.devices.peers import Identity
from memspace.node.mesh.devices.roster import Roster
from memspace.node.mesh.devices.sealing import Unusable
from memspace.node.mesh.devices.statements import Token
from memspace.node.mesh.wire.requests import ChangePage, ChangesRequest, Offer
from memspace.node.system.database import StorageError
from memspace.origin.errors import Unreachable

MOST_RUN_BYTES = 256 << 20
"""In the store, for each reader."""
MOST_COPY_BYTES = 4 << 30
QUIET = timedelta(days=7)

_MOST_GROWTH = 4 * MOST_RUN_BYTES
"""Of the copy, by one run, however well its objects were compressed."""
_NAME = re.compile("([0-9a-f]{32})/(head|[0-9a-f]{64})")
_IN_USE = "SELECT workspace FROM records UNION SELECT workspace FROM touches"
_TABLE = """CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, counter INTEGER, reached INTEGER, terms TEXT, stamp TEXT, seen REAL,
    fault TEXT, is_spent INTEGER
)"""


class _Run(Struct):
    id: str
    counter: int = 0
    """Of its last head. It outlives the run's objects, so that none can be put back."""
    reached: int = 0
    terms: str | None = None
    stamp: str = ""
    """Of its folder's listing. While that stays the same, nothing there is fetched."""
    seen: float = 0
    fault: str | None = None
    is_spent: bool = False
    """Whether nothing more can be had from its folder as it is."""


class _Rejected(Unusable):
    """Waiting will not mend it."""


class Runs:
    """Use it under the copy's lock."""

    def __init__(
        self,
        store: Store,
        reader: Identity,
        token: Token,
        copy: CopyFolder,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """`progress` is told of runs. It may raise to stop."""
        self._store, self._reader, self._token, self._copy = store, reader, token, copy
        self._folder = Folder(reader.fingerprint, token.subject)
        self._progress = progress
        self.received = self.dropped = 0

    def pull(self) -> str | None:
        """Returns words that complete "its history ...", if any. No news costs one listing."""
        listed, lease = _listed(self._store, self._folder), self._copy.lease()
        if not listed and not lease:
            return None
        self._copy.path.mkdir(mode=0o700, exist_ok=True)
        self._copy.set_mine(True)
        with closing(self._copy.open()) as copy:
            self._writer, self._db = CopyWriter(copy), copy.db
            self._db.run(_TABLE)
            folding.create_tables(self._writer)
            runs = {row[0]: _Run(*row) for row in self._db.rows("SELECT * FROM runs")}
            due = [
                runs.setdefault(id_, _Run(id_))
                for id_, found in sorted(listed.items(), key=lambda x: x[1]["head"].modified)
                if id_ not in runs or runs[id_].stamp != _stamp(found)
            ]
            never = datetime.fromtimestamp(0, UTC)
            self._lease = lease or Lease(
                workspaces=[], terms=None, contact=never, as_of=never, finished=False
            )
            if due or not (self._lease.settled and self._lease.finished):
                self._fold_all(due, listed)
            now = datetime.now(UTC)
            self._write_lease(as_of=now, finished=True, was_whole=True, settled=True)
            self._clear_quiet(runs, listed)
        faults = Counter(runs[id_].fault for id_ in listed if runs[id_].fault)
        notes = (f"{fault} (in {n} of {len(listed)} runs)" for fault, n in faults.items())
        return ", and ".join(notes) or None

    def _fold_all(self, due: list[_Run], listed: dict[str, dict[str, Stored]]) -> None:
        self._write_lease(settled=False)
        try:
            for done, run in enumerate(due):
                self._progress(done, len(due))
                self._require_room()
                self._take(run, listed[run.id])
        finally:
            shutil.rmtree(self._copy.spool, ignore_errors=True)
            in_use = {workspace for (workspace,) in self._db.rows(_IN_USE)}
            held = folding.workspaces_of(self._writer)
            self._writer.keep_only([each for each in held if each.workspace in in_use])
            self._writer.settle()
            self._write_lease(settled=True)

    def _take(self, run: _Run, found: dict[str, Stored]) -> None:
        run.stamp, run.seen, run.fault, run.is_spent = _stamp(found), time.time(), None, True
        try:
            self._fold(run, self._head(run, found), run.reached, run.terms)
        except (Unusable, Unreachable) as error:
            run.fault = str(error) if isinstance(error, Unusable) else f"cannot be used: {error}"
            run.is_spent = isinstance(error, _Rejected | Unreachable)
            self._save(run)
        else:
            pushed = min(found["head"].modified, datetime.now(UTC))
            self._lease.contact = max(self._lease.contact, pushed)

    def _head(self, run: _Run, found: dict[str, Stored]) -> Head:
        """Expiry goes by the store's clock, since whoever holds the token sets the head's."""
        if self._token.expires and found["head"].modified > self._token.expires:
            raise _Rejected("was written after the token had expired")
        if sum(each.size for each in found.values()) > MOST_RUN_BYTES:
            raise _Rejected(f"is over the limit of {MOST_RUN_BYTES >> 20} MB")
        head = read_head(self._store, self._reader, self._folder._replace(run=run.id))
        if head is None:
            raise Unusable("has not all arrived")
        if head.counter < run.counter:
            raise _Rejected("is older than what was read before")
        return head

    def _fold(self, run: _Run, head: Head, reached: int, terms: str | None) -> None:
        """All of it or none."""
        recordings: list[Recording] = needed(head, reached, terms) if head.recordings else []
        replay, spool = Replay(self._store, self._reader, head), self._copy.spool
        replay.fetch(recordings, spool)

        def opened(recording: Recording) -> closing[Generator[ChangePage]]:
            return closing(replay.source(recording, spool).changes(ChangesRequest(), 0))

        latest, most = Offer(), self._size() + _MOST_GROWTH
        if recordings:
            with opened(recordings[-1]) as pages:
                latest = checked_offer(next(pages))
        fold = Fold(self._writer, run.id, latest, self._write_lease)
        if reached and not fold.follows():
            self._fold(run, head, 0, None)
            return
        with self._db.transaction():
            if not head.recordings:
                fold.apply(Offer(), [])
            for each in recordings:
                with opened(each) as pages:
                    require(not (offer := checked_offer(next(pages))).partial)
                    fold.apply(offer, self._within(most, checked_batches(pages, offer)))
            dropped = fold.finish()
            last = head.recordings[-1] if head.recordings else None
            reached, terms = (last.end, last.terms) if last else (0, None)
            self._save(replace(run, counter=head.counter, reached=reached, terms=terms))
        run.counter = head.counter
        self.received += fold.received
        self.dropped += dropped

    def _within(self, most: int, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            require_spare_disk(self._copy.path)
            if self._size() > most:
                raise _Rejected(f"unpacks to over {_MOST_GROWTH >> 20} MB")
            yield batch

    def _clear_quiet(self, runs: dict[str, _Run], listed: dict[str, dict[str, Stored]]) -> None:
        """One that could not be read for a lack of objects stays: they may yet come."""
        quiet = time.time() - QUIET.total_seconds()
        over = [x for x in runs.values() if x.id in listed and x.is_spent and x.seen < quiet]
        if over:
            self._store.delete([each.name for run in over for each in listed[run.id].values()])
        unread = [(run.id,) for run in runs.values() if run.id not in listed and not run.counter]
        self._db.run_many("DELETE FROM runs WHERE id = ?", unread)

    def _require_room(self) -> None:
        if self._size() > MOST_COPY_BYTES:
            raise StorageError(
                f"This token's history has reached {MOST_COPY_BYTES >> 30} GB here, so later runs "
                "wait in the store. `memspace forget` some of it."
            )

    def _size(self) -> int:
        pages, free, size = (
            self._db.value(f"PRAGMA {name}")
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _save(self, run: _Run) -> None:
        self._db.run("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", astuple(run))

    def _write_lease(self, **changes: object) -> None:
        """It names a workspace before its records are committed, or a reader would drop them."""
        self._lease = replace(
            self._lease, workspaces=folding.workspaces_of(self._writer), **changes
        )
        self._copy.write_lease(self._lease)


def clear_tokens_part(store: Store, roster: Roster, removed: str) -> None:
    """What was shared with a token goes too, as its maker may be asleep or gone.

    Heads stay: a host starts from its maker's, and learns of the removal from the others'.
    """
    if removed in roster.cards:
        for token in roster.all_tokens:
            _clear_runs(store, removed, token)
            heads.clear(store, Folder(token, removed), keeping=["head"])
        return
    _clear_runs(store, roster.me, removed)
    if token_removed := roster.all_tokens.get(removed):
        heads.clear(store, Folder(removed, token_removed.signer), keeping=["head"])


def _clear_runs(store: Store, reader: str, token: str) -> None:
    path = Folder(reader, token).path
    names = (each.name for each in store.list(path))
    store.delete([name for name in names if _NAME.fullmatch(name.removeprefix(f"{path}/"))])


def _listed(store: Store, folder: Folder) -> dict[str, dict[str, Stored]]:
    """The objects of each run that has a head."""
    runs: dict[str, dict[str, Stored]] = defaultdict(dict)
    for each in store.list(folder.path):
        if named := _NAME.fullmatch(each.name.removeprefix(f"{folder.path}/")):
            runs[named[1]][named[2]] = each
    return {id_: found for id_, found in runs.items() if "head" in found}


def _stamp(found: dict[str, Stored]) -> str:
    return sha256(repr(sorted(found.values())).encode()).hexdigest()[:16]
