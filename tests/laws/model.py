"""What memspace should hold and show, as plain sets. It imports nothing of memspace's.

A path is relative, such as `p1/p4`, and is never used for another project. No two end alike, so a
workspace's name is the end of the path that it began at. A time is a number of minutes.
"""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

ALL = "*"
WORKTREE = "worktree at "
PATH = re.compile(rf"({WORKTREE})?p\d+(/p\d+)*")
DAY = 24 * 60
NEVER = float("inf")


class Folder(NamedTuple):
    project: str
    """What a move keeps. Clones and worktrees have their repository's."""
    is_repository: bool = False
    main: str | None = None
    """Of a worktree."""


class Turn(NamedTuple):
    word: str
    time: int
    touched: str | None = None
    """Another folder, which one of its commands names."""


class Session(NamedTuple):
    folder: str
    turns: list[Turn]
    is_fork: bool = False


class Terms(NamedTuple):
    copy: bool
    end: float


@dataclass
class Workspace:
    root: str
    identified: bool
    traits: set[str] = field(default_factory=set)
    """Its paths and projects. Two that have one in common are the same project."""
    around: set[str] = field(default_factory=set)
    """The paths and projects that it lies in."""

    @property
    def exposure(self):
        """A worktree's path tells only of a folder that was never identified."""
        own = {trait for trait in self.traits | self.around if not trait.startswith(WORKTREE)}
        return own if self.identified else own | {WORKTREE + trait for trait in own}


@dataclass
class Archive:
    """All that a restore replaces."""

    workspaces: dict[str, Workspace] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    """Each path's workspace."""
    placed: dict[str, str] = field(default_factory=dict)
    """Each session's workspace."""
    records: dict[str, str] = field(default_factory=dict)
    """Each word's session."""
    read: dict[str, int] = field(default_factory=dict)
    """How many turns each session's file had at the last sync."""


@dataclass
class KeptBack:
    """From everyone, or from the peer."""

    hidden: set[str] = field(default_factory=set)
    named: dict[str, set[str]] = field(default_factory=dict)
    """Those that the owner named, with the traits that they had on disk."""
    freed: dict[str, set[str]] = field(default_factory=dict)
    """Those that the owner freed, with the traits that reached them all the same."""


def upwards(path):
    steps = path.split("/")
    return ["/".join(steps[:length]) for length in range(len(steps), 0, -1)]


def name_of(path):
    return path.rpartition("/")[2]


class Model:
    def __init__(self, is_hidden):
        """`is_hidden(workspace, from_everyone)` is asked only where either answer is lawful."""
        self._is_hidden = is_hidden
        self.now = 0
        self.disk: dict[str, Folder] = {}
        self.worktrees: dict[str, str] = {}
        """Those that git lists, each with its repository. They may be gone from the disk."""
        self.sessions: dict[str, Session] = {}
        self.turns: dict[str, Turn] = {}
        self.notes: set[str] = set()
        self.archive = Archive()
        self.private, self.excepted = KeptBack(), KeptBack()
        self.shares: dict[str, Terms] = {}
        self.forgotten: set[str] = set()
        self.erased: dict[str, set[int]] = {}
        """For each forgotten session and path, the times of what it held."""
        self.ever_held: set[str] = set()

    # Who sees what

    def workspace_of(self, word):
        return self.archive.placed[self.archive.records[word]]

    def needs(self, word):
        """The workspaces that a reader of this record must be allowed."""
        holders = map(self._holder, upwards(self.turns[word].touched or ""))
        return {self.workspace_of(word), *[*filter(None, holders)][:1]}

    def _holder(self, path):
        had_it = (n for n, w in self.archive.workspaces.items() if WORKTREE + path in w.traits)
        return self.archive.owners.get(path) or next(had_it, None)

    def owner_sees(self):
        return set(self.archive.records)

    def agent_sees(self, folder=None):
        """In a private project, it sees that project's other checkouts too."""
        workspaces, own = self.archive.workspaces, self.archive.owners.get(self._root(folder))
        traits = workspaces[own].traits if own in self.private.hidden else ()
        projects = {trait for trait in traits if not PATH.fullmatch(trait)}
        spared = {own, *(name for name, each in workspaces.items() if each.traits & projects)}
        return self._within(workspaces.keys() - (self.private.hidden - spared))

    def peer_sees(self, in_copy=False):
        lapsed = any(terms.end <= self.now for terms in self.shares.values())
        cautious = lapsed or any(kept.hidden or kept.named for kept in self._both)
        allowed = set()
        for name, workspace in self.archive.workspaces.items():
            blanket = self.shares.get(ALL) if workspace.identified or not cautious else None
            terms = self.shares.get(name, blanket)
            if terms and terms.end > self.now and terms.copy >= in_copy:
                allowed.add(name)
        return self._within(allowed - self.private.hidden - self.excepted.hidden)

    def keeps_queries(self, folder):
        root = self._root(folder)
        if root in self.archive.owners:
            return any(self.archive.owners[root] in kept.hidden for kept in self._both)
        traits = self._on_disk(root) | self._around(root)
        return any(self._refused_traits(kept) & traits for kept in self._both)

    def _within(self, allowed):
        return {word for word in self.archive.records if self.needs(word) <= allowed}

    # Archiving

    def sync(self, only=None, reparse=False):
        archive = self.archive
        lengths = {id_: len(session.turns) for id_, session in self.sessions.items()}
        if only or reparse or lengths != archive.read:
            for name in self.private.hidden | self.excepted.hidden:
                archive.workspaces[name].traits |= self._on_disk(archive.workspaces[name].root)
        added = []
        for id_ in [only] if only else self.sessions:
            folder, turns, _ = self.sessions[id_]
            for turn in (turn for turn in turns if turn.word not in self.forgotten):
                if id_ not in archive.placed:
                    archive.placed[id_] = self._place(folder)
                if turn.word in archive.records:
                    continue
                if turn.word not in self.ever_held and self.is_late(turn, id_):
                    self.forgotten.add(turn.word)
                else:
                    archive.records[turn.word] = id_
                    added.append(turn)
        self._spread()
        for turn in added:
            self._touch(turn.touched)
        self._spread()
        self.ever_held |= archive.records.keys()
        archive.read = archive.read if only else lengths

    def save_note(self, word, folder):
        self.turns[word] = Turn(word, self.now)
        self.notes.add(word)
        self.archive.placed[word], self.archive.records[word] = self._place(folder), word
        self._spread()

    def is_late(self, turn, session):
        """No newer than what was forgotten there, unless only that one's date is in the future."""
        folder = self.sessions[session].folder
        places = (session, folder, self._root(folder))
        erased = {time for place in places for time in self.erased.get(place, ())}
        return any(turn.time <= time and not turn.time <= self.now < time for time in erased)

    def _root(self, path):
        return (path in self.disk and self.disk[path].main) or path

    def _on_disk(self, root):
        if root not in self.disk:
            return {root}
        listed = (WORKTREE + path for path, main in self.worktrees.items() if main == root)
        return {root, self.disk[root].project, *listed}

    def _around(self, root):
        above = upwards(root)[1:]
        return {*above, *(self.disk[path].project for path in above if path in self.disk)}

    def _place(self, path):
        root, archive = self._root(path), self.archive
        name = archive.owners[path] = archive.owners.setdefault(root, name_of(root))
        workspace = archive.workspaces.setdefault(name, Workspace(root, root in self.disk))
        workspace.traits |= self._on_disk(root)
        workspace.around |= self._around(root)
        return name

    def _touch(self, touched):
        """A repository becomes a workspace, and so does any folder that is known by a trait."""
        known = {trait for each in self.archive.workspaces.values() for trait in each.traits}
        refused = self._refused_traits(self.private) | self._refused_traits(self.excepted)
        for path in upwards(touched) if touched else ():
            folder = self.disk.get(path)
            if self._holder(path) and not folder:
                return
            is_claimed = path in self.archive.owners or {path, WORKTREE + path} & refused
            if is_claimed or (folder and (folder.is_repository or folder.project in known)):
                self._place(path)
                return

    # Forgetting

    def forget(self, words, places=()):
        for place in places:
            self.erased.setdefault(place, set()).update(self.turns[word].time for word in words)
        self.forgotten |= set(words)
        for word in words:
            del self.archive.records[word]

    def forget_session(self, session):
        self.forget([w for w, held in self.archive.records.items() if held == session], [session])

    def forget_workspace(self, name):
        words = [word for word in self.archive.records if self.workspace_of(word) == name]
        for path in (path for path, owner in self.archive.owners.items() if owner == name):
            self.erased.setdefault(path, set()).update(self.turns[word].time for word in words)
        for session in {self.archive.records[word] for word in words}:
            self.forget_session(session)

    # Keeping back

    def keep_back(self, kept, name):
        traits = self._traits_now(name)
        kept.named[name] = kept.named.get(name, set()) | traits
        for other, workspace in self.archive.workspaces.items():
            if traits & workspace.exposure:
                kept.hidden.add(other)
        self._spread()

    def free(self, kept, name):
        traits = self._traits_now(name)
        kept.named = {other: its for other, its in kept.named.items() if not its & traits}
        kept.hidden.discard(name)
        kept.freed[name] = self._reaching(kept, name)

    @property
    def _both(self):
        return self.private, self.excepted

    def _traits_now(self, name):
        workspace = self.archive.workspaces[name]
        return workspace.traits | self._on_disk(workspace.root)

    def _refused_traits(self, kept):
        hidden = (self.archive.workspaces[name].traits for name in kept.hidden)
        return set().union(*hidden, *kept.named.values())

    def _reaching(self, kept, name):
        workspace = self.archive.workspaces[name]
        return self._refused_traits(kept) & workspace.exposure

    def _spread(self):
        """What is the same project as a hidden one, or lies in it, is hidden unless it was freed.

        A freed one that is reached in a new way may be either: a doubt is allowed to hide.
        """
        for kept in self._both:
            before = None
            while before != kept.hidden:
                before = set(kept.hidden)
                for name in self.archive.workspaces.keys() - kept.hidden:
                    if not (reaching := self._reaching(kept, name)) - kept.freed.get(name, set()):
                        continue
                    if name in kept.freed and not self._is_hidden(name, kept is self.private):
                        kept.freed[name] = reaching
                    else:
                        kept.hidden.add(name)
            kept.freed = {name: its for name, its in kept.freed.items() if name not in kept.hidden}

    # Sharing

    def share(self, name, copy, end):
        self.shares[name] = self._terms(copy, end, self.shares.get(name) or self.shares.get(ALL))
        self.free(self.excepted, name)

    def share_all(self, excepting, copy, end):
        blanket = self._terms(copy, end, self.shares.pop(ALL, None))
        ends = {name: t.end for name, t in self.shares.items() if self.now < t.end < blanket.end}
        self.shares = {ALL: blanket} | {name: Terms(copy, end) for name, end in ends.items()}
        for name in excepting:
            self.unshare(name)

    def unshare(self, name):
        if ALL in self.shares:
            self.keep_back(self.excepted, name)
        self.shares.pop(name, None)

    def _terms(self, copy, end, earlier):
        """With no end given, one that is still to come stays."""
        if end is None:
            end = earlier.end if earlier and earlier.end > self.now else NEVER
        return Terms(copy, end)

    # Merging and restoring

    def merge(self, moved, into):
        archive = self.archive
        gone, merged = archive.workspaces.pop(moved), archive.workspaces[into]
        merged.traits |= gone.traits
        merged.around |= gone.around
        for names in (archive.owners, archive.placed):
            names.update({key: into for key, name in names.items() if name == moved})
        self.shares.pop(moved, None)
        for kept in self._both:
            kept.freed.pop(moved, None)
            if {moved, into} & kept.hidden:
                kept.hidden = kept.hidden - {moved} | {into}
                kept.named[into] = kept.named.get(into, set()) | merged.traits
            elif reaching := self._reaching(kept, into):
                kept.freed[into] = reaching
        self._spread()

    def backup(self):
        return deepcopy((self.archive, self.private, self.excepted))

    def restore(self, backup):
        """Later workspaces stay, though empty. A merge is undone, or done again."""
        present, (restored, *theirs) = self.archive, deepcopy(backup)
        for name in restored.workspaces.keys() & present.workspaces.keys():
            restored.workspaces[name].traits |= present.workspaces[name].traits
            restored.workspaces[name].around |= present.workspaces[name].around
        for path, name in present.owners.items():
            if path not in restored.owners:
                restored.owners[path] = name
                restored.workspaces.setdefault(name, present.workspaces[name])
        for session, name in present.placed.items():
            if name in restored.workspaces:
                restored.placed.setdefault(session, name)
        restored.records = {w: s for w, s in restored.records.items() if w not in self.forgotten}
        self.archive = restored

        today = {name: {name} for name in restored.workspaces}
        for path, name in restored.owners.items():
            today[name].add(present.owners.get(path, name))
        self._keep_the_narrowest_shares(today)
        for kept, then in zip(self._both, theirs, strict=True):
            self._keep_both_refusals(kept, then, today)
        self._spread()

    def _keep_the_narrowest_shares(self, today):
        """`today` has the workspaces that held each one's folders before the restore."""
        shares, blanket = dict(self.shares), self.shares.get(ALL)
        for name, holders in today.items():
            terms = [shares.get(holder, blanket) for holder in holders]
            if None in terms:
                self.shares.pop(name, None)
                continue
            narrowest = Terms(all(t.copy for t in terms), min(t.end for t in terms))
            if narrowest != shares.get(name, blanket):
                self.shares[name] = narrowest

    def _keep_both_refusals(self, kept, then, today):
        """Where one side had freed what the other had not named, it may be either."""
        doubtful = (then.hidden | then.freed.keys() | kept.freed.keys()) & today.keys()
        kept.hidden = {name for name, holders in today.items() if holders & kept.hidden}
        kept.hidden |= then.hidden & then.named.keys()
        for name, traits in then.named.items():
            kept.named[name] = kept.named.get(name, set()) | traits
        kept.hidden |= {name for name in doubtful if self._is_hidden(name, kept is self.private)}
        kept.freed = {name: self._reaching(kept, name) for name in doubtful - kept.hidden}
