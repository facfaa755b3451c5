"""What a checkout says about its repository. Git itself is too slow for what its files tell."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE)
_URL = re.compile(r"(?:\w[\w+.-]*://(?:.*@)?([^/:]+)(?::\d*)?/|(?:.*@)?([^/:\\]{2,}):)([^?#]+)")
_IN_GIT_DIR = re.compile(r"/\.(?:git|bare)(?:/|$)")
_GIT_SECONDS = 30


class Repository(NamedTuple):
    root: str
    """The main checkout, also when asked about a worktree."""
    git_dir: str
    urls: list[str]
    """Of its remotes, `origin` first."""

    @property
    def remote(self) -> str | None:
        return normalise_remote(self.urls[0]) if self.urls else None

    def worktrees(self) -> list[str]:
        """Deleted ones too, until git prunes them."""
        folder = os.path.join(self.git_dir, "worktrees")
        with suppress(OSError):
            entries = [os.path.join(folder, name) for name in os.listdir(folder)]
            links = [(entry, _text_of(os.path.join(entry, "gitdir")).strip()) for entry in entries]
            return [os.path.dirname(os.path.join(entry, link)) for entry, link in links if link]
        return []


def repository_at(folder: str) -> Repository | None:
    git_dir = os.path.join(folder, ".git")
    if not os.path.exists(git_dir):
        is_bare = all(os.path.exists(f"{folder}/{each}") for each in ("HEAD", "objects", "refs"))
        if not is_bare or _IN_GIT_DIR.search(folder):
            return None
        git_dir = folder
    root = os.path.realpath(folder)
    if link := _text_of(git_dir).removeprefix("gitdir:").strip():
        git_dir = os.path.realpath(os.path.join(folder, link))
        common = _text_of(os.path.join(git_dir, "commondir")).strip()
        if not common and os.path.basename(os.path.dirname(git_dir)) == "worktrees":
            common = "../.."  # git has pruned the worktree, but its folder is still here
        if common:
            git_dir = os.path.normpath(os.path.join(git_dir, common))
            hidden = os.path.basename(git_dir) in (".git", ".bare")
            root = os.path.dirname(git_dir) if hidden else git_dir
    remotes = _REMOTE.findall(_text_of(os.path.join(git_dir, "config")))
    remotes.sort(key=lambda remote: remote[0] != "origin")
    return Repository(root, git_dir, [url.strip() for _, url in remotes])


def first_commit(repository: Repository) -> str | None:
    """Along first parents, so that a library that was merged in does not count."""
    if not os.path.isdir(os.path.join(repository.git_dir, "objects")):
        return None
    asked = ["rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]
    return ask_git(f"--git-dir={repository.git_dir}", *asked) or None


def ask_git(*arguments: str) -> str | None:
    """What it prints, or None if it fails or is missing. It never reaches the network."""
    import subprocess

    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-c", "protocol.allow=never", "--literal-pathspecs", *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").rstrip("\n")


def normalise_remote(url: str | None) -> str | None:
    """`git@host:team/api.git` and `https://user:token@host/team/api` are both `host/team/api`."""
    match = _URL.match((url or "").strip().removeprefix("file://"))
    if match is None:
        return None
    return f"{match[1] or match[2]}/{match[3].strip('/').removesuffix('.git')}".lower()


def _text_of(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(2**20)
    except OSError:
        return ""
