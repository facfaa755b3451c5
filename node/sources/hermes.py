"""Hermes Agent: one SQLite database for each profile."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from memspace.node.sources.common import databases
from memspace.node.sources.common.chats import Changes, Stored
from memspace.node.sources.common.tool_calls import add_call, words_of
from memspace.node.sources.events import Event, ModelCall, Rewound, Session, Skipped
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, as_text, as_time, describe_arguments, unwrapped
from memspace.node.sources.source import Source, SourceFile

COLUMNS = (
    *("role", "content", "tool_calls", "tool_call_id", "timestamp", "active", "compacted"),
    *("reasoning", "reasoning_content", "codex_message_items"),
)

_STRUCTURED = "\0json:"
_CARRIER = "[PRIOR CONTEXT"
_CARRIER_END = "[END OF PRIOR CONTEXT"
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_SUMMARY_END = "--- END OF CONTEXT SUMMARY"
_TASK_LIST = "[Your active task list was preserved"
_INSERT_SECONDS = 0.05
_BRANCH_SECONDS = 1.0
_NOTICES = (
    *("[System:", "[SYSTEM", "[System note:", "[Runtime note:", "[IMPORTANT:"),
    *("[Your active task list", "[Planning state preserved", "[ASYNC DELEGATION"),
)
_SKILL = "[IMPORTANT: The user has invoked the "
_SKILL_INSTRUCTION = "following instruction alongside the skill invocation: "
_STEERING = r"(?s)\[OUT-OF-BAND USER MESSAGE[^\]\n]*\]\n(.*?)\n\[/OUT-OF-BAND USER MESSAGE\]"
_LAYOUT = {"sessions": {"source", "started_at"}, "messages": {"tool_calls", "tool_call_id"}}
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SESSION = (
    *("id", "source", "title", "cwd", "git_branch", "model", "model_config"),
    *("parent_session_id", "started_at", "end_reason", *_TOKENS),
)
_USAGE = ("session_id", "model", "task", "first_seen", *_TOKENS)
# The same store holds personal chats, from an ever longer list of messaging platforms.
_WORK = ("acp", "api_server", "cli", "cron", "desktop", "subagent", "tool", "tui", "webui")


class Message(Struct, kw_only=True):
    role: str
    time: float
    text: str = ""
    reasoning: str = ""
    calls: list[Fields] = []
    answers: str = ""
    """The id of the call that this is the result of."""
    summary: str = ""
    undone: bool = False
    damaged: bool = False

    @property
    def likeness(self) -> tuple[str, ...]:
        """What a copy keeps. Compaction shortens arguments and results, but not their ids."""
        ids = [self.answers, *(call.text("id") for call in self.calls)]
        return (self.role, *ids) if any(ids) else (self.role, self.text.strip())

    @property
    def only_summary(self) -> bool:
        return bool(self.summary) and not (self.text or self.calls)


def message_of(row: Fields) -> Message:
    role, text, summary = row.text("role"), _text(row["content"]), ""
    if role != "tool":
        items = [] if text else Fields.each(unwrapped(row["codex_message_items"]))
        text = text or "\n".join(words_of(item.get("content")) for item in items)
        text, summary = _split_summary(text)
    calls = unwrapped(row["tool_calls"] or [])
    return Message(
        role=role,
        time=row["timestamp"] if isinstance(row["timestamp"], int | float) else 0,
        text=text.partition(f"\n\n{_TASK_LIST}")[0] if role == "user" else text,
        reasoning=row.text("reasoning", "reasoning_content"),
        calls=Fields.each(calls),
        answers=row.text("tool_call_id"),
        summary=summary,
        undone=row["active"] == 0 and not row["compacted"],
        damaged=not isinstance(calls, list),
    )


def _text(content: object) -> str:
    text = content.decode("utf-8", "replace") if isinstance(content, bytes) else as_text(content)
    if not text.startswith(_STRUCTURED):
        return text
    value = unwrapped(text.removeprefix(_STRUCTURED))
    return as_text(value) or words_of(Fields.of(value).get("content", value))


def _split_summary(text: str) -> tuple[str, str]:
    """The message's own text, which may stand before or after a summary, and that summary."""
    before, rest = "", text.lstrip()
    if rest.startswith(_CARRIER) and _CARRIER_END in rest:
        before, _, rest = rest.partition("]")[2].partition(_CARRIER_END)
        rest = rest.partition("]")[2].lstrip()
    elif not rest.startswith(_SUMMARIES):
        return text, ""
    summary, _, after = rest.partition(_SUMMARY_END)
    if summary.startswith(_SUMMARIES[0]):  # its first line is the same instruction every time
        summary = summary.partition("\n")[2].strip() or summary
    return (before + after.partition("---")[2]).strip(), summary.strip()


def drop_copies(messages: list[Message]) -> list[Message]:
    """Compaction inserts rows again, unmarked. An original is undone if its latest copy is."""
    originals = _aligned_copies(messages)
    compactions = [message.time for message in messages if message.summary]
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    summaries = {""}
    kept = []
    for index, message in enumerate(messages):
        earlier = alike[message.likeness] if compactions and not message.only_summary else []
        twin = next((i for i in earlier if messages[i].time == message.time), None)
        inserted = any(abs(message.time - time) < _INSERT_SECONDS for time in compactions)
        if index not in originals and earlier and (twin is not None or inserted):
            originals[index] = earlier[-1] if twin is None else twin
        earlier.append(index)
        if message.summary in summaries:
            message.summary = ""
        summaries.add(message.summary)
        if index not in originals:
            kept.append(message)
            continue
        original = originals[index] = originals.get(originals[index], originals[index])
        messages[original].undone = message.undone
        if message.summary:
            kept.append(_summary_of(message))
    return kept


def drop_inherited(own: list[Message], parents: list[Message], started: object) -> list[Message]:
    """Without the opening rows that repeat the parent's, in order. A new summary stays."""
    latest = started if isinstance(started, int | float) else 0
    summaries = {"", *(message.summary for message in parents)}
    unmatched = (message.likeness for message in parents)
    kept: list[Message] = []
    for index, message in enumerate(own):
        typed_later = index and message.role == "user" and message.time > latest + _BRANCH_SECONDS
        if not message.only_summary and (typed_later or message.likeness not in unmatched):
            return kept + own[index:]
        if message.summary not in summaries:
            kept.append(_summary_of(message))
        latest = max(latest, message.time)
    return kept


def _summary_of(message: Message) -> Message:
    return Message(role="assistant", time=message.time, summary=message.summary)


def _aligned_copies(messages: list[Message]) -> dict[int, int]:
    """Compaction inserts the session's first rows, the summary, then the last rows before it."""
    likenesses = [message.likeness for message in messages]
    originals: dict[int, int] = {}
    for at, message in enumerate(messages):
        if not message.summary:
            continue
        head = _overlap(likenesses[: at // 2], likenesses[:at])
        originals.update({at - head + offset: offset for offset in range(head)})
        before = [i for i in range(at - head) if not messages[i].undone]
        start = at + message.only_summary
        tail = _overlap(likenesses[start:], [likenesses[i] for i in before])
        originals.update({start + offset: before[offset - tail] for offset in range(tail)})
    return originals


def _overlap(starting: list[tuple[str, ...]], ending: list[tuple[str, ...]]) -> int:
    """The greatest length at which one list starts as the other ends."""
    sizes = range(min(len(starting), len(ending)), 0, -1)
    return next((n for n in sizes if starting[0] == ending[-n] and starting[:n] == ending[-n:]), 0)


def _events(
    session: Session, row: Fields, messages: list[Message], calls: list[ModelCall]
) -> Iterator[Event]:
    """Tokens are counted by session only, so its first turn carries them all."""
    by_person = not session.parent_id and row["source"] not in ("cron", "subagent")
    starts: Counter[float] = Counter()
    for turn in _turns(messages):
        first = turn[0]
        # Row ids change when Hermes rewrites a session; times do not.
        key = f"{session.id}@{first.time:.6f}/{starts[first.time]}"
        builder = TurnBuilder(session.id, key, None, session.cwd)
        builder.turn.branch = row.text("git_branch") or None
        for call in () if starts else calls:
            builder.bill(call)
        starts[first.time] += 1
        yield from _add_messages(builder, turn, by_person)
        yield builder.build()
        if first.undone:
            yield Rewound([key])


def _turns(messages: list[Message]) -> list[list[Message]]:
    turns: list[list[Message]] = []
    for message in messages:
        if message.role in ("system", "session_meta"):
            continue
        text = message.text.lstrip() if message.role == "user" else ""
        if not turns or text.startswith(_SKILL) or (text and not text.startswith(_NOTICES)):
            turns.append([])
        turns[-1].append(message)
    return turns


def _add_messages(builder: TurnBuilder, turn: list[Message], by_person: bool) -> Iterator[Skipped]:
    awaited: dict[str, str] = {}  # some models give every call the same id
    for number, message in enumerate(turn):
        builder.saw(as_time(message.time))
        builder.say("summary", message.summary)
        if message.damaged:
            yield Skipped("damaged tool calls")
        if message.role == "user":
            _add_user_text(builder, message.text.strip(), by_person)
        elif message.role == "assistant":
            builder.say("thinking", message.reasoning)
            builder.say("reply", message.text)
            for place, call in enumerate(message.calls):
                call_id = awaited[call.text("id")] = f"{number}/{place}"
                function = call.child("function") or call
                add_call(builder, call_id, function.text("name"), function.get("arguments"))
        elif message.role == "tool":
            _add_result(builder, awaited.get(message.answers, ""), message.text)
        else:
            builder.unknown({"role": message.role, "content": message.text})
            yield Skipped("unknown kind of message")


def _add_user_text(builder: TurnBuilder, text: str, by_person: bool) -> None:
    if not by_person:
        builder.say("summary", text)
    elif text.startswith(_SKILL) and _SKILL_INSTRUCTION in text:
        skill, _, instruction = text.rpartition(_SKILL_INSTRUCTION)
        builder.say("prompt", instruction.partition("\n\n[Runtime note:")[0])
        builder.say("context", skill)
    elif steering := re.fullmatch(_STEERING, text):
        builder.say("prompt", steering[1])
    else:
        builder.say("context" if text.startswith(_NOTICES) else "prompt", text)


def _add_result(builder: TurnBuilder, call_id: str, text: str) -> None:
    """Hermes may append a hint, or what was typed meanwhile, to the JSON after a blank line."""
    body, _, hint = text.partition("\n\n")
    result = Fields.of(unwrapped(body))
    if not result:
        result, hint = Fields.of(unwrapped(text)), ""
    typed = re.findall(_STEERING, hint) if hint else []  # within the JSON, a tool could forge it
    hint = re.sub(_STEERING, "", hint).strip() if typed else hint
    exit_code = result.exit_code("exit_code")
    failed = bool(exit_code or result.get("error")) or result.get("success") is False
    if "output" in result and "exit_code" in result:
        pieces = [result.text("output"), result.text("error"), hint]
    else:
        pieces = [describe_arguments(result), hint] if result else [text]
    builder.result(call_id, "\n".join(filter(None, pieces)), failed=failed, exit_code=exit_code)
    for words in typed:
        builder.say("prompt", words)


def _find(root: Path) -> Iterator[SourceFile]:
    if root.is_dir():
        for pattern in ("state.db", "*/state.db", "profiles/*/state.db"):
            for path in sorted(root.glob(pattern)):
                yield from databases.database_file(path)
    elif not root.name.endswith("-wal"):  # named only so that it is watched
        yield from databases.database_file(root)


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    with databases.open_database(file.path) as db:
        if db.has(_LAYOUT):
            yield from Changes(bookmark).read(_Store(db).sessions())
        else:
            yield Skipped("database of an unknown layout")


class _Store:
    def __init__(self, db: databases.ForeignDatabase) -> None:
        self._db = db
        rows = db.select("sessions", _SESSION, "ORDER BY started_at, id")
        self._sessions = {str(row["id"]): row for row in rows}
        self._usage: dict[str, list[Fields]] = defaultdict(list)
        for row in db.select("session_model_usage", _USAGE, "ORDER BY rowid"):
            self._usage[row["session_id"]].append(row)

    def sessions(self) -> Iterator[Stored]:
        active = "total(id * active)" if "active" in self._db.columns("messages") else "0"
        query = f"SELECT session_id, count(*), max(id), {active} FROM messages GROUP BY session_id"
        activity = {row[0]: row[1:] for row in self._db.query(query)}
        for id, row in self._sessions.items():
            yield Stored(id, (row, activity.get(id), self._usage[id]), partial(self._read, id))

    def _read(self, session_id: str) -> Iterator[Event]:
        row = self._sessions[session_id]
        if self._is_personal(row):
            yield Skipped("chat from a messaging platform, left out")
            return
        session = self._describe(session_id, row)
        messages = self._messages(session_id)
        if session.fork_of:
            messages = drop_inherited(messages, self._messages(session.fork_of), row["started_at"])
        yield session
        yield from _events(session, row, drop_copies(messages), self._calls(row))

    def _is_personal(self, row: Fields) -> bool:
        """What a personal chat delegated is personal too."""
        seen = set()
        while row["source"] in _WORK and row["id"] not in seen:
            seen.add(row["id"])
            row = self._sessions.get(row["parent_session_id"], row)
        return row["source"] not in _WORK

    def _describe(self, session_id: str, row: Fields) -> Session:
        """A parent may have delegated this session, or been branched, compacted or reset."""
        parent_id = row.text("parent_session_id") or None
        parent = self._sessions.get(parent_id or "", Fields())
        marks = Fields.of(unwrapped(row["model_config"]))
        cwd = row.text("cwd") or parent.text("cwd")
        session = Session(id=session_id, cwd=cwd or None, title=row.text("title") or None)
        delegated = row["source"] in ("subagent", "tool") or "_delegate_from" in marks
        continued = parent.get("end_reason") in ("branched", "compression")
        if "_branched_from" in marks or (continued and not delegated):
            session.fork_of = parent_id
        elif "_reset_from" not in marks:
            session.parent_id = parent_id
        return session

    def _messages(self, session_id: str) -> list[Message]:
        rows = self._db.select("messages", COLUMNS, "WHERE session_id = ? ORDER BY id", session_id)
        return list(map(message_of, rows))

    def _calls(self, session: Fields) -> list[ModelCall]:
        """Running totals for each model and side task; early versions have only the session's."""
        rows = self._usage[session["id"]]
        if all(row["task"] for row in rows):
            rows = [session, *rows]
        return [
            model_call(str(number), row["model"], row.get("first_seen"), map(row.get, _TOKENS))
            for number, row in enumerate(sorted(rows, key=lambda row: bool(row.get("task"))))
        ]


_recognises = partial(databases.has_layout, _LAYOUT)
SOURCE = Source(version=4, find=_find, read=_read, recognises=_recognises)
