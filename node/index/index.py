"""Keeps the index in step with the archive, and rebuilds it when it is missing or damaged."""

import json
import os
import shutil
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import tantivy

from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.index import contents
from memspace.node.index.contents import Position, Snapshot, index_failures
from memspace.node.index.follower import Follower, Labeller
from memspace.node.system.database import StorageError
from memspace.node.system.home import write_private
from memspace.node.system.locks import Busy, wait_until

T = TypeVar("T")

BEHIND = "a sync is under way, so the newest records may be missing"

_LOOK_SECONDS = 1.0
"""How soon a process lets go of a build that another has replaced."""


class Index:
    """Each build has a folder of its own, so readers keep the old one until the new is whole."""

    def __init__(self, archive: Archive, labeller: Labeller, caught_up: Callable[[], None]) -> None:
        """`caught_up` lets other followers keep step."""
        self._archive = archive
        self._labeller = labeller
        self._caught_up = caught_up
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
            try:
                build = self._current()
                meta = (build / "meta.json").read_bytes()
                if self._open is None or self._open[:2] != (build, meta):
                    with index_failures():
                        self._open = build, meta, Snapshot(_open_index(build))
            except (OSError, LookupError, TypeError, contents.IndexFailure):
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
        """The last commit, mended first if that needs no waiting."""
        if not damaged and self._position() == self.goal() and (held := self._open):
            return held[2]
        with suppress(Busy, OSError, StorageError), self._archive.writing(wait=0):
            if damaged:
                self.discard()
            self.catch_up()
            damaged = False
        return (None if damaged else self.last_commit()) or self.snapshot_in_memory()

    def snapshot_in_memory(self) -> Snapshot:
        """For a reader that finds no index and may not write one."""
        index = _open_index(None)
        follower = Follower(self._archive, self._labeller, index, self.goal()._replace(sequence=0))
        follower.follow()
        follower.commit()
        index.reload()
        return Snapshot(index)

    def catch_up(self) -> None:
        """Needs the archive's lock, as do `following` and `discard`."""
        for _ in range(4):  # damage may show only while writing; a scrub may follow a catch-up
            if self._position() == self.goal():
                self._sweep()
                self._caught_up()
                return
            with self.following(scrubbing=True):
                pass
        raise StorageError(
            f"Cannot write the index in {self._folder}. The disk may be full: free some space "
            "and try again. The archive is safe."
        )

    @contextmanager
    def following(self, scrubbing: bool = False) -> Iterator[Callable[[], None]]:
        """Yields a function that indexes what has changed. A failing index never stops a sync."""
        follower: Follower | None = None
        with self._discarding_on_failure():
            build, start = self._resume(scrubbing)
            follower = Follower(self._archive, self._labeller, _open_index(build), start)

        def follow(finish: bool = False) -> None:
            nonlocal follower
            working, follower = follower, None
            with self._discarding_on_failure():
                # A new build that needs a scrub already is left to `catch_up`, and never published.
                if working and (build == self._current() or start.scrubs == self.goal().scrubs):
                    working.follow()
                    if finish:
                        working.commit()
                        self._publish(build)
                    follower = working

        try:
            yield follow
            follow(finish=True)
        finally:
            follower = None  # lets go of tantivy's own lock, even while a traceback is kept

    def remove_old_builds(self) -> None:
        """After an erasure. Windows deletes no file that another process still has mapped."""
        if not wait_until(lambda: not self._sweep(), 3 * _LOOK_SECONDS):
            raise StorageError(
                f"The records are erased, but traces stay in an old index in {self._folder}, which "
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
            if self._open is None or self._open[0] != self._current():
                self._open, self._is_watched = None, False
            return self._open is None

    def _position(self) -> Position | None:
        snapshot = self.last_commit()
        return snapshot.position if snapshot else None

    @contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        try:
            with index_failures():
                yield
        except (OSError, contents.IndexFailure):
            self.discard()

    def _resume(self, scrubbing: bool) -> tuple[Path, Position]:
        """A scrub takes a new build, and comes last so that readers have the news meanwhile."""
        held, goal = self._position(), self.goal()
        fits = held and (held.epoch, held.markers) == (goal.epoch, goal.markers)
        if held and fits and held.sequence <= goal.sequence - scrubbing:
            return self._current(), held
        self._sweep()
        build = self._folder / os.urandom(6).hex()
        build.mkdir(mode=0o700, parents=True)
        tantivy.Index(contents.SCHEMA, str(build))
        return build, goal._replace(sequence=0)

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
        """Removes older builds, and what a killed writer left. Returns whether a build stays."""
        old = {*self._folder.glob("*")} - {self._folder / "current", self._current()}
        for path in (*old, *self._folder.glob("*/.tmp*")):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()
        return any(map(Path.is_dir, old))


def _watch(reference: "weakref.ref[Index]") -> None:
    """An idle process must not keep a build that holds what was forgotten."""
    while (index := reference()) and not index.close_if_replaced():
        del index
        time.sleep(_LOOK_SECONDS)


def _open_index(build: Path | None) -> tantivy.Index:
    index = tantivy.Index.open(str(build)) if build else tantivy.Index(contents.SCHEMA)
    index.config_reader("manual")
    return index
