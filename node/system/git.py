"""What a checkout says about its repository, read from its files: git itself is too slow."""

import os
import re
from typing import NamedTuple

_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE)
_URL = re.compile(r"(?:\w[\w+.-]*://(?:.*@)?([^/:]+)(?::\d*)?/|(?:.*@)?([^/:\\]{2,}):)([^?#]+)")


class Repository(NamedTuple):
    root: str
    """The main checkout, also when asked about a worktree."""
    remote: str | None


def repository_at(folder: str) -> Repository | None:
    git_dir = os.path.join(folder, ".git")
    if not os.path.exists(git_dir):
        return None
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
    remotes = dict(_REMOTE.findall(_text_of(os.path.join(git_dir, "config"))))
    url = remotes.get("origin") or next(iter(remotes.values()), None)
    return Repository(root, normalise_remote(url))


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
