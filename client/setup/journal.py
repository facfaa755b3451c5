"""What set-up has changed, so that undoing it takes back that and nothing else."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from memspace.client.hosts import files
from memspace.client.hosts.parts import Kind
from memspace.node.system.home import Home, write_private
from memspace.origin.errors import MemspaceError

_FILE = "setup.json"


class Block(msgspec.Struct):
    """One that was added to a start-up file."""

    path: str
    new_file: bool
    gap: int
    """How many newlines were put before it."""


class Service(msgspec.Struct):
    listened: str | None = None
    """Where the node ran that the service replaced, if one did."""
    discovery: bool = False


class Journal(msgspec.Struct):
    shells: dict[str, list[Block]] = {}
    agents: dict[str, list[tuple[Kind, str]]] = {}
    """The parts that were added to each, with their files."""
    service: Service | None = None
    folders: list[str] = []
    """Those that were made."""

    def expect_folders(self, paths: Iterable[Path]) -> None:
        made = (str(folder) for path in paths for folder in files.missing_folders(path))
        self.folders = sorted({*self.folders, *made})


def read_journal(home: Home) -> Journal:
    path = home.path / _FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Journal)
    except (FileNotFoundError, NotADirectoryError):
        return Journal()
    except (OSError, msgspec.DecodeError):
        raise MemspaceError(
            f"{path} cannot be read. Check its permissions, or delete it: set-up then works "
            "again, but cannot undo what it did before."
        ) from None


def write_journal(home: Home, journal: Journal) -> None:
    """The file goes with its last entry."""
    if journal.shells or journal.agents or journal.service:
        write_private(home.create() / _FILE, msgspec.json.encode(journal))
    else:
        (home.path / _FILE).unlink(missing_ok=True)


@contextmanager
def recorded(home: Home, journal: Journal) -> Iterator[None]:
    """Around a change. It is written down first, so that one cut short can be undone too."""
    before = read_journal(home)
    write_journal(home, journal)
    try:
        yield
    except (MemspaceError, OSError):
        files.remove_empty([Path(folder) for folder in {*journal.folders} - {*before.folders}])
        write_journal(home, before)
        raise


def strike(home: Home, journal: Journal) -> None:
    """After undoing a change and deleting its entry. Our folders go once they are empty."""
    files.remove_empty([Path(folder) for folder in journal.folders])
    journal.folders = [folder for folder in journal.folders if Path(folder).exists()]
    write_journal(home, journal)
