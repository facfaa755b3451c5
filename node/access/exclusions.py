"""What the owner asked never to archive: `[exclude]` in the config."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from glob import escape, glob

from msgspec.structs import replace

from memspace.node.access import projects
from memspace.node.access.choices import Choice, Choices
from memspace.node.access.places import places_of
from memspace.node.access.projects import LocalWorkspace
from memspace.node.sources.events import Session, Turn
from memspace.node.system import paths
from memspace.node.system.config import Exclude
from memspace.node.system.git import normalise_remote, repository_at
from memspace.origin.query import compile_regex
from memspace.origin.record import Part

EXCLUDED = Part("context", "[excluded]")
"""Stands in for an excluded command, and for its output."""
_COMMAND_START = re.compile(r"(?:^|[;&|(`\n])\s*(?:(?:\w+=\S*|sudo|env|time|then|do) +)*")

_LITERAL = re.compile(r"""(?<!\\)(["'`])((?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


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

    def __init__(
        self, exclude: Exclude, choices: Choices, archived: Iterable[LocalWorkspace]
    ) -> None:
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
        held = (mark for workspace in archived for mark in workspace.marks) if self._marks else ()
        self._spared = {mark for mark in held if mark[0] in ("folder", "inode")} - self._marks
        self._commands = exclude.commands
        self._seen: dict[str, tuple[bool, list[str]]] = {}

    def covers(self, path: str | None) -> bool:
        """A folder covers everything below it, its worktrees, and its moves and clones."""
        if not path or not self._patterns:
            return False
        spellings = {paths.normalise(path), _resolved(path)}
        if ".worktrees/" in path:  # VS Code keeps them beside the folder
            spellings.add(paths.normalise(path.replace(".worktrees/", "/.worktrees/")))
        return any(map(self._is_excluded, spellings))

    def covers_session(self, session: Session) -> bool:
        """Its checkout may be gone, and known only by what the tool recorded."""
        if self.covers(session.cwd) or self.covers(session.repository):
            return True
        remote = normalise_remote(session.remote) if self._marks else None
        if not remote or projects.remote_mark(remote) not in self._marks:
            return False
        above = paths.ancestors(paths.normalise(session.cwd or ""))
        return self._spared.isdisjoint(("folder", folder) for folder in above)

    def apply(self, turn: Turn, jobs: Sequence[str] = ()) -> tuple[Turn | None, list[Part]]:
        """What is left of the turn, if anything, and the parts that were taken out.

        `jobs` are the ids of excluded commands that run in the background.
        """
        if self._patterns:
            places = places_of(turn.parts, turn.cwd, turn.places)
            covered = filter(self.covers, places.paths)
            if any(path not in places.guessed or os.path.lexists(path) for path in covered):
                return None, turn.parts
        if not self._commands:
            return turn, []
        parts, taken, excluded = [], [], False
        may_run = cache(self._may_run_excluded)
        for position, part in enumerate(turn.parts):
            if part.kind in ("command", "tool_call"):
                excluded = part.kind == "command" and self.is_excluded_command(part.text)
                excluded = excluded or any(id_ in part.text for id_ in jobs)
            elif part.kind != "output":
                is_answer = part.kind == "tool_result" and excluded
                excluded = is_answer and turn.parts[position - 1].kind == "tool_call"
            excluded = excluded or any(map(may_run, turn.commands_behind.get(position, ())))
            parts.append(replace(EXCLUDED) if excluded else part)
            taken += [part] * excluded
        if taken and all(part.kind == "context" for part in parts):
            return None, taken
        return replace(turn, parts=parts), taken

    def is_excluded_command(self, command: str) -> bool:
        """A pattern's `^` stands for the start of any command in the line."""
        forms = {command, _COMMAND_START.sub("\n", command)}
        return any(compile_regex(each).search(form) for each in self._commands for form in forms)

    def _may_run_excluded(self, script: str) -> bool:
        """Any string in it may be a command. A stray quote mispairs them, so each piece counts."""
        texts = {*re.split("[\"'`]", script), *(text for _, text in _LITERAL.findall(script))}
        plain = (_ESCAPE.sub(lambda m: "\n" if m[1] in "nr" else m[1], text) for text in texts)
        return any(map(self.is_excluded_command, (script, *plain)))

    def _is_excluded(self, path: str) -> bool:
        for folder in paths.ancestors(path):
            if folder not in self._seen:
                self._seen[folder] = self._look_at(folder)
            is_excluded, originals = self._seen[folder]
            if is_excluded or any(self._is_named(each + path[len(folder) :]) for each in originals):
                return True
        return False

    def _is_named(self, path: str) -> bool:
        return any(
            folder == pattern or fnmatchcase(folder, pattern)
            for folder in paths.ancestors(paths.comparable(path))
            for pattern in self._patterns
        )

    def _look_at(self, folder: str) -> tuple[bool, list[str]]:
        """Whether it is excluded, and the folders that it is a worktree or a clone of."""
        if self._is_named(folder) or ("worktree", paths.comparable(folder)) in self._marks:
            return True, []
        if "\0" in folder or not os.path.isdir(folder):
            return False, []
        repository = repository_at(folder)
        root = paths.normalise(repository.root) if repository else folder
        marks = projects.marks_on_disk(root, ask_git="commit" in dict(self._marks))
        originals = [root] if root != folder else []
        if self._spared.isdisjoint({("folder", root), *marks}):
            originals += (value for kind, value in marks if kind == f"{projects.WITHIN}folder")
            return any(mark in self._marks for mark in marks if mark[0] != "worktree"), originals
        return False, originals


def _with_literal_brackets(pattern: str) -> str:
    return pattern.replace("[", "[[]")


def _resolved(path: str) -> str:
    """Most tools record where a link leads, but a shell records the link."""
    is_here = os.path.isabs(path) and "\0" not in path
    return paths.normalise(os.path.realpath(path) if is_here else path)
