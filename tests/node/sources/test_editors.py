"""The traps of Cursor's, VS Code's, Zed's, Goose's and Dsh's formats."""

import json
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from memspace.client.api.machine import parse
from memspace.node.sources import zed as zed_source
from memspace.node.sources.common.tool_calls import path_of
from memspace.node.sources.events import Bookmark, Turn
from memspace.node.sources.source import SourceFile
from support.archiving import archive, archived
from support.editor_files import database, json_lines, write
from support.sources import cursor, dsh, goose, vscode, zed

CWD = "/home/dev/code/orders"


def said(record):
    return [(part.kind, part.text) for part in record.parts]


def tokens(memory):
    return memory.history.db.row("SELECT sum(input), sum(output), sum(cache_read) FROM usage")


def query(text):
    stamp = "<timestamp>Sunday, Jul 26, 2026, 1:06 PM (UTC+3)</timestamp>"
    content = [{"type": "text", "text": f"{stamp}\n<user_query>\n{text}\n</user_query>"}]
    return {"role": "user", "content": content}


def transcript(home, *messages, name="c1/c1.jsonl"):
    lines = [{"role": m["role"], "message": {"content": m["content"]}} for m in messages]
    path = home / ".cursor/projects/home-dev-code-orders/agent-transcripts" / name
    return write(path, json_lines([*lines, {"type": "turn_ended", "status": "success"}]))


def cli_store(home, *messages):
    folder = home / ".cursor/chats/9c1f/c1"
    write(folder / "meta.json", {"cwd": CWD})
    blobs = [json.dumps(message).encode() for message in messages]
    root = b"".join(b"\x0a\x20" + sha256(blob).digest() for blob in blobs)
    root += b"\x10\x96\x01\x42\x22\x0a\x20" + sha256(b"{}").digest()  # other fields
    meta = {"agentId": "c1", "latestRootBlobId": sha256(root).hexdigest()}
    with database(folder / "store.db", "meta (key UNIQUE, value)", "blobs (id, data)") as db:
        db.execute("REPLACE INTO meta VALUES ('0', ?)", (json.dumps(meta).encode().hex(),))
        rows = [(sha256(blob).hexdigest(), blob) for blob in [*blobs, root]]
        db.executemany("INSERT INTO blobs VALUES (?, ?)", rows)


LINT = {"type": "tool_use", "name": "Shell", "input": {"command": "lint"}}
TRANSCRIBED = [query("lint it"), {"role": "assistant", "content": [LINT]}]
CALL = {"toolCallId": "t1", "toolName": "Shell"}
RESULT = "Exit code: 1\n\nCommand output:\n\n```\nE501\n\n```\n\nCommand completed."
STORED = [
    {"role": "user", "content": "<user_info>linux</user_info>"},
    query("lint it"),
    {"role": "assistant", "content": [{"type": "tool-call", **CALL, "args": {"command": "lint"}}]},
    {"role": "tool", "content": [{"type": "tool-result", **CALL, "result": RESULT}]},
]


def test_cursor_takes_a_time_from_a_transcript_but_no_folder_from_its_slug(home, memory):
    transcript(home, *TRANSCRIBED)
    transcript(home, query("audit"), name="c1/subagents/c2.jsonl")
    records = {record.session_id: record for record in archived(memory)}
    assert (records["c1"].cwd, records["c1"].ref.workspace) == (None, "unplaced")
    assert records["c1"].time == datetime(2026, 7, 26, 10, 6, tzinfo=UTC)
    assert records["c2"].parent == records["c1"].ref.session


@pytest.mark.parametrize("order", [1, -1])
def test_cursor_joins_a_transcript_and_the_cli_store(order, home, memory):
    for save in [lambda: transcript(home, *TRANSCRIBED), lambda: cli_store(home, *STORED)][::order]:
        save()
        archive(memory)
    (record,) = archived(memory)
    assert said(record) == [("prompt", "lint it"), ("command", "lint"), ("output", "E501")]
    assert (record.cwd, record.parts[1].exit_code) == (CWD, 1)


def test_cursor_keeps_turns_in_place_when_the_cli_store_was_summarised(home, memory):
    transcript(home, *TRANSCRIBED, query("thanks"), *TRANSCRIBED)
    cli_store(home, *STORED)
    assert [record.status for record in archived(memory)] == ["unknown", "unknown", "failure"]


def test_cursor_leaves_a_transcript_to_the_editor_even_once_deleted_there(home, memory):
    editor = cursor.Writer(home, "c1", CWD).prompt("lint it").command("lint", "E501", 1).save()
    transcript(home, *TRANSCRIBED)
    assert [record.status for record in archived(memory)] == ["failure"]
    with database(editor.path) as db:
        db.execute("DELETE FROM cursorDiskKV")
    transcript(home, *TRANSCRIBED, {"role": "assistant", "content": "done"})
    assert [record.abandoned for record in archived(memory)] == [False]


def test_cursor_finds_an_older_chats_folder_in_the_workspace_that_lists_it(home, memory):
    editor = cursor.Writer(home, "c1", None).prompt("hello").save()
    storage = editor.path.parent.with_name("workspaceStorage") / "77"
    write(storage / "workspace.json", {"folder": "file:///srv/my%20api"})
    with database(storage / "state.vscdb", "ItemTable (key, value)") as db:
        listed = json.dumps({"allComposers": [{"composerId": "c1"}]})
        db.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", (listed,))
    with database(editor.path) as db:
        db.execute(
            "INSERT INTO cursorDiskKV VALUES ('composerData:a', NULL), ('composerData:b', '{')"
        )
    assert [record.cwd for record in archived(memory)] == ["/srv/my api"]


def test_cursor_reads_the_older_text_transcript(tmp_path):
    text = (
        "\ufeffuser:\n<user_query>\nlist\n</user_query>\n\nassistant:\n[Thinking] easy\n"
        "[Tool call] Shell\n  command: ls\n[Tool result] Shell\n  a.py\nassistant:\nOne file.\n"
    )
    (record,) = parse(write(tmp_path / "c.txt", text.replace("\n", "\r\n").encode())).records
    assert [text for _, text in said(record)] == ["list", "easy", "ls", "a.py", "One file."]


def test_vscode_cuts_an_array_before_appending_and_keeps_names_in_the_prose(home, memory):
    writer = vscode.Writer(home, "s1", CWD).prompt("hi").reply("Se").reply("stale")
    name = {"kind": "inlineReference", "inlineReference": {"path": f"{CWD}/db.py"}}
    parts = [{"value": "See "}, name, {"value": "."}]
    writer.edits.append({"kind": 2, "k": ["requests", 0, "response"], "i": 0, "v": parts})
    writer.save()
    stale = {"sessionId": "s1", "requests": [{"requestId": "r0", "message": "the older form"}]}
    write(writer.path.with_suffix(".json"), stale)
    (record,) = archived(memory)
    assert said(record) == [("prompt", "hi"), ("reply", "See db.py.")]


def test_vscode_gives_an_exported_chat_to_its_session(home, memory, tmp_path):
    writer = vscode.Writer(home, "s1", CWD).prompt("hi")
    export = {"responderUsername": "GitHub Copilot", "requests": writer.edits[1]["v"]}
    memory.import_files(write(tmp_path / "chat.json", export))
    assert [record.title for record in archived(memory)] == ["hi"]
    writer.reply("hello").save()
    assert [(record.session_id, record.cwd) for record in archived(memory)] == [("s1", CWD)]


def test_vscode_does_not_take_a_damaged_line_for_an_undo(home, memory):
    writer = vscode.Writer(home, "s1", CWD).prompt("one").prompt("two").save()
    archive(memory)
    writer.path.write_bytes(json_lines(writer.edits[:-1]) + b"garbage\n")
    assert [record.abandoned for record in archived(memory)] == [False, False]


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///c%3A/code/api", "c:/code/api"),
        ("file://server/share", "//server/share"),
        ("vscode-remote://wsl%2Bubuntu/srv/api", "/srv/api"),
        ({"scheme": "untitled", "path": "/Untitled-1"}, None),
        ("relative/path", None),
    ],
)
def test_a_uri_gives_its_path(uri, path):
    assert path_of(uri) == path


def test_zed_reads_an_older_row_beside_a_damaged_one(home, memory):
    call = {"id": "t1", "name": "terminal", "input": {"command": "make"}}
    result = {"tool_use_id": "t1", "is_error": True, "content": "no rule"}
    messages = [
        {"role": "user", "segments": [{"type": "text", "text": "build"}]},
        {"role": "assistant", "segments": [], "tool_uses": [call], "tool_results": [result]},
    ]
    table = "threads (id, summary, updated_at, data_type, data)"
    with database(zed.Writer(home, "", "").path, table) as db:
        db.execute("INSERT INTO threads VALUES ('a', '', '', 'zstd', x'0102030405060708')")
        row = (json.dumps({"summary": "Build", "messages": messages}),)
        db.execute("INSERT INTO threads VALUES ('b', '', '', 'json', ?)", row)
    (record,) = archived(memory)
    assert said(record) == [("prompt", "build"), ("command", "make"), ("output", "no rule")]
    assert (record.session_title, record.status) == ("Build", "failure")


def test_only_a_changed_chat_is_read_again(home):
    zed.Writer(home, "quiet", CWD).prompt("one").save()
    busy = zed.Writer(home, "busy", CWD).prompt("two").save()
    file = SourceFile(str(busy.path))
    *_, bookmark = zed_source.SOURCE.read(file, None)
    assert isinstance(bookmark, Bookmark)
    busy.reply("three").save()
    events = zed_source.SOURCE.read(file, bookmark.value)
    assert [event.session_id for event in events if isinstance(event, Turn)] == ["busy"]


def test_goose_bills_an_undone_turn_once_and_without_its_cached_input(home, memory):
    writer = goose.Writer(home, "20260601_1", CWD).prompt("a").reply("b").prompt("c").reply("d")
    writer.save()
    archive(memory)
    writer.rewind().save()
    archive(memory)
    assert tokens(memory) == (20, 10, 200)


def test_goose_does_not_take_compacted_turns_for_undone_ones(home, memory):
    writer = goose.Writer(home, "20260601_1", CWD).prompt("a").reply("b").save()
    archive(memory)
    writer.messages.clear()
    writer.compact("so far").prompt("c").save()
    assert [record.abandoned for record in archived(memory)] == [False] * 3


def test_goose_reads_an_old_file_unless_the_database_has_imported_it(home, memory):
    writer = goose.Writer(home, "imported", CWD).prompt("hello").save()
    message = {
        "role": "user",
        "created": 1_750_000_000,
        "content": [{"type": "text", "text": "hello"}],
    }
    for name in ("imported", "left"):
        about = {"working_dir": CWD, "description": "", "accumulated_output_tokens": 7}
        write(writer.path.with_name(f"{name}.jsonl"), json_lines([about, message]))
    assert sorted(record.session_id for record in archived(memory)) == ["imported", "left"]
    assert tokens(memory) == (0, 7, 0)


def test_dsh_reads_the_highest_version_and_keeps_an_interrupted_answer(home, memory):
    old = dsh.Writer(home, "s1", CWD).prompt("from before the upgrade")
    old.path = old.path.with_name("session.jsonl.zstd")
    old.save()
    writer = dsh.Writer(home, "s1", CWD, version=10).prompt("hi")
    writer.path = writer.path.with_name("session.v10.jsonl.zstd")
    writer.add("text-chunks", {"texts": ["He", "l"]})
    writer.add("assistant/chunk", {"chunk": {"type": "text-delta", "text": "lo"}}).save()
    (record,) = archived(memory)
    assert said(record) == [("prompt", "hi"), ("reply", "Hello")]
    assert "newer version" in str(parse(writer.path).skipped)


def test_dsh_gives_the_seed_of_an_early_fork_to_its_parent(home, memory):
    parent = dsh.Writer(home, "z-parent", CWD).prompt("first").reply("one")
    child = parent.fork("a-child")
    child.events.pop()
    child.header |= {"version": 0, "seedLength": len(parent.events)}
    child.prompt("second").reply("two").save()
    archive(memory)
    parent.save()
    owners = {record.title: record.session_id for record in archived(memory)}
    assert owners == {"first": "z-parent", "second": "a-child"} and tokens(memory)[1] == 10


def test_a_call_that_a_later_parser_understands_is_not_stored_twice(home, memory, monkeypatch):
    wrapped = {"type": "json", "value": {"command": "make"}}
    zed.Writer(home, "s1", CWD).prompt("go").call("terminal", wrapped, "built").save()
    with monkeypatch.context() as earlier:
        earlier.setattr(zed_source, "_arguments", lambda call, folders: call["input"])
        archive(memory)
    (record,) = archived(memory, reparse=True)
    assert said(record) == [("prompt", "go"), ("command", "make"), ("output", "built")]
