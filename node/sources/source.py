"""What a source module provides, as its `SOURCE`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.events import Event
from memspace.node.sources.kit.values import Fields, decode_json


class SourceFile(NamedTuple):
    path: str
    """A plain string, since a sync with nothing new handles thousands of these."""
    companions: tuple[str, ...] = ()
    """Files that bear on it: when one comes or goes, `path` is read again from its start."""
    journals: tuple[str, ...] = ()
    """Files whose change counts as a change of `path`, such as SQLite's WAL."""
    is_listing: bool = False
    """It only names the sessions of other files, and is read after them."""


class Sample(NamedTuple):
    """The start of a file whose source is not known."""

    path: str
    head: bytes
    """Decompressed, as UTF-8, and cut off anywhere."""

    def lines(self) -> list[Fields]:
        """The JSON objects that stand on whole lines of it."""
        found = []
        for line in self.head.split(b"\n")[:200]:
            with suppress(ValueError):
                found.append(decode_json(line))
        return Fields.each(found)


class Source(NamedTuple):
    version: int
    """Raising it re-reads the files that still exist."""
    find: Callable[[Path], Iterable[SourceFile]]
    """Lists the files under one of the source's places, in a stable order, without reading them."""
    read: Callable[[SourceFile, bytes | None], Iterator[Event]]
    """Reads a file from its bookmark. An exception costs only the rest of that file."""
    recognises: Callable[[Sample], bool] = lambda _: False
    """Whether a file, wherever it lies, is this tool's and no other's: for `parse` and `import`."""
    carry_over: Callable[[bytes], bytes | None] = lambda _: None
    """The bookmark with which to read a file anew, if it knows what the file no longer does."""
