"""The turns of a file whose lines have ids, and in which undone turns stay."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from memspace.node.sources.events import Event, Rewound, Session, Skipped
from memspace.node.sources.kit.json_lines import Checkpoint, NeedsHistory
from memspace.node.sources.kit.turn_builder import TurnBuilder, timed_key
from memspace.node.sources.kit.values import Fields, Json


@dataclass(eq=False, repr=False, slots=True)
class Node:
    key: str = ""
    """Empty until the turn is known to be this session's own: a fork cannot undo its parent's."""
    parent: "Node | None" = None

    def path(self) -> Iterator["Node"]:
        """This turn and those that led to it, latest first."""
        node = self
        while node.parent is not None:
            yield node
            node = node.parent

    def route_to(self, end: "Node") -> tuple[list["Node"], list["Node"]]:
        """The turns left and the turns returned to, earliest first."""
        paths = ([], []) if end is self else ([*self.path()][::-1], [*end.path()][::-1])
        shared = sum(map(operator.is_, *paths))
        return paths[0][shared:], paths[1][shared:]


class TreeParser:
    """A `LineParser` that keeps the turns and their tree. A subclass reads the lines, in `take`.

    A fork's copy of a turn has the key of its original, so the archive stores one of them.
    """

    def __init__(self, session: Session, state: Json | None) -> None:
        self.session = Session(**state["session"]) if state else session
        self.root = self.tip = Node()
        self.open: TurnBuilder | None = None
        self.turn_of: dict[str, Node] = {}
        self.resumed = state is not None
        self._count: int = state["turns"] if state else 0
        self._line_id = ""
        self._time: datetime | None = None
        self._copied = self._open_is_copy = False
        self._abandoned: dict[str, bool] = {}
        self._announced: Session | None = None
        self._events: list[Event] = []
        self.checkpoint: Checkpoint | None = None

    def take(self, line: Fields) -> None:
        raise NotImplementedError

    def saved(self) -> Json:
        """What the subclass needs back in `state` when it resumes."""
        return {}

    def feed(self, line: Json) -> list[Event | Checkpoint]:
        self.checkpoint = None
        self.take(Fields(line))
        events, self._events = self._events, []
        return [*events, self.checkpoint] if self.checkpoint else [*events]

    def finish(self) -> Iterator[Event]:
        self.close()
        yield from self._events
        for abandoned in (True, False):
            if keys := [key for key, state in self._abandoned.items() if state == abandoned]:
                yield Rewound(keys, abandoned, self.session.id)

    def stand_at(self, line_id: str, time: datetime | None, copied: bool = False) -> None:
        """Say which line is being read, and whether a fork copied it."""
        self._line_id, self._time, self._copied = line_id, time, copied
        if line_id:
            self.turn_of[line_id] = self.tip

    def start(self) -> TurnBuilder:
        """Begin a turn at this line. A later read can take up the file here."""
        self.close()
        facts = ("id", "cwd", "parent_id", "fork_of")
        session = {name: getattr(self.session, name) for name in facts}
        self.checkpoint = Checkpoint({"session": session, "turns": self._count, **self.saved()})
        return self._begin()

    def turn(self) -> TurnBuilder:
        """The turn that this line belongs to. What a fork adds never joins a copy."""
        if self._open_is_copy and not self._copied:
            self.close()
        turn = self.open or self._begin()
        turn.saw(self._time)
        return turn

    def aside(self, text: str) -> None:
        """What the tool injected, which is not worth a turn of its own."""
        if self.open and self._open_is_copy == self._copied:
            self.open.say("context", text)

    def unknown(self, value: object, reason: str = "unknown line type") -> None:
        self.turn().unknown(value)
        self._events.append(Skipped(reason))

    def find(self, line_id: str) -> Node | None:
        if line_id not in self.turn_of:
            self.need_history()
        return self.turn_of.get(line_id)

    def go_to(self, node: Node) -> None:
        """Carry on from the end of another turn."""
        if node is not self.tip:
            self.close()
            left, live = ({turn.key for turn in end.path()} for end in (self.tip, node))
            self._abandoned |= {key: key in left for key in sorted(left ^ live)}
            self.tip = node

    def go_to_start(self) -> None:
        self.need_history()
        self.go_to(self.root)

    def need_history(self) -> None:
        if self.resumed:
            raise NeedsHistory

    def close(self) -> None:
        if self.session != self._announced and (self.open or self._count):
            self._announced = replace(self.session)
            self._events.append(replace(self.session))
        if self.open:
            self._events.append(self.open.build())
        self.open, self._open_is_copy = None, False

    def _begin(self) -> TurnBuilder:
        key = timed_key(self._line_id or f"{self.session.id}/{self._count}", self._time)
        self._count += 1
        self.tip = Node(key, self.tip)
        if self._line_id:
            self.turn_of[self._line_id] = self.tip
        self.open = TurnBuilder(self.session.id, key, self._time, self.session.cwd)
        self._open_is_copy = self._copied
        return self.open


class Branches:
    """Finds rewinds that leave no marker: the next prompt just continues an earlier line.

    It remembers every line of the open turn, but only the last ones of each closed turn.
    """

    def __init__(self, resumed: bool) -> None:
        self.tip = self._root = Node()
        self._resumed = resumed
        self._nodes: dict[str, Node] = {}
        self._ends: dict[str, Node | None] = {}
        self._open: dict[str, Node | None] = {}
        self._last_message = ""
        self._chained = False

    def knows(self, line_id: str) -> bool:
        return line_id in self._open or line_id in self._ends

    def add_message(self, line_id: str, parent_id: str | None) -> None:
        """Parallel calls make messages hang anywhere, so these always belong to the open turn."""
        if line_id:
            self._open[line_id] = self.tip
            self._last_message = line_id
        if parent_id:
            self._chained = True

    def add_aside(self, line_id: str, parent_id: str | None) -> None:
        """A hook's output or the like, which may come between a rewind and its prompt."""
        if line_id:
            self._open[line_id] = self._find(parent_id) if parent_id else self.tip

    def start_turn(self, key: str, parent_id: str | None) -> tuple[list[Node], list[Node]]:
        """The turns left and the turns returned to. With no `parent_id` it just follows on."""
        parent = self._parent(parent_id)
        for line_id in (self._last_message, next(reversed(self._open), "")):
            if line_id in self._open:
                self._ends[line_id] = self._open[line_id]
        self._open, self._chained = {}, False
        if parent_id is not None:
            self._ends[parent_id] = parent
        repeated = self._nodes.get(key)
        node = self._nodes[key] = repeated or Node("", parent)
        before, self.tip = self.tip, node
        return before.route_to(repeated or parent)

    def _parent(self, parent_id: str | None) -> Node:
        if parent_id is None or self.tip is self._root or not (parent_id or self._chained):
            return self.tip
        parent = self._find(parent_id)
        if parent is None and self._resumed:
            raise NeedsHistory
        return parent or self.tip

    def _find(self, line_id: str) -> Node | None:
        return self._open[line_id] if line_id in self._open else self._ends.get(line_id)
