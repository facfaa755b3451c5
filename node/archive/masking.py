"""Keeps stored masks true: a secret that is found once is masked in every record and title.

Each is kept as a fingerprint, which outlasts the text that held it. New records are masked as they
are stored. Older ones wait for `sweep`, and until then a reader masks them as it reads.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from memspace.node.archive import blobs, changes
from memspace.node.archive.blobs import Body, Masks, Redacted
from memspace.node.system.database import Database, damage
from memspace.privacy.redactor import Redactor
from memspace.privacy.repeats import Fingerprint, KnownSecrets, is_session_id, repeatable
from memspace.privacy.spans import MASK, REPEAT, Span, merge

Secrets = dict[str, str]
"""Each value, with its kind."""

_TITLES = "SELECT key, title, shown_title FROM sessions WHERE title NOT NULL"


def secrets_in(texts: Iterable[str], found: Iterable[list[Span]]) -> Secrets:
    """Those that are certain enough to be masked everywhere."""
    secrets: Secrets = {}
    for text, spans in zip(texts, found, strict=True):
        if spans:
            secrets |= repeatable(text, [span for span in spans if not is_session_id(text, span)])
    return secrets


def known_secrets(db: Database, redactor: Redactor) -> KnownSecrets:
    """With what changed rules find, which takes a scan of everything until `rescan` has run."""
    rows = db.rows("SELECT digest, salt, length, anchor, offset FROM secrets")
    if (now := changes.counters(db)).rules != redactor.version:
        rows += _survey(db, redactor, now)
    return _knowing(redactor, tuple(rows))


def learn(db: Database, secrets: Secrets, last_record: int | None = None) -> None:
    """`sweep` is left to mask the new ones in titles, and in the records up to the last."""
    for known, kind in zip(_fingerprints(db, secrets), secrets.values(), strict=True):
        if not db.row("SELECT 1 FROM secrets WHERE digest = ?", (known.digest,)):
            db.run(
                """UPDATE counters SET unswept = max(
                       coalesce(unswept, 0), coalesce(?, (SELECT max(id) FROM records), 0))""",
                (last_record,),
            )
        db.run("INSERT OR IGNORE INTO secrets VALUES (?, ?, ?, ?, ?, ?)", (*known, kind))


def sweep(db: Database, redactor: Redactor) -> None:
    if (last := changes.counters(db).unswept) is None:
        return
    with db.transaction():
        known = known_secrets(db, redactor)
        mask_repeats(db, known, [record for record in _ids(db) if record <= last], last)
        show_titles(db, known, [key for key, _, _ in db.rows(_TITLES)])
        db.run("UPDATE counters SET unswept = NULL")


def rescan(db: Database, redactor: Redactor) -> None:
    """Make every mask anew under changed rules. A secret stays known if no text gives it away."""
    with db.transaction():
        records, found, masked = _ids(db), _secrets_in_titles(db, redactor), set()
        for record, body, old in _load(db, records):
            fresh = body.find_secrets(redactor)
            found |= secrets_in(body.texts(), fresh)
            masked |= _under_masks(body.texts(), old)
            if (redacted := Redacted.of(body, blobs.as_masks(fresh))).findings or old:
                store_redaction(db, record, redacted)
        for _, title, shown in db.rows(_TITLES):
            masked |= _under_masks([title], {0: _spans_of_title(title, shown or "")})
        # What a rule had masked is known only if a rule finds it again.
        findings = [(value, kind) for value, kind in masked if kind != REPEAT]
        by_rule = {value for value, _ in findings}
        for value, kind in findings:
            (known,) = _fingerprints(db, [value])
            db.run("DELETE FROM secrets WHERE digest = ? AND kind = ?", (known.digest, kind))
        learn(db, {value: REPEAT for value, _ in masked if value not in by_rule} | found)
        db.run_many(
            "UPDATE sessions SET shown_id = ? WHERE key = ?",
            [(redactor.redact(id_), key) for key, id_ in db.rows("SELECT key, id FROM sessions")],
        )
        last = max(records, default=0)
        db.run("UPDATE counters SET rules = ?, unswept = ?", (redactor.version, last))
        sweep(db, redactor)
        changes.start_epoch(db)


def mask_repeats(db: Database, known: KnownSecrets, records: Iterable[int], last_seen: int) -> None:
    """Records up to `last_seen` may be in the index, and in peers' copies, as they were."""
    for record, body, old in _load(db, records if known.by_anchor else (), known):
        repeats = enumerate(map(known.repeats_in, body.texts()))
        new = blobs.as_masks(merge([*old.get(slot, ()), *spans]) for slot, spans in repeats)
        if new != old:
            identity = changes.identity_for_peers(db, record)
            store_redaction(db, record, Redacted.of(body, new))
            if record <= last_seen:
                changes.ask_for_scrub(db)
                if changes.identity_for_peers(db, record) != identity:
                    changes.start_epoch(db)


def show_titles(db: Database, known: KnownSecrets, sessions: Iterable[str]) -> None:
    for key in sessions:
        for _, title, before in db.rows(f"{_TITLES} AND key = ?", (key,)):
            if (shown := known.redact(title)) != before:
                db.run("UPDATE sessions SET shown_title = ? WHERE key = ?", (shown, key))
                first = "SELECT id FROM records WHERE session = ? ORDER BY number LIMIT 1"
                changes.mark_changed(db, (record for (record,) in db.rows(first, (key,))))
                if known.repeats_in(before or ""):
                    changes.ask_for_scrub(db)


def adopt(db: Database, rows: Sequence[Mapping[str, object]]) -> None:
    """The `secrets` of another archive."""
    columns = ":digest, :salt, :length, :anchor, :offset, :kind"
    db.run_many(f"INSERT OR IGNORE INTO secrets VALUES ({columns})", rows)
    if rows:
        db.run("UPDATE counters SET unswept = (SELECT coalesce(max(id), 0) FROM records)")


def mask_as_before(db: Database, record: int, earlier: bytes | None) -> None:
    """Learn the repeats that another archive masked in its telling of the record."""
    for _, body, _ in _load(db, [record] if earlier else []):
        masked = _under_masks(body.texts(), blobs.unpack_masks(earlier))
        learn(db, {value: kind for value, kind in masked if kind == REPEAT})


def store_redaction(db: Database, record: int, redacted: Redacted) -> None:
    count, sequence = sum(redacted.findings.values()), changes.next_sequence(db)
    db.run(
        "UPDATE records SET masks = ?, light = ?, secrets = ?, sequence = ? WHERE id = ?",
        (redacted.masks, redacted.light, count, sequence, record),
    )
    db.run("DELETE FROM findings WHERE record = ?", (record,))
    store_findings(db, record, redacted)


def store_findings(db: Database, record: int, redacted: Redacted) -> None:
    for kind, count in redacted.findings.items():
        db.run("INSERT INTO findings VALUES (?, ?, ?)", (record, kind, count))


@lru_cache(maxsize=2)
def _knowing(redactor: Redactor, rows: tuple[Fingerprint, ...]) -> KnownSecrets:
    return KnownSecrets(redactor, map(Fingerprint._make, rows))


@lru_cache(maxsize=1)
def _survey(db: Database, redactor: Redactor, _as_of: changes.Counters) -> list[Fingerprint]:
    with db.transaction(write=False):
        found = _secrets_in_titles(db, redactor)
        for _, body, _ in _load(db, _ids(db)):
            found |= secrets_in(body.texts(), body.find_secrets(redactor))
    return _fingerprints(db, found)


def _fingerprints(db: Database, values: Collection[str]) -> list[Fingerprint]:
    salt = db.value("SELECT salt FROM counters").encode()
    return [Fingerprint.of(value, salt) for value in values]


def _secrets_in_titles(db: Database, redactor: Redactor) -> Secrets:
    titles = [title for _, title, _ in db.rows(_TITLES)]
    return secrets_in(titles, redactor.find_each(titles))


def _spans_of_title(title: str, shown: str) -> list[Span]:
    """A title keeps no spans, and what gave its secret away may be gone."""
    pieces = MASK.split(shown)
    match = pieces[1:] and re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), title, re.S)
    return [Span(*match.span(n), kind) for n, kind in enumerate(pieces[1::2], 1) if match]


def _under_masks(texts: list[str], masks: Mapping[int, list[Span]]) -> set[tuple[str, str]]:
    """Span by span, since one text may hold a value both as a repeat and where a rule found it."""
    spans = ((texts[slot], span) for slot in masks if slot < len(texts) for span in masks[slot])
    held = (repeatable(text, [span], again=True) for text, span in spans)
    return {pair for values in held for pair in values.items()}


def _ids(db: Database) -> list[int]:
    return [record for (record,) in db.rows("SELECT id FROM records ORDER BY id")]


def _load(
    db: Database, records: Iterable[int], holding: KnownSecrets | None = None
) -> Iterator[tuple[int, Body, Masks]]:
    sql = "SELECT body, masks FROM records JOIN bodies ON record = id WHERE id = ?"
    for record in records:
        if (row := db.row(sql, (record,))) is None:
            raise damage(db.path, "a record is missing")
        if holding and not holding.may_occur_in(blobs.packed_fields(row[0])):
            continue
        if not (body := blobs.unpack_body(row[0])).damaged:
            yield record, body, blobs.unpack_masks(row[1])
