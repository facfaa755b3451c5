"""What this checkout's git knows of some lines, a commit, or a file's former names.

Of a commit's message only the subject is read.
"""

import math
import os
import re
import shlex
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Literal, NamedTuple

from memspace.node.system.git import ask_git, repository_at
from memspace.origin.commits import MOST_COMMITS, MOST_LINES, line_mark
from memspace.origin.errors import BadInput
from memspace.origin.recall import KnownCommit
from memspace.privacy.redactor import Redactor

_AROUND = 8
_HASH_LENGTH = 16
_LARGEST_FILE = 2**24
_MOST_RENAMES = 10
_LAST_SECOND = 2**33
_BLAMED = r"(?ms)^([0-9a-f]{40,64}) \d+ (\d+)[ \d]*\n(.*?)^\t([^\n]*)"
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "-M")


class Line(NamedTuple):
    text: str
    """With its sign. Empty if it holds a secret."""
    path: str
    commit: int | None
    """Its place among the commits; None if it has none yet."""
    number: int = 0
    is_asked: bool = True
    is_common: bool = False
    """Its file has another like it."""


class Sought(NamedTuple):
    kind: Literal["lines", "commit"]
    name: str
    root: str
    folder: str
    """Where its text is from, which decides who may be asked."""
    commits: list[KnownCommit]
    paths: list[str]
    lines: list[Line]
    """Those that are asked about come first."""
    is_ignored: bool = False
    """By git, as files of settings and secrets are."""

    def diff(self) -> str:
        return "\n".join(
            [line.text[:200] for line in self.lines if line.is_asked and line.text][:20]
        )


def seek_lines(
    root: str, path: str, typed: str, first: int, last: int, redactor: Redactor
) -> Sought:
    """With the lines around them, which tell a common line from its like."""
    file = os.path.join(root, path)
    texts = _lines_of(file, typed)
    if not 1 <= first <= last or first > len(texts):
        raise BadInput(f"{typed} has lines 1 to {len(texts)}. Name one, or a range such as 1-5.")
    name = f"{path}:{first}" if first == last else f"{path}:{first}-{min(last, len(texts))}"
    last = min(last, first + MOST_LINES - 2 * _AROUND - 1)
    start, end = max(1, first - _AROUND), min(len(texts), last + _AROUND)
    options = "--line-porcelain", "--no-textconv", "-w", f"-L{start},{end}"
    blamed: dict[int, tuple[KnownCommit | None, str]] = {}
    for hash_, number, headers, _ in re.findall(_BLAMED, _git(root, "blame", *options, "--", path)):
        facts = dict(line.partition(" ")[::2] for line in headers.split("\n"))
        times = facts["author-time"], facts["committer-time"]
        commit = _known(hash_, *times, facts["summary"], redactor) if hash_.strip("0") else None
        blamed[int(number)] = commit, _unquoted(facts["filename"])
    sources = {n: blamed.get(n, (None, path)) for n in range(start, end + 1)}
    asked = Counter(sources[n][0] for n in sources if first <= n <= last)
    commits = [commit for commit, _ in asked.most_common() if commit][:MOST_COMMITS]
    wanted = {commit: place for place, commit in enumerate(commits)} | (
        {None: None} if None in asked else {}
    )
    safe = _without_secrets([f"+{text}" for text in texts], redactor)
    counts = Counter(text.strip() for text in texts)
    lines = [
        Line(
            safe[n - 1],
            then,
            wanted[commit],
            n,
            first <= n <= last,
            counts[texts[n - 1].strip()] > 1,
        )
        for n, (commit, then) in sources.items()
        if commit in wanted
    ]
    lines.sort(key=lambda line: not line.is_asked)
    names = [path, *(line.path for line in lines)]
    names += former_names(root, path) if None in asked else []
    ignored = _git(root, "ls-files", "--others", "--ignored", "--exclude-standard", "--", path)
    return Sought("lines", name, root, os.path.dirname(file), commits, names, lines, bool(ignored))


def seek_commit(root: str, revision: str, redactor: Redactor) -> Sought | None:
    """None if it is no commit. One that this clone lacks is still known by its hash."""
    asked = "rev-parse", "--verify", "--quiet", "--end-of-options"
    named = "" if revision.startswith(("-", "^")) else _git(root, *asked, revision)
    if not (hash_ := named and _git(root, *asked, f"{named}^{{commit}}")):
        if re.fullmatch(r"(?:HEAD|@)(?:[~^]\d*)*", revision):
            cause = "This repository has no" if repository_at(root) else "No repository here has a"
            raise BadInput(f"{cause} commit {revision}. Name one that `git log` lists, or a file.")
        if not re.fullmatch(r"(?=.*\d)[0-9a-f]{7,64}", revision):
            return None
        return Sought(
            "commit", revision, root, root, [KnownCommit(hash=revision[:_HASH_LENGTH])], [], []
        )
    facts = _git(root, "log", "-1", "--no-show-signature", "--format=%at%n%ct%n%P%n%s", hash_, "--")
    authored, committed, parents, subject = [*facts.split("\n"), "", "", ""][:4]
    commit = _known(hash_, authored, committed, subject, redactor)
    shallow = not parents and _git(root, "rev-parse", "--is-shallow-repository") == "true"
    sides = [*parents.split()[:1], hash_]
    patch = (
        ""
        if shallow
        else _git(root, "diff-tree", "-r", "-p", "-U99999", "--root", *_PLAIN_DIFF, *sides, "--")
    )
    names, lines = _changed(patch, redactor)
    return Sought("commit", hash_[:10], root, root, [commit], names, lines)


def former_names(root: str, path: str) -> dict[str, float]:
    """Each with the time at which the file gave it up."""
    if os.path.isdir(os.path.join(root, path)):
        return {}
    renames = *_PLAIN_DIFF, "-z", "--name-status", "--diff-filter=R"
    staged = re.findall(
        r"R\d+\0([^\0]+)\0([^\0]+)", _git(root, "diff-index", "--cached", *renames, "HEAD", "--")
    )
    names = {old: math.inf for old, new in staged if new == path}
    followed = "--follow", "--no-show-signature", "--format=%ct", "--", next(iter(names), path)
    for time, old in re.findall(r"(\d+)\0\nR\d+\0([^\0]+)", _git(root, "log", *renames, *followed)):
        if old != path and len(names) < _MOST_RENAMES:
            names.setdefault(old, int(time) + 1)
    return names


def _changed(patch: str, redactor: Redactor) -> tuple[list[str], list[Line]]:
    """The lines with words, but not those only moved, which someone else may have written."""
    names: list[str] = []
    files: list[list[Line]] = []
    for section in re.split(r"(?m)^diff --git ", patch)[1:]:
        head, _, hunks = section.partition("\n@@")
        own = [
            _unquoted(name)[2:]
            for name in re.findall(r'(?m)^(?:---|\+\+\+) ("?[ab]/.*?)\t?$', head)
        ]
        every, secret = hunks.split("\n"), set[str]()
        for sign in "-+":  # the whole file before and after: a secret's name may be unchanged
            side = [text for text in every if text[:1] in (" ", sign)]
            safe = _without_secrets(side, redactor)
            secret.update(text for text, kept in zip(side, safe, strict=True) if not kept)
        texts = [text for text in every if re.match(r"[+-]\W*\w", text) and text not in secret]
        stays = {text[1:].strip() for text in every if text[:1] == " "}
        if own:
            names += own
            files.append(
                [
                    Line(text, own[-1], 0, is_common=text[1:].strip() in stays)
                    for text in texts[: 10 * MOST_LINES]
                ]
            )
    marks = {line_mark(line.text) for lines in files for line in lines}
    opposite = {"+": "-", "-": "+"}
    kept: list[Line] = []
    for done, lines in enumerate(sorted(files, key=len)):  # a generated file leaves others room
        new = [
            each for each in lines if line_mark(opposite[each.text[0]] + each.text[1:]) not in marks
        ]
        kept += new[: (MOST_LINES - len(kept)) // (len(files) - done)]
    return names, kept


def _without_secrets(lines: Sequence[str], redactor: Redactor) -> list[str]:
    """They are read together, since a secret may span lines, or be named on the one before."""
    ends, secret = [*accumulate(map(len, lines))], set[int]()
    for span in redactor.find("\n".join(line[1:] for line in lines)):
        secret.update(range(bisect_right(ends, span.start), bisect_left(ends, span.end) + 1))
    return ["" if n in secret else line for n, line in enumerate(lines)]


def _known(
    hash_: str, authored: str, committed: str, subject: str, redactor: Redactor
) -> KnownCommit:
    def time(seconds: str) -> datetime | None:
        is_sane = seconds.isdecimal() and int(seconds) < _LAST_SECOND
        return datetime.fromtimestamp(int(seconds), UTC) if is_sane else None

    return KnownCommit(
        hash=hash_[:_HASH_LENGTH],
        subject=redactor.redact(subject)[:500],
        authored=time(authored),
        committed=time(committed),
    )


def _lines_of(file: str, path: str) -> list[str]:
    advice = f"`memspace why {shlex.quote(path)}` lists the turns that changed it."
    if not os.path.isfile(file) or os.path.getsize(file) > _LARGEST_FILE:
        raise BadInput(f"{path} is not a file whose lines can be read here. {advice}")
    try:
        with open(file, encoding="utf-8-sig", errors="replace", newline="\n") as opened:
            texts = [line.rstrip("\r\n") for line in opened]
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. {advice}") from None
    if not texts:
        raise BadInput(f"{path} is empty. {advice}")
    return texts


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a C string."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def _git(root: str, *arguments: str) -> str:
    if not repository_at(root):
        return ""
    return ask_git("-C", root, "-c", "core.fsmonitor=false", *arguments) or ""
