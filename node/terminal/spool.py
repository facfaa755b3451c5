"""The private folder where commands wait for a sync. Nothing here takes a lock.

| Name | Is |
|---|---|
| `*.spool` | Entries, from one writer. If it is gone after an append, the writer appends again. |
| `*.taken` | The same, renamed by a sync, which deletes it once its entries are archived. |
| `LINE.held` | One entry, to which the recording shell is about to add the output. |
| `LINE.told` | Empty: `run` or `pipe` records this line, so the hook need not. |
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from memspace.node.system.home import Home
from memspace.node.terminal.entries import LINE, Entry, read_entries
from memspace.origin.errors import MemspaceError

_HELD_SECONDS = 30
"""After this long, whoever was to finish a file has died."""
_TOLD_SECONDS = 7 * 24 * 3600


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
