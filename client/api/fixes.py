"""What ended the same failure before, on any device."""

import os
from datetime import datetime

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.client.api.notes import projects_by_origin
from memspace.client.api.sets import is_mention
from memspace.node.recall.answering import last_failure
from memspace.node.recall.at_the_prompt import asked_by, last_failure_in, record_of
from memspace.node.recall.fixes import Run, failed_runs
from memspace.node.terminal.spool import LINE, Spool, spool_of
from memspace.origin.answer import DeviceState
from memspace.origin.errors import BadInput, NotFound
from memspace.origin.failures.lines import distance, error_lines
from memspace.origin.origin import Where
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Failure, Fix, RecallQuery
from memspace.origin.record import Record
from memspace.origin.ref import Ref

NOTHING_PIPED = "Standard input was empty. Errors often need `2>&1` before the pipe."
_LONGEST_COMMAND = 20_000
_SYNC_SECONDS = 10
_INSTEAD = "Give the error's text, or pipe it in: `make 2>&1 | memspace fix -`."


class Fixes(Struct, kw_only=True):
    ref: Ref | None
    """The failed command that was asked about, unless the error came as text."""
    failure: Failure
    fixes: list[Fix]
    devices: list[DeviceState]
    time: datetime | None = None
    """When that command started."""


_Meant = tuple[Ref | None, Failure, datetime | None]


def _as_ref(text: str) -> Ref | None:
    try:
        return Ref.parse(text)
    except BadInput:
        return None


def find_fixes(context: Context, text: str, asked: Query, where: Where, line: str = "") -> Fixes:
    """With no `text`, the `line` that a hooked shell is running tells which failure is meant."""
    if LINE.fullmatch(line):
        Spool(context.home.path / "spool").note_fix(line)
    if context.is_importing and not context.agent and context.devices.paired():
        context.finish_import()
    is_typed = LINE.fullmatch(line) and not text.strip() and not context.agent
    ref, failure, time = _typed_failure(context, line) if is_typed else _failure(context, text)
    where = where._replace(quoted_workspaces=_workspaces_of(context, ref))
    found, devices = context.registry().recall(RecallQuery(failure=failure, query=asked), where)
    distinct = _distinct(found)
    project = context.workspace.project
    projects = projects_by_origin(context, (fix.passed for fix in distinct))

    def rank(fix: Fix) -> tuple[float, ...]:
        elsewhere = projects.get(fix.passed.ref.origin, fix.project) != project
        unlike = distance(failure.error, fix.error) > 0
        return elsewhere, fix.match != "error", unlike, -timestamp(fix.passed.time)

    fixes = sorted(distinct, key=rank)[: asked.limit]
    _audit(context, fixes)
    return Fixes(ref=ref, failure=failure, fixes=fixes, devices=devices, time=time)


def latest_fixes(context: Context, asked: Query, where: Where) -> Fixes:
    found, devices = context.registry().recall(RecallQuery(fixed=True, query=asked), where)
    fixes = sorted(_distinct(found), key=lambda fix: -timestamp(fix.failed.time))[: asked.limit]
    _audit(context, fixes)
    return Fixes(ref=None, failure=Failure(), fixes=fixes, devices=devices)


def _distinct(found: list[RecallReply]) -> list[Fix]:
    distinct: dict[object, Fix] = {}
    for fix in (fix for each in found for fix in each.fixes if fix.steps):
        end = fix.passed
        distinct.setdefault((end.ref.session, end.time or end.ref.number, end.ref.part), fix)
    return [*distinct.values()]


def _audit(context: Context, fixes: list[Fix]) -> None:
    steps = [step for fix in fixes for step in (fix.failed, *fix.steps, fix.passed)]
    context.audit_reading("Recall", steps)


def _workspaces_of(context: Context, ref: Ref | None) -> list[str]:
    """Those that a record of this machine lies or worked in."""
    if ref is None or ref.device != context.device:
        return []
    reader = context.reader()
    records = reader.records([reader.locate(ref)[1] or 0])
    return [name for _, record in records for name in (record.ref.workspace, *record.also_in)]


def _failure(context: Context, text: str) -> _Meant:
    if not text.strip():
        run = _last_failed(context)
    elif is_mention(text):
        run = _failed_at(context, context.sets.resolve_one(text))
    elif ref := _as_ref(text):
        run = _failed_at(context, ref)
    else:
        return _described(context, text)
    return _meant(run.record, run.command, run.output, run.number)


def _described(context: Context, text: str) -> _Meant:
    return None, Failure(error=error_in(context, text)), None


def error_in(context: Context, text: str) -> tuple[str, ...]:
    if error := error_lines(_masked(context, text)):
        return error
    if not text.strip():
        raise BadInput(NOTHING_PIPED)
    raise BadInput("That error is only paths and numbers. Give the line that names it.")


def _meant(record: Record, command: str, output: str, part: int = 1) -> _Meant:
    failure = Failure(command=command[:_LONGEST_COMMAND], error=error_lines(output))
    return record.ref.at(record.ref.number, part), failure, record.time


def _masked(context: Context, text: str) -> str:
    return context.history.strict_redactor.redact(whole_characters(text))


def _typed_failure(context: Context, line: str) -> _Meant:
    """Of this shell alone. A line that is kept out of the archive is kept out of queries too."""
    from memspace.node.terminal.capture import output_so_far

    spool = spool_of(context.home)
    output = output_so_far(spool, line) if spool else ""
    if spool and spool.waiting() and (problem := context.try_sync(_SYNC_SECONDS)):
        raise NotFound(f"This shell's last command is not archived yet: {problem}. {_INSTEAD}")
    reader = context.reader()
    running = record_of(reader, line)
    # A line with `run` is archived as what that ran, and bash 3 tells of no line until its end.
    typed = os.environ.get("MEMSPACE_TYPED", "")
    if running:
        typed = running.parts[0].text
    about, command = asked_by(typed, bool(output))
    if about == "input" and context.sets.read_piped:
        return _described(context, context.sets.read_piped())
    failed = last_failure_in(reader, line)
    if about == "line" and running:
        if command == typed and failed and timestamp(failed[0].time) > timestamp(running.time):
            return _meant(*failed)  # a script that used `memspace run`
        return _meant(running, command, _masked(context, output))
    if about == "line" or not typed:
        raise NotFound(f"This line is not recorded, so what failed is not known. {_INSTEAD}")
    if failed:
        return _meant(*failed)
    if other := last_failure(reader, context.workspace.id):
        raise NotFound(
            "No command has failed in this shell. For the last that failed elsewhere, use "
            f"`memspace fix {other.record.ref}`."
        )
    raise NotFound("No command has failed in this shell. Give the error's text or a ref.")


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
        "or record your commands with `memspace setup`."
    )
