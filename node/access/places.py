"""Where a turn worked: what its tool recorded, and every path that its commands name.

A command is not parsed as a shell would. Whatever may be a path counts, since a doubt should hide.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from memspace.node.access.variables import Variables
from memspace.node.system import paths
from memspace.origin.record import Part

_WORD = re.compile(r"""(?:[^\s'"\\;&|<>()`]++|\\.|'[^'\n]*+'|"[^"\n]*+")++|[()]""")
_PIECE = re.compile(r"""(?:\b[A-Za-z]:(?=[\\/]))?[^\s=:,'"()\[\]{};|&<>`@]++""")
_NEEDS_FOLLOWING = re.compile(r"""[\\'"=$%<>;&|(){}`:,@\0]|-C|cd\b|pushd|Set-Location|worktree""")
_MAY_BE_A_PATH = re.compile(r"""[/\\~'"=*?[$ ]|\.\.""")
_ESCAPE = re.compile(r"""\\(.)|['"]""")
_HOME = re.compile(
    r"\$HOME\b|\$\{HOME\b[^}]*\}|%USERPROFILE%|\$env:(?:USERPROFILE|HOME)\b", re.IGNORECASE
)
_HERE = re.compile(r"\$PWD\b|\$\{PWD\}|\$\((?:pwd|git rev-parse --show-toplevel)\)")
_PARENT = r"""\$\(dirname ["']?([^\s()"']+)["']?\)"""
_FROM_HOME = r"""Path\.home\(\) ?/ ?["']([^"'\n]+)["']"""
_BARE_CD = r"((?:^|[;&|(\n]) *cd)(?= *(?:[;&|)\n]|$))"
_CD_OPTIONS = r"\bcd(?: +-[-LP])+(?= )"
_WILDCARD = re.compile(r"[*?]|\[\w[\w-]*\]")
_NO_PATH = re.compile(r"\0|\\\n|\bfile://")
_HEREDOC = re.compile(r"""<<-?\s*['"]?(\w+)['"]?.*\n((?s:.*?))(?:^\s*\1$|\Z)""", re.MULTILINE)
_ALTERNATIVES = re.compile(r"\{([^{}\s]*,[^{}\s]*)\}")
_ATTACHED = re.compile(r"^-[A-Za-z](?=[./~])")
_GIT_BASH = re.compile(r"^(?:/cygdrive|/mnt)?/([A-Za-z])/")
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|ag|ack|find|fd|glob|head|tail)\b", re.IGNORECASE)
_FOUND_IN = re.compile(r"\n(?:==> )?((?:[A-Za-z]:)?[\w.~/\\][^:\n]{0,500})[/\\]")
_RUN = (
    r"""(?:(?:^|[;&|(\n]|\b(?:sudo|time|exec) )\s*(?=[.~/$"'\w]*/)|(?:^|[\s;&|(/])"""
    r"""(?:\w*sh|python[\d.]*|py|node|tsx|deno|bun|ruby|perl|php|Rscript|source|run|\.) +"""
    r"""(?:-\S+ +)*+)["']?([^\s;&|)"']+)"""
)
_LEADS_ELSEWHERE = r"""[~$]|\.\.[/\\"'\s]|["'\s=]/\w|:\\|^.\w+=\S"""
_MAY_ASSIGN_A_PATH = re.compile(r"""= ?["']?[~/.$`]|set -\w+ \w+ ["']?[~/.$]""")
_CHANGES_FOLDER = ("cd", "pushd", "Set-Location")
_LONGEST_PATH = 1000
_MOST_BASES = 8
_MOST_VARIABLES = 64


class Places(NamedTuple):
    paths: list[str]
    """Absolute and normalised."""
    guessed: frozenset[str] = frozenset()
    """Those of them that are only one reading of a relative path, or that stand in a script."""
    worktrees: Sequence[tuple[str, str]] = ()
    """Each that was added, after the folder that it was added from."""


def places_of(parts: Iterable[Part], cwd: str | None, recorded: Iterable[str] = ()) -> Places:
    told = {paths.resolve(path, cwd) for path in (cwd, *recorded) if path and "\0" not in path}
    reader, lists_files = _CommandReader(cwd, told, {}), False
    written: dict[str, str] = {}
    for part in parts:
        if part.path and "\0" not in part.path:
            reader.named.add(path := paths.resolve(part.path, cwd))
            name = path.rpartition("/")[2]
            written[name] = f"{written.get(name, '')}\n{part.text}"
        if part.kind == "command":
            reader.read(part.text)
            if written and any(name in part.text for name in written):
                for script in re.findall(_RUN, part.text):
                    reader.read_script(written.pop(script.rpartition("/")[2], ""))
            lists_files = _SEARCH.search(part.text) is not None
        elif part.kind not in ("output", "tool_result"):
            lists_files = part.kind == "tool_call" and _SEARCH.search(part.tool or "") is not None
        elif lists_files and not part.recalled:
            reader.guess(set(_FOUND_IN.findall(f"\n{part.text}")))
    every = sorted(filter(paths.is_absolute, reader.named | reader.guessed))
    return Places(every, frozenset(reader.guessed - reader.named), reader.worktrees)


def through_variables(parts: list[Part], cwd: str | None, held: dict[str, list[str]]) -> list[str]:
    """Where a turn worked through the variables that earlier ones left in `held`, which it updates.

    That is stored, so it gets only folders that exist: any other value may be a secret.
    """
    commands = [part.text for part in parts if part.kind == "command"]
    forms = [form.format(name) for name in held for form in ("${}", "{{{}", ":{}", "{}=", " {} ")]
    mentioned = any(form in command for form in forms for command in commands)
    if not mentioned and not any(map(_MAY_ASSIGN_A_PATH.search, commands)):
        return []
    reader = _CommandReader(cwd, set(), held)
    for command in commands:
        if mentioned:
            reader.read(command)
        else:
            reader.variables.note(_apart_from_scripts(command)[0])
    used = reader.variables.used
    for name, values in reader.variables.assigned().items():
        # A turn that is still open is read again, and must find what it found the first time.
        kept = held.get(name, [])[-_MOST_BASES:] if name in used else []
        held[name] = [*dict.fromkeys([*kept, *reader.folders_among(values)])]
        if not held[name]:
            del held[name]
    for name in [*held][:-_MOST_VARIABLES]:
        del held[name]
    return sorted(filter(paths.is_absolute, reader.named)) if used else []


class _CommandReader:
    """Follows one turn's commands. A tool may or may not start each where the last one ended."""

    def __init__(
        self, cwd: str | None, recorded: set[str], variables: Mapping[str, list[str]]
    ) -> None:
        self.variables = Variables(variables)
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
            self.variables.note(command)
            for word in filter(self._may_be_a_path, command.split()):
                self._note(_spellings(word), self.named)
            return
        command, scripts = _apart_from_scripts(command)
        self.variables.note(command)
        self._follow(command, self.named)
        for script in scripts:
            self.variables.note(script)
            self._follow(f"({script})", self.guessed)

    def read_script(self, diff: str) -> None:
        """Only its lines that may lead out of the folder, since a program is long."""
        lines = (line for line in diff.splitlines() if not line.startswith(("-", "@@")))
        leading = (line.removeprefix("+") for line in lines if re.search(_LEADS_ELSEWHERE, line))
        script = _apart_from_scripts("\n".join(leading))[0]
        self.variables.note(script)
        self._follow(f"({script})", self.guessed)

    def folders_among(self, values: Iterable[str]) -> Iterator[str]:
        """A file counts as its folder."""
        for value in values:
            if value and len(value) <= _LONGEST_PATH and "\0" not in value:
                path = self._absolute(value, self._current)
                if os.path.exists(path):
                    yield path if os.path.isdir(path) else os.path.dirname(path)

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
                *others, last = self.variables.filled_in(_unquoted(word))
                self._note(others, found)
                self._enter(last, found, lasts=before != "-C")
            elif (before, word) == ("worktree", "add") and found is self.named:
                self._add_worktree(words[max(at - 4, 0) : at], words[at + 1 : at + 7])
            elif self._may_be_a_path(word):
                self._note(_spellings(word), found)
                for name in _spellings(word) if "$" in word else ():
                    self._note(self.variables.filled_in(name), found)
                if word[0] in "'\"" and " " in word:  # it may be a command or a program
                    self._follow(f"({word[1:-1]})", self.guessed)

    def _may_be_a_path(self, word: str) -> bool:
        bare = word.strip("'\"")
        if self._others or _MAY_BE_A_PATH.search(bare):
            return True
        return bare in (self._folders(self._current) or ())

    def _note(self, names: Iterable[str], found: set[str]) -> None:
        for name in names:
            if name.startswith("//") and name.lstrip("/").partition("/")[0] in self._top_folders:
                name = "/" + name.lstrip("/")  # any other is a URL's host, or a comment
            if len(name) > _LONGEST_PATH or "\0" in name or name.startswith("//"):
                continue
            if name.startswith("~") or paths.is_absolute(name):
                self.named.update(self._expanded(self._absolute(name, self._current)))
                continue
            first = name.replace("\\", "/").removeprefix("./").partition("/")[0]
            is_inner = name.rstrip("/") != first
            is_pattern = _WILDCARD.search(first) if is_inner else "*" in first and first[0] != "*"
            for base in (self._current, *self._others):
                folders = self._folders(base)
                is_there = first != name if folders is None else first in folders
                if first == ".." or is_pattern or is_there:
                    reading = self._expanded(self._absolute(name, base))
                    (found if base == self._current else self.guessed).update(reading)

    def _enter(self, name: str, found: set[str], lasts: bool) -> None:
        name = self.variables.filled_in("$OLDPWD")[-1] if name == "-" else name
        entered = [self._absolute(name, base) for base in (self._current, *self._others)]
        if len(entered[0]) <= _LONGEST_PATH:
            found.update(self._expanded(entered[0]))
            self.guessed.update(entered[1:])
            if lasts:
                self.variables.left = self._current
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

    @property
    def _top_folders(self) -> frozenset[str]:
        return self._folders("/") or frozenset()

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
        wildcard = _WILDCARD.search(path)
        if "*" not in path and path.count("/") > 1:  # other wildcards may be part of a name
            yield path
        if wildcard and (folder := path[: wildcard.start()].rpartition("/")[0]):
            pattern, _, rest = path[len(folder) + 1 :].partition("/")
            yield from [folder] * ("*" in path)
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
    if "dirname" in command or "home()" in command:
        command = re.sub(_FROM_HOME, r"'~/\1'", re.sub(_PARENT, r"\1/..", command))
    if "cd" in command:
        command = re.sub(_BARE_CD, r"\1 ~", re.sub(_CD_OPTIONS, "cd", command))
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
