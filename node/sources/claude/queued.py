"""Messages typed while the model works, most of which never get a line of their own.

Each is a prompt where it was typed, unless the person takes it back or a later line repeats it.
The log seldom says which message an operation took, and leaves some operations out.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from memspace.node.sources.claude.messages import OpenTurn, read_user_line
from memspace.node.sources.claude.speakers import Said
from memspace.node.sources.kit.values import Json
from memspace.origin.record import Part

_ELEMENT = re.compile(r"<([a-z]+-[a-z-]+)[ >].*</\1>", re.DOTALL)
_LONGEST_WAIT = 4
"""In turns. A message that was waiting when Claude Code was killed is never taken."""


@dataclass(eq=False)
class _Message:
    part: Part
    turn: OpenTurn | None = None
    delivered: bool = False
    """Within a turn, so that a later prompt with the same words is another message."""
    waited: int = 0


class Queue:
    def __init__(self, emit: Callable[[OpenTurn], None]) -> None:
        self._emit = emit
        self._messages: list[_Message] = []
        self._dequeued = False

    @property
    def is_empty(self) -> bool:
        return not self._messages

    def feed(self, line: Json, turn: OpenTurn | None) -> None:
        operation, said = line.get("operation"), read_user_line({}, line.get("content"))
        is_typed = said.kind in ("prompt", "builtin") and not _ELEMENT.match(said.text)
        waiting = [message for message in self._messages if not message.delivered]
        named = [message for message in waiting if _holds(said.text, message)]
        if operation == "enqueue" and is_typed:
            self._messages.append(_Message(Part("prompt", said.text)))
            self._place(self._messages[-1], turn)
        elif operation == "remove":
            for message in (named if said.text else waiting)[:1]:
                message.delivered = True
                self._place(message, turn)
        elif operation == "popAll":
            for message in named if said.text else [m for m in waiting if not m.waited]:
                self._withdraw(message)
        elif operation == "dequeue":
            self._dequeued = True

    def repeated(self, said: Said, starts_turn: bool) -> None:
        """A line says it again, and who wrote it. It may join several, or fill in a paste."""
        may_be_any = self._dequeued or not starts_turn
        candidates = [message for message in self._messages if may_be_any or not message.delivered]
        found = {m.part.text: m for m in candidates if _holds(said.text, m)}
        waiting = [m for m in candidates if not m.delivered and "[Pasted text #" in m.part.text]
        for message in list(found.values()) or waiting[: may_be_any and said.kind == "prompt"]:
            self._withdraw(message)

    def next_turn(self) -> None:
        self._dequeued = False
        for message in self._messages:
            message.waited += 1
        self._messages = [m for m in self._messages if not m.delivered and m.waited < _LONGEST_WAIT]

    def _place(self, message: _Message, turn: OpenTurn | None) -> None:
        if message.turn is None and turn and not turn.needs:
            message.turn = turn
            turn.add(message.part)

    def _withdraw(self, message: _Message) -> None:
        self._messages.remove(message)
        if turn := message.turn:
            turn.withdraw(message.part)
            if turn.emitted:
                self._emit(turn)


def _holds(text: str, message: _Message) -> bool:
    return f"\n{message.part.text.removeprefix('!').strip()}\n" in f"\n{text.removeprefix('!')}\n"
