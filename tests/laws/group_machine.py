"""Five devices and a guest take random steps. After a quiet round of pulls:

A. Nobody reads what the model denies, and members read all else.
B. Each copy equals what its owner answers.
C. The members agree on who they are, and the guest knows of none but its host.
D. A removed device's copies stay if they were kept, and otherwise go.

The model knows the outcome of a removal only if the remover has heard all before it, so the news
is spread first. What comes after it is left to chance.
"""

import random
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from laws.group_world import GroupWorld

from memspace.node.mesh.devices.group import Group
from memspace.node.system.address import Address

DEVICES = ("desk", "laptop", "server", "tablet", "tower")
HOST, GUEST = DEVICES[0], "guest"
PROJECTS = ("api", "diary", "payroll")
LENGTH = 24
YEAR = 365 * 24 * 60
WEIGHTS = {
    "join": 4,
    "remove": 2,
    "remove_each_other": 1,
    "thief_adds": 2,
    "pair_again": 3,
    "sleep": 3,
    "write": 3,
    "forget": 2,
    "make_private": 1,
    "share": 2,
    "pull": 3,
    "snapshot": 2,
    "roll_back": 4,
    "backup": 1,
    "restore": 2,
    "step_clock": 2,
    "settle": 1,
}


class NothingToActOn(Exception):
    pass


class GroupLaws:
    def __init__(self, world, chance, trace):
        self.world, self.chance, self.trace = world, chance, trace
        self.group, self.alone = {HOST}, set(DEVICES) - {HOST}
        self.removed = {}
        """For each, what every member's copy of it must still hold."""
        self.enemies = {}
        """Removed devices that removed their remover, who alone can take them back.

        One distrusts whatever its remover pairs with meanwhile, and so stays out after any pairing.
        """
        self.written, self.forgotten, self.private = {}, set(), set()
        self.is_shared, self.rolled_back = True, set()
        self.snapshots, self.backups = {}, {}
        self.is_behind = False

    def begin(self):
        for name in DEVICES:
            self.write(name, "api")
        self.write(HOST, "diary")
        self.world.pair(HOST, GUEST, mine=False)
        with self.world.on(HOST) as memory:
            memory.devices.share(GUEST, "api", copy=True)
        self.join()
        self.join()
        self.snapshot()

    def step(self):
        self.world.minutes += 7
        while True:
            (name,) = self.chance.choices(list(WEIGHTS), WEIGHTS.values())
            with suppress(NothingToActOn):
                return getattr(self, name)()

    def join(self):
        if not (host := self._awake(self.group)) or not (joiner := self._awake(self.alone)):
            raise NothingToActOn
        if self.is_behind:
            self._spread()
        self._log(joiner, "joins through", host)
        self._pair(host, joiner)
        self.alone.remove(joiner)
        self.group.add(joiner)

    def remove(self):
        if len(self.group) < 3 or not (remover := self._awake(self.group)):
            raise NothingToActOn
        victim, keep = self._pick(self.group - {remover}), self.chance.random() < 0.5
        self._spread()
        self._log(remover, "removes", victim, "--keep" * keep)
        self.group.remove(victim)
        self.removed[victim] = {
            name: self._found(name, victim, live=False) if keep else set() for name in self.group
        }
        with self.world.on(remover) as memory:
            memory.devices.remove(victim, keep=keep)
        assert not self._found(victim, remover), "law A: a removed device reads its remover"
        if keep:  # until it hears, a member goes on copying
            for name in self.world.asleep:
                self.removed[victim].pop(name, None)

    def remove_each_other(self):
        """Then their person does as the manual says, on whichever device believed the thief."""
        if len(self.group) < 3:
            raise NothingToActOn
        owner, thief = self.chance.sample(sorted(self.group), 2)
        self._spread()
        self._log(owner, "and the thief", thief, "remove each other")
        with self.world.sleeping(DEVICES):
            for name, other in ((owner, thief), (thief, owner)):
                with self.world.on(name) as memory:
                    memory.devices.remove(other)
        self._spread()
        self.group.remove(thief)
        with self.world.sleeping(()):
            for name in sorted(self.group - {owner}):
                if thief in self._members(name):
                    with self.world.on(name) as memory:
                        memory.devices.remove(thief)
            for name in sorted(self.group - {owner}):
                if owner not in self._members(name):
                    self._pair(name, owner)
        self.removed[thief], self.enemies[thief] = {}, owner
        self.snapshots.clear()

    def thief_adds(self):
        thief = self._awake(self.removed.keys() - self.enemies.keys())
        if not thief or not (friend := self._awake(self.alone)):
            raise NothingToActOn
        self._log(thief, "was removed, and adds", friend)
        self.world.pair(thief, friend, mine=True)
        self.alone.remove(friend)

    def pair_again(self):
        if not (back := self._awake(self.removed)):
            raise NothingToActOn
        hosts = self.group & {self.enemies[back]} if back in self.enemies else self.group
        if not (host := self._awake(hosts)):
            raise NothingToActOn
        self._spread()
        self._log(back, "pairs again with", host)
        self._pair(host, back)
        self.group.add(back)
        self.removed.pop(back)
        self.enemies.pop(back, None)

    def sleep(self):
        self.world.asleep = set(self.chance.sample(DEVICES, self.chance.randrange(3)))
        self._log("asleep:", *sorted(self.world.asleep))

    def write(self, name=None, project=None):
        name, project = name or self._awake(DEVICES), project or self._pick(PROJECTS)
        word = f"w{len(self.written)}x"
        self._log(name, "writes", word, "in", project)
        self.written[word] = name, project
        session = f"00000000-0000-4000-8000-{len(self.written):012}"
        self.world.machines[name].transcript(project, session).prompt(f"zebra {word}").save()
        self._sync(name)

    def forget(self):
        name = self._awake(DEVICES)
        if not (word := self._pick(self._words(name))):
            raise NothingToActOn
        self._log(name, "forgets", word)
        with self.world.on(name) as memory:
            memory.privacy.forget(memory.search(word, origins=name).hits[0].ref.at())
        self.forgotten.add(word)

    def make_private(self):
        name = self._awake(self.group)
        projects = name and {self.written[word][1] for word in self._words(name)} - {"api"}
        if not projects:
            raise NothingToActOn
        project = self._pick(projects)
        self._log(name, "makes private", project)
        with self.world.on(name) as memory:
            memory.privacy.set_private(project)
        self.private.add(project)

    def share(self):
        self.is_shared = not self.is_shared
        self._log("the guest may read", "api" if self.is_shared else "nothing")
        with self.world.on(HOST) as memory:
            if not self.is_shared:
                memory.devices.unshare_all(GUEST)
            elif any(self.written[word][1] == "api" for word in self._words(HOST)):
                memory.devices.share(GUEST, "api", copy=True)

    def pull(self):
        self._log(name := self._awake([*DEVICES, GUEST]), "pulls")
        self._pull(name)

    def snapshot(self):
        name = self._pick([HOST, self._pick(DEVICES)])
        self._log(name, "takes a snapshot")
        saved = self.world.snapshot(name)
        self.snapshots[name] = saved, self._members(name), set(self.forgotten)

    def roll_back(self):
        """To a time when it knew a device that is still a member, and that has heard all since."""
        known = [name for name, (_, members, _) in self.snapshots.items() if members & self.group]
        if not (name := self._pick(self.group.intersection(known))):
            raise NothingToActOn
        self._spread()
        self._log(name, "is rolled back")
        saved, _, forgotten = self.snapshots.pop(name)
        self.world.roll_back(name, saved)
        self.forgotten = {w for w in self.forgotten if w in forgotten or self.written[w][0] != name}
        self._sync(name)
        self.backups.pop(name, None)
        self.rolled_back.add(name)
        self.is_behind = True
        for held in self.removed.values():
            held.pop(name, None)
        with self.world.sleeping(DEVICES), self.world.on(name) as memory:
            state = memory.devices.state
            for port in range(1, self.chance.randrange(1, 8)):  # each makes a new card
                state.remember_node(Address("127.0.0.1", port), discovery=False)
                memory.devices.tell_mine()

    def backup(self):
        self._log(name := self._pick(DEVICES), "is backed up")
        self.backups[name] = self.world.backup(name)

    def restore(self):
        if not (name := self._pick(self.backups)):
            raise NothingToActOn
        self._log(name, "is restored")
        self.world.restore(name, self.backups.pop(name))
        self._sync(name)
        for held in self.removed.values():
            held.pop(name, None)

    def step_clock(self):
        name = self._pick(DEVICES)
        self.world.skews[name] = self.chance.choice([-YEAR, -90, 0, 90, YEAR])
        self._log(name, "has a clock that is off by", self.world.skews[name], "minutes")

    def settle(self):
        self._log("all wake and pull")
        self.world.asleep = set()
        self._spread()
        for name in self.world.machines:
            self._pull(name)
        for name in sorted(self.group):
            assert self._members(name) == self.group - {name}, f"law C: {name}"
        assert not Group(self.world.machines[GUEST].state).held(), "law C: the guest"
        for reader in self.world.machines:
            self._check_reads(reader)

    def _check_reads(self, reader):
        live, copied = self._found(reader), self._found(reader, live=False)
        for owner in sorted(self.group - {reader}):
            own = {word for word, (name, _) in self.written.items() if name == owner}
            allowed, where = self._allowed(reader, owner), f"{reader} of {owner}"
            if reader in self.group or reader == GUEST:
                assert live & own == copied & own, f"law B: {where}, {live & own} {copied & own}"
            assert live & own <= allowed, f"law A: {where} reads {live & own - allowed}"
            if owner not in self.rolled_back and reader != GUEST:
                assert allowed <= live, f"law A: {where} lacks {allowed - live}"
        for owner, held in self.removed.items():
            if reader in held and reader in self.group:
                kept = {word for word in live if self.written[word][0] == owner}
                assert kept == held[reader], f"law D: {reader} of {owner}, {kept} {held[reader]}"

    def _allowed(self, reader, owner):
        projects = set(PROJECTS) - self.private if reader in self.group else set()
        if (reader, owner) == (GUEST, HOST) and self.is_shared:
            projects = {"api"}
        return {word for word in self._words(owner) if self.written[word][1] in projects}

    def _words(self, owner):
        return {w for w, (name, _) in self.written.items() if name == owner} - self.forgotten

    def _found(self, reader, owner=None, live=True):
        with self.world.sleeping(() if live else DEVICES), self.world.on(reader) as memory:
            words = {hit.title.split()[-1] for hit in memory.search("zebra", limit=200).hits}
        return {word for word in words if owner in (None, self.written[word][0])}

    def _members(self, name):
        return {
            each.name for each in self.world.machines[name].memory.devices.paired() if each.mine
        }

    def _pair(self, host, joiner):
        self.world.pair(host, joiner, mine=True)
        self.enemies = dict.fromkeys(self.enemies)

    def _spread(self):
        with self.world.sleeping(()):
            for name in self.chance.sample(DEVICES, len(DEVICES)) * 2:
                with self.world.on(name) as memory:
                    memory.devices.tell_mine()
        self.is_behind = False

    def _pull(self, name):
        with self.world.on(name) as memory:
            memory.pull()

    def _sync(self, name):
        with self.world.on(name) as memory:
            memory.sync()

    def _awake(self, names):
        return self._pick(set(names) - self.world.asleep)

    def _pick(self, among):
        return self.chance.choice(sorted(among)) if among else None

    def _log(self, *words):
        self.trace.append(" ".join(map(str, words)))


def explore(scratch, steps, seed=0):
    """Returns how many steps were taken: `steps` or a few more. A failure tells what led to it."""
    taken = 0
    while taken < steps:
        with (
            TemporaryDirectory(dir=scratch) as folder,
            GroupWorld(Path(folder), (*DEVICES, GUEST)) as world,
        ):
            laws = GroupLaws(world, random.Random(f"{seed}/{taken // LENGTH}"), trace := [])
            try:
                laws.begin()
                for _ in range(LENGTH):
                    taken += 1
                    laws.step()
                laws.settle()
            except Exception as error:
                error.add_note("\n".join([f"At step {taken} of seed {seed}, after:", *trace]))
                raise
    return taken
