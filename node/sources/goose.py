"""Goose: a database of sessions, and before version 1.10 a file for each."""

import re
import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common import databases
from memspace.node.sources.common.chats import Changes, Chat, Stored, all_unread, is_random
from memspace.node.sources.common.tool_calls import add_call, text_of
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, model_call
from memspace.node.sources.kit.values import Fields, as_time, unwrapped
from memspace.node.sources.source import Sample, Source, SourceFile

_LAYOUT = {"messages": {"content_json", "created_timestamp"}}
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SESSION = (
    *("id", "name", "description", "working_dir", "session_type", "parent_session_id"),
    *("model_config_json", "updated_at", *(f"accumulated_{name}" for name in _TOKENS)),
)
_MESSAGE = ("message_id", "role", "content_json", "metadata_json", "created_timestamp")
_LEDGER = ("id", "model", "created_timestamp", *_TOKENS)
_OF_SESSION = "WHERE session_id = ? ORDER BY created_timestamp, id"
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,9})\s*\Z")
_THOUGHTS = ("thinking", "reasoning")
_FOR_THE_SCREEN = (
    *("redactedThinking", "toolConfirmationRequest", "actionRequired", "systemNotification"),
    *("contextLengthExceeded", "summarizationRequested", "conversationCompacted"),
)


def _find(root: Path) -> Iterator[SourceFile]:
    stores = list(databases.database_file(root / "sessions.db"))
    yield from stores
    for path in files_under(root, ".jsonl", depth=0):
        yield SourceFile(path, companions=tuple(file.path for file in stores))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    name = Path(file.path).stem
    if databases.is_database(file.path):
        yield from Changes(bookmark).read(_sessions(file.path))
    elif not any(_holds(database, name) for database in file.companions):
        lines: list[Fields] = []
        parser = Callbacks(lines.append, lambda: _old_chat(name, lines).finish())
        yield from parser.read(file.path, bookmark)


def _holds(database: str, session_id: str) -> bool:
    """An upgrade imports the old files, under new message ids, and leaves them in place."""
    try:
        with databases.open_database(database) as db:
            return any(db.select("messages", ["id"], f"{_OF_SESSION} LIMIT 1", session_id))
    except sqlite3.DatabaseError:
        return False


def _sessions(path: str) -> Iterator[Stored]:
    with databases.open_database(path) as db:
        rows = list(db.select("sessions", _SESSION, "ORDER BY rowid"))
        calls = Counter(row["session_id"] for row in db.select("usage_ledger", ("session_id",)))
        # A row that is written again gets a higher id, so no message needs reading.
        row_ids: dict[object, list[int]] = {}
        for message in db.select("messages", ("session_id", "id")):
            row_ids.setdefault(message["session_id"], []).append(message.count("id"))
    for row in rows:
        ids = row_ids.get(row["id"], [])
        spent = calls[row["id"]], row["accumulated_output_tokens"]
        stamp = f"{row['updated_at']}/{len(ids)}/{max(ids, default=0)}/{spent}"
        yield Stored(str(row["id"]), stamp, partial(_load, path, row))


def _load(path: str, session: Fields) -> Chat:
    with databases.open_database(path) as db:
        rows = list(db.select("messages", _MESSAGE, _OF_SESSION, session["id"]))
        ledger = list(db.select("usage_ledger", _LEDGER, _OF_SESSION, session["id"]))
    for row in rows:  # into the shape of an old file's line
        row["id"], row["created"] = row["message_id"], row["created_timestamp"]
        row["content"], row["metadata"] = map(
            unwrapped, (row["content_json"], row["metadata_json"])
        )
    return _chat(session, rows, ledger)


def _old_chat(session_id: str, lines: list[Fields]) -> Chat:
    """A line about the session, then its messages."""
    about = lines.pop(0) if lines and "role" not in lines[0] else {}
    return _chat(Fields(about, id=session_id), lines, [])


def _chat(row: Fields, messages: Iterable[Fields], ledger: list[Fields]) -> Chat:
    parent = row.text("parent_session_id") or None
    forked = row.get("session_type") == "user"
    session = Session(
        id=str(row["id"]),
        cwd=row.text("working_dir") or None,
        title=row.text("name", "description"),
        parent_id=None if forked else parent,
        fork_of=parent if forked else None,
    )
    chat = _Chat(session)
    for message in messages:
        chat.add(message)
    if chat.turns:
        _bill(chat, row, ledger)
    return chat


class _Chat(Chat):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._prompts_at: Counter[int] = Counter()
        self._summary_is_due = True
        self._thinking_in: str | None = None

    def add(self, message: Fields) -> None:
        flags = message.child("metadata")
        if not isinstance(message.get("content"), list):
            self.damaged("message")
            return
        blocks = message.children("content")
        text = text_of([block for block in blocks if block.get("type") == "text"])
        from_user = message.get("role") == "user"
        if flags.get("userVisible") is False:
            self._add_hidden(message, text, from_user and not flags.get("turnContext"))
            return
        self._summary_is_due = flags.get("agentVisible") is False
        if from_user and not any(block.get("type") == "toolResponse" for block in blocks):
            self._open(message)
            self.ask(text)
            text = ""
        elif not self.turns:
            self._open(message)
        self.turn.saw(message.time("created"))
        for block in blocks:
            if block.get("type") in _THOUGHTS:
                self._think(block, message.text("id"))
                continue
            if block.get("type") != "text":
                self._add_block(block)
            elif not from_user:
                self.turn.say("reply", block.text("text"))
        if from_user:  # beside a result
            self.ask(text)

    def _think(self, block: Fields, message_id: str) -> None:
        """Some providers give each token a block. A whole thought is signed."""
        text, last = block.text("thinking", "text"), self.turn.last
        if last and last.kind == "thinking":
            last.text += text if message_id == self._thinking_in else f"\n\n{text}"
        else:
            self.turn.say("thinking", text)
        self._thinking_in = None if block.get("signature") else message_id

    def _open(self, message: Fields) -> None:
        """Session ids are only a date and a count, so a key needs a random id or the time."""
        native_id, created = message.text("id"), message.count("created")
        self._prompts_at[created] += 1
        by_time = f"{created}.{self._prompts_at[created]}"
        self.open(native_id if is_random(native_id) else by_time, as_time(created))

    def _add_hidden(self, message: Fields, text: str, may_be_summary: bool) -> None:
        """Compaction hides what came before from the model, or drops it, and adds a summary."""
        is_summary = may_be_summary and self._summary_is_due
        if not self.turns:
            self.incomplete |= is_summary
            self._open(message)
        self._summary_is_due &= not is_summary
        self.turn.say("summary" if is_summary else "context", text)

    def _add_block(self, block: Fields) -> None:
        turn, kind, call_id = self.turn, block.get("type"), block.text("id")
        if kind in ("toolRequest", "frontendToolRequest"):
            call = block.child("toolCall").child("value")
            add_call(turn, call_id, call.text("name"), call.get("arguments"))
        elif kind == "toolResponse":
            self._add_result(call_id, block.child("toolResult"))
        elif kind in ("image", "document"):
            turn.say("context", IMAGE_MARKER)
        elif kind == "error":
            turn.say("context", block.text("message"))
        elif kind not in _FOR_THE_SCREEN:
            self.unknown(block, "block")

    def _add_result(self, call_id: str, result: Fields) -> None:
        value = result.child("value")
        blocks = Fields.each(value.get("content") or result.get("value"))
        # Output is often there twice: once for the model and once for the screen.
        texts = dict.fromkeys(text_of(block) for block in blocks)
        text = "\n".join(texts) or text_of(result.get("error"))
        code = None
        if self.turn.is_command(call_id):
            found = _EXIT_CODE.search(text)
            stated = value.child("structuredContent").exit_code("exit_code")
            code = int(found[1]) if found else stated
        failed = bool(result.get("status") == "error" or value.get("isError") or code)
        failed |= text.startswith("The user has declined to run")  # once logged as a success
        self.turn.result(call_id, text, failed=failed, exit_code=code)


def _bill(chat: Chat, session: Fields, ledger: list[Fields]) -> None:
    """The session's totals stand in for a ledger. Goose counts cached tokens as input too."""
    model = Fields.of(unwrapped(session.get("model_config_json"))).get("model_name")
    total = {name: session.get(f"accumulated_{name}") for name in _TOKENS}
    starts = [turn.turn.time.timestamp() if turn.turn.time else 0 for turn in chat.turns]
    for row in ledger or [Fields(total, id="total")]:
        name, time = row.get("model") or model, row.get("created_timestamp")
        call = model_call(str(row["id"]), name, time, map(row.get, _TOKENS), with_cached=True)
        if row.count("input_tokens") or call.output:
            place = bisect_right(starts, call.time.timestamp()) if call.time else 0
            chat.turns[max(0, place - 1)].bill(call)


def _recognises(sample: Sample) -> bool:
    is_old_file = any({"working_dir", "description"} <= line.keys() for line in sample.lines()[:1])
    return is_old_file or databases.has_layout(_LAYOUT, sample)


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises, carry_over=all_unread)
