"""Decides which workspace a directory belongs to, and remembers it."""

import os
import posixpath
from typing import NamedTuple

from memspace.node.archive import changes
from memspace.node.archive.workspaces import HOME, UNPLACED, unused_name
from memspace.node.system import paths
from memspace.node.system.database import Database
from memspace.node.system.git import repository_at
from memspace.origin.ref import name_from
from memspace.privacy.redactor import Redactor


class Site(NamedTuple):
    """Where a directory belongs, whether or not that is a workspace yet."""

    checkout: str
    root: str
    repository: bool
    remote: str | None = None


class Placement(NamedTuple):
    workspace: str
    checkout: str | None


class Placer:
    """Good for one run of writes, since it caches what it saw on disk."""

    def __init__(self, db: Database, redactor: Redactor) -> None:
        self._db = db
        self._redactor = redactor
        home = os.path.expanduser("~")
        self._homes = {paths.normalise(home), paths.normalise(os.path.realpath(home))}
        self._repositories: dict[str, Site | None] = {}
        self._checkouts: dict[str, tuple[str, bool]] = {
            path: (workspace, repository)
            for path, workspace, repository in db.rows("SELECT * FROM checkouts")
        }

    def look_up(self, directory: str) -> tuple[str | None, str]:
        """A directory's workspace if it has one, and its project, without storing anything."""
        site = self._site(directory)
        if isinstance(site, str):
            return site, site
        workspace = self._remembered(site.root) or self._remembered(site.checkout)
        known = self._db.value(
            "SELECT coalesce(remote, name) FROM workspaces WHERE id = ?", (workspace,)
        )
        return workspace, known or site.remote or self._name_of(site)

    def place(self, directory: str | None, remote: str | None = None) -> Placement:
        """`remote` is normalised, and counts if the checkout itself names none."""
        site = self._site(directory)
        if isinstance(site, str):
            return Placement(site, None)
        site = site._replace(remote=site.remote or remote)
        return Placement(self._adopt(site), site.checkout)

    def touched(self, path: str) -> str | None:
        """The workspace that a path lies in. A repository that someone works in becomes one."""
        for folder in paths.ancestors(path):
            if folder in self._homes:
                break
            if workspace := self._remembered(folder):
                return workspace
            site = self._repository(folder)
            # Version managers and plug-ins are clones too, under hidden folders.
            if site and ("/." not in site.root or self._remembered(site.root)):
                return self._adopt(site)
        return None

    def _site(self, directory: str | None) -> Site | str:
        if not directory or not paths.is_absolute(directory):
            return UNPLACED
        directory = paths.normalise(directory)
        if directory in self._homes:
            return HOME
        for folder in paths.ancestors(directory):
            if folder in self._homes:
                break
            if site := self._repository(folder):
                return site
            if folder in self._checkouts and self._checkouts[folder][1]:
                return Site(folder, folder, repository=True)
            if folder in self._checkouts and self._lies_in_private(folder):
                break  # a repository made above it since does not take it over
        real = paths.normalise(os.path.realpath(directory)) if os.path.isdir(directory) else None
        if real is None or real == directory:
            return Site(directory, directory, repository=False)
        target = self._site(real)  # a link may lead into a repository
        if isinstance(target, str) or target.repository:
            return target
        return Site(directory, real, repository=False)

    def _repository(self, folder: str) -> Site | None:
        if folder not in self._repositories:
            found = repository_at(folder) if os.path.isabs(folder) else None
            site = found and Site(folder, paths.normalise(found.root), True, found.remote)
            self._repositories[folder] = site
        return self._repositories[folder]

    def _remembered(self, folder: str) -> str | None:
        return self._checkouts[folder][0] if folder in self._checkouts else None

    def _adopt(self, site: Site) -> str:
        workspace = self._remembered(site.root) or self._create(site)
        if site.remote:
            self._db.run(
                "UPDATE workspaces SET remote = ? WHERE id = ?",
                (self._redactor.redact(site.remote), workspace),
            )
        for folder in {site.root, site.checkout}:
            if self._checkouts.get(folder) != (workspace, site.repository):
                self._checkouts[folder] = workspace, site.repository
                self._db.run(
                    "REPLACE INTO checkouts VALUES (?, ?, ?)", (folder, workspace, site.repository)
                )
                self._claim_touches(folder, workspace)
        return workspace

    def _create(self, site: Site) -> str:
        workspace = os.urandom(8).hex()
        private = any(map(self._lies_in_private, {site.root, site.checkout}))
        self._db.run(
            "INSERT INTO workspaces (id, name, root, private) VALUES (?, ?, ?, ?)",
            (workspace, unused_name(self._db, self._name_of(site)), site.root, private),
        )
        return workspace

    def _lies_in_private(self, folder: str) -> bool:
        nearest = next(filter(None, map(self._remembered, paths.ancestors(folder))), None)
        return bool(self._db.value("SELECT private FROM workspaces WHERE id = ?", (nearest,)))

    def _name_of(self, site: Site) -> str:
        folder = posixpath.basename(site.root).removesuffix(".git")
        return name_from(self._redactor.redact(folder), "root")

    def _claim_touches(self, folder: str, workspace: str) -> None:
        """Records that worked here before it was a workspace now need its grant too."""
        rows = self._db.rows(
            """SELECT t.record, t.path FROM touches t JOIN records r ON r.id = t.record
               WHERE (t.path = :folder OR substr(t.path, 1, length(:folder) + 1) = :folder || '/')
                 AND r.workspace != :workspace AND t.workspace IS NOT :workspace""",
            {"folder": folder, "workspace": workspace},
        )
        for record, path in rows:
            if next(filter(self._remembered, paths.ancestors(path)), None) == folder:
                self._db.run(
                    "UPDATE touches SET workspace = ? WHERE record = ? AND path = ?",
                    (workspace, record, path),
                )
                changes.mark_withdrawn(self._db, record)
                changes.mark_changed(self._db, [record])


class Touches:
    def __init__(self, db: Database, placer: Placer) -> None:
        self._db = db
        self._placer = placer
        self._parents: dict[str, str] = {}

    def store(
        self, record: int, session: str, placement: Placement, places: list[str], known: bool
    ) -> None:
        """A `known` record may have been read already, by those who now may not."""
        wanted = {*places, self._parents_checkout(session)} - {placement.checkout, ""}
        if wanted and known:
            stored = self._db.rows("SELECT path FROM touches WHERE record = ?", (record,))
            wanted -= {path for (path,) in stored}
        for path in sorted(wanted):
            workspace = self._placer.touched(path)
            other = workspace if workspace != placement.workspace else None
            self._db.run("INSERT INTO touches VALUES (?, ?, ?)", (record, path, other))
            if other and known:
                changes.mark_withdrawn(self._db, record)
                changes.mark_changed(self._db, [record])

    def _parents_checkout(self, session: str) -> str:
        """A subagent is told of its parent's work, wherever it is sent."""
        if session not in self._parents:
            checkout = self._db.value(
                """SELECT p.checkout FROM sessions s JOIN sessions p ON p.key = s.parent
                   WHERE s.key = ? AND p.workspace != s.workspace""",
                (session,),
            )
            self._parents[session] = checkout or ""
        return self._parents[session]
