"""Finds the files under a root that may be indexed, and says why the others may not."""

import os
import posixpath
import re
import stat
from collections import Counter
from collections.abc import Iterator
from fnmatch import translate
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pathspec import GitIgnoreSpec

from memspace.node.archive.archive import Archive
from memspace.node.documents.freshness import LARGEST_FILE, read_file
from memspace.node.sources.plugins import all_sources
from memspace.node.sync.plan import source_roots
from memspace.node.system import paths
from memspace.node.system.text import decode


def real_path(path: str | os.PathLike[str]) -> str:
    return Path(os.path.realpath(path)).as_posix()


class Territory:
    """A workspace is known here by its top folder. All paths are real ones."""

    def __init__(self, archive: Archive, cwd: str) -> None:
        self._archive = archive
        self._home = real_path(os.path.expanduser("~"))
        self._known: dict[str, str] = dict(archive.db.rows("SELECT path, workspace FROM checkouts"))
        folders = self._upwards(real_path(cwd)) if cwd else []
        self.current = next(filter(_is_repository, folders), folders[0] if folders else None)
        """None in the home folder and above it, which are no project's."""

    def top_of(self, path: str) -> str:
        """Where no workspace holds the path, its folder becomes one."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        tops = (f for f in self._upwards(folder) if f == self.current or self._is_top(f))
        return next(tops, folder)

    def is_foreign(self, folder: str, top: str) -> bool:
        """Whether a folder below `top` starts another workspace or checkout."""
        if _is_repository(folder):
            return True
        return self._workspace(folder) not in (None, self._workspace(top))

    def is_current(self, path: str) -> bool:
        current = self.current
        if current is None or not paths.is_within(path, current):
            return False
        between = (f for f in paths.ancestors(path) if len(f) > len(current))
        return not any(self.is_foreign(folder, current) for folder in between)

    def adopt(self, top: str) -> str:
        """The workspace's id, made if need be. Needs the archive's lock."""
        if not _is_repository(top) and (known := self._workspace(top)):
            return known
        with self._archive.db.transaction():
            workspace = self._archive.placer().place(top).workspace
        self._known[paths.normalise(top)] = workspace
        return workspace

    def _workspace(self, folder: str) -> str | None:
        return self._known.get(paths.normalise(folder))

    def _is_top(self, folder: str) -> bool:
        return _is_repository(folder) or self._workspace(folder) is not None

    def _upwards(self, folder: str) -> list[str]:
        return [f for f in paths.ancestors(folder) if not paths.is_within(self._home, f)]


def _is_repository(folder: str) -> bool:
    return os.path.exists(f"{folder}/.git")


_FILES = """
.env* *.env .flaskenv .dev.vars
id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*_key
*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.keytab *.kdbx *.gpg *.ovpn
.netrc _netrc .authinfo .npmrc .pypirc .pgpass pgpass.conf .my.cnf .htpasswd .git-credentials
.dockercfg .s3cfg .boto .vault-token .vault_pass* kubeconfig *.kubeconfig rclone.conf
credentials .credentials* credentials.csv credentials.json credentials.toml credentials.y*ml
*_credentials.json auth.json oauth_creds.json client_secret*.json service[-_]account*.json
.secrets *.secret secrets.json secrets.toml secrets.y*ml
*.tfvars *.tfvars.json *.tfstate *.tfstate.backup
.*_history .histfile
"""
_FOLDERS = {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".secrets"}
_FILE = re.compile("|".join(map(translate, _FILES.split())), re.IGNORECASE)


def holds_credentials(name: str, is_folder: bool) -> bool:
    return name.lower() in _FOLDERS if is_folder else _FILE.match(name) is not None


class _Rule(NamedTuple):
    folder: str
    """With its closing slash."""
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool


class Ignores:
    """Making one raises OSError if a file of rules is there but cannot be read."""

    def __init__(self, rules: tuple[_Rule, ...] = ()) -> None:
        self._rules = rules

    def within(self, folder: str) -> Self:
        """These rules and the folder's own. A repository starts afresh."""
        rules = self._rules
        if os.path.exists(f"{folder}/.git"):
            rules = tuple(_read(f"{_git_folder(folder)}/info/exclude", folder))
        return type(self)((*rules, *_read(f"{folder}/.gitignore", folder)))

    def cover(self, path: str, is_folder: bool) -> bool:
        for rule in reversed(self._rules):
            match = rule.regex.search(path[len(rule.folder) :])
            # pathspec also matches whatever is below a match, which would let `!docs` overrule
            # `*.log` inside docs. The folders above have been judged already.
            if match and not match.groupdict().get("ps_d") and (is_folder or not rule.folders_only):
                return rule.ignores
        return False


def _read(path: str, folder: str) -> Iterator[_Rule]:
    for line in _text_of(path).split("\n"):
        folders_only = line.rstrip().endswith("/")
        try:
            spec = GitIgnoreSpec.from_lines([line.rstrip()[:-1] if folders_only else line])
        except (ValueError, re.error):  # git passes over a malformed pattern too
            continue
        for pattern in spec.patterns:
            if regex := getattr(pattern, "regex", None):
                yield _Rule(f"{folder.rstrip('/')}/", regex, bool(pattern.include), folders_only)


def _git_folder(checkout: str) -> str:
    """A submodule's lies elsewhere, and worktrees share one."""
    link = _text_of(f"{checkout}/.git").removeprefix("gitdir:").strip()
    own = os.path.join(checkout, link or ".git")
    return os.path.join(own, _text_of(f"{own}/commondir").strip())


def _text_of(path: str) -> str:
    return decode(read_file(os.path.realpath(path))) if os.path.isfile(path) else ""


Reason = Literal[
    "credentials",
    "history",
    "ignored",
    "excluded",
    "dependencies",
    "other_workspace",
    "link",
    "binary",
    "too_large",
    "unreadable",
    "forgotten",
]

_VERSION_CONTROL = {".git", ".hg", ".svn", ".bzr", ".jj", "_darcs"}
_DEPENDENCIES = {"node_modules", "__pycache__", ".tox", ".mypy_cache", ".terraform"}
_CACHE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


def holds_dependencies(folder: str) -> bool:
    marked = any(os.path.exists(f"{folder}/{marker}") for marker in _CACHE_MARKERS)
    return marked or posixpath.basename(folder) in _DEPENDENCIES


def _places_of_history(archive: Archive) -> set[str]:
    """As documents, transcripts would get around what is private, excluded or forgotten."""
    usual = [root for entry in all_sources() for root in entry.roots(archive.folder)]
    return set(map(real_path, [*usual, *source_roots(archive)]))


class Survey:
    def __init__(self, archive: Archive, territory: Territory, root: str, top: str) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.skipped: Counter[Reason] = Counter()
        """A folder counts once."""
        self.unreadable: set[str] = set()
        self.passed_over: set[str] = set()
        """Folders that may be indexed as roots of their own."""
        self._territory = territory
        self._top = top
        self._exclusions = archive.exclusions()
        self._own_state = real_path(archive.folder)
        self._histories = _places_of_history(archive)
        if os.path.exists(f"{top}/.git"):  # some tools keep their worktrees among their own files
            self._histories.difference_update(paths.ancestors(top)[1:])
        self._waiting: list[tuple[str, Ignores]] = []
        self._start(root)
        while self._waiting:
            self._list(*self._waiting.pop())

    def _start(self, root: str) -> None:
        """What bars a folder above the root bars the root too."""
        ignores, reason = Ignores(), None
        try:
            status = os.lstat(root)
            for path in reversed(paths.ancestors(root)):
                is_folder = path != root or stat.S_ISDIR(status.st_mode)
                if path != self._top and paths.is_within(path, self._top):
                    ignores = ignores.within(posixpath.dirname(path))
                hidden = posixpath.basename(path) in _VERSION_CONTROL
                reason = reason or ("ignored" if hidden else self._bar(path, is_folder, ignores))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError:
            reason = "unreadable"
        if reason:
            self._skip(root, reason)
        else:
            self._take(root, status, ignores)

    def _list(self, folder: str, ignores: Ignores) -> None:
        try:
            ignores = ignores.within(folder)
            names = sorted(set(os.listdir(folder)) - _VERSION_CONTROL)
        except OSError:
            self._skip(folder, "unreadable")
            return
        for name in names:
            self._visit(posixpath.join(folder, name), ignores)

    def _visit(self, path: str, ignores: Ignores) -> None:
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return
        except OSError:
            self._skip(path, "unreadable")
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if reason := self._bar(path, is_folder, ignores):
            self._skip(path, reason)
        elif is_folder and (reason := self._apart(path)):
            self._skip(path, reason)
            self.passed_over.add(path)
        else:
            self._take(path, status, ignores)

    def _bar(self, path: str, is_folder: bool, ignores: Ignores) -> Reason | None:
        if holds_credentials(posixpath.basename(path), is_folder) or path == self._own_state:
            return "credentials"
        if path in self._histories:
            return "history"
        if self._exclusions.covers(path):
            return "excluded"
        return "ignored" if ignores.cover(path, is_folder) else None

    def _apart(self, folder: str) -> Reason | None:
        if self._territory.is_foreign(folder, self._top):
            return "other_workspace"
        return "dependencies" if holds_dependencies(folder) else None

    def _take(self, path: str, status: os.stat_result, ignores: Ignores) -> None:
        if stat.S_ISDIR(status.st_mode):
            self._waiting.append((path, ignores))
        elif not stat.S_ISREG(status.st_mode):
            self._skip(path, "link" if stat.S_ISLNK(status.st_mode) else "binary")
        elif status.st_size > LARGEST_FILE:
            self._skip(path, "too_large")
        else:
            self.files[path] = status

    def _skip(self, path: str, reason: Reason) -> None:
        self.skipped[reason] += 1
        if reason == "unreadable":
            self.unreadable.add(path)
