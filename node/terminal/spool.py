"""The private folder where commands wait for a sync. Nothing here takes a lock.

| Name | Is |
|---|---|
| `*.spool` | Entries, from one writer. If it is gone after an append, the writer appends again. |
| `*.taken` | The same, renamed by a sync, which deletes it once its entries are archived. |
| `LINE.held` | One entry, to which the recording shell is about to add the output. |
| `LINE.told` | Empty: `run` or `pipe` records this line, so the hook need not. |

An entry is `name=value` fields between `begin` and `end`, each ended by NUL. A shell can write that
with one builtin and no quoting, since NUL is the one byte that no command or path contains.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

BEGIN = b"\0begin\0"
LINE = re.compile(r"([a-z]+-(\d+)-\w+)-\d{1,20}", re.ASCII)
"""Names a command: its shell (kind, process id, something random), then its number there."""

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
        fields = dict(field.partition(b"=")[::2] for field in body.split(b"\0"))
        try:
            yield _entry(fields, written) if whole else None
        except (KeyError, ValueError):
            yield None


def _entry(fields: dict[bytes, bytes], written: float) -> Entry:
    if b"finish" in fields:
        start = _number(fields[b"start"])
        seconds = max(_number(fields[b"finish"]) - start, 0)  # the clock may have been set back
    else:
        seconds = _number(fields[b"milliseconds"]) / 1000
        start = _number(fields[b"start"]) if b"start" in fields else written - seconds
    line = fields[b"line"].decode()
    exit_code = int(fields[b"exit"][:10]) if fields.get(b"exit") else None
    if not (0 < start <= start + seconds < _LAST_SECOND and LINE.fullmatch(line)):
        raise ValueError("implausible")
    output = fields.get(b"output", b"").decode(errors="replace")
    return Entry(line, fields[b"command"], fields[b"cwd"], start, seconds, exit_code, output)


def _number(field: bytes) -> float:
    return float(field.replace(b",", b"."))  # shells write the locale's decimal mark


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, entry: Entry) -> None:
        draft = self.folder / f"{entry.line}.{os.getpid()}.held"
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(entry.encode())
        draft.replace(draft.with_suffix(".spool"))

    def tell(self, line: str) -> None:
        (self.folder / f"{line}.told").touch(0o600)

    def add_output(self, line: str, output: str) -> None:
        """Complete what a hook holds for this line. If it holds nothing, the output is dropped."""
        held = self.folder / f"{line}.held"
        if LINE.fullmatch(line):
            with suppress(OSError):
                for entry in filter(None, read_entries(held)):
                    self.add(entry._replace(output=output))
                held.unlink()

    def waiting(self) -> list[str]:
        """The files that a sync should take."""
        ages = {".spool": 0, ".taken": 0, ".held": _HELD_SECONDS, ".told": _TOLD_SECONDS}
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
        taken = []
        for path in self.waiting():
            name = path if path.endswith(".taken") else f"{path}.{os.urandom(6).hex()}.taken"
            with suppress(FileNotFoundError):
                os.rename(path, name)
                taken.append(name)
        return taken


def spool_of(home: Home) -> Spool | None:
    """None if the owner has excluded the source: no sync would ever empty its spool."""
    if _excluded(home):
        return None
    spool = Spool(home.path / "spool")
    with suppress(OSError, MemspaceError):  # whoever writes to it deals with that
        home.create()
        spool.folder.mkdir(0o700, exist_ok=True)
    return spool


def _excluded(home: Home) -> bool:
    if not os.path.exists(home.config):
        return False
    from memspace.node.system.config import ConfigError, read_config

    try:
        return "terminal" in read_config(home.config).exclude.sources
    except ConfigError:
        return False


def _age_of(file: os.DirEntry[str]) -> float:
    try:
        return abs(time.time() - file.stat().st_mtime)
    except FileNotFoundError:
        return 0
