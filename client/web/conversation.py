"""Reads a stretch of a session, and lays its turns out: what is said, folded and left for later."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby

from msgspec import Struct

from memspace.client.memory import Memory
from memspace.client.text import count
from memspace.client.text.transcript import outcome_of, place_of
from memspace.origin.answer import Excerpt
from memspace.origin.errors import NotFound
from memspace.origin.plain_text import one_line, plain
from memspace.origin.query import MOST_HITS
from memspace.origin.ranking import timestamp
from memspace.origin.record import DOCUMENT, NOTE, SHELLS, Part, Record, SessionSummary
from memspace.origin.ref import Ref

_MOST_TURNS = 25
_TURNS_BEFORE, _TURNS_AFTER = 2, 7
"""Around a match, which is opened for a quick look."""
_MOST_PARTS, _MOST_CHARACTERS = 900, 150_000
"""In one window, of which only what is said counts towards the characters."""
_LONGEST_OPEN_RUN = 3
_MOST_OPEN_LINES = 30
_MOST_OPEN_STEPS = 6
_SUBJECT_WIDTH = 200
_SAID = ("prompt", "reply")
_CALLS = ("command", "tool_call", "edit")
_RESULTS = ("output", "tool_result")
_SUBJECT = re.compile(
    r'^ *(?:description|question|subject|pattern|query|url|\w*path|skill): "?(.+?)"?$', re.M | re.I
)
_READS = re.compile(r"^(read|view)(_?file)?$", re.I)
_DELEGATES = re.compile(r"agent|^task$", re.I)


class Result(Struct):
    ref: Ref
    part: Part


class Step(Struct):
    """A message, or a call with its result."""

    ref: Ref
    part: Part
    result: Result | None = None
    is_open: bool = False
    is_target: bool = False
    subagent: SessionSummary | None = None

    @property
    def is_said(self) -> bool:
        return self.part.kind in _SAID or bool(self.part.first_line)

    @property
    def name(self) -> str:
        names = {"command": "$", "context": "Context from the tool"}
        kind = self.part.kind
        tool = self.part.tool if kind == "tool_call" else None
        return one_line(tool or names.get(kind) or kind.replace("_", " ").capitalize(), 60)

    @property
    def subject(self) -> str:
        part = self.part
        named = _SUBJECT.search(part.text[:2000]) if part.kind == "tool_call" else None
        text = place_of(part) or part.path or (named[1] if named else part.text)
        if named and text.startswith(("/", "~/")) and text.count("/") > 4:
            text = "/".join(["…", *text.split("/")[-4:]])
        return one_line(text.lstrip("# ") if part.kind == "summary" else text, _SUBJECT_WIDTH)

    @property
    def changes(self) -> tuple[int, int]:
        text = f"\n{self.part.text}" if self.part.kind == "edit" else ""
        return text.count("\n+"), text.count("\n-")

    @property
    def lines(self) -> int:
        """That opening it shows, at about a hundred characters each."""
        texts = [self.part.text, self.result.part.text if self.result else ""]
        return sum(text.count("\n") + len(text) // 100 for text in texts)


class Run(Struct):
    """The steps between two messages."""

    steps: list[Step]

    @property
    def is_folded(self) -> bool:
        return len(self.steps) > _LONGEST_OPEN_RUN

    @property
    def is_open(self) -> bool:
        return any(step.is_target for step in self.steps)

    @property
    def failures(self) -> int:
        return sum(step.part.status == "failure" for step in self.steps)

    @property
    def tally(self) -> str:
        kinds = Counter(step.part.kind for step in self.steps)
        tools = Counter(step.name for step in self.steps if step.part.kind == "tool_call")
        files = {s.part.path: None for s in self.steps if s.part.kind == "edit" and s.part.path}
        edited = ", ".join(path.rpartition("/")[2] for path in files)
        said = [
            edited and f"edited {edited}",
            kinds["command"] and count(kinds["command"], "command"),
            *(f"{tool} ×{n}" if n > 1 else tool for tool, n in tools.most_common()),
            kinds["thinking"] and "thinking",
        ]
        return one_line(" · ".join(each for each in said if each), _SUBJECT_WIDTH)


class Turn(Struct):
    record: Record
    items: list[Step | Run]
    is_target: bool
    subagents: list[SessionSummary]
    """Those that no step of it is known to have started."""

    @property
    def title(self) -> str:
        first = next((part.text for part in self.record.parts if part.kind == "prompt"), "")
        return one_line(first or self.record.title, _SUBJECT_WIDTH)

    @property
    def outcome(self) -> str:
        return outcome_of(self.record)


class Window(Struct):
    excerpt: Excerpt
    turns: list[Turn]
    has_earlier: bool
    has_later: bool


def read_window(memory: Memory, ref: Ref, side: str = "") -> Window:
    """From the start, or around a turn; or the turns `before` or `after` it, or at the `end`."""
    most, turn = _MOST_TURNS, ref.at(ref.number)
    if ref.number is None:
        total = memory.show(turn, limit=1).session.records if side == "end" else 0
        skip = max(0, total - most - 1)
        excerpt = memory.show(turn, skip=skip, limit=most + 1)
        size = len(excerpt.records)
        start, end = (size - _fitting(excerpt.records[::-1]), size) if total else (0, 0)
        end = end or _fitting(excerpt.records)
    else:
        excerpt = memory.show(turn, context=(most if side else _TURNS_AFTER) + 1)
        records = excerpt.records
        # A record that has moved answers to its old ref, under its new one.
        numbers = [r.ref.number if r.ref.session == ref.session else None for r in records]
        if ref.number not in numbers:
            moved = memory.show(turn).records[0].ref
            ref, numbers = moved.at(moved.number, ref.part), [r.ref.number for r in records]
        at = numbers.index(ref.number)
        if side == "before" and at:
            start, end = at - _fitting(records[:at][::-1]), at
        elif side == "after" and records[at + 1 :]:
            start, end = at + 1, at + 1 + _fitting(records[at + 1 :])
        else:
            start = at - min(_TURNS_BEFORE, _fitting(records[: at + 1][::-1]) - 1)
            end = max(at + 1, start + _fitting(records[start : at + 1 + _TURNS_AFTER]))
    shown, later = excerpt.records[start:end], excerpt.records[end:]
    started = _subagents(memory, excerpt.session, shown, later)
    turns = [lay_out(r, None if side else ref, started.get(r.ref, [])) for r in shown]
    return Window(excerpt, turns, start > 0, bool(later))


def _fitting(records: Sequence[Record]) -> int:
    """How many from the first make a window: at least one, however large."""
    weights = (
        len(r.parts) / _MOST_PARTS
        + sum(len(p.text) for p in r.parts if p.kind in _SAID) / _MOST_CHARACTERS
        for r in records[:_MOST_TURNS]
    )
    return sum(total <= 1 for total in accumulate(weights)) or len(records[:1])


def _subagents(
    memory: Memory, session: SessionSummary, shown: list[Record], later: list[Record]
) -> dict[Ref, list[SessionSummary]]:
    """By the turn that was under way when each began."""
    started: dict[Ref, list[SessionSummary]] = {}
    if not shown or session.source in (*SHELLS, DOCUMENT, NOTE):
        return started
    with suppress(NotFound):
        listed = memory.sessions(
            origins=f"{session.ref.device}/*",
            sources=session.source,
            since=shown[0].time,
            until=later[0].time if later else session.ended,
            limit=MOST_HITS,
        )
        for each in sorted(listed.sessions, key=lambda each: timestamp(each.started)):
            begun = [r for r in shown + later[:1] if timestamp(r.time) <= timestamp(each.started)]
            if each.parent == session.ref.session and begun:
                started.setdefault(begun[-1].ref, []).append(each)
    return started


def lay_out(record: Record, target: Ref | None, subagents: Sequence[SessionSummary] = ()) -> Turn:
    is_target = target is not None and target.number == record.ref.number
    steps, unplaced = list(steps_of(record)), []
    for step in steps:
        places = (step.ref.part, step.result.ref.part if step.result else step.ref.part)
        step.is_target = step.is_open = is_target and target is not None and target.part in places
    for subagent in subagents:
        task = " ".join(subagent.title.removesuffix("…").split()[:6])
        calls = [s for s in steps if _DELEGATES.search(s.part.tool or "") and not s.subagent]
        if call := next((s for s in calls if task in " ".join(s.part.text.split())), None):
            call.subagent = subagent
        else:
            unplaced.append(subagent)
    items: list[Step | Run] = []
    for stands_alone, group in groupby(steps, lambda step: step.is_said or bool(step.subagent)):
        run = Run([*group])
        items += run.steps if stands_alone else [run]
    in_sight = (s for run in items if isinstance(run, Run) and not run.is_folded for s in run.steps)
    for step in [s for s in in_sight if _tells_much(s, record)][:_MOST_OPEN_STEPS]:
        step.is_open = True
    return Turn(record, items, is_target, unplaced)


def _tells_much(step: Step, record: Record) -> bool:
    part = step.part
    is_wanted = part.kind == "edit" or part.status == "failure" or step.ref.part == 1
    is_wanted = is_wanted and part.kind not in ("context", "unknown")
    return is_wanted and (step.lines <= _MOST_OPEN_LINES or record.source == NOTE)


def steps_of(record: Record) -> Iterator[Step]:
    """Their text has been through `plain`."""
    step = None
    for number, part in enumerate(record.parts, 1):
        part.text = plain(part.text).strip("\n")
        ref = record.ref.at(record.ref.number, number)
        if step and step.part.kind in _CALLS and part.kind in _RESULTS and not step.result:
            step.result = Result(ref, part)
            if _READS.search(step.part.tool or "") and step.part.status != "failure":
                part.path = step.subject  # by which it is coloured
            continue
        if step:
            yield step
        step = Step(ref, part)
    if step:
        yield step
