"""The messages of a transcript and of the CLI's store, which differ only in their spelling."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher

from memspace.node.sources.common.chats import Chat
from memspace.node.sources.common.requests import from_cursor
from memspace.node.sources.common.tool_calls import add_call, text_of
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder
from memspace.node.sources.kit.values import Fields, Json, as_text, as_time

_SUMMARY = "[Previous conversation summary]"
_INJECTED = re.compile(r"\s*<[a-z]+_[a-z_]+>")
_TIMESTAMP = re.compile(r"<timestamp>([^<]{0,100})</timestamp>")
_CLOCK = re.compile(
    r"([A-Z][a-z]{2})\w* (\d+), (\d{4}),? (?:at )?(\d+):(\d\d)\s*([AP]M)?"
    r"\s*\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_EXIT_CODE = re.compile(r"Exit code: (-?\d{1,9})\b")
_OUTPUT = re.compile(r"Command output:\n\n```\n(.*)\n```", re.DOTALL)
_MARKER = re.compile(r"\[(Thinking|Tool call|Tool result)\] ?(.*)")


def add_messages(chat: Chat, transcribed: list[Fields], stored: list[Fields]) -> None:
    """A turn is known by its place in the transcript, which a summary does not shorten.

    Its parts come from the store where that still has it, since only the store has results.
    """
    turns, richer = _by_turn(transcribed), _by_turn(stored)
    prompts = [[_prompt(turn[0]) for turn in side] for side in (turns, richer)]
    matches = SequenceMatcher(None, prompts[0][::-1], prompts[1][::-1], autojunk=False)
    if prompts[0] == prompts[1][: len(turns)]:
        turns = richer
    else:  # from the end, which is the part that the store keeps
        for ours, theirs, size in matches.get_matching_blocks():
            for step in range(1, size + 1):
                turns[-ours - step] = richer[-theirs - step]
    for messages in turns:
        chat.open(time=_time(text_of(messages[0].get("content"))))
        for message in messages:
            _add_message(chat, message)


def ask(chat: Chat, text: str) -> None:
    if (request := from_cursor(text)).kind == "prompt":
        chat.ask(text)
    else:
        chat.turn.add(request)


def _by_turn(messages: list[Fields]) -> list[list[Fields]]:
    turns: list[list[Fields]] = []
    for message in messages:
        if _prompt(message) or (not turns and message.get("role") not in ("system", "user")):
            turns.append([message])
        elif turns:
            turns[-1].append(message)
    return turns


def _prompt(message: Fields) -> str:
    return _split(text_of(message.get("content")))[0] if message.get("role") == "user" else ""


def _split(text: str) -> tuple[str, str]:
    """What the person typed, and what was put around it."""
    before, found, rest = text.partition("<user_query>")
    if text.startswith(_SUMMARY):
        return "", text
    if found:
        typed, *after = rest.rsplit("</user_query>", 1)
        return typed.strip(), _TIMESTAMP.sub("", before + "".join(after)).strip()
    text = _TIMESTAMP.sub("", text, count=1).strip()
    return ("", text) if _INJECTED.match(text) else (text, "")


def _time(text: str) -> datetime | None:
    """Such as `Sunday, Jul 26, 2026, 1:06 PM (UTC+3)`."""
    tag = _TIMESTAMP.search(text)
    found = _CLOCK.search(tag[1]) if tag else None
    if not found:
        return as_time(tag[1]) if tag else None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    hour = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        date = int(year), _MONTHS.index(month) + 1, int(day)
        local = datetime(*date, hour, int(minute), tzinfo=UTC)
        return local + offset if sign == "-" else local - offset
    except (ValueError, OverflowError):
        return None


def _add_message(chat: Chat, message: Fields) -> None:
    role, content = message.get("role"), message.get("content")
    if role == "user":
        prompt, context = _split(text_of(content))
        ask(chat, prompt)
        chat.turn.say("summary" if context.startswith(_SUMMARY) else "context", context)
    elif role in ("assistant", "tool"):
        chat.turn.say("reply", as_text(content).strip())
        for block in Fields.each(content):
            _add_block(chat, block)
    elif role != "system":
        chat.unknown(message, "line")


def _add_block(chat: Chat, block: Fields) -> None:
    turn, kind = chat.turn, block.text("type").replace("-", "_")
    call_id = block.text("toolCallId", "tool_use_id", "id")
    tool = block.text("toolName", "name")
    if kind == "text":  # a transcript has this word in place of the model's thinking
        turn.say("reply", block.text("text").strip().removesuffix("[REDACTED]").rstrip())
    elif kind in ("reasoning", "thinking"):
        turn.say("thinking", block.text("text", "thinking").strip())
    elif kind in ("tool_use", "tool_call"):
        add_call(turn, call_id or chat.next_call_id(), tool, block.get("input", block.get("args")))
    elif kind == "tool_result":
        _add_result(turn, call_id, tool, block)
    elif kind == "image":
        turn.say("reply", IMAGE_MARKER)
    elif kind != "redacted_reasoning":
        chat.unknown(block, "block")


def _add_result(turn: TurnBuilder, call_id: str, tool: str, block: Fields) -> None:
    text = text_of(block.get("result") or block.get("output") or block.get("content"))
    failed = bool(block.get("isError") or block.get("is_error"))
    if tool != "Shell":
        turn.result(call_id, text, failed=failed)
    elif found := _EXIT_CODE.match(text):
        output = _OUTPUT.search(text)
        turn.result(call_id, output[1].rstrip() if output else text, exit_code=int(found[1]))
    else:
        turn.result(call_id, text, failed=failed or None)


def messages_in_text(lines: Iterable[str]) -> list[Fields]:
    """The older transcript: a line for each role, and markers in place of blocks."""
    sections: list[tuple[str, str, list[str]]] = []
    for line in (line.rstrip("\r\n") for line in lines):
        if line in ("user:", "assistant:"):
            sections.append((line[:-1], "", []))
        elif sections and sections[-1][0] != "user" and (marker := _MARKER.match(line)):
            sections.append((marker[1], marker[2], []))
        elif sections:
            kind, _, body = sections[-1]
            if kind == "Tool call" and line[:1].strip():  # arguments are indented
                sections.append(("assistant", "", [line]))
            else:
                body.append(line)
    messages: list[Fields] = []
    waiting: list[tuple[str, str]] = []
    for number, (kind, label, body) in enumerate(sections):
        text = "\n".join(body).strip()
        block: Json = {"type": "text", "text": text}
        if kind == "user":
            waiting.clear()
        elif kind == "Thinking":
            block = {"type": "thinking", "text": f"{label}\n{text}"}
        elif kind == "Tool call":
            waiting.append((str(number), label))
            block = {"type": "tool_use", "id": str(number), "name": label, "input": _fields(body)}
        elif kind == "Tool result":
            call_id, tool = waiting.pop(0) if waiting else ("", label)
            block = {"type": "tool_result", "id": call_id, "name": tool, "result": text}
        messages.append(Fields(role="user" if kind == "user" else "assistant", content=[block]))
    return messages


def _fields(lines: list[str]) -> Json:
    fields: Json = {}
    name = "input"
    for line in lines:
        if found := re.match(r" {2}(\w+)(?:: |=)(.*)", line):
            name = found[1]
            fields[name] = found[2]
        elif line.strip():
            fields[name] = f"{fields.get(name, '')}\n{line}".lstrip()
    return fields
