"""What ended the same failure before, on any device."""

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.client.api.notes import projects_by_origin
from memspace.client.api.sets import is_mention
from memspace.node.recall.answering import last_failure
from memspace.node.recall.fixes import Run, failed_runs
from memspace.origin.answer import DeviceState
from memspace.origin.errors import BadInput, NotFound
from memspace.origin.failures.lines import distance, error_lines
from memspace.origin.origin import Where
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Failure, Fix, RecallQuery
from memspace.origin.ref import Ref

_LONGEST_COMMAND = 20_000


class Fixes(Struct, kw_only=True):
    ref: Ref | None
    """The failed command that was asked about, unless the error came as text."""
    failure: Failure
    fixes: list[Fix]
    devices: list[DeviceState]


def _as_ref(text: str) -> Ref | None:
    try:
        return Ref.parse(text)
    except BadInput:
        return None


def find_fixes(context: Context, text: str, asked: Query, where: Where) -> Fixes:
    if context.is_importing and not context.agent and context.devices.paired():
        context.finish_import()
    ref, failure = _failure(context, text)
    where = where._replace(quoted_workspaces=_workspaces_of(context, ref))
    found, devices = context.registry().recall(RecallQuery(failure=failure, query=asked), where)
    distinct: dict[object, Fix] = {}
    for fix in (fix for each in found for fix in each.fixes if fix.steps):
        end = fix.passed
        distinct.setdefault((end.ref.session, end.time or end.ref.number, end.ref.part), fix)
    project = context.workspace.project
    projects = projects_by_origin(context, (fix.passed for fix in distinct.values()))

    def rank(fix: Fix) -> tuple[float, ...]:
        elsewhere = projects.get(fix.passed.ref.origin, fix.project) != project
        unlike = distance(failure.error, fix.error) > 0
        return elsewhere, fix.match != "error", unlike, -timestamp(fix.passed.time)

    fixes = sorted(distinct.values(), key=rank)[: asked.limit]
    steps = [step for fix in fixes for step in (fix.failed, *fix.steps, fix.passed)]
    context.audit_reading("Recall", steps)
    return Fixes(ref=ref, failure=failure, fixes=fixes, devices=devices)


def _workspaces_of(context: Context, ref: Ref | None) -> list[str]:
    """Those that a record of this machine lies or worked in."""
    if ref is None or ref.device != context.device:
        return []
    reader = context.reader()
    records = reader.records([reader.locate(ref)[1] or 0])
    return [name for _, record in records for name in (record.ref.workspace, *record.also_in)]


def _failure(context: Context, text: str) -> tuple[Ref | None, Failure]:
    if not text.strip():
        run = _last_failed(context)
    elif is_mention(text):
        run = _failed_at(context, context.sets.resolve_one(text))
    elif ref := _as_ref(text):
        run = _failed_at(context, ref)
    elif error := error_lines(context.history.strict_redactor.redact(whole_characters(text))):
        return None, Failure(error=error)
    else:
        raise BadInput("That error is only paths and numbers. Give the line that names it.")
    failure = Failure(command=run.command[:_LONGEST_COMMAND], error=error_lines(run.output))
    return run.record.ref.at(run.record.ref.number, run.number), failure


def _failed_at(context: Context, ref: Ref) -> Run:
    records = context.show(ref.at(ref.number)).records
    failed = [run for record in records for run in failed_runs(0, record)]
    named = [run for run in failed if ref.part in (run.number, run.number + 1)]
    if not failed:
        raise NotFound(f"No command failed at {ref}. Give the error's text instead.")
    return (named or failed)[-1]


def _last_failed(context: Context) -> Run:
    if run := last_failure(context.reader(), context.workspace.id):
        return run
    raise NotFound(
        "No failed command is recorded on this machine. Give the error's text or a ref, "
        "or record your commands with `memspace init`."
    )
