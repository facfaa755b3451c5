"""Where a turn worked: what its tool recorded, and every path that its commands name.

A command is not parsed as a shell would. Whatever may be a path counts, since a doubt should hide.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from memspace.node.system import paths
from memspace.origin.record import Part

_WORD = re.compile(r"""(?:[^\s'"\\;&|<>()`]++|\\.|'[^'\n]*+'|"[^"\n]*+")++|[()]""")
_PIECE = re.compile(r"""(?:\b[A-Za-z]:(?=[\\/]))?[^\s=:,'"()\[\]{};|&<>`@]++""")
_NEEDS_FOLLOWING = re.compile(r"""[\\'"=$%<>;&|(){}`:,@\0]|-C|cd\b|pushd|Set-Location|worktree""")
_MAY_BE_A_PATH = re.compile(r"""[/\\~'"=* ]|\.\.""")
_ESCAPE = re.compile(r"""\\(.)|['"]""")
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}|%USERPROFILE%|\$env:(?:USERPROFILE|HOME)\b", re.IGNORECASE)
_HERE = re.compile(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)")
_NO_PATH = re.compile(r"\0|\\\n|\bfile://")
_HEREDOC = re.compile(r"""<<-?\s*['"]?(\w+)['"]?.*\n((?s:.*?))(?:^\s*\1$|\Z)""", re.MULTILINE)
_ALTERNATIVES = re.compile(r"\{([^{}\s]*,[^{}\s]*)\}")
_ATTACHED = re.compile(r"^-[A-Za-z](?=[./~])")
_GIT_BASH = re.compile(r"^(?:/cygdrive|/mnt)?/([A-Za-z])/")
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|ag|ack|find|fd|glob|head|tail)\b", re.IGNORECASE)
_FOUND_IN = re.compile(r"\n(?:==> )?((?:[A-Za-z]:)?[\w.~/\\][^:\n]{0,500})[/\\]")
_CHANGES_FOLDER = ("cd", "pushd", "Set-Location")
_LONGEST_PATH = 1000
_MOST_BASES = 8


class Places(NamedTuple):
    paths: list[str]
    """Absolute and normalised."""
    guessed: frozenset[str] = frozenset()
    """Those of them that are only one reading of a relative path, or that stand in a script."""
    worktrees: Sequence[tuple[str, str]] = ()
    """Each that was added, after the folder that it was added from."""


def places_of(parts: Iterable[Part], cwd: str | None, recorded: Iterable[str] = ()) -> Places:
    told = {paths.resolve(path, cwd) for path in (cwd, *recorded) if path and "\0" not in path}
    reader, lists_files = _CommandReader(cwd, told), False
    for part in parts:
        if part.path and "\0" not in part.path:
            reader.named.add(paths.resolve(part.path, cwd))
        if part.kind == "command":
            reader.read(part.text)
            lists_files = _SEARCH.search(part.text) is not None
        elif part.kind not in ("output", "tool_result"):
            lists_files = part.kind == "tool_call" and _SEARCH.search(part.tool or "") is not None
        elif lists_files and not part.recalled:
            reader.guess(set(_FOUND_IN.findall(f"\n{part.text}")))
    every = sorted(filter(paths.is_absolute, reader.named | reader.guessed))
    return Places(every, frozenset(reader.guessed - reader.named), reader.worktrees)


class _CommandReader:
    """Follows one turn's commands. A tool may or may not start each where the last one ended."""

    def __init__(self, cwd: str | None, recorded: set[str]) -> None:
        self.named, self.guessed = set(recorded), set[str]()
        self.worktrees: list[tuple[str, str]] = []
        self._current = paths.normalise(cwd or os.path.expanduser("~"))  # as most history does
        self._starts = [self._current, *filter(os.path.isdir, sorted(recorded - {self._current}))]
        del self._starts[_MOST_BASES:]
        self._others: list[str] = []
        """Where else than in `_current` a relative path may start."""
        self._listings: dict[str, frozenset[str] | None] = {}

    def read(self, command: str) -> None:
        self._others = [start for start in self._starts if start != self._current]
        if not _NEEDS_FOLLOWING.search(command):
            for word in filter(self._may_be_a_path, command.split()):
                self._note(_spellings(word), self.named)
            return
        command, scripts = _apart_from_scripts(command)
        self._follow(command, self.named)
        for script in scripts:
            self._follow(f"({script})", self.guessed)

    def guess(self, names: Iterable[str]) -> None:
        self._note(names, self.guessed)

    def _follow(self, command: str, found: set[str]) -> None:
        words, outer = _WORD.findall(command), []
        for at, (before, word) in enumerate(zip(["", *words], words, strict=False)):
            if word == "(":
                outer.append((self._current, self._others))
            elif word == ")" and outer:
                self._current, self._others = outer.pop()
            elif before in _CHANGES_FOLDER or before == "-C":
                self._enter(_unquoted(word), found, lasts=before != "-C")
            elif (before, word) == ("worktree", "add") and found is self.named:
                self._add_worktree(words[max(at - 4, 0) : at], words[at + 1 : at + 7])
            elif self._may_be_a_path(word):
                self._note(_spellings(word), found)
                if word[0] in "'\"" and " " in word:  # it may be a command or a program
                    self._follow(f"({word[1:-1]})", self.guessed)

    def _may_be_a_path(self, word: str) -> bool:
        bare = word.strip("'\"")
        if self._others or _MAY_BE_A_PATH.search(bare):
            return True
        return bare in (self._folders(self._current) or ())

    def _note(self, names: Iterable[str], found: set[str]) -> None:
        for name in names:
            if len(name) > _LONGEST_PATH or "\0" in name or name.startswith("//"):
                continue
            if name.startswith("~") or paths.is_absolute(name):
                self.named.update(self._expanded(self._absolute(name, self._current)))
                continue
            first = name.replace("\\", "/").removeprefix("./").partition("/")[0]
            is_pattern = "*" in first and (name.rstrip("/") != first or first[0] != "*")
            for base in (self._current, *self._others):
                folders = self._folders(base)
                is_there = first != name if folders is None else first in folders
                if first == ".." or is_pattern or is_there:
                    reading = self._expanded(self._absolute(name, base))
                    (found if base == self._current else self.guessed).update(reading)

    def _enter(self, name: str, found: set[str], lasts: bool) -> None:
        entered = [self._absolute(name, base) for base in (self._current, *self._others)]
        if len(entered[0]) <= _LONGEST_PATH:
            found.update(self._expanded(entered[0]))
            self.guessed.update(entered[1:])
            if lasts:
                self._current, *self._others = entered
            else:
                self._others = [entered[0], *self._others[:_MOST_BASES]]

    def _add_worktree(self, earlier: list[str], later: list[str]) -> None:
        for before, word in zip(["", *later], later, strict=False):
            if not word.startswith("-") and before not in ("-b", "-B", "--reason"):
                source = self._others[0] if "-C" in earlier and self._others else self._current
                added = self._absolute(_unquoted(word), source)
                if "git" in earlier and "$" not in word and not paths.is_within(source, added):
                    self.worktrees.append((source, added))
                return

    def _folders(self, folder: str) -> frozenset[str] | None:
        """The names of those in it, and of links. None if it is not on this disk."""
        if folder not in self._listings:
            try:
                self._listings[folder] = _listed(folder, os.stat(folder).st_mtime_ns)
            except (OSError, ValueError):
                self._listings[folder] = None
        return self._listings[folder]

    def _absolute(self, name: str, base: str) -> str:
        name = os.path.expanduser(name) if name.startswith("~") else name
        return paths.resolve(_GIT_BASH.sub(r"\1:/", name) if base[1:2] == ":" else name, base)

    def _expanded(self, path: str, depth: int = 2) -> Iterator[str]:
        """The path, or the folders that its first wildcards lead into."""
        before, wildcard, _ = path.partition("*")
        if not wildcard:
            yield from [path] * (path.count("/") > 1)
        elif folder := before.rpartition("/")[0]:
            pattern, _, rest = path[len(folder) + 1 :].partition("/")
            yield folder
            for name in self._folders(folder) or () if depth else ():
                if fnmatchcase(name, pattern):
                    yield from self._expanded(f"{folder}/{name}/{rest}".rstrip("/"), depth - 1)


@lru_cache(maxsize=256)
def _apart_from_scripts(command: str) -> tuple[str, list[str]]:
    """With the variables that name a folder filled in, and its here-documents."""
    if "\0" in command or "\\\n" in command or "file://" in command:
        command = _NO_PATH.sub(" ", command)
    if "$" in command or "%" in command:
        command = _HERE.sub(".", _HOME.sub("~", command))
    scripts = [body for _, body in _HEREDOC.findall(command)] if "<<" in command else []
    return _HEREDOC.sub("\n", command) if scripts else command, scripts


@lru_cache(maxsize=4096)
def _spellings(word: str) -> set[str]:
    """The word as the shell would read it, and each piece of it that may be a path by itself."""
    names = {bare := _unquoted(word)}
    if "/" in word or "\\" in word or "=" in word:
        names.update(_ATTACHED.sub("", piece) for piece in _PIECE.findall(word) if " " not in bare)
        names.add(bare.rpartition("=")[2])
        if "{" in word and len(word) < _LONGEST_PATH and (braces := _ALTERNATIVES.search(bare)):
            names.update(bare.replace(braces[0], each) for each in braces[1].split(","))
    return names


def _unquoted(word: str) -> str:
    bare = word.replace("'", "").replace('"', "")
    has_escapes = "\\" in word and not paths.is_on_windows(bare)
    return _ESCAPE.sub(r"\1", word) if has_escapes else bare


@lru_cache(maxsize=256)
def _listed(folder: str, _changed: int) -> frozenset[str]:
    with os.scandir(folder) as entries:
        return frozenset(entry.name for entry in entries if entry.is_symlink() or entry.is_dir())
