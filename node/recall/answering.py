"""Answers a `RecallQuery` from an archive or an offline copy, as one viewer may see it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from memspace.node.archive.backfill import BEHIND, missing_note
from memspace.node.archive.reader import Reader
from memspace.node.index.contents import Bounds, Snapshot
from memspace.node.index.expansion import Expander
from memspace.node.index.index import Index
from memspace.node.index.search import may_hold_masked
from memspace.node.index.words import MOST_TERMS, parse_terms
from memspace.node.recall.deciding import is_sure
from memspace.node.recall.decisions import decided, find_changes
from memspace.node.recall.finding import Finder
from memspace.node.recall.fixes import Run, failed_runs, find_fixes, latest_fixes
from memspace.node.recall.notes import read_notes
from memspace.node.recall.recaps import newest, recent_work
from memspace.node.recall.tracing import find_sources
from memspace.node.system.database import Database
from memspace.origin.query import Query
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Decision, RecallQuery

_RECENT_DECISIONS, _MOST_READ = 12, 30


def recall(
    db: Database,
    index: Index,
    reader: Reader,
    asked: RecallQuery,
    bounds: Bounds,
    deadline: float | None,
) -> RecallReply:
    workspaces, query = sorted(bounds.chosen), asked.query or Query()
    found = RecallReply(origins=len(workspaces), note=missing_note(db), traced=bool(asked.trace))
    with db.transaction(write=False):
        if asked.notes:
            found.notes = read_notes(reader, workspaces, asked.note_history)
        if asked.recent:
            found.prompts, found.recap = recent_work(reader, workspaces, asked.without_sessions)

    def add_lessons(snapshot: Snapshot) -> None:
        finder = Finder(snapshot, reader, bounds, deadline)
        latest = Query(without_sessions=asked.without_sessions)
        with db.transaction(write=False):
            with_edits = not query.kinds or "edit" in query.kinds
            if asked.decisions and not may_hold_masked(snapshot, reader, index.goal()):
                terms = parse_terms(query.text)[:MOST_TERMS]
                found.expanded = Expander(snapshot, reader, bounds, query).expand(terms)
            matching = decided(finder, query, with_edits, found.expanded) if asked.decisions else ()
            recent = decided(finder, latest, with_edits=False) if asked.recent else ()
            found.decisions = [*islice(matching, query.limit), *_for_the_packet(recent)]
            found.changes = find_changes(finder, asked.edited, query) if asked.edited else []
            found.changes += find_sources(finder, asked.trace, query) if asked.trace else []
            found.fixes = find_fixes(finder, asked.failure, query) if asked.failure else []
            found.fixes += latest_fixes(finder, query) if asked.fixed else []
        if finder.cut_short:
            found.note = "not all of the older records were read; narrow the question"
        elif snapshot.position != index.goal():
            found.note = found.note or BEHIND

    lessons = asked.recent, asked.decisions, asked.edited, asked.failure, asked.trace, asked.fixed
    if workspaces and any(lessons):
        index.read(add_lessons)
    return found


def _for_the_packet(recent: Iterable[Decision]) -> Iterator[Decision]:
    """It shows only the sure ones, but any may replace an earlier one."""
    sure = 0
    for decision in islice(recent, _MOST_READ):
        yield decision
        sure += is_sure(decision)
        if sure == _RECENT_DECISIONS:
            return


def last_failure(reader: Reader, workspace: str) -> Run | None:
    """In that workspace, or if no command failed there, in any."""
    for where in ("r.workspace = :workspace", "true"):
        for id_, *_ in newest(reader, f"{where} AND status = 'failure'", workspace=workspace):
            if failed := [run for pair in reader.records([id_]) for run in failed_runs(*pair)]:
                return failed[-1]
    return None


def checkouts(db: Database) -> set[str]:
    """The folders that edits' paths are relative to."""
    return {folder for (folder,) in db.rows("SELECT path FROM checkouts")}
