"""Qwen Code: a JSON Lines file for each session and subagent, holding Gemini's `parts`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common import gemini_parts as parts
from memspace.node.sources.common.turn_tree import TreeParser
from memspace.node.sources.events import Event, ModelCall, Session
from memspace.node.sources.kit.documents import read_side_file
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import read_json_lines
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Json, as_count, as_object, as_objects, as_text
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
        title = as_text(subagent.get("description")) or None
        super().__init__(Session(id=path.stem, title=title), state)
        self._model = as_object(subagent.get("persistedCliFlags")).get("model")
        """A subagent's lines do not name theirs."""
        self._subagents = path.parent.parent / "subagents"

    def take(self, line: Json) -> None:
        kind, payload = line.get("type"), as_object(line.get("systemPayload"))
        origin = as_text(as_object(line.get("forkedFrom")).get("sessionId"))
        self._describe(line, origin)
        if kind == "system" and line.get("subtype") == "rewind":
            self._rewind(line)
        self.stand_at(as_text(line.get("uuid")), line.get("timestamp"), copied=bool(origin))
        content = parts.parts_of(as_object(line.get("message")).get("parts"))
        if kind == "user":
            self._user(line, content, as_text(payload.get("displayText")))
        elif kind == "assistant":
            self._assistant(line, content)
        elif kind == "tool_result":
            self._results(line, content)
        elif kind == "system":
            self._system(line, payload)
        else:
            self.unknown(line)
            return
        for part in content:
            if not parts.is_known(part):
                self.unknown(part, "unknown content block")

    def _describe(self, line: Json, origin: str) -> None:
        session, named = self.session, as_text(line.get("sessionId"))
        if named and not (self.resumed or self.turn_of):
            agent = as_text(line.get("agentId")) if line.get("isSidechain") else ""
            session.id, session.parent_id = (f"{named}/{agent}", named) if agent else (named, None)
        session.cwd = session.cwd or as_text(line.get("cwd")) or None
        session.fork_of = session.fork_of or origin or None

    def _rewind(self, line: Json) -> None:
        if parent := as_text(line.get("parentUuid")):
            self.go_to(self.find(parent) or self.tip)
        elif "provenance" in line:
            self.go_to_start()
        else:  # older versions lose the parent in a resumed session; the last turn is surely undone
            self.go_to(self.tip.parent or self.root)

    def _stamped(self, turn: TurnBuilder, line: Json) -> TurnBuilder:
        cwd = as_text(line.get("cwd"))
        if cwd and turn.turn.key.startswith(f"{line.get('uuid')}@"):
            turn.turn.cwd = cwd
        turn.turn.branch = turn.turn.branch or as_text(line.get("gitBranch")) or None
        turn.saw(None, cwd)
        return turn

    def _user(self, line: Json, content: list[Json], shown: str) -> None:
        subtype = line.get("subtype")
        by_person = subtype in _TYPED and line.get("provenance", "real_user") == "real_user"
        typed, injected = parts.user_text(content, shown if by_person else "")
        if typed:
            turn = self._stamped(self.turn() if subtype in _WITHIN_A_TURN else self.start(), line)
            if by_person and not self.session.parent_id:
                turn.say("prompt", typed)
            else:
                turn.say("summary", typed)  # searchable, though no person typed it
        self.aside(injected)

    def _assistant(self, line: Json, content: list[Json]) -> None:
        turn = self._stamped(self.turn(), line)
        for part in content:
            turn.say("thinking" if part.get("thought") else "reply", parts.text_of(part))
            if call := as_object(part.get("functionCall")):
                parts.add_function_call(turn, call)
        if usage := as_object(line.get("usageMetadata")):
            turn.bill(_model_call(line, line.get("model") or self._model, usage, _USAGE))

    def _results(self, line: Json, content: list[Json]) -> None:
        turn = self._stamped(self.turn(), line)
        for part in content:
            if response := as_object(part.get("functionResponse")):
                parts.add_response(turn, response, as_object(line.get("toolCallResult")))
            else:
                turn.say("context", parts.text_of(part))

    def _system(self, line: Json, payload: Json) -> None:
        subtype = line.get("subtype")
        if subtype == "custom_title":
            self.session.title = as_text(payload.get("customTitle")) or self.session.title
        elif subtype == "chat_compression":
            self.turn().say("summary", _summary(as_objects(payload.get("compressedHistory"))))
        elif subtype == "slash_command":
            if payload.get("phase") == "invocation":
                self.aside(as_text(payload.get("rawCommand")))
        elif subtype == "ui_telemetry":
            event = as_object(payload.get("uiEvent"))
            if self._is_billed_nowhere_else(line, event):
                self.turn().bill(_model_call(line, event.get("model"), event, _TELEMETRY_USAGE))
        elif subtype != "rewind" and subtype not in _BOOKKEEPING:
            self.unknown(line)

    def _is_billed_nowhere_else(self, line: Json, event: Json) -> bool:
        """Telemetry repeats all calls, but alone has compressions and older versions' subagents."""
        if not as_text(event.get("event.name")).endswith(".api_response"):
            return False
        prompt_id = as_text(event.get("prompt_id"))
        if prompt_id.startswith("compress-"):
            return True
        session, agent, *_ = (*prompt_id.split("#"), "")
        if not agent or "provenance" in line:
            return False
        return not os.path.isfile(self._subagents / session / f"agent-{agent}.jsonl")


def _summary(history: list[Json]) -> str:
    """The rest of the history is copies of recent turns and files."""
    texts = (parts.text_of(p) for message in history for p in parts.parts_of(message.get("parts")))
    snapshot = next((text for text in texts if "<state_snapshot>" in text), "")
    summary, end, _ = snapshot.rpartition("</state_snapshot>")
    return summary + end or snapshot


def _model_call(line: Json, model: object, usage: Json, names: tuple[str, ...]) -> ModelCall:
    sent, cached, output, thoughts, total = (as_count(usage.get(name)) for name in names)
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
        "sessionId" in line and "uuid" in line and "parts" in as_object(line.get("message"))
        for line in sample.lines()
    )


SOURCE = Source(version=2, find=_find, read=_read, recognises=_recognises)
