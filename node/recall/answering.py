"""Answers a `RecallQuery` from an archive or an offline copy, within a reader's scope."""

import json
from collections.abc import Sequence

from memspace.node.archive.blobs import unpack_light
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.index.index import Index
from memspace.node.index.snapshot import Bounds, IndexFailure, Snapshot, index_failures
from memspace.node.recall.finding import Finder, find_changes, find_decisions
from memspace.node.recall.fixes import find_fixes
from memspace.node.recall.notes import read_notes
from memspace.node.system.database import Database
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Quote, RecallQuery, Recap
from memspace.origin.record import Record

_MOST_PROMPTS = 8
_LOOKED_AT = 500
_RECAP_TURNS = 30
_MOST_LISTED = 8
_WIDTH = 200


def recent_prompts(
    reader: Reader, workspaces: Sequence[str], without: Sequence[str]
) -> list[Quote]:
    """What people typed, the latest first."""
    latest = []
    for workspace in workspaces:  # one at a time, so that each is a walk down an index
        rows = reader.rows(
            f"""SELECT r.time, r.id, r.light FROM records r
                WHERE r.workspace = :workspace AND r.time IS NOT NULL AND NOT r.abandoned
                  AND {VISIBLE} AND r.session NOT IN (SELECT value FROM json_each(:without))
                  AND (SELECT source FROM sessions WHERE key = r.session) NOT IN ('terminal', 'doc')
                ORDER BY r.time DESC LIMIT {_LOOKED_AT}""",
            workspace=workspace,
            without=json.dumps(without),
        )
        typed = (
            row for row in rows if any(p.kind == "prompt" for p in unpack_light(row[2]).outline)
        )
        latest += [row[:2] for _, row in zip(range(_MOST_PROMPTS), typed, strict=False)]
    ids = [id_ for _, id_ in sorted(latest, reverse=True)[:_MOST_PROMPTS]]
    return [Quote(ref=r.ref, time=r.time, text=_prompt_of(r)) for _, r in reader.records(ids)]


def recap(reader: Reader, session: str) -> Recap:
    """From its first turn, which says what was asked, and its last ones."""
    rows = reader.rows(
        f"""SELECT id FROM records r WHERE session = :session AND NOT abandoned AND {VISIBLE}
            ORDER BY time, number""",
        session=session,
    )
    ids = [id_ for (id_,) in rows[:1] + rows[1:][-_RECAP_TURNS:]]
    records = [record for _, record in reader.records(ids)]
    edited: dict[str, None] = {}
    mended: dict[str, bool] = {}
    for part in (part for record in records for part in record.parts if not part.recalled):
        if part.kind == "edit" and part.path and part.status != "failure":
            edited[part.path] = None
        elif part.kind == "command" and part.status == "failure":
            mended[part.text] = False
        elif part.kind == "command" and part.status == "success" and part.text in mended:
            mended[part.text] = True
    last = records[-1]
    left_open = [command for command, done in mended.items() if not done]
    if _prompt_of(last) and not any(part.kind == "reply" for part in last.parts):
        left_open.append(f"no reply to: {_prompt_of(last)}")
    return Recap(
        ref=last.ref.at(),
        time=last.ended or last.time,
        asked=next(filter(None, map(_prompt_of, records)), ""),
        edited=_latest(list(edited)),
        failed=_latest([command for command, done in mended.items() if done]),
        left_open=_latest(left_open),
    )


def _prompt_of(record: Record) -> str:
    return next((one_line(p.text, _WIDTH) for p in record.parts if p.kind == "prompt"), "")


def _latest(texts: list[str]) -> list[str]:
    return [one_line(text, _WIDTH) for text in texts[-_MOST_LISTED:]]


_RECENT_DECISIONS = 12


def recollect(
    db: Database,
    index: Index,
    reader: Reader,
    inquiry: RecallQuery,
    bounds: Bounds,
    deadline: float | None,
) -> RecallReply:
    workspaces = sorted(bounds.chosen)
    found = RecallReply(origins=len(workspaces))
    with db.transaction(write=False):
        if inquiry.notes:
            found.notes = read_notes(reader, workspaces, inquiry.note_history)
        if inquiry.recent:
            found.prompts = recent_prompts(reader, workspaces, inquiry.without_sessions)
            found.recap = recap(reader, found.prompts[0].ref.session) if found.prompts else None
    needs_index = inquiry.recent or inquiry.decisions or inquiry.edited or inquiry.failure
    if not workspaces or not needs_index:
        return found

    def add_lessons(snapshot: Snapshot) -> None:
        with index_failures(), db.transaction(write=False):
            _add_lessons(found, inquiry, Finder(snapshot, reader, bounds, deadline))
        if snapshot.position != index.goal() and not found.note:
            found.note = "a sync is under way, so the newest records may be missing"

    try:
        add_lessons(index.snapshot())
    except IndexFailure:
        add_lessons(index.snapshot(damaged=True))
    return found


def _add_lessons(found: RecallReply, inquiry: RecallQuery, finder: Finder) -> None:
    query = inquiry.query or Query()
    found.decisions = find_decisions(finder, query, with_edits=True) if inquiry.decisions else []
    if inquiry.recent:
        latest = Query(limit=_RECENT_DECISIONS, without_sessions=inquiry.without_sessions)
        found.decisions += find_decisions(finder, latest, with_edits=False)
    if inquiry.edited:
        found.changes = find_changes(finder, inquiry.edited, query)
    if inquiry.failure:
        found.fixes = find_fixes(finder, inquiry.failure, query)
    if finder.cut_short:
        found.note = "not all of the older records were read; narrow the question"
