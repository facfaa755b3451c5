"""Writes the index in segments of bounded size, so that erased text leaves by rewriting only one.

tantivy would merge them without bound, and its binding has no say in that. So no writer of its
sees a whole build: each works in a scratch folder, on new records or on a few segments, and the
build's `meta.json`, which lists the segments and holds the position, is written here.
"""

import json
import os
import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import tantivy

from memspace.node.index import contents
from memspace.node.index.contents import IndexFailure, Position
from memspace.node.index.words import STEMMER
from memspace.node.system.home import write_private

Segment = dict[str, Any]
"""An entry of `meta.json`."""

META = "meta.json"
MOST_RECORDS = 16_000
"""In a segment. tantivy merges a larger one only with its like, so `_merged` would fail."""
MOST_CHARACTERS = 24_000_000
"""In a segment. More make forgetting slower, and fewer make searching slower."""
_MOST_BYTES = 7_500_000
"""Of a segment's files: about what so many characters come to."""
_MERGED_AT = 8
"""tantivy merges segments of like size when there are so many, and never otherwise."""
_MOST_WITH_DELETIONS = 2
"""A scrub must rewrite each of them."""
_WRITER_BYTES = 64_000_000


def open_index(folder: Path | None) -> tantivy.Index:
    """None makes one in memory."""
    index = tantivy.Index.open(str(folder)) if folder else tantivy.Index(contents.SCHEMA)
    index.config_reader("manual")
    return index


def position_in(meta: bytes) -> Position:
    return Position(*json.loads(json.loads(meta)["payload"]))


def create_build(build: Path, position: Position) -> None:
    build.mkdir(mode=0o700, parents=True)
    tantivy.Index(contents.SCHEMA, str(build))
    _write_meta(build, _read_meta(build) | {"payload": json.dumps(position)})


def unlisted(build: Path) -> list[Path]:
    """The files of replaced segments, and what a killed writer left."""
    meta = _read_meta(build)
    listed = {name for segment in meta["segments"] for name in _file_names(segment)}
    kept = listed | {META, ".tantivy-meta.lock"}
    return [build / name for name in os.listdir(build) if name not in kept]


def remove(paths: Collection[Path]) -> None:
    """As far as it can: Windows deletes no file that a process still has mapped."""
    for path in paths:
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()


class Batch:
    """What one tantivy writer adds to an index that starts empty."""

    def __init__(self, index: tantivy.Index) -> None:
        self._writer = _writer_of(index)
        self._added: set[int] = set()

    def add(self, id_: int, document: tantivy.Document) -> None:
        self._added.add(id_)
        self._writer.add_document(document)

    def delete(self, id_: int) -> None:
        if id_ in self._added:
            self._writer.delete_documents_by_query(_any_of([id_]))

    def commit(self, position: Position) -> None:
        self._writer.commit()

    def finish(self) -> None:
        self._writer.wait_merging_threads()


class BuildWriter:
    """Needs the archive's lock until it is closed."""

    def __init__(self, build: Path) -> None:
        self._build = build
        self._meta = _read_meta(build)
        self._batch: tuple[Path, Batch] | None = None
        self._deleted: set[int] = set()
        self._thread = ThreadPoolExecutor(1, "memspace-index")
        self._committing: Future[None] | None = None

    def add(self, id_: int, document: tantivy.Document) -> None:
        if self._batch is None:
            folder = self._scratch([])
            self._batch = folder, Batch(open_index(folder))
        self._batch[1].add(id_, document)

    def delete(self, id_: int) -> None:
        self._deleted.add(id_)
        if self._batch:
            self._batch[1].delete(id_)

    def commit(self, position: Position) -> None:
        """It is carried out while the next batch fills."""
        self._wait()
        self._committing = self._thread.submit(self._commit, self._batch, self._deleted, position)
        self._batch, self._deleted = None, set()

    def finish(self) -> None:
        """After the last commit: leaves few small segments, and few that a scrub must rewrite."""
        self._wait()
        segments = self._with_small_merged(self._meta["segments"])
        segments = self._purged(segments, sparing=_MOST_WITH_DELETIONS)
        if segments != self._meta["segments"]:
            self._publish(self._meta | {"segments": segments})

    def close(self) -> None:
        self._batch = None
        self._thread.shutdown()

    def _wait(self) -> None:
        if self._committing:
            self._committing.result()

    def _commit(self, batch: tuple[Path, Batch] | None, deleted: set[int], at: Position) -> None:
        segments = self._without(deleted) if deleted else self._meta["segments"]
        if batch:
            batch[1].commit(at)
            batch[1].finish()
            segments = [*segments, *self._take(batch[0])]
        if at.scrubs != Position(*json.loads(self._meta["payload"])).scrubs:
            segments = self._purged(segments, sparing=0)
        self._publish(self._meta | {"segments": segments, "payload": json.dumps(at)})
        remove([path for path in unlisted(self._build) if not path.is_dir()])

    def _publish(self, meta: dict[str, Any]) -> None:
        _write_meta(self._build, meta)
        self._meta = meta

    def _without(self, ids: Collection[int]) -> list[Segment]:
        """The published segments with these records marked as deleted, which leaves their words."""
        searcher, held = open_index(self._build).searcher(), defaultdict(list)
        found = [address for _, address in searcher.search(_any_of(ids), len(ids)).hits]
        for address, id_ in zip(found, searcher.fast_field_values("id", found), strict=True):
            held[address.segment_ord].append(id_)
        segments = []
        for number, segment in enumerate(self._meta["segments"]):
            if number not in held:
                segments.append(segment)
            elif len(held[number]) < _records(segment):
                folder = self._scratch([segment])
                with _writer_of(open_index(folder)) as writer:
                    writer.delete_documents_by_query(_any_of(held[number]))
                segments += self._take(folder)
        return segments

    def _purged(self, segments: Sequence[Segment], sparing: int) -> list[Segment]:
        """With no word of a deleted record left, except in the last few that hold any."""
        holding = [segment for segment in segments if segment["deletes"]]
        due = holding[: max(0, len(holding) - sparing)]
        return [self._merged([segment]) if segment in due else segment for segment in segments]

    def _with_small_merged(self, segments: Sequence[Segment]) -> list[Segment]:
        fullness = {segment["segment_id"]: self._fullness(segment) for segment in segments}
        small = sorted((full, name) for name, full in fullness.items() if full < 0.5)
        if len(small) < _MERGED_AT:
            return list(segments)
        while sum(full for full, _ in small) > 1:
            small.pop()
        names = {name for _, name in small}
        merged = self._merged([segment for segment in segments if segment["segment_id"] in names])
        return [*(segment for segment in segments if segment["segment_id"] not in names), merged]

    def _fullness(self, segment: Segment) -> float:
        size = sum((self._build / name).stat().st_size for name in _file_names(segment))
        return max(size / _MOST_BYTES, _records(segment) / MOST_RECORDS)

    def _merged(self, segments: Sequence[Segment]) -> Segment:
        """A merge drops deleted records' words, in a tenth of the time that indexing takes.

        Empty segments make up the number. They have no files, so they are listed only once the
        index is open. The writer looks for merges when it has written a record, which is never
        committed.
        """
        folder = self._scratch(segments)
        index, meta = open_index(folder), _read_meta(folder)
        meta["segments"] += [
            {"segment_id": str(uuid.uuid4()), "max_doc": 0, "deletes": None}
            for _ in range(_MERGED_AT - len(segments))
        ]
        _write_meta(folder, meta, durable=False)
        writer = _writer_of(index)
        writer.add_document(tantivy.Document())
        writer.wait_merging_threads()
        del index, writer  # Windows moves no file that is mapped
        merged = self._take(folder)
        if [segment["max_doc"] for segment in merged] != [sum(map(_records, segments))]:
            raise IndexFailure("the segments were not merged")
        return merged[0]

    def _scratch(self, segments: Sequence[Segment]) -> Path:
        """An index of only these segments."""
        folder = self._build / os.urandom(6).hex()
        folder.mkdir(mode=0o700)
        for name in (name for segment in segments for name in _file_names(segment)):
            try:
                os.link(self._build / name, folder / name)
            except OSError:  # FAT, Android and some shared folders have no hard links
                shutil.copyfile(self._build / name, folder / name)
        # A list of deletions is named by its operation's number, so numbers must not come again.
        last = max((each["deletes"]["opstamp"] for each in segments if each["deletes"]), default=0)
        _write_meta(folder, self._meta | {"segments": segments, "opstamp": last + 1}, durable=False)
        return folder

    def _take(self, folder: Path) -> list[Segment]:
        """Moves a scratch folder's segments into the build."""
        segments: list[Segment] = _read_meta(folder)["segments"]
        for name in (name for segment in segments for name in _file_names(segment)):
            if name.endswith(".del") or not (self._build / name).exists():
                (folder / name).replace(self._build / name)
        remove([folder])
        return segments


def _writer_of(index: tantivy.Index) -> tantivy.IndexWriter:
    index.register_tokenizer("words", STEMMER)
    return index.writer(_WRITER_BYTES, 1)


def _any_of(ids: Collection[Any]) -> tantivy.Query:
    """Deleting by term, tantivy would take an id for a signed number, and delete nothing."""
    return tantivy.Query.term_set_query(contents.SCHEMA, "id", list(ids))


def _records(segment: Segment) -> int:
    deleted = segment["deletes"]["num_deleted_docs"] if segment["deletes"] else 0
    return int(segment["max_doc"] - deleted)


def _file_names(segment: Segment) -> list[str]:
    endings = ["term", "idx", "pos", "fast", "fieldnorm", "store"]
    if deletes := segment["deletes"]:
        endings.append(f"{deletes['opstamp']}.del")
    return [f"{segment['segment_id'].replace('-', '')}.{ending}" for ending in endings]


def _read_meta(folder: Path) -> dict[str, Any]:
    meta: dict[str, Any] = json.loads((folder / META).read_bytes())
    return meta


def _write_meta(folder: Path, meta: dict[str, Any], durable: bool = True) -> None:
    write_private(folder / META, json.dumps(meta).encode(), durable)
