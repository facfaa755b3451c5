"""What this machine has archived, and what in its sources it could not read."""

import json
import os
from collections import Counter, defaultdict
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from memspace.node.access.viewer import Viewer
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.local.history import LocalHistory
from memspace.node.sync.plan import enabled_sources
from memspace.node.system.database import StorageError
from memspace.origin.record import SessionSummary


class SourceStatus(Struct, kw_only=True):
    name: str
    places: list[str]
    """Where it was looked for."""
    found: bool
    files: int
    sessions: int
    records: int
    skipped: dict[str, int]
    """Lines and files that were not understood, by reason."""


class SemanticStatus(Struct, kw_only=True):
    enabled: bool = False
    """Whether there are vectors, or a start on them, by the model that the config names."""
    model: str | None = None
    endpoint: str | None = None
    """Where redacted text is sent once it is enabled. None means that none leaves this machine."""
    sends_peer_queries: bool = False
    """Whether paired devices' queries go there too, as they do only if it is on this machine."""
    records: int = 0
    """How many have their vectors."""
    bytes: int = 0


class Status(Struct, kw_only=True):
    device: str
    home: str
    node_running: bool
    sessions: int
    records: int
    secrets: int
    archive_bytes: int
    index_bytes: int
    semantic: SemanticStatus
    sources: list[SourceStatus]


def status_of(history: LocalHistory, device: str, viewer: Viewer, node_running: bool) -> Status:
    rows = history.reader(device, viewer).rows(
        f"""SELECT s.source, count(DISTINCT r.session), count(*), sum(r.secrets)
            FROM records r JOIN sessions s ON s.key = r.session WHERE {VISIBLE} GROUP BY s.source"""
    )
    held = {source: counts for source, *counts in rows}
    files = Counter(dict(history.db.rows("SELECT source, count(*) FROM files GROUP BY source")))
    skipped = skipped_by_source(history)
    roots = {entry.name: entry.roots(history.folder) for entry in enabled_sources(history)}
    sources = [
        SourceStatus(
            name=name,
            places=[str(root) for root in roots.get(name, ())],
            found=any(map(os.path.exists, roots.get(name, ()))),
            files=files[name],
            sessions=held.get(name, (0, 0))[0],
            records=held.get(name, (0, 0))[1],
            skipped=dict(skipped[name]),
        )
        for name in dict.fromkeys([*roots, *held])
    ]
    status = Status(
        device=device,
        home=str(history.folder),
        node_running=node_running,
        sessions=sum(source.sessions for source in sources),
        records=sum(source.records for source in sources),
        secrets=sum(secrets for *_, secrets in rows),
        archive_bytes=_size_of(history, "archive.db*"),
        index_bytes=_size_of(history, "index/*/*"),
        semantic=_semantic_status(history, viewer),
        sources=sources,
    )
    return _for_peer(status) if viewer.text == "peer" else status


def _for_peer(status: Status) -> Status:
    """It counts what is shared. Files, folders and sizes span all workspaces, so are blank."""
    sources = [
        replace(source, places=[], found=True, files=0, skipped={})
        for source in status.sources
        if source.records
    ]
    semantic = SemanticStatus(enabled=status.semantic.enabled, records=status.semantic.records)
    return replace(
        status, home="", archive_bytes=0, index_bytes=0, semantic=semantic, sources=sources
    )


def _semantic_status(history: LocalHistory, viewer: Viewer) -> SemanticStatus:
    settings = history.config.semantic
    status = SemanticStatus(model=settings.model, bytes=_size_of(history, "vectors/*"))
    if settings.endpoint:
        from memspace.node.semantic.embedders import is_loopback, shown

        status.endpoint = history.redactor.redact(shown(settings.endpoint))
        status.sends_peer_queries = is_loopback(settings.endpoint)
    with suppress(StorageError):  # the next sync starts damaged vectors afresh
        if history.has_vectors and (table := history.vectors.usable()):
            status.enabled, status.model = True, table.generation.model
            held = set(table.db.rows("SELECT record, sequence FROM records"))
            rows = history.reader("", viewer).rows(
                f"SELECT id, sequence FROM records r WHERE {VISIBLE}"
            )
            status.records = len(held.intersection(rows))
    return status


def sessions_from_the_future(reader: Reader) -> list[SessionSummary]:
    """Those with a record that a wrong clock dated. They are listed after all real work."""
    rows = reader.rows(
        f"""SELECT DISTINCT session FROM records r
            WHERE coalesce(ended, time) > :horizon AND {VISIBLE} ORDER BY session"""
    )
    return [summary for (key,) in rows if (summary := reader.summary(key))]


def skipped_by_source(history: LocalHistory) -> dict[str, Counter[str]]:
    """In the files that still exist."""
    skipped: dict[str, Counter[str]] = defaultdict(Counter)
    rows = history.db.rows("SELECT source, path, skipped FROM files WHERE skipped IS NOT NULL")
    for source, path, reasons in rows:
        if os.path.lexists(path):
            skipped[source].update(json.loads(reasons))
    return skipped


def _size_of(history: LocalHistory, pattern: str) -> int:
    size = 0
    for path in history.folder.glob(pattern):
        with suppress(FileNotFoundError):  # a running sync replaces files
            size += path.stat().st_size
    return size
