"""Keeps the index in step with the archive, and rebuilds it when it is missing or damaged."""

import json
import os
import shutil
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index import contents, segments
from memspace.node.index.contents import Position, Snapshot, index_failures
from memspace.node.index.follower import Follower, Labeller
from memspace.node.index.segments import META, Batch, BuildWriter, open_index, position_in
from memspace.node.system.database import StorageError
from memspace.node.system.home import write_private
from memspace.node.system.locks import Busy, wait_until

T = TypeVar("T")

_LOOK_SECONDS = 1.0
"""How soon a process lets go of files that another has replaced."""
_QUICK_RECORDS, _QUICK_BYTES = 1000, 1_000_000
"""So much is indexed in a few tenths of a second. The bytes are compressed."""
_BACKLOG = f"""
SELECT count(*), total(size) FROM (
    SELECT length(body) AS size FROM records JOIN bodies ON record = id
    WHERE sequence > ? LIMIT {_QUICK_RECORDS + 1})"""


class Index:
    """Each build has a folder of its own, so readers keep the old one until the new is whole."""

    def __init__(
        self,
        archive: Archive,
        labeller: Labeller,
        caught_up: Callable[[], None],
        mend_later: Callable[[], None],
    ) -> None:
        """`caught_up` lets other followers keep step. `mend_later` returns at once."""
        self._archive = archive
        self._labeller = labeller
        self._caught_up = caught_up
        self._mend_later = mend_later
        self._folder = archive.folder / "index"
        self._lock = threading.Lock()
        self._open: tuple[Path, bytes, Snapshot] | None = None
        self._is_watched = False

    def goal(self) -> Position:
        markers = self._archive.config.decisions.markers
        return Position(*changes.counters(self._archive.db)[:3], markers=json.dumps(markers))

    def last_commit(self) -> Snapshot | None:
        """None if there is none that can be read."""
        with self._lock:
            while (latest := self._latest()) and (self._open is None or self._open[:2] != latest):
                build, meta = latest
                try:
                    with index_failures():
                        self._open = build, meta, Snapshot(open_index(build), position_in(meta))
                    break
                except (OSError, LookupError, TypeError, contents.IndexFailure):
                    self._open = None
                    if self._latest() == latest:  # else a writer replaced its files meanwhile
                        return None
            if latest is None or self._open is None:
                self._open = None
                return None
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=_watch, args=[weakref.ref(self)], daemon=True).start()
            return self._open[2] if self._open[2].position.format == contents.FORMAT else None

    def read(self, answer: Callable[[Snapshot], T]) -> T:
        """Damage may show only while it is read. Then it is built again, and asked once more."""
        try:
            with index_failures():
                return answer(self.snapshot())
        except contents.IndexFailure:
            with index_failures():
                return answer(self.snapshot(damaged=True))

    def snapshot(self, damaged: bool = False) -> Snapshot:
        """The last commit, mended first only if that is quick and needs no waiting."""
        if not damaged and self._position() == self.goal() and (held := self._open):
            return held[2]
        is_writable = True
        try:
            with self._archive.writing(wait=0):
                if damaged:
                    self.discard()
                    damaged = False
                if self.is_quick_to_mend():
                    self.catch_up()
                else:
                    self._mend_later()
        except Busy:
            pass  # whoever writes also mends
        except (OSError, StorageError):
            is_writable = False
        if not damaged and (last := self.last_commit()):
            return last
        if not is_writable or self._is_little_after(0):
            return self.snapshot_in_memory()
        return Snapshot(open_index(None), self.goal()._replace(sequence=0))

    def is_quick_to_mend(self) -> bool:
        """A scrub is so only in a small archive."""
        held, goal = self._position(), self.goal()
        if (
            held
            and held.sequence <= goal.sequence
            and held._replace(sequence=goal.sequence) == goal
        ):
            return self._is_little_after(held.sequence)
        return self._is_little_after(0)

    def snapshot_in_memory(self) -> Snapshot:
        """For a reader that finds no index and may not write one."""
        index, goal = open_index(None), self.goal()
        follower = Follower(self._archive, self._labeller, Batch(index), goal._replace(sequence=0))
        follower.follow()
        follower.commit()
        index.reload()
        return Snapshot(index, goal)

    def catch_up(self) -> None:
        """Needs the archive's lock, as do `following` and `discard`."""
        for _ in range(3):  # damage may show only while writing
            if self._position() == self.goal():
                self._sweep()
                self._caught_up()
                return
            with self.following():
                pass
        raise StorageError(
            f"Cannot write the index in {self._folder}. The disk may be full: free some space "
            "and try again. The archive is safe."
        )

    @contextmanager
    def following(self) -> Iterator[Callable[[], None]]:
        """Yields a function that indexes what has changed. A failing index never stops a sync."""
        follower: Follower | None = None
        writing = ExitStack()
        with self._discarding_on_failure(writing):
            build, start = self._resume()
            writer = writing.enter_context(closing(BuildWriter(build)))
            follower = Follower(self._archive, self._labeller, writer, start)

        def follow(finish: bool = False) -> None:
            nonlocal follower
            working, follower = follower, None
            with self._discarding_on_failure(writing):
                if working:
                    working.follow()
                    if finish:
                        working.commit()
                        self._publish(build)
                    follower = working

        with writing:
            yield follow
            follow(finish=True)

    def remove_old_files(self) -> None:
        """After an erasure. Windows deletes no file that another process still has mapped."""
        if not wait_until(lambda: not self._sweep(), 3 * _LOOK_SECONDS):
            raise StorageError(
                f"The records are erased, but traces stay in old files in {self._folder}, which "
                "cannot be deleted. Close the programs that use memspace, then run `memspace sync`."
            )

    def discard(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._open = None

    def close_if_replaced(self) -> bool:
        with self._lock:
            if self._open is None or self._open[:2] != self._latest():
                self._open, self._is_watched = None, False
            return self._open is None

    def _is_little_after(self, sequence: int) -> bool:
        records, size = self._archive.db.row(_BACKLOG, (sequence,))
        return bool(records <= _QUICK_RECORDS and size <= _QUICK_BYTES)

    def _position(self) -> Position | None:
        snapshot = self.last_commit()
        return snapshot.position if snapshot else None

    @contextmanager
    def _discarding_on_failure(self, writing: ExitStack) -> Iterator[None]:
        try:
            with index_failures():
                yield
        except (OSError, contents.IndexFailure):
            writing.close()
            self.discard()

    def _resume(self) -> tuple[Path, Position]:
        held, goal = self._position(), self.goal()
        fits = held and (held.epoch, held.markers) == (goal.epoch, goal.markers)
        if held and fits and held.sequence <= goal.sequence:
            return self._current(), held
        self._sweep()
        build, start = self._folder / os.urandom(6).hex(), goal._replace(sequence=0)
        segments.create_build(build, start)
        if held is None:  # a part is better than nothing, and an interrupted build then goes on
            self._publish(build)
        return build, start

    def _latest(self) -> tuple[Path, bytes] | None:
        build = self._current()
        try:
            return build, (build / META).read_bytes()
        except OSError:
            return None

    def _current(self) -> Path:
        name = ""
        with suppress(OSError, UnicodeError):
            name = (self._folder / "current").read_text("ascii").strip("\0 \n")
        return self._folder / (name if name.isalnum() else "none")

    def _publish(self, build: Path) -> None:
        if self._current() != build:
            write_private(self._folder / "current", build.name.encode())
        self.close()
        self._sweep()

    def _sweep(self) -> bool:
        """Removes older builds and segments, and what a killed writer left. True if any stays."""
        build = self._current()
        old = {*self._folder.glob("*")} - {self._folder / "current", build}
        with suppress(OSError, ValueError, LookupError, TypeError):  # then it will be replaced
            old.update(segments.unlisted(build))
        segments.remove(old)
        return any(map(Path.exists, old))


def _watch(reference: "weakref.ref[Index]") -> None:
    """An idle process must not keep files that hold what was forgotten."""
    while (index := reference()) and not index.close_if_replaced():
        del index
        time.sleep(_LOOK_SECONDS)
