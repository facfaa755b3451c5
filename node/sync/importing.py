"""Files that no source finds by itself: exports, and transcripts from elsewhere."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from memspace.node.sources.catalog import Entry, all_sources
from memspace.node.sources.kit.lines import open_lines
from memspace.node.sources.source import Sample, SourceFile
from memspace.node.sync.plan import Job, stamp_of
from memspace.origin.errors import BadInput, MemspaceError

_SAMPLE_BYTES = 2**18
_OWN_EXPORT = re.compile(rb'\s*\{\s*"ref":\s*"[^"]+",\s*"identity":\s*"[^"]*",\s*"source":')
"""How a record begins, as `export` and `parse` print it."""


def job_for(path: str | os.PathLike[str], source: str | None = None) -> Job:
    """The file may be an older or a partial copy, so it only ever adds to what is stored."""
    path = os.path.abspath(path)
    if not os.path.isfile(path):
        raise MemspaceError(f"{path} is not a file. Give the path of a transcript or an export.")
    if not os.path.getsize(path):
        raise MemspaceError(f"{path} is empty. Export or copy it again.")
    entry = _named(source) if source else _recognise(path)
    size, stamp = stamp_of(path)
    return Job(entry, SourceFile(path), size, stamp, "", bookmark=None, rewritten=True)


def _named(source: str) -> Entry:
    for entry in all_sources():
        if entry.name == source.lower():
            return entry
    raise BadInput(f"There is no source {source[:80]!r}. Use one of: {_names()}.")


def _recognise(path: str) -> Entry:
    with open_lines(path) as file:
        try:
            sample = Sample(path, file.read(_SAMPLE_BYTES).removeprefix(b"\xef\xbb\xbf"))
        except Exception:
            raise MemspaceError(f"{path} is compressed, but damaged. Copy it again.") from None
    if _OWN_EXPORT.match(sample.head):
        raise MemspaceError(
            f"{path} was written by memspace, and only other tools' files can be read in. "
            "To move an archive, use `memspace backup` and `memspace restore`."
        )
    claims = list(_claiming(sample))
    if len(claims) == 1:
        return claims[0]
    choices = ", ".join(entry.name for entry in claims) or _names()
    raise MemspaceError(f"Cannot tell which tool wrote {path}. Add --as with one of: {choices}.")


def _claiming(sample: Sample) -> Iterator[Entry]:
    for entry in all_sources():
        with suppress(Exception):  # a source that stumbles over a file does not know it
            if entry.load().recognises(sample):
                yield entry


def _names() -> str:
    return ", ".join(entry.name for entry in all_sources())
