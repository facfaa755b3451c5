"""Cursor: the editor's database, the CLI's database for each chat, and the transcripts of both.

The editor's has a row for each chat, which lists the rows of its messages. It has all that its
transcripts have and more, so it goes first. The CLI's files messages by their digests, with a root
that lists them in order, and is read together with the chat's transcript.
"""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from glob import escape, glob
from pathlib import Path
from zlib import crc32

from memspace.node.sources.catalog import entry_of
from memspace.node.sources.common import databases
from memspace.node.sources.common.chats import Changes, Chat, Stored
from memspace.node.sources.common.databases import ForeignDatabase, database_file, open_database
from memspace.node.sources.common.requests import from_cursor
from memspace.node.sources.common.tool_calls import add_call, add_places, path_of, text_of
from memspace.node.sources.cursor.messages import add_messages, ask, messages_in_text
from memspace.node.sources.events import Bookmark, Event, Rewritten, Session, Skipped
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks
from memspace.node.sources.kit.lines import read_side_file, read_text
from memspace.node.sources.kit.turn_builder import model_call
from memspace.node.sources.kit.values import Fields, as_exit_code, as_text, unwrapped
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.node.sources.vscode import folder_of

_TABLE = "cursorDiskKV"
_USER, _ASSISTANT = 1, 2
_FAILED = {"completed": False, "error": True}
_EDITOR_STORE = "state.vscdb"
_CLI_STORE = "store.db"
_LEFT_TO_EDITOR = b"editor"
_LAYOUTS = ({"cursorDiskKV": {"key"}}, {"blobs": {"data"}, "meta": {"key"}})


def editor_holds(path: str, chat_id: str) -> bool:
    try:
        with open_database(path) as db:
            return bool(_headers(_value(db, f"composerData:{chat_id}")))
    except sqlite3.DatabaseError:
        return False


def editor_chats(path: str) -> Iterator[Stored]:
    folders = cache(partial(_folders_by_chat, path))
    with open_database(path) as db:
        keys = (row.text("key") for row in _range(db, "bubbleId", "key"))
        messages = Counter(key.split(":")[1] for key in keys if key)
        stamps = {
            row.text("key").partition(":")[2]: crc32(_as_bytes(row["value"]))
            for row in _range(db, "composerData", "key", "value")
            if row["value"]
        }
    for chat_id, stamp in stamps.items():
        load = partial(_load, path, chat_id, folders)
        yield Stored(chat_id, f"{stamp}/{messages[chat_id]}", load)


def _range(db: ForeignDatabase, prefix: str, *columns: str) -> Iterator[Fields]:
    return db.select(_TABLE, columns, "WHERE key > ? AND key < ?", f"{prefix}:", f"{prefix};")


def _value(db: ForeignDatabase, key: str, table: str = _TABLE) -> Fields:
    rows = list(db.select(table, ("value",), "WHERE key = ?", key))
    return Fields.of(unwrapped(rows[0]["value"])) if rows else Fields()


def _headers(composer: Fields) -> list[Fields]:
    """Older builds kept the messages themselves in the chat's row."""
    return Fields.each(composer.get("fullConversationHeadersOnly") or composer.get("conversation"))


def _folders_by_chat(path: str) -> dict[str, str | None]:
    """Older chats name no folder, but each workspace lists its own."""
    folders: dict[str, str | None] = {}
    for store in sorted(Path(path).parent.parent.glob("workspaceStorage/*/state.vscdb")):
        with suppress(OSError, sqlite3.DatabaseError), open_database(str(store)) as db:
            listed = _value(db, "composer.composerData", "ItemTable").children("allComposers")
            ids = [composer.text("composerId") for composer in listed]
            folders |= dict.fromkeys(ids, folder_of(str(store.parent)))
    return folders


def _load(path: str, chat_id: str, folders: Callable[[], dict[str, str | None]]) -> Chat:
    with open_database(path) as db:
        composer = _value(db, f"composerData:{chat_id}")
        bubbles = [
            Fields(header | _value(db, f"bubbleId:{chat_id}:{header.get('bubbleId')}"))
            for header in _headers(composer)
        ]
    if not composer:
        raise ValueError("the chat's row is no JSON object")
    cwd = _recorded_folder(composer, bubbles) or folder_of(os.path.dirname(path))
    session = Session(
        id=chat_id,
        cwd=cwd or (folders().get(chat_id) if bubbles else None),
        title=composer.text("name"),
        parent_id=composer.child("subagentInfo").text("parentComposerId") or None,
    )
    chat = Chat(session, composer.time("createdAt"))
    model = composer.child("modelConfig").text("modelName")
    for bubble in bubbles:
        _add_bubble(chat, bubble, model)
    return chat


def _recorded_folder(composer: Fields, bubbles: list[Fields]) -> str | None:
    named = [composer.child("workspaceIdentifier").get("uri")]
    named += (bubble.get("workspaceProjectDir") for bubble in bubbles)
    # Some builds put Cursor's own folder for the project there, and its name is lossy.
    paths = filter(None, map(path_of, named))
    return next((p for p in paths if "/.cursor/projects/" not in p.replace("\\", "/")), None)


def _add_bubble(chat: Chat, bubble: Fields, model: str) -> None:
    time = bubble.time("createdAt") or bubble.time("timestamp")
    text, bubble_id = bubble.text("text", "rawText"), bubble.text("bubbleId")
    if bubble.get("type") == _USER:
        chat.open(bubble_id, time)
        if bubble.get("isSimulatedMsg"):
            chat.turn.say("summary", from_cursor(text.strip()).text)
        else:
            ask(chat, text)
    elif bubble.get("type") == _ASSISTANT:
        chat.turn.saw(time)
        chat.turn.say("thinking", bubble.child("thinking").text("text"))
        chat.turn.say("reply", text)
        _add_tool(chat, bubble.child("toolFormerData"))
    else:
        chat.unknown(bubble, "message")
    if not bubble.keys() & {"text", "rawText", "toolFormerData", "thinking"}:
        chat.skipped["missing message"] += 1
    tokens = bubble.child("tokenCount")
    counts = tokens.get("inputTokens"), tokens.get("outputTokens"), 0, 0
    chat.turn.bill_if_any(model_call(bubble_id, model, None, counts))


def _add_tool(chat: Chat, tool: Fields) -> None:
    if not (name := tool.text("name")):
        return
    raw, params, result = (unwrapped(tool.get(key)) for key in ("rawArgs", "params", "result"))
    arguments = Fields.of(raw) or params or raw
    call_id, failed = chat.next_call_id(), _FAILED.get(tool.text("status"))
    add_call(chat.turn, call_id, name, arguments)
    add_places(chat.turn, params)
    fields, code = Fields.of(result), None
    if "terminal" in name:
        code = as_exit_code(fields.get("exitCodeV2", fields.get("exitCode")))
        result = fields.get("output") if fields else result
        failed = failed or None  # a command that completed may still have failed
    if fields.get("rejected") is True or (tool.get("userDecision") == "rejected" and not result):
        chat.turn.not_run(call_id)
        return
    text = text_of(result or None) or text_of(unwrapped(tool.get("error")))
    chat.turn.result(call_id, text, failed=failed, exit_code=code)


def read_cli_store(chat: Chat, path: str) -> list[Fields]:
    """The messages. What the store knows about the session goes into `chat`."""
    beside = read_side_file(os.path.dirname(path), "meta.json")
    chat.session.cwd = beside.text("cwd") or None
    chat.time = beside.time("createdAtMs")
    try:
        with open_database(path) as db:
            return list(_messages(chat, db))
    except (sqlite3.DatabaseError, ValueError):
        chat.damaged("chat database")
        return []


def _messages(chat: Chat, db: ForeignDatabase) -> Iterator[Fields]:
    for row in db.select("meta", ("value",), "WHERE key = '0'"):
        value = _as_bytes(row["value"]).decode()
        # It also holds an encryption key, so nothing is taken from it but by name.
        meta = Fields.of(unwrapped(value if value.startswith("{") else bytes.fromhex(value)))
        chat.session.id = meta.text("agentId") or chat.session.id
        chat.session.title = meta.text("name").removeprefix("New Agent") or None
        chat.time = chat.time or meta.time("createdAt")
        for digest in _listed(_blob(db, meta.text("latestRootBlobId"))):
            if message := Fields.of(unwrapped(_blob(db, digest))):
                yield message
            else:
                chat.damaged("message")


def _blob(db: ForeignDatabase, digest: str) -> bytes:
    rows = db.select("blobs", ("data",), "WHERE id = ?", digest)
    return next((_as_bytes(row["data"]) for row in rows), b"")


def _as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else as_text(value).encode()


def _listed(root: bytes) -> list[str]:
    """Field 1 of a protobuf message that has no published schema."""
    from google.protobuf import empty_pb2, message, unknown_fields  # slow, and seldom needed

    try:
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(root))
    except message.DecodeError:
        raise ValueError("the root is no protobuf message") from None
    listed = (fields[at].data for at in range(len(fields)) if fields[at].field_number == 1)
    return [digest.hex() for digest in listed if isinstance(digest, bytes)]


def _find(root: Path) -> Iterator[SourceFile]:
    if (root / "projects").is_dir() or (root / "chats").is_dir():  # a copy of `~/.cursor`
        yield from _find(root / "projects")
        yield from _find(root / "chats")
    elif root.name == "projects":
        yield from _transcript_files(root)
    elif root.name == "chats":
        transcribed = _transcripts(root.with_name("projects"))
        for chat_id, path in _cli_stores(root).items():
            if chat_id not in transcribed:
                yield from database_file(path)
    else:
        for store in [root / _EDITOR_STORE, *sorted(root.glob(f"*/{_EDITOR_STORE}"))]:
            yield from database_file(store)


def _transcript_files(projects: Path) -> Iterator[SourceFile]:
    places = entry_of("cursor").roots(projects)
    editors = tuple(file.path for root in places for file in database_file(root / _EDITOR_STORE))
    stores = _cli_stores(projects.with_name("chats"))
    for chat_id, path in _transcripts(projects).items():
        store = stores.get(chat_id)
        if store:
            yield SourceFile(path, companions=(*editors, store), journals=(store, f"{store}-wal"))
        else:
            yield SourceFile(path, companions=editors)


def _transcripts(projects: Path) -> dict[str, str]:
    """By chat. The older `.txt` counts only where there is no `.jsonl`."""
    found: dict[str, str] = {}
    for folder in sorted(glob(os.path.join(escape(str(projects)), "*", "agent-transcripts"))):
        for path in files_under(folder, ".jsonl", ".txt", depth=2):
            chat_id = os.path.splitext(os.path.basename(path))[0]
            if path.endswith(".jsonl") or chat_id not in found:
                found[chat_id] = path
    return found


def _cli_stores(chats: Path) -> dict[str, str]:
    paths = sorted(glob(os.path.join(escape(str(chats)), "*", "*", _CLI_STORE)))
    return {os.path.basename(os.path.dirname(path)): path for path in paths}


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    if file.path.endswith((".jsonl", ".txt")) or not databases.is_database(file.path):
        return _read_transcript(file, bookmark)
    with open_database(file.path) as db:
        from_cli = bool(db.columns("blobs"))
    chats = [Stored("", "", partial(_cli_chat, file.path))] if from_cli else editor_chats(file.path)
    return Changes(bookmark).read(chats)


def _cli_chat(path: str) -> Chat:
    chat = Chat(Session(id=Path(path).parent.name))
    add_messages(chat, [], read_cli_store(chat, path))
    chat.incomplete = True  # a summary takes the place of earlier messages
    return chat


def _read_transcript(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    path = Path(file.path)
    editors = [other for other in file.companions if other.endswith(_EDITOR_STORE)]
    if bookmark == _LEFT_TO_EDITOR or any(editor_holds(other, path.stem) for other in editors):
        yield Bookmark(_LEFT_TO_EDITOR)  # so it stays, should the chat be deleted there
        return
    parent = path.parent.parent.name if path.parent.name == "subagents" else None
    chat = Chat(Session(id=path.stem, parent_id=parent))
    stores = [other for other in file.companions if other.endswith(_CLI_STORE)]
    stored = read_cli_store(chat, stores[0]) if stores else []
    yield Rewritten()
    if path.suffix == ".txt":
        messages = messages_in_text(read_text(file.path).split("\n"))
    else:
        lines: list[Fields] = []
        yield from (e for e in Callbacks(lines.append).read(file.path) if isinstance(e, Skipped))
        spoken = (line for line in lines if line.get("type") != "turn_ended")
        messages = [Fields(line.child("message") | line) for line in spoken]
    add_messages(chat, messages, stored)
    yield from chat.finish()


def _recognises(sample: Sample) -> bool:
    if any(databases.has_layout(layout, sample) for layout in _LAYOUTS):
        return True
    if re.match(rb"\s*user:\s+<(?:user_query|timestamp|attached_files)>", sample.head):
        return True
    return any(
        line.keys() == {"role", "message"} and "content" in line.child("message")
        for line in sample.lines()
    )


SOURCE = Source(version=4, find=_find, read=_read, recognises=_recognises)
