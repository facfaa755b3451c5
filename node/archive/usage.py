"""Sums the tokens of the records that a reader may see."""

import json
from collections.abc import Sequence

from memspace.node.archive import blobs
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.origin.query import Query
from memspace.origin.reach import CONTEXT_SIZES, SLOT_MINUTES, Spending

_OVER = " ".join(
    f"WHEN u.input + u.cache_read + u.cache_write > {size} THEN {size}"
    for size in reversed(CONTEXT_SIZES)
)
_SUMS = f"""
SELECT coalesce(w.remote, w.name), s.source, r.session, u.model,
       u.time - u.time % {SLOT_MINUTES * 60_000} AS slot, CASE {_OVER} ELSE 0 END AS over,
       count(*), total(u.input), total(u.output), total(u.cache_read), total(u.cache_write)
FROM records r CROSS JOIN usage u ON u.record = r.id
JOIN sessions s ON s.key = r.session JOIN workspaces w ON w.id = r.workspace
WHERE {VISIBLE} AND +r.workspace IN (SELECT value FROM json_each(:chosen))
  AND (:sources = '[]' OR s.source IN (SELECT value FROM json_each(:sources)))
  AND (:since IS NULL OR u.time >= :since) AND (:until IS NULL OR u.time <= :until)
GROUP BY r.session, u.model, slot, over
"""


def spending(reader: Reader, query: Query, workspaces: Sequence[str]) -> list[Spending]:
    rows = reader.rows(
        _SUMS,
        chosen=json.dumps(workspaces),
        sources=json.dumps(query.sources),
        since=blobs.to_milliseconds(query.since),
        until=blobs.to_milliseconds(query.until),
    )
    return [
        Spending(project, source, session, model, blobs.from_milliseconds(slot), *map(int, counts))
        for project, source, session, model, slot, *counts in rows
    ]
