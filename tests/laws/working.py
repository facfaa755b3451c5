"""The steps that people and agents take on disk, and the syncs that archive them."""

import shutil
from itertools import count

from hypothesis import strategies as st
from hypothesis.stateful import (
    precondition,
    rule,
)
from laws.checks import COMMON, Checked, pick
from laws.model import DAY, Folder, Session, Turn, upwards
from laws.world import REPOSITORIES, git, moment

from support.sources.pi import Writer

PICK = st.integers(0, 59)
"""Any of those there are, counted round from the newest."""
FLAG = st.booleans()


def having(things):
    return precondition(lambda self: things(self.model))


def not_twice(step):
    """Repeating it at once would teach nothing."""
    return precondition(lambda self: not any(t.startswith(step) for t in self.run.trace[-3:]))


def folders(model):
    return model.disk


def movable(model):
    """A worktree and its repository know each other by their paths."""
    tied = {*model.worktrees, *model.worktrees.values()}
    return [path for path in model.disk if not any(path in upwards(each) for each in tied)]


def repositories(model):
    return [path for path, f in model.disk.items() if f.is_repository and not f.main]


def worktrees(model):
    return [path for path, folder in model.disk.items() if folder.main]


def open_sessions(model):
    return [id_ for id_, session in model.sessions.items() if session.folder in model.disk]


def forkable(model):
    """Whether a late turn stays out depends on its session, so on which file is read first."""
    return [
        id_
        for id_ in open_sessions(model)
        if not model.sessions[id_].is_fork and id_ not in model.erased
    ]


class Working(Checked):
    def __init__(self, run):
        super().__init__(run)
        self.numbers = count(1)
        self.writers = {}
        self.days = 0

    @rule(repository=st.sampled_from([None, *REPOSITORIES]), inside=st.none() | PICK, work=FLAG)
    def make_folder(self, repository, inside, work):
        folder = self._make(repository, self._plain_folder(inside))
        if work:
            self._start_session(folder)

    @having(folders)
    @rule(folder=PICK, synced=FLAG)
    def write(self, folder, synced):
        self._start_session(pick(self.model.disk, folder))
        if synced:
            self.sync()

    @having(folders)
    @rule(folder=PICK, other=PICK, relative=FLAG, synced=FLAG)
    def name_another_path(self, folder, other, relative, synced):
        disk = self.model.disk
        self._start_session(pick(disk, folder), pick(disk, other), relative)
        if synced:
            self.sync()

    @having(open_sessions)
    @rule(session=PICK)
    def go_on(self, session):
        self._add_turn(pick(open_sessions(self.model), session))

    @having(forkable)
    @rule(session=PICK, read_first=FLAG)
    def fork(self, session, read_first):
        parent, id_ = pick(forkable(self.model), session), f"s{next(self.numbers)}"
        self._add_turn(parent)
        self.log("fork", parent, "as", id_)
        self.writers[parent].time = moment(self.model.now - 60)  # its fork begins an hour later
        self.writers[id_] = self.writers[parent].fork(id_)
        folder, turns, _ = self.model.sessions[parent]
        self.model.sessions[id_] = Session(folder, [*turns], is_fork=True)
        self._add_turn(id_)
        if read_first:
            self.sync_one_file(0)

    @having(movable)
    @rule(folder=PICK, into=st.none() | PICK, work=FLAG)
    def move(self, folder, into, work):
        old, parent = pick(movable(self.model), folder), self._plain_folder(into)
        new = self._move(old, None if parent and old in upwards(parent) else parent)
        if work:
            self._start_session(new)
            self.sync()

    @having(lambda model: set(movable(model)) & set(repositories(model)))
    @rule(folder=PICK, in_place=FLAG)
    def clone_again(self, folder, in_place):
        model = self.model
        old = pick((path for path in repositories(model) if path in movable(model)), folder)
        self.log("delete and clone", old, "in place" * in_place)
        shutil.rmtree(self.world.code / old)
        if in_place:
            self.world.clone(model.disk[old].project, old)
        self._start_session(old if in_place else self._make(model.disk.pop(old).project))

    @having(repositories)
    @rule(folder=PICK, work=FLAG, removed_by_git=st.none() | FLAG)
    def add_worktree(self, folder, work, removed_by_git):
        main, path = pick(repositories(self.model), folder), self._new_path(None)
        self.log("worktree", path, "of", main)
        git(self.world.code / main, "worktree", "add", "--detach", self.world.code / path)
        self.model.disk[path] = self.model.disk[main]._replace(main=main)
        self.model.worktrees[path] = main
        self._start_session(path if work else pick(self.model.disk, folder), path)
        if removed_by_git is not None:
            self.remove_worktree(0, removed_by_git)

    @having(worktrees)
    @rule(folder=PICK, by_git=FLAG)
    def remove_worktree(self, folder, by_git):
        path, code = pick(worktrees(self.model), folder), self.world.code
        self.log("remove worktree", path, "by git" * by_git)
        del self.model.disk[path]
        if by_git:
            git(code / self.model.worktrees.pop(path), "worktree", "remove", code / path)
        else:
            shutil.rmtree(code / path)

    @not_twice("clock")
    @rule(days=st.sampled_from([3, 0, -3]))
    def set_clock(self, days):
        self.log("clock", days)
        if days < self.days:  # an end that had passed is to come again
            self._choose("peer", "copy")
        self.model.now += (days - self.days) * DAY
        self.days = days

    @not_twice("sync")
    @rule()
    def sync(self):
        self.log("sync")
        self.world.desk.sync()
        self.model.sync()
        self._follow_forks()

    @not_twice("import")
    @rule(session=PICK)
    def sync_one_file(self, session):
        id_ = pick(self.model.sessions, session)
        self.log("import", id_)
        self.world.desk.import_files(self.writers[id_].path, source="pi")
        self.model.sync(only=id_)
        self._follow_forks()

    @not_twice("reparse")
    @rule()
    def reparse(self):
        self.sync()
        self.log("reparse")
        before = self._contents()
        self.world.desk.sync(reparse=True)
        self.model.sync(reparse=True)
        self._follow_forks()
        assert self._contents() == before, "law 4"

    @having(folders)
    @rule(folder=PICK, agent=FLAG)
    def save_note(self, folder, agent):
        path, word = pick(self.model.disk, folder), f"w{next(self.numbers)}x"
        self.log("note", word, "in", path)
        self.world.desk_in(path, agent).notes.save(f"key {word}", f"{COMMON} {word}")
        self.model.save_note(word, path)
        self.model.now += 1

    def _contents(self):
        return {r.identity: (r.time, r.cwd, r.also_in, r.parts) for r in self.world.desk.export()}

    def _new_path(self, parent):
        return "/".join(filter(None, [parent, f"p{next(self.numbers)}"]))

    def _plain_folder(self, number):
        plain = [path for path, folder in self.model.disk.items() if not folder.is_repository]
        return pick(plain, number) if plain and number is not None else None

    def _make(self, repository, parent=None):
        path = self._new_path(parent)
        self.log("make", path, repository or "plain")
        if repository:
            self.world.clone(repository, path)
        else:
            (self.world.code / path).mkdir()
        self.model.disk[path] = Folder(repository or f"made as {path}", bool(repository))
        return path

    def _move(self, old, parent):
        """The folders in it are renamed too, so that no two paths end alike."""
        disk, new = self.model.disk, self._new_path(parent)
        self.log("move", old, "to", new)
        (self.world.code / old).rename(self.world.code / new)
        for path in [path for path in disk if old in upwards(path)]:
            disk[new + path.removeprefix(old)] = disk.pop(path)
        for path in [path for path in disk if upwards(path)[1:2] == [new]]:
            self._move(path, new)
        return new

    def _start_session(self, folder, touched=None, relative=False):
        id_ = f"s{next(self.numbers)}"
        self.writers[id_] = Writer(self.world.home, id_, str(self.world.code / folder))
        self.model.sessions[id_] = Session(folder, [])
        self._add_turn(id_, touched, relative)

    def _add_turn(self, id_, touched=None, relative=False):
        model, writer = self.model, self.writers[id_]
        turn, folder = (
            Turn(f"w{next(self.numbers)}x", model.now, touched),
            model.sessions[id_].folder,
        )
        self.log("write", turn.word, "in", id_, "at", folder, *["naming", touched] * bool(touched))
        writer.time = moment(model.now + 0.1)
        writer.prompt(f"{COMMON} {turn.word}")
        if touched:
            start = "../" * len(upwards(folder)) if relative else f"{self.world.code}/"
            writer.command(f"cat {start}{touched}/file", "text", 0)
        writer.reply("Done.").save()
        model.sessions[id_].turns.append(turn)
        model.turns[turn.word] = turn
        model.now += 1
