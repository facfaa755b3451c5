"""What is checked after every step, of a real memspace against the model:

1. The owner, an agent and a peer see exactly the model's records, by every kind of request.
2. A hidden record is shown only after the owner's explicit choice.
3. What was forgotten never returns, and nothing else is lost, short of a restore.
4. Syncing again, in another order or under another clock changes no view.
5. A ref names one record for good, and a forked turn is found and billed once.
6. After a pull, a copy answers as its owner would.
7. No query reaches a device that shares nothing, and no query or note leaves a private workspace.

Each turn and note holds a word of its own, such as `w12x`, by which it is known in any answer.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
)
from laws.model import Model

from memspace.client import as_json
from memspace.origin.errors import NotFound
from support.sources.pi import USAGE

COMMON = "quokka"
MANY = 200
ON_DISK = ("make", "write", "fork", "move", "delete and clone", "worktree", "remove worktree")


@dataclass
class Run:
    template: Path
    steps: int = 0
    """Those after which the laws held."""
    steps_in_example: int = 0
    trace: list[str] = field(default_factory=list)
    """What the latest example did, in words."""


def words_in(value):
    return set(re.findall(r"\bw\d+x\b", as_json(value)))


def assert_equal(found, expected, law):
    assert found == expected, f"{law}: {found - expected} too many, {expected - found} missing"


def pick(among, number):
    among = list(among)
    return among[-1 - number % len(among)]


def workspaces(model):
    return model.archive.workspaces


def records(model):
    return model.archive.records


class Checked(RuleBasedStateMachine):
    def __init__(self, run):
        super().__init__()
        self.run = run
        self.model = Model(lambda *asked: self.world.is_hidden(*asked))
        self.world = None
        self.refs = {}
        """Every ref that was ever given, with its record's word."""
        self.withheld = {"agent": set(), "peer": set(), "copy": set()}
        self.is_news = False
        """Whether memspace was called, or the clock set, since the last check."""
        self.turn_to_show = count()

    def teardown(self):
        if self.world:
            self.world.close()

    def log(self, *words):
        self.run.trace.append(" ".join(str(word) for word in words if word not in ("", None)))
        self.is_news |= words[0] not in ON_DISK

    @invariant()
    def laws_hold(self):
        model, desk = self.model, self.world.desk
        self._check_refs()
        folder = pick(model.disk, len(self.run.trace)) if model.disk else None
        agent = self.world.desk_in(folder, agent=True) if folder else desk.seen_by("agent")
        for memory, expected, who in (
            (desk, model.owner_sees(), "the owner"),
            (agent, model.agent_sees(folder), f"an agent in {folder}"),
            (desk.seen_by("laptop"), model.peer_sees(), "the peer"),
        ):
            assert_equal(words_in(list(memory.export())), expected, f"law 1: {who}, export")
            if self.is_news:
                self._check(memory, expected, f"law 1: {who}")
        self.is_news = False
        self._check_withheld()
        assert not re.search(rb" w\d+x", b" ".join(self.world.heard)), "law 7: a note"
        self.world.heard.clear()
        self.run.steps += 1
        self.run.steps_in_example += 1

    def _check_refs(self):
        held = list(self.world.desk.export())
        for record in held:
            (word,) = words_in(record.parts)
            assert word not in self.model.forgotten, f"law 3: {word} is back"
            assert word in records(self.model), f"law 1: {word} should not be here"
            assert record.ref.workspace == self.model.workspace_of(word), f"law 1: {word}"
            named = self.refs.setdefault(
                f"{record.source}/{record.ref.session}/{record.ref.number}", word
            )
            assert named == word, f"law 5: {record.ref} was {named}"
        lost = records(self.model).keys() - words_in(held)
        assert not lost, f"law 3: {lost} lost"
        assert len(held) == len(records(self.model)), "law 5: a turn is held twice"

    def _check(self, memory, expected, law):
        """By every kind of request."""
        model = self.model
        notes, turns = expected & model.notes, expected - model.notes
        hits = memory.search(COMMON, origins="desk", limit=MANY).hits
        assert_equal(words_in(hits), expected, f"{law}, search")
        assert len(hits) == len(expected), f"{law}, a hit twice"

        sessions = memory.sessions(origins="desk", limit=MANY).sessions
        sizes = Counter(records(model)[word] for word in turns)
        assert_equal({(s.session_id, s.records) for s in sessions}, {*sizes.items()}, law)
        assert words_in(sessions) <= expected, f"{law}, titles"

        calls = sum(1 + bool(model.turns[word].touched) for word in turns)
        assert memory.usage(origins="desk").total.input == calls * USAGE["input"], f"{law}, usage"

        ran = memory.commands.find(origins="desk", agents=True, limit=MANY)
        assert sum(each.count for each in ran.commands) == calls - len(turns), f"{law}, history"
        assert ran.total == len(ran.commands), f"{law}, history's total"

        digest = memory.digest(origins="desk", since="2000-01-01")
        assert_equal(words_in(digest), turns, f"{law}, digest")

        assert_equal(words_in(memory.notes.list(all_projects=True)), notes, f"{law}, notes")

        recalled = words_in(memory.recall(all_projects=True, budget=100_000))
        assert notes <= recalled <= expected, f"{law}, recall"
        assert bool(recalled & turns) == bool(turns), f"{law}, recall"

        for visible in (True, False):
            if refs := [ref for ref, word in self.refs.items() if (word in expected) == visible]:
                ref, shown = pick(refs, next(self.turn_to_show)), set()
                with suppress(NotFound):
                    shown = words_in(memory.show(f"desk/any:{ref}", context=1))
                assert shown <= expected and (self.refs[ref] in shown) == visible, f"{law}, {ref}"
                assert visible or not shown, f"{law}, {ref}"

    def _check_withheld(self):
        """What is hidden only because its folder was never identified is a mere precaution."""
        model = self.model
        views = model.agent_sees(), model.peer_sees(), model.peer_sees(in_copy=True)
        unidentified = {name for name, each in workspaces(model).items() if not each.identified}
        certain = {word for word in records(model) if not model.needs(word) & unidentified}
        for (who, withheld), view in zip(self.withheld.items(), views, strict=True):
            assert not withheld & view, f"law 2: the {who} gained {withheld & view}"
            withheld |= certain - view

    def _choose(self, *readers, only=None):
        """The owner has chosen to show them more: of one workspace, or of any."""
        model = self.model
        elsewhere = {word for word in records(model) if only and only not in model.needs(word)}
        for who in readers:
            self.withheld[who] &= elsewhere

    def _follow_forks(self):
        """A forked turn may be held by any session that has it."""
        sessions = self.model.sessions
        if any(session.is_fork for session in sessions.values()):
            for record in self.world.desk.export():
                (word,) = words_in(record.parts)
                if record.source != "note" and word in records(self.model):
                    assert self.model.turns[word] in sessions[record.session_id].turns, "law 5"
                    records(self.model)[word] = record.session_id
