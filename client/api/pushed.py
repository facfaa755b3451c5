"""Chooses what an agent is told unasked. Silence is the default."""

from collections.abc import Sequence

from memspace.client.api.context import Context
from memspace.client.api.notes import notes_in
from memspace.client.api.recall import Item, accepted_notes, cut, from_note, item
from memspace.origin.failures.endings import is_failed_work
from memspace.origin.failures.lines import error_lines, is_specific
from memspace.origin.failures.marking import mark_hidden_failures
from memspace.origin.notes import GLOBAL
from memspace.origin.origin import Where
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Failure, RecallQuery
from memspace.origin.record import Part


def for_failure(
    context: Context, command: str, output: str, exit_code: int | None, sessions: Sequence[str]
) -> list[Item]:
    """The known fix of a command's error."""
    parts = [Part("command", command, status="failure" if exit_code else "success")]
    parts[0].exit_code = exit_code
    parts.append(Part("output", output))
    mark_hidden_failures(parts)
    if not is_failed_work(parts, 0):
        return []
    error = error_lines(context.history.strict_redactor.redact(whole_characters(output)))
    if not any(map(is_specific, error)):
        return []
    query = Query(limit=3, without_sessions=tuple(s.rpartition("/")[2] for s in sessions))
    asked = RecallQuery(failure=Failure(error=error), query=query)
    found, _ = context.registry().recall(asked, Where())
    fixes = [fix for each in found for fix in each.fixes]
    if not (fix := max(fixes, key=lambda fix: timestamp(fix.passed.time), default=None)):
        return []
    return [
        item(cut(step.text, 60), step.ref, step.time, f"fixed by {step.path or 'running'}")
        for step in fix.steps
    ]


def for_prompt(context: Context, prompt: str, sessions: Sequence[str]) -> list[Item]:
    """The one or two things that clearly bear on a prompt."""
    return []


def after_compaction(context: Context, sessions: Sequence[str]) -> list[Item]:
    """What the session must not lose."""
    where = Where(projects=(*context.projects, GLOBAL))
    found, _ = context.registry().recall(RecallQuery(notes=True), where)
    notes, _ = accepted_notes(context, notes_in(context, found))
    return [from_note(note) for note in notes if note.kind == "instruction"]
