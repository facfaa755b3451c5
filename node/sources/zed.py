"""Zed: one row for each thread of its agent, replaced whole at every save."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common.chats import Changes, Chat, Stored, all_unread
from memspace.node.sources.common.databases import database_file, has_layout, read_rows
from memspace.node.sources.common.tool_calls import add_call, add_places, text_of
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.lines import read_whole
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, decode_json, unwrapped
from memspace.node.sources.source import Source, SourceFile

_COLUMNS = (
    *("id", "summary", "created_at", "updated_at", "data_type", "data"),
    *("parent_id", "folder_paths", "folder_paths_order"),
)
_PATHS = ("path", "cd", "source_path", "destination_path", "glob", "include_pattern")
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_EXIT_CODE = re.compile(r'Command (?:".*?" )?failed with exit code (-?\d{1,9})\b', re.DOTALL)


def _find(root: Path) -> Iterator[SourceFile]:
    return database_file(root / "threads.db")


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    return Changes(bookmark).read(_threads(file.path))


def _threads(path: str) -> Iterator[Stored]:
    for row in read_rows(path, "threads", ("id", "updated_at"), "ORDER BY updated_at"):
        yield Stored(str(row["id"]), row.text("updated_at"), partial(_load, path, row["id"]))


def _decompressed(data: bytes) -> bytes:
    import zstandard

    try:
        return read_whole(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))
    except zstandard.ZstdError:
        raise ValueError("not Zstandard") from None


def _load(path: str, thread_id: object) -> Chat:
    (row,) = read_rows(path, "threads", _COLUMNS, "WHERE id = ?", thread_id)
    data = _decompressed(row["data"]) if row["data_type"] == "zstd" else row["data"]
    thread = Fields.of(decode_json(data))
    folders = _folders(row, thread)
    session = Session(
        id=str(row["id"]),
        cwd=folders[0] if folders else None,
        title=thread.text("title", "summary") or row.text("summary"),
        parent_id=row.text("parent_id") or None,
    )
    chat = Chat(session, row.time("created_at") or row.time("updated_at"))
    asked: dict[str, TurnBuilder] = {}
    for message in thread["messages"]:
        fields = _modernised(Fields.of(message))
        if "User" in fields:
            user = fields.child("User")
            asked[str(user.get("id"))] = chat.open(user.text("id"))
            _add_prompt(chat, user.children("content"))
        elif "Agent" in fields:
            _add_answer(chat, fields.child("Agent"), folders)
        elif "Compaction" in fields:
            chat.turn.say("summary", fields.child("Compaction").text("Summary"))
        elif message != "Resume":
            chat.unknown(message, "message")
    for turn in chat.turns:
        for folder in folders[1:]:  # its paths are relative, so any of them may have been read
            turn.saw(None, folder)
    _bill(chat, thread, asked)
    return chat


def _folders(row: Fields, thread: Fields) -> list[str]:
    """The project's folders, its main one first."""
    folders = row.text("folder_paths").splitlines()
    order = row.text("folder_paths_order").split(",")
    if len(order) == len(folders) and "0" in order:
        folders.insert(0, folders.pop(order.index("0")))
    worktrees = thread.child("initial_project_snapshot").children("worktree_snapshots")
    return list(filter(None, folders or [tree.text("worktree_path") for tree in worktrees]))


def _modernised(message: Fields) -> Fields:
    """Before version 0.3.0 a message had a role and segments, and its results were a list."""
    if "role" not in message:
        return message
    content = [
        {"Thinking": segment} if segment.get("type") == "thinking" else {"Text": segment["text"]}
        for segment in message.children("segments") or [message]
        if "text" in segment
    ]
    if message["role"] == "user" and content and not message.get("is_hidden"):
        return Fields(User={"content": content})
    calls = [{"ToolUse": call} for call in message.children("tool_uses")]
    content = content + calls if message["role"] == "assistant" else []
    return Fields(Agent={"content": content, "tool_results": message.get("tool_results")})


def _add_prompt(chat: Chat, parts: list[Fields]) -> None:
    chat.ask("".join(part.text("Text") for part in parts))
    for part in parts:
        if "Mention" in part:
            chat.turn.say("context", part.child("Mention").text("content"))
            add_places(chat.turn, part)
        elif "Image" in part:
            chat.turn.say("context", IMAGE_MARKER)
        elif "Text" not in part:
            chat.unknown(part, "part")


def _add_answer(chat: Chat, message: Fields, folders: list[str]) -> None:
    turn = chat.turn
    for part in message.children("content"):
        if "Text" in part:
            turn.say("reply", part.text("Text"))
        elif "Thinking" in part:
            turn.say("thinking", text_of(part["Thinking"]))
        elif call := part.child("ToolUse"):
            arguments = _arguments(call, folders)
            add_call(turn, str(call.get("id")), call.text("name"), arguments)
        elif "RedactedThinking" not in part:
            chat.unknown(part, "part")
    results = message.get("tool_results")
    if isinstance(results, dict):
        results = [{"tool_use_id": key} | Fields.of(value) for key, value in results.items()]
    for result in Fields.each(results):
        text = text_of(result.get("content"))
        found = _EXIT_CODE.match(text) if result.get("tool_name") in ("terminal", None) else None
        code = int(found[1]) if found else None
        failed = bool(result.get("is_error") or code)
        turn.result(str(result.get("tool_use_id")), text, failed=failed, exit_code=code)


def _arguments(call: Fields, folders: list[str]) -> object:
    """Newer builds wrap them. A relative path starts with the name of a project's folder."""
    arguments = call.get("input")
    if Fields.of(arguments).keys() == {"type", "value"}:
        arguments = Fields.of(arguments)["value"]
    arguments = unwrapped(arguments or call.get("raw_input"))
    if not isinstance(arguments, dict):
        return arguments
    arguments = Fields(arguments)
    by_name = {re.split(r"[\\/]", folder)[-1]: folder for folder in reversed(folders)}
    for name in _PATHS:
        first, _, rest = arguments.text(name).replace("\\", "/").partition("/")
        if first and rest and first in by_name:
            arguments[name] = f"{by_name[first]}/{rest}"
    return arguments


def _bill(chat: Chat, thread: Fields, asked: dict[str, TurnBuilder]) -> None:
    """A turn's own figures are only those of its last call, so the total is preferred."""
    total = thread.child("cumulative_token_usage")
    spent = [(chat.turns[0], total)] if chat.turns and any(total.values()) else []
    by_turn = thread.child("request_token_usage")
    model = thread.child("model").get("model")
    for turn, usage in spent or [(turn, by_turn.child(id)) for id, turn in asked.items()]:
        if usage:
            call_id = "total" if turn is chat.turns[0] else turn.turn.key
            turn.bill(model_call(call_id, model, None, map(usage.get, _USAGE)))


_recognises = partial(has_layout, {"threads": {"data_type", "data"}})
SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises, carry_over=all_unread)
