"""Decides which workspace a directory belongs to, and remembers it."""

import os
import posixpath
import re
from collections.abc import Iterable, Set
from functools import cache, cached_property, partial
from itertools import takewhile
from typing import NamedTuple

from memspace.node.access import projects
from memspace.node.access.choices import Choices
from memspace.node.access.projects import HOME, UNPLACED, WITHIN, LocalWorkspace, Mark
from memspace.node.access.sharing import Sharing
from memspace.node.archive import changes
from memspace.node.archive.digests import ERASED, digester
from memspace.node.archive.workspaces import (
    add_marks,
    list_workspaces,
    restore_name,
    unused_name,
    workspace_by_id,
)
from memspace.node.archive.worktrees import checkouts_of, folder_around, is_gone_worktree
from memspace.node.system import paths
from memspace.node.system.database import Database
from memspace.node.system.git import repository_at
from memspace.origin.ref import name_from
from memspace.privacy.redactor import Redactor

_INSTALLED = re.compile(r"/\.|^/(?:usr|opt|etc|nix|home/linuxbrew)(?:/|$)")
"""Version managers, package managers and plug-ins are clones too, but nobody's projects."""
_SCRATCH = ("/tmp", "/var/tmp", "/private/tmp", "/etc", "/usr", "/opt", "/home", "/Users")
"""Every project's commands name these, and working in one does not make them its own."""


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

    def __init__(self, db: Database, redactor: Redactor, choices: Choices) -> None:
        self._db = db
        self._redactor = redactor
        self._choices = choices
        home = os.path.expanduser("~")
        self._homes = {paths.normalise(home), paths.normalise(os.path.realpath(home))}
        self._checkouts: dict[str, tuple[str, bool]] = {
            path: (workspace, repository)
            for path, workspace, repository in db.rows("SELECT * FROM checkouts")
        }
        has_erased = any(path.startswith(ERASED) for path in self._checkouts)
        self._digest = digester(db) if has_erased else None
        self._repository = cache(_repository)
        self._upwards = cache(partial(_below, self._homes))
        self._on_disk = cache(projects.marks_on_disk)
        self._adopted: dict[Site, str] = {}
        self._starting_at: dict[str, str | None] = {}
        self._reserved: dict[str, str] = {}

    def reserve_names(self, directories: Iterable[str]) -> None:
        """Namesakes are then numbered in this order, whichever of them is placed first."""
        sites = [site for site in map(self._site, directories) if isinstance(site, Site)]
        for site in sorted(sites, key=lambda site: is_gone_worktree(site.root)):
            if site.root not in self._reserved and not self._remembered(site.root):
                self._reserved[site.root] = self._name_for(site)

    def look_up(self, directory: str, with_marks: bool = False) -> LocalWorkspace:
        """As it is or would be, without storing anything. Its marks may take a call to git."""
        site = self._site(directory)
        if isinstance(site, str):
            return workspace_by_id(self._db, site)
        if known := self._remembered(site.root) or self._remembered(site.checkout):
            workspace = workspace_by_id(self._db, known)
            if workspace.root is None:  # forgotten
                name = self._name_for(site)
                workspace = workspace._replace(name=name, project=site.remote or name)
        else:
            name = self._name_for(site)
            inode = projects.inode_mark(site.root)
            workspace = LocalWorkspace("", name, site.remote or name, site.root)
            workspace = workspace.marked([inode] if inode else [])
        return workspace.marked(self._marks(site, workspace)) if with_marks else workspace

    def folders_of(self, directory: str | None) -> set[str]:
        """Its checkout and that one's main repository, whichever workspace they are part of."""
        site = self._site(directory)
        return set() if isinstance(site, str) else {site.checkout, site.root}

    def place(
        self, directory: str | None, remote: str | None = None, repository: str | None = None
    ) -> Placement:
        """The normalised `remote`, and the main checkout, count where the disk tells neither."""
        site = self._site(directory)
        if isinstance(site, str):
            return Placement(site, None)
        main = (
            self._site(repository) if repository and not self._repository(site.checkout) else None
        )
        if isinstance(main, Site):
            checkout = main.checkout if paths.is_within(site.checkout, main.root) else site.checkout
            site = Site(checkout, main.root, True, main.remote)
        elif not site.repository and is_gone_worktree(site.root):
            site = self._in_its_project(site, remote) or site
        return Placement(self._adopt(site._replace(remote=site.remote or remote)), site.checkout)

    def around(self, worktree: str, remote: str | None) -> Site | None:
        """The project in whose folder it lay, unless a remote tells them apart."""
        root = folder_around(worktree, self._checkouts)
        site = self._site(root)
        if isinstance(site, str):
            return None
        known = self._remembered(site.root)
        own = known and self._db.value("SELECT remote FROM workspaces WHERE id = ?", (known,))
        return site if not remote or (site.remote or own or remote) == remote else None

    def _in_its_project(self, gone: Site, remote: str | None) -> Site | None:
        """Only on sure signs. What is in doubt stays apart, for `fold_worktrees` to weigh."""
        main = self.around(gone.root, remote)
        if main is None and remote:
            clones, is_named = checkouts_of(remote, gone.root, list_workspaces(self._db))
            if is_named and len(clones) == 1 and (root := clones[0].root):
                main = Site(root, root, self._checkouts.get(root, ("", False))[1])
        if main is None:
            return None
        project, above = self._remembered(main.root), paths.ancestors(paths.comparable(main.root))
        below = [p for p in map(paths.comparable, self._upwards(gone.root)) if p not in above]
        holders = {self._remembered(gone.root)}.union(*(self._worktrees.get(p, ()) for p in below))
        is_refused = any((k, p) in self._known_marks for k in ("folder", "worktree") for p in below)
        if holders - {project, None} or (is_refused and project not in self._kept_back):
            return None
        return main._replace(checkout=gone.checkout)

    def touched(self, path: str) -> str | None:
        """The workspace that a path lies in. A project that someone works in becomes one."""
        for folder in self._upwards(path):
            if folder not in self._starting_at:
                self._starting_at[folder] = self._workspace_at(folder)
            if workspace := self._starting_at[folder]:
                return workspace
        return None

    def is_disputed(self, checkout: str) -> bool:
        """Whether it is gone, and another project has had a worktree in its place."""
        known, is_repository = self._checkouts.get(checkout, ("", False))
        others = self._worktrees.get(paths.comparable(checkout), set()) - {known}
        return bool(is_repository and others) and not os.path.isdir(checkout)

    def add_worktree(self, source: str, worktree: str) -> None:
        """It may be gone before any sync sees it, and is the same project all the same."""
        if workspace := self.touched(source):
            self.mark(workspace_by_id(self._db, workspace), {("worktree", worktree)})

    def mark(self, workspace: LocalWorkspace, marks: Set[Mark]) -> None:
        """A worktree that is gone still counts as its project, whichever was seen first."""
        add_marks(self._db, workspace, marks)
        for kind, path in marks - workspace.marks:
            if kind == "worktree":
                self._worktrees.setdefault(paths.comparable(path), set()).add(workspace.id)
                self._starting_at.pop(path, None)
                if path not in self._checkouts and (holder := self._worktree_of(path)):
                    self.claim_touches(path, holder)

    def refresh_marks(self, workspaces: Iterable[LocalWorkspace]) -> None:
        """A project may have gained a remote, a worktree or a first commit since it was placed."""
        for workspace in workspaces:
            self.mark(workspace, self.marks_now(workspace))

    def marks_now(self, workspace: LocalWorkspace) -> set[Mark]:
        if not (root := workspace.root) or not os.path.isdir(root):
            return set()
        return self._marks(self._repository(root) or Site(root, root, repository=False), workspace)

    def _workspace_at(self, folder: str) -> str | None:
        known = self._remembered(folder)
        if known and folder not in self._checkouts:  # forgotten
            known = self._adopt(self._repository(folder) or Site(folder, folder, False))
        if not os.path.isdir(folder):
            place = paths.comparable(folder)
            if self.is_disputed(folder):
                others = self._worktrees[place] - {known}
                return min(others, key=lambda each: each not in self._kept_back)
            if known := known or self._worktree_of(folder):
                return known
            is_refused = {("folder", place), ("worktree", place)} & self._known_marks
            return self._adopt(Site(folder, folder, False)) if is_refused else None
        site = self._repository(folder)
        if site and (known or not _INSTALLED.search(site.root) or self._remembered(site.root)):
            return self._adopt(site)
        if known:  # what lies there may be another project by now
            self.refresh_marks([workspace_by_id(self._db, known)])
            return None if folder in _SCRATCH and known not in self._kept_back else known
        found = LocalWorkspace("", "", "").marked(
            [("folder", folder), *self._on_disk(folder, False)]
        )
        marks = projects.with_surroundings(found) - {
            ("folder", f) for f in paths.ancestors(folder)[1:]
        }
        if marks & self._known_marks:  # it was moved or cloned, or its archive was lost
            return self._adopt(site or Site(folder, folder, repository=False))
        return None

    def _worktree_of(self, folder: str) -> str | None:
        """Where several projects have had one, only one that is kept back claims it."""
        holders = self._worktrees.get(paths.comparable(folder), set())
        return min(holders & self._kept_back if len(holders) > 1 else holders, default=None)

    @cached_property
    def _worktrees(self) -> dict[str, set[str]]:
        """The workspaces that have had one at each path."""
        found: dict[str, set[str]] = {}
        for workspace in list_workspaces(self._db):
            for kind, path in projects.own(workspace.marks):
                if kind == "worktree":
                    found.setdefault(path, set()).add(workspace.id)
        return found

    @cached_property
    def _known_marks(self) -> set[Mark]:
        workspaces = list_workspaces(self._db)
        held = {mark for workspace in workspaces for mark in workspace.marks}
        known = {mark for mark in held if mark[0] in ("inode", "remote")}
        if self._choices.refusals():
            known |= Sharing(self._choices, workspaces).refused_marks()
        return known

    def _site(self, directory: str | None) -> Site | str:
        if not directory or not paths.is_absolute(directory):
            return UNPLACED
        directory = paths.normalise(directory)
        if directory in self._homes:
            return HOME
        for folder in self._upwards(directory):
            if site := self._repository(folder):
                return site
            if (checkout := self._checkout(folder)) and checkout[1]:
                return Site(folder, folder, repository=True)
            if self._remembered(folder) in self._kept_back:
                break  # a repository made above it since does not take it over
        real = paths.normalise(os.path.realpath(directory)) if os.path.isdir(directory) else None
        if real is None or real == directory:
            return Site(directory, directory, repository=False)
        target = self._site(real)  # a link may lead into a repository
        if isinstance(target, str) or target.repository:
            return target
        return Site(directory, real, repository=False)

    @cached_property
    def _kept_back(self) -> set[str]:
        if not self._choices.refusals():
            return set()
        return Sharing(self._choices, list_workspaces(self._db)).refused_to_anyone()

    def _remembered(self, folder: str) -> str | None:
        return checkout[0] if (checkout := self._checkout(folder)) else None

    def _checkout(self, folder: str) -> tuple[str, bool] | None:
        if self._digest and folder not in self._checkouts:
            folder = self._digest(folder)
        return self._checkouts.get(folder)

    def _adopt(self, site: Site) -> str:
        if site in self._adopted:
            return self._adopted[site]
        id_ = self._adopted[site] = self._remembered(site.root) or self._create(site)
        workspace = workspace_by_id(self._db, id_)
        if workspace.root is None:  # forgotten
            restore_name(self._db, id_, self._name_for(site))
            self._db.run("UPDATE workspaces SET root = ? WHERE id = ?", (site.root, id_))
        self.mark(workspace, self._marks(site, workspace))
        if site.remote:
            remote = self._redactor.redact(site.remote)
            self._db.run("UPDATE workspaces SET remote = ? WHERE id = ?", (remote, id_))
        for folder in {site.root, site.checkout}:
            self._starting_at.pop(folder, None)
            if (before := self._checkouts.get(folder)) != (id_, site.repository):
                self._checkouts[folder] = id_, site.repository
                row = folder, id_, site.repository
                self._db.run("REPLACE INTO checkouts VALUES (?, ?, ?)", row)
                if before is None and folder not in _SCRATCH:
                    self.claim_touches(folder, id_)
        return id_

    def _create(self, site: Site) -> str:
        id_, name = os.urandom(8).hex(), self._name_for(site)
        seen = site.repository or bool(site.remote) or os.path.isdir(site.root)
        self._db.run(
            "INSERT INTO workspaces (id, name, root, seen) VALUES (?, ?, ?, ?)",
            (id_, name, site.root, seen),
        )
        return id_

    def _marks(self, site: Site, workspace: LocalWorkspace) -> set[Mark]:
        held = workspace.marks
        is_new = not workspace.id or projects.inode_mark(site.root) not in held
        is_worktree = site.repository and site.checkout != site.root
        marks = {("folder", site.root), ("worktree" if is_worktree else "folder", site.checkout)}
        marks |= self._on_disk(site.root, is_new or "commit" not in dict(held))
        if site.remote:
            marks.add(projects.remote_mark(site.remote))
        for above in self._upwards(site.root)[1:] if is_new else ():
            around = projects.own(self._on_disk(above, True))
            marks.update((WITHIN + kind, value) for kind, value in around if kind != "worktree")
            if outer := self._repository(above):
                marks.add((f"{WITHIN}folder", outer.root))
        return marks

    def _name_for(self, site: Site) -> str:
        folder = posixpath.basename(site.root).removesuffix(".git")
        wish = self._reserved.pop(site.root, "") or name_from(self._redactor.redact(folder), "root")
        return unused_name(self._db, wish, self._reserved.values())

    def claim_touches(self, folder: str, workspace: str) -> None:
        """Records that worked here before it was a workspace now need its grant too."""
        rows = self._db.rows(
            """SELECT t.record, t.path FROM touches t JOIN records r ON r.id = t.record
               WHERE t.path >= :folder AND t.path < :folder || '0' -- the character after /
                 AND r.workspace != :workspace AND t.workspace IS NOT :workspace""",
            {"folder": folder, "workspace": workspace},
        )
        for record, path in rows:
            nearer = takewhile(folder.__ne__, paths.ancestors(path))
            if not any(map(self._remembered, nearer)):
                self._db.run(
                    "UPDATE touches SET workspace = ? WHERE record = ? AND path = ?",
                    (workspace, record, path),
                )
                changes.mark_withdrawn(self._db, record)
                changes.mark_changed(self._db, [record])


def _below(homes: set[str], path: str) -> list[str]:
    """The path and the folders above it, up to a home."""
    return list(takewhile(lambda folder: folder not in homes, paths.ancestors(path)))


def _repository(folder: str) -> Site | None:
    found = repository_at(folder) if os.path.isabs(folder) else None
    return found and Site(folder, paths.normalise(found.root), True, found.remote)
