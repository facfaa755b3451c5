"""Where a turn worked: what its tool recorded, and every path that its commands name.

A command is not parsed as a shell would. Whatever may be a path counts, since a doubt should hide.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from glob import iglob
from itertools import islice
from typing import NamedTuple

from memspace.node.system import paths
from memspace.origin.record import Part

_WORD = re.compile(r"""(?:[^\s'"\\;&|<>()`]++|\\.|'[^'\n]*+'|"[^"\n]*+")++""")
_QUOTING = re.compile(r"""\\(.)|['"]""")
_PIECE = re.compile(r"""(?:\b[A-Za-z]:(?=[\\/]))?[^\s=:,'"()\[\]{};|&<>`@]++""")
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}|%USERPROFILE%|\$env:(?:USERPROFILE|HOME)\b", re.IGNORECASE)
_HERE = re.compile(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)")
_NO_PATH = re.compile(r"\0|\\\n|\bfile://")
_ALTERNATIVES = re.compile(r"\{([^{}\s]*,[^{}\s]*)\}")
_ATTACHED = re.compile(r"^-[A-Za-z](?=[./~])")
_GIT_BASH = re.compile(r"^(?:/cygdrive|/mnt)?/([A-Za-z])/")
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|ag|ack|find|fd|glob)\b", re.IGNORECASE)
_FOUND_IN = re.compile(r"^((?:[A-Za-z]:)?[^\s:][^:\n]{0,500})[/\\][^/\\:\n]*(?::|$)", re.MULTILINE)
_CHANGES_FOLDER = frozenset(["cd", "pushd", "-C", "Set-Location"])
_LONGEST_PATH = 1000
_MOST_MATCHES = 1000
_MOST_BASES = 8


class Places(NamedTuple):
    paths: list[str]
    """Absolute and normalised."""
    worktrees: list[tuple[str, str]]
    """Each that was added, after the folder that it was added from."""


def places_of(parts: Iterable[Part], cwd: str | None, recorded: Iterable[str] = ()) -> Places:
    told = {paths.resolve(path, cwd) for path in (cwd, *recorded) if path and "\0" not in path}
    found = set(told)
    reader, searched = None, False
    for part in parts:
        if part.path and "\0" not in part.path:
            found.add(paths.resolve(part.path, cwd))
        if part.kind in ("output", "tool_result"):
            if searched and not part.recalled:
                reader = reader or _CommandReader(cwd, told)
                found.update(reader.resolve(set(_FOUND_IN.findall(part.text))))
        elif part.kind == "command":
            reader = reader or _CommandReader(cwd, told)
            found.update(reader.read(part.text))
            searched = _SEARCH.search(part.text) is not None
        else:
            searched = part.kind == "tool_call" and _SEARCH.search(part.tool or "") is not None
    return Places(sorted(filter(paths.is_absolute, found)), reader.worktrees if reader else [])


class _CommandReader:
    """Follows one turn's commands. A relative path may start in any folder that it has been in."""

    def __init__(self, cwd: str | None, recorded: set[str]) -> None:
        self._home = os.path.expanduser("~")
        self._current = paths.normalise(cwd or self._home)  # where most undated history starts
        folders = sorted(path for path in recorded if os.path.isdir(path))
        self._bases = {base: _folders_in(base) for base in (self._current, *folders[:_MOST_BASES])}
        self._start = self._current
        self.worktrees: list[tuple[str, str]] = []

    def read(self, command: str) -> Iterator[str]:
        command = _HERE.sub(".", _HOME.sub("~", _NO_PATH.sub(" ", command)))
        words = [each for word in _WORD.findall(command) for each in _with_inner_words(word)]
        start = 0
        for at, word in enumerate(words):
            if word in _CHANGES_FOLDER and at + 1 < len(words):
                yield from self._named_by(words[start : at + 2])
                start = at + 2
                self._enter(self._absolute(_unquoted(words[at + 1]), self._current))
                yield from _expanded(self._current)
            elif word == "worktree" and words[at + 1 : at + 2] == ["add"]:
                self._add_worktree(words[at + 2 : at + 8])
        yield from self._named_by(words[start:])

    def resolve(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            if len(name) > _LONGEST_PATH or "\0" in name or name.startswith("//"):
                continue
            first = name.replace("\\", "/").removeprefix("./").partition("/")[0]
            if first.startswith("~") or paths.is_absolute(name):
                yield from _expanded(self._absolute(name, self._current))
                continue
            for base, folders in self._bases.items():
                may_be_gone = folders is None and first != name
                is_pattern = "*" in first and name.strip("*/")
                if first == ".." or may_be_gone or is_pattern or first in (folders or ()):
                    yield from _expanded(self._absolute(name, base))

    def _named_by(self, words: list[str]) -> Iterator[str]:
        names = set(map(_unquoted, words))
        for word in words:
            if "/" in word or "\\" in word or "=" in word:
                names.update(_ATTACHED.sub("", piece) for piece in _PIECE.findall(word))
                names.add(_unquoted(word).rpartition("=")[2])
        return self.resolve(names)

    def _absolute(self, name: str, base: str) -> str:
        if name.startswith("~"):
            name = self._home + name[1:] if name[1:2] in "/\\" else os.path.expanduser(name)
        if paths.is_on_windows(self._start):
            name = _GIT_BASH.sub(r"\1:/", name)
        return paths.resolve(name, base)

    def _enter(self, folder: str) -> None:
        self._current = folder
        if folder not in self._bases:
            if len(self._bases) > 2 * _MOST_BASES:
                del self._bases[next(base for base in self._bases if base != self._start)]
            self._bases[folder] = _folders_in(folder)

    def _add_worktree(self, words: list[str]) -> None:
        for before, word in zip(["", *words], words, strict=False):
            if not word.startswith("-") and before not in ("-b", "-B", "--reason"):
                added = self._absolute(_unquoted(word), self._current)
                self.worktrees.append((self._current, added))
                return


def _with_inner_words(word: str) -> list[str]:
    """A quoted word may be a command of its own, and braces may stand for several words."""
    if " " in word and word[0] in "'\"":
        return [word, *_WORD.findall(word[1:-1])]
    if "{" in word and len(word) < _LONGEST_PATH and (braces := _ALTERNATIVES.search(word)):
        return [word.replace(braces[0], each) for each in braces[1].split(",")]
    return [word]


def _unquoted(word: str) -> str:
    bare = word.replace("'", "").replace('"', "")
    has_escapes = "\\" in word and not paths.is_on_windows(bare)
    return _QUOTING.sub(r"\1", word) if has_escapes else bare


def _expanded(path: str) -> Iterator[str]:
    """The path, or the folders that its wildcards lead into."""
    steps = path.split("/")
    wild = [at for at, step in enumerate(steps) if "*" in step or "?" in step]
    if not wild:
        if len(steps) > 2:
            yield path
    elif wild[0] > 1:
        yield "/".join(steps[: wild[0]])
        matches = iglob("/".join(steps[: wild[:2][-1] + 1]) + "/")
        yield from map(paths.normalise, islice(matches, _MOST_MATCHES))


def _folders_in(folder: str) -> frozenset[str] | None:
    """Their names, and those of links. None if the folder is not on this disk."""
    try:
        return _listed(folder, os.stat(folder).st_mtime_ns)
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=256)
def _listed(folder: str, _changed: int) -> frozenset[str]:
    with os.scandir(folder) as entries:
        return frozenset(entry.name for entry in entries if entry.is_symlink() or entry.is_dir())
