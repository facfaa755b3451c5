"""Mends an offline copy in a process of its own, so that no search waits for that."""

from pathlib import Path

from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.copies.folder import CopyFolder
from memspace.node.local.mender import run_mender
from memspace.node.system.home import Home


def _mend(path: Path, config_path: Path) -> None:
    folder = CopyFolder(Home(path.parents[1]), path.name, config_path)
    with folder.locked(LONGEST_WAIT_SECONDS):
        try:
            folder.narrow()
        finally:
            if not folder.has_lease():  # deleted under us, and perhaps written to since
                folder.delete()


if __name__ == "__main__":
    run_mender(_mend)
