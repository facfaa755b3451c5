"""What the owner asked never to archive: `[exclude]` in the config."""

import os
from collections.abc import Collection
from fnmatch import fnmatchcase
from glob import escape, glob

from msgspec.structs import replace

from memspace.node.access import projects
from memspace.node.access.choices import Choice, Choices
from memspace.node.access.places import places_of
from memspace.node.sources.events import Session, Turn
from memspace.node.system import paths
from memspace.node.system.config import Exclude
from memspace.node.system.git import normalise_remote, repository_at
from memspace.origin.query import compile_regex
from memspace.origin.record import Part

EXCLUDED = Part("context", "[excluded]")
"""Stands in for an excluded command, and for its output."""


def follow_excluded(exclude: Exclude, choices: Choices) -> None:
    """Remember what each folder that is named in full holds, to know it when it moves."""
    known = choices.select("exclude")
    choices.remove(choice for choice in known if choice.subject not in exclude.folders)
    for name in exclude.folders:
        folder, held = os.path.expanduser(name), {c.mark for c in known if c.subject == name}
        inode, repository = projects.inode_mark(folder), repository_at(folder)
        marks = {inode} if inode else set()
        if repository and repository.root == os.path.realpath(folder):  # not a mere worktree
            ask_git = inode not in held or "commit" not in dict(held)
            marks = projects.own(projects.marks_on_disk(folder, ask_git))
        choices.add(Choice("exclude", name, *mark) for mark in marks - held)


class Exclusions:
    """Good for one run, since it caches what it saw on disk."""

    def __init__(self, exclude: Exclude, choices: Choices, archived: Collection[str] = ()) -> None:
        """`archived` checkouts had history before their project was excluded in another."""
        named = [os.path.expanduser(folder) for folder in exclude.folders]
        spellings = [each for name in named for each in (name, _with_literal_brackets(name))]
        matched = [found for name in spellings if os.path.isabs(name) for found in glob(name)]
        links = [_resolved(found) for found in matched if _resolved(found) != found]
        folders = [
            *map(paths.normalise, spellings),
            *map(_resolved, spellings),
            *map(escape, links),
        ]
        self._patterns = set(map(paths.comparable, folders))
        self._marks = {c.mark for c in choices.select("exclude") if c.subject in exclude.folders}
        self._archived = frozenset(archived) if named else frozenset()
        self._commands = exclude.commands
        self._verdicts: dict[str, bool] = {}

    def covers(self, path: str | None) -> bool:
        """A folder covers everything below it, its worktrees, and its moves and clones."""
        if not path or not self._patterns:
            return False
        spellings = {paths.normalise(path), _resolved(path)}
        return any(self._is_excluded(f) for each in spellings for f in paths.ancestors(each))

    def covers_session(self, session: Session) -> bool:
        """Its checkout may be gone, and known only by what the tool recorded."""
        if self.covers(session.cwd) or self.covers(session.repository):
            return True
        remote = normalise_remote(session.remote) if self._marks else None
        if not remote or projects.remote_mark(remote) not in self._marks:
            return False
        return self._archived.isdisjoint(paths.ancestors(paths.normalise(session.cwd or "")))

    def apply(self, turn: Turn) -> tuple[Turn | None, list[Part]]:
        """What is left of the turn, if anything, and the parts that were taken out."""
        places = places_of(turn.parts, turn.cwd, turn.places).paths if self._patterns else ()
        if any(map(self.covers, places)):
            return None, turn.parts
        if not self._commands:
            return turn, []
        parts, taken, excluded = [], [], False
        for part in turn.parts:
            if part.kind == "command":
                excluded = any(
                    pattern.search(part.text) for pattern in map(compile_regex, self._commands)
                )
            excluded = excluded and part.kind in ("command", "output")
            parts.append(replace(EXCLUDED) if excluded else part)
            taken += [part] * excluded
        if taken and all(part.kind == "context" for part in parts):
            return None, taken
        return replace(turn, parts=parts), taken

    def _is_excluded(self, folder: str) -> bool:
        if folder not in self._verdicts:
            self._verdicts[folder] = self._is_named(folder) or self._holds_excluded(folder)
        return self._verdicts[folder]

    def _is_named(self, folder: str) -> bool:
        name = paths.comparable(folder)
        return ("folder", name) in self._marks or any(
            name == pattern or fnmatchcase(name, pattern) for pattern in self._patterns
        )

    def _holds_excluded(self, folder: str) -> bool:
        if "\0" in folder or folder in self._archived:
            return False
        repository = repository_at(folder) if os.path.isabs(folder) else None
        root = paths.normalise(repository.root) if repository else folder
        if root != folder and any(map(self._is_named, paths.ancestors(root))):
            return True
        if not self._marks or root in self._archived:
            return False
        marks = projects.marks_on_disk(root, ask_git="commit" in dict(self._marks))
        return not self._marks.isdisjoint(marks)


def _with_literal_brackets(pattern: str) -> str:
    return pattern.replace("[", "[[]")


def _resolved(path: str) -> str:
    """Most tools record where a link leads, but a shell records the link."""
    is_here = os.path.isabs(path) and "\0" not in path
    return paths.normalise(os.path.realpath(path) if is_here else path)
