"""Finds the files under a root that may be indexed, and says why the others may not."""

import os
import posixpath
import re
import stat
import subprocess
from collections import Counter
from collections.abc import Iterator
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from memspace.node.archive.archive import Archive
from memspace.node.documents.freshness import LARGEST_FILE, read_file
from memspace.node.sources.catalog import all_sources
from memspace.node.sync.plan import source_roots
from memspace.node.system import paths
from memspace.node.system.git import repository_at
from memspace.node.system.text import decode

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
_VERSION_CONTROL = {".git", ".hg", ".svn", ".bzr", ".jj", "_darcs"}
_DEPENDENCIES = {"node_modules", "__pycache__", ".tox", ".mypy_cache", ".terraform"}
_CACHE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


def real_path(path: str | os.PathLike[str]) -> str:
    return Path(os.path.realpath(path)).as_posix()


class Tops:
    """Which workspace a path belongs to, by its top folder. All paths are real ones."""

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
        upwards = self._upwards(folder)
        tops = (f for f in upwards if f == self.current or _is_repository(f) or self._known_as(f))
        return next(tops, folder)

    def is_foreign(self, folder: str, top: str) -> bool:
        """Whether a folder below `top` starts another workspace or checkout."""
        return _is_repository(folder) or self._known_as(folder) not in (None, self._known_as(top))

    def is_current(self, path: str) -> bool:
        current = self.current
        if current is None or not paths.is_within(path, current):
            return False
        between = (f for f in paths.ancestors(path) if len(f) > len(current))
        return not any(self.is_foreign(folder, current) for folder in between)

    def workspace_of(self, top: str) -> str:
        """The workspace's id, made if need be. Needs the archive's lock."""
        if not _is_repository(top) and (known := self._known_as(top)):
            return known
        with self._archive.db.transaction():
            workspace = self._archive.placer().place(top).workspace
        self._known[paths.normalise(top)] = workspace
        return workspace

    def _known_as(self, folder: str) -> str | None:
        return self._known.get(paths.normalise(folder))

    def _upwards(self, folder: str) -> list[str]:
        return [f for f in paths.ancestors(folder) if not paths.is_within(self._home, f)]


def _is_repository(folder: str) -> bool:
    return os.path.exists(f"{folder}/.git")


class _Rule(NamedTuple):
    folder: str
    """With its closing slash."""
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool


class Rules(NamedTuple):
    each: tuple[_Rule, ...] = ()
    flags: int = 0


def _rules_in(folder: str, above: Rules | None) -> Rules:
    """With the folder's own. The top, and a repository, start from git's other files of rules.

    Raises OSError if such a file is there but cannot be read.
    """
    files = [f"{folder}/.gitignore"]
    if (repository := repository_at(folder)) or above is None:
        settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        users = _git_setting(folder, "path", "core.excludesFile") or f"{settings}/git/ignore"
        own = [f"{repository.git_dir}/info/exclude"] if repository else []
        files = [os.path.join(folder, users), *own, *files]
        ignores_case = _git_setting(folder, "bool", "core.ignoreCase") == "true"
        above = Rules(flags=re.IGNORECASE if ignores_case else 0)
    read = (rule for file in files for rule in _read(file, folder, above.flags))
    return Rules((*above.each, *read), above.flags)


def _git_setting(folder: str, kind: str, name: str) -> str:
    """Git is asked, since its settings come from several files, with conditions."""
    variables = {key: value for key, value in os.environ.items() if key != "GIT_DIR"}
    asked = ["git", "-C", folder, "config", "--null", f"--{kind}", "--get", name]
    try:
        done = subprocess.run(asked, env=variables, input=b"", capture_output=True, timeout=30)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout[:-1])


def _is_ignored(path: str, is_folder: bool, rules: Rules) -> bool:
    for rule in reversed(rules.each):
        match = rule.regex.search(path[len(rule.folder) :])
        # pathspec also matches whatever is below a match, which would let `!docs` overrule
        # `*.log` inside docs. The folders above have been judged already.
        if match and not match.groupdict().get("ps_d") and (is_folder or not rule.folders_only):
            return rule.ignores
    return False


def _read(path: str, folder: str, flags: int) -> Iterator[_Rule]:
    text = decode(read_file(os.path.realpath(path))) if os.path.isfile(path) else ""
    for line in text.split("\n"):
        folders_only = line.rstrip().endswith("/")
        try:
            spec = GitIgnoreSpec.from_lines([line.rstrip()[:-1] if folders_only else line])
        except (ValueError, re.error):  # git passes over a malformed pattern too
            continue
        for pattern in spec.patterns:
            if regex := getattr(pattern, "regex", None):
                regex = re.compile(regex.pattern, flags)
                yield _Rule(f"{folder.rstrip('/')}/", regex, bool(pattern.include), folders_only)


def holds_dependencies(folder: str) -> bool:
    marked = any(os.path.exists(f"{folder}/{marker}") for marker in _CACHE_MARKERS)
    return marked or posixpath.basename(folder) in _DEPENDENCIES


class Walk:
    def __init__(self, archive: Archive, tops: Tops, root: str, top: str) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.skipped: Counter[str] = Counter()
        """By reason. A folder counts once."""
        self.unreadable: set[str] = set()
        self.passed_over: set[str] = set()
        """Folders that may be indexed as roots of their own."""
        self._tops = tops
        self._top = top
        self._exclusions = archive.exclusions()
        self._own_state = real_path(archive.folder)
        # As documents, transcripts would get around what is private, excluded or forgotten.
        usual = [place for entry in all_sources() for place in entry.roots(archive.folder)]
        self._histories = set(map(real_path, [*usual, *source_roots(archive)]))
        if _is_repository(top):  # some tools keep their worktrees among their own files
            self._histories.difference_update(paths.ancestors(top)[1:])
        self._waiting: list[tuple[str, Rules | None]] = []
        self._start(root)
        while self._waiting:
            self._list(*self._waiting.pop())

    def _start(self, root: str) -> None:
        """What bars a folder above the root bars the root too."""
        rules: Rules | None = None
        reason = None
        try:
            status = os.lstat(root)
            for path in reversed(paths.ancestors(root)):
                is_folder = path != root or stat.S_ISDIR(status.st_mode)
                if path != self._top and paths.is_within(path, self._top):
                    rules = _rules_in(posixpath.dirname(path), rules)
                hidden = posixpath.basename(path) in _VERSION_CONTROL
                reason = reason or ("ignored" if hidden else self._bar(path, is_folder, rules))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError:
            reason = "unreadable"
        if reason:
            self._skip(root, reason)
        else:
            self._take(root, status, rules)

    def _list(self, folder: str, rules: Rules | None) -> None:
        try:
            rules = _rules_in(folder, rules)
            names = sorted(set(os.listdir(folder)) - _VERSION_CONTROL)
        except OSError:
            self._skip(folder, "unreadable")
            return
        for name in names:
            self._visit(posixpath.join(folder, name), rules)

    def _visit(self, path: str, rules: Rules | None) -> None:
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return
        except OSError:
            self._skip(path, "unreadable")
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if reason := self._bar(path, is_folder, rules):
            self._skip(path, reason)
        elif is_folder and self._tops.is_foreign(path, self._top):
            self._skip(path, "other_workspace")
        elif is_folder and holds_dependencies(path):
            self._skip(path, "dependencies")
        else:
            self._take(path, status, rules)

    def _bar(self, path: str, is_folder: bool, rules: Rules | None) -> str | None:
        name = posixpath.basename(path)
        is_secret = name.lower() in _FOLDERS if is_folder else _FILE.match(name)
        if is_secret or path == self._own_state:
            return "credentials"
        if path in self._histories:
            return "history"
        if self._exclusions.covers(path):
            return "excluded"
        return "ignored" if _is_ignored(path, is_folder, rules or Rules()) else None

    def _take(self, path: str, status: os.stat_result, rules: Rules | None) -> None:
        if stat.S_ISDIR(status.st_mode):
            self._waiting.append((path, rules))
        elif not stat.S_ISREG(status.st_mode):
            self._skip(path, "link" if stat.S_ISLNK(status.st_mode) else "binary")
        elif status.st_size > LARGEST_FILE:
            self._skip(path, "too_large")
        else:
            self.files[path] = status

    def _skip(self, path: str, reason: str) -> None:
        self.skipped[reason] += 1
        if reason == "unreadable":
            self.unreadable.add(path)
        elif reason in ("other_workspace", "dependencies"):
            self.passed_over.add(path)
