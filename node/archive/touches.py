"""Records where a turn worked outside its workspace."""

import os
import re

from memspace.node.access.places import Places
from memspace.node.access.projects import UNPLACED
from memspace.node.archive import changes
from memspace.node.archive.placing import Placement, Placer
from memspace.node.sources.catalog import CATALOG
from memspace.node.system import paths
from memspace.node.system.database import Database

_TRANSCRIPTS = re.compile(r"/[^.]*$|\.(?:jsonl|db|sqlite3?|vscdb|zst)$|history$")


class Touches:
    """Where a record worked outside its workspace. To read it takes a grant for each such place."""

    def __init__(self, db: Database, placer: Placer) -> None:
        self._db = db
        self._placer = placer
        self._real: dict[str, str] = {"": ""}
        roots = [root for entry in CATALOG for root in entry.roots(db.path.parent)]
        self._histories = tuple(
            f"{paths.normalise(str(each))}/" for each in (*roots, db.path.parent)
        )

    def store(self, record: int, placement: Placement, places: Places, known: bool) -> None:
        """A `known` record may have been read already, by those who now may not."""
        for source, worktree in places.worktrees:
            self._placer.add_worktree(source, worktree)
        wanted = {*places.paths, *map(self._resolved, places.paths)}
        if placement.checkout and not self._placer.is_disputed(placement.checkout):
            wanted.discard(placement.checkout)
        if wanted and known:
            stored = self._db.rows("SELECT path FROM touches WHERE record = ?", (record,))
            wanted -= {path for (path,) in stored}
        rows = []
        for path in sorted(wanted):
            is_history = f"{path}/".startswith(self._histories) and _TRANSCRIPTS.search(path)
            workspace = UNPLACED if is_history else self._placer.touched(path)  # it mixes projects
            rows.append((record, path, workspace if workspace != placement.workspace else None))
        if rows:
            self._db.run_many("INSERT INTO touches VALUES (?, ?, ?)", rows)
        if known and any(other for _, _, other in rows):
            changes.mark_withdrawn(self._db, record)
            changes.mark_changed(self._db, [record])

    def _resolved(self, path: str) -> str:
        """Where its links lead. Paths share most of their folders, so each is looked at once."""
        if path not in self._real:
            for folder in reversed(paths.ancestors(path)):
                if folder not in self._real:
                    parent, _, name = folder.rpartition("/")
                    real = f"{self._real.get(parent, parent)}/{name}"
                    is_link = os.path.islink(real)
                    self._real[folder] = (
                        paths.normalise(os.path.realpath(real)) if is_link else real
                    )
        return self._real.get(path, path)
