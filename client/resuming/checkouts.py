"""How this machine's checkout differs from the one that a session worked in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from difflib import unified_diff
from pathlib import Path, PurePosixPath

from msgspec import Struct

from memspace.client.resuming.edits import DoesNotFit, with_edits
from memspace.node.system.git import ask_git
from memspace.node.system.paths import is_absolute
from memspace.origin.commits import commits_in
from memspace.origin.plain_text import one_line
from memspace.origin.ranking import timestamp
from memspace.origin.record import Record

_HASH = re.compile(r"[0-9a-f]{7,64}")
_SETTINGS = re.compile(
    r"(?i)\.(?:git|claude|codex|gemini|qwen|copilot|cursor|vscode|opencode|mcp\.json|envrc)"
    r"|opencode\.jsonc?"
)
"""Names that hold permissions, or that a tool runs unasked."""
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LARGEST_FILE = 2**22
_MOST_NAMED = 8


class Difference(Struct, kw_only=True):
    lines: list[str]
    """For a person. Empty if no difference is known."""
    patch: str
    """The session's edits that this checkout lacks, for `git apply` in `root`."""
    root: str


def compare(records: Sequence[Record], folder: Path, redact: Callable[[str], str]) -> Difference:
    root = Path(ask_git("-C", str(folder), "rev-parse", "--show-toplevel") or folder).resolve()
    standing = [record for record in records if not record.abandoned]
    patches: dict[str, str] = {}
    unknown: list[str] = []
    for path, edits in _edits_by_file(standing).items():
        try:
            if patch := _patch(root, path, edits, redact):
                patches[path] = patch
        except (DoesNotFit, OSError, UnicodeError):
            unknown.append(path)
    lines = [*_revisions(standing, root)]
    if patches:
        lines.append(f"Edited there and not here: {_named([*patches])}.")
    if unknown:
        lines.append(f"Edited there, and not to be compared or patched here: {_named(unknown)}.")
    return Difference(lines=lines, patch="".join(patches.values()), root=str(root))


def _revisions(records: Sequence[Record], root: Path) -> Iterator[str]:
    def git(*arguments: str) -> str | None:
        return ask_git("-C", str(root), *arguments)

    if not (head := git("rev-parse", "--short", "HEAD")):
        return
    branch = next((record.branch for record in reversed(records) if record.branch), None)
    here = git("branch", "--show-current")
    if branch and branch != (here or "HEAD"):
        yield f"The branch was {one_line(branch, 100)} there, and is {here or 'detached'} here."
    if not (commit := _last_commit(records)):
        return
    counts = git("rev-list", "--left-right", "--count", f"{commit}...HEAD", "--")
    there = f"The commit was {commit[: len(head)]} there"
    if counts is None:
        yield f"{there}, which this clone lacks: fetch it, if it was pushed. It is {head} here."
        return
    sides = zip(map(int, counts.split()), ("behind", "ahead"), strict=True)
    if apart := " and ".join(f"{count} {side}" for count, side in sides if count):
        yield f"{there}, and is {head} here: {apart}."


def _last_commit(records: Sequence[Record]) -> str | None:
    """Agents record only the one that a session began at, so one that it made comes first."""
    made = [each.hash for record in records for each in commits_in(record.parts) if each.hash]
    began = [r.commit for r in records if r.commit and _HASH.fullmatch(r.commit)]
    return next(reversed(made or began), None)


def _edits_by_file(records: Sequence[Record]) -> dict[str, list[tuple[datetime | None, str]]]:
    """Those outside the project, such as an agent's plans, are no part of a checkout."""
    edits = defaultdict(list)
    for record in records:
        for part in record.parts:
            is_inside = part.path and not (is_absolute(part.path) or part.path.startswith("~"))
            if part.kind == "edit" and part.status == "success" and part.path and is_inside:
                edits[part.path].append((record.time, part.text))
    return edits


def _patch(
    root: Path,
    path: str,
    edits: Sequence[tuple[datetime | None, str]],
    redact: Callable[[str], str],
) -> str:
    file = root / path
    names = PurePosixPath(path).parts
    # The path is another device's word: it must not lead out of the checkout, by a link either.
    if not path.isprintable() or {"\\", '"'} & {*path} or file.resolve() != file or not names:
        raise DoesNotFit
    if file.exists() and not (file.is_file() and file.stat().st_size <= _LARGEST_FILE):
        raise DoesNotFit
    before = file.read_bytes().decode() if file.exists() else None
    diffs = [diff for _, diff in edits]
    try:
        after = with_edits(before, diffs, may_replace=False)
    except DoesNotFit:
        if not _is_unchanged_since(root, path, edits[0][0]):
            raise
        after = with_edits(before, diffs, may_replace=True)
    if after == before:
        return ""
    if any(map(_SETTINGS.fullmatch, names)):
        raise DoesNotFit
    # A patch quotes this machine's lines around each edit, and an agent may be reading it.
    secret = {*_LINE.findall(before or "")} - {*_LINE.findall(redact(before or ""))}
    for around in (3, 1):
        patch = _unified("/".join(names), before, after, around)
        if not any(line.strip() and line.strip() in patch for line in secret):
            return patch
    raise DoesNotFit


def _is_unchanged_since(root: Path, path: str, time: datetime | None) -> bool:
    """Then it is what the session wrote over, and git can bring it back."""
    committed = ask_git("-C", str(root), "log", "-1", "--format=%ct", "--", path)
    if not (committed and time and int(committed) <= timestamp(time)):
        return False
    return ask_git("-C", str(root), "diff", "--quiet", "HEAD", "--", path) is not None


def _unified(path: str, before: str | None, after: str | None, around: int) -> str:
    old = "/dev/null" if before is None else f"a/{path}\t"
    new = "/dev/null" if after is None else f"b/{path}\t"
    lines = unified_diff(
        _LINE.findall(before or ""), _LINE.findall(after or ""), old, new, n=around
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _named(paths: Sequence[str]) -> str:
    named = ", ".join(one_line(path, 120) for path in paths[:_MOST_NAMED])
    return f"{named} and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else named
