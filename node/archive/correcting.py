"""Corrects who said what in a record of the first format, whose transcript may be gone.

Each part keeps its place, and so its ref. One that is new is appended.
"""

import re
from itertools import groupby, takewhile

from memspace.node.sources.claude.speakers import who_said
from memspace.node.sources.common.requests import from_codex, from_cursor, steering_in
from memspace.node.sources.kit.feedback import answers_in, feedback_in
from memspace.node.sources.kit.turn_builder import NOT_RUN
from memspace.origin.record import Part

_CALLS = ("command", "tool_call", "edit")
_BUTTON = r'@\w+ (?:Try Again|(?:Continue|Pause): "Continue to iterate\?")'


def correct(source: str, parts: list[Part]) -> None:
    """It changes nothing the second time."""
    typed: list[str] = []
    for part in parts:
        if part.kind == "prompt":
            typed += _correct_prompt(source, part)
        elif part.kind == "context" and source in ("gemini", "qwen") and steering_in(part.text):
            part.kind, part.text = "prompt", steering_in(part.text)
    calls: list[Part] = []
    for part in parts:
        if part.kind in ("output", "tool_result"):
            typed += _correct_result(calls, part)
        calls = [*calls, part] if part.kind in _CALLS else []
    held = {part.text for part in parts if part.kind == "prompt"}
    parts += [Part("prompt", text) for text in typed if text not in held]
    if source == "goose":
        _join_thoughts(parts)


def _correct_prompt(source: str, part: Part) -> list[str]:
    """Returns what the person added to it."""
    if source == "claude" and (said := who_said({}, [part.text])).kind in ("plan", "notice"):
        part.kind, part.text = "summary", said.text
        return [said.feedback] if said.feedback else []
    if source in ("codex", "cursor"):
        request = (from_codex if source == "codex" else from_cursor)(part.text)
        part.kind, part.text = request.kind, request.text
    elif source in ("gemini", "qwen"):
        part.text = steering_in(part.text) or part.text
    elif source == "vscode" and re.fullmatch(_BUTTON, part.text):
        part.kind = "context"
    return []


def _correct_result(calls: list[Part], result: Part) -> list[str]:
    """Returns the person's words that have no part to take. A patch is several `calls`."""
    call = calls[-1] if calls else Part("tool_call", "", status="failure")
    failed = None if call.status == "unknown" else call.status == "failure"
    feedback = feedback_in(result.text, failed, call.exit_code)
    if feedback is None:
        return [] if failed else answers_in(call.tool, result.text)
    for each in takewhile(lambda each: each.status == "failure", reversed(calls)):
        each.status, each.exit_code, each.duration_ms = "unknown", None, None
    result.kind, result.text = ("prompt", feedback[0]) if feedback else ("context", NOT_RUN)
    result.tool, result.recalled = None, False
    return feedback[1:]


def _join_thoughts(parts: list[Part]) -> None:
    """Each token had a part."""
    for is_thought, run in groupby(parts[:], lambda part: part.kind == "thinking"):
        first, *rest = run
        for token in rest if is_thought else ():
            first.text += token.text
            token.kind, token.text = "context", ""
