"""Answers a `RecallQuery` from an archive or an offline copy, as one viewer may see it."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

from memspace.node.archive.blobs import from_milliseconds, unpack_light
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.index import BEHIND, Index
from memspace.node.recall.decisions import decided, find_changes
from memspace.node.recall.finding import Finder
from memspace.node.recall.fixes import Run, find_fixes, runs
from memspace.node.recall.notes import read_notes
from memspace.node.system.database import Database
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Quote, RecallQuery, Recap
from memspace.origin.record import Record

_MOST_PROMPTS = 8
_RECENT_DECISIONS = 12
_LOOKED_AT = 500
_RECAP_TURNS = 30
_MOST_LISTED = 8
_WIDTH = 200


def recall(
    db: Database,
    index: Index,
    reader: Reader,
    asked: RecallQuery,
    bounds: Bounds,
    deadline: float | None,
) -> RecallReply:
    workspaces, query = sorted(bounds.chosen), asked.query or Query()
    found = RecallReply(origins=len(workspaces))
    with db.transaction(write=False):
        if asked.notes:
            found.notes = read_notes(reader, workspaces, asked.note_history)
        if asked.recent:
            found.prompts = _recent_prompts(reader, workspaces, asked.without_sessions)
            found.recap = _recap(reader, found.prompts[0].ref.session) if found.prompts else None

    def add_lessons(snapshot: Snapshot) -> None:
        finder = Finder(snapshot, reader, bounds, deadline)
        latest = Query(without_sessions=asked.without_sessions)
        with db.transaction(write=False):
            matching = decided(finder, query, with_edits=True) if asked.decisions else ()
            recent = decided(finder, latest, with_edits=False) if asked.recent else ()
            found.decisions = [*islice(matching, query.limit), *islice(recent, _RECENT_DECISIONS)]
            found.changes = find_changes(finder, asked.edited, query) if asked.edited else []
            found.fixes = find_fixes(finder, asked.failure, query) if asked.failure else []
        if finder.cut_short:
            found.note = "not all of the older records were read; narrow the question"
        elif snapshot.position != index.goal():
            found.note = BEHIND

    if workspaces and (asked.recent or asked.decisions or asked.edited or asked.failure):
        index.read(add_lessons)
    return found


def last_failure(reader: Reader, workspace: str) -> Run | None:
    """In that workspace, or if no command failed there, in any."""
    for where in ("r.workspace = :workspace", "true"):
        for id_, *_ in _newest(reader, f"{where} AND status = 'failure'", workspace=workspace):
            if failed := [run for pair in reader.records([id_]) for run in runs(*pair, "failure")]:
                return failed[-1]
    return None


def checkouts(db: Database) -> set[str]:
    """The folders that edits' paths are relative to."""
    return {folder for (folder,) in db.rows("SELECT path FROM checkouts")}


def _newest(reader: Reader, condition: str, **values: str) -> Iterator[tuple[int, int, bytes]]:
    """Ids, times and outlines. Those from the future, or with no time, come last."""
    for dated in ("r.time <= :horizon", "r.time > :horizon", "r.time IS NULL"):
        yield from reader.rows(
            f"""SELECT id, time, light FROM records r WHERE {condition} AND {dated}
                  AND NOT abandoned AND {VISIBLE} ORDER BY time DESC, id DESC LIMIT {_LOOKED_AT}""",
            **values,
        )


def _recent_prompts(reader: Reader, workspaces: list[str], without: Sequence[str]) -> list[Quote]:
    """What people typed, the latest first."""
    condition = """r.workspace = :workspace AND r.time IS NOT NULL
        AND r.session NOT IN (SELECT value FROM json_each(:without))
        AND (SELECT source FROM sessions WHERE key = r.session) NOT IN ('terminal', 'doc')"""
    latest: list[tuple[float, int]] = []
    for workspace in workspaces:  # one at a time, so that each is a walk down an index
        rows = _newest(reader, condition, workspace=workspace, without=json.dumps(without))
        typed = (
            (timestamp(from_milliseconds(time)), id_)
            for id_, time, light in rows
            if any(part.kind == "prompt" for part in unpack_light(light).outline)
        )
        latest += islice(typed, _MOST_PROMPTS)
    ids = [id_ for _, id_ in sorted(latest, reverse=True)[:_MOST_PROMPTS]]
    return [Quote(ref=r.ref, time=r.time, text=_prompt_of(r)) for _, r in reader.records(ids)]


def _recap(reader: Reader, session: str) -> Recap:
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
        time=max((time for r in records for time in (r.time, r.ended)), key=timestamp),
        asked=next(filter(None, map(_prompt_of, records)), ""),
        edited=_latest(list(edited)),
        failed=_latest([command for command, done in mended.items() if done]),
        left_open=_latest(left_open),
    )


def _prompt_of(record: Record) -> str:
    return next((one_line(p.text, _WIDTH) for p in record.parts if p.kind == "prompt"), "")


def _latest(texts: list[str]) -> list[str]:
    return [one_line(text, _WIDTH) for text in texts[-_MOST_LISTED:]]
