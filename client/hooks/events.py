"""Each host's hook events, read into one shape, and the reply that it takes context from."""

import json
import os
import re
import select
import sys
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from memspace.node.archive.recalled import flag_recalled
from memspace.node.sources.common.gemini_parts import parts_of, shell_report, text_of
from memspace.node.sources.common.tool_calls import path_of
from memspace.node.sources.copilot import EXIT_NOTE
from memspace.node.sources.kit.values import Fields
from memspace.origin.failures.marking import failed_unseen
from memspace.origin.record import Part
from memspace.origin.ref import session_key

Kind = Literal["start", "prompt", "failure", "compaction", "subagent"]

START = "SessionStart"
_KINDS: dict[str, Kind] = {
    "sessionstart": "start",
    "subagentstart": "subagent",
    "userpromptsubmit": "prompt",
    "userpromptsubmitted": "prompt",
    "beforeagent": "prompt",
    "posttooluse": "failure",
    "posttoolusefailure": "failure",
    "aftertool": "failure",
}
_NESTED = "hookSpecificOutput"
_REPLY_KEYS = {
    **dict.fromkeys(["claude", "codex", "gemini", "qwen"], (_NESTED,)),
    **dict.fromkeys(["copilot", "vscode"], ("additionalContext", _NESTED)),  # they share a file
    "cursor": ("additional_context",),
    "opencode": (),
}
_PLAIN_AT_START = ("claude", "codex")
_SHELLS = ("", "bash", "powershell", "shell", "run_shell_command", "run_in_terminal")
_EXIT_LINE = re.compile(r"Exit code (-?\d{1,9})(?:\n|\Z)")
_UNTRUSTED = re.compile(r"\A<untrusted_context>\n(.*)\n</untrusted_context>", re.DOTALL)
_INPUT_SECONDS = 1.0
_LONGEST_INPUT = 16 << 20
_ROLLOUT_TAILS = (1 << 16, 8 << 20)


class Event(Struct, kw_only=True):
    host: str
    name: str
    """The host's own."""
    kind: Kind
    folder: str | None
    session_id: str
    agent_id: str
    """Of a subagent, which has a context of its own."""
    is_resumed: bool = False
    text: str = ""
    """The prompt, or the command."""
    output: str = ""
    exit_code: int | None = None

    @property
    def sessions(self) -> list[str]:
        """As a ref under each source, since some hosts also run the hooks of others."""
        own = self.agent_id or self.session_id
        return [f"{name}/{session_key(name, own)}" for name in _REPLY_KEYS if own]


def event_of(host: str, name: str, told: Fields) -> Event | None:
    """None if there can be nothing to say."""
    if (kind := _KINDS.get(name.lower())) is None:
        return None
    roots = told.get("workspace_roots")  # Cursor runs a user's hooks in a folder of its own
    root = next(iter(roots), None) if isinstance(roots, list) else None
    event = Event(
        host=host,
        name=name,
        kind="compaction" if kind == "start" and told.get("source") == "compact" else kind,
        folder=path_of(root or told.get("cwd")),
        session_id=told.text("session_id", "sessionId", "conversation_id"),
        agent_id=told.text("agent_id"),
        is_resumed=told.get("source") == "resume",
    )
    if kind == "prompt":
        event.text = _typed(told.text("prompt"))
        return event if event.text else None
    return event if kind != "failure" or _read_failure(event, told) else None


def reply_to(event: Event, text: str) -> str:
    keys = _REPLY_KEYS.get(event.host)
    if not keys or (event.name == START and event.host in _PLAIN_AT_START):
        return f"{text}\n"
    nested = {"hookEventName": event.name[0].upper() + event.name[1:], "additionalContext": text}
    return json.dumps({key: nested if key == _NESTED else text for key in keys}) + "\n"


def read_input() -> Fields:
    """Standard input may be a terminal, or a pipe that is never closed."""
    data, give_up = bytearray(), time.monotonic() + _INPUT_SECONDS
    with suppress(OSError):
        while not os.isatty(0) and len(data) < _LONGEST_INPUT and _can_read(give_up):
            if not (piece := os.read(0, 1 << 16)):
                break
            data += piece
            if piece.rstrip().endswith(b"}") and (told := _parsed(data)):
                return told
    return Fields.of(None)


def _can_read(give_up: float) -> bool:
    if sys.platform == "win32":  # it cannot wait on a pipe, so the hook's own time limit holds
        return True
    return bool(select.select([0], [], [], max(0, give_up - time.monotonic()))[0])


def _parsed(value: object) -> Fields:
    if isinstance(value, str | bytes | bytearray):
        with suppress(ValueError, RecursionError):
            return Fields.of(json.loads(value))
    return Fields.of(value)


def _typed(prompt: str) -> str:
    """Gemini's first holds the start's packet."""
    parts = [Part("prompt", prompt)]
    flag_recalled(parts)
    return parts[0].text.strip() if parts[0].kind == "prompt" else ""


def _read_failure(event: Event, told: Fields) -> bool:
    """Whether a command ran and may have failed."""
    command = _parsed(told.get("tool_input") or told.get("toolArgs")).text("command")
    if not command or told.text("tool_name", "toolName").lower() not in _SHELLS:
        return False
    output, exit_code = _outcome(event, told)
    if told.get("is_interrupt") or (exit_code == 0 and not failed_unseen(command, output)):
        return False
    parts = [Part("command", command), Part("output", output)]
    flag_recalled(parts)  # an error that memspace quotes is not this command's
    event.text, event.output, event.exit_code = command, parts[1].text, exit_code
    return bool(event.output) and not parts[1].recalled


def _outcome(event: Event, told: Fields) -> tuple[str, int | None]:
    """The output and the exit code, which each host words in its own way."""
    response = (
        told.get("tool_response") or told.get("toolResult") or _parsed(told.get("tool_output"))
    )
    fields = Fields.of(response)
    if isinstance(response, str):
        text = response
    elif fields.get("llmContent"):
        text = "\n".join(map(text_of, parts_of(fields["llmContent"])))
    else:
        keys = ("textResultForLlm", "output", "stdout", "stderr")
        text = "\n".join(filter(None, map(fields.text, keys)))
    text = told.text("error", "error_message") or text
    if event.host in ("gemini", "qwen"):
        text, code, _ = shell_report(wrapped[1] if (wrapped := _UNTRUSTED.match(text)) else text)
    elif event.host == "codex":
        code = _exit_code_in(told.text("transcript_path"), told.text("tool_use_id"))
    elif event.host == "copilot" and (note := EXIT_NOTE.search(text)):
        text, code = text[: note.start()], int(note[1])
    elif told.get("error") and (line := _EXIT_LINE.match(text)):
        text, code = text[line.end() :], int(line[1])
    else:
        code = fields.exit_code("exit_code" if "exit_code" in fields else "exitCode")
        code = 0 if code is None and "stdout" in fields else code  # Claude Code's success
    return text, (code or 1) if event.name.endswith("Failure") else code


def _exit_code_in(rollout: str, call_id: str) -> int | None:
    """Codex tells a hook none, but has just written it to its transcript."""
    if not (call_id and os.path.isfile(rollout)):
        return None
    with suppress(OSError), open(rollout, "rb") as file:
        size, wanted = file.seek(0, os.SEEK_END), json.dumps(call_id).encode()
        for tail in _ROLLOUT_TAILS:
            file.seek(max(0, size - tail))
            for line in reversed(file.read(tail).split(b"\n")):
                item = _parsed(line if wanted in line else None).child("payload").child("item")
                if item.get("id") == call_id:
                    return item.exit_code("exit_code")
    return None
