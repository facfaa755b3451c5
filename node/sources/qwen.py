"""Qwen Code: a JSON Lines file for each session and subagent, holding Gemini's `parts`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common import gemini_parts as parts
from memspace.node.sources.common.requests import steering_in
from memspace.node.sources.common.turn_tree import TreeParser
from memspace.node.sources.events import Event, ModelCall, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import read_json_lines
from memspace.node.sources.kit.lines import read_side_file
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, Json, as_text
from memspace.node.sources.source import Sample, Source, SourceFile

_BOOKKEEPING = (
    *("agent_bootstrap", "agent_launch_prompt", "agent_retry", "agent_session_ready"),
    *("at_command", "attribution_snapshot", "background_task_completed", "branch_checkpoint"),
    *("file_history_snapshot", "generated_ui_state", "goal_state", "goal_turn_end"),
    *("memory_catalog_snapshot", "omni_recall", "parent_session", "session_approval_mode"),
    *("session_artifact_event", "session_artifact_snapshot", "session_execution_engine"),
    *("session_model", "session_source", "session_sources_snapshot", "session_workflow_mode"),
    *("turn_attempt", "turn_result", "user_text_elements"),
)
_TYPED = (None, "mid_turn_user_message", "realtime_message")
_WITHIN_A_TURN = ("mid_turn_user_message", "agent_mention", "agent_message")
_USAGE = (
    *("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount"),
    *("thoughtsTokenCount", "totalTokenCount"),
)
_TELEMETRY_USAGE = tuple(
    f"{name}_token_count" for name in ("input", "cached_content", "output", "thoughts", "total")
)


class Parser(TreeParser):
    """Lines are taken in file order: older versions break the chain of parents at a rewind."""

    def __init__(self, path: Path, state: Json | None) -> None:
        subagent = read_side_file(path.with_suffix(".meta.json"))
        super().__init__(Session(id=path.stem, title=subagent.text("description") or None), state)
        self._model = subagent.child("persistedCliFlags").get("model")
        """A subagent's lines do not name theirs."""
        self._subagents = path.parent.parent / "subagents"

    def take(self, line: Fields) -> None:
        kind = line.get("type")
        origin = line.child("forkedFrom").text("sessionId") if "forkedFrom" in line else ""
        self._describe(line, origin)
        if kind == "system" and line.get("subtype") == "rewind":
            self._rewind(line)
        self.stand_at(line.text("uuid"), line.time("timestamp"), copied=bool(origin))
        content = parts.parts_of(line.child("message").get("parts"))
        if kind == "user":
            self._user(line, content, line.child("systemPayload").text("displayText"))
        elif kind == "assistant":
            self._assistant(line, content)
        elif kind == "tool_result":
            self._results(line, content)
        elif kind == "system":
            self._system(line, line.child("systemPayload"))
        else:
            self.unknown(line)
            return
        for part in content:
            if not parts.is_known(part):
                self.unknown(part, "unknown content block")

    def _describe(self, line: Fields, origin: str) -> None:
        session = self.session
        if not (self.resumed or self.turn_of) and (named := line.text("sessionId")):
            agent = line.text("agentId") if line.get("isSidechain") else ""
            session.id, session.parent_id = (f"{named}/{agent}", named) if agent else (named, None)
        session.cwd = session.cwd or line.text("cwd") or None
        session.fork_of = session.fork_of or origin or None

    def _rewind(self, line: Fields) -> None:
        if parent := line.text("parentUuid"):
            self.go_to(self.find(parent) or self.tip)
        elif "provenance" in line:
            self.go_to_start()
        else:  # older versions lose the parent in a resumed session; the last turn is surely undone
            self.go_to(self.tip.parent or self.root)

    def _stamped(self, turn: TurnBuilder, line: Fields) -> TurnBuilder:
        cwd = line.text("cwd")
        if cwd and turn.turn.key.startswith(f"{line.get('uuid')}@"):
            turn.turn.cwd = cwd
        turn.turn.branch = turn.turn.branch or line.text("gitBranch") or None
        turn.saw(None, cwd)
        return turn

    def _user(self, line: Fields, content: list[Fields], shown: str) -> None:
        subtype = line.get("subtype")
        by_person = subtype in _TYPED and line.get("provenance", "real_user") == "real_user"
        typed, injected = parts.user_text(content, shown if by_person else "")
        if typed:
            turn = self._stamped(self.turn() if subtype in _WITHIN_A_TURN else self.start(), line)
            # A summary is searchable, though no person typed it.
            turn.say("prompt" if by_person and not self.session.parent_id else "summary", typed)
        self.aside(injected)

    def _assistant(self, line: Fields, content: list[Fields]) -> None:
        turn = self._stamped(self.turn(), line)
        for part in content:
            turn.say("thinking" if part.get("thought") else "reply", parts.text_of(part))
            if call := part.child("functionCall"):
                parts.add_function_call(turn, call)
        if usage := line.child("usageMetadata"):
            turn.bill(_model_call(line, line.get("model") or self._model, usage, _USAGE))

    def _results(self, line: Fields, content: list[Fields]) -> None:
        turn = self._stamped(self.turn(), line)
        for part in content:
            if response := part.child("functionResponse"):
                parts.add_response(turn, response, line.child("toolCallResult"))
            elif steering := steering_in(parts.text_of(part)):
                turn.say("prompt", steering)
            else:
                turn.say("context", parts.text_of(part))

    def _system(self, line: Fields, payload: Fields) -> None:
        subtype = line.get("subtype")
        if subtype == "custom_title":
            self.session.title = payload.text("customTitle") or self.session.title
        elif subtype == "chat_compression":
            self.turn().say("summary", _summary(payload.children("compressedHistory")))
        elif subtype == "slash_command":
            if payload.get("phase") == "invocation":
                self.aside(payload.text("rawCommand"))
        elif subtype == "ui_telemetry":
            event = payload.child("uiEvent")
            if self._is_billed_nowhere_else(line, event):
                self.turn().bill(_model_call(line, event.get("model"), event, _TELEMETRY_USAGE))
        elif subtype != "rewind" and subtype not in _BOOKKEEPING:
            self.unknown(line)

    def _is_billed_nowhere_else(self, line: Fields, event: Fields) -> bool:
        """Telemetry repeats all calls, but alone has compressions and older versions' subagents."""
        if not event.text("event.name").endswith(".api_response"):
            return False
        prompt_id = event.text("prompt_id")
        if prompt_id.startswith("compress-"):
            return True
        session, agent, *_ = (*prompt_id.split("#"), "")
        if not agent or "provenance" in line:
            return False
        return not os.path.isfile(self._subagents / session / f"agent-{agent}.jsonl")


def _summary(history: list[Fields]) -> str:
    """The rest of the history is copies of recent turns and files."""
    texts = (parts.text_of(p) for message in history for p in parts.parts_of(message.get("parts")))
    snapshot = next((text for text in texts if "<state_snapshot>" in text), "")
    summary, end, _ = snapshot.rpartition("</state_snapshot>")
    return summary + end or snapshot


def _model_call(line: Fields, model: object, usage: Fields, names: tuple[str, ...]) -> ModelCall:
    sent, cached, output, thoughts, total = (usage.count(name) for name in names)
    if total >= sent + output + thoughts:  # as Google's API counts, unlike OpenAI's
        output += thoughts
    time, counts = line.get("timestamp"), (sent, output, cached, 0)
    return model_call(as_text(line.get("uuid") or time), model, time, counts, with_cached=True)


def _find(root: Path) -> Iterator[SourceFile]:
    for project in sorted(os.listdir(root)):
        for folder in ("chats", "subagents"):
            yield from map(SourceFile, files_under(root / project / folder, ".jsonl"))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    return read_json_lines(file.path, bookmark, partial(Parser, Path(file.path)))


def _recognises(sample: Sample) -> bool:
    return any(
        "sessionId" in line and "uuid" in line and "parts" in line.child("message")
        for line in sample.lines()
    )


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
