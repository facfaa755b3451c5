"""Dsh, the DeepSeek Harness: a log of events for each session, usually in Zstandard frames."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from memspace.node.sources.common.chats import Chat, is_random
from memspace.node.sources.common.tool_calls import add_call, text_of
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, as_text
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.origin.record import PartKind

_NEWEST_VERSION = 3
_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_EXIT_CODE = re.compile(r"\[exit code: (-?\d{1,9})\]\s*\Z")
_USAGE = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_STREAMED: dict[str, PartKind] = {"text": "reply", "reasoning": "thinking"}
_BOOKKEEPING = re.compile(
    r"(?:agent|agent-preset|approval|command|compaction|deliverables|developer|feedback|goal|hook"
    r"|image|job|llm|model|permission|plan|request|sandbox|schedule|session(?:-[\w-]+)?|step"
    r"|subagent(?:-name)?|system|team|todo|tool-workflow|web|working-directory|workspace)/.*"
    r"|tool/\w+-dispatch.*|assistant/attempt|tool-call-chunks"
)


def _find(root: Path) -> Iterator[SourceFile]:
    """An upgrade writes a log again under a higher version, and leaves the old one."""
    for _, paths in groupby(files_under(root, ".jsonl", ".jsonl.zstd", depth=2), os.path.dirname):
        names = ((_LOG.fullmatch(os.path.basename(path)), path) for path in paths)
        if logs := [(int(name[1] or 0), path) for name, path in names if name]:
            yield SourceFile(max(logs)[1])


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    log = _Log(Path(file.path).parent.name)
    return Callbacks(log.feed, log.finish).read(file.path, bookmark)


class _Log(Chat):
    def __init__(self, session_id: str) -> None:
        super().__init__(Session(id=session_id))
        self._between_turns = True
        self._seed_length = 0
        self._inherited_turns = 0
        self._streamed: dict[PartKind, list[str]] = {}

    def feed(self, line: Fields) -> None:
        kind, data = line.text("type"), line.child("data")
        if kind == "session":
            self._header(line)
        elif not isinstance(line.get("surfaceOp"), dict):  # else it restates earlier context
            self._event(kind, data, line)
        if isinstance(seq := line.get("seq"), int) and seq < self._seed_length:
            self._inherited_turns = len(self.turns)

    def finish(self) -> Iterator[Event]:
        self._settle_stream()
        session = self.session
        if parent := session.fork_of or session.parent_id:
            for builder in self.turns[: self._inherited_turns]:
                turn = builder.turn
                turn.session_id, turn.copied = parent, True
                turn.key = turn.key.replace(f"{session.id}/", f"{parent}/", 1)
        return super().finish()

    def _header(self, line: Fields) -> None:
        session, parent = self.session, line.text("parentSession") or None
        session.id, session.cwd = line.text("id") or session.id, line.text("cwd") or None
        delegated = line.get("origin") == "subagent"
        session.parent_id, session.fork_of = (parent, None) if delegated else (None, parent)
        self._seed_length = line.count("seedLength")
        if line.count("version") > _NEWEST_VERSION:
            self.skipped["log of a newer version, read as far as it was understood"] += 1

    def _event(self, kind: str, data: Fields, line: Fields) -> None:
        if kind in ("turn/start", "turn/end", "step/end"):
            self._settle_stream()
            self._between_turns |= kind != "step/end"
        elif kind == "session/title":
            self.session.title = data.text("title") or None
        elif kind == "session/end-seed" and data.get("inherited"):
            self._inherited_turns, self._between_turns = len(self.turns), True
        elif kind == "user/message":
            turn, text = self._turn(line, data.text("id")), text_of(data.get("content"))
            if data.child("source").get("kind") == "user":
                self.ask(text)
            else:
                turn.say("context", text)
        elif kind == "assistant/message":
            self._assistant_message(self._turn(line), data, line)
        elif kind == "tool/call":
            self._call(self._turn(line), data.text("callId"), data)
        elif kind == "tool/result":
            self._results(self._turn(line), data.child("message"))
        elif kind == "compaction/summary":
            turn = self._turn(line, data.text("compactionId"))
            turn.say("summary", text_of(data.get("summary")))
            _bill(turn, data, data.get("model"), line)
        elif kind in ("assistant/chunk", "text-chunks", "reasoning-chunks"):
            self._stream(kind, data)
        elif not (line.get("ignorable") or _BOOKKEEPING.fullmatch(kind)):
            self.unknown(line, "event")

    def _turn(self, line: Fields, message_id: str = "") -> TurnBuilder:
        """An upgrade renumbers the events, so a key is a message's id or else the turn's place."""
        time = line.time("time")
        if self._between_turns:
            self._between_turns = False
            self.open(message_id if is_random(message_id) else "", time)
        self.turn.saw(time)
        return self.turn

    def _assistant_message(self, turn: TurnBuilder, data: Fields, line: Fields) -> None:
        self._streamed.clear()
        message = data.child("message")
        for block in message.children("content"):
            kind = block.text("type")
            if kind in _STREAMED:
                turn.say(_STREAMED[kind], block.text("text"))
            elif kind == "tool-call":
                self._call(turn, block.text("id"), block)
            elif kind == "image":
                turn.say("reply", IMAGE_MARKER)
            else:
                self.unknown(block, "block")
        _bill(turn, data, message.child("source").get("model"), line)

    def _call(self, turn: TurnBuilder, call_id: str, call: Fields) -> None:
        if not turn.has_call(call_id):
            add_call(turn, call_id, call.text("name"), call.get("arguments"))

    def _results(self, turn: TurnBuilder, message: Fields) -> None:
        nested = [b for b in message.children("content") if b.get("type") == "tool-result"]
        for result in nested or [message]:
            call_id = Fields(result.child("source") | result).text("toolCallId", "callId")
            text = text_of(result.get("content"))
            found = _EXIT_CODE.search(text) if turn.is_command(call_id) else None
            code = int(found[1]) if found else None
            turn.result(call_id, text, failed=bool(result.get("isError") or code), exit_code=code)

    def _stream(self, kind: str, data: Fields) -> None:
        chunk = data.child("chunk")
        name = (chunk.text("type") or kind).removesuffix("-delta").removesuffix("-chunks")
        if name in _STREAMED:
            pieces = data.get("texts") or [chunk.get("text")]
            self._streamed.setdefault(_STREAMED[name], []).extend(map(as_text, pieces))

    def _settle_stream(self) -> None:
        """What was streamed counts only if no whole message followed."""
        for kind, pieces in self._streamed.items():
            self.turn.say(kind, "".join(pieces))
        self._streamed.clear()


def _bill(turn: TurnBuilder, data: Fields, model: object, line: Fields) -> None:
    if usage := data.child("usage"):
        call_id = f"{line.count('time')}/{data.count('step')}"
        turn.bill(model_call(call_id, model, line.get("time"), map(usage.get, _USAGE)))


def _recognises(sample: Sample) -> bool:
    return any(
        line.get("type") in ("user/message", "turn/start")
        or (line.get("type") == "session" and "delegationDepth" in line)
        for line in sample.lines()
    )


SOURCE = Source(version=2, find=_find, read=_read, recognises=_recognises)
