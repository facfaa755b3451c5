"""OpenCode: a SQLite database, or before 1.2 a tree of JSON files, with the same shapes in both."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memspace.node.sources.common import databases
from memspace.node.sources.common.chats import Changes, Stored, all_unread
from memspace.node.sources.common.tool_calls import add_call, add_places
from memspace.node.sources.events import Event, ModelCall, Rewound, Session, Skipped
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.lines import read_document
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, unwrapped
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.origin.record import PartKind

_PLACEHOLDER_TITLE = re.compile(r"(?:New|Child) session - \d{4}-")
_RAN_SHELL = "The following tool was executed by the user"
_REASONING_APART_SINCE = (1, 3, 16)
_TYPED = ("text", "file", "subtask")
_SILENT = ("agent", "compaction", "patch", "retry", "snapshot", "step-finish", "step-start")
# How `opencode run` stores an argument that holds a space.
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"')
_LAYOUT = {"part": {"message_id", "data"}, "session": {"directory"}}
_SESSION = ("id", "parent_id", "directory", "title", "version", "revert", "time_created")
# Parts are most of the file, and only those of the last message change by themselves.
_ACTIVITY = """
    SELECT session_id, count(*), total(time_updated), (
        SELECT total(time_updated) FROM part WHERE message_id = (
            SELECT id FROM message WHERE session_id = own.session_id
            ORDER BY time_created DESC, id DESC LIMIT 1))
    FROM message AS own GROUP BY session_id"""
_START = re.compile(rb'\s*\{\s*(?:"info":\s*\{\s*)?"id":\s*"ses_')


class Message(NamedTuple):
    id: str
    info: Fields
    parts: Sequence[object]


class Parser:
    """Takes a store's sessions oldest first.

    A fork's copies get new ids and name no original. They do keep their times, so a turn that is
    older than its session is a copy of the turn that another session began at that millisecond.
    """

    def __init__(self, changes: Changes) -> None:
        self._owners = {key.partition(":")[0]: session for session, key in changes.turns()}

    def parse(self, info: Fields, messages: Iterable[Message]) -> Iterator[Event]:
        session = _session(info)
        turns = []
        for turn in _turns(messages, _created(info)):
            began = _created(turn[0].info)
            owner = self._owners.setdefault(str(began), session.id)
            if owner != session.id and 0 < began < _created(info):
                session.fork_of = owner
            else:
                turns.append(turn)
        yield session
        revert, undone = info.child("revert"), False
        for turn in turns:
            key = f"{_created(turn[0].info)}:{turn[0].id}"
            builder = TurnBuilder(session.id, key, None, session.cwd)
            for message in turn:
                yield from _add_message(builder, message, session, info.text("version"))
            builder.turn.copied = 0 < _created(turn[0].info) < _created(info)
            builder.turn.known_by_time = True
            yield builder.build()
            # Undone messages stay until the next prompt, with a mark on the first of them.
            if undone or turn[0].id == revert.get("messageID"):
                yield Rewound([key])
            undone = undone or any(message.id == revert.get("messageID") for message in turn)


def _session(info: Fields) -> Session:
    title = info.text("title")
    if not info.text("id"):
        raise ValueError("a session has no id")
    return Session(
        id=info["id"],
        cwd=info.text("directory") or None,
        title=None if _PLACEHOLDER_TITLE.match(title) else title or None,
        parent_id=info.text("parentID") or None,
    )


def _created(info: Fields) -> int:
    return info.child("time").count("created")


def _turns(messages: Iterable[Message], session_began: int) -> list[list[Message]]:
    turns: list[list[Message]] = []
    last = 0
    # Ids wrap around every two years, so they only place a message that has lost its time.
    timed = [(last := _created(m.info) or last, m) for m in messages]
    for time, message in sorted(timed, key=lambda pair: pair[0]):
        if not turns or _opens_turn(message) or last < session_began <= time:
            turns.append([])
        turns[-1].append(message)
        last = time
    return turns


def _opens_turn(message: Message) -> bool:
    return message.info.get("role") == "user" and any(
        (part.get("type") in _TYPED and not part.get("synthetic")) or part.get("text") == _RAN_SHELL
        for part in Fields.each(message.parts)
    )


def _add_message(
    builder: TurnBuilder, message: Message, session: Session, version: str
) -> Iterator[Skipped]:
    info, role = message.info, message.info.get("role")
    times = info.child("time")
    builder.saw(times.time("created"), info.child("path").text("cwd"))
    builder.saw(times.time("completed"))
    kind: PartKind = "unknown"
    if role == "user":
        kind = "summary" if session.parent_id else "prompt"
    elif role == "assistant":
        kind = "summary" if info.get("summary") is True else "reply"
        _bill(builder, message, version)
    else:
        yield Skipped("unknown kind of message" if role else "damaged message")
    for number, part in enumerate(message.parts):
        yield from _add_part(builder, part, kind, f"{message.id}/{number}")
    builder.say("context", info.child("error").child("data").text("message"))


def _bill(builder: TurnBuilder, message: Message, version: str) -> None:
    """A message repeats the tokens of its last step, and early versions made several steps."""
    steps = [part for part in Fields.each(message.parts) if part.get("type") == "step-finish"]
    for number, step in enumerate(steps if len(steps) > 1 else [message.info]):
        tokens = step.child("tokens")
        cache = tokens.child("cache")
        counts = tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write")
        model, time = message.info.get("modelID"), _created(message.info)
        call = model_call(f"{message.id}/{number}", model, time, counts)
        call.output += _reasoning_left_out(tokens, call, version)
        builder.bill_if_any(call)


def _reasoning_left_out(tokens: Fields, call: ModelCall, version: str) -> int:
    """The total decides where there is one, since a session may outlive its version."""
    reasoning = tokens.count("reasoning")
    rest = tokens.count("total") - call.input - call.output
    rest -= call.cache_read + call.cache_write
    if rest in (0, reasoning):
        return rest
    release = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    return reasoning if release >= _REASONING_APART_SINCE or reasoning > call.output else 0


def _add_part(builder: TurnBuilder, value: object, kind: PartKind, id: str) -> Iterator[Skipped]:
    """`kind` is what plain text counts as in this message."""
    if not isinstance(value, dict):
        yield Skipped("damaged part")
        return
    part = Fields(value)
    if part.get("type") in ("file", "patch"):
        add_places(builder, part)
    text = part.text("text").strip()
    match part.get("type"):
        case "text" if part.get("synthetic") or part.get("ignored"):
            builder.say("context", text)
        case "text" if kind == "prompt" and " " in text and (quoted := _QUOTED.fullmatch(text)):
            builder.say(kind, quoted[1].replace('\\"', '"'))
        case "text":
            builder.say(kind, text)
        case "reasoning":
            builder.say("thinking", text)
        case "subtask":
            builder.say("summary", part.text("prompt"))
        case "file" if part.text("mime").startswith("image/"):
            builder.say("context", IMAGE_MARKER)
        case "file":
            builder.say("context", f"[attached {part.text('filename')}]")
        case "tool":
            _add_tool(builder, part, id)
        case other if other not in _SILENT:
            builder.unknown(part)
            yield Skipped("unknown kind of part")


def _add_tool(builder: TurnBuilder, part: Fields, id: str) -> None:
    tool, state = part.text("tool"), part.child("state")
    status, metadata = state.get("status"), state.child("metadata")
    if status == "pending":  # its arguments are still arriving
        return
    add_call(builder, id, tool, state.get("input"))
    if status not in ("completed", "error"):
        return
    exit_code = metadata.exit_code("exit")
    failed: bool | None = status == "error" or bool(exit_code)
    if tool == "bash" and exit_code is None and not failed:  # a `!` command, or a killed one
        failed = None
    output = state.text("output") or metadata.text("output")
    start, end = (state.child("time").count(edge) for edge in ("start", "end"))
    text = "\n".join(filter(None, (output, state.text("error"))))
    duration = end - start if 0 < start <= end else None
    builder.result(id, text, failed=failed, exit_code=exit_code, duration_ms=duration)


def _read_database(path: str, bookmark: bytes | None) -> Iterator[Event]:
    """Tables other than these hold credentials, and are never touched."""
    changes = Changes(bookmark)
    parser = Parser(changes)
    with databases.open_database(path) as db:
        if not db.has(_LAYOUT):
            yield Skipped("database of an unknown layout")
            return
        rows = db.select("session", _SESSION, "ORDER BY time_created, id")
        sessions = {str(row["id"]): row for row in rows}
        for row in sessions.values():  # into the shape of a session's JSON file
            row["parentID"], row["revert"] = row["parent_id"], unwrapped(row["revert"])
            row["time"] = {"created": row["time_created"]}
        activity = {row[0]: row[1:] for row in db.query(_ACTIVITY)}
        yield from changes.read(
            Stored(id, (info, activity.get(id)), partial(parser.parse, info, _messages(db, id)))
            for id, info in sessions.items()
        )
        newer = db.select("session_message", ["session_id"], "GROUP BY session_id")
        if unread := sum(row["session_id"] not in activity for row in newer):
            yield Skipped("session in a newer layout", unread)


def _messages(db: databases.ForeignDatabase, session_id: str) -> Iterator[Message]:
    parts: dict[str, list[object]] = defaultdict(list)
    where = "WHERE session_id = ? ORDER BY id"
    for row in db.select("part", ("message_id", "data"), where, session_id):
        parts[row["message_id"]].append(unwrapped(row["data"]))
    for row in db.select("message", ("id", "time_created", "data"), where, session_id):
        info = {"time": {"created": row["time_created"]}} | Fields.of(unwrapped(row["data"]))
        yield Message(str(row["id"]), Fields(info), parts[row["id"]])


def _find_tree(storage: Path) -> Iterator[SourceFile]:
    """The tree counts as one file, since a fork is only understood beside its original."""
    sessions = str(storage / "session")
    if paths := [path for session in _files(sessions, 1) for path in _signs_of_change(session)]:
        yield SourceFile(sessions, journals=tuple(paths))


def _read_tree(path: str, bookmark: bytes | None) -> Iterator[Event]:
    changes = Changes(bookmark)
    parser = Parser(changes)
    # Ids count down, so this is oldest first, and saves opening files that have not changed.
    paths = sorted(_files(path, 1) if os.path.isdir(path) else [path], key=_id, reverse=True)
    yield from changes.read(
        Stored(_id(p), list(map(_stamp, _signs_of_change(p))), partial(_read_session, p, parser))
        for p in paths
    )


def _read_session(path: str, parser: Parser) -> Iterator[Event]:
    document = Fields.of(_document(path))
    if "info" in document:
        exported = document.children("messages")
        infos = [(item.child("info"), item.children("parts")) for item in exported]
        messages = [Message(info.text("id"), info, parts) for info, parts in infos]
        yield from parser.parse(document.child("info"), messages)
        return
    if not document:
        yield Skipped("damaged session")
    messages = []
    for file in _files(_folder_below(path, "message")):
        contents = list(map(_document, _files(_folder_below(file, "part"))))
        messages.append(Message(_id(file), Fields.of(_document(file)), contents))
    yield from parser.parse(Fields({"id": _id(path)} | document), messages)


def _signs_of_change(session: str) -> list[str]:
    """A message's file is written again when it ends, and the session's when a turn begins."""
    folder = _folder_below(session, "message")
    last = _files(folder)[-1:]
    return [session, folder, *last, *(_folder_below(message, "part") for message in last)]


def _folder_below(path: str, kind: str) -> str:
    storage = os.path.dirname(os.path.dirname(os.path.dirname(path)))
    return os.path.join(storage, kind, _id(path))


def _files(folder: str, depth: int = 0) -> list[str]:
    return list(files_under(folder, ".json", depth=depth))


def _id(path: str) -> str:
    return os.path.basename(path).removesuffix(".json")


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _document(path: str) -> object:
    try:
        return read_document(path)
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return None


def _find(root: Path) -> Iterator[SourceFile]:
    if root.is_dir():
        yield from _find_tree(root / "storage")
        for path in files_under(root, ".db", depth=0):  # one for each release channel
            yield from databases.database_file(path)
    elif not root.name.endswith("-wal"):  # named only so that it is watched
        yield from databases.database_file(root)


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    if os.path.isdir(file.path) or file.path.endswith(".json"):
        return _read_tree(file.path, bookmark)
    return _read_database(file.path, bookmark)


def _recognises(sample: Sample) -> bool:
    return _START.match(sample.head) is not None or databases.has_layout(_LAYOUT, sample)


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises, carry_over=all_unread)
