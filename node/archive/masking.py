"""Keeps stored masks true: a secret seen once is masked throughout its family of sessions.

The values are read back from the records that hold them, so they are stored nowhere else.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from zlib import crc32

from memspace.node.archive import changes
from memspace.node.archive.blobs import Body, Masks, Redacted, as_masks, unpack_body, unpack_masks
from memspace.node.system.database import Database, damage
from memspace.privacy.redactor import Redactor
from memspace.privacy.repeats import find_repeats, repeatable
from memspace.privacy.spans import Span, mask, merge

REPEAT = "repeated-secret"
"""The kind of a mask that no rule made, over a value that a rule found elsewhere."""

_RESCAN_BATCH = 500

_FAMILY = """
WITH RECURSIVE family(key) AS (
    VALUES (?)
    UNION SELECT parent FROM sessions JOIN family USING (key) WHERE parent IS NOT NULL
    UNION SELECT fork_of FROM sessions JOIN family USING (key) WHERE fork_of IS NOT NULL
    UNION SELECT s.key FROM sessions s JOIN family f ON s.parent = f.key
    UNION SELECT s.key FROM sessions s JOIN family f ON s.fork_of = f.key
)
SELECT key, swept, title, shown_title FROM sessions JOIN family USING (key)
"""
_MASK = re.compile(r"\[REDACTED:([a-z0-9_-]+)\]")


class _Member(NamedTuple):
    key: str
    swept: int
    title: str | None
    shown_title: str | None


def sweep(
    db: Database,
    redactor: Redactor,
    written: Mapping[str, Collection[int]],
    last_indexed: int,
    glimpsed: Mapping[str, Collection[str]],
) -> None:
    """Mask each family's secrets in the records just written, and new secrets in all of them.

    `written` has record ids by session, and `glimpsed` secrets that no record holds. Records up to
    `last_indexed` may be in the index already.
    """
    done: set[str] = set()
    for session in written:
        if session in done:
            continue
        family = [_Member(*row) for row in db.rows(_FAMILY, (session,))]
        done.update(member.key for member in family)
        values = _secrets_of(db, redactor, family)
        values |= {value: REPEAT for member in family for value in glimpsed.get(member.key, ())}
        checksum = crc32("\0".join(sorted(values)).encode())
        for key, swept, title, _ in family:
            if title and (key in written or swept != checksum):
                _show_title(db, key, title, redactor, values)
            if values and swept == checksum:
                _mask_repeats(db, written.get(key, ()), values)
            elif values:
                records = [
                    r for (r,) in db.rows("SELECT id FROM records WHERE session = ?", (key,))
                ]
                if any(record <= last_indexed for record in _mask_repeats(db, records, values)):
                    changes.ask_for_scrub(db)
                db.run("UPDATE sessions SET swept = ? WHERE key = ?", (checksum, key))


def rescan(db: Database, redactor: Redactor) -> None:
    """Make every mask anew under changed rules. If this is cut short, it starts again."""
    db.run("UPDATE counters SET rules = ''")
    last = 0
    while records := [
        record
        for (record,) in db.rows(
            "SELECT id FROM records WHERE id > ? ORDER BY id LIMIT ?", (last, _RESCAN_BATCH)
        )
    ]:
        with db.transaction():
            for record, body, old in _load(db, records):
                if (new := _scan_again(body, old, redactor)) != old:
                    store_redaction(db, record, Redacted.of(body, new))
        last = records[-1]
    with db.transaction():
        sessions = db.rows("SELECT key, id FROM sessions")
        db.run_many(
            "UPDATE sessions SET swept = 0, shown_id = ? WHERE key = ?",
            [(redactor.redact(session_id), key) for key, session_id in sessions],
        )
        sweep(db, redactor, {key: () for key, _ in sessions}, last_indexed=0, glimpsed={})
        db.run("UPDATE counters SET rules = ?", (redactor.version,))
        changes.start_epoch(db)


def values_in(db: Database, records: Collection[int]) -> set[str]:
    """The secrets that are masked in the records, and that would be wherever they are repeated."""
    holders = db.rows(
        "SELECT id FROM records WHERE secrets > 0 AND id IN (SELECT value FROM json_each(?))",
        (json.dumps([*records]),),
    )
    return _values_under_masks(db, holders)


def keep_masked(db: Database, redactor: Redactor, record: int, values: Collection[str]) -> None:
    """In a revised record. The one that gave a secret away may have been forgotten since."""
    if kept := {value: REPEAT for value in values if not redactor.allows(value)}:
        _mask_repeats(db, [record], kept)


def mask_as_before(db: Database, redactor: Redactor, record: int, earlier: bytes | None) -> None:
    """Mask the repeats that another archive masked in its telling of the record."""
    repeats = [
        (slot, span)
        for slot, spans in unpack_masks(earlier).items()
        for span in spans
        if span.kind == REPEAT
    ]
    for _, body, _ in _load(db, [record] if repeats else []):
        texts = body.texts()
        values = [
            v for at, span in repeats if at < len(texts) for v in repeatable(texts[at], [span])
        ]
        keep_masked(db, redactor, record, values)


def store_redaction(db: Database, record: int, redacted: Redacted) -> None:
    db.run(
        "UPDATE records SET masks = ?, light = ?, secrets = ?, sequence = ? WHERE id = ?",
        (
            redacted.masks,
            redacted.light,
            sum(redacted.findings.values()),
            changes.next_sequence(db),
            record,
        ),
    )
    db.run("DELETE FROM findings WHERE record = ?", (record,))
    store_findings(db, record, redacted)


def store_findings(db: Database, record: int, redacted: Redacted) -> None:
    for kind, count in redacted.findings.items():
        db.run("INSERT INTO findings VALUES (?, ?, ?)", (record, kind, count))


def _scan_again(body: Body, old: Masks, redactor: Redactor) -> Masks:
    """A repeat stays masked unless it is allowed now: the record that exposed it may be gone."""
    texts = body.texts()
    found = body.find_secrets(redactor)
    for slot, spans in old.items():
        kept = [
            span
            for span in spans
            if span.kind == REPEAT and not redactor.allows(texts[slot][span.start : span.end])
        ]
        found[slot] = merge([*found[slot], *kept])
    return as_masks(found)


def _secrets_of(db: Database, redactor: Redactor, family: list[_Member]) -> dict[str, str]:
    holders = db.rows(
        """SELECT id FROM records
           WHERE secrets > 0 AND session IN (SELECT value FROM json_each(?))""",
        (json.dumps([member.key for member in family]),),
    )
    values = _values_under_masks(db, holders)
    for _, _, title, shown in family:
        if title:
            values.update(repeatable(title, redactor.find(title)))
            earlier = repeatable(title, _repeats_masked_in(title, shown or ""))
            values.update(value for value in earlier if not redactor.allows(value))
    return dict.fromkeys(values, REPEAT)


def _repeats_masked_in(title: str, shown: str) -> list[Span]:
    """A title keeps no spans, and what gave its secret away may be gone. None if it has changed."""
    if REPEAT not in shown:
        return []
    start, *rest = _MASK.split(shown)
    spans, place = [], len(start)
    for number, (kind, after) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
        end = title.find(after, place + 1) if 2 * number < len(rest) else len(title) - len(after)
        spans.append(Span(place, end, kind))
        place = end + len(after)
    return [span for span in spans if span.kind == REPEAT] if mask(title, spans) == shown else []


def _values_under_masks(db: Database, holders: list[tuple[int]]) -> set[str]:
    values: set[str] = set()
    for _, body, masks in _load(db, [record for (record,) in holders]):
        texts = body.texts()
        for slot, spans in masks.items():
            values.update(repeatable(texts[slot], spans))
    return values


def _mask_repeats(db: Database, records: Collection[int], values: Mapping[str, str]) -> list[int]:
    changed = []
    for record, body, old in _load(db, records):
        new = dict(old)
        for slot, text in enumerate(body.texts()):
            known = old.get(slot, [])
            bare = [
                span
                for span in (find_repeats(text, values) if text else ())
                if not any(k.start <= span.start and span.end <= k.end for k in known)
            ]
            if bare:
                new[slot] = merge([*known, *bare])
        if new != old:
            store_redaction(db, record, Redacted.of(body, new))
            changed.append(record)
    return changed


def _show_title(
    db: Database, session: str, title: str, redactor: Redactor, values: Mapping[str, str]
) -> None:
    shown = mask(title, merge([*redactor.find(title), *find_repeats(title, values)]))
    before = db.value("SELECT shown_title FROM sessions WHERE key = ?", (session,))
    if shown == before:
        return
    db.run("UPDATE sessions SET shown_title = ? WHERE key = ?", (shown, session))
    first = db.rows("SELECT id FROM records WHERE session = ? ORDER BY number LIMIT 1", (session,))
    changes.mark_changed(db, (record for (record,) in first))
    if before and any(value in before for value in values):
        changes.ask_for_scrub(db)


def _load(db: Database, records: Collection[int]) -> Iterator[tuple[int, Body, Masks]]:
    for record in records:
        row = db.row(
            "SELECT body, masks FROM records JOIN bodies ON record = id WHERE id = ?", (record,)
        )
        if row is None:
            raise damage(db.path, "a record is missing")
        if not (body := unpack_body(row[0])).damaged:
            yield record, body, unpack_masks(row[1])
