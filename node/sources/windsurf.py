"""Windsurf: the transcripts that it writes for a `post_cascade_response_with_transcript` hook."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common.chats import Chat
from memspace.node.sources.common.tool_calls import add_call, text_of
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks
from memspace.node.sources.kit.values import Fields
from memspace.node.sources.source import Sample, Source, SourceFile

_FAILED = {"done": False, "error": True, "failed": True}


def _find(root: Path) -> Iterator[SourceFile]:
    return map(SourceFile, files_under(root, ".jsonl", depth=0))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    chat = Chat(Session(id=Path(file.path).stem))
    return Callbacks(partial(_add_step, chat), chat.finish).read(file.path, bookmark)


def _add_step(chat: Chat, step: Fields) -> None:
    kind = step.text("type")
    payload = step.child(kind)
    if not isinstance(step.get(kind), dict):
        chat.unknown(step, "step")
    elif kind == "user_input":
        chat.open()
        chat.ask(payload.text("user_response"))
    elif kind == "planner_response":
        chat.turn.say("thinking", payload.text("thinking"))
        chat.turn.say("reply", payload.text("response", "modified_response"))
    else:
        call_id, failed = chat.next_call_id(), _FAILED.get(step.text("status"))
        add_call(chat.turn, call_id, kind, payload)
        output, code = "", None
        if kind == "run_command":
            output = text_of(payload.get("output") or payload.get("combined_output"))
            code = payload.exit_code("exit_code")
            failed = failed or None  # a command that is done may still have failed
        chat.turn.result(call_id, output, failed=failed, exit_code=code)


def _recognises(sample: Sample) -> bool:
    return any(
        line.get("type") == kind and line.child(kind)
        for line in sample.lines()
        for kind in ("user_input", "planner_response")
    )


SOURCE = Source(version=2, find=_find, read=_read, recognises=_recognises)
