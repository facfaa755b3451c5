"""What history teaches, from every device: decisions, why a file changed, what fixed an error."""

import os
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from memspace.client.api.context import Context
from memspace.client.api.notes import projects_by_origin
from memspace.client.api.sets import is_mention
from memspace.node.archive.reader import hide_home
from memspace.node.index.contents import Bounds
from memspace.node.local.history import LocalHistory
from memspace.node.recall.answering import checkouts, last_failure
from memspace.node.recall.finding import Finder, decided
from memspace.node.recall.fixes import Run, error_lines, runs
from memspace.node.system import paths
from memspace.node.system.git import repository_at
from memspace.origin.answer import DeviceState
from memspace.origin.errors import BadInput, NotFound
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Names, Query, Time, build_query
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Change, Decision, Failure, Fix, RecallQuery
from memspace.origin.ref import Ref

BASIS = {
    "text": "observed",
    "chosen": "derived",
    "rejected": "derived",
    "ban": "derived",
    "edits": "observed",
    "link": "derived",
}
"""What stands in the record, and what a rule made of it. `link` ties the edits to the decision."""

_LONGEST_COMMAND = 20_000


class LabelledDecision(Decision, kw_only=True):
    basis: dict[str, str] = field(default_factory=BASIS.copy)


class Decisions(Struct, kw_only=True):
    project: str | None
    """None when it is not bounded to one."""
    decisions: list[LabelledDecision]
    devices: list[DeviceState]


class Changes(Struct, kw_only=True):
    project: str | None
    path: str
    changes: list[Change]
    devices: list[DeviceState]


class Fixes(Struct, kw_only=True):
    ref: Ref | None
    """The failed command that was asked about, unless the error came as text."""
    failure: Failure
    fixes: list[Fix]
    devices: list[DeviceState]


class Lessons:
    def __init__(self, context: Context) -> None:
        self._context = context

    def decisions(
        self,
        query: str = "",
        *,
        all_projects: bool = False,
        origins: Names = (),
        sources: Names = (),
        since: Time = None,
        until: Time = None,
        limit: int = 20,
    ) -> Decisions:
        """The latest that hold any word of the query. `all_projects` or `origins` widens it."""
        asked = build_query(query, sources, since=since, until=until, limit=limit)
        where = self._context.where(origins, here=not (all_projects or origins))
        project = next(iter(where.projects), None)
        found, devices = self._context.registry().recall(
            RecallQuery(decisions=True, query=asked), where
        )
        decisions = latest_decisions(d for each in found for d in each.decisions)[:limit]
        self._context.audit_reading("Recall", decisions)
        return Decisions(project=project, decisions=decisions, devices=devices)

    def why(
        self,
        path: str | os.PathLike[str],
        *,
        all_projects: bool = False,
        origins: Names = (),
        sources: Names = (),
        since: Time = None,
        until: Time = None,
        limit: int = 10,
    ) -> Changes:
        """The latest turns that changed a file or a folder, which need not exist here."""
        if not os.fspath(path).strip() or "\0" in os.fspath(path):
            raise BadInput("That is not a path. Name a file or a folder, such as app/db.py.")
        context = self._context
        asked = build_query(sources=sources, since=since, until=until, limit=limit)
        absolute = paths.resolve(os.path.expanduser(path), context.cwd)
        root, relative = self._locate(absolute)
        where = replace(context, cwd=root).where(origins, here=not (all_projects or origins))
        where = where._replace(quoted_folder=root)
        project, registry = next(iter(where.projects), None), context.registry()
        redactor = context.history.strict_redactor
        edited = [redactor.redact(hide_home(each)) for each in (relative, absolute)]
        found, devices = registry.recall(RecallQuery(edited=tuple(edited), query=asked), where)
        if project:  # another project's session names the file by its whole path
            by_whole_path = RecallQuery(edited=(edited[1],), query=asked)
            found += registry.recall(by_whole_path, context.where(f"{context.device}/*"))[0]
        distinct: dict[object, Change] = {}
        for change in (change for each in found for change in each.changes):
            distinct.setdefault((change.ref.session, change.time or change.ref.number), change)
            change.decisions = [*latest_decisions(change.decisions)]
        changes = sorted(distinct.values(), key=lambda change: -timestamp(change.time))[:limit]
        context.audit_reading("Recall", changes)
        return Changes(project=project, path=edited[0], changes=changes, devices=devices)

    def fix(
        self,
        ref_or_text: str | Ref = "",
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        since: Time = None,
        until: Time = None,
        limit: int = 3,
    ) -> Fixes:
        """What ended the same failure before; by default, that of the last failed command."""
        context = self._context
        asked = build_query(sources=sources, since=since, until=until, limit=limit)
        ref, failure = self._failure(str(ref_or_text))
        where = context.where(origins, here)._replace(quoted_workspaces=self._workspaces_of(ref))
        found, devices = context.registry().recall(RecallQuery(failure=failure, query=asked), where)
        distinct: dict[object, Fix] = {}
        for fix in (fix for each in found for fix in each.fixes):
            end = fix.passed
            distinct.setdefault((end.ref.session, end.time or end.ref.number, end.ref.part), fix)
        project = context.workspace.project
        projects = projects_by_origin(context, (fix.passed for fix in distinct.values()))

        def rank(fix: Fix) -> tuple[float, ...]:
            elsewhere = projects.get(fix.passed.ref.origin, fix.project) != project
            return elsewhere, fix.match != "error", not fix.steps, -timestamp(fix.passed.time)

        fixes = sorted(distinct.values(), key=rank)[:limit]
        steps = [step for fix in fixes for step in (fix.failed, *fix.steps, fix.passed)]
        context.audit_reading("Recall", steps)
        return Fixes(ref=ref, failure=failure, fixes=fixes, devices=devices)

    def _workspaces_of(self, ref: Ref | None) -> list[str]:
        """Those that a record of this machine lies or worked in."""
        if ref is None or ref.device != self._context.device:
            return []
        reader = self._context.reader()
        records = reader.records([reader.locate(ref)[1] or 0])
        return [name for _, record in records for name in (record.ref.workspace, *record.also_in)]

    def _locate(self, path: str) -> tuple[str, str]:
        """The checkout that a path lies in, and the path as that checkout's records have it."""
        known = checkouts(self._context.history.db)
        home, cwd = paths.normalise(os.path.expanduser("~")), paths.normalise(self._context.cwd)
        for is_root in (repository_at, known.__contains__, cwd.__eq__):
            for form in (path, paths.normalise(os.path.realpath(path))):
                for folder in paths.ancestors(form):
                    if folder == home:
                        break
                    if is_root(folder):
                        return folder, "." if folder == form else paths.relative_to(form, folder)
        return cwd, path

    def _failure(self, text: str) -> tuple[Ref | None, Failure]:
        if not text.strip():
            run = self._last_failed()
        elif is_mention(text):
            run = self._failed_at(self._context.sets.resolve_one(text))
        elif ref := _as_ref(text):
            run = self._failed_at(ref)
        elif error := error_lines(
            self._context.history.strict_redactor.redact(whole_characters(text))
        ):
            return None, Failure(error=error)
        else:
            raise BadInput("That error is only paths and numbers. Give the line that names it.")
        failure = Failure(command=run.command[:_LONGEST_COMMAND], error=error_lines(run.output))
        return run.record.ref.at(run.record.ref.number, run.number), failure

    def _failed_at(self, ref: Ref) -> Run:
        records = self._context.show(ref.at(ref.number)).records
        failed = [run for record in records for run in runs(0, record, "failure")]
        named = [run for run in failed if ref.part in (run.number, run.number + 1)]
        if not failed:
            raise NotFound(f"No command failed at {ref}. Give the error's text instead.")
        return (named or failed)[-1]

    def _last_failed(self) -> Run:
        if run := last_failure(self._context.reader(), self._context.workspace.id):
            return run
        raise NotFound(
            "No failed command is recorded on this machine. Give the error's text or a ref, "
            "or record your commands with `memspace init`."
        )


def latest_decisions(decisions: Iterable[Decision]) -> list[LabelledDecision]:
    """Newest first. One that two devices hold is listed once."""
    distinct: dict[object, Decision] = {}
    for each in decisions:
        distinct.setdefault((each.ref.session, each.time, each.text), each)
    latest = sorted(distinct.values(), key=lambda each: -timestamp(each.time))
    return [LabelledDecision(**asdict(each)) for each in latest]


def all_decisions(history: LocalHistory) -> list[LabelledDecision]:
    """Those of a small archive, in order."""
    reader = history.masked_reader()
    bounds = Bounds(reader.viewer.workspaces, frozenset())
    finder = Finder(history.index.snapshot_in_memory(), reader, bounds, None)
    by_record = groupby(
        decided(finder, Query(), with_edits=True), lambda d: (d.ref.session, d.ref.number)
    )
    made = [list(each) for _, each in by_record]
    return [LabelledDecision(**asdict(each)) for own in reversed(made) for each in own]


def _as_ref(text: str) -> Ref | None:
    try:
        return Ref.parse(text)
    except BadInput:
        return None
