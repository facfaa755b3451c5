"""Retells a session's records as a conversation that fits a model's context."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from memspace.node.sources.resumed import link_in
from memspace.origin.plain_text import one_line, plain, whole_characters
from memspace.origin.recall import Decision
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref


class Said(NamedTuple):
    role: Literal["user", "assistant"]
    text: str
    """Never blank."""


class Call(NamedTuple):
    kind: Literal["command", "edit", "tool_call"]
    name: str
    """The tool, or the edited file."""
    text: str
    result: str
    """Never blank."""
    failed: bool


Step = Said | Call


class Retelling(NamedTuple):
    steps: list[Step]
    """Unless there are none, the user's come first, and the assistant's last."""
    left_out: list[Record]
    is_cut: bool


_CALLS, _RESULTS = ("command", "edit", "tool_call"), ("output", "tool_result")
_REMINDER = re.compile(r"(?ms)^<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>$")
"""What Claude Code and Qwen Code inject into a tool's result."""
_STEP_BYTES = 100
"""What a step costs besides its text."""
_NO_PROMPT, _NO_REPLY = Said("user", "[Go on.]"), Said("assistant", "[The turn ended here.]")


def retell(records: Sequence[Record], room: int) -> Retelling:
    """In about `room` bytes. The goal and the last turns stay, then what was asked and answered."""
    turns = [(r, steps) for r in records if (steps := _turn(r, room // 8, room // 8))]
    if sum(_size(steps) for _, steps in turns) <= room:
        return Retelling([step for _, steps in turns for step in steps], [], False)
    (first, _), *later = turns
    goal = _gist(_turn(first, room // 12, 0), first.ref) if later else []
    kept: dict[Ref, list[Step]] = {first.ref: goal}
    left = room - _size(goal)
    in_full = True
    for record, _ in reversed(later or turns):
        steps = _turn(record, room // 12, max(room // 100, 400))
        if record is turns[-1][0]:
            steps = _ending(steps, record.ref, left * 3 // 4)
        elif not (in_full := in_full and left - _size(steps) >= room // 4):
            steps = _gist(_turn(record, max(room // 100, 400), 0), record.ref)
        if _size(steps) > left:
            break
        kept[record.ref] = steps
        left -= _size(steps)
    told = [step for record, _ in turns for step in kept.get(record.ref, ())]
    return Retelling(told, [record for record, _ in turns if record.ref not in kept], True)


def describe_cut(retelling: Retelling, decisions: Sequence[Decision], room: int) -> list[str]:
    """Paragraphs, in about `room` bytes. Both lists are oldest first, and lose their oldest."""
    paragraphs = ["The session was cut to fit. `memspace show REF` or memory_show gives any turn."]
    decided = [
        f'- "{one_line(each.text, 400)}"'
        + (f' to "{one_line(each.question, 200)}"' if each.question else "")
        + f" ({each.ref})"
        for each in decisions
    ]
    if lines := _last_lines(decided, room * 2 // 3):
        paragraphs.append("\n".join(["Decided in it, oldest first:", *lines]))
    if gone := retelling.left_out:
        titles = [f"- {record.ref} {one_line(record.title, 100)}" for record in gone]
        heading = f"Left out after the first turn: {gone[0].ref} to {gone[-1].ref}, ending with"
        lines = _last_lines(titles, room - _bytes("".join(paragraphs)))
        paragraphs.append("\n".join([heading, *lines]))
    return paragraphs


def as_text(steps: Iterable[Step]) -> str:
    """Every line of the session is quoted, so that none can pass for a heading."""
    blocks = []
    for step in steps:
        if isinstance(step, Said):
            blocks.append(f"## {step.role.capitalize()}\n{_quoted(step.text)}")
        else:
            what = {"command": "Ran", "edit": "Edited", "tool_call": "Called"}[step.kind]
            name = "" if step.kind == "command" else f" {one_line(step.name, 200)}"
            outcome = "Failed" if step.failed else "Result"
            blocks.append(
                f"{what}{name}:\n{_quoted(step.text)}\n{outcome}:\n{_quoted(step.result)}"
            )
    return "\n\n".join(blocks)


def _turn(record: Record, longest_message: int, longest_output: int) -> list[Step]:
    steps = list(_steps(record, longest_message, longest_output))
    if steps and not _is_by("user", steps[0]):
        steps.insert(0, _NO_PROMPT)
    return steps if not steps or _is_by("assistant", steps[-1]) else [*steps, _NO_REPLY]


def _steps(record: Record, longest_message: int, longest_output: int) -> Iterator[Step]:
    """Thinking, injected context and what memspace recalled are not among them."""
    pairs = pairwise([*record.parts, Part("unknown", "")])
    for number, (part, after) in enumerate(pairs, 1):
        ref, previous = record.ref.at(record.ref.number, number), record.parts[max(number - 2, 0)]
        if part.recalled or link_in(part):
            continue
        if part.kind in ("prompt", "summary", "reply"):
            if text := _clipped(part.text, longest_message, ref):
                yield Said("assistant" if part.kind == "reply" else "user", text)
        elif part.kind in ("command", "edit", "tool_call"):
            result = after if after.kind in _RESULTS else None
            text = _clipped(part.text, longest_output, ref)
            shown = _result(part, result, longest_output, ref.at(ref.number, number + 1))
            failed = "failure" in (part.status, result and result.status)
            name = part.path if part.kind == "edit" else part.tool
            yield Call(part.kind, _clipped(name or "", 1000, ref), text, shown, failed)
        elif part.kind in _RESULTS and previous.kind not in _CALLS:  # a subagent's answer, say
            shown = _result(part, part, longest_output, ref)
            name = _clipped(part.tool or "", 1000, ref)
            yield Call("tool_call", name, "", shown, part.status == "failure")


def _result(call: Part, result: Part | None, longest: int, ref: Ref) -> str:
    if result and result.recalled:
        text = "[left out: it quotes memspace]"
    else:
        text = _clipped(_REMINDER.sub("", result.text), longest, ref) if result else ""
    code = f"Exit code {call.exit_code}\n" if call.exit_code else ""
    return f"{code}{text}".strip() or ("[done]" if call.status == "success" else "[no output]")


def _gist(steps: list[Step], ref: Ref) -> list[Step]:
    """What was asked, and the last thing said."""
    return _ending(steps, ref, 0)


def _ending(steps: list[Step], ref: Ref, room: int) -> list[Step]:
    """A turn's first and last steps, and as many before the last as fit."""
    start, left = len(steps) - 1, room - _size([steps[0], steps[-1]])
    while start > 1 and (left := left - _size([steps[start - 1]])) >= 0:
        start -= 1
    gap = [Said("assistant", f"[Steps left out: {start - 1}. See {ref}]")] if start > 1 else []
    return [steps[0], *gap, *steps[start:]]


def _clipped(text: str, longest: int, ref: Ref) -> str:
    text = plain(whole_characters(text)).strip("\n").rstrip()
    if len(data := text.encode()) <= longest:
        return text
    half = longest // 2
    head, tail = (end.decode(errors="ignore") for end in (data[:half], data[len(data) - half :]))
    # What is left of a mask would pass for the text under it.
    head, tail = re.sub(r"\[[A-Z]*(?::[\w-]*)?\Z", "", head), re.sub(r"\A[\w:-]*\]", "", tail)
    return f"{head}\n[Cut. All of it is at {ref}]\n{tail}"


def _last_lines(lines: Sequence[str], room: int) -> Sequence[str]:
    start = len(lines)
    while start and (room := room - _bytes(lines[start - 1]) - 1) >= 0:
        start -= 1
    return lines[start:]


def _is_by(role: str, step: Step) -> bool:
    return isinstance(step, Said) and step.role == role


def _size(steps: Iterable[Step]) -> int:
    texts = (s.text if isinstance(s, Said) else s.name + s.text + s.result for s in steps)
    return sum(_STEP_BYTES + _bytes(text) + 2 * text.count("\n") for text in texts)


def _bytes(text: str) -> int:
    """Closer to tokens than characters are, across scripts."""
    return len(text.encode())


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())
