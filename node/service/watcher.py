"""Tells when the sources may hold something new, at next to no cost while they do not."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from stat import S_ISDIR
from typing import NamedTuple

from watchfiles import Change, watch

log = logging.getLogger(__name__)

_TICK_MS = 1000
"""Each tick looks at every root, which is most of what an idle node does."""
_LOOK_ANYWAY_SECONDS = 60.0
"""Events get lost: behind symbolic links, on network disks, or when the kernel's queue fills."""
_POLL_SECONDS, _LONGEST_POLL_SECONDS = 1.0, 10.0
_REST_PER_WORK = 50
"""A poll looks at every file, so a large history is polled less often."""

Roots = Callable[[], Sequence[Path]]


def changes(roots: Roots, ignoring: Path) -> Generator[None]:
    """Yields after each change under the roots, for ever. They may be files, or not exist yet."""
    while True:
        shape = _shape(roots())
        try:
            yield from _events_while_same(roots, shape, ignoring)
        except FileNotFoundError:
            yield  # a folder went away just now
            time.sleep(_TICK_MS / 1000)
        except (OSError, RuntimeError) as error:
            log.warning("Cannot watch the sources (%s), so they are polled.", error)
            while _shape(roots()).folders == shape.folders:
                began = time.thread_time()
                yield
                rest = _REST_PER_WORK * (time.thread_time() - began)
                time.sleep(min(max(_POLL_SECONDS, rest), _LONGEST_POLL_SECONDS))


class _Shape(NamedTuple):
    """Folders are watched. What cannot be (a file that gets replaced, a gap) is polled."""

    folders: dict[Path, int]
    files: dict[Path, tuple[int, int, int]]


def _shape(roots: Sequence[Path]) -> _Shape:
    shape = _Shape({}, {})
    for root in roots:
        try:
            status = root.stat()
        except OSError:
            continue
        if S_ISDIR(status.st_mode):
            shape.folders[root] = status.st_ino
        else:
            shape.files[root] = status.st_ino, status.st_size, status.st_mtime_ns
    return shape


def _events_while_same(roots: Roots, shape: _Shape, ignoring: Path) -> Iterator[None]:
    due = 0.0  # the first tick always counts: it covers the time before the watch began
    with closing(_ticks(list(shape.folders), ignoring)) as ticks:
        for events in ticks:
            before, shape = shape, _shape(roots())
            if events or shape.files != before.files or time.monotonic() >= due:
                due = time.monotonic() + _LOOK_ANYWAY_SECONDS
                yield
            # A folder that is made again may get its old inode, but its watch is gone.
            deleted = {Path(path) for change, path in events if change == Change.deleted}
            if shape.folders != before.folders or deleted & before.folders.keys():
                return


def _ticks(folders: list[Path], ignoring: Path) -> Generator[set[tuple[Change, str]]]:
    while not folders:
        yield set()
        time.sleep(_TICK_MS / 1000)
    sources_within = [folder for folder in folders if folder.is_relative_to(ignoring)]

    def matters(_: Change, name: str) -> bool:
        path = Path(name)
        return not path.is_relative_to(ignoring) or any(map(path.is_relative_to, sources_within))

    yield from watch(
        *folders,
        watch_filter=matters,
        step=_TICK_MS // 5,
        debounce=_TICK_MS // 2,
        rust_timeout=_TICK_MS,
        yield_on_timeout=True,
        ignore_permission_denied=False,  # True hides every error, a full table of watches too
    )
