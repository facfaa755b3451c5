"""What history teaches, from every device: decisions, why a file changed, what fixed an error."""

import os
import re
from itertools import groupby
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from memspace.client.api.context import Context
from memspace.client.api.decisions import (
    LabelledDecision,
    latest_decisions,
    listed_decisions,
    marks_in,
    restore,
    strike,
    struck_decisions,
)
from memspace.client.api.fixes import Fixes, error_in, find_fixes, latest_fixes
from memspace.client.api.notes import EVERY_PROJECT
from memspace.client.api.sought import Sought, former_names, seek_commit, seek_lines
from memspace.client.api.tracing import excluded, trace
from memspace.node.archive.reader import hide_home
from memspace.node.index.contents import Bounds
from memspace.node.local.history import LocalHistory
from memspace.node.recall.answering import checkouts
from memspace.node.recall.decisions import decided, exact_first
from memspace.node.recall.finding import Finder
from memspace.node.recall.strikes import is_struck
from memspace.node.system import paths
from memspace.node.system.git import repository_at
from memspace.origin.answer import DeviceState, Expansions
from memspace.origin.errors import BadInput
from memspace.origin.origin import Where
from memspace.origin.query import MOST_HITS, Names, Query, Time, build_query
from memspace.origin.ranking import expansions, timestamp
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Change, RecallQuery
from memspace.origin.ref import Ref

_LINES = r"(?s)(.+?)(?::|#L)([0-9]{1,9})(?:[-,]L?([0-9]{1,9})|:[0-9]*:?)?"
"""A column may follow, as compilers print it."""


class Decisions(Struct, kw_only=True):
    project: str | None
    """None when it is not bounded to one."""
    decisions: list[LabelledDecision]
    devices: list[DeviceState]
    expanded: Expansions = {}


class Changes(Struct, kw_only=True):
    project: str | None
    path: str
    """With its lines, or a commit's hash, if those were asked about."""
    kind: Literal["path", "lines", "commit"] = "path"
    changes: list[Change]
    diff: str = ""
    """The start of git's own, if no change has a recorded edit."""
    devices: list[DeviceState]

    @property
    def nothing(self) -> str:
        """What to say when there are no changes."""
        verbs = {"path": "edit of", "lines": "session wrote", "commit": "session made commit"}
        return f"No recorded {verbs[self.kind]}"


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
        asked = self._context.expanding(asked)
        where = self._context.where(origins, here=not (all_projects or origins))
        project = next(iter(where.projects), None)
        registry = self._context.registry()
        inquiry = RecallQuery(decisions=True, notes=True, query=asked)
        found, devices = registry.recall(inquiry, where)
        marks = self._marks(found, where)
        if any(is_struck(each, marks) for reply in found for each in reply.decisions):
            longer = replace(asked, limit=min(limit + len(marks), MOST_HITS))
            found, devices = registry.recall(replace(inquiry, query=longer), where)
        decisions = listed_decisions(self._context, found, asked, marks)
        expanded = expansions((term for reply in found for term in reply.expanded), asked)
        decisions = (exact_first(decisions, asked) if expanded else decisions)[:limit]
        self._context.audit_reading("Recall", decisions)
        return Decisions(project=project, decisions=decisions, devices=devices, expanded=expanded)

    def struck(self) -> list[LabelledDecision]:
        """This project's decisions that are struck out. One that cannot be read has no text."""
        return struck_decisions(self._context)

    def strike(
        self, ref: str | Ref, words: str = "", *, sentence: int = 0
    ) -> list[LabelledDecision]:
        """Strikes out a message's decisions: all, those with one of the words, or one sentence."""
        return strike(self._context, self._context.sets.resolve_one(ref), words, sentence)

    def restore(self, ref: str | Ref) -> list[Ref]:
        """Undoes this device's strikes there."""
        return restore(self._context, self._context.sets.resolve_one(ref))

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
        """The turns behind a file or folder (the latest first), which need not exist here, or
        behind `PATH:LINE`, `PATH:FIRST-LAST` or a commit (the likeliest first).
        """
        given = os.fspath(path)
        if not given.strip() or "\0" in given:
            raise BadInput("That is not a path. Name a file or a folder, such as app/db.py.")
        context = self._context
        asked = build_query(sources=sources, since=since, until=until, limit=limit)
        absolute = paths.resolve(os.path.expanduser(given), context.cwd)
        sought = None if os.path.lexists(absolute) else self._sought(given)
        root, relative = (sought.root, "") if sought else self._locate(absolute)
        where = replace(context, cwd=root).where(origins, here=not (all_projects or origins))
        if sought:
            where = where._replace(quoted_folder=sought.folder, tell_only_mine=sought.is_ignored)
        else:
            is_excluded = excluded(context, root, [relative])
            where = where._replace(quoted_folder=absolute if is_excluded else root)
        project = next(iter(where.projects), None)
        if sought:
            found, changes, devices = trace(context, sought, asked, where)
        else:
            found, changes, devices = self._of_path(root, relative, absolute, asked, where)
        marks, changes = self._marks(found, where), changes[:limit]
        for change in changes:
            change.decisions = [
                *latest_decisions(d for d in change.decisions if not is_struck(d, marks))
            ]
        context.audit_reading("Recall", changes)
        answer = Changes(
            project=project,
            path=self._told(sought.name if sought else relative),
            kind=sought.kind if sought else "path",
            changes=changes,
            devices=devices,
        )
        if sought and changes and not (context.agent or any(each.edits for each in changes)):
            answer.diff = sought.diff()
        return answer

    def _sought(self, given: str) -> Sought | None:
        context = self._context
        redactor = context.history.strict_redactor
        if named := re.fullmatch(_LINES, given):
            file = paths.resolve(os.path.expanduser(named[1]), context.cwd)
            first, last = int(named[2]), int(named[3] or named[2])
            root, path = self._locate(file)
            real = os.path.realpath(file)
            if real != os.path.normpath(os.path.join(os.path.realpath(root), path)):
                root, path = self._locate(paths.normalise(real))  # a link's lines are its target's
            return seek_lines(root, path, named[1], first, last, redactor)
        return seek_commit(self._locate(paths.normalise(context.cwd))[0], given, redactor)

    def _of_path(
        self, root: str, relative: str, absolute: str, asked: Query, where: Where
    ) -> tuple[list[RecallReply], list[Change], list[DeviceState]]:
        context, registry = self._context, self._context.registry()
        names = self._told(relative), self._told(absolute)
        renamed = former_names(root, relative)
        hidden = excluded(context, root, renamed)
        former = {self._told(name): time for name, time in renamed.items() if name not in hidden}
        inquiry = RecallQuery(edited=(*names, *former), notes=True, query=asked)
        found, devices = registry.recall(inquiry, where)
        if where.projects:  # another project's session names the file by its whole path
            by_whole_path = RecallQuery(edited=names[1:], query=asked)
            found += registry.recall(by_whole_path, context.where(f"{context.device}/*"))[0]
        distinct: dict[object, Change] = {}
        for change in (change for each in found for change in each.changes):
            time = timestamp(change.time)  # after a rename, the old name is another file's
            change.edits = [e for e in change.edits if time <= former.get(e.path or "", time)]
            change.evidence = ""
            if change.edits:
                distinct.setdefault((change.ref.session, change.time or change.ref.number), change)
        return found, sorted(distinct.values(), key=lambda each: -timestamp(each.time)), devices

    def _told(self, path: str) -> str:
        return self._context.history.strict_redactor.redact(hide_home(path))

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
        line: str = "",
    ) -> Fixes:
        """What ended the same failure before; by default, that of the last failed command.

        `line` is a hooked shell's MEMSPACE_LINE, which makes that the last one of that shell.
        """
        asked = build_query(sources=sources, since=since, until=until, limit=limit)
        return find_fixes(
            self._context, str(ref_or_text), asked, self._context.where(origins, here), line
        )

    def error_in(self, output: str) -> str:
        """The few lines of it that `fix` goes by, with their secrets masked."""
        return "\n".join(error_in(self._context, output))

    def fixed(self, *, limit: int = 10) -> Fixes:
        """The errors that were ended in this project, the latest first."""
        asked = build_query(limit=limit)
        return latest_fixes(self._context, asked, self._context.where(here=True))

    def _marks(self, found: list[RecallReply], where: Where) -> set[str]:
        """A strike may lie on a device that the selectors leave out."""
        if where.selectors:
            every = EVERY_PROJECT._replace(quoted_folder=where.quoted_folder)
            found = self._context.registry().recall(RecallQuery(notes=True), every)[0]
        return marks_in(self._context, found)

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
