"""GitHub Copilot CLI: a log of events for each session, which its subagents share."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memspace.node.sources.common.tool_calls import add_call, add_places
from memspace.node.sources.events import Bookmark, Event, Rewound, Rewritten, Session, Skipped, Turn
from memspace.node.sources.kit.feedback import feedback_in
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Checkpoint, NeedsHistory, read_json_lines
from memspace.node.sources.kit.lines import read_side_text
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, Json
from memspace.node.sources.source import Sample, Source, SourceFile

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_MAIN = ""
_CONTEXTS = ("session.start", "session.resume", "session.context_changed")
_SILENT = re.compile(
    r"(?:auto_mode_switch|command|elicitation|exit_plan_mode|external_tool|hook|mcp|model"
    r"|pending_messages|permission|sampling|skill|subagent|user_input)\..*|abort|system\.message"
    r"|assistant\.(?:intent|reasoning|turn_\w+|usage|\w+_delta|message_start)"
    r"|tool\.execution_(?:partial_result|progress)"
    r"|session\.(?:\w+_(?:changed?|loaded|resolved|updated)|binary_asset|compaction_start|handoff"
    r"|idle|info|snapshot_rewind|truncation|usage_(?:checkpoint|info)|warning)"
)
_BEFORE_HOOK_TEXT = re.compile(r'\n\nTool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:\n')
EXIT_NOTE = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_INJECTED = re.compile(r"\s*<(?:skill-context|system[_-](?:notification|reminder))\b")
_NOT_A_PERSON = ("agent", "autopilot", "hook", "schedule", "skill", "system")
_EVENTS = "events.jsonl"
_NAMED = re.compile(r"^user_named: true\b", re.MULTILINE)
_NAME = re.compile(r"""^name: (['"]?)([^|>\s].*?)\1\s*$""", re.MULTILINE)


class _State(msgspec.Struct):
    session_id: str
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    metered: bool = False
    """Whether calls have usage records, which the totals at an exit would repeat."""
    totals: dict[str, dict[str, int]] = {}


class EventParser:
    def __init__(self, session_id: str, state: Json | None) -> None:
        self._state = msgspec.convert(state, _State) if state else _State(session_id)
        self._resumed = bool(state)
        self._described: set[str] = set()
        self._open: dict[str, TurnBuilder] = {}
        self._awaited: dict[tuple[str, str], TurnBuilder] = {}
        self._line = Fields()
        self._agent = _MAIN

    def feed(self, raw: Json) -> Iterator[Event | Checkpoint]:
        line = self._line = Fields(raw)
        kind, data = line.text("type"), line.child("data")
        self._agent = line.text("agentId") or data.text("parentToolCallId")
        if kind in _CONTEXTS:
            yield from self._note_context(data)
        elif kind == "session.title_changed":
            yield self._session(data.text("title"))
        elif kind == "subagent.started":
            self._agent = self._agent or data.text("toolCallId")
            yield self._session(data.text("agentDescription"))
        elif kind == "user.message":
            yield from self._user_message(data)
        elif kind == "tool.execution_complete":
            yield from self._result(data)
        elif kind == "session.shutdown":
            if not self._state.metered and not self._agent and _MAIN in self._open:
                self._bill_totals(self._open[_MAIN], data)
        elif not _SILENT.fullmatch(kind):
            turn = self._open.get(self._agent)
            if kind == "tool.user_requested" and turn not in self._awaited.values():
                yield from self._start_turn()
            yield from self._ensure_turn()
            yield from self._add(kind, data, self._open[self._agent])

    def finish(self) -> Iterator[Event]:
        return (builder.build() for builder in self._open.values())

    def _note_context(self, data: Fields) -> Iterator[Event]:
        state, context = self._state, data.child("context") or data
        if self._agent:
            return
        if not self._described and not self._resumed:
            state.session_id = data.text("sessionId") or state.session_id
        if cwd := context.text("cwd"):
            state.cwd, state.branch = cwd, context.text("branch") or None
            state.commit = context.text("headCommit") or None
        yield self._session()

    def _session(self, title: str = "") -> Session:
        self._described.add(self._agent)
        parent_id = self._state.session_id if self._agent else None
        return Session(id=self._id(), cwd=self._state.cwd, title=title or None, parent_id=parent_id)

    def _id(self) -> str:
        return f"{self._state.session_id}/{self._agent}" if self._agent else self._state.session_id

    def _event_id(self) -> str:
        """A fork's copy keeps both; the time keeps apart sessions whose ids are not random."""
        return f"{self._line.get('id') or self._id()}@{self._line.get('timestamp')}"

    def _start_turn(self) -> Iterator[Event | Checkpoint]:
        state = self._state
        if previous := self._open.get(self._agent):
            yield previous.build()
        if self._agent == _MAIN:
            yield Checkpoint(msgspec.to_builtins(state))
        if self._agent not in self._described:
            yield self._session()
        time = self._line.time("timestamp")
        builder = TurnBuilder(self._id(), self._event_id(), time, state.cwd)
        builder.turn.branch, builder.turn.commit = state.branch, state.commit
        self._open[self._agent] = builder

    def _ensure_turn(self) -> Iterator[Event | Checkpoint]:
        if self._agent not in self._open:
            if self._resumed and self._agent and self._agent not in self._described:
                raise NeedsHistory  # a subagent that runs on in the background
            yield from self._start_turn()
        self._open[self._agent].saw(self._line.time("timestamp"), self._state.cwd)

    def _user_message(self, data: Fields) -> Iterator[Event | Checkpoint]:
        text = data.text("content")
        injected = data.text("source").startswith(_NOT_A_PERSON) or _INJECTED.match(text)
        if not self._agent and (injected or data.get("isAutopilotContinuation")):
            yield from self._ensure_turn()
            self._open[_MAIN].say("context", text)
        else:
            yield from self._start_turn()
            self._open[self._agent].say("summary" if self._agent else "prompt", text)
            add_places(self._open[self._agent], data.get("attachments"))

    def _add(self, kind: str, data: Fields, builder: TurnBuilder) -> Iterator[Skipped]:
        if kind == "assistant.message":
            builder.say("thinking", data.text("reasoningText"))
            builder.say("reply", data.text("content"))
            for request in data.children("toolRequests"):
                self._call(builder, request, "name")
        elif kind in ("tool.execution_start", "tool.user_requested"):
            if (self._agent, data.text("toolCallId")) not in self._awaited:
                self._call(builder, data, "toolName")
        elif kind == "session.usage_record":
            self._state.metered = True
            self._bill(builder, data.child("usage"))
        elif kind == "session.compaction_complete":
            builder.say("summary", data.text("summaryContent"))
            self._bill(builder, data.child("compactionTokensUsed"))
        elif kind == "session.task_complete":
            builder.say("summary", data.text("summary"))
        elif kind in ("session.error", "system.notification"):
            builder.say("context", data.text("message", "content"))
        else:
            builder.unknown(self._line)
            yield Skipped("unknown kind of event")

    def _call(self, builder: TurnBuilder, call: Fields, name_field: str) -> None:
        call_id = call.text("toolCallId")
        self._awaited[self._agent, call_id] = builder
        add_call(builder, call_id, call.text(name_field), call.get("arguments"))

    def _result(self, data: Fields) -> Iterator[Event | Checkpoint]:
        """It may arrive after the next prompt, if the person did not wait."""
        call_id = data.text("toolCallId")
        builder = self._awaited.pop((self._agent, call_id), None)
        if builder is None:
            if self._resumed:
                raise NeedsHistory
            yield from self._ensure_turn()
            builder = self._open[self._agent]
        text = data.child("result").text("content") or data.child("error").text("message")
        exit_code = data.child("shellExecution").exit_code("exitCode")
        text, *by_hook = _BEFORE_HOOK_TEXT.split(text, 1)
        if note := EXIT_NOTE.search(text, max(0, len(text) - 200)):
            text, exit_code = text[: note.start()], int(note[1]) if exit_code is None else exit_code
        failed = data.get("success") is False or bool(exit_code)
        builder.saw(self._line.time("timestamp"))
        builder.result(call_id, "\n\n".join([text, *by_hook]), failed=failed, exit_code=exit_code)
        if data.child("error").get("code") in ("rejected", "denied"):
            builder.not_run(call_id, *feedback_in(text, True, None) or ())
        if builder is not self._open.get(self._agent):
            yield builder.build()

    def _bill(self, builder: TurnBuilder, usage: Fields) -> None:
        model, time = usage.text("model"), self._line.get("timestamp")
        if usage:
            call_id, counts = f"{self._event_id()}/{model}", map(usage.get, _COUNTS)
            builder.bill(model_call(call_id, model, time, counts, with_cached=True))

    def _bill_totals(self, builder: TurnBuilder, shutdown: Fields) -> None:
        """Early versions have only running totals."""
        totals = self._state.totals
        for model, metrics in shutdown.child("modelMetrics").items():
            usage = Fields.of(metrics).child("usage")
            before, now = totals.get(model, {}), {name: usage.count(name) for name in _COUNTS}
            if any(now[name] < count for name, count in before.items()):  # counting began again
                before = {}
            totals[model] = now
            self._bill(builder, Fields({n: now[n] - before.get(n, 0) for n in now}, model=model))


class _Bookmark(msgspec.Struct):
    place: bytes | None = None
    sessions: dict[str, str] = {}
    """The session of each turn, by its key."""
    undone: set[str] = set()


def _find(root: Path) -> Iterator[SourceFile]:
    """Early versions wrote `<id>.jsonl` where there is now a folder."""
    for path in files_under(root, ".jsonl", depth=1):
        if os.path.basename(path) == _EVENTS or str(root) in (path, os.path.dirname(path)):
            yield SourceFile(path, journals=(_workspace_file(path),))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    """`/rewind` cuts turns out of the file."""
    last = msgspec.msgpack.decode(bookmark, type=_Bookmark) if bookmark else _Bookmark()
    path, undone = Path(file.path), set(last.undone)
    session_id = path.parent.name if path.name == _EVENTS else path.stem
    for event in read_json_lines(file.path, last.place, lambda at: EventParser(session_id, at)):
        if isinstance(event, Bookmark):
            last.place = event.value
            continue
        if isinstance(event, Rewritten):
            undone = set(last.sessions)
        elif isinstance(event, Turn):
            last.sessions[event.key] = event.session_id
            undone.discard(event.key)
        elif isinstance(event, Session) and not event.parent_id:
            event.title = _given_name(file.path) or event.title
        yield event
    for key in sorted(undone ^ last.undone):
        yield Rewound([key], key in undone, last.sessions[key])
    last.undone = undone
    yield Bookmark(msgspec.msgpack.encode(last))


def _workspace_file(events: str) -> str:
    return os.path.join(os.path.dirname(events), "workspace.yaml")


def _given_name(events: str) -> str | None:
    """Any other name is the first prompt, perhaps cut off in the middle of a secret."""
    text = read_side_text(_workspace_file(events), 2**16)
    name = _NAME.search(text)
    return name[2] if name and _NAMED.search(text) else None


def _recognises(sample: Sample) -> bool:
    return any(
        line.get("type") in ("session.start", "user.message") and {"data", "id"} <= line.keys()
        for line in sample.lines()
    )


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
