"""Decides which turn a step belongs to, since nothing in the conventions marks one.

What is remembered here outlives the text that it came from, so it is ids and times only.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from memspace.node.sources.common.tool_calls import command_in, command_line, edits_in
from memspace.node.sources.events import ModelCall
from memspace.node.sources.kit.values import as_exit_code, as_object, describe_arguments, unwrapped
from memspace.origin.record import Part, Status

UNIQUE_ID_LENGTH = 16
"""A shorter id may be a counter, which other programs use too."""

StepKind = Literal["call", "tool", "agent", "other"]
"""`call` is one to a model; `agent` encloses a run of them."""

_SHELL_WORDS = ("bash", "shell", "terminal", "exec", "command", "cmd", "zsh")
_EDIT_WORDS = ("edit", "write", "replace", "create", "patch")
_REMEMBERED = 500


class ToolUse(Struct, kw_only=True):
    """As much as one signal knows about a call."""

    id: str
    name: str = ""
    arguments: object = None
    result: object = None
    failed: bool | None = None
    exit_code: int | None = None
    duration_ms: int | None = None

    def parts(self) -> list[Part]:
        """One part for the call, or for each file that it edits, and then its result."""
        output = as_object(structured(self.result))
        codes = self.exit_code, *map(output.get, ("exit_code", "exitCode", "returncode"))
        code = as_exit_code(next((code for code in codes if code is not None), None))
        calls = self._calls()
        # That a shell tool worked says nothing about its command.
        fine = code == 0 or (self.failed is False and calls[0].kind != "command")
        status: Status = "failure" if code or self.failed else "success" if fine else "unknown"
        for call in calls:
            call.status, call.exit_code, call.duration_ms = status, code, self.duration_ms
        text = "" if self.result is None else describe_arguments(output or self.result)
        return [*calls, Part("tool_result", text)] if text else calls

    def _calls(self) -> list[Part]:
        arguments, name = structured(self.arguments), self.name.lower()
        command = command_in(as_object(arguments)) or command_line(arguments)
        if command and any(word in name for word in _SHELL_WORDS):
            return [Part("command", command)]
        if any(word in name for word in _EDIT_WORDS) and (edits := edits_in(arguments)):
            return [Part("edit", edit.diff, path=edit.path) for edit in edits]
        text = describe_arguments(arguments) if arguments else ""
        return [Part("tool_call", text, tool=self.name or None)]


class Step(Struct, kw_only=True):
    """What one span or event adds to a conversation, before it is known to which turn."""

    kind: StepKind
    id: str
    """The same for a span and its events."""
    start: int
    end: int
    trace: str = ""
    is_root: bool = False
    session: str = ""
    turn: str = ""
    """The tool's own id for the turn, where it has one."""
    native: str = ""
    """The source that reads this tool's transcripts."""
    cwd: str | None = None
    from_events: bool = False
    opens: bool = False
    resumes: bool = False
    """Its input ends with the model's own words, so its prompt may have been told before."""
    depth: int = 0
    """How many prompts its history holds, or 0 if that is not known."""
    heard: list[Part] = []
    """The input that is new."""
    results: list[ToolUse] = []
    said: list[Part | ToolUse] = []
    usage: ModelCall | None = None
    skipped: list[str] = []


def structured(value: object) -> object:
    """An attribute may hold a structure, or its JSON."""
    inner = unwrapped(value)
    return inner if isinstance(inner, dict | list) else value


class KnownTurn(Struct, kw_only=True, eq=False, omit_defaults=True):
    key: str
    session: str = ""
    """Empty until a span names the conversation."""
    start: int
    end: int = 0
    depth: int = 0
    opener: str = ""
    """The step that brought the prompt, once it has arrived."""
    traces: set[str] = set()
    steps: set[str] = set()
    heard: set[str] = set()
    """The calls whose message events are all told."""
    asked: dict[str, dict[str, int]] = {}
    """For each tool call's id, the steps that asked for it and when. Some models reuse ids."""
    answered: set[str] = set()
    first_billed: str = ""

    def times_asked(self, call: str, step: Step) -> int:
        """Before this step."""
        askers = self.asked.get(call, {}).items()
        return sum(asker != step.id and time <= step.start for asker, time in askers)


class Turns(Struct):
    known: list[KnownTurn] = []
    """The one used longest ago comes first."""
    sessions: dict[str, str] = {}
    """The conversation of each trace that has named one."""

    def name_trace(self, step: Step) -> list[KnownTurn]:
        """Share a conversation's id across a trace. Returns the turns that had lacked it."""
        if not step.trace:
            return []
        if not step.session:
            step.session = self.sessions.get(step.trace, "")
            return []
        self.sessions.setdefault(step.trace, step.session)
        if len(self.sessions) > _REMEMBERED:
            del self.sessions[next(iter(self.sessions))]
        unnamed = [turn for turn in self.known if not turn.session and step.trace in turn.traces]
        for turn in unnamed:
            turn.session = step.session
        return unnamed

    def place(self, step: Step) -> KnownTurn:
        key = f"{step.session}:{step.turn}" if step.turn else step.id
        if step.resumes and any(
            turn.opener not in ("", step.id) and turn.depth == step.depth
            for turn in self._near(step)
            if step.trace in turn.traces
        ):
            step.opens = False
        if step.turn:
            turn = _latest(turn for turn in self.known if turn.key == key)
        elif step.opens and step.kind == "call":
            turn = self._opened_by(step)
        else:
            turn = self._going(step)
        if turn:
            self.known.remove(turn)
        turn = turn or KnownTurn(key=key, session=step.session, start=step.start)
        self.known[:] = *self.known[-_REMEMBERED:], turn
        if step.opens and step.kind == "call":
            turn.opener = step.id
        turn.start = min(turn.start, step.start) or max(turn.start, step.start)
        turn.end, turn.depth = max(turn.end, step.end), turn.depth or step.depth
        turn.steps.add(step.id)
        turn.traces.update(filter(None, [step.trace]))
        return turn

    def asker(self, call: str, step: Step) -> KnownTurn | None:
        unique = len(call) >= UNIQUE_ID_LENGTH and call.replace("_", "").isalnum()
        turns = self.known if unique and not step.session else self._near(step)
        return _latest(t for t in turns if call in t.asked and t.times_asked(call, step))

    def _opened_by(self, step: Step) -> KnownTurn | None:
        """The turn that the rest of it began, if that came first."""
        if same := _latest(turn for turn in self.known if turn.opener == step.id):
            return same
        near = self._near(step)
        if own := _latest(turn for turn in near if step.id in turn.steps and not turn.opener):
            return own
        opened = [turn.start for turn in near if turn.opener and turn.start > step.start]
        asks = {getattr(said, "id", "") for said in step.said}
        waiting = (
            turn
            for turn in near
            if not turn.opener
            and not any(start <= turn.start for start in opened)
            and (
                step.trace in turn.traces
                or (turn.start >= step.start and (turn.depth == step.depth or asks & turn.answered))
            )
            and not (
                turn.depth and step.depth and turn.depth < step.depth and turn.end < step.start
            )
        )
        return min(waiting, key=lambda turn: turn.start, default=None)

    def _going(self, step: Step) -> KnownTurn | None:
        near = self._near(step)
        if own := _latest(turn for turn in near if step.id in turn.steps):
            return own
        traced = [turn for turn in near if step.trace in turn.traces]
        if step.kind == "agent":
            return _latest(turn for turn in traced if step.start <= turn.start <= step.end)
        for use in step.results:
            asker = self.asker(use.id, step)
            if asker and (len(use.id) >= UNIQUE_ID_LENGTH or asker in traced):
                return asker
        # Without a span around the turn, each of its steps is a trace of its own.
        alone = not step.trace or (step.is_root and (step.results or step.kind == "tool"))
        fitting = [t for t in (near if alone else traced) if not 0 < t.depth < step.depth]
        earlier = _latest(turn for turn in fitting if turn.start <= step.start)
        later = (t for t in fitting if not t.opener and (t in traced or t.depth == step.depth))
        return earlier or min(later, key=lambda turn: turn.start, default=None)

    def _near(self, step: Step) -> list[KnownTurn]:
        return [
            turn
            for turn in self.known
            if (turn.session == step.session if step.session else step.trace in turn.traces)
            or step.id in turn.steps
        ]


def _latest(turns: Iterable[KnownTurn]) -> KnownTurn | None:
    return max(reversed(list(turns)), key=lambda turn: turn.start, default=None)
