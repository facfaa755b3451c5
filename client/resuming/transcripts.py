"""Writes a conversation as Claude Code or Codex would have. No line holds a setting."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple

from memspace.client.resuming.conversation import Call, Said, Step
from memspace.node.sources.kit.values import Json
from memspace.node.sources.resumed import COPY_KEY, ORIGINATOR
from memspace.origin.ref import Ref

_LONGEST_SLUG, _LONGEST_NAME = 200, 64


class Transcript(NamedTuple):
    path: str
    """Within the agent's own folder."""
    lines: list[Json]


def for_claude(steps: Sequence[Step], session_id: str, cwd: str, last: Ref) -> Transcript:
    """`cwd` has its links resolved, as Claude Code names the folder after that."""
    lines: list[Json] = []
    parent = None
    runs = groupby(_claude_blocks(steps), lambda told: told[0])
    messages = [(role, [block for _, block in run]) for role, run in runs]
    start = datetime.now(UTC) - timedelta(milliseconds=len(messages))
    for number, (role, blocks) in enumerate(messages):
        is_prompt = role == "user" and len(blocks) == 1 and "text" in blocks[0]
        line = {"type": role, "uuid": str(uuid.uuid4()), "parentUuid": parent}
        lines.append(
            {
                **line,
                "sessionId": session_id,
                "cwd": cwd,
                "timestamp": _stamp(start + timedelta(milliseconds=number)),
                COPY_KEY: {"from": str(last)},
                "message": {"role": role, "content": blocks[0]["text"] if is_prompt else blocks},
            }
        )
        parent = line["uuid"]
    return Transcript(f"projects/{_slug(cwd)}/{session_id}.jsonl", lines)


def for_codex(steps: Sequence[Step], session_id: str, cwd: str, last: Ref) -> Transcript:
    now = datetime.now().astimezone()
    meta = {"id": session_id, "timestamp": _stamp(now), "cwd": cwd}
    told = [("session_meta", meta | {"originator": ORIGINATOR, "cli_version": "0.0.0"})]
    lines = [
        {"timestamp": _stamp(now), "type": kind, "payload": payload}
        for kind, payload in (*told, *_codex_payloads(steps))
    ]
    name = f"rollout-{now:%Y-%m-%dT%H-%M-%S}-{session_id}.jsonl"
    return Transcript(f"sessions/{now:%Y/%m/%d}/{name}", lines)


def _claude_blocks(steps: Sequence[Step]) -> Iterator[tuple[str, Json]]:
    for step in steps:
        if isinstance(step, Said):
            yield step.role, {"type": "text", "text": step.text}
            continue
        id_, (name, arguments) = _new_id("toolu"), _tool(step, "Bash", "command")
        yield "assistant", {"type": "tool_use", "id": id_, "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": id_, "content": step.result}
        yield "user", {**result, "is_error": step.failed}


def _codex_payloads(steps: Sequence[Step]) -> Iterator[tuple[str, Json]]:
    """The model gets the items, and the person sees the events."""
    for step in steps:
        if isinstance(step, Said):
            kind, event = ("input", "user") if step.role == "user" else ("output", "agent")
            message = {"type": "message", "id": _new_id("msg"), "role": step.role}
            content = [{"type": f"{kind}_text", "text": step.text}]
            yield "response_item", {**message, "content": content}
            yield "event_msg", {"type": f"{event}_message", "message": step.text}
            continue
        id_, (name, arguments) = _new_id("call"), _tool(step, "exec_command", "cmd")
        call = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        output = f"Failed: {step.result}" if step.failed else step.result
        yield "response_item", {"type": "function_call", "call_id": id_, **call}
        yield "response_item", {"type": "function_call_output", "call_id": id_, "output": output}


def _tool(call: Call, shell: str, argument: str) -> tuple[str, Json]:
    """Only a command keeps a real tool's name, or the model would copy unfit arguments."""
    if call.kind == "command":
        return shell, {argument: call.text}
    if call.kind == "edit":
        return "earlier_edit", {"path": call.name, "diff": call.text}
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"earlier_{call.name or 'tool'}")
    return name[:_LONGEST_NAME], {"arguments": call.text}


def _new_id(kind: str) -> str:
    return f"{kind}_memspace_{uuid.uuid4().hex[:24]}"


def _slug(cwd: str) -> str:
    """Claude Code counts in UTF-16, and takes any ending after a cut."""
    slug = re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (found[0] > "\uffff")), cwd)
    if len(slug) <= _LONGEST_SLUG:
        return slug
    return f"{slug[:_LONGEST_SLUG]}-{sha256(slug.encode()).hexdigest()[:8]}"


def _stamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
