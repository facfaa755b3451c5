"""Brings what is stored of one root in line with its files. All of it needs the archive's lock."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from memspace.node.access.viewer import Viewer
from memspace.node.archive import forgetting
from memspace.node.archive.archive import Archive
from memspace.node.archive.blobs import from_milliseconds
from memspace.node.archive.workspaces import workspace_by_id
from memspace.node.archive.writer import Writer
from memspace.node.documents import chunking
from memspace.node.documents.freshness import LARGEST_FILE, digest_of, read_file, stamp_of
from memspace.node.documents.library import Document, Library
from memspace.node.documents.walking import Tops, Walk, holds_dependencies
from memspace.node.system import paths
from memspace.node.system.text import decode
from memspace.origin.errors import NotFound
from memspace.origin.plain_text import plain

_WORDS = {
    "credentials": "holding credentials",
    "history": "holding a tool's history",
    "ignored": "ignored by git",
    "excluded": "excluded in config.toml",
    "dependencies": "of dependencies or caches",
    "other_workspace": "in another workspace",
    "link": "linked",
    "too_large": "over 1 MiB",
    "unreadable": "unreadable (what was indexed of it stays)",
}

_BATCH_BYTES = 2 * 2**20
_SAMPLE = 8000
_CONTROL = re.compile("[\x01-\x07\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL = 0.01


class IndexReport(Struct, kw_only=True):
    """It counts files, unless a name says chunks."""

    path: str
    workspace: str
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    chunks: int = 0
    masked: int = 0
    """Those of the added, updated and unchanged in which a secret is masked."""
    forgotten_chunks: int = 0
    """Those that were kept out of the added and updated files."""
    skipped: dict[str, int] = {}
    """Files and whole folders, by reason."""

    def describe(self) -> str:
        files = self.added + self.updated + self.unchanged
        lines = [
            f"Indexed {self.path} in {self.workspace}: {_count(files, 'file')}, "
            f"{_count(self.chunks, 'chunk')} ({self.added:,} added, {self.updated:,} updated, "
            f"{self.unchanged:,} unchanged, {self.removed:,} removed)."
        ]
        if self.masked:
            lines.append(f"Masked secrets in {_count(self.masked, 'file')}.")
        if self.forgotten_chunks:
            lines.append(f"Left out {_count(self.forgotten_chunks, 'forgotten chunk')}.")
        if reasons := [f"{n:,} {_WORDS.get(why, why)}" for why, n in self.skipped.items()]:
            lines.append(f"Skipped files or folders: {', '.join(reasons)}.")
        return plain("\n".join(lines))


class Removal(Struct, kw_only=True):
    path: str
    removed: int
    kept: int
    """Files that another root covers."""

    def describe(self) -> str:
        kept = f" Kept {_count(self.kept, 'file')} that another root covers." * bool(self.kept)
        return plain(f"Removed {self.path} from the index: {_count(self.removed, 'file')}.{kept}")


class Root(Struct):
    path: str
    workspace: str
    files: int
    chunks: int
    indexed: datetime | None


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def list_roots(archive: Archive, viewer: Viewer) -> list[Root]:
    library = Library(archive)
    names = {w.id: w.name for w in archive.workspaces() if w.id in viewer.workspaces}
    return [
        Root(paths.normalise(path), names[id_], len(held), sum(held), from_milliseconds(indexed))
        for path, (id_, indexed) in library.roots().items()
        if id_ in names
        for held in [[d.chunks for d in library.under(path).values() if d.workspace == id_]]
    ]


def remove_root(archive: Archive, root: str) -> Removal:
    library = Library(archive)
    roots, shown = library.roots(), paths.normalise(root)
    if root not in roots:
        raise NotFound(f"{shown} is not an indexed root. `memspace index --list` lists them.")
    del roots[root]
    stored = library.under(root)
    evicted = [
        document
        for path, document in stored.items()
        if not any(_reaches(r, path) for r, (id_, _) in roots.items() if id_ == document.workspace)
    ]
    with archive.db.transaction():
        library.drop_root(root)
        for document in evicted:
            library.evict(document)
        forgetting.ask_for_cleaning(archive.db)
    return Removal(path=shown, removed=len(evicted), kept=len(stored) - len(evicted))


def _reaches(root: str, path: str) -> bool:
    between = (folder for folder in paths.ancestors(path)[1:] if len(folder) > len(root))
    return paths.is_within(path, root) and not any(map(holds_dependencies, between))


class Indexer:
    """One run over one root."""

    def __init__(self, archive: Archive, tops: Tops, root: str) -> None:
        self._archive, self._root = archive, root
        self._db, self._redactor = archive.db, archive.redactor
        self._library = Library(archive)
        self._stored = self._library.under(root)
        known = self._library.roots().get(root)
        if not (os.path.lexists(root) or self._stored or known):
            raise NotFound(f"There is no file or folder {paths.normalise(root)}. Check the path.")
        top = tops.top_of(root)
        if os.path.lexists(root):
            workspace = tops.workspace_of(top)
        else:
            workspace = known[0] if known else next(iter(self._stored.values())).workspace
        self._workspace, self._top = workspace, top
        self._walk = Walk(archive, tops, root, top)
        self._reading = f"{chunking.VERSION} {self._redactor.version}"
        name = workspace_by_id(self._db, workspace).name
        self._report = IndexReport(path=paths.normalise(root), workspace=name)

    def run(self) -> IndexReport:
        with self._db.transaction():
            self._evict_missing()
            if self._walk.files or self._walk.unreadable:
                self._library.add_root(self._root, self._workspace)
            else:
                self._library.drop_root(self._root)
        for batch in self._batches():
            writer = Writer(self._archive)
            with writer.batch():
                for path in batch:
                    self._update(writer, path)
        self._report.skipped = dict(sorted(self._walk.skipped.items()))
        return self._report

    def _evict_missing(self) -> None:
        walk = self._walk
        others = {root for root in self._library.roots() if _is_under(root, walk.passed_over)}
        spared = walk.unreadable | others
        for path, document in self._stored.items():
            if path not in walk.files and not _is_under(path, spared):
                self._evict(document)

    def _batches(self) -> Iterator[list[str]]:
        """Of the files that must be read."""
        batch: list[str] = []
        size = 0
        for path, status in self._walk.files.items():
            stored = self._stored.get(path)
            if stored and self._is_current(stored) and stored.stamp == stamp_of(status):
                self._count_unchanged(stored)
                continue
            batch.append(path)
            if (size := size + status.st_size) >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _update(self, writer: Writer, path: str) -> None:
        stored, status = self._stored.get(path), self._walk.files[path]
        if stored is None and self._library.is_forgotten(path):
            self._walk.skipped["forgotten"] += 1
            return
        try:
            data = read_file(path)
        except OSError:
            self._walk.skipped["unreadable"] += 1
            return
        digest, saved = digest_of(data), status.st_mtime
        facts = path, stamp_of(status), digest, self._reading
        if stored and self._is_current(stored) and stored.digest == digest:
            self._library.mark_read(*facts, stored.masked)
            self._count_unchanged(stored)
            return
        if len(data) > LARGEST_FILE or (text := text_of(data)) is None:
            self._evict(stored, "too_large" if len(data) > LARGEST_FILE else "binary")
            return
        chunks, masked = chunking.chunk(path, text, self._redactor)
        if masked:
            writer.learn(text)
        held = self._library.store(writer, self._workspace, self._top, path, chunks, saved)
        if chunks and not held:
            self._evict(stored, "forgotten")
            return
        if stored and stored.reading != self._reading:  # the old chunks may hold a secret by now
            forgetting.ask_for_cleaning(self._db)
        self._library.mark_read(*facts, masked)
        self._report.added += stored is None
        self._report.updated += stored is not None
        self._report.chunks += held
        self._report.forgotten_chunks += len(chunks) - held
        self._report.masked += masked

    def _is_current(self, stored: Document) -> bool:
        return (stored.reading, stored.workspace) == (self._reading, self._workspace)

    def _count_unchanged(self, stored: Document) -> None:
        self._report.unchanged += 1
        self._report.chunks += stored.chunks
        self._report.masked += stored.masked

    def _evict(self, stored: Document | None, reason: str = "") -> None:
        """`reason` is why a file that is still there may not be indexed."""
        if reason:
            self._walk.skipped[reason] += 1
        if stored:
            self._library.evict(stored)
            self._report.removed += 1


def _is_under(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in paths.ancestors(path))


def masked_files_holding(archive: Archive, value: str) -> Iterator[str]:
    """The sessions of the indexed files with masks that hold the value, as they are on disk."""
    for path, session in archive.db.rows("SELECT path, session FROM documents WHERE masked"):
        with suppress(OSError):
            if value in (text_of(read_file(path)) or ""):
                yield session


def text_of(data: bytes) -> str | None:
    """With `\\n` for every line ending. None for what is not text."""
    text = decode(data)
    sample = text[:_SAMPLE]
    garbled = len(_CONTROL.findall(sample)) > 1 + len(sample) * _MOST_CONTROL
    if garbled or "\0" in text or text.startswith("%PDF-"):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")
