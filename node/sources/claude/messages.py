"""Reads the lines and content blocks of a conversation into the turn that is open."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from memspace.node.sources.claude.speakers import Said, answers_in, who_said
from memspace.node.sources.common.tool_calls import add_call
from memspace.node.sources.common.turn_tree import Node
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder
from memspace.node.sources.kit.values import Json, as_object, as_text, as_time, describe_arguments

_OPAQUE_FIELDS = ("type", "data", "blob", "encrypted_content")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|\Z)")
_SAVED_TO = re.compile(r"saved to: (.+)")
_STOPPED = "[Request interrupted by user for tool use]"
SYNTHETIC = "<synthetic>"
"""The model of a response that Claude Code wrote itself."""
_LONGEST_CONTEXT = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")


class Line:
    """The fields that most lines share. One of the wrong type costs only itself."""

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self.uuid = as_text(raw.get("uuid"))
        self.parent_uuid = as_text(raw.get("parentUuid"))
        self.timestamp = as_text(raw.get("timestamp"))
        self.cwd = as_text(raw.get("cwd"))
        self.message = as_object(raw.get("message"))
        self.forked_from = as_text(as_object(raw.get("forkedFrom")).get("sessionId"))


def blocks_of(content: object) -> list[Json]:
    if isinstance(content, list):
        if len(content) == 1 and isinstance(content[0], dict):
            return content
        return [b if isinstance(b, dict) else {"type": "text", "text": b} for b in content]
    return [content if isinstance(content, dict) else {"type": "text", "text": content}]


def content_text(content: object, depth: int = 4) -> str:
    """Whatever can be read in a prompt's or a result's content."""
    if isinstance(content, str):
        return content
    texts = (_block_text(block, depth) for block in blocks_of(content)) if depth else ()
    return "\n".join(filter(None, texts))


def _block_text(block: Json, depth: int) -> str:
    kind = block.get("type")
    if kind == "text":
        return as_text(block.get("text"))
    if kind == "image":
        return IMAGE_MARKER
    if kind == "document":
        source = as_object(block.get("source"))
        text = source.get("data") if source.get("type") == "text" else source.get("content")
        return content_text(text, depth - 1) or "[document left out]"
    fields = {
        name: content_text(value, depth - 1) if isinstance(value, dict | list) else value
        for name, value in block.items()
        if name not in _OPAQUE_FIELDS
    }
    return describe_arguments(fields)


def add_result(
    builder: TurnBuilder, block: Json, details: Json, read_output: Callable[[str], str]
) -> None:
    """`details` is the line's `toolUseResult`, where that is an object."""
    content = block.get("content")
    text, exit_code = content_text(content), None
    failed: bool | None = bool(block.get("is_error") or details.get("interrupted"))
    if isinstance(content, dict) and as_text(content.get("type")).endswith("_error"):
        failed = True
    call_id = as_text(block.get("tool_use_id"))
    if failed and (match := _EXIT_CODE.match(text)):
        text, exit_code = text[match.end() :], int(match[1])
    if text == _STOPPED or (not failed and details.get("backgroundTaskId")):
        failed = None
    if text.startswith("<persisted-output>"):
        saved_to = _SAVED_TO.search(text)
        path = as_text(details.get("persistedOutputPath")) or (saved_to[1] if saved_to else "")
        name = re.split(r"[\\/]", path.strip())[-1]
        text = read_output(name) or as_text(details.get("stdout")) or text
    elif details.get("status") == "async_launched":  # the rest is instructions to the model
        text = f"Launched agent {as_text(details.get('agentId'))}"
    builder.result(call_id, text, failed=failed, exit_code=exit_code)
    if "answers" in details and (call := builder.call(call_id)) and call.tool == "AskUserQuestion":
        builder.answers(call_id, answers_in(details))


def read_user_line(line: Json, content: object) -> Said:
    return who_said(line, [content_text(block) for block in blocks_of(content)])


class OpenTurn(TurnBuilder):
    def __init__(self, session_id: str, key: str, node: Node) -> None:
        super().__init__(session_id, key, None, None)
        self.node = node
        self.needs: Literal["response", "tool call"] | None = None
        """What it takes to be worth a record: `/clear` or a warm-up never gets that far."""
        self.copy_of: str | None = None
        self.answered = False
        """Whether this session, rather than one it was forked from, called the model."""
        self.emitted = False
        self.expects_summary = False
        self.unsettled: dict[str, None] = {}
        self.last_response = ""
        self.seen: set[tuple[str, str]] = set()

    def stamp(self, line: Line) -> datetime | None:
        turn = self.turn
        turn.cwd = turn.cwd or line.cwd or None
        turn.branch = turn.branch or as_text(line.raw.get("gitBranch")) or None
        time = as_time(line.raw.get("timestamp"))
        self.saw(time, line.cwd)
        return time

    def add_context(self, text: str) -> None:
        """Long context is left out whole, since half a secret would not be recognised."""
        if len(text) <= _LONGEST_CONTEXT and not text.startswith(_CAVEATS):
            self.say("context", _COLOUR.sub("", text))

    def add_unknown(self, value: Json) -> None:
        self.unknown(value)
        self.needs = None

    def add_response(self, line: Line) -> int:
        """Returns the number of blocks that were not understood."""
        content = line.message.get("content")
        refused = line.raw.get("isApiErrorMessage")
        if line.message.get("model") == SYNTHETIC and not refused:
            self.add_context(content_text(content))
            return 0
        if self.needs == "response":
            self.needs = None
        if refused:
            self.request_failed(f"error {len(self.seen)}", content_text(content))
            return 0
        return sum(not self._add_block(block, line.cwd) for block in blocks_of(content))

    def _add_block(self, block: Json, cwd: str) -> bool:
        kind = as_text(block.get("type"))
        if kind == "text":
            self.say("reply", as_text(block.get("text")))
        elif kind == "thinking":
            self.say("thinking", as_text(block.get("thinking")))
        elif kind.endswith("tool_use"):
            call_id, tool = as_text(block.get("id")), as_text(block.get("name"))
            if server := as_text(block.get("server_name")):
                tool = f"mcp__{server}__{tool}"
            if not (call_id and self.has_call(call_id)):
                add_call(self, call_id, tool, block.get("input"), cwd)
                self.unsettled[call_id] = self.needs = None
        elif kind.endswith("tool_result"):  # of a tool that ran on the provider's servers
            self.unsettled.pop(as_text(block.get("tool_use_id")), None)
            add_result(self, block, {}, lambda name: "")
        elif kind in ("image", "document"):
            self.say("reply", content_text(block))
        elif kind != "redacted_thinking":
            self.add_unknown(block)
            return False
        return True
