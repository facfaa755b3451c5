"""The owner's choices and the calls between devices, and what runs all the steps at random."""

from contextlib import suppress
from itertools import count

from hypothesis import HealthCheck, Phase, assume, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from laws.checks import COMMON, MANY, Run, assert_equal, pick, records, words_in, workspaces
from laws.model import DAY, NEVER
from laws.working import FLAG, PICK, Working, folders, having, not_twice
from laws.world import World, moment

from memspace.origin.errors import MemspaceError, NotFound

LENGTH = 40
ENDS = st.sampled_from([None, None, "never", "soon"])


class Laws(Working):
    def __init__(self, run):
        super().__init__(run)
        self.backups = []

    @initialize(shared=FLAG, private=PICK, saved=FLAG)
    def begin(self, shared, private, saved):
        """With enough in it that the first steps have something to act on."""
        assume(private)  # or every round would start with Hypothesis's simplest example
        self.run.trace, self.run.steps_in_example = [], 0
        self.world = World(self.run.template, lambda: self.model.now)
        outer = self._make(None)
        for folder in (outer, self._make(None, outer), self._make("site"), self._make("api")):
            self._start_session(folder)
        self._make(None)
        self.sync()
        if saved:
            self.backup()
        if shared:
            self.share_all(None, copy=True, end=None)
            self.world.laptop.pull()
        if private % 6 < 4:
            self.make_private(private)

    @having(records)
    @rule(record=PICK, extent=st.sampled_from(["record", "session", "workspace"]), pulled=FLAG)
    def forget(self, record, extent, pulled):
        word = pick(records(self.model), record)
        ref = next(r.ref for r in self.world.desk.export() if word in words_in(r.parts))
        self.log("forget the", extent, "of", word)
        session = records(self.model)[word]
        target = {"record": ref, "session": ref.at(), "workspace": ref.workspace}[extent]
        # Forgetting syncs first, which may move turns from a fork to its parent.
        if any(each.is_fork for each in self.model.sessions.values()):
            self.sync()
        if extent == "session" and session not in records(self.model).values():
            return
        self.world.desk.privacy.forget(target)
        self.model.sync()
        if extent == "record":
            self.model.forget([word])
        elif extent == "session":
            self.model.forget_session(session)
        else:
            self.model.forget_workspace(ref.workspace)
        if pulled:
            self.pull()

    @rule(workspace=PICK)
    def make_private(self, workspace):
        name = pick(workspaces(self.model), workspace)
        self.log("private", name)
        self.world.desk.privacy.set_private(name)
        self.model.keep_back(self.model.private, name)

    @having(lambda model: model.private.hidden)
    @rule(workspace=PICK)
    def free(self, workspace):
        name = pick(sorted(self.model.private.hidden), workspace)
        self.log("private --off", name)
        self.world.desk.privacy.set_private(name, False)
        self.model.free(self.model.private, name)
        self._choose("agent", "peer", "copy", only=name)

    @rule(workspace=PICK, copy=FLAG, end=ENDS)
    def share(self, workspace, copy, end):
        name, (expires, minutes) = pick(workspaces(self.model), workspace), self._end(end)
        self.log("share", name, "copy" * copy, end)
        try:
            self.world.desk.devices.share("laptop", [name], copy=copy, expires=expires)
        except MemspaceError:
            assert name in self.model.private.hidden
        else:
            assert name not in self.model.private.hidden
            self.model.share(name, copy, minutes)
            self._choose("peer", "copy", only=name)

    @rule(excepting=st.none() | PICK, copy=st.sampled_from([True, True, False]), end=ENDS)
    def share_all(self, excepting, copy, end):
        names = [] if excepting is None else [pick(workspaces(self.model), excepting)]
        self.log("share all except", names, "copy" * copy, end)
        expires, minutes = self._end(end)
        self.world.desk.devices.share_all("laptop", excepting=names, copy=copy, expires=expires)
        self.model.share_all(names, copy, minutes)
        self._choose("peer", "copy")

    @having(lambda model: model.shares)
    @rule(workspace=PICK, everything=st.sampled_from([False, False, True]))
    def unshare(self, workspace, everything):
        name = pick(workspaces(self.model), workspace)
        self.log("unshare", "all" if everything else name)
        if everything:
            self.world.desk.devices.unshare_all("laptop")
            self.model.shares.clear()
        else:
            self.world.desk.devices.unshare("laptop", [name])
            self.model.unshare(name)

    @having(lambda model: len(workspaces(model)) > 1)
    @rule(first=PICK, second=PICK, widen=FLAG)
    def merge(self, first, second, widen):
        moved = pick(workspaces(self.model), first)
        into = pick((name for name in workspaces(self.model) if name != moved), second)
        try:
            self.world.desk.workspaces.merge(moved, into, widen=widen)
        except MemspaceError as error:
            assert not widen and "--yes" in str(error)
            return
        self.log("merge", moved, "into", into, "--yes" * widen)
        self.model.merge(moved, into)
        if widen:
            self._choose("peer", "copy", only=into)

    @not_twice("backup")
    @rule()
    def backup(self):
        self.log("backup", len(self.backups))
        self.world.backup(len(self.backups))
        self.backups.append(self.model.backup())

    @precondition(lambda self: self.backups)
    @rule(backup=PICK, synced=FLAG)
    def restore(self, backup, synced):
        number = pick(range(len(self.backups)), backup)
        self.log("restore", number)
        self.world.restore(number)
        self.model.restore(self.backups[number])
        if synced:
            self.sync()

    @not_twice("pull")
    @rule()
    def pull(self):
        self.log("pull")
        (pulled,) = self.world.laptop.pull().devices
        assert pulled.state == "live", pulled
        with self.world.apart():
            self._check(self.world.laptop, self.model.peer_sees(in_copy=True), "law 6")

    @not_twice("laptop asks")
    @rule()
    def peer_asks(self):
        """Any contact also takes out of the copy what it may not hold."""
        self.log("laptop asks")
        laptop = self.world.laptop
        assert_equal(words_in(laptop.search(COMMON, limit=MANY)), self.model.peer_sees(), "law 1")
        with self.world.apart():
            held = words_in(laptop.search(COMMON, limit=MANY))
        assert held & self.model.forgotten == set(), "law 3: the copy"

    @having(folders)
    @not_twice("ask in")
    @rule(folder=PICK, agent=FLAG, shares=FLAG)
    def ask_the_peer(self, folder, agent, shares):
        path, laptop = pick(self.model.disk, folder), self.world.laptop
        self.log("ask in", path, "while laptop shares", "all" if shares else "nothing")
        memory, query = self.world.desk_in(path, agent), f"q{next(self.numbers)}x"
        if shares:
            laptop.devices.share_all("desk")
        else:
            laptop.devices.unshare_all("desk")
            memory.search("its listing is remembered until this is asked")
        memory.search(query)
        memory.recall(query, all_projects=True)
        memory.lessons.fix(f"ValueError: {query}")
        with suppress(NotFound):
            memory.notes.history(query)
        was_heard = any(query.encode() in request for request in self.world.heard)
        assert was_heard == (shares and not self.model.keeps_queries(path)), "law 7"

    def _end(self, end):
        """As the product takes it, and as the model does."""
        if end == "soon":
            return moment(self.model.now + DAY), self.model.now + DAY
        return end, end and NEVER


def explore(template, steps, seed=0):
    """Returns how many steps were taken: `steps` or a few more. A failure tells what led to it."""
    run, rounds = Run(template), count()
    while run.steps < steps:
        options = settings(
            max_examples=1,
            stateful_step_count=LENGTH,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        machine = seeded(f"{seed}/{next(rounds)}")(lambda: Laws(run))
        before = run.steps
        try:
            run_state_machine_as_test(machine, settings=options)
        except Exception as error:
            step = before + run.steps_in_example + 1
            error.add_note("\n".join([f"At step {step} of seed {seed}, after:", *run.trace]))
            raise
    return run.steps
