"""Adds each line of a rollout to its turn. Most things are logged twice, and kept once."""

import re
from collections.abc import Callable

from memspace.node.sources.codex import calls, payloads
from memspace.node.sources.codex.payloads import error_message, texts_of
from memspace.node.sources.codex.turns import Timeline
from memspace.node.sources.events import Event, ModelCall, Session, Skipped
from memspace.node.sources.kit.json_lines import Checkpoint
from memspace.node.sources.kit.turn_builder import model_call
from memspace.node.sources.kit.values import Json, as_count, as_integer, as_object, as_text
from memspace.node.sources.resumed import COPY_ID, continued_in

_CWD = re.compile(r"<cwd>(.+?)</cwd>|Current working directory: (.+)")
_USAGE = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


def message(timeline: Timeline, item: Json) -> None:
    role = item.get("role")
    if role == "user":
        _user_message(timeline, item)
        return
    texts = texts_of(item.get("content"))
    if role != "assistant":
        for text in texts:
            timeline.current().context(text)
    elif as_object(timeline.line.get("metadata")).get("compaction_output"):
        timeline.current().say_once("summary", "\n".join(texts))
    else:
        for text in texts:  # only the model's copy of a reply ends with this markup
            timeline.working().say_once("reply", text.partition("\n<oai-mem-citation>")[0])


def prompted(timeline: Timeline, event: Json) -> None:
    text = payloads.prompt_of_event(event)
    if event.get("kind") in ("user_instructions", "environment_context") or not text.strip():
        return
    if timeline.turn:
        timeline.turn.retract_context(text)
    _prompt(timeline, text, by_event=True)


def replied(timeline: Timeline, event: Json) -> None:
    for text in texts_of(event.get("message") or event.get("content") or event.get("text")):
        timeline.working().say_once("reply", text)


def reasoned(timeline: Timeline, item: Json) -> None:
    turn = timeline.working()
    for field in ("summary", "summary_text", "content", "raw_content", "text"):
        value = item.get(field)
        for piece in value if isinstance(value, list) else [value]:
            if text := as_text(piece) or as_text(as_object(piece).get("text")):
                turn.say_once("thinking", text)


def heard_from_agent(timeline: Timeline, item: Json) -> None:
    """A subagent's task, or its answer."""
    text = "\n".join(texts_of(item.get("content")))
    if text.startswith("Message Type: NEW_TASK"):
        timeline.current().say_once("tool_call", text.partition("Payload:")[2] or text, "task")
    else:
        timeline.working().say_once("tool_result", text, "agent")


def compacted(timeline: Timeline, payload: Json) -> None:
    """Some versions first log the summary as an ordinary reply."""
    text = as_text(payload.get("message"))
    summary = text.partition("\n")[2] if text.startswith(payloads.SUMMARY_PREFACE) else text
    timeline.current().say_once("summary", summary).kind = "summary"


def failed(timeline: Timeline, error: object) -> None:
    text = error_message(error) or "The request to the model failed."
    timeline.working().say_once("tool_result", text, "api").status = "failure"


def _user_message(timeline: Timeline, item: Json) -> None:
    typed, injected = payloads.split_user_message(item, has_events=item is not timeline.line)
    if typed.strip():
        turn = timeline.turn
        answered = turn and turn.prompt_in_event and (turn.prompt_in_message or turn.worked)
        if turn and answered and timeline.state.in_task:
            turn.context(typed)  # if a person typed it, an event is about to say so
        else:
            _prompt(timeline, typed, by_event=False)
    for text in injected:
        if ran := payloads.user_command(text):
            calls.user_ran(timeline, *ran)
        elif text.startswith("<subagent_notification>"):
            timeline.current().say_once("tool_result", text, "agent")
        else:
            found = text.lstrip().startswith("<environment_context>") and _CWD.search(text)
            if found and (cwd := (found[1] or found[2]).strip()):
                timeline.move_to(cwd)
            timeline.current().context(text)


def _prompt(timeline: Timeline, text: str, *, by_event: bool) -> None:
    turn = timeline.turn
    if not turn or turn.worked or (turn.prompt_in_event if by_event else turn.prompt_in_message):
        turn = timeline.start_turn()
    context, typed = payloads.split_editor_context(text)
    if turn.prompt is None:
        timeline.note_ordinal(turn)
        turn.context(context)
    turn.ask(typed, by_event=by_event)


def bill_record(timeline: Timeline, record: Json) -> None:
    state, turn = timeline.state, timeline.current()
    counts = _counts(record.get("usage"))
    if not any(counts):
        return
    call = _model_call(timeline, as_text(record.get("response_id")), counts)
    call.model = as_text(record.get("model")) or call.model
    if not state.has_usage_records:  # the first replaces what running totals said of this turn
        turn.model_calls.clear()
    state.has_usage_records = True
    turn.bill(call)


def bill_count(timeline: Timeline, event: Json) -> None:
    """The totals are sent repeatedly, restart on resume, and include a fork's parent."""
    state = timeline.state
    if state.has_usage_records:
        return
    info = as_object(event.get("info"))
    last = _counts(info.get("last_token_usage", event))
    totals = _counts(info["total_token_usage"]) if info.get("total_token_usage") else last
    before = state.token_totals
    if totals == before or not any(totals):
        return
    state.token_totals = totals
    if before is None and state.inherits_totals and not (timeline.turn and timeline.turn.worked):
        return
    if not info.get("last_token_usage") and info:
        growth = [now - then for now, then in zip(totals, before or [0] * 4, strict=True)]
        last = totals if min(growth) < 0 else growth
    if any(last):
        timeline.current().bill(_model_call(timeline, "", last))


def _counts(usage: object) -> list[int]:
    return list(map(as_count, map(as_object(usage).get, _USAGE)))


def _model_call(timeline: Timeline, call_id: str, counts: list[int]) -> ModelCall:
    call_id = call_id or str(len(timeline.current().model_calls))
    time = timeline.line.get("timestamp")
    return model_call(call_id, timeline.state.model, time, counts, with_cached=True)


Handler = Callable[[Timeline, Json], None]


class RolloutParser(Timeline):
    _copied: list[str] | None = None
    """The texts of the line before, if `memspace resume` wrote it. An event repeats a message."""

    def feed(self, line: Json) -> list[Event | Checkpoint]:
        own_from = self.state.first_own_ordinal
        if own_from and (at := as_integer(line.get("ordinal"))) is not None and at < own_from:
            return []  # the parent's history
        self.line = line
        kind, payload = as_text(line.get("type")), line.get("payload")
        if not isinstance(payload, dict):  # the earliest versions wrote no envelope
            if "type" not in line and "id" in line:
                self.introduce(line)
            elif "record_type" not in line:
                _dispatch(self, _RESPONSE_ITEMS, line)
        elif self._is_copy(kind, payload):
            pass
        elif kind in _NESTED:
            _dispatch(self, _NESTED[kind], payload)
        else:
            _LINES.get(kind, _unknown)(self, payload)
        events, self.events = self.events, []
        return events

    def _is_copy(self, kind: str, payload: Json) -> bool:
        before, self._copied = self._copied, None
        if kind != "response_item":
            return kind == "event_msg" and before is not None and [payload.get("message")] == before
        if not COPY_ID.match(payloads.call_id_of(payload)):
            return False
        self._copied = texts_of(payload.get("content"))
        if place := continued_in("".join(self._copied)):
            self.events += [Session(id=self.state.lineage[0].id, continues=place)]
        return True


def _dispatch(timeline: Timeline, handlers: dict[str, Handler], value: object) -> None:
    payload = as_object(value)
    kind = as_text(payload.get("type"))
    if handler := handlers.get(kind):
        handler(timeline, payload)
    elif not kind.endswith(("_delta", "_begin")):  # the whole comes later
        _unknown(timeline, payload)


def _unknown(timeline: Timeline, _: Json) -> None:
    timeline.current().unknown(timeline.line)
    timeline.events.append(Skipped("unknown line type"))


def _task_ended(timeline: Timeline, event: Json) -> None:
    if event.get("error"):
        failed(timeline, event["error"])
    timeline.state.in_task = False
    if timeline.turn:
        timeline.working()


def _each(types: str, handler: Handler = lambda timeline, payload: None) -> dict[str, Handler]:
    """Without a handler they are bookkeeping, or copies of what another line holds."""
    return dict.fromkeys(types.split(), handler)


_LINES: dict[str, Handler] = {
    "session_meta": Timeline.introduce,
    "turn_context": Timeline.set_context,
    "token_usage_record": bill_record,
    "compacted": compacted,
    **_each("world_state inter_agent_communication_metadata session_state"),
}
_RESPONSE_ITEMS: dict[str, Handler] = {
    "message": message,
    "reasoning": reasoned,
    "agent_message": heard_from_agent,
    **_each("function_call custom_tool_call", calls.called),
    "local_shell_call": calls.called_local_shell,
    **_each("function_call_output custom_tool_call_output local_shell_call_output", calls.answered),
    "web_search_call": calls.searched_web,
    "image_generation_call": calls.drew_image,
    **_each(
        "additional_tools tool_search_call tool_search_output ghost_snapshot "
        "compaction compaction_summary context_compaction"
    ),
}
_EVENTS: dict[str, Handler] = {
    **_each("task_started turn_started", Timeline.start_task),
    **_each("task_complete turn_complete turn_aborted", _task_ended),
    "error": failed,
    "item_completed": lambda timeline, event: _dispatch(timeline, _ITEMS, event.get("item")),
    "user_message": prompted,
    "agent_message": replied,
    **_each("agent_reasoning agent_reasoning_raw_content", reasoned),
    "exec_command_begin": calls.command_began,
    "exec_command_end": calls.command_ended,
    **_each("patch_apply_begin patch_apply_end", calls.patch_logged),
    "mcp_tool_call_end": calls.mcp_ended,
    "web_search_end": calls.searched_web,
    "image_generation_end": calls.drew_image,
    "view_image_tool_call": calls.viewed_image,
    "token_count": bill_count,
    "thread_rolled_back": Timeline.roll_back,
    "thread_name_updated": Timeline.rename,
    **_each(
        "thread_settings_applied thread_goal_updated session_configured item_started "
        "context_compacted agent_reasoning_section_break entered_review_mode exited_review_mode "
        "undo_started undo_completed turn_diff plan_update stream_error "
        "warning background_event guardian_assessment terminal_interaction shutdown_complete "
        "hook_started hook_completed dynamic_tool_call_request dynamic_tool_call_response "
        "sub_agent_activity collab_agent_spawn_end collab_agent_interaction_end "
        "collab_waiting_end collab_close_end collab_resume_end"
    ),
}
_ITEMS: dict[str, Handler] = {
    "UserMessage": prompted,
    "AgentMessage": replied,
    "Plan": replied,
    "Reasoning": reasoned,
    "CommandExecution": calls.command_ended,
    "FileChange": calls.patch_logged,
    "McpToolCall": calls.mcp_ended,
    "WebSearch": calls.searched_web,
    "ImageView": calls.viewed_image,
    "ImageGeneration": calls.drew_image,
    **_each(
        "SubAgentActivity CollabAgentToolCall ContextCompaction DynamicToolCall HookPrompt "
        "EnteredReviewMode ExitedReviewMode"
    ),
}
_NESTED = {"response_item": _RESPONSE_ITEMS, "event_msg": _EVENTS}
