"""The private folder where commands wait for a sync. Nothing here takes a lock.

| Name | Is |
|---|---|
| `*.spool` | Entries, from one writer. If it is gone after an append, the writer appends again. |
| `*.taken` | The same, renamed by a sync, which deletes it once its entries are archived. |
| `LINE.held` | One entry, to which the recording shell is about to add the output. |
| `LINE.told` | Empty: `run` or `pipe` records all of this line. With a NUL: it is excluded. |
| `LINE.asked` | Empty: `fix` ran on this line, so what came before `|| memspace fix` failed. |
| `LINE.shown` | The output so far of a running line, for the moment in which `fix` reads it. |
| `*.scratch` | Empty, but for the moment in which bash reads a history entry through it. |

An entry is `name=value` fields between `begin` and `end`, each ended by NUL. A shell can write that
with one builtin and no quoting, since NUL is the one byte that no command or path contains.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memspace.node.system import paths
from memspace.node.system.git import repository_at
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

BEGIN = b"\0begin\0"
LINE = re.compile(r"([a-z]+-(\d+)-\w+)-\d{1,20}", re.ASCII)
"""Names a command: its shell (kind, process id, something random), then its number there."""

_WORKTREE = re.compile(
    rb"(.*)\ngitdir: (.*?)(?:/\.git|/\.bare)?/worktrees/[^/]+(?:/modules/.*)?", re.DOTALL
)
_LAST_SECOND = 2**37
_HELD_SECONDS = 30
"""After this long, whoever was to finish a file has died."""
_TOLD_SECONDS = 7 * 24 * 3600


class Entry(NamedTuple):
    line: str
    command: bytes
    cwd: bytes
    start: float
    seconds: float
    exit_code: int | None = None
    output: str = ""
    repository: bytes = b""
    """The main checkout, noted while the disk could tell."""
    state: str = ""
    """`begun` if it has not ended, and may never; `hidden` if no source is to record it."""
    history: bytes = b""
    """From bash: its entries, as a history file with times holds them."""
    size: int = 0
    """In place of a command that must stay off the disk, its length."""

    @property
    def shell(self) -> str:
        return self.line.rpartition("-")[0]

    @property
    def number(self) -> int:
        return int(self.line.rpartition("-")[2])

    def encode(self) -> bytes:
        fields: dict[str, str | bytes] = {
            "line": self.line,
            "start": f"{self.start:.6f}",
            "milliseconds": f"{self.seconds * 1000:.0f}",
            "exit": "" if self.exit_code is None else str(self.exit_code),
            "cwd": self.cwd,
            "repository": self.repository,
            "command": self.command,
            "output": self.output.replace("\0", "").encode(errors="replace"),
        }
        body = (b"%s=%s\0" % (name.encode(), os.fsencode(value)) for name, value in fields.items())
        return b"".join([BEGIN, *body, b"end\0"])


def read_entries(path: str | os.PathLike[str]) -> Iterator[Entry | None]:
    """None stands for an entry that is torn or damaged, which costs no other."""
    with open(path, "rb") as file:
        before, *pieces = file.read().split(BEGIN)
        written = os.fstat(file.fileno()).st_mtime
    if before.strip(b"\0"):
        yield None
    for piece in pieces:
        body, whole, _ = piece.partition(b"\0end\0")
        fields = defaultdict(bytes, (field.partition(b"=")[::2] for field in body.split(b"\0")))
        try:
            yield _entry(fields, written) if whole else None
        except ValueError:
            yield None


def _entry(fields: dict[bytes, bytes], written: float) -> Entry:
    line, state, command = fields[b"line"].decode(), fields[b"state"].decode(), fields[b"command"]
    seconds = _number(fields[b"milliseconds"] or b"0") / 1000
    start = _number(fields[b"start"]) if fields[b"start"] else written - seconds
    if fields[b"finish"] and not state:
        seconds = max(_number(fields[b"finish"]) - start, 0)  # the clock may have been set back
    is_timely = 0 < start <= start + seconds < _LAST_SECOND
    if not (is_timely and LINE.fullmatch(line) and (command or state == "hidden")):
        raise ValueError("implausible")
    return Entry(
        *(line, command, fields[b"cwd"], start, seconds),
        exit_code=int(fields[b"exit"][:10]) if fields[b"exit"] else None,
        output=fields[b"output"].decode(errors="replace"),
        repository=fields[b"repository"] or _main_checkout(fields[b"worktree"]),
        state=state,
        history=fields[b"history"],
        size=int(fields[b"size"][:10] or 0),
    )


def _number(field: bytes) -> float:
    return float(field.replace(b",", b"."))  # shells write the locale's decimal mark


def _main_checkout(worktree: bytes) -> bytes:
    """From a folder and, on the next line, what its `.git` file says."""
    found = _WORKTREE.fullmatch(worktree.rstrip())
    return os.path.normpath(os.path.join(found[1], found[2])) if found else b""


def site_of(directory: str) -> tuple[str, str]:
    """The checkout that a directory lies in and its main one, or two empty paths."""
    home = os.path.expanduser("~")
    homes = {paths.normalise(home), os.path.realpath(home)}
    for start in (directory, os.path.realpath(directory)) if os.path.isabs(directory) else ():
        for folder in paths.ancestors(start):
            if folder in homes:
                break
            if repository := repository_at(folder):
                return folder, repository.root
    return "", ""


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, entry: Entry) -> None:
        draft = self.folder / f"{entry.line}.{os.getpid()}.held"
        with open(draft, "wb", opener=_private) as file:
            file.write(entry.encode())
        draft.replace(draft.with_suffix(".spool"))

    def holds_added(self) -> bool:
        """Whether what `add` was given is still to be archived. Hooks' files do not count."""
        return any(self.folder.glob("*.*.spool*"))

    def tell(self, line: str, is_excluded: bool) -> None:
        with open(self.folder / f"{line}.told", "ab", opener=_private) as file:
            file.write(b"\0" * is_excluded)

    def note_fix(self, line: str) -> None:
        with suppress(OSError):
            (self.folder / f"{line}.asked").touch(0o600)

    def ran_fix(self, line: str) -> bool:
        return (self.folder / f"{line}.asked").exists()

    def add_output(self, line: str, output: str) -> None:
        """Complete what a hook holds for this line. If it holds nothing, the output is dropped."""
        held = self.folder / f"{line}.held"
        if LINE.fullmatch(line):
            with suppress(OSError):
                for entry in filter(None, read_entries(held)):
                    self.add(entry._replace(output=output))
                held.unlink()

    def show(self, line: str, output: str) -> None:
        draft = self.folder / f"{line}.showing"
        with suppress(OSError):
            with open(draft, "wb", opener=_private) as file:
                file.write(output.encode(errors="replace"))
            draft.replace(draft.with_suffix(".shown"))

    def take_shown(self, line: str) -> str | None:
        path = self.folder / f"{line}.shown"
        with suppress(OSError):
            output = path.read_bytes().decode(errors="replace")
            path.unlink()
            return output
        return None

    def waiting(self) -> list[str]:
        """The files that a sync should take."""
        ages = {".spool": 0, ".taken": 0, ".held": _HELD_SECONDS}
        ages |= dict.fromkeys((".told", ".asked"), _TOLD_SECONDS)
        with os.scandir(self.folder) as listing:
            return sorted(
                file.path
                for file in listing
                if (age := ages.get(os.path.splitext(file.name)[1])) is not None
                and file.is_file(follow_symlinks=False)
                and (not age or _age_of(file) > age)
            )

    def take(self) -> list[str]:
        """Put the waiting files out of their writers' reach. Needs the archive's lock."""
        for scratch in self.folder.glob("*.scratch"):
            scratch.unlink(missing_ok=True)
        with os.scandir(self.folder) as listing:
            for file in listing:
                if file.name.endswith((".shown", ".showing")) and _age_of(file) > _HELD_SECONDS:
                    Path(file.path).unlink(missing_ok=True)
        taken = []
        for path in self.waiting():
            name = path if path.endswith(".taken") else f"{path}.{os.urandom(6).hex()}.taken"
            with suppress(FileNotFoundError):
                os.rename(path, name)
                taken.append(name)
        return taken


def spool_of(home: Home) -> Spool | None:
    """None if the owner has excluded the source: no sync would ever empty its spool."""
    if is_excluded(home):
        return None
    spool = Spool(home.path / "spool")
    with suppress(OSError, MemspaceError):  # whoever writes to it deals with that
        home.create()
        spool.folder.mkdir(0o700, exist_ok=True)
    return spool


def is_excluded(home: Home, command: str = "") -> bool:
    """Whether this command is, or all of them."""
    if not os.path.exists(home.config):
        return False
    from memspace.node.system.config import ConfigError, read_config
    from memspace.origin.query import compile_regex

    try:
        exclude = read_config(home.config).exclude
    except ConfigError:
        return False
    patterns = map(compile_regex, exclude.commands if command else ())
    return "terminal" in exclude.sources or any(pattern.search(command) for pattern in patterns)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _age_of(file: os.DirEntry[str]) -> float:
    try:
        return abs(time.time() - file.stat().st_mtime)
    except FileNotFoundError:
        return 0
