"""Zed: one row for each thread of its agent, replaced whole at every save."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memspace.node.sources.common.chats import Changes, Chat, Stored, all_unread
from memspace.node.sources.common.databases import database_file, has_layout, read_rows
from memspace.node.sources.common.tool_calls import add_call, add_places, text_of
from memspace.node.sources.events import Event, Session
from memspace.node.sources.kit.documents import read_whole
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, model_call
from memspace.node.sources.kit.values import (
    Json,
    as_object,
    as_objects,
    as_text,
    as_time,
    decode_json,
    first_text,
    unwrapped,
)
from memspace.node.sources.source import Sample, Source, SourceFile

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
        yield Stored(str(row["id"]), as_text(row["updated_at"]), partial(_load, path, row["id"]))


def _load(path: str, thread_id: object) -> Chat:
    (row,) = read_rows(path, "threads", _COLUMNS, "WHERE id = ?", thread_id)
    data = _decompressed(row["data"]) if row["data_type"] == "zstd" else row["data"]
    return _chat(row, decode_json(data))


def _decompressed(data: bytes) -> bytes:
    import zstandard

    try:
        return read_whole(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))
    except zstandard.ZstdError:
        raise ValueError("not Zstandard") from None


def _chat(row: Json, thread: Json) -> Chat:
    folders = _folders(row, thread)
    session = Session(
        id=str(row["id"]),
        cwd=folders[0] if folders else None,
        title=first_text(thread, "title", "summary") or as_text(row["summary"]),
        parent_id=as_text(row["parent_id"]) or None,
    )
    chat = Chat(session, as_time(row["created_at"]) or as_time(row["updated_at"]))
    asked: dict[str, TurnBuilder] = {}
    for message in thread["messages"]:
        fields = _modernised(as_object(message))
        if "User" in fields:
            user = as_object(fields["User"])
            asked[str(user.get("id"))] = chat.open(as_text(user.get("id")))
            _add_prompt(chat, as_objects(user.get("content")))
        elif "Agent" in fields:
            _add_answer(chat, as_object(fields["Agent"]), folders)
        elif "Compaction" in fields:
            chat.turn.say("summary", as_text(as_object(fields["Compaction"]).get("Summary")))
        elif message != "Resume":
            chat.unknown(message, "message")
    for turn in chat.turns:
        for folder in folders[1:]:  # its paths are relative, so any of them may have been read
            turn.saw(None, folder)
    _bill(chat, thread, asked)
    return chat


def _folders(row: Json, thread: Json) -> list[str]:
    """The project's folders, its main one first."""
    folders = as_text(row["folder_paths"]).splitlines()
    order = as_text(row["folder_paths_order"]).split(",")
    if len(order) == len(folders) and "0" in order:
        folders.insert(0, folders.pop(order.index("0")))
    worktrees = as_object(thread.get("initial_project_snapshot")).get("worktree_snapshots")
    folders = folders or [as_text(tree.get("worktree_path")) for tree in as_objects(worktrees)]
    return list(filter(None, folders))


def _modernised(message: Json) -> Json:
    """Before version 0.3.0 a message had a role and segments, and its results were a list."""
    if "role" not in message:
        return message
    content = [
        {"Thinking": segment} if segment.get("type") == "thinking" else {"Text": segment["text"]}
        for segment in as_objects(message.get("segments")) or [message]
        if "text" in segment
    ]
    if message["role"] == "user" and content and not message.get("is_hidden"):
        return {"User": {"content": content}}
    calls = [{"ToolUse": call} for call in as_objects(message.get("tool_uses"))]
    content = content + calls if message["role"] == "assistant" else []
    return {"Agent": {"content": content, "tool_results": message.get("tool_results")}}


def _add_prompt(chat: Chat, parts: list[Json]) -> None:
    chat.ask("".join(as_text(part.get("Text")) for part in parts))
    for part in parts:
        if "Mention" in part:
            chat.turn.say("context", as_text(as_object(part["Mention"]).get("content")))
            add_places(chat.turn, part)
        elif "Image" in part:
            chat.turn.say("context", IMAGE_MARKER)
        elif "Text" not in part:
            chat.unknown(part, "part")


def _add_answer(chat: Chat, message: Json, folders: list[str]) -> None:
    turn = chat.turn
    for part in as_objects(message.get("content")):
        if "Text" in part:
            turn.say("reply", as_text(part["Text"]))
        elif "Thinking" in part:
            turn.say("thinking", text_of(part["Thinking"]))
        elif call := as_object(part.get("ToolUse")):
            arguments = _arguments(call, folders)
            add_call(turn, str(call.get("id")), as_text(call.get("name")), arguments)
        elif "RedactedThinking" not in part:
            chat.unknown(part, "part")
    results = message.get("tool_results")
    if isinstance(results, dict):
        results = [{"tool_use_id": key} | as_object(value) for key, value in results.items()]
    for result in as_objects(results):
        text = text_of(result.get("content"))
        found = _EXIT_CODE.match(text) if result.get("tool_name") in ("terminal", None) else None
        code = int(found[1]) if found else None
        failed = bool(result.get("is_error") or code)
        turn.result(str(result.get("tool_use_id")), text, failed=failed, exit_code=code)


def _arguments(call: Json, folders: list[str]) -> object:
    """Newer builds wrap them. A relative path starts with the name of a project's folder."""
    arguments = call.get("input")
    if as_object(arguments).keys() == {"type", "value"}:
        arguments = as_object(arguments)["value"]
    arguments = unwrapped(arguments or call.get("raw_input"))
    if not isinstance(arguments, dict):
        return arguments
    by_name = {re.split(r"[\\/]", folder)[-1]: folder for folder in reversed(folders)}
    for name in _PATHS:
        first, _, rest = as_text(arguments.get(name)).replace("\\", "/").partition("/")
        if first and rest and first in by_name:
            arguments[name] = f"{by_name[first]}/{rest}"
    return arguments


def _bill(chat: Chat, thread: Json, asked: dict[str, TurnBuilder]) -> None:
    """A turn's own figures are only those of its last call, so the total is preferred."""
    total = as_object(thread.get("cumulative_token_usage"))
    spent = [(chat.turns[0], total)] if chat.turns and any(total.values()) else []
    by_turn = as_object(thread.get("request_token_usage"))
    model = as_object(thread.get("model")).get("model")
    for turn, usage in spent or [(turn, as_object(by_turn.get(id))) for id, turn in asked.items()]:
        if usage:
            call_id = "total" if turn is chat.turns[0] else turn.turn.key
            turn.bill(model_call(call_id, model, None, map(usage.get, _USAGE)))


def _recognises(sample: Sample) -> bool:
    return has_layout({"threads": {"data_type", "data"}}, sample)


SOURCE = Source(version=2, find=_find, read=_read, recognises=_recognises, carry_over=all_unread)
