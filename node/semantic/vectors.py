"""An archive's vectors: opting in and out, embedding what is missing, and comparing a query."""

import json
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from memspace.node.access import viewer
from memspace.node.archive import changes
from memspace.node.archive.archive import Archive
from memspace.node.archive.reader import VISIBLE, Reader, hide_home
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.queries import Meaning
from memspace.node.index.words import without_masks
from memspace.node.semantic.embedders import STORED_AS, CannotEmbed, Embedder, is_loopback
from memspace.node.semantic.table import Generation, Table
from memspace.node.system.database import Damaged, StorageError
from memspace.node.system.locks import locked
from memspace.origin.query import Query
from memspace.origin.reach import NO_VECTORS, Search

if TYPE_CHECKING:
    from memspace.node.semantic.embedders import Floats
    from memspace.node.semantic.nearness import Matrix

_RECORDS_AT_ONCE = 32
_RECORDS_IN_A_HURRY = 4
_LONGEST_QUERY = 2000
_PROBE = "memspace"


class EmbedReport(Struct):
    model: str
    records: int = 0
    """Those that were brought up to date."""
    texts: int = 0
    """Their pieces that had no vector in the cache."""
    remaining: int = 0


class Vectors:
    def __init__(self, archive: Archive, folder: Path) -> None:
        self.threads = 0
        """For a local model; none means one for each core."""
        self._archive = archive
        self._folder = folder
        self._lock = threading.RLock()
        self._table: Table | None = None
        self._matrix: Matrix | None = None
        self._embedder: tuple[object, Embedder] | None = None
        self._last_query: tuple[object, Floats] | None = None

    def table(self) -> Table | None:
        """None until the owner opts in. It may be of a model that the config no longer names."""
        with self._lock:
            generation = Generation.current(self._folder)
            if generation is None:
                self._table = self._matrix = self._embedder = None
            elif self._table is None or self._table.generation != generation:
                self._table = Table(self._folder, generation, self._archive.db)
                self._matrix = None
            return self._table

    def usable(self) -> Table | None:
        table = self.table()
        return table if table and table.generation.fits(self._archive.config.semantic) else None

    def opt_in(self) -> Table:
        """Fetch and try the model if it is new. Nothing changes unless it works."""
        try:
            if table := self.usable():
                return table
        except Damaged:
            self._start_afresh()
        settings = self._archive.config.semantic
        new = Generation.describe(settings, self._archive.config_path.parent)
        new = replace(new, dimensions=self.embedder(new).embed([_PROBE]).shape[1])
        with locked(self._archive.folder / "vectors.migrating", wait=60):
            old = Generation.current(self._folder)
            new = replace(new, id=old.id) if old and new.continues(old) else new
            new.publish(self._folder)
        if table := self.usable():
            return table
        raise CannotEmbed("The settings under [semantic] changed meanwhile. Try again.")

    def opt_out(self) -> None:
        self.close()
        shutil.rmtree(self._folder)

    def follow(self) -> None:
        """Vectors that cannot be made to follow the archive are dropped: they can be made again."""
        try:
            if table := self.table():
                table.follow(self._archive.masked_reader())
            else:
                for orphan in self._folder.glob("*.db*"):
                    if Generation.current(self._folder) is None:
                        orphan.unlink(missing_ok=True)
        except StorageError:
            self._start_afresh()

    def fill(
        self,
        table: Table,
        wait: float = 0.0,
        seconds: float | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> EmbedReport:
        """Embed what is missing, newest first, for up to `seconds`. A sync never waits for it."""
        report = EmbedReport(table.generation.model)
        if table.db.value("SELECT finished FROM position") == self._goal(table):
            return report
        with locked(self._archive.folder / "vectors.lock", wait):
            goal = self._goal(table)
            table.follow(self._archive.masked_reader())
            missing = self.missing(table)
            step = _RECORDS_IN_A_HURRY if seconds and table.generation.folder else _RECORDS_AT_ONCE
            started = time.monotonic()
            while report.records < len(missing) and self.usable() is table:
                if seconds is not None and time.monotonic() - started > seconds:
                    break
                batch = missing[report.records : report.records + step]
                report.texts += self._embed_records(table, batch)
                report.records += len(batch)
                if progress:
                    progress(report.records, len(missing))
            report.remaining = len(missing) - report.records
            if not report.remaining and goal == self._goal(table):
                table.db.run("UPDATE position SET finished = ?", (goal,))
        return report

    def missing(self, table: Table) -> list[int]:
        held = dict(table.db.rows("SELECT record, sequence FROM records"))
        rows = self._reader(table).rows(
            f"SELECT id, sequence FROM records r WHERE {VISIBLE} ORDER BY time DESC"
        )
        return [record for record, sequence in rows if held.get(record) != sequence]

    def meaning(
        self, snapshot: Snapshot, bounds: Bounds, request: Search, peer_deadline: float | None
    ) -> Meaning:
        """It embeds no record. A failure becomes a note, whose cause no peer is told."""
        try:
            if (table := self.usable()) is None:
                return Meaning(note=NO_VECTORS)
            endpoint = self._archive.config.semantic.endpoint
            if endpoint and request.stays_here:
                return _by_keywords("no query leaves a private workspace for the endpoint")
            if endpoint and peer_deadline is not None and not is_loopback(endpoint):
                return _by_keywords("it sends no other device's query to its endpoint")
            seconds = None if peer_deadline is None else (peer_deadline - time.monotonic()) / 2
            return self._compare(table, snapshot, bounds, request.query, seconds)
        except (CannotEmbed, StorageError) as error:
            return _by_keywords("semantic search failed", f": {error}" * (peer_deadline is None))

    def embed_query(self, table: Table, text: str, seconds: float | None = None) -> "Floats":
        text = hide_home(self._without_secrets(text, seconds))[:_LONGEST_QUERY]
        text = text if text.strip() else _PROBE  # endpoints refuse a blank one
        last = self._last_query
        if last is None or last[0] != (table.generation, text):
            vector = self._embed(table.generation, [text], seconds)[0]
            last = self._last_query = (table.generation, text), vector
        return last[1]

    def embedder(self, generation: Generation) -> Embedder:
        settings = self._archive.config.semantic
        with self._lock:
            key = generation.label, generation.folder, settings
            if self._embedder is None or self._embedder[0] != key:
                self._embedder = key, generation.embedder(settings, self.threads)
            return self._embedder[1]

    def matrix(self, table: Table) -> "Matrix":
        from memspace.node.semantic.nearness import load

        with self._lock:
            matrix = load(table, self._matrix if table is self._table else None)
            if table is self._table:
                self._matrix = matrix
            return matrix

    def forget_caller(self) -> None:
        """An endpoint's key and proxy come from the environment, which is not the next caller's."""
        with self._lock:
            self._last_query = None
            if self._table is None or self._table.generation.endpoint:
                self._embedder = None

    def close(self) -> None:
        with self._lock:
            if self._table:
                self._table.db.close()
            self._table = self._matrix = self._embedder = None

    def _without_secrets(self, query: str, seconds: float | None) -> str:
        """Only a peer's has a time limit. Masking a known secret in it would confirm a guess."""
        redactor = self._archive.strict_redactor if seconds is None else self._archive.redactor
        return without_masks(redactor.redact(query))

    def _compare(
        self, table: Table, snapshot: Snapshot, bounds: Bounds, query: Query, seconds: float | None
    ) -> Meaning:
        from memspace.node.semantic.nearness import Nearness, subject_of

        counts = snapshot.counts(bounds)
        db, redactor = self._archive.db, self._archive.redactor
        if not (text := self._without_secrets(query.text, seconds)).strip():
            return Meaning()
        vector = self.embed_query(table, subject_of(text, counts), seconds)
        matrix, counters = self.matrix(table), changes.counters(db)
        if (matrix.epoch, redactor.version) != (counters.epoch, counters.rules):
            return _by_keywords("its vectors await a sync")
        changed = db.rows("SELECT id FROM records WHERE sequence > ?", (matrix.sequence,))
        near = Nearness(snapshot, counts, matrix, vector, query.kinds, [id_ for (id_,) in changed])
        note = f"{near.lacking:,} of {counts.records:,} records lack vectors, and match by keywords"
        return Meaning(near, table.generation.label, note if near.lacking else None)

    def _embed_records(self, table: Table, records: list[int]) -> int:
        cuts = table.cut(self._reader(table), records)
        texts = table.uncached(cuts)
        rows = self._embed(table.generation, texts).astype(STORED_AS) if texts else ()
        table.add(cuts, {text: row.tobytes() for text, row in zip(texts, rows, strict=True)})
        return len(texts)

    def _embed(
        self, generation: Generation, texts: list[str], seconds: float | None = None
    ) -> "Floats":
        vectors = self.embedder(generation).embed(texts, seconds)
        if vectors.shape[1] != generation.dimensions:
            raise CannotEmbed(
                f"{generation.model} now makes vectors of another length, so it is another model. "
                "Run `memspace embed --off`, then `memspace embed`."
            )
        return vectors

    def _reader(self, table: Table) -> Reader:
        who = viewer.Embedder(is_endpoint=table.generation.endpoint is not None)
        return self._archive.reader("", self._archive.viewer(who))

    def _goal(self, table: Table) -> str:
        workspaces = sorted(self._reader(table).viewer.workspaces)
        return json.dumps([changes.counters(self._archive.db), workspaces])

    def _start_afresh(self) -> None:
        if generation := Generation.current(self._folder):
            replace(generation, id="").publish(self._folder)


def _by_keywords(reason: str, cause: str = "") -> Meaning:
    return Meaning(note=f"{reason}, so only keywords were matched{cause}")
