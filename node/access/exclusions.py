"""What the owner asked never to archive."""

import os
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import glob

from msgspec.structs import replace

from memspace.node.archive.deciding import EXCLUDED
from memspace.node.archive.preparing import places_of
from memspace.node.sources.events import Turn
from memspace.node.system import paths
from memspace.node.system.config import Exclude
from memspace.origin.query import compile_regex
from memspace.origin.record import Part


class Exclusions:
    def __init__(self, exclude: Exclude) -> None:
        named = [os.path.expanduser(folder) for folder in exclude.folders]
        matched = [found for name in named if os.path.isabs(name) for found in glob(name)]
        links = [found for found in matched if _resolved(found) != found]
        self._folders = {*map(paths.normalise, named), *map(_resolved, [*named, *links])}
        self._resolved = lru_cache(maxsize=4096)(_resolved)
        self._commands = [compile_regex(pattern) for pattern in exclude.commands]

    def covers(self, path: str | None) -> bool:
        """A folder covers everything below it, and may hold wildcards."""
        if not path or not self._folders:
            return False
        return any(
            folder == pattern or fnmatchcase(folder, pattern)
            for spelling in {paths.normalise(path), self._resolved(path)}
            for folder in paths.ancestors(spelling)
            for pattern in self._folders
        )

    def apply(self, turn: Turn) -> tuple[Turn | None, list[Part]]:
        """What is left of the turn, if anything, and the parts that were taken out."""
        if self._folders and any(map(self.covers, places_of(turn))):
            return None, turn.parts
        if not self._commands:
            return turn, []
        parts, taken, excluded = [], [], False
        for part in turn.parts:
            if part.kind == "command":
                excluded = any(pattern.search(part.text) for pattern in self._commands)
            excluded = excluded and part.kind in ("command", "output")
            parts.append(replace(EXCLUDED) if excluded else part)
            taken += [part] * excluded
        if taken and all(part.kind == "context" for part in parts):
            return None, taken
        return replace(turn, parts=parts), taken


def _resolved(path: str) -> str:
    """Most tools record where a link leads, but a shell records the link."""
    is_here = os.path.isabs(path) and "\0" not in path
    return paths.normalise(os.path.realpath(path) if is_here else path)
