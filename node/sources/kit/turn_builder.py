"""Assembles a turn from the lines of any tool, pairing calls with their results."""

import json
from collections.abc import Iterable
from datetime import datetime
from difflib import unified_diff

from memspace.node.sources.events import ModelCall, Turn
from memspace.node.sources.kit.feedback import answers_in, feedback_in
from memspace.node.sources.kit.values import as_count, as_text, as_time, describe_arguments
from memspace.origin.record import Part, PartKind

IMAGE_MARKER = "[image left out]"
NOT_RUN = "[not run]"
FULL_PARTS, FULL_CHARACTERS = 20_000, 16 * 2**20
_LONGEST_UNKNOWN = 100_000
_LONGEST_DIFFED = 2000


def timed_key(native_id: str, time: datetime | None) -> str:
    """The time, however it was spelled, keeps apart sessions whose ids are short or not random."""
    return f"{native_id}@{round(time.timestamp() * 1000) if time else ''}"


def diff_of(old: str, new: str) -> str:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > _LONGEST_DIFFED:  # difflib is quadratic
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(list(unified_diff(before, after, lineterm=""))[2:])


def unknown_text(value: object) -> str:
    """What was not understood. Cutting it short could leave half a secret unmasked."""
    text = json.dumps(value, ensure_ascii=False)
    return f"[{len(text)} characters left out]" if len(text) > _LONGEST_UNKNOWN else text


def model_call(
    call_id: str, model: object, time: object, counts: Iterable[object], with_cached: bool = False
) -> ModelCall:
    """`counts` are input, output, cache reads and cache writes. The first may hold the last."""
    sent, output, read, written = map(as_count, counts)
    return ModelCall(
        id=call_id,
        model=as_text(model) or None,
        time=time if isinstance(time, datetime) else as_time(time),
        input=max(0, sent - read - written) if with_cached else sent,
        output=output,
        cache_read=read,
        cache_write=written,
    )


class TurnBuilder:
    def __init__(self, session_id: str, key: str, time: datetime | None, cwd: str | None) -> None:
        self.turn = Turn(session_id=session_id, key=key, parts=[], time=time, ended=time, cwd=cwd)
        self._parts: list[Part] = []
        self._calls: dict[str, list[Part]] = {}
        self._results: dict[int, Part] = {}
        self._typed: dict[int, list[Part]] = {}
        """What a person said to a call, which follows its result."""
        self.model_calls: dict[str, ModelCall] = {}
        self._characters = 0

    @property
    def is_full(self) -> bool:
        """A parser that can do so goes on in a new turn, which spares this one being cut."""
        parts = len(self._parts) + len(self._results)
        return parts >= FULL_PARTS or self._characters >= FULL_CHARACTERS

    @property
    def last(self) -> Part | None:
        return self._parts[-1] if self._parts else None

    def saw(self, time: datetime | None, place: str | None = None) -> None:
        """Stretch the turn to a line's time, and note where that line worked."""
        turn = self.turn
        if time is not None:
            turn.time = turn.time or time
            turn.ended = time if turn.ended is None else max(turn.ended, time)
        if place and place != turn.cwd and place not in turn.places:
            turn.places.append(place)

    def say(self, kind: PartKind, text: str) -> None:
        if text and not text.isspace():
            self.add(Part(kind, text))

    def add(self, part: Part) -> None:
        self._parts.append(part)
        self._characters += len(part.text)

    def withdraw(self, part: Part) -> None:
        self._parts = [each for each in self._parts if each is not part]

    def unknown(self, line: object) -> None:
        self.say("unknown", unknown_text(line))

    def command(self, call_id: str, command: str) -> None:
        self._call(call_id, Part("command", command, status="unknown"))

    def edit(self, call_id: str, path: str, diff: str) -> None:
        self._call(call_id, Part("edit", diff, path=path, status="unknown"))

    def edits(self, call_id: str, edits: Iterable[tuple[str, str]]) -> None:
        for path, diff in edits:
            self.edit(call_id, path, diff)

    def tool_call(self, call_id: str, tool: str, arguments: object) -> None:
        text = describe_arguments(arguments)
        self._call(call_id, Part("tool_call", text, tool=tool, status="unknown"))

    def has_call(self, call_id: str) -> bool:
        return call_id in self._calls

    def call(self, call_id: str) -> Part | None:
        return self._calls[call_id][-1] if call_id in self._calls else None

    def is_command(self, call_id: str) -> bool:
        return any(call.kind == "command" for call in self._calls.get(call_id, ()))

    def request_failed(self, call_id: str, error: str) -> None:
        self.tool_call(call_id, "API", "model request")
        self.result(call_id, error, failed=True)

    def result(
        self,
        call_id: str,
        text: str,
        *,
        failed: bool | None = None,
        exit_code: int | None = None,
        duration_ms: int | None = None,
    ) -> None:
        """Settle a call, replacing any earlier result. `failed` defaults to the exit code."""
        if failed is None and exit_code is not None:
            failed = exit_code != 0
        if (feedback := feedback_in(text, failed, exit_code)) is not None:
            self.not_run(call_id, *feedback)
            return
        calls = self._calls.get(call_id)
        if not calls:
            self.say("tool_result", text)
            return
        for call in calls:
            call.status = "unknown" if failed is None else "failure" if failed else "success"
            call.exit_code, call.duration_ms = exit_code, duration_ms
        last = calls[-1]
        if text:
            kind: PartKind = "output" if last.kind == "command" else "tool_result"
            earlier = self._results.get(id(last))
            self._characters += len(text) - (len(earlier.text) if earlier else 0)
            self._results[id(last)] = Part(kind, text, tool=last.tool)
            if not failed and (answers := answers_in(last.tool, text)):
                self.answers(call_id, answers)

    def not_run(self, call_id: str, *feedback: str) -> None:
        """A call that was rejected or cancelled neither ran nor failed."""
        mark = [] if any(map(str.strip, feedback)) else [Part("context", NOT_RUN)]
        if call := self.call(call_id):
            self.result(call_id, "")
            self._results.pop(id(call), None)
            self._results |= {id(call): part for part in mark}
        else:
            self._parts += mark
        self.answers(call_id, feedback)

    def answers(self, call_id: str, answers: Iterable[str]) -> None:
        """A person's own words or chosen options, without the question."""
        parts = [Part("prompt", answer.strip()) for answer in answers if answer.strip()]
        if call := self.call(call_id):
            self._typed[id(call)] = parts
        else:
            self._parts += parts

    def bill(self, call: ModelCall) -> None:
        """The last word on a call's tokens wins."""
        self.model_calls[call.id] = call

    def bill_if_any(self, call: ModelCall) -> None:
        if call.input or call.output or call.cache_read or call.cache_write:
            self.bill(call)

    def build(self) -> Turn:
        results, typed = self._results, self._typed
        groups = ((part, results.get(id(part)), *typed.get(id(part), ())) for part in self._parts)
        self.turn.parts = [part for group in groups for part in group if part]
        self.turn.calls = list(self.model_calls.values())
        return self.turn

    def _call(self, call_id: str, part: Part) -> None:
        self.add(part)
        self._calls.setdefault(call_id, []).append(part)
