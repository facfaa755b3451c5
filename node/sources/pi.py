"""Pi: a JSON Lines file for each session, whose lines form a tree."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from memspace.node.sources.common.tool_calls import add_call, words_of
from memspace.node.sources.common.turn_tree import TreeParser
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import read_json_lines
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, Json, as_text
from memspace.node.sources.source import Sample, Source, SourceFile

_BOOKKEEPING = ("model_change", "thinking_level_change", "label", "custom")
_ATTACHED = re.compile(r'<(skill|file) name="([^"\n]*)[^\n]*?>.*?</\1>\s*', re.DOTALL)
_EXITED = re.compile(r"Command exited with code (-?[0-9]{1,10})")


class Parser(TreeParser):
    def __init__(self, path: str, state: Json | None) -> None:
        super().__init__(Session(id=_id_in(path)), state)
        self._forked_at = Fields.of(state).time("forked_at")

    def take(self, line: Fields) -> None:
        kind, time = line.get("type"), line.time("timestamp")
        if kind == "session":
            self._header(line)
            return
        self._follow(line)
        copied = bool(time and self._forked_at and time < self._forked_at)
        self.stand_at(line.text("id"), time, copied)
        if kind == "message":
            self._message(line, line.child("message"))
        elif kind in ("compaction", "branch_summary"):
            self.turn().say("summary", line.text("summary"))
            self._bill(line, line)
        elif kind == "session_info":
            self.session.title = line.text("name") or self.session.title
        elif kind == "custom_message":
            self.aside(words_of(line.get("content")))
        elif kind not in _BOOKKEEPING:
            self.unknown(line)

    def saved(self) -> Json:
        return {"forked_at": self._forked_at and self._forked_at.isoformat()}

    def _header(self, header: Fields) -> None:
        session = self.session
        session.id = header.text("id") or session.id
        session.cwd = header.text("cwd") or None
        if parent := as_text(header.get("parentSession") or header.get("branchedFrom")):
            session.fork_of = _id_in(parent)
            self._forked_at = header.time("timestamp")

    def _follow(self, line: Fields) -> None:
        """A line may continue any earlier one. The first format has no parents, and is linear."""
        if not self.turn_of or "parentId" not in line:
            return
        if parent := line.text("parentId"):
            self.go_to(self.find(parent) or self.tip)
        else:
            self.go_to_start()

    def _message(self, line: Fields, message: Fields) -> None:
        role = message.get("role")
        if role == "user":
            _add_prompt(self.start(), words_of(message.get("content")))
        elif role == "assistant":
            self._assistant(line, message)
        elif role == "toolResult":
            _add_result(self.turn(), message)
        elif role == "bashExecution":
            turn = self.start()
            turn.command("!", message.text("command"))
            turn.result("!", message.text("output"), exit_code=message.exit_code("exitCode"))
        elif role in ("branchSummary", "compactionSummary"):
            self.turn().say("summary", message.text("summary"))
        elif role in ("custom", "hookMessage"):
            self.aside(words_of(message.get("content")))
        else:
            self.unknown(line)

    def _assistant(self, line: Fields, message: Fields) -> None:
        turn = self.turn()
        turn.say("reply", message.text("content"))
        for block in message.children("content"):
            kind = block.get("type")
            if kind in ("text", "image"):
                turn.say("reply", words_of(block))
            elif kind == "thinking":
                turn.say("thinking", block.text("thinking"))
            elif kind == "toolCall":
                add_call(turn, block.text("id"), block.text("name"), block.get("arguments"))
            else:
                self.unknown(block, "unknown content block")
        if message.get("stopReason") == "error":
            turn.request_failed(f"error {line.get('timestamp')}", message.text("errorMessage"))
        self._bill(line, message)

    def _bill(self, line: Fields, message: Fields) -> None:
        if usage := message.child("usage"):
            call_id, time = line.text("id", "timestamp"), line.get("timestamp")
            counts = map(usage.get, ("input", "output", "cacheRead", "cacheWrite"))
            self.turn().bill(model_call(call_id, message.get("model"), time, counts))


def _add_prompt(turn: TurnBuilder, text: str) -> None:
    """Pi puts a skill or an `@file` before the words that were typed."""
    start = 0
    while attached := _ATTACHED.match(text, start):
        start = attached.end()
        turn.saw(None, attached[2] if attached[1] == "file" else None)
    turn.say("prompt", text[start:])
    turn.say("context", text[:start])


def _add_result(turn: TurnBuilder, message: Fields) -> None:
    text, failed, exit_code = words_of(message.get("content")), bool(message.get("isError")), None
    if message.get("toolName") == "bash":
        output, _, last = text.rpartition("\n")
        if not failed:
            exit_code = 0
        elif exited := _EXITED.fullmatch(last):
            text, exit_code = output.rstrip("\n"), int(exited[1])
    turn.result(message.text("toolCallId"), text, failed=failed, exit_code=exit_code)


def _id_in(path: str) -> str:
    """A file is named `<time>_<id>.jsonl`. Windows' rules split both kinds of path."""
    return PureWindowsPath(path).stem.split("_", 1)[-1]


def _find(root: Path) -> Iterator[SourceFile]:
    return map(SourceFile, files_under(root, ".jsonl"))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    return read_json_lines(file.path, bookmark, lambda state: Parser(file.path, state))


def _recognises(sample: Sample) -> bool:
    lines = sample.lines()
    if not lines or lines[0].get("type") != "session":
        return False
    known = ("message", "session_info", *_BOOKKEEPING)
    has_header = all(lines[0].text(key) for key in ("id", "timestamp", "cwd"))
    return has_header and all(line.get("type") in known for line in lines[1:2])


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
